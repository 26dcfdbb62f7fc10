import type { ClaimBlocker, VolumeBlocker } from '../../diagnosis/storage.ts';
import type { ClaimFacts, VolumeFacts } from '../../evidence/storage/facts.ts';
import type { LostOwner } from '../../evidence/storage/owners.ts';
import { type Claim, controllerOf, isTerminating, nameOf, ownersOf, type Pod, type Volume } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { isFinished, statusesOf } from '../../kube/pods/pod.ts';
import { CLAIM_PROTECTION, VOLUME_PROTECTION } from '../../kube/storage/volumes.ts';
import { itemsIn, type Lookup, objectIn } from '../../kube/view.ts';
import { listNames, plural } from '../../util/text.ts';
import { deleteStep } from '../delete-steps.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { evidenceAbout, explainUnread, gapEvidence } from '../phrases.ts';
import { collectionStep, describeCollection } from './collected.ts';
import { explainReclaim } from './provisioner.ts';
import { rebindSteps } from './rebind.ts';

const IF_UNWANTED = 'If you do not need the data';

const PV_BY_MISTAKE =
  'If the PV was deleted by mistake, keep the PVC. Running pods keep the disk, but no other node can attach it. ' +
  'Set the PV to Retain, and save it and the PVC. Only then, in planned downtime, stop the pods and delete the PVC. Once the PV is gone too, create both again for the same disk.';

const STILL_BOUND =
  'If it is gone and the PV stays Bound, the PV controller has missed that: restart or upgrade kube-controller-manager. ' +
  'It then releases the PV, and applies its reclaim policy.';

const NOT_RECYCLED =
  'Recycle is deprecated, and works only for NFS and hostPath. Fix what stops its recycler pod, in namespace default. ' +
  "Or set the PV to Retain, empty it yourself if you do not need the data, and clear the PV's claimRef.";

function whoDeleted(owner: LostOwner | undefined): string {
  return owner ? ` ${describeCollection(owner)}` : '';
}

function deleteUserStep(pod: Pod): Step {
  const owner = controllerOf(pod);
  const note = owner ? `. ${owner.kind} ${owner.name} will create another pod` : '';
  return deleteStep(`${IF_UNWANTED}, delete pod ${nameOf(pod)}${note}`, [pod]);
}

/** Why a pod that does no work still holds the PVC. Such a pod is easy to miss, and is the usual cause. */
function whyIdle(pod: Pod, claim: Claim): string | undefined {
  if (isFinished(pod)) return 'A pod that has finished still blocks the PVC. Its log goes with it';
  if (ownersOf(pod).some(({ kind, name }) => kind === claim.kind && name === nameOf(claim)))
    return 'The PVC owns it, so each waits for the other. An upgrade of the operator that made it may prevent this';
  return pod.status?.phase === 'Pending' && statusesOf(pod).every(({ state }) => state?.waiting)
    ? 'It cannot start with a Terminating PVC. If an operator created it too soon, upgrade that operator'
    : undefined;
}

function userSteps(toDelete: readonly Pod[], toRebind: readonly Claim[], facts: ClaimFacts): Step[] {
  const { pods, claim } = facts;
  const idle = toDelete.filter((pod) => whyIdle(pod, claim));
  const all = pods.filter((pod) => whyIdle(pod, claim) && !isTerminating(pod));
  const more = all.length > idle.length ? '. Repeat for the others' : '';
  const text =
    idle[0] && `${IF_UNWANTED}, delete pod ${listNames(idle.map(nameOf))}. ${whyIdle(idle[0], claim)}${more}`;
  return [
    ...(text ? [deleteStep(text, idle)] : []),
    ...rebindSteps(toRebind, facts, idle.length > 0),
    ...toDelete.filter((pod) => !idle.includes(pod)).map(deleteUserStep),
  ];
}

