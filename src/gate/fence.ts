// Adds and removes the out-of-service taint. A node with that taint is "fenced".
import type { Api } from '../cluster/client/api.ts';
import { liveView } from '../cluster/views/live.ts';
import { lookUpNode, type NodeFacts, wasFullyRead } from '../evidence/nodes/node-facts.ts';
import type { Node, Pod, Taint } from '../kube/kinds.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import { OUT_OF_SERVICE, taintOf } from '../kube/nodes/node.ts';
import type { Refusal } from '../kube/refusal.ts';
import { type ClusterView, objectIn } from '../kube/view.ts';
import { formatTime } from '../util/time.ts';
import { hasValidFence, isAlive, refusalByReport } from './decisions/fence.ts';
import { patchVersion, plainDelete } from './write.ts';

export const FENCE = { key: OUT_OF_SERVICE, value: 'nodeshutdown', effect: 'NoExecute' };

export async function checkNodeReport(facts: NodeFacts, view: ClusterView): Promise<Refusal | undefined> {
  return refusalByReport(facts, objectIn(await view.get('NodeReport', facts.name)), view.now());
}

function otherTaints({ spec }: Node): Taint[] {
  return spec?.taints?.filter(({ key }) => key !== OUT_OF_SERVICE) ?? [];
}

/** Fences the node if it is down right now, and says whether it did. `record` goes on the Node in the same write. */
export async function fence(api: Api, { metadata: { name = '', uid } }: Node, record: string): Promise<boolean> {
  const view = liveView(api);
  const facts = await lookUpNode(name, view);
  if (await checkNodeReport(facts, view)) return false;
  const [node, now] = [facts.object, api.clock.now()];
  if (!node || node.metadata.uid !== uid || !wasFullyRead(facts) || isAlive(facts, now)) return false;
  // With a date, a later heartbeat can show that the node was not off. `kubectl taint` sets none.
  const taint = { ...FENCE, timeAdded: formatTime(now) };
  // A date from managedFields is lost at the next write to the taints.
  const isKept = hasValidFence(facts) && taintOf(node, OUT_OF_SERVICE)?.timeAdded !== undefined;
  await patchVersion(api, 'Node', node, {
    metadata: { annotations: { [ANNOTATIONS.recovery]: record } },
    spec: isKept ? undefined : { taints: [...otherTaints(node), taint] },
  });
  return true;
}

export function lift(api: Api, node: Node): Promise<void> {
  const metadata = { annotations: { [ANNOTATIONS.recovery]: null } };
  return patchVersion(api, 'Node', node, { metadata, spec: { taints: otherTaints(node) } });
}

/** Deletes a pod if its node has a valid fence right now, and says whether it did. */
export async function deleteIfFenced(api: Api, pod: Pod): Promise<boolean> {
  const facts = await lookUpNode(pod.spec?.nodeName ?? '', liveView(api));
  if (!wasFullyRead(facts) || !hasValidFence(facts)) return false;
  await plainDelete(api, 'Pod', pod);
  return true;
}
