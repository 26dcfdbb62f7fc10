// PVCs, PVs and VolumeAttachments. A result of undefined means that only finalizers can block the object.

import { leadingFinalizer } from '../evidence/finalizers/facts.ts';
import { isPluginDown } from '../evidence/plugins/faulty.ts';
import {
  type AttacherFacts,
  type AttachmentFacts,
  type ClaimFacts,
  statusErrorsOf,
  type VolumeFacts,
} from '../evidence/storage/facts.ts';
import { type BindingFacts, reclaimDueAt } from '../evidence/storage/provisioner.ts';
import { type Attachment, type Claim, isTerminating, nameOf, type Pod } from '../kube/kinds.ts';
import { CLAIM_PROTECTION, isAttachOverdue } from '../kube/storage/volumes.ts';
import { hasFailed, itemsIn, objectIn } from '../kube/view.ts';
import { parseTime } from '../util/time.ts';
import { type Blocker, isPending, type WaitGraph } from './blocker.ts';
import { leadingError, rootErrorOf } from './errors.ts';

const MAX_DELETES = 5;

export interface ClaimBlocker extends Blocker {
  readonly toDelete?: readonly Pod[];
  readonly toRebind?: readonly Claim[];
}

/** Every Terminating PVC that goes when the pods stop. A PV that is deleted cannot be bound again. */
function claimsToRebind({ claim: own, toStop, released }: ClaimFacts): Claim[] {
  const claims = released
    .filter(({ volume }) =>
      volume.state === 'found' ? !isTerminating(volume.value) : !(volume.state === 'absent' && volume.proven),
    )
    .flatMap(({ claim }) => objectIn(claim) ?? [])
    .filter((claim) => isTerminating(claim) && claim.spec?.volumeName);
  return claims.map(nameOf).includes(nameOf(own)) && !toStop.some(({ incomplete }) => incomplete) ? claims : [];
}

export function diagnoseClaim(facts: ClaimFacts, heldBy: readonly WaitGraph[]): ClaimBlocker | undefined {
  const { claim, users, pods } = facts;
  if (pods.length > 0) {
    const toDelete = pods.filter((pod) => !isTerminating(pod)).slice(0, MAX_DELETES);
    return { cause: 'held-by-pod', heldBy, onlyWaits: true, toDelete, toRebind: claimsToRebind(facts) };
  }
  if (!isTerminating(claim)) return hasFailed(users) ? { cause: 'cannot-tell' } : undefined;
  // The finalizer must not be offered for removal while a pod that was not seen may use the PVC.
  return users.state !== 'found' && leadingFinalizer(claim) === CLAIM_PROTECTION ? { cause: 'held-by-pod' } : undefined;
}

export interface BindingBlocker extends Blocker {
  /** `reserved`: the PV that the PVC names still belongs to an earlier PVC. */
  readonly problem: 'lost' | 'reserved' | 'provisioner';
}

/** Undefined for a PVC that may only be waiting for its pod, or for a PV that someone has yet to write. */
export function diagnoseBinding({ claim, volume, controller, error }: BindingFacts): BindingBlocker | undefined {
  const waiting = { cause: 'replacement-waits', since: parseTime(claim.metadata.creationTimestamp) ?? 0 } as const;
  const boundTo = objectIn(volume)?.spec?.claimRef?.uid;
  if (boundTo && boundTo !== claim.metadata.uid) return { ...waiting, problem: 'reserved' };
  if (claim.status?.phase === 'Lost' && volume.state !== 'found') return { ...waiting, problem: 'lost' };
  return error || controller
    ? { ...waiting, problem: 'provisioner', controller, error: error && rootErrorOf(error) }
    : undefined;
}

export interface VolumeBlocker extends Blocker {
  readonly deleteClaim?: boolean;
}

function diagnoseReclaim(
  { volume, reclaimError, provisioner }: VolumeFacts,
  heldBy: readonly WaitGraph[],
): VolumeBlocker {
  const [controller, since] = [provisioner?.controller, reclaimDueAt(volume, reclaimError)];
  if (!reclaimError) return { cause: 'content-finalizer', since, controller, heldBy };
  const inUse =
    heldBy.some(({ diagnosis }) => diagnosis.cause === 'volume-attached') ||
    /in.?use|attached/i.test(reclaimError.message);
  return {
    cause: inUse ? 'volume-attached' : 'content-finalizer',
    since,
    heldBy,
    controller,
    error: rootErrorOf(reclaimError),
  };
}

