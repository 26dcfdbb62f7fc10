import { truncate } from '../../util/text.ts';
import { step } from '../explanation.ts';
import { listContainers, restartKubelet } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const kubeletRejected: Explainer<'kubelet-rejected'> = (situation) => {
  const { reason = 'Rejected', message = 'no message' } = situation.pod.status ?? {};
  return {
    summary: `The kubelet on ${situation.nodeName} refused to run the pod, and never confirmed the deletion.`,
    evidence: [`${reason}: ${truncate(message, 300)}`],
    steps: [
      step('repair', "To let the replacement pod start, fix the error above in the pod's template or on the node."),
      listContainers(situation),
      restartKubelet(situation),
    ],
    leaves: 'nothing on the node, unless a container of the pod still runs there',
  };
};
