// What is known of storage says more than the general reading of a finalizer does.

import type { Cleanup } from '../evidence/finalizers/facts.ts';
import { isNodeDown } from '../evidence/nodes/node-facts.ts';
import { isTimeout } from '../evidence/plugins/faults.ts';
import type { LostOwner } from '../evidence/storage/owners.ts';
import { type AgentFacts, isDriverRecord } from '../evidence/storage/records.ts';
import { isSnapshot, type StoredFacts } from '../evidence/storage/stored.ts';
import type { Sign } from '../kube/errors/signs.ts';
import { type CleanupObject, isKind, isTerminating, type KubeObject, kindOf, type Volume } from '../kube/kinds.ts';
import { isPodReady } from '../kube/pods/pod.ts';
import { type ReclaimFault, reclaimFaultIn } from '../kube/storage/reclaim-faults.ts';
import { BEING_CREATED, BEING_DELETED } from '../kube/storage/snapshots.ts';
import {
  CLAIM_PROTECTION,
  isReclaimFinalizer,
  losesDataOnRelease,
  VOLUME_PROTECTION,
} from '../kube/storage/volumes.ts';
import { objectIn } from '../kube/view.ts';
import type { FinalizerBlocker } from './finalizers/diagnose.ts';
import { isIdle } from './finalizers/prospect.ts';
import type { Removal } from './finalizers/removal.ts';

/** The readings that need no more than their code. */
export type PlainReading =
  | 'unused-claim'
  | 'unbound-volume'
  | 'no-attachment'
  | 'retained'
  | 'copy-over'
  | 'not-reclaimed'
  | 'being-created'
  | 'not-told'
  | 'not-deleted'
  | 'content-retained'
  | 'content-untouched'
  | 'no-content'
  | 'wants-claim'
  | 'claim-missed'
  | 'driver-fails'
  | 'never-reclaimed';

/** The readings that are about other objects. */
export type ObjectReading =
  | 'snapshot-exists'
  | 'snapshot-unready'
  | 'copy-pending'
  | 'being-filled'
  | 'covered'
  | 'in-group'
  | 'volume-exists'
  | 'snapshot-shared';

export type StorageReading =
  | { readonly code: PlainReading }
  | { readonly code: ObjectReading; readonly objects: readonly KubeObject[] }
  /** A snapshot whose controller has the trouble of its content, and no other. */
  | { readonly code: 'follows-content' }
  | { readonly code: 'node-gone' | 'agent-down' | 'agent-fails'; readonly agent: AgentFacts }
  | { readonly code: 'fault'; readonly fault: ReclaimFault }
  | { readonly code: 'collected'; readonly owner: LostOwner };

type Reading = StorageReading | undefined;

const CLAIM_IN_USE = /\b(pvc|claim|persistentvolumeclaim)\b.{0,200}\b(in use|used|mounted) by (\w{1,12} ){0,2}pods?\b/i;
/** An operator's own cleanup may mount, fill up or be firewalled for reasons that have nothing to do with a volume. */
const OF_VOLUME: readonly ReclaimFault[] = ['dependents', 'held-open', 'exported', 'staged', 'grouped'];

/** These name nothing that a person could repair. */
const OPAQUE: readonly Sign[] = ['unknown', 'rejected', 'bad-state', 'wrong-state', 'server-error', 'already-gone'];

/** The general reading has found the cause, whatever the object is. */
const SETTLED: readonly (Removal['reason'] | undefined)[] = [
  'no-controller',
  'dry-run-failed',
  'duplicate',
  'marker',
  'deselected',
  'twin',
];

function isBare({ lead }: FinalizerBlocker): boolean {
  return !lead || lead.code === 'left-over';
}

function about(code: ObjectReading, objects: readonly KubeObject[] = []): Reading {
  return objects.length > 0 ? { code, objects } : undefined;
}

/** The controller runs and gives no error, and the objects show nothing else to repair. */
function isUnexplained(blocker: FinalizerBlocker): boolean {
  const { error, needed = [], cause } = blocker;
  return cause === 'content-finalizer' && isIdle(blocker) && !error && needed.length === 0;
}

