import { runningContainers } from '../../kube/pods/pod.ts';
import { some } from '../../util/text.ts';
import { fromEvent, restartRuntime } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import { howKubeletSawDeletion } from '../pods/proof.ts';
import { showsNothingRunning } from '../report/proof.ts';

export const runtimeStale: CauseRule = {
  id: 'runtime-stale',
  explain(situation) {
    const { pod, stuck, sighting, kill, now } = situation;
    const running = runningContainers(pod);
    if (!stuck || running.length === 0 || !showsNothingRunning(sighting)) return undefined;
    // Until the kubelet knows of the deletion, an empty cgroup may be a pause between two restarts.
    if (!howKubeletSawDeletion(situation)) return undefined;
    return {
      summary: `Container ${some(running)} has ended, but the runtime has not told the kubelet, which still waits for it.`,
      evidence: kill ? [fromEvent(kill, now)] : [],
      steps: [restartRuntime(situation)],
      leaves: 'its sandbox and its mounts on the node, until the runtime recovers',
    };
  },
};
