// Putting the out-of-service taint on a node, and taking it off. Kubernetes force-deletes the pods of a fenced node.
import type { Api } from '../cluster/client/api.ts';
import { liveView } from '../cluster/views/live.ts';
import {
  fenceOf,
  fenceTime,
  heartbeatAfterFence,
  isLeaseRenewed,
  isLegible,
  lookUpNode,
  type NodeFacts,
} from '../evidence/nodes/node-facts.ts';
import { whyIgnored } from '../evidence/nodes/node-report.ts';
import type { Node, Pod, Taint } from '../kube/kinds.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import { OUT_OF_SERVICE, taintOf } from '../kube/nodes/node.ts';
import { type ClusterView, objectIn } from '../kube/view.ts';
import { formatTime, parseTime, SECOND } from '../util/time.ts';
import { patchVersion, plainDelete } from './write.ts';

/** Something on it still talks to the API server, so it is not off, whatever a person says. */
export function isAlive(facts: NodeFacts, now: number): boolean {
  return Boolean(facts.health?.heartbeating) || isLeaseRenewed(facts, now);
}

/** A kubelet renews its Lease every 10 seconds, so a report this much later came from a machine that outlived it. */
const REPORTED_AFTER = 20 * SECOND;

/** Its kubelet is silent, but its agent has just reported. */
export async function outlivesKubelet({ name, object, health }: NodeFacts, view: ClusterView): Promise<boolean> {
  const report = objectIn(await view.get('NodeReport', name));
  if (!report || whyIgnored(report, object, view.now())) return false;
  return (parseTime(report.status?.collectedAt) ?? 0) > (health?.renewedAt ?? health?.downSince ?? 0) + REPORTED_AFTER;
}

/** It has a dated fence that evicts, and has not been heard from since. */
export function hasSoundFence(facts: NodeFacts): boolean {
  const evicts = facts.object?.spec?.taints?.some(
    ({ key, effect }) => key === OUT_OF_SERVICE && effect === 'NoExecute',
  );
  const isDated = fenceTime(facts, OUT_OF_SERVICE) !== undefined;
  return Boolean(evicts && isDated && fenceOf(facts, false)) && !heartbeatAfterFence(facts, OUT_OF_SERVICE);
}

function otherTaints({ spec }: Node): Taint[] {
  return spec?.taints?.filter(({ key }) => key !== OUT_OF_SERVICE) ?? [];
}

/** Fences a node that is silent at this moment, and says whether it did. `record` goes on the Node in the same write. */
export async function fence(api: Api, { metadata: { name = '', uid } }: Node, record: string): Promise<boolean> {
  const view = liveView(api);
  const facts = await lookUpNode(name, view);
  if (await outlivesKubelet(facts, view)) return false;
  const [node, now] = [facts.object, api.clock.now()];
  if (!node || node.metadata.uid !== uid || !isLegible(facts) || isAlive(facts, now)) return false;
  // The time lets a later heartbeat veto the fence. `kubectl taint` sets none.
  const taint = { key: OUT_OF_SERVICE, value: 'nodeshutdown', effect: 'NoExecute', timeAdded: formatTime(now) };
  // A date from managedFields is lost at the next write to the taints.
  const isKept = hasSoundFence(facts) && taintOf(node, OUT_OF_SERVICE)?.timeAdded !== undefined;
  await patchVersion(api, 'Node', node, {
    metadata: { annotations: { [ANNOTATIONS.recovery]: record } },
    ...(!isKept && { spec: { taints: [...otherTaints(node), taint] } }),
  });
  return true;
}

export function lift(api: Api, node: Node): Promise<void> {
  const metadata = { annotations: { [ANNOTATIONS.recovery]: null } };
  return patchVersion(api, 'Node', node, { metadata, spec: { taints: otherTaints(node) } });
}

/** Deletes a pod that tolerates the fence, if the fence is sound at this moment, and says whether it did. */
export async function deleteBehindFence(api: Api, pod: Pod): Promise<boolean> {
  const facts = await lookUpNode(pod.spec?.nodeName ?? '', liveView(api));
  if (!isLegible(facts) || !hasSoundFence(facts)) return false;
  await plainDelete(api, 'Pod', pod);
  return true;
}
