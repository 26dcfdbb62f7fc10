import { neverScheduled } from '../../diagnosis/pods/containers.ts';
import { step } from '../explanation.ts';
import { readKubeletLog, restartKubelet } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const notReaped: Explainer<'not-reaped'> = (situation) => {
  const { pod } = situation;
  if (neverScheduled(pod))
    return {
      summary: 'The pod was never scheduled, and the pod garbage collector has not removed it.',
      evidence: ['The pod has no nodeName.'],
      steps: [step('inspect', 'Check that kube-controller-manager is running.')],
    };
  return {
    summary: 'The pod has finished, but the kubelet has not removed it from the API.',
    evidence: [
      `The pod's phase is ${pod.status?.phase}, so kubectl may not show it as Terminating.`,
      "The kubelet may be failing to remove the pod's folder or cgroup, or to delete the pod from the API.",
    ],
    steps: [readKubeletLog(situation, 'what it is waiting for'), restartKubelet(situation)],
    leaves: "the pod's folder or cgroup on the node",
  };
};
