import { step } from '../explanation.ts';
import { checkNode, checkPodGc, fromNode } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const nodeGone: Explainer<'node-gone'> = (situation, { proven }) => {
  const { nodeName } = situation;
  const state = proven ? 'no longer exists' : 'seems to be gone';
  const seen = proven ? `The API server has no Node ${nodeName}.` : `The file has other Nodes, but not ${nodeName}.`;
  return {
    summary: `Node ${nodeName} ${state}, so no kubelet will confirm the deletion.`,
    evidence: [fromNode(situation, seen)],
    steps: [
      proven ? undefined : checkNode(situation, 'really gone'),
      step('inspect', `Make sure that the machine ${nodeName} is off. Deleting a Node does not stop its machine.`),
      checkPodGc('about a minute'),
    ],
    leaves: 'its containers running, if the machine is still on',
  };
};
