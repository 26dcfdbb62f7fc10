// What an object's own Events, conditions and field managers show of its controller. It reads nothing.
import type { KubeObject } from '../../kube/kinds.ts';
import { unique } from '../../util/collections.ts';
import { truncate } from '../../util/text.ts';
import { formatDuration, MINUTE, parseTime } from '../../util/time.ts';
import type { Complaint } from '../objects/complaints.ts';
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

function controllerEvents(complaints: readonly Complaint[]): Complaint[] {
  return complaints.filter(({ lastAt, writer = '' }) => lastAt !== undefined && !KUBERNETES_REPORTER.test(writer));
}

export function reportersIn(complaints: readonly Complaint[]): string[] {
  return unique(controllerEvents(complaints).flatMap(({ writer }) => writer ?? [])).sort();
}

/** A recent Event or write, from after the deletion, shows that a controller is active wherever it runs. */
export function recentActivity(
  object: KubeObject,
  finalizer: string,
  complaints: readonly Complaint[],
  now: number,
): string | undefined {
  const deletedAt = parseTime(object.metadata.deletionTimestamp) ?? 0;
  // A controller that is deleted along with the object often reacts once before it stops.
  const settled = Math.max(now - RECENT, deletedAt + MINUTE);
  const since = now - deletedAt > 2 * MINUTE ? settled : deletedAt;
  const event = controllerEvents(complaints).find(({ lastAt = 0, writer }) => lastAt >= (writer ? since : settled));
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
export function refusedWriteIn(complaints: readonly Complaint[], target: Target): Findings['refused'] {
  return complaints.flatMap(({ message }) => {
    const [, user = '', verb = '', resource] = FORBIDDEN_WRITE.exec(message) ?? [];
    return resource === target.resource ? [{ user, verb }] : [];
  })[0];
}

export function lastErrorIn(complaints: readonly Complaint[]): string | undefined {
  const error = complaints.find(({ normal, message }) => !normal && message);
  return error && truncate(`${error.heading}: ${error.message}`, MAX_ERROR);
}
