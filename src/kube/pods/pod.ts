import { parseTime, SECOND } from '../../util/time.ts';
import {
  type Container,
  type ContainerStatus,
  conditionOf,
  controllerOf,
  type KubeObject,
  type Pod,
  type PodSpec,
  type Taint,
} from '../kinds.ts';

export const DEFAULT_GRACE_SECONDS = 30;
export const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';

export function graceOf(spec: PodSpec | undefined): number {
  return spec?.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
}

/** A workload's template can carry the annotation too, so a pod with another controller is no mirror. */
export function isMirror(pod: Pod): boolean {
  return pod.metadata.annotations?.[MIRROR_ANNOTATION] !== undefined && (controllerOf(pod)?.kind ?? 'Node') === 'Node';
}

export function isFinished(pod: Pod): boolean {
  return pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
}

/** Bound to a node and not finished, so it may be running. */
export function isActive(pod: Pod): boolean {
  return Boolean(pod.spec?.nodeName) && !isFinished(pod);
}

/** Whether deleting the pod would wait for its kubelet. */
export function needsKubelet(pod: Pod): boolean {
  return isActive(pod) && !isMirror(pod);
}

export function isPodReady(pod: Pod): boolean {
  return conditionOf(pod, 'Ready')?.status === 'True';
}

export function containersOf(spec: PodSpec | undefined): Container[] {
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? []), ...(spec?.ephemeralContainers ?? [])];
}

export function statusesOf({ status }: Pod): ContainerStatus[] {
  return [
    ...(status?.initContainerStatuses ?? []),
    ...(status?.containerStatuses ?? []),
    ...(status?.ephemeralContainerStatuses ?? []),
  ];
}

export function runningContainers(pod: Pod): string[] {
  return statusesOf(pod).flatMap(({ name = '', state }) => (state?.running ? [name] : []));
}

export function disruptionReason(pod: Pod): string | undefined {
  return pod.status?.conditions?.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True')?.reason;
}

/** `Gt` tolerates a taint whose value is the greater. Both sides must be whole numbers. */
function toleratesValue(operator: string | undefined, tolerated: string, tainted: string): boolean {
  if (operator !== 'Gt' && operator !== 'Lt') return operator === 'Exists' || tolerated === tainted;
  if (![tolerated, tainted].every((value) => /^(0|-?[1-9]\d{0,18})$/.test(value))) return false;
  return operator === 'Gt' ? BigInt(tainted) > BigInt(tolerated) : BigInt(tainted) < BigInt(tolerated);
}

/** Seconds from a NoExecute taint to the pod's eviction: 0 if untolerated, Infinity if tolerated for good. */
export function secondsTolerated({ spec }: { readonly spec?: PodSpec }, taint: Taint): number {
  const matching = spec?.tolerations?.find(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      toleratesValue(operator, value, taint.value ?? ''),
  );
  return matching ? Math.max(0, matching.tolerationSeconds ?? Number.POSITIVE_INFINITY) : 0;
}

export interface Deletion {
  readonly began: number;
  readonly deadline: number;
  /** The grace period overflowed in the API server, so `deletionTimestamp` is not the deadline. */
  readonly overflowed: boolean;
}

const MAX_GRACE_SECONDS = 9_223_372_036;

/** `deletionTimestamp` is the deadline, so the deletion began one grace period before it. */
export function deletionOf({ metadata }: KubeObject, now: number): Deletion | undefined {
  if (metadata.deletionTimestamp === undefined) return undefined;
  const stamp = parseTime(metadata.deletionTimestamp) ?? now;
  const grace = Math.max(0, Math.trunc(metadata.deletionGracePeriodSeconds ?? 0));
  if (grace <= MAX_GRACE_SECONDS) return { began: stamp - grace * SECOND, deadline: stamp, overflowed: false };
  // Go added the grace as 64-bit nanoseconds, which wrapped round. Undo that; if it fails, assume the latest start.
  const wrapped = Number.isFinite(grace) ? Number(BigInt.asIntN(64, BigInt(grace) * 1_000_000_000n) / 1_000_000n) : 0;
  const began = stamp - wrapped;
  const plausible = began <= now && began >= (parseTime(metadata.creationTimestamp) ?? 0) - SECOND;
  return { began: plausible ? began : now, deadline: Number.POSITIVE_INFINITY, overflowed: true };
}
