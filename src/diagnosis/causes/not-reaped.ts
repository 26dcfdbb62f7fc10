import { isFinished } from '../../kube/pods/pod.ts';
import { fromPod, readKubeletLog, restartKubelet } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import { neverScheduled } from '../pods/containers.ts';
import { step } from '../types.ts';

export const notReaped: CauseRule = {
  id: 'not-reaped',
  explain(situation) {
    const { pod } = situation;
    if (neverScheduled(pod)) {
      return {
        summary: 'The pod never had a node, and PodGC has not removed it.',
        evidence: [fromPod(situation, 'It has no nodeName.')],
        steps: [step('inspect', 'Check that the controller manager is running.')],
      };
    }
    if (!isFinished(pod)) return undefined;
    return {
      summary: 'The pod has finished, but the kubelet has not sent its final delete.',
      evidence: [
        fromPod(situation, `Its phase is ${pod.status?.phase}, so kubectl may not show it as Terminating.`),
        fromPod(
          situation,
          'The API cannot tell a folder or cgroup that will not go from a final delete that was refused.',
        ),
      ],
      steps: [readKubeletLog(situation, 'read what the kubelet is waiting for'), restartKubelet(situation)],
      leaves: "the pod's folder or cgroup on the node",
    };
  },
};
