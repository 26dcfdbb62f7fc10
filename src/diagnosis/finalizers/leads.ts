// What the objects suggest, where a controller's own words do not show why it keeps a finalizer.

import type { Cleanup } from '../../evidence/finalizers/facts.ts';
import { isUnready } from '../../evidence/finalizers/upstream.ts';
import { pointsUp } from '../../evidence/objects/references.ts';
import {
  type CleanupObject,
  type CustomObject,
  isKind,
  isTerminating,
  type KubeObject,
  kindOf,
  nameOf,
  type Workload,
} from '../../kube/kinds.ts';
import { readinessOf } from '../../kube/pods/workload.ts';
import { objectIn } from '../../kube/view.ts';
import { MINUTE, parseTime } from '../../util/time.ts';
import type { RootError } from '../errors.ts';
import type { Prospect } from './prospect.ts';

export type Lead =
  /** The cleanup would destroy a resource that a live object manages too. */
  | { readonly code: 'twin'; readonly object: KubeObject }
  /** `lackedId` is the field in which its peers have an ID. */
  | { readonly code: 'never-created'; readonly lackedId?: string }
  /** It is a Service of another type than LoadBalancer. */
  | { readonly code: 'no-load-balancer'; readonly type: string }
  /** Its owner waits for it in a foreground deletion, or is not being deleted at all. */
  | { readonly code: 'owner-waits' | 'owner-lives'; readonly object: KubeObject }
  /** It is a PV or a VolumeSnapshotContent whose policy is Retain. */
  | { readonly code: 'retained' }
  /** A workload that it owns has no ready pod. */
  | { readonly code: 'own-server-down'; readonly object: KubeObject }
  /** It lacks a label or an annotation of the finalizer's project, which every other bearer has. */
  | { readonly code: 'lost-setting'; readonly key: string }
  /** A label gives it to one of several copies of the controller. */
  | { readonly code: 'sharded'; readonly key: string }
  | { readonly code: 'lost-node'; readonly node: string }
  | { readonly code: 'other-class'; readonly own: string; readonly usual: string }
  | { readonly code: 'member-cluster'; readonly object: KubeObject | undefined }
  | { readonly code: 'parent-deleted'; readonly object: KubeObject }
  /** The garbage collector deletes these only after their owner, for which the controller may be waiting in turn. */
  | { readonly code: 'owns' | 'waits-for-owned'; readonly objects: readonly KubeObject[] }
  /** `removed` are the finalizers that came with it. Empty if no other object has it. */
  | { readonly code: 'left-over'; readonly removed: readonly string[] };

/**
 * What each lead allows. `hint`: it only adds to the cause. `repair`: it has a step, but is no grounds for removal.
 * `check`: once its step has been done, the finalizer may go. `own`: the same, on a condition of its own.
 */
const FORCE: Readonly<Record<Lead['code'], 'hint' | 'repair' | 'check' | 'own'>> = {
  twin: 'own',
  retained: 'own',
  'never-created': 'check',
  'no-load-balancer': 'own',
  'lost-node': 'check',
  'other-class': 'check',
  'member-cluster': 'check',
  'parent-deleted': 'check',
  'waits-for-owned': 'repair',
  'own-server-down': 'repair',
  'lost-setting': 'repair',
  sharded: 'repair',
  'owner-waits': 'hint',
  'owner-lives': 'hint',
  owns: 'hint',
  'left-over': 'hint',
};

export function forceOf({ code }: Lead): (typeof FORCE)[Lead['code']] {
  return FORCE[code];
}

export function isHint(lead: Lead): boolean {
  return forceOf(lead) === 'hint';
}

const SUCCESS = /(Ready|Available|Healthy|Launched|Created|Provisioned|Applied|Succeeded|Programmed)$/;
/** A controller reports on a new object well within this. */
const FIRST_REPORT = 2 * MINUTE;

/** A condition's time moves only when its status does, so one that has failed from the start has never held. */
function wasNeverReady({ status, metadata, errors = [] }: CustomObject): boolean {
  const conditions = (status?.conditions ?? []).filter(({ type = '' }) => SUCCESS.test(type));
  const [createdAt = 0, deletedAt = 0] = [metadata.creationTimestamp, metadata.deletionTimestamp].map(parseTime);
  const limit = Math.min(createdAt + FIRST_REPORT, deletedAt);
  return conditions.length > 0
    ? conditions.every(({ lastTransitionTime }) => (parseTime(lastTransitionTime) ?? limit) < limit)
    : errors.some((each) => /^status\.\w+: (pending|unschedulable|creating|provisioning|initializing)$/i.test(each));
}

function neverCreated({ object, related, peers: { lackedId } }: Cleanup): Lead | undefined {
  const { status, identifiers }: CustomObject = object;
  const hasSucceeded = status?.conditions?.some(({ type = '', status }) => SUCCESS.test(type) && status === 'True');
  if (kindOf(object) || hasSucceeded || identifiers || related.owned.some((each) => !kindOf(each))) return undefined;
  if (wasNeverReady(object)) return { code: 'never-created' };
  return lackedId ? { code: 'never-created', lackedId } : undefined;
}

