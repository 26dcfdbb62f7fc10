// What an object's own Events, conditions and field managers show of its controller. It reads nothing.
import type { KubeObject } from '../../kube/kinds.ts';
import { unique } from '../../util/collections.ts';
import { truncate } from '../../util/text.ts';
import { formatDuration, MINUTE, parseTime } from '../../util/time.ts';
import type { ReportedError } from '../objects/reported-errors.ts';
import { finalizerManagerOf, isForeignFinalizer, isToolManager } from './clues.ts';
import type { Findings } from './decide.ts';
import type { Target } from './rbac.ts';

/** An Event that is still being repeated is refreshed at least this often. */
const RECENT = 20 * MINUTE;
const MAX_ERROR = 400;
/** These write Events about any object, whatever its finalizers. */
const KUBERNETES_REPORTER = /^(kubelet|default-scheduler|garbage-collector-controller|node-controller)$/;
const FORBIDDEN_WRITE =
  /User \W{0,3}(system:serviceaccount:[\w.:-]{1,320})\W{0,3} cannot (update|patch) resource \W{0,3}([\w.-]{1,253})[\\"']/;

function controllerEvents(reportedErrors: readonly ReportedError[]): ReportedError[] {
  return reportedErrors.filter(({ lastAt, writer = '' }) => lastAt !== undefined && !KUBERNETES_REPORTER.test(writer));
}

export function reportersIn(reportedErrors: readonly ReportedError[]): string[] {
  return unique(controllerEvents(reportedErrors).flatMap(({ writer }) => writer ?? [])).sort();
}

/** A recent Event or write, from after the deletion, shows that a controller is active wherever it runs. */
export function recentActivity(
  object: KubeObject,
  finalizer: string,
  reportedErrors: readonly ReportedError[],
  now: number,
): string | undefined {
  const deletedAt = parseTime(object.metadata.deletionTimestamp) ?? 0;
  // A controller that is deleted along with the object often reacts once before it stops.
  const settled = Math.max(now - RECENT, deletedAt + MINUTE);
  const since = now - deletedAt > 2 * MINUTE ? settled : deletedAt;
  const event = controllerEvents(reportedErrors).find(({ lastAt = 0, writer }) => lastAt >= (writer ? since : settled));
  const ago = (time = 0): string => `${formatDuration(now - time)} ago`;
  if (event) return `it wrote an Event ${ago(event.lastAt)}${event.writer ? `, under the name "${event.writer}"` : ''}`;
  const [manager, isOwn] = [finalizerManagerOf(object, finalizer), !isForeignFinalizer(object, finalizer)];
  const write = object.metadata.fieldManagers?.find(
    ({ name = '', time, ownsStatus }) =>
      (name === manager || (isOwn && ownsStatus && !isToolManager(name))) && (parseTime(time) ?? 0) > since,
  );
  return write && `${write.name} wrote to the object ${ago(parseTime(write.time))}`;
}

/** An RBAC refusal names the user, which is the surest clue of all. */
export function refusedWriteIn(reportedErrors: readonly ReportedError[], target: Target): Findings['refused'] {
  return reportedErrors.flatMap(({ message }) => {
    const [, user = '', verb = '', resource] = FORBIDDEN_WRITE.exec(message) ?? [];
    return resource === target.resource ? [{ user, verb }] : [];
  })[0];
}

export function lastErrorIn(reportedErrors: readonly ReportedError[]): string | undefined {
  const error = reportedErrors.find(({ normal, message }) => !normal && message);
  return error && truncate(`${error.heading}: ${error.message}`, MAX_ERROR);
}
