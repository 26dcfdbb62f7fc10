import type { ContainerStatus, Pod } from '../../kube/kinds.ts';
import { containersOf, isFinished, statusesOf } from '../../kube/pods/pod.ts';
import { latest, parseTime } from '../../util/time.ts';

/** The kubelet writes the first for a container that it cannot find; containerd, the second for one whose task it lost. */
const MADE_UP_REASONS = new Set(['ContainerStatusUnknown', 'Unknown', 'RestartingAllContainers']);

function hasObservedExit({ containerID, state }: ContainerStatus): boolean {
  const exit = state?.terminated;
  if (!exit || state.running || state.waiting || !(containerID || exit.containerID)) return false;
  // CRI-O gives -1 where it recorded no exit.
  return !MADE_UP_REASONS.has(exit.reason ?? '') && exit.exitCode !== -1;
}

function neverStarted({ containerID, restartCount, state, lastState }: ContainerStatus): boolean {
  const ranBefore = Boolean(containerID || restartCount || lastState?.terminated || lastState?.running);
  return Boolean(state?.waiting) && !state?.running && !state?.terminated && !ranBefore;
}

/** The containers whose end the status does not show, each with what it shows instead. Empty if it shows them all. */
export function unaccountedContainers(pod: Pod): string[] {
  if (!pod.spec?.containers?.length || pod.malformed) return ['its containers cannot be read'];
  const statuses = statusesOf(pod);
  const silent = containersOf(pod.spec).filter(({ name }) => !name || !statuses.some((status) => status.name === name));
  const open = statuses.filter((status) => !hasObservedExit(status) && !(isFinished(pod) && neverStarted(status)));
  const describe = ({ name, state }: ContainerStatus): string => {
    if (state?.running) return `container ${name} was last seen running`;
    if (state?.terminated)
      return `container ${name} has a status that was made up, not observed (${state.terminated.reason ?? 'no reason'})`;
    return `container ${name} is reported as waiting, which does not show that it is not running`;
  };
  return [...open.map(describe), ...silent.map(({ name }) => `container ${name} has no status`)];
}

/** When the containers are reported to have ended, or 0 if no time is given. This starts a clock, and proves nothing. */
export function reportedEnd(pod: Pod): number | undefined {
  const statuses = statusesOf(pod);
  const allEnded =
    statuses.length >= Math.max(1, containersOf(pod.spec).length) && statuses.every(({ state }) => state?.terminated);
  if (statuses.some(({ state }) => state?.running) || !(allEnded || isFinished(pod))) return undefined;
  return (
    latest(statuses.map(({ state }) => parseTime(state?.terminated?.finishedAt))) ??
    parseTime(pod.status?.startTime) ??
    0
  );
}

/** No node was ever given the pod, so nothing of it can run. */
export function neverScheduled(pod: Pod): boolean {
  const traces = pod.spec?.nodeName || pod.status?.startTime || statusesOf(pod).length > 0;
  return !traces && !pod.malformed && Boolean(pod.spec?.containers?.length) && pod.status?.phase === 'Pending';
}

/** Undefined where the kubelet does not say. */
export function sandboxOf({ status }: Pod): 'up' | 'gone' | undefined {
  const condition = status?.conditions?.find(({ type }) => type === 'PodReadyToStartContainers');
  if (condition?.status === 'True') return 'up';
  return condition?.status === 'False' ? 'gone' : undefined;
}