/** An owner usually outlives its dependents on purpose, unless a foreground deletion takes its pods at the same time. */
function deletedParent(error: RootError | undefined, { referents, owner }: Cleanup): Lead | undefined {
  const isGoing = ({ metadata: { uid, finalizers } }: KubeObject): boolean =>
    uid !== owner?.reference.uid || Boolean(finalizers?.includes('foregroundDeletion'));
  const object = referents.all
    .flatMap(({ reference, lookup }) => (pointsUp(reference) ? (objectIn(lookup) ?? []) : []))
    .find(
      (each) =>
        !kindOf(each) && isTerminating(each) && isGoing(each) && (!error || error.endpoint?.includes(nameOf(each))),
    );
  return object && { code: 'parent-deleted', object };
}

function isRetained({ object, finalizer }: Cleanup): boolean {
  if (isKind(object, 'PersistentVolume'))
    return finalizer.startsWith('external-provisioner.') && object.spec?.persistentVolumeReclaimPolicy === 'Retain';
  return object.kind === 'VolumeSnapshotContent' && (object as CleanupObject).spec?.deletionPolicy === 'Retain';
}

function downServer({ related }: Cleanup): Lead | undefined {
  const object = related.owned.find((each) => {
    const { wanted = 0, ready } = (kindOf(each) && readinessOf(each as Workload)) ?? {};
    return wanted > 0 && ready === 0;
  });
  return object && { code: 'own-server-down', object };
}

function byOwner({ owner }: Cleanup): Lead | undefined {
  const { object } = owner ?? {};
  if (object && !isTerminating(object)) return { code: 'owner-lives', object };
  return object?.metadata.finalizers?.includes('foregroundDeletion') ? { code: 'owner-waits', object } : undefined;
}

/** A chart or a copied manifest may put the finalizer on any Service, but its controller looks only at LoadBalancers. */
export function noLoadBalancer({ object, finalizer }: Cleanup): Lead | undefined {
  const type = isKind(object, 'Service') ? (object.spec?.type ?? 'ClusterIP') : 'LoadBalancer';
  const isOfBalancer = finalizer === 'service.kubernetes.io/load-balancer-cleanup';
  return isOfBalancer && type !== 'LoadBalancer' ? { code: 'no-load-balancer', type } : undefined;
}

/** A database's labels name the shards of its data, so only the forms that split a controller's work count. */
function shardKeyOf({ object, log }: Cleanup): string | undefined {
  if (kindOf(object) || !log?.read.length || log.lastMentionAt) return undefined;
  return Object.keys(object.metadata.labels ?? {}).find((key) =>
    /^sharding\.[^/]+\/key$|\/controller-instance-?id$/.test(key),
  );
}

export function otherClass({ peers: { classes } }: Cleanup): Lead | undefined {
  return classes && { code: 'other-class', ...classes };
}

function inSilence(cleanup: Cleanup): Lead | undefined {
  const { peers, member, related, finalizer } = cleanup;
  if (isRetained(cleanup)) return { code: 'retained' };
  if (peers.lostNode) return { code: 'lost-node', node: peers.lostNode };
  if (peers.classes) return otherClass(cleanup);
  if (peers.lackedKey) return { code: 'lost-setting', key: peers.lackedKey };
  const key = shardKeyOf(cleanup);
  if (key) return { code: 'sharded', key };
  if (member) return { code: 'member-cluster', ...member };
  const down = downServer(cleanup);
  if (down) return down;
  // Kubernetes' own projects put a finalizer on only those objects that need it.
  if ((peers.removed.length > 0 || peers.isOnlyBearer) && !/\bkubernetes\.io\//.test(finalizer))
    return { code: 'left-over', removed: peers.removed };
  return related.owned.length > 0 ? { code: 'owns', objects: related.owned } : byOwner(cleanup);
}

function inWait({ text }: RootError, { member, related }: Cleanup): Lead | undefined {
  // A workload may be the very server that the controller waits on, so it is never offered for deletion.
  const objects = related.owned.filter((each) => !kindOf(each));
  if (objects.length > 0 && /\bown(s|ed)\b|depend[ea]nt|child|descendant/i.test(text))
    return { code: 'waits-for-owned', objects };
  // A hook runs in a cluster that is being detached, for as long as that is ready.
  return member && (!member.object || isUnready(member.object)) ? { code: 'member-cluster', ...member } : undefined;
}

function besideError(error: RootError, cleanup: Cleanup): Lead | undefined {
  const isOwnServer =
    error.sign === 'network' && (error.endpoint?.includes(nameOf(cleanup.object)) || /\bpod\b/.test(error.text));
  if (isOwnServer || error.sign === 'no-pod' || error.sign === 'unknown') return downServer(cleanup);
  return error.class === 'waiting' ? inWait(error, cleanup) : undefined;
}

/** `isWanted` is true if something shows that the resource exists, or that the controller waits on purpose. */
export function leadOf({ error, hopeless, mended }: Prospect, cleanup: Cleanup, isWanted: boolean): Lead | undefined {
  const { twin } = cleanup.peers;
  if (twin) return { code: 'twin', object: twin };
  const isHeld = Boolean((cleanup.object as CustomObject).holds?.length);
  if (error?.sign === 'in-use' && !isHeld && /descend|child|\bown/i.test(error.text)) return inWait(error, cleanup);
  if (isWanted || mended || error?.general || hopeless === 'not-watched') return undefined;
  if (!hopeless && (!error || error.class === 'waiting')) return undefined;
  return (
    neverCreated(cleanup) ?? deletedParent(error, cleanup) ?? (error ? besideError(error, cleanup) : inSilence(cleanup))
  );
}
