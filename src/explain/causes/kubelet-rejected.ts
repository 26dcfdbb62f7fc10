import { truncate } from '../../util/text.ts';
import { step } from '../explanation.ts';
import { listContainers, restartKubelet, upgradeKubelet } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const kubeletRejected: Explainer<'kubelet-rejected'> = (situation) => {
  const { reason = 'Rejected', message = 'no message' } = situation.pod.status ?? {};
  return {
    summary: `The kubelet on ${situation.nodeName} refused to run the pod, and never confirmed the deletion.`,
    evidence: [`${reason}: ${truncate(message, 300)}`],
    steps: [
      upgradeKubelet(situation, 'A kubelet that keeps a rejected pod probably has a bug'),
      listContainers(situation),
      restartKubelet(situation),
      step(
        'repair',
        "If the replacement pod is rejected too, fix the error above in the pod's template or on the node.",
      ),
    ],
    leaves: 'nothing on the node, unless a container of the pod still runs there',
  };
};
