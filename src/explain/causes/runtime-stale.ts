import { runningContainers } from '../../kube/pods/pod.ts';
import { listNames } from '../../util/text.ts';
import { restartRuntime } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const runtimeStale: Explainer<'runtime-stale'> = (situation) => {
  const { pod, kill } = situation;
  const names = listNames(runningContainers(pod));
  return {
    summary: `Container ${names} has exited, but the container runtime has not told the kubelet.`,
    evidence: [kill],
    steps: [restartRuntime(situation)],
    leaves: 'its sandbox and its mounts on the node, until the runtime recovers',
  };
};