function ofContent(blocker: FinalizerBlocker, content: CleanupObject, { bound }: StoredFacts): Reading {
  const [{ annotations = {} }, { error }] = [content.metadata, blocker];
  const snapshot = bound && objectIn(bound);
  if (snapshot && !isTerminating(snapshot) && !(BEING_DELETED in annotations))
    return about('snapshot-exists', [snapshot]);
  if (BEING_CREATED in annotations && error?.sign !== 'rbac' && !error?.general) return { code: 'being-created' };
  const fault = error && !error.general && reclaimFaultIn(error.text);
  // A timeout that has not come again is over.
  if (fault && !(fault === 'slow' && blocker.silentFor)) return { code: 'fault', fault };
  if (!isUnexplained(blocker)) return undefined;
  if (content.spec?.deletionPolicy === 'Retain') return { code: 'retained' };
  if (!bound || BEING_DELETED in annotations) return { code: 'not-deleted' };
  // The annotation has the stored snapshot deleted, even if its VolumeSnapshot still exists.
  return bound.state === 'unknown' ? undefined : { code: 'not-told' };
}

/** The PVCs that are to be restored or cloned from the object. */
function pendingCopies({ related }: Cleanup): Reading {
  const isPending = (each: KubeObject): boolean =>
    isKind(each, 'PersistentVolumeClaim') && each.status?.phase === 'Pending';
  return related.undeleted.every(isPending) ? about('copy-pending', related.undeleted) : undefined;
}

function ofSnapshot(blocker: FinalizerBlocker, cleanup: Cleanup, { bound }: StoredFacts): Reading {
  const { error, heldBy = [] } = blocker;
  if (cleanup.owner?.object && isSnapshot(cleanup.owner.object) && !isTerminating(cleanup.owner.object))
    return about('in-group', [cleanup.owner.object]);
  if (cleanup.related.undeleted.length > 0) return pendingCopies(cleanup);
  const below = heldBy.find(({ diagnosis }) => isSnapshot(diagnosis))?.diagnosis;
  if (below) return !error || error.sign === below.error?.sign ? { code: 'follows-content' } : undefined;
  if (!isUnexplained(blocker) || !cleanup.finalizer.endsWith('/volumesnapshot-bound-protection')) return undefined;
  const content = bound && objectIn(bound);
  if (content) return { code: content.spec?.deletionPolicy === 'Retain' ? 'content-retained' : 'content-untouched' };
  return bound?.state === 'unknown' ? undefined : { code: 'no-content' };
}

function ofClaim(blocker: FinalizerBlocker, cleanup: Cleanup, { helpers, keeper, lostOwner }: StoredFacts): Reading {
  const { finalizer, related } = cleanup;
  if (finalizer === CLAIM_PROTECTION) return isUnexplained(blocker) ? { code: 'unused-claim' } : undefined;
  if (finalizer.startsWith('snapshot.')) return about('snapshot-unready', related.undeleted.filter(isSnapshot));
  if (blocker.error && blocker.error.class !== 'waiting' && blocker.error.class !== 'in-use') return undefined;
  if (lostOwner && lostOwner.how !== 'gone') return { code: 'collected', owner: lostOwner };
  const held = about('being-filled', helpers) ?? about('covered', keeper && [keeper]) ?? pendingCopies(cleanup);
  return held ?? (wasMissed(blocker, cleanup) ? { code: 'claim-missed' } : undefined);
}

/** A pod takes its ephemeral volumes with it, so its absence explains nothing. Any other owner's may. */
function wasMissed(blocker: FinalizerBlocker, { owner, controller, unread }: Cleanup): boolean {
  if (!blocker.removal?.offered || unread.length > 0) return false;
  const isOnItsOwn = (!owner || owner.reference.kind === 'Pod') && blocker.removal.reason !== 'unused';
  return isUnexplained(blocker) && isBare(blocker) && isOnItsOwn && !controller.guessed && !controller.leaderless;
}

