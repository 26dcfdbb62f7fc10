// Claims, volumes and attachments.

import { findController } from '../../evidence/controllers/search.ts';
import { describeTrouble, lookUpNode, type NodeFacts, stateOfNode } from '../../evidence/nodes/node-facts.ts';
import { complaintsOf } from '../../evidence/objects/complaints.ts';
import { podsHoldingClaim, podsOnNode } from '../../evidence/pods/pods-of.ts';
import { attachmentsOf, podsUsingAttachment } from '../../evidence/storage/attachments.ts';
import { lookUpBoundClaim } from '../../evidence/storage/storage.ts';
import {
  type Attachment,
  type Claim,
  controllerOf,
  fullName,
  isTerminating,
  nameOf,
  type Pod,
  type Volume,
} from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { isFinished } from '../../kube/pods/pod.ts';
import { CLAIM_PROTECTION, VOLUME_PROTECTION } from '../../kube/storage/volumes.ts';
import { type ClusterView, found, hasFailed, itemsIn, type ListLookup, objectIn } from '../../kube/view.ts';
import { plural, some, truncate } from '../../util/text.ts';
import { deleteStep } from '../delete-steps.ts';
import { removeFinalizer } from '../finalizer-patch.ts';
import { about, gap, quoted, stepsForSilentNode } from '../phrases.ts';
import { type Step, step } from '../types.ts';
import { controllerEvidence, controllerSteps } from './controller.ts';
import { holdByFinalizers, leadingFinalizer } from './finalizers.ts';
import { type Hold, isPending, type Tracer, withEvidence } from './hold.ts';
import { rebindSteps } from './rebind.ts';
import { cannotTell } from './unread.ts';

const MAX_STEPS = 5;

function release(pod: Pod): Step {
  const owner = controllerOf(pod);
  const why = isFinished(pod)
    ? ': it has finished, but holds the claim for as long as it exists'
    : `, which still uses it${owner ? ` (${owner.kind} ${owner.name} will make another)` : ''}`;
  return deleteStep(`If the data is meant to go, delete ${nameOf(pod)}${why}`, [pod]);
}

async function byUsers(claim: Claim, users: ListLookup<Pod>, tracer: Tracer): Promise<Hold> {
  const holders = itemsIn(users).filter((pod) => isTerminating(claim) || isTerminating(pod));
  const { namespace, finalizers = [] } = claim.metadata;
  if (
    holders.length > 0 &&
    (finalizers.includes(CLAIM_PROTECTION) || finalizers.length === 0 || !isTerminating(claim))
  ) {
    return {
      cause: 'held-by-pod',
      summary: `It is held by ${plural(holders.length, 'pod')}: ${some(holders.map(nameOf))}.`,
      evidence: [about(claim, `${CLAIM_PROTECTION} keeps a claim until every pod that uses it is gone.`)],
      steps: [
        ...(isTerminating(claim) ? await rebindSteps(claim, holders, tracer.view) : []),
        ...holders
          .filter((pod) => !isTerminating(pod))
          .slice(0, MAX_STEPS)
          .map(release),
      ],
      heldBy: await tracer.follow(holders),
      onlyWaits: true,
    };
  }
  if (hasFailed(users) && !isTerminating(claim)) return cannotTell(['pods']);
  if (users.state === 'found' || !isTerminating(claim) || leadingFinalizer(claim) !== CLAIM_PROTECTION)
    return holdByFinalizers(claim, tracer);
  return {
    cause: 'held-by-pod',
    summary: `It has ${CLAIM_PROTECTION}, so a pod most likely still uses it.`,
    steps: [step('inspect', 'Find the pod under "Used By"', kubectl(namespace, 'describe', 'pvc', nameOf(claim)))],
  };
}

export async function holdOnClaim(claim: Claim, tracer: Tracer): Promise<Hold> {
  const users = await podsHoldingClaim(nameOf(claim), claim.metadata.namespace, tracer.view);
  const hold = await byUsers(claim, users, tracer);
  return withEvidence(hold, gap('the pods that may use it', users));
}

