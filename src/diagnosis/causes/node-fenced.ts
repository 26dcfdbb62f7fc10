import {
  describeSilence,
  heartbeatAfterFence,
  mayBeOldFence,
  type NodeFacts,
} from '../../evidence/nodes/node-facts.ts';
import type { Pod } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { OUT_OF_SERVICE } from '../../kube/nodes/node.ts';
import { fromNode, liftStep } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import { step } from '../types.ts';

function stateOf(node: NodeFacts, fence: string, pod: Pod): string {
  if (heartbeatAfterFence(node, fence)) return 'silent, and has a fence from before it was last alive';
  if (mayBeOldFence(node, fence, pod)) return 'silent, and has a fence that may be left from an earlier outage';
  return 'fenced: it is silent, and marked as powered off';
}

export const nodeFenced: CauseRule = {
  id: 'node-fenced',
  explain(situation) {
    const { node, nodeName, fence, now } = situation;
    if (!node || !fence) return undefined;
    const byPodGc = [
      step(
        'inspect',
        'PodGC removes such pods within 20 seconds. If it has not, check the controller manager',
        kubectl('kube-system', 'get', 'lease', 'kube-controller-manager', '-o', 'yaml'),
      ),
      liftStep(nodeName, `When ${nodeName} is repaired and its pods have moved, lift the fence`),
    ];
    return {
      summary: `Node ${nodeName} is ${stateOf(node, fence, situation.pod)}.`,
      evidence: [fromNode(situation, `Node ${nodeName} ${describeSilence(node, now)}, and has the taint ${fence}.`)],
      steps:
        fence === OUT_OF_SERVICE ? byPodGc : [step('repair', `Start ${nodeName} again, and the pod goes by itself.`)],
      leaves: "the pod's folder on the node's disk until it boots",
    };
  },
};
