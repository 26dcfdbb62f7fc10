import { runningContainers } from '../../kube/pods/pod.ts';
import { howKubeletSawDeletion } from '../pods/proof.ts';
import type { Situation } from '../pods/situation.ts';
import { showsNothingRunning } from '../report/proof.ts';

export function isRuntimeStale(situation: Situation): boolean {
  const { pod, stuck, podReport } = situation;
  if (!stuck || runningContainers(pod).length === 0 || !showsNothingRunning(podReport)) return false;
  // Until the kubelet knows of the deletion, an empty cgroup may be a pause between two restarts.
  return howKubeletSawDeletion(situation) !== undefined;
}