export function diagnoseVolume(facts: VolumeFacts, holders: readonly WaitGraph[]): VolumeBlocker | undefined {
  const { volume, users, reclaimError, provisioner, attachments } = facts;
  if (users) {
    const claim = objectIn(facts.claim);
    const byPod = users.length > 0 || holders[0]?.diagnosis.cause === 'held-by-pod';
    const deleteClaim = isTerminating(volume) && !(claim && isTerminating(claim));
    return { cause: byPod ? 'held-by-pod' : 'content-finalizer', heldBy: holders, onlyWaits: byPod, deleteClaim };
  }
  const heldBy = holders.filter(({ diagnosis }) => diagnosis.kind !== 'PersistentVolumeClaim');
  if (itemsIn(attachments).length > 0 && !reclaimError) return { cause: 'volume-attached', heldBy, onlyWaits: true };
  if (reclaimError || provisioner?.twin || (provisioner && !hasFailed(attachments)))
    return diagnoseReclaim(facts, heldBy);
  // The attacher's finalizer must not be offered for removal while the disk may be attached.
  const hasAttacher = volume.metadata.finalizers?.some((name) => name.startsWith('external-attacher/'));
  return hasAttacher && hasFailed(attachments) ? { cause: 'cannot-tell' } : undefined;
}

export interface AttachmentBlocker extends Blocker {
  /** A pod waits for the disk, and the driver cannot attach it. */
  readonly failsToAttach?: boolean;
  /** The node's plugin is down, or logs an error about the volume. */
  readonly failsToUnmount?: boolean;
  /** It is older than its Node, so it was made for an earlier Node of that name. */
  readonly isInherited?: boolean;
  /** How to detach a disk that no pod uses. */
  readonly detach?: 'recover-node' | 'delete' | 'remove-finalizer' | 'at-provider';
}

function detachOf({ attachment, nodeState }: AttachmentFacts): NonNullable<AttachmentBlocker['detach']> {
  if (isTerminating(attachment)) return attachment.metadata.finalizers?.length ? 'remove-finalizer' : 'at-provider';
  return nodeState === 'unreachable' ? 'recover-node' : 'delete';
}

/** Without an error, only a pod that still waits shows that the attach matters. */
export function failsToAttach({ attachment, users, now }: AttachmentFacts): boolean {
  const waits = (pod: Pod): boolean => pod.status?.phase === 'Pending' && !isTerminating(pod);
  return isAttachOverdue(attachment, now) && (attachment.status?.attachError ? users.length > 0 : users.some(waits));
}

export function diagnoseAttachment(facts: AttachmentFacts, heldBy: readonly WaitGraph[]): AttachmentBlocker {
  const { attachment, node, users, unread } = facts;
  if (failsToAttach(facts))
    return {
      cause: 'volume-attached',
      since: parseTime(attachment.metadata.creationTimestamp) ?? 0,
      failsToAttach: true,
    };
  if (users.length > 0 && !heldBy.some(isPending) && !isTerminating(attachment)) return { cause: 'not-terminating' };
  if (heldBy.length > 0) return { cause: 'volume-attached', heldBy, onlyWaits: true };
  // A detach under a running pod corrupts the disk.
  if (unread) return { cause: 'cannot-tell' };
  const [madeAt, joinedAt] = [attachment, node.object].map((each) => parseTime(each?.metadata.creationTimestamp));
  const isInherited = madeAt !== undefined && joinedAt !== undefined && madeAt < joinedAt;
  return { cause: 'volume-attached', since: node.health?.downSince ?? 0, detach: detachOf(facts), isInherited };
}

/** An error in the attachment's status is current, and is a failure whatever its words. A timeout yields to the log. */
export function withAttacher(
  blocker: AttachmentBlocker,
  attachment: Attachment,
  { controller, errors, plugin, logged = [] }: AttacherFacts,
): AttachmentBlocker {
  const [stated] = statusErrorsOf(attachment);
  const onNode = leadingError(logged);
  if (blocker.detach === 'delete' && plugin && (onNode || isPluginDown(plugin)))
    return { ...blocker, controller, error: onNode, failsToUnmount: true };
  const inLog = leadingError(stated ? errors.filter(({ reason }) => reason === 'log') : errors);
  return { ...blocker, controller, error: inLog ?? (stated && rootErrorOf(stated)) };
}
