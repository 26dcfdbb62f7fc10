// When the controller of an OrderedReady StatefulSet stops creating or deleting pods.
import { isTerminating, type KubeObject, nameOf, type Pod, type Workload } from '../kinds.ts';
import { isPodReady } from './pod.ts';

export interface StalledScaleDown {
  /** The highest pod, which must go first. */
  readonly next: Pod;
  /** The lowest pod that is not Ready. The controller waits for it. */
  readonly waitsFor: Pod;
  /** `waitsFor` is one of the replicas that are to stay. */
  readonly waitsForReplica: boolean;
}

export function ordinalOf(object: KubeObject): number {
  return Number(/-(0|[1-9]\d*)$/.exec(nameOf(object))?.[1]);
}

export function firstOrdinalOf({ spec }: Workload): number {
  return spec?.ordinals?.start ?? 0;
}

export function isOrdered({ kind, spec }: Workload): boolean {
  return kind === 'StatefulSet' && spec?.podManagementPolicy !== 'Parallel';
}

/**
 * The controller deletes nothing until every replica that stays is Ready. Then it deletes the highest pod, but only if
 * that pod is Ready, or is the lowest one that is not.
 */
export function stalledScaleDownOf(set: Workload, pods: readonly Pod[]): StalledScaleDown | undefined {
  if (!isOrdered(set) || isTerminating(set)) return undefined;
  const start = firstOrdinalOf(set);
  const stays = (pod: Pod): boolean => ordinalOf(pod) >= start && ordinalOf(pod) < start + (set.spec?.replicas ?? 1);
  const sorted = pods.filter((pod) => ordinalOf(pod) >= 0).sort((a, b) => ordinalOf(a) - ordinalOf(b));
  const unready = sorted.filter((pod) => !isPodReady(pod) || isTerminating(pod));
  const next = sorted.findLast((pod) => !stays(pod));
  if (!next || isTerminating(next)) return undefined;
  const replica = unready.find(stays);
  if (replica) return { next, waitsFor: replica, waitsForReplica: true };
  const [lowest] = unready;
  return lowest && lowest !== next && !isPodReady(next)
    ? { next, waitsFor: lowest, waitsForReplica: false }
    : undefined;
}

export interface StalledStart {
  /** The name of the lowest pod that does not exist. */
  readonly missing: string;
  readonly waitsFor: Pod;
}

/** The controller creates a pod only when every lower one is Ready. */
export function stalledStartOf(set: Workload, pods: readonly Pod[]): StalledStart | undefined {
  if (!isOrdered(set) || isTerminating(set)) return undefined;
  const byOrdinal = new Map(pods.map((pod) => [ordinalOf(pod), pod]));
  const start = firstOrdinalOf(set);
  const lower: Pod[] = [];
  for (let pod = byOrdinal.get(start); pod; pod = byOrdinal.get(start + lower.length)) lower.push(pod);
  const waitsFor = lower.find((pod) => !isPodReady(pod) || isTerminating(pod));
  const isShort = lower.length < (set.spec?.replicas ?? 1);
  return waitsFor && isShort ? { missing: `${nameOf(set)}-${start + lower.length}`, waitsFor } : undefined;
}
