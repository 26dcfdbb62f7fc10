// What runs in a cluster, and how well. It reads nothing.

import { isKind, isTerminating, nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import { isFinished, isPodReady, statusesOf } from '../../kube/pods/pod.ts';
import { podSpecOf, readinessOf } from '../../kube/pods/workload.ts';
import { groupBy } from '../../util/collections.ts';
import { plural, truncate } from '../../util/text.ts';
import { failingConditions } from '../objects/reported-errors.ts';
import { type Clue, Names } from './clues.ts';
import type { Controller } from './controller.ts';
import { type Account, userNameOf } from './rbac.ts';

/** A Deployment, StatefulSet or DaemonSet, or a pod that belongs to none. */
export type Runner = Workload | Pod;

export function accountOf(runner: Runner): Account {
  const name = podSpecOf(runner.kind ?? '', runner)?.serviceAccountName || 'default';
  return { namespace: runner.metadata.namespace ?? '', name };
}

export function userOf(runner: Runner): string {
  return userNameOf(accountOf(runner));
}

export function imagesOf(runner: Runner | undefined): readonly string[] {
  return (runner as Workload | undefined)?.repositories ?? [];
}

export function isScaledToZero(runner: Runner | undefined): boolean {
  return (runner as Workload | undefined)?.spec?.replicas === 0;
}

function allNamesOf(runner: Runner): Names {
  const { namespace, name } = accountOf(runner);
  return new Names([
    nameOf(runner),
    namespace,
    name,
    ...imagesOf(runner),
    ...Object.values(runner.metadata.labels ?? {}),
  ]);
}

export class Runners {
  readonly all: readonly Runner[];
  readonly #byUser: ReadonlyMap<string, readonly Runner[]>;
  readonly #byClues = new Map<string, string[]>();

  constructor(all: readonly Runner[]) {
    this.all = all;
    this.#byUser = groupBy(all, userOf);
  }

  runningAs(user: string): readonly Runner[] {
    return this.#byUser.get(user) ?? [];
  }

  /** The users of those that have any name that fits any clue. */
  usersFitting(clues: readonly Clue[]): readonly string[] {
    const key = JSON.stringify(clues);
    const fits = (runner: Runner): boolean => {
      const names = allNamesOf(runner);
      return clues.some((clue) => names.fit(clue));
    };
    const users = this.#byClues.get(key) ?? this.all.filter(fits).map(userOf);
    this.#byClues.set(key, users);
    return users;
  }
}

interface Health {
  readonly state: 'running' | 'failing' | 'unknown';
  /** Completes a sentence whose subject is the workload. */
  readonly text: string;
  readonly trouble?: Controller['trouble'];
}

const MAX_MESSAGE = 200;

/** Completes a sentence whose subject is the pod. */
export function problemOf(pod: Pod): string | undefined {
  const status = statusesOf(pod).find(({ state }) => state?.waiting?.reason || state?.terminated?.exitCode);
  const ended = status?.lastState?.terminated?.reason;
  const { waiting, terminated } = status?.state ?? {};
  if (waiting?.reason) return `is in ${waiting.reason}${ended ? `, after ${ended}` : ''}`;
  // Between back-offs, a kubelet reports the container as terminated.
  if (terminated) {
    const how = terminated.reason === 'OOMKilled' ? terminated.reason : `exit code ${terminated.exitCode}`;
    return `has crashed (${how}, ${plural(status?.restartCount ?? 0, 'restart')})`;
  }
  const unscheduled = pod.status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  if (unscheduled) return `cannot be scheduled: ${truncate(unscheduled.message ?? '', MAX_MESSAGE)}`;
  return isTerminating(pod) ? 'is Terminating' : undefined;
}

export function troubleOf(pod: Pod): Controller['trouble'] {
  const reasons = statusesOf(pod).flatMap(({ state, lastState }) => [
    state?.waiting?.reason,
    (state?.terminated ?? lastState?.terminated)?.reason,
  ]);
  if (reasons.some((reason) => reason?.includes('Image'))) return 'image';
  if (reasons.includes('CreateContainerConfigError')) return 'settings';
  if (reasons.includes('OOMKilled')) return 'memory';
  return pod.status?.conditions?.some(({ reason }) => reason === 'Unschedulable') ? 'unscheduled' : undefined;
}

function isServing(pod: Pod): boolean {
  return isPodReady(pod) && !isTerminating(pod);
}

function withoutReadyPod(workload: Workload, pods: readonly Pod[]): Health {
  const troubled = pods.find(problemOf);
  if (troubled)
    return {
      state: 'failing',
      text: `has no ready pod: ${nameOf(troubled)} ${problemOf(troubled)}`,
      trouble: troubleOf(troubled),
    };
  const readiness = readinessOf(workload);
  if (pods.length === 0 && !readiness) return { state: 'unknown', text: 'has no status' };
  if (readiness?.wanted === 0) return { state: 'failing', text: 'has no ready pod: it matches no node' };
  const message = failingConditions(workload)[0]?.message;
  const text = `has no ready pod${message ? `: ${truncate(message, MAX_MESSAGE)}` : ''}`;
  return {
    state: 'failing',
    text,
    ...(/is forbidden|denied the request/.test(message ?? '') && { trouble: 'refused' }),
  };
}

/** If so, its pods need not be read. */
export function reportsReadyPod(workload: Workload): boolean {
  return Boolean(readinessOf(workload)?.ready);
}

export function healthOf(runner: Runner, pods: readonly Pod[]): Health {
  if (isKind(runner, 'Pod'))
    return isServing(runner)
      ? { state: 'running', text: 'is ready' }
      : { state: 'failing', text: problemOf(runner) ?? 'is not ready' };
  if (reportsReadyPod(runner) || pods.some(isServing)) return { state: 'running', text: 'has a ready pod' };
  return withoutReadyPod(
    runner,
    pods.filter((pod) => !isFinished(pod)),
  );
}
