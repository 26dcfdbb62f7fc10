import { vetoOfFence } from '../../diagnosis/pods/proof.ts';
import { OUT_OF_SERVICE } from '../../kube/nodes/node.ts';
import { step } from '../explanation.ts';
import { describeLastHeartbeat } from '../nodes/health.ts';
import { liftFenceStep } from '../phrases.ts';
import { checkPodGc, fromNode } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const nodeFenced: Explainer<'node-fenced'> = (situation, { node, fence }) => {
  const { nodeName, now } = situation;
  const meaning = vetoOfFence(situation) ? 'may be left from an earlier outage' : 'marks it as powered off';
  const lift = `When ${nodeName} is repaired and its pods have moved, remove the taint`;
  return {
    summary: `Node ${nodeName} is unreachable. It has a taint that ${meaning}.`,
    evidence: [
      fromNode(situation, `Node ${nodeName} ${describeLastHeartbeat(node, now)}, and has the taint ${fence}.`),
    ],
    steps:
      fence === OUT_OF_SERVICE
        ? [checkPodGc('20 seconds'), liftFenceStep(nodeName, lift)]
        : [step('repair', `Start ${nodeName} again. Its kubelet then finishes the deletion.`)],
    leaves: "the pod's folder on the node's disk until the node boots",
  };
};
