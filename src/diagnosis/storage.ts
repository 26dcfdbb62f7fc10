// PVCs, PVs and VolumeAttachments. A result of undefined means that only finalizers can block the object.

import { leadingFinalizer } from '../evidence/finalizers/facts.ts';
import {
  type AttacherFacts,
  type AttachmentFacts,
  type ClaimFacts,
  statusErrorsOf,
  type VolumeFacts,
} from '../evidence/storage/facts.ts';
import { type Attachment, type Claim, isTerminating, nameOf, type Pod } from '../kube/kinds.ts';
import { CLAIM_PROTECTION, failsToAttachNow } from '../kube/storage/volumes.ts';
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

export interface VolumeBlocker extends Blocker {
  readonly deleteClaim?: boolean;
}

export function diagnoseVolume(facts: VolumeFacts, holders: readonly WaitGraph[]): VolumeBlocker | undefined {
  const { volume, users, reclaimError, attachments } = facts;
  if (users) {
    const claim = objectIn(facts.claim);
    const byPod = users.length > 0 || holders[0]?.diagnosis.cause === 'held-by-pod';
    const deleteClaim = isTerminating(volume) && !(claim && isTerminating(claim));
    return { cause: byPod ? 'held-by-pod' : 'content-finalizer', heldBy: holders, onlyWaits: byPod, deleteClaim };
  }
  const heldBy = holders.filter(({ diagnosis }) => diagnosis.kind === 'VolumeAttachment');
  if (reclaimError) {
    const inUse = heldBy.length > 0 || /in.?use|attached/i.test(reclaimError.message);
    return {
      cause: inUse ? 'volume-attached' : 'content-finalizer',
      since: 0,
      heldBy,
      error: rootErrorOf(reclaimError),
    };
  }
  if (itemsIn(attachments).length > 0) return { cause: 'volume-attached', heldBy, onlyWaits: true };
  // The attacher's finalizer must not be offered for removal while the disk may be attached.
  const hasAttacher = volume.metadata.finalizers?.some((name) => name.startsWith('external-attacher/'));
  return hasAttacher && hasFailed(attachments) ? { cause: 'cannot-tell' } : undefined;
}

export interface AttachmentBlocker extends Blocker {
  /** A pod waits for the disk, and the driver cannot attach it. */
  readonly failsToAttach?: boolean;
  /** How to detach a disk that no pod uses. */
  readonly detach?: 'recover-node' | 'delete' | 'remove-finalizer' | 'at-provider';
}

function detachOf({ attachment, nodeState }: AttachmentFacts): NonNullable<AttachmentBlocker['detach']> {
  if (isTerminating(attachment)) return attachment.metadata.finalizers?.length ? 'remove-finalizer' : 'at-provider';
  return nodeState === 'unreachable' ? 'recover-node' : 'delete';
}

export function diagnoseAttachment(facts: AttachmentFacts, heldBy: readonly WaitGraph[]): AttachmentBlocker {
  const { attachment, node, users, unread } = facts;
  if (failsToAttachNow(attachment) && users.length > 0)
    return {
      cause: 'volume-attached',
      since: parseTime(attachment.metadata.creationTimestamp) ?? 0,
      failsToAttach: true,
    };
  if (users.length > 0 && !heldBy.some(isPending) && !isTerminating(attachment)) return { cause: 'not-terminating' };
  if (heldBy.length > 0) return { cause: 'volume-attached', heldBy, onlyWaits: true };
  // A detach under a running pod corrupts the disk.
  if (unread) return { cause: 'cannot-tell' };
  return { cause: 'volume-attached', since: node.health?.downSince ?? 0, detach: detachOf(facts) };
}

/** An error in the attachment's status is current, and is a failure whatever its words. */
export function withAttacher(
  blocker: AttachmentBlocker,
  attachment: Attachment,
  { controller, errors }: AttacherFacts,
): AttachmentBlocker {
  const [stated] = statusErrorsOf(attachment);
  return { ...blocker, controller, error: stated ? rootErrorOf(stated) : leadingError(errors) };
}