export function explainClaim({ cause, toDelete, toRebind = [] }: ClaimBlocker, facts: ClaimFacts): Explanation {
  const { claim, pods, lostOwner } = facts;
  if (cause === 'cannot-tell') return explainUnread(['pods']);
  if (toDelete)
    return {
      summary: `The PVC is used by ${plural(pods.length, 'pod')}: ${listNames(pods.map(nameOf))}.${whoDeleted(lostOwner)}`,
      evidence: [
        evidenceAbout(claim, `Finalizer ${CLAIM_PROTECTION} stays until every pod that uses the PVC is gone.`),
      ],
      steps: [
        ...(lostOwner && lostOwner.how !== 'gone' ? [collectionStep(lostOwner)] : []),
        ...userSteps(toDelete, toRebind, facts),
      ],
    };
  const describe = kubectl(claim.metadata.namespace, 'describe', 'pvc', nameOf(claim));
  return {
    summary: `The PVC has finalizer ${CLAIM_PROTECTION}, so a pod probably still uses it.`,
    steps: [step('inspect', 'Find the pod under "Used By"', describe)],
  };
}

export function explainVolume(blocker: VolumeBlocker, facts: VolumeFacts): Explanation {
  const { cause, deleteClaim } = blocker;
  const { volume, users, reclaimError, attachments, lostOwner } = facts;
  if (cause === 'cannot-tell') return explainUnread(['volumeattachments']);
  if (users) {
    const { namespace, name = '' } = volume.spec?.claimRef ?? {};
    const stub = { kind: 'PersistentVolumeClaim', metadata: { namespace, name }, spec: { volumeName: nameOf(volume) } };
    const text = `${IF_UNWANTED}, stop the pods that use the PVC, and delete the PVC`;
    const [drop, keep] = [deleteStep(text, [objectIn(facts.claim) ?? stub]), step('repair', PV_BY_MISTAKE)];
    const steps = lostOwner && users.length > 0 ? [collectionStep(lostOwner), keep, drop] : [drop, keep];
    const unseen = facts.claim.state === 'absent' ? [step('inspect', `The PVC was not found. ${STILL_BOUND}`)] : [];
    return {
      summary: `The PV is bound to PVC ${namespace}/${name}.${whoDeleted(lostOwner)}`,
      evidence: [
        evidenceAbout(volume, `Finalizer ${VOLUME_PROTECTION} stays until the PVC is gone.`),
        ...gapEvidence(`PVC ${namespace}/${name}`, facts.claim),
      ],
      steps: deleteClaim ? [...unseen, ...steps] : [],
    };
  }
  const nodes = itemsIn(attachments).map(({ spec }) => spec?.nodeName ?? '');
  return facts.provisioner && (reclaimError || facts.provisioner.twin || nodes.length === 0)
    ? explainReclaim(blocker, volume, facts.provisioner, attachments)
    : { summary: `The PV is still attached to ${listNames(nodes)}.` };
}

/** Nothing blocks such a PV, but people expect it to go or to be bound again. */
export function explainKept(volume: Volume, claim: Lookup<Claim>): Explanation | undefined {
  if (volume.status?.phase === 'Bound' && claim.state === 'absent' && claim.proven && !isTerminating(volume))
    return {
      summary: 'The PV is Bound, but its PVC is gone.',
      steps: [step('repair', `Check the PVC again. ${STILL_BOUND}`)],
    };
  if (volume.status?.phase === 'Failed' && volume.spec?.persistentVolumeReclaimPolicy === 'Recycle')
    return { summary: 'Its PVC is gone, and Kubernetes fails to recycle it.', steps: [step('repair', NOT_RECYCLED)] };
  const isKept = volume.status?.phase === 'Released' && volume.spec?.persistentVolumeReclaimPolicy === 'Retain';
  if (!isKept || isTerminating(volume)) return undefined;
  return {
    summary: 'Its PVC is gone, and its reclaim policy is Retain. Kubernetes neither deletes it nor binds it again.',
    steps: [
      step(
        'repair',
        "To use its data again, set the PV's claimRef to the namespace and name of a new PVC, with no uid.",
      ),
      step('repair', 'Or, if you do not need the data, delete the PV, and then its disk at the provider.'),
    ],
  };
}
