import { fromEvent, listContainers, restartKubelet } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import { step } from '../types.ts';

export const nodeRebooted: CauseRule = {
  id: 'node-rebooted',
  kubeletsWord: true,
  explain(situation) {
    const { reboot, nodeName, now } = situation;
    if (!reboot) return undefined;
    return {
      summary: `Node ${nodeName} rebooted after the deletion began, and its kubelet has not finished with the pod since.`,
      evidence: [fromEvent(reboot, now)],
      steps: [
        listContainers(situation),
        restartKubelet(situation),
        step('repair', 'Upgrade the kubelet if it is an early 1.27, which lost such pods.'),
      ],
      leaves: "the pod's folder and dead containers, until the kubelet's own clean-up finds them",
    };
  },
};
