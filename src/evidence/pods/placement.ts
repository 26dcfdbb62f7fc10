// What stands between an unschedulable pod and a node.

import { controllerOf, nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import { isActive } from '../../kube/pods/pod.ts';
import {
  hostPortsOf,
  type SchedulingReason,
  targetNodeOf,
  type Unschedulable,
  unschedulableOf,
} from '../../kube/pods/scheduling.ts';
import { unmetPlacement } from '../../kube/selector.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { podsOfWorkload, podsOnNode, workloadOf } from './pods-of.ts';

export interface Placement extends Unschedulable {
  readonly pod: Pod;
  /** The cordoned nodes that the pod's selector and affinity allow, if the cordon is the main reason. */
  readonly cordoned: readonly string[];
  /** The pods that have its host ports, or that its anti-affinity or its spread may count. */
  readonly rivals: readonly Pod[];
  readonly workload?: Workload;
}

const ABOUT_OTHER_PODS: readonly unknown[] = ['ports', 'anti-affinity', 'spread'];

/** Undefined if no cordoned node was seen. */
async function cordonedNodesFor({ spec = {} }: Pod, view: ClusterView): Promise<string[] | undefined> {
  const nodes = itemsIn(await view.list('Node', { fields: { 'spec.unschedulable': 'true' } }));
  return nodes.length > 0 ? nodes.filter((node) => !unmetPlacement(spec, node)).map(nameOf) : undefined;
}

async function gatherRivals(pod: Pod, reason: SchedulingReason, view: ClusterView): Promise<Partial<Placement>> {
  const [{ apiVersion, kind, name } = {}, nodeName] = [controllerOf(pod), targetNodeOf(pod)];
  // A StatefulSet never surges, and a DaemonSet's name is enough to find its old pod.
  if (kind === 'StatefulSet') return {};
  const named = { apiVersion, kind, metadata: { namespace: pod.metadata.namespace, name } };
  const workload = kind === 'DaemonSet' ? named : await workloadOf(pod, view);
  const list = nodeName ? podsOnNode(nodeName, view) : workload && podsOfWorkload(workload.kind ?? '', workload, view);
  const others = list ? itemsIn(await list).filter(isActive) : [];
  const ports = hostPortsOf(pod);
  const isRival = (other: Pod): boolean =>
    reason === 'ports' ? hostPortsOf(other).some((port) => ports.includes(port)) : !nodeName;
  return { workload, rivals: others.filter(isRival) };
}

/** Undefined unless the scheduler has tried the pod, and has found no node. */
export async function gatherPlacement(pod: Pod, view: ClusterView): Promise<Placement | undefined> {
  const problem = unschedulableOf(pod);
  if (!problem) return undefined;
  const [reason] = problem.reasons;
  const cordoned = reason === 'cordon' ? await cordonedNodesFor(pod, view) : undefined;
  // The scheduler counts a cordoned node as that, even if the pod could never run there.
  if (cordoned?.length === 0)
    return { ...problem, reasons: [...problem.reasons.slice(1), 'selector'], pod, cordoned, rivals: [] };
  return {
    ...problem,
    pod,
    cordoned: cordoned ?? [],
    rivals: [],
    ...(reason && ABOUT_OTHER_PODS.includes(reason) ? await gatherRivals(pod, reason, view) : {}),
  };
}
