import type { Lease, Node, Pod, Taint } from '../../kube/kinds.ts';
import {
  CLOUD_SHUTDOWN,
  healthOf,
  leaseState,
  NODE_LEASES,
  type NodeHealth,
  noExecuteTaints,
  OUT_OF_SERVICE,
  readyCondition,
  taintOf,
} from '../../kube/nodes/node.ts';
import { secondsTolerated } from '../../kube/pods/pod.ts';
import { type ClusterView, hasFailed, type Lookup, objectIn } from '../../kube/view.ts';
import { latest, MINUTE, parseTime } from '../../util/time.ts';

export interface NodeFacts {
  readonly name: string;
  readonly lookup: Lookup<Node>;
  readonly lease: Lookup<Lease>;
  readonly object: Node | undefined;
  readonly health: NodeHealth | undefined;
}

/** A Lease is judged at the time it was read, or it would seem to expire during a long scan. */
export function nodeFactsOf(name: string, lookup: Lookup<Node>, lease: Lookup<Lease>, now: number): NodeFacts {
  const object = objectIn(lookup);
  const readAt = (lease.state === 'found' && lease.at) || now;
  return { name, lookup, lease, object, health: object && healthOf(object, objectIn(lease), readAt) };
}

export async function lookUpNode(name: string, view: ClusterView): Promise<NodeFacts> {
  const [lookup, lease] = await Promise.all([view.get('Node', name), view.get('Lease', name, NODE_LEASES)]);
  return nodeFactsOf(name, lookup, lease, view.now());
}

/** The key of the taint that says this node is powered off, if nothing contradicts it. */
export function fenceOf({ object, health }: NodeFacts, trustCloudShutdown: boolean): string | undefined {
  if (!object || !health || health.ready === 'True' || health.heartbeating) return undefined;
  // A Lease that is being renewed means a kubelet is alive, whatever Ready still says.
  if (health.lease === 'fresh' || health.lease === 'ahead') return undefined;
  return [OUT_OF_SERVICE, ...(trustCloudShutdown ? [CLOUD_SHUTDOWN] : [])].find((key) => taintOf(object, key));
}

/** The Node and its Lease were read without error. A failed read could hide a sign of life. */
export function wasFullyRead({ object, lease }: NodeFacts): boolean {
  return object !== undefined && !object.malformed && !hasFailed(lease) && !objectIn(lease)?.malformed;
}

/** The causes and the forecast share this reading of a node's health. A node that could not be read is `up`. */
export function stateOfNode(
  node: NodeFacts,
  trustCloudShutdown: boolean,
): 'gone' | 'fenced' | 'unreachable' | 'not-ready' | 'up' {
  if (node.lookup.state === 'absent') return 'gone';
  if (fenceOf(node, trustCloudShutdown)) return 'fenced';
  if (node.health?.heartbeating === false) return 'unreachable';
  return node.health?.ready === 'False' ? 'not-ready' : 'up';
}

/** The node exists, but cannot finish deleting its pods. */
export function isNodeDown(node: NodeFacts): boolean {
  return !['up', 'gone'].includes(stateOfNode(node, false));
}

/** A kubelet may renew once more while its machine shuts down, and clocks differ a little. */
const FENCE_TOLERANCE = MINUTE;

/** These write `spec.taints` by themselves whenever a node becomes unreachable or comes back. */
const CONTROL_PLANE_MANAGERS = /controller-manager|^(kubelet|kubelite|k3s)/;

/**
 * When the fence was added. `kubectl taint` sets no `timeAdded`, and `managedFields` dates only the last write to the
 * whole list of taints. That date is the fence's only if no other taint can account for the write.
 */
export function fenceTime({ object }: NodeFacts, fence: string): number | undefined {
  const taints = object?.spec?.taints ?? [];
  const added = parseTime(taints.find(({ key }) => key === fence)?.timeAdded);
  const [write, ...coOwners] = object?.taintWrites ?? [];
  const writtenAt = parseTime(write?.time);
  if (added !== undefined || writtenAt === undefined || coOwners.length > 0) return added;
  // kubectl puts the taint that it adds first.
  if (write?.manager === 'kubectl-taint') return taints[0]?.key === fence ? writtenAt : undefined;
  const isOlder = ({ timeAdded }: Taint): boolean => (parseTime(timeAdded) ?? writtenAt) < writtenAt;
  const isOnlyNewTaint = taints.every((taint) => taint.key === fence || isOlder(taint));
  return isOnlyNewTaint && !CONTROL_PLANE_MANAGERS.test(write?.manager ?? '') ? writtenAt : undefined;
}

/** How long after the fence the node was last heard from, where that shows that it was not off. */
export function heartbeatAfterFence(node: NodeFacts, fence: string): number | undefined {
  const { object, health } = node;
  if (!object) return undefined;
  // Whoever wrote the taints last, the fence is no newer than that write.
  const fencedBy = fenceTime(node, fence) ?? latest((object.taintWrites ?? []).map(({ time }) => parseTime(time)));
  const heardAt = latest([health?.renewedAt, parseTime(readyCondition(object)?.lastHeartbeatTime)]);
  if (fencedBy === undefined || heardAt === undefined) return undefined;
  return heardAt - fencedBy > FENCE_TOLERANCE ? heardAt - fencedBy : undefined;
}

/**
 * A fence with no date may be left from an earlier outage. It would have evicted any other pod then, but a pod that it
 * does not evict may have kept running behind it ever since.
 */
export function mayBeOldFence(node: NodeFacts, fence: string, pod: Pod): boolean {
  if (fence !== OUT_OF_SERVICE || fenceTime(node, fence) !== undefined) return false;
  return !noExecuteTaints(node.object).some((taint) => taint.key === fence && secondsTolerated(pod, taint) === 0);
}

/** Needs no Node: a kubelet goes on renewing its Lease after its Node has been deleted. */
export function isLeaseRenewed({ lease }: NodeFacts, now: number): boolean {
  const state = lease.state === 'found' ? leaseState(lease.value, lease.at ?? now) : 'none';
  return state === 'fresh' || state === 'ahead';
}
