import type { AttachmentBlocker, ClaimBlocker, VolumeBlocker } from '../../diagnosis/storage.ts';
import {
  type AttachmentFacts,
  attacherFinalizerOf,
  type ClaimFacts,
  type VolumeFacts,
} from '../../evidence/storage/facts.ts';
import { controllerOf, fullName, nameOf, type Pod } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { isFinished } from '../../kube/pods/pod.ts';
import { CLAIM_PROTECTION, VOLUME_PROTECTION } from '../../kube/storage/volumes.ts';
import { itemsIn, objectIn } from '../../kube/view.ts';
import { listNames, plural, truncate } from '../../util/text.ts';
import { deleteStep } from '../delete-steps.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { controllerEvidence, controllerSteps } from '../finalizers/controller.ts';
import { removeFinalizer } from '../finalizers/patch.ts';
import { describeTrouble } from '../nodes/health.ts';
import { errorEvidence, evidenceAbout, explainUnread, gapEvidence, unreachableNodeSteps } from '../phrases.ts';
import { rebindSteps } from './rebind.ts';

const IF_UNWANTED = 'If you do not need the data';

function deleteUserStep(pod: Pod): Step {
  const owner = controllerOf(pod);
  const note = isFinished(pod)
    ? '. It has finished, but blocks the PVC for as long as it exists'
    : owner && `. ${owner.kind} ${owner.name} will create another pod`;
  return deleteStep(`${IF_UNWANTED}, delete pod ${nameOf(pod)}${note ?? ''}`, [pod]);
}

export function explainClaim({ cause, toDelete, toRebind = [] }: ClaimBlocker, facts: ClaimFacts): Explanation {
  const { claim, pods } = facts;
  if (cause === 'cannot-tell') return explainUnread(['pods']);
  if (toDelete)
    return {
      summary: `The PVC is used by ${plural(pods.length, 'pod')}: ${listNames(pods.map(nameOf))}.`,
      evidence: [
        evidenceAbout(claim, `Finalizer ${CLAIM_PROTECTION} stays until every pod that uses the PVC is gone.`),
      ],
      steps: [...rebindSteps(toRebind, facts), ...toDelete.map(deleteUserStep)],
    };
  const describe = kubectl(claim.metadata.namespace, 'describe', 'pvc', nameOf(claim));
  return {
    summary: `The PVC has finalizer ${CLAIM_PROTECTION}, so a pod probably still uses it.`,
    steps: [step('inspect', 'Find the pod under "Used By"', describe)],
  };
}

export function explainVolume({ cause, heldBy, deleteClaim }: VolumeBlocker, facts: VolumeFacts): Explanation {
  const { volume, users, reclaimError, attachments } = facts;
  if (cause === 'cannot-tell') return explainUnread(['volumeattachments']);
  if (users) {
    const { namespace, name = '' } = volume.spec?.claimRef ?? {};
    const stub = { kind: 'PersistentVolumeClaim', metadata: { namespace, name }, spec: { volumeName: nameOf(volume) } };
    const text = `${IF_UNWANTED}, stop the pods that use the PVC, and delete the PVC`;
    return {
      summary: `The PV is bound to PVC ${namespace}/${name}.`,
      evidence: [
        evidenceAbout(volume, `Finalizer ${VOLUME_PROTECTION} stays until the PVC is gone.`),
        ...gapEvidence(`PVC ${namespace}/${name}`, facts.claim),
      ],
      steps: deleteClaim ? [deleteStep(text, [objectIn(facts.claim) ?? stub])] : [],
    };
  }
  if (!reclaimError)
    return {
      summary: `The PV is still attached to ${listNames(itemsIn(attachments).map(({ spec }) => spec?.nodeName ?? ''))}.`,
    };
  const fix =
    cause === 'volume-attached'
      ? 'At your storage provider, find the machine that has the disk attached. Detach the disk once nothing uses it.'
      : 'Fix the error above.';
  return {
    state: 'cannot be reclaimed',
    summary:
      'The PVC is gone, but the provisioner fails to delete the disk. Deleting the PV by hand would leak the disk.',
    evidence: [errorEvidence(reclaimError)],
    steps: heldBy?.length ? [] : [step('repair', `${fix} The provisioner then deletes the disk.`)],
  };
}

function detachSteps({ detach, controller }: AttachmentBlocker, facts: AttachmentFacts): Step[] {
  const { attachment, node, nodeState } = facts;
  if (detach === 'recover-node' && node.object)
    return unreachableNodeSteps(node.object, 'Kubernetes then detaches the PV.');
  const finalizer = attacherFinalizerOf(attachment);
  const check = `At your storage provider, check whether the disk is still attached to ${node.name}.`;
  const checks = [
    ...(controller ? controllerSteps(finalizer, controller).slice(0, 1) : []),
    step('inspect', `${check} If nothing on that machine uses the disk, detach it there.`),
  ];
  if (detach === 'delete') {
    const log = step('inspect', `Read the kubelet's log on ${node.name}. A PV is detached only after it is unmounted.`);
    const text = `Once nothing on ${node.name} has the disk mounted, delete the VolumeAttachment to detach it`;
    return [...(nodeState === 'up' ? [log] : []), ...checks, deleteStep(text, [attachment])];
  }
  const text =
    'Only once the provider shows the disk as detached, remove the finalizer. ' +
    'Removing it earlier lets two machines write to the disk';
  return detach === 'remove-finalizer' ? [...checks, removeFinalizer(attachment, finalizer, text)] : checks;
}

export function explainAttachment(blocker: AttachmentBlocker, facts: AttachmentFacts): Explanation {
  const { cause, detach, controller } = blocker;
  const { attachment, node, nodeState, users, unread = '', now } = facts;
  const { spec, status } = attachment;
  const trouble = nodeState === 'gone' ? 'no longer exists' : describeTrouble(node, now);
  const errors = (['attachError', 'detachError'] as const).flatMap((name) =>
    status?.[name]?.message ? `${name}: ${truncate(status[name].message, 500)}` : [],
  );
  const evidence = [
    ...[...errors, ...(trouble ? [`Node ${node.name} ${trouble}.`] : [])].map((text) =>
      evidenceAbout(attachment, text),
    ),
    ...(controller ? [controllerEvidence(attacherFinalizerOf(attachment), controller)] : []),
  ];
  if (cause === 'cannot-tell') return { ...explainUnread([unread]), evidence };
  const use = detach ? 'but no pod there uses it' : `where pod ${listNames(users.map(fullName))} uses it`;
  const summary = `PV ${spec?.source?.persistentVolumeName} (${spec?.attacher}) is attached to ${node.name}, ${use}.`;
  if (cause === 'not-terminating') return { summary, evidence };
  return { state: 'is still attached', summary, evidence, steps: detach ? detachSteps(blocker, facts) : [] };
}
