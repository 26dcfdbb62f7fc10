import { type ContainerStatus, conditionOf, type Pod } from '../../kube/kinds.ts';
import { containersOf, isFinished, statusesOf } from '../../kube/pods/pod.ts';
import { latest, parseTime } from '../../util/time.ts';

/** The kubelet writes the first for a container that it cannot find. containerd writes the second for a lost task. */
const MADE_UP_REASONS = new Set(['ContainerStatusUnknown', 'Unknown', 'RestartingAllContainers']);

function hasObservedExit({ containerID, state }: ContainerStatus): boolean {
  const exit = state?.terminated;
  if (!exit || state.running || state.waiting || !(containerID || exit.containerID)) return false;
  // CRI-O gives -1 where it recorded no exit.
  return !MADE_UP_REASONS.has(exit.reason ?? '') && exit.exitCode !== -1;
}

export function neverStarted({ containerID, restartCount, state, lastState }: ContainerStatus): boolean {
  const ranBefore = Boolean(containerID || restartCount || lastState?.terminated || lastState?.running);
  return Boolean(state?.waiting) && !state?.running && !state?.terminated && !ranBefore;
}

export interface UnprovenExit {
  readonly code: 'pod-malformed' | 'running' | 'exit-unobserved' | 'waiting' | 'no-status';
  readonly container?: ContainerStatus;
}

/** The first container whose exit the pod's status does not show. Undefined if it shows them all. */
export function unprovenExit(pod: Pod): UnprovenExit | undefined {
  if (!pod.spec?.containers?.length || pod.malformed) return { code: 'pod-malformed' };
  const statuses = statusesOf(pod);
  const container = statuses.find((status) => !hasObservedExit(status) && !(isFinished(pod) && neverStarted(status)));
  if (container?.state?.running) return { code: 'running', container };
  if (container) return { code: container.state?.terminated ? 'exit-unobserved' : 'waiting', container };
  const missing = containersOf(pod.spec).find(({ name }) => !name || !statuses.some((status) => status.name === name));
  return missing && { code: 'no-status', container: { name: missing.name ?? '' } };
}

/** When the status says that the containers ended, or 0 if it gives no time. Used for timing, never as proof. */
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

export function neverScheduled(pod: Pod): boolean {
  const traces = pod.spec?.nodeName || pod.status?.startTime || statusesOf(pod).length > 0;
  const { phase } = pod.status ?? {};
  // PodGC marks a deleted pod that has no node as Failed. The scheduler's condition still shows that it never had one.
  const isUnbound = phase === 'Pending' || (phase === 'Failed' && conditionOf(pod, 'PodScheduled')?.status === 'False');
  return !traces && !pod.malformed && Boolean(pod.spec?.containers?.length) && isUnbound;
}

/** Undefined where the kubelet does not say. */
export function sandboxOf(pod: Pod): 'up' | 'gone' | undefined {
  const { status } = conditionOf(pod, 'PodReadyToStartContainers') ?? {};
  if (status === 'True') return 'up';
  return status === 'False' ? 'gone' : undefined;
}

/** A RuntimeClass may have any name, and most run a container as an ordinary process of the node. */
const SANDBOXES = /\b(gvisor|runsc|kata(containers)?|firecracker|wasm(time|edge|er)?|spin)\b/;

export function isSandboxed({ spec }: Pod): boolean {
  return SANDBOXES.test(spec?.runtimeClassName ?? '');
}
