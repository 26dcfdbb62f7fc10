// Whether a controller's workload is running. It reads nothing.
import { isKind, isTerminating, nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import { isFinished, isPodReady, statusesOf } from '../../kube/pods/pod.ts';
import { readinessOf } from '../../kube/pods/workload.ts';
import { truncate } from '../../util/text.ts';
import { failingConditions } from '../objects/reported-errors.ts';
import type { Runner } from './runners.ts';

export interface Health {
  readonly state: 'running' | 'failing' | 'unknown';
  /** Completes a sentence whose subject is the workload. */
  readonly text: string;
}

const MAX_MESSAGE = 200;

function problemOf(pod: Pod): string | undefined {
  const status = statusesOf(pod).find(({ state }) => state?.waiting?.reason || state?.terminated?.exitCode);
  const ended = status?.lastState?.terminated?.reason;
  if (status) return `is in ${status.state?.waiting?.reason ?? 'Error'}${ended ? `, after ${ended}` : ''}`;
  const unscheduled = pod.status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  if (unscheduled) return `cannot be scheduled: ${truncate(unscheduled.message ?? '', MAX_MESSAGE)}`;
  return isTerminating(pod) ? 'is Terminating' : undefined;
}

function isServing(pod: Pod): boolean {
  return isPodReady(pod) && !isTerminating(pod);
}

function withoutReadyPod(workload: Workload, pods: readonly Pod[]): Health {
  const troubled = pods.find(problemOf);
  if (troubled) return { state: 'failing', text: `has no ready pod: ${nameOf(troubled)} ${problemOf(troubled)}` };
  const readiness = readinessOf(workload);
  if (pods.length === 0 && !readiness) return { state: 'unknown', text: 'has no status' };
  if (readiness?.wanted === 0) return { state: 'failing', text: 'has no ready pod: it matches no node' };
  const [condition] = failingConditions(workload);
  return {
    state: 'failing',
    text: `has no ready pod${condition ? `: ${truncate(condition.message, MAX_MESSAGE)}` : ''}`,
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
  const unfinished = pods.filter((pod) => !isFinished(pod));
  return withoutReadyPod(runner, unfinished);
}
