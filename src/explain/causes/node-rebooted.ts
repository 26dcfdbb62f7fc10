import { listContainers, restartKubelet, upgradeKubelet } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const nodeRebooted: Explainer<'node-rebooted'> = (situation, reboot) => ({
  summary: `Node ${situation.nodeName} rebooted during the deletion, and its kubelet has not cleaned up the pod since.`,
  evidence: [reboot],
  steps: [
    listContainers(situation),
    restartKubelet(situation),
    upgradeKubelet(situation, 'If the pod stays, or this recurs, the kubelet loses track of such pods'),
  ],
  leaves: "the pod's folder and stopped containers on the node, until the kubelet finds them",
});