/** A released volume is not deleted until its provisioner has deleted the disk. */
async function byFailedReclaim(volume: Volume, tracer: Tracer): Promise<Hold | undefined> {
  const { view } = tracer;
  const failure = (await complaintsOf(volume, view)).find(({ reason }) => reason === 'VolumeFailedDelete');
  if (!failure || volume.spec?.persistentVolumeReclaimPolicy !== 'Delete' || volume.status?.phase === 'Bound')
    return undefined;
  const heldBy = await tracer.follow(itemsIn(await attachmentsOf('volume', nameOf(volume), view)));
  const inUse = heldBy.length > 0 || /in.?use|attached/i.test(failure.message);
  const repair = inUse
    ? 'Check at the storage provider what the disk is attached to, and detach it there once nothing uses it. The provisioner then deletes it.'
    : 'Mend what the Event reports. The provisioner then deletes the disk.';
  return {
    cause: inUse ? 'volume-attached' : 'content-finalizer',
    state: 'cannot be reclaimed',
    summary:
      'Its claim is gone, but its provisioner fails to delete the disk. Deleting the volume by hand would leak that.',
    since: 0,
    evidence: [quoted(failure)],
    steps: heldBy.length > 0 ? [] : [step('repair', repair)],
    heldBy,
  };
}

async function byAttachments(volume: Volume, tracer: Tracer): Promise<Hold> {
  const unreclaimed = !isTerminating(volume) && (await byFailedReclaim(volume, tracer));
  if (unreclaimed) return unreclaimed;
  const list = isTerminating(volume) ? await attachmentsOf('volume', nameOf(volume), tracer.view) : found([]);
  const attachments = itemsIn(list);
  // The attacher's finalizer must not be offered for removal while the disk may be attached.
  const mayBeAttached =
    hasFailed(list) && volume.metadata.finalizers?.some((name) => name.startsWith('external-attacher/'));
  if (attachments.length === 0 && mayBeAttached) return cannotTell(['volumeattachments']);
  if (attachments.length === 0) {
    const said = volume.status?.message ? [about(volume, truncate(volume.status.message, 500))] : [];
    return withEvidence(await holdByFinalizers(volume, tracer), said);
  }
  const summary = `It is still attached to ${some(attachments.map(({ spec }) => spec?.nodeName ?? ''))}.`;
  return { cause: 'volume-attached', summary, heldBy: await tracer.follow(attachments), onlyWaits: true };
}

export async function holdOnVolume(volume: Volume, tracer: Tracer): Promise<Hold> {
  const { namespace, name = '' } = volume.spec?.claimRef ?? {};
  const lookup = await lookUpBoundClaim(volume, tracer.view);
  const claim = objectIn(lookup);
  const bound =
    claim !== undefined || (volume.status?.phase === 'Bound' && !(lookup.state === 'absent' && lookup.proven));
  const viaClaim = await tracer.follow(claim ? [claim] : []);
  const claimIsHeld = viaClaim.some(isPending);
  if (!bound || !(isTerminating(volume) || claimIsHeld)) return byAttachments(volume, tracer);
  // Pods that use a live claim do not hold that claim, but they do hold the volume.
  const users = claimIsHeld ? [] : itemsIn(await podsHoldingClaim(name, namespace, tracer.view));
  const releases = isTerminating(volume) && !(claim && isTerminating(claim));
  const stub: Claim = {
    kind: 'PersistentVolumeClaim',
    metadata: { namespace, name },
    spec: { volumeName: nameOf(volume) },
  };
  const byPod = viaClaim[0]?.diagnosis.cause === 'held-by-pod' || users.length > 0;
  const hold: Hold = {
    cause: byPod ? 'held-by-pod' : 'content-finalizer',
    summary: `It is bound to claim ${namespace}/${name}.`,
    evidence: [about(volume, `${VOLUME_PROTECTION} keeps a volume until its claim is gone.`)],
    steps: releases
      ? [deleteStep('If the data is meant to go, stop what uses the claim and delete it', [claim ?? stub])]
      : [],
    heldBy: [...viaClaim, ...(await tracer.follow(users))],
    onlyWaits: byPod,
  };
  return withEvidence(hold, gap(`claim ${namespace}/${name}`, lookup));
}

