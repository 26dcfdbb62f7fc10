import type { Occurrence } from '../../kube/event.ts';
import { containersOf, runningContainers, statusesOf } from '../../kube/pods/pod.ts';
import type { Situation } from '../pods/situation.ts';

const STARTING = /^(ContainerCreating|PodInitializing|ErrImagePull|ImagePullBackOff)$/;
const FAILED = /^Failed(Mount|MapVolume|AttachVolume|PrepareDynamicResources|CreatePodSandBox)$/;

type StartupStage =
  | { readonly stage: 'failed'; readonly failure: Occurrence }
  | { readonly stage: 'hook' | 'pull' | 'unknown'; readonly container?: string };

/** What the kubelet is in the middle of. It does not begin a termination until that returns. */
export function startupStage({ pod, events, deletion }: Situation): StartupStage | undefined {
  const isPending = pod.status?.phase === 'Pending';
  const starting = statusesOf(pod).filter(({ state }) => STARTING.test(state?.waiting?.reason ?? ''));
  const stopping = events.some(({ reason, lastAt }) => reason === 'Killing' && lastAt >= (deletion?.began ?? 0));
  if (stopping || (starting.length === 0 && (!isPending || statusesOf(pod).length > 0))) return undefined;
  const last = events.find(({ reason }) => FAILED.test(reason) || reason === 'Pulling' || reason === 'Started');
  if (last && FAILED.test(last.reason)) return { stage: 'failed', failure: last };
  const lastPull = events.find(({ reason }) => reason === 'Pulling' || reason === 'Pulled');
  if (lastPull?.reason === 'Pulling' || starting.some(({ state }) => state?.waiting?.reason?.includes('Pull')))
    return { stage: 'pull' };
  const hooked = containersOf(pod.spec).find(
    ({ name, lifecycle }) => lifecycle?.postStart && starting.some((status) => status.name === name),
  );
  if (hooked) return { stage: 'hook', container: hooked.name };
  return starting.length > 0 && runningContainers(pod).length === 0 && isPending ? { stage: 'unknown' } : undefined;
}
