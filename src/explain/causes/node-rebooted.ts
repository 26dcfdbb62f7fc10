import { step } from '../explanation.ts';
import { listContainers, restartKubelet } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const nodeRebooted: Explainer<'node-rebooted'> = (situation, reboot) => ({
  summary: `Node ${situation.nodeName} rebooted during the deletion, and its kubelet has not cleaned up the pod since.`,
  evidence: [reboot],
  steps: [
    listContainers(situation),
    restartKubelet(situation),
    step('repair', 'If the kubelet is an early 1.27 release, upgrade it. Those releases lose track of such pods.'),
  ],
  leaves: "the pod's folder and stopped containers on the node, until the kubelet finds them",
});