function ofVolume(blocker: FinalizerBlocker, volume: Volume, finalizer: string): Reading {
  if (!isUnexplained(blocker)) return undefined;
  if (finalizer === VOLUME_PROTECTION) return { code: 'unbound-volume' };
  if (finalizer.startsWith('external-attacher/')) return { code: 'no-attachment' };
  if (!isReclaimFinalizer(finalizer)) return undefined;
  return { code: losesDataOnRelease(volume) ? 'not-reclaimed' : 'retained' };
}

/** Only the agent on a record's own node can delete its disk. */
function ofAgent(blocker: FinalizerBlocker, agent: AgentFacts): Reading {
  const { error } = blocker;
  const needed = blocker.needed?.filter(({ kind }) => kind !== 'Node') ?? [];
  if (needed.length > 0 || (error ? !isTimeout(error.text) : !isUnexplained({ ...blocker, needed }))) return undefined;
  if (agent.node.lookup.state === 'absent') return { code: 'node-gone', agent };
  if (isNodeDown(agent.node) || (agent.pod && !isPodReady(agent.pod))) return { code: 'agent-down', agent };
  return agent.error && { code: 'agent-fails', agent };
}

function ofCustom(blocker: FinalizerBlocker, object: KubeObject, { volume, agent }: StoredFacts): Reading {
  const { error, cause } = blocker;
  if (cause !== 'content-finalizer') return undefined;
  if (error && CLAIM_IN_USE.test(error.text)) return { code: 'wants-claim' };
  const fault = error && isDriverRecord(object) && reclaimFaultIn(error.text);
  if (fault && OF_VOLUME.includes(fault)) return { code: 'fault', fault };
  // A lead explains a silence better.
  const isOpen = isUnexplained(blocker) && isBare(blocker) && volume?.state === 'absent';
  return (agent && ofAgent(blocker, agent)) ?? (isOpen ? { code: 'never-reclaimed' } : undefined);
}

/** A sidecar only passes its driver's error on, or gives no more than the fact of one. */
function ofDriver({ error, silentFor, lead, cause, unprovisioned }: FinalizerBlocker, { object }: Cleanup): Reading {
  if (!error || error.general || silentFor || lead || unprovisioned || cause !== 'content-finalizer') return undefined;
  const isRelayed = error.text.includes('rpc error: code =') || error.source === 'Event/SnapshotDeleteError';
  return isRelayed && object.kind?.includes('Volume') && OPAQUE.includes(error.sign)
    ? { code: 'driver-fails' }
    : undefined;
}

function ofKind(blocker: FinalizerBlocker, cleanup: Cleanup, facts: StoredFacts): Reading {
  const { object, finalizer } = cleanup;
  if (finalizer.startsWith('provisioner.storage.') && isUnexplained(blocker)) return { code: 'copy-over' };
  if (isSnapshot(object))
    return object.kind?.endsWith('Content') ? ofContent(blocker, object, facts) : ofSnapshot(blocker, cleanup, facts);
  if (isKind(object, 'PersistentVolumeClaim')) return ofClaim(blocker, cleanup, facts);
  if (isKind(object, 'PersistentVolume')) return ofVolume(blocker, object, finalizer);
  return kindOf(object) ? undefined : ofCustom(blocker, object, facts);
}

export function readStorage(blocker: FinalizerBlocker, cleanup: Cleanup, facts: StoredFacts): Reading {
  const volume = facts.volume && objectIn(facts.volume);
  // Whatever stops the controller, a repair would let it destroy the disk of a PVC.
  if (volume?.status?.phase === 'Bound' && !isTerminating(volume)) return about('volume-exists', [volume]);
  if (facts.twin) return about('snapshot-shared', [facts.twin]);
  const { refused, controllerRole, removal } = blocker;
  const isSettled = controllerRole === 'down' || cleanup.controller.missingRule || SETTLED.includes(removal?.reason);
  return refused || isSettled ? undefined : (ofKind(blocker, cleanup, facts) ?? ofDriver(blocker, cleanup));
}
