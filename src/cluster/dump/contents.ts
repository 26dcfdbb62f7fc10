import { occurrenceOf } from '../../kube/event.ts';
import {
  isKind,
  type KubeEvent,
  type KubeObject,
  kindKey,
  kindOf,
  type Lease,
  type Pod,
  readObject,
  resourceTypeOf,
  typeOfRaw,
} from '../../kube/kinds.ts';
import { deletionOf, statusesOf } from '../../kube/pods/pod.ts';
import { UserError } from '../../util/errors.ts';
import { A_TIME, prune } from '../../util/prune.ts';
import { latest, parseTime } from '../../util/time.ts';
import { SavedLogs } from '../logs/saved.ts';
import { DUMP_NOTES, DUMP_VERSION, type DumpNotes } from './format.ts';

/** What tells which of two copies of an object is newer, in order. */
const AGES: readonly ((object: KubeObject) => number | undefined | false)[] = [
  // The output of `inspect` has no creation time, and may still be later than an agent's report.
  (object) => isKind(object, 'NodeReport') && parseTime(object.status?.collectedAt),
  ({ metadata }) => parseTime(metadata.creationTimestamp),
  ({ metadata }) => Number(metadata.resourceVersion),
  lastTimeIn,
];

/** The choice does not depend on which was read first. */
function newer(a: KubeObject, b: KubeObject): KubeObject {
  const order = AGES.map((age) => (age(a) || 0) - (age(b) || 0)).find(Boolean);
  return (order ? order > 0 : JSON.stringify(a) > JSON.stringify(b)) ? a : b;
}

/** The latest moment that an object shows to have passed. A pod's deadline may be days ahead, so it is not one. */
function lastTimeIn(object: KubeObject): number | undefined {
  const pod = object as Pod;
  const times = [
    object.metadata.creationTimestamp,
    (object as Lease).spec?.renewTime,
    pod.status?.startTime,
    ...(pod.status?.conditions ?? []).flatMap((condition) => [
      condition.lastTransitionTime,
      condition.lastHeartbeatTime,
    ]),
    ...statusesOf(pod).flatMap(({ state }) => [state?.running?.startedAt, state?.terminated?.finishedAt]),
  ].map(parseTime);
  const event = object.kind === 'Event' ? occurrenceOf(object as KubeEvent).lastAt : undefined;
  return latest([...times, event, deletionOf(pod, 0)?.began || undefined]);
}

/** Whether an object is renewed as time passes. A pod is not: one that hangs for a year shows only its deletion. */
function showsCurrentTime(object: KubeObject): boolean {
  const heartbeat = (object as Pod).status?.conditions?.some(({ lastHeartbeatTime }) => lastHeartbeatTime);
  return Boolean(object.kind === 'Event' || (object as Lease).spec?.renewTime || heartbeat);
}

/** The objects of one or more files, as `kubectl get` or `graceguard dump` wrote them. */
export class DumpContents {
  /** By `kindKey`. */
  readonly objects = new Map<string, Map<string, KubeObject>>();
  readonly notes: DumpNotes[] = [];
  readonly logs = new SavedLogs();
  capturedAt: number | undefined;

  add(raw: Record<string, unknown>): void {
    const type = typeOfRaw(raw);
    const read: KubeObject = readObject(type, raw);
    const unplaced = resourceTypeOf(type).namespaced && !read.metadata.namespace;
    const object = unplaced ? { ...read, metadata: { ...read.metadata, namespace: 'default' } } : read;
    const ofKind = this.#ofKind(kindKey(type));
    const key = `${object.metadata.namespace}/${object.metadata.name ?? JSON.stringify(object)}`;
    const known = ofKind.get(key);
    ofKind.set(key, known ? newer(known, object) : object);
  }

  /** Reads a List's fields other than `items`. */
  addList(list: Record<string, unknown>, label: string): void {
    const capturedAt = parseTime(list.capturedAt);
    if (capturedAt === undefined && (list.capturedAt ?? undefined) !== undefined)
      throw new UserError(`${label}: capturedAt must be ${A_TIME}.`);
    this.capturedAt = latest([this.capturedAt, capturedAt]);
    const typed = kindOf({ apiVersion: list.apiVersion, kind: String(list.kind).replace(/List$/, '') });
    if (typed) this.#ofKind(typed);
    const notes = prune(list.graceguard, DUMP_NOTES);
    if (!notes) return;
    if ((notes.version ?? 0) > DUMP_VERSION) {
      throw new UserError(
        `${label} is a dump of format ${notes.version}, from a newer graceguard. Upgrade to read it.`,
      );
    }
    this.notes.push(notes);
  }

  /** When the objects were saved. If no file says, the latest time in them, if any shows the current time. */
  ownTime(): number | undefined {
    if (this.capturedAt !== undefined) return this.capturedAt;
    return this.all().some(showsCurrentTime) ? this.latestTime() : undefined;
  }

  /** The files are no older than this. */
  latestTime(): number | undefined {
    return latest(this.all().map(lastTimeIn));
  }

  all(): KubeObject[] {
    return [...this.objects.values()].flatMap((ofKind) => [...ofKind.values()]);
  }

  #ofKind(kind: string): Map<string, KubeObject> {
    const ofKind = this.objects.get(kind) ?? new Map<string, KubeObject>();
    this.objects.set(kind, ofKind);
    return ofKind;
  }
}