/** For an attachment that no pod explains. */
async function detachSteps(
  attachment: Attachment,
  node: NodeFacts,
  state: string,
  tracer: Tracer,
): Promise<Pick<Hold, 'evidence' | 'steps' | 'controller'>> {
  const finalizer = leadingFinalizer(attachment) ?? 'external-attacher/';
  const controller = await findController(attachment, finalizer, tracer.view);
  const evidence = [controllerEvidence(finalizer, controller)];
  if (state === 'unreachable' && node.object && !isTerminating(attachment))
    return {
      steps: stepsForSilentNode(node.object).map((each) =>
        each.code === 'repair'
          ? step('repair', `Bring ${node.name} back, and the volume is detached by itself.`)
          : each,
      ),
    };
  const ask = controllerSteps(finalizer, controller).slice(0, 1);
  const check = step(
    'inspect',
    `Check at the storage provider whether the disk is still attached to ${node.name}, and detach it there if nothing on that machine uses it.`,
  );
  if (!isTerminating(attachment)) {
    const mounted = step(
      'inspect',
      `Read the kubelet's log on ${node.name}: a volume is detached only once it has been unmounted.`,
    );
    const remove = deleteStep('Once nothing there has it mounted, ask for the detach', [attachment]);
    return { evidence, controller, steps: [...(state === 'up' ? [mounted] : []), ...ask, check, remove] };
  }
  const remove = removeFinalizer(
    attachment,
    finalizer,
    'Only once the provider shows it detached, remove the finalizer. Before that, it lets two machines write to the disk',
  );
  return { evidence, controller, steps: [...ask, check, ...(attachment.metadata.finalizers?.length ? [remove] : [])] };
}

/** What could not be read of the pods that may use an attachment. A detach under a running pod corrupts its disk. */
async function unreadUsersOf({ spec }: Attachment, view: ClusterView): Promise<string[]> {
  const name = spec?.source?.persistentVolumeName;
  if (name && hasFailed(await view.get('PersistentVolume', name))) return ['persistentvolumes'];
  return hasFailed(await podsOnNode(spec?.nodeName ?? '', view)) ? ['pods'] : [];
}

export async function holdOnAttachment(attachment: Attachment, tracer: Tracer): Promise<Hold> {
  const { view, settingsFor } = tracer;
  const { nodeName = '', source, attacher } = attachment.spec ?? {};
  const [node, users] = await Promise.all([lookUpNode(nodeName, view), podsUsingAttachment(attachment, view)]);
  const state = stateOfNode(node, (await settingsFor(attachment)).trustCloudShutdown);
  const errors = Object.entries({
    attachError: attachment.status?.attachError,
    detachError: attachment.status?.detachError,
  });
  const trouble = state === 'gone' ? 'no longer exists' : describeTrouble(node, view.now());
  const evidence = [
    ...errors.flatMap(([name, error]) =>
      error?.message ? [about(attachment, `${name}: ${truncate(error.message, 500)}`)] : [],
    ),
    ...(trouble ? [about(attachment, `Node ${nodeName} ${trouble}.`)] : []),
  ];
  const summary = `Volume ${source?.persistentVolumeName} (${attacher}) is attached to ${nodeName}`;
  const heldBy = await tracer.follow(users);
  if (users.length > 0 && !heldBy.some(isPending) && !isTerminating(attachment))
    return { cause: 'not-terminating', summary: `${summary}, for ${some(users.map(fullName))}.`, evidence };
  const hold = { cause: 'volume-attached', state: 'is still attached', evidence } as const;
  if (heldBy.length > 0)
    return { ...hold, summary: `${summary}, where ${some(users.map(fullName))} holds it.`, heldBy, onlyWaits: true };
  const unread = await unreadUsersOf(attachment, view);
  if (unread.length > 0) return { ...cannotTell(unread), evidence };
  const detach = await detachSteps(attachment, node, state, tracer);
  return {
    ...hold,
    ...detach,
    summary: `${summary}, though no pod there uses it.`,
    since: node.health?.downSince ?? 0,
    evidence: [...evidence, ...(detach.evidence ?? [])],
  };
}
