// What must leave a fenced node: its pods, and then their volumes.

import type { Access } from '../../cluster/client/inspection.ts';
import { lookUpNode, type NodeFacts } from '../../evidence/nodes/node-facts.ts';
import { podsOnNode } from '../../evidence/pods/pods-of.ts';
import { attachmentsOf, strayAmong } from '../../evidence/storage/attachments.ts';
import { type Attachment, controllerOf, isTerminating, type Pod } from '../../kube/kinds.ts';
import { mustMove } from '../../kube/nodes/eviction.ts';
import { NODE_LEASES, OUT_OF_SERVICE } from '../../kube/nodes/node.ts';
import { isMirror, secondsTolerated } from '../../kube/pods/pod.ts';
import type { ClusterView } from '../../kube/view.ts';
import { certain, certainList } from '../operation/plan.ts';
import { rightsTo } from '../operation/rights.ts';

export async function readNode(name: string, view: ClusterView): Promise<NodeFacts> {
  const facts = await lookUpNode(name, view);
  certain(facts.lookup, `node ${name}`);
  certain(facts.lease, `the Lease of node ${name}, in ${NODE_LEASES}`);
  return facts;
}

/** 0 for a pod that does not tolerate the out-of-service taint, and Infinity for one that tolerates it for good. */
export function secondsUntilFenceEvicts(pod: Pod): number {
  return secondsTolerated(pod, { key: OUT_OF_SERVICE, value: 'nodeshutdown', effect: 'NoExecute' });
}

/** The pods of a DaemonSet, and mirror pods, belong to the node, so nothing waits for them to leave. */
export function mustLeave(pod: Pod): boolean {
  return mustMove(pod) || (isTerminating(pod) && !isMirror(pod) && controllerOf(pod)?.kind !== 'DaemonSet');
}

export async function podsToLeave(nodeName: string, view: ClusterView): Promise<Pod[]> {
  return certainList(await podsOnNode(nodeName, view), `the pods on ${nodeName}`).filter(mustLeave);
}

export async function attachmentsOn(nodeName: string, view: ClusterView): Promise<readonly Attachment[]> {
  return certainList(await attachmentsOf('node', nodeName, view), 'the VolumeAttachments');
}

/** Those that no pod of the node uses any more. */
export async function volumesToLeave(nodeName: string, view: ClusterView): Promise<Attachment[]> {
  return strayAmong(await attachmentsOn(nodeName, view), view);
}

/**
 * The agent is optional, and so is the RBAC permission for its reports: without it, this gives a note for the plan.
 * Any other failure is an error, since the report may show that the machine still runs.
 */
export async function noteOnReport(nodeName: string, view: ClusterView): Promise<string[]> {
  const report = await view.get('NodeReport', nodeName);
  if (report.state === 'unknown' && report.code === 'forbidden')
    return [`Could not read the NodeReport of ${nodeName} (forbidden), so what its agent sees was not checked.`];
  certain(report, `the NodeReport of ${nodeName}`);
  return [];
}

export const DEPARTURE_RIGHTS: readonly Access[] = [
  ...rightsTo(['list'], 'Pod'),
  ...rightsTo(['list'], 'VolumeAttachment'),
];
