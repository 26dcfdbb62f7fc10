import type { DrainOutlook, NodeContents } from '../../evidence/nodes/node.ts';
import { isNodeDown } from '../../evidence/nodes/node-facts.ts';
import type { Stall } from '../../evidence/nodes/stall.ts';
import type { ReportedError } from '../../evidence/objects/reported-errors.ts';
import { isKind, isTerminating, type Pod } from '../../kube/kinds.ts';
import { isBeingDrained } from '../../kube/nodes/eviction.ts';
import { OUT_OF_SERVICE, taintOf } from '../../kube/nodes/node.ts';
import { needsKubelet } from '../../kube/pods/pod.ts';
import { hasFailed, itemsIn } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';
import { type Blocker, type Edge, edgesTo, isPending, type WaitGraph } from '../blocker.ts';
import { findHangs, type Hang } from '../hangs.ts';
import { drainActionOf, waitsForStuckPods } from './drain.ts';
import type { FailedDrainer } from './drainer.ts';
import { type MachineWait, machineWaitOf } from './machine.ts';

export interface NodeBlocker extends Blocker {
  readonly machineWait?: MachineWait;
  readonly stall?: Stall;
  readonly failedDrainer?: FailedDrainer;
  /** The last word of a tool that no longer tries to drain the node. */
  readonly gaveUp?: ReportedError;
  /** Set if the node itself is the cause. Only `node-unreachable` offers the out-of-service taint. */
  readonly hangs?: readonly Hang[];
  readonly unread?: readonly string[];
  /** Set if its finalizers are the cause. They may be removed only from a node that has stopped heartbeating. */
  readonly finalizers?: 'keep' | 'remove-once-off';
}

function isDrained(pod: Pod, { drainer, now }: NodeContents): boolean {
  return drainer !== undefined && drainActionOf(pod, drainer, now).does !== 'skip';
}

export function edgesOfNode(facts: NodeContents): Edge[] {
  const { node, drainer, leaving } = facts;
  const pods = itemsIn(facts.pods).filter((pod) => isTerminating(pod) || (leaving && needsKubelet(pod)));
  // Karpenter deletes a Node without waiting for the pods that it skips, even if they are stuck.
  const skips = drainer?.tool === 'Karpenter' && isTerminating(node);
  const awaited = pods.filter((pod) => !skips || isDrained(pod, facts));
  return [...edgesTo('pod', awaited), ...edgesTo('attachment', leaving?.stray ?? [])];
}

/** A pod that waits to start on a node does not block that node. */
function blocksNode(holder: WaitGraph): boolean {
  return holder.diagnosis.kind !== 'Pod' || (isPending(holder) && holder.diagnosis.cause !== 'replacement-waits');
}

/** The holder's pod, if a drain has yet to evict it and it is not stuck for another reason. */
export function podToEvict(holder: WaitGraph, facts: NodeContents): Pod | undefined {
  const pod = holder.edge?.object;
  const isStuck = blocksNode(holder) && holder.diagnosis.stuck;
  return isKind(pod, 'Pod') && !isTerminating(pod) && isDrained(pod, facts) && !isStuck ? pod : undefined;
}

/** The holder's pod, if only a drain would take it off its dead node. */
export function strandedPod({ edge, diagnosis }: WaitGraph, facts: NodeContents): Pod | undefined {
  const pod = edge?.object;
  return isKind(pod, 'Pod') && diagnosis.cause === 'never-evicted' && isDrained(pod, facts) ? pod : undefined;
}

/** The node is the root cause until one of its pods is stuck. */
function byNodeItself(facts: NodeContents, outlook: DrainOutlook, heldBy: WaitGraph[]): NodeBlocker | undefined {
  const { node, status, drainer, settings } = facts;
  if (heldBy.some(({ diagnosis }) => diagnosis.stuck)) return undefined;
  if (isTerminating(node) && (heldBy.length === 0 || isNodeDown(status)))
    return { cause: 'content-finalizer', finalizers: status.health?.heartbeating ? 'keep' : 'remove-once-off' };
  const hangs = findHangs(outlook.ofMovable);
  if (hangs.length > 0 && drainer && waitsForStuckPods(drainer)) return { cause: 'drain-blocked', since: 0, hangs };
  // Its pods are down from the start. Their eviction comes minutes later, or never in a mass outage.
  const [hang] = findHangs(outlook.ofStaying);
  const since = Math.max(0, (status.health?.downSince ?? 0) - settings.stuckAfter);
  return hang && { cause: hang.cause, since, heldBy, hangs: [hang] };
}

/** Volumes come after the drain. A grace period matters unless an eviction is refused, which never ends by itself. */
function byMachine(facts: NodeContents, outlook: DrainOutlook, heldBy: readonly WaitGraph[]): NodeBlocker | undefined {
  const machineWait = machineWaitOf(facts);
  if (machineWait?.on === 'grace' && !heldBy.some(({ diagnosis }) => diagnosis.cause === 'eviction-blocked'))
    return { cause: 'drain-blocked', since: 0, machineWait, pending: true };
  const isDrainOver = heldBy.length + outlook.movable.length === 0;
  return machineWait && isDrainOver ? { cause: 'volume-attached', since: 0, machineWait, pending: true } : undefined;
}

function byHolders(heldBy: readonly WaitGraph[]): NodeBlocker | undefined {
  const causes = heldBy.map(({ diagnosis }) => diagnosis.cause);
  const waiting = { heldBy, onlyWaits: true };
  if (causes.includes('eviction-blocked')) return { cause: 'drain-blocked', ...waiting };
  if (heldBy.some(({ diagnosis }) => diagnosis.kind === 'Pod')) return { cause: 'held-by-pod', ...waiting };
  return causes.includes('volume-attached') ? { cause: 'volume-attached', ...waiting } : undefined;
}

export function diagnoseNode(facts: NodeContents, outlook: DrainOutlook, holders: readonly WaitGraph[]): NodeBlocker {
  const { node, status, pods, leaving } = facts;
  const heldBy = holders.filter(blocksNode);
  const hasMovable = outlook.movable.length > 0;
  const unread = [
    ...(hasFailed(pods) ? ['pods'] : []),
    ...(hasMovable ? outlook.unread : []),
    ...(leaving && hasFailed(leaving.attachments) ? ['volumeattachments'] : []),
  ];
  // What could not be read may still be there, so `--wait` must not say that the node can be powered off.
  const pending = heldBy.length + unread.length > 0 || isTerminating(node) || (isBeingDrained(node) && hasMovable);
  const fence = taintOf(node, OUT_OF_SERVICE);
  if (fence && status.health?.ready === 'True' && status.health.heartbeating)
    return { cause: 'fence-left-on', since: parseTime(fence.timeAdded) ?? 0, heldBy, pending };
  const blocker: NodeBlocker = byMachine(facts, outlook, heldBy) ??
    byNodeItself(facts, outlook, heldBy) ??
    byHolders(heldBy) ?? { cause: unread.length > 0 ? 'cannot-tell' : 'not-terminating', unread };
  return pending ? { ...blocker, pending } : blocker;
}
