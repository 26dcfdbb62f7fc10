import type { Access } from '../../cluster/client/inspection.ts';
import { lookUpNode, type NodeFacts } from '../../evidence/nodes/node-facts.ts';
import { podsOnNode } from '../../evidence/pods/pods-of.ts';
import { attachmentsOf, strayAmong } from '../../evidence/storage/attachments.ts';
import { FENCE } from '../../gate/fence.ts';
import { type Attachment, controllerOf, isTerminating, type Node, type Pod } from '../../kube/kinds.ts';
import { mustMove } from '../../kube/nodes/eviction.ts';
import { NODE_LEASES } from '../../kube/nodes/node.ts';
import { isMirror, secondsTolerated } from '../../kube/pods/pod.ts';
import type { ClusterView } from '../../kube/view.ts';
import { certain, certainList } from '../operation/plan.ts';
import { rbacFor } from '../operation/rbac.ts';

export async function readNode(name: string, view: ClusterView): Promise<NodeFacts> {
  const facts = await lookUpNode(name, view);
  certain(facts.lookup, `node ${name}`);
  certain(facts.lease, `the Lease of node ${name}, in ${NODE_LEASES}`);
  return facts;
}

export function toleratesFence(pod: Pod): boolean {
  return secondsTolerated(pod, FENCE) > 0;
}

/** The pods of a DaemonSet, and mirror pods, belong to the node, so nothing waits for them to leave. */
export function mustLeave(pod: Pod): boolean {
  return mustMove(pod) || (isTerminating(pod) && !isMirror(pod) && controllerOf(pod)?.kind !== 'DaemonSet');
}

export async function podsOn(nodeName: string, view: ClusterView): Promise<readonly Pod[]> {
  return certainList(await podsOnNode(nodeName, view), `the pods on ${nodeName}`);
}

/**
 * More pods are removed than `recover` waits for. The taint also evicts finished pods and DaemonSet pods, unless they
 * tolerate it forever. With no Node, the pod garbage collector removes every pod.
 */
export async function podsToBeRemoved(nodeName: string, node: Node | undefined, view: ClusterView): Promise<Pod[]> {
  return (await podsOn(nodeName, view)).filter(
    (pod) => !node || mustLeave(pod) || isTerminating(pod) || Number.isFinite(secondsTolerated(pod, FENCE)),
  );
}

export async function attachmentsOn(nodeName: string, view: ClusterView): Promise<readonly Attachment[]> {
  return certainList(await attachmentsOf('node', nodeName, view), 'the VolumeAttachments');
}

export async function unusedAttachments(nodeName: string, view: ClusterView): Promise<Attachment[]> {
  return strayAmong(await attachmentsOn(nodeName, view), view);
}

/**
 * The agent is optional, and so is the RBAC permission for its reports: without it, this gives a note for the plan.
 * Any other failure is an error, since the report may show that the machine still runs.
 */
export async function noteOnReport(nodeName: string, view: ClusterView): Promise<string[]> {
  const report = await view.get('NodeReport', nodeName);
  if (report.state === 'unknown' && report.code === 'forbidden')
    return [`Could not read the NodeReport of ${nodeName} (forbidden), so the agent's report was not checked.`];
  certain(report, `the NodeReport of ${nodeName}`);
  return [];
}

export const LIST_RBAC: readonly Access[] = [...rbacFor(['list'], 'Pod'), ...rbacFor(['list'], 'VolumeAttachment')];
