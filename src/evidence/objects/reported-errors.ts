// What an object's own conditions and Events say is wrong with it.
import { soundsLikeSuccess } from '../../kube/errors/classify.ts';
import { isAboutProbeOrHook, newestFirst, type Occurrence, occurrenceOf } from '../../kube/event.ts';
import { type CustomObject, identityOf, isKind, type KubeEvent, type KubeObject, nameOf } from '../../kube/kinds.ts';
import type { LoggedError } from '../../kube/logs.ts';
import { type ClusterView, itemsIn, type ListLookup } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { formatDuration, parseTime } from '../../util/time.ts';
import { onceFor } from '../cache.ts';

export interface ReportedError {
  /** Such as `Event/FailedMount`. */
  readonly source: string;
  /** The same for similar errors of different objects. */
  readonly reason: string;
  /** Such as `FailedMount (14 times, last 10m ago)`. */
  readonly heading: string;
  readonly message: string;
  /** When the Event or the log line was last seen. */
  readonly lastAt?: number | undefined;
  readonly writer?: string | undefined;
  /** Set for an Event that is not a Warning, and for a log line below the level of errors. */
  readonly normal?: boolean;
  /** When a condition's status last changed. */
  readonly changedAt?: number | undefined;
  /** A log line about the process, which does not name the object. */
  readonly general?: boolean;
  /** A log line that recurs, and may be about another object. */
  readonly nearby?: boolean;
  /** From a dump that has the class of a log line, but not its text. */
  readonly savedClass?: string | undefined;
}

/** Conditions that are bad when True. Any other is bad when it is not. */
const BAD_WHEN_TRUE = new RegExp(
  'Block|Degraded|Error|Fail|Stalled|Delet|Terminat(ing|al)|Paused|Suspended|Invalid|Remaining|Pressure|Unavailable|' +
    'Disrupt(ed|ionTarget)|Reconciling|Recoverable|Offline',
);
const MAX_EVENTS = 4;
/** The runtime's own words in a probe's Event. The rest of one may be what the probe printed. */
const RUNTIME_WORDS = new RegExp(
  'cannot exec in a (?:stopped|deleted) (?:container|state)|container is in CONTAINER_\\w+ state|' +
    'no running task found|ttrpc: closed|context deadline exceeded',
);

export function reportedErrorIn(event: Occurrence, now: number): ReportedError {
  const { reason, count, lastAt, component } = event;
  const message = isAboutProbeOrHook(reason) ? (RUNTIME_WORDS.exec(event.message)?.[0] ?? '') : event.message;
  const heading = `${reason} (${count > 1 ? `${count} times, last ` : ''}${formatDuration(now - lastAt)} ago)`;
  return {
    source: `Event/${reason}`,
    reason,
    heading,
    message: message.replace(/\\+"/g, '"').replace(/\\+n|-{8,}/g, ' '),
    lastAt,
    writer: component,
    normal: !event.warning,
  };
}

export function loggedErrorIn({ log, at, text, about, level, savedClass }: LoggedError, now: number): ReportedError {
  const age = at === undefined ? '' : `, ${formatDuration(now - at)} ago`;
  const saved = savedClass ? ` has an error of class ${savedClass}, whose text was not saved` : '';
  const doubt = about === 'nearby' ? ', in a recurring line that does not name this object' : '';
  return {
    source: `Log/${log.namespace}/${log.pod}`,
    reason: 'log',
    heading: `Log of ${log.pod} (${log.container}${log.previous ? ', before its restart' : ''}${age})${saved || doubt}`,
    message: text,
    lastAt: at,
    normal: level === 'info',
    general: about === 'controller',
    nearby: about === 'nearby',
    savedClass,
  };
}

export function failingConditions(object: CustomObject): ReportedError[] {
  const source = `${object.kind}/${nameOf(object)}`;
  const failing = (object.status?.conditions ?? []).filter(({ type = '', status }) =>
    BAD_WHEN_TRUE.test(type) && !/^(Not|No[A-Z])|(Deleted|Succeeded|Ready|Completed?|Allowed)$/.test(type)
      ? status === 'True' || status === undefined
      : status !== 'True',
  );
  // Several conditions often repeat one message. The longer ones say more, and come first.
  const distinct = uniqueBy(failing, ({ message, type }) => message ?? type ?? '').sort(
    (a, b) => (b.message?.length ?? 0) - (a.message?.length ?? 0),
  );
  return [
    ...distinct.map(({ type, status, reason, message = '', lastTransitionTime }) => ({
      source,
      reason: `${type} ${reason}`,
      heading: `${type}${status ? `=${status}` : ''}${reason ? ` (${reason})` : ''}`,
      message,
      changedAt: parseTime(lastTransitionTime),
    })),
    ...(object.errors ?? [])
      .filter((line) => !soundsLikeSuccess(line))
      .map((line) => ({
        source,
        reason: 'status',
        heading: line.slice(0, line.indexOf(':')),
        message: line.slice(line.indexOf(':') + 2),
      })),
  ];
}

export function eventsAbout(object: KubeObject, view: ClusterView): Promise<ListLookup<KubeEvent>> {
  const fields = { 'involvedObject.kind': object.kind ?? '', 'involvedObject.name': nameOf(object) };
  return view.list('Event', { namespace: object.metadata.namespace ?? 'default', fields });
}

/** Its failing conditions, its Warning Events, and other Events since its deletion. */
export async function reportedErrorsOf(object: KubeObject, view: ClusterView): Promise<ReportedError[]> {
  const { deletionTimestamp, uid } = object.metadata;
  const deletedAt = parseTime(deletionTimestamp) ?? Number.POSITIVE_INFINITY;
  const events = itemsIn(await eventsAbout(object, view))
    .map(occurrenceOf)
    // A kubelet gives its Node's name in place of a UID.
    .filter(({ about }) => !about.uid || !uid || about.uid === uid || about.uid === about.name)
    .filter(({ warning, lastAt, component }) => component !== 'graceguard' && (warning || lastAt >= deletedAt))
    .sort((a, b) => Number(b.warning) - Number(a.warning) || newestFirst(a, b));
  const newest = uniqueBy(events, ({ reason }) => reason)
    .slice(0, MAX_EVENTS)
    .map((event) => reportedErrorIn(event, view.now()));
  return [...newest, ...(isKind(object, 'Node') || isKind(object, 'Pod') ? [] : failingConditions(object))];
}

/** For an owner or a parent, which many stuck objects may share. */
export function sharedErrorsOf(object: KubeObject, view: ClusterView): Promise<ReportedError[]> {
  return onceFor(view, `errors ${identityOf(object)}`, () => reportedErrorsOf(object, view));
}
