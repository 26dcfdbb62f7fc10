// Finds the latest error about one object in the logs of its controller, driver or hook.
import { identityOf } from '../../kube/kinds.ts';
import type { LogFinding, LoggedError, LogQuestion, LogSearch, LogSource, UnreadLog } from '../../kube/logs.ts';
import { deletionOf } from '../../kube/pods/pod.ts';
import type { ClusterView } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { formatDuration, latest, MINUTE, SECOND } from '../../util/time.ts';
import { onceFor } from '../cache.ts';
import { type ControllerErrors, controllerErrorsIn } from './controller-error.ts';
import { type Library, libraryOf } from './library.ts';
import type { Log } from './log.ts';
import { meaningOf, quoteOf } from './meaning.ts';
import { nearbyErrorIn } from './nearby-error.ts';
import { currentAmong, gistOfLastAttempt, type Mention, mentionsIn } from './object-error.ts';
import { type ContainerLogs, candidatesFor } from './writers.ts';

/** A node's clock may be behind the API server's. */
const CLOCK_SKEW = 10 * SECOND;
/** A container in CrashLoopBackOff is started every 5 minutes. One that has run for this long has recovered. */
const RECOVERED_AFTER = 20 * MINUTE;

/** What one container's logs show. */
interface Reading {
  /** The current instance first. */
  readonly logs: readonly Log[];
  readonly unread: readonly UnreadLog[];
  readonly mentions: readonly Mention[];
  readonly partial: boolean;
  readonly aboutObject: Mention | undefined;
  readonly aboutController: Mention | undefined;
}

interface Search {
  readonly question: LogQuestion;
  readonly since: number;
  readonly now: number;
  readonly library: Library;
}

const newestFirst = (a: Mention, b: Mention): number => (b.at ?? 0) - (a.at ?? 0);

const controllerErrors = new WeakMap<Log, ControllerErrors>();

function errorsOfController(log: Log, now: number): ControllerErrors {
  const errors = controllerErrors.get(log) ?? controllerErrorsIn(log, now);
  controllerErrors.set(log, errors);
  return errors;
}

/** The error that ended the last instance, unless the container has recovered since. SIGKILL leaves none. */
function crashIn(logs: readonly Log[], { isDown, crash }: ContainerLogs, now: number): Mention | undefined {
  const log = isDown ? logs[0] : logs.find(({ name }) => name.previous);
  if (!log || !crash || crash.wasKilled || (!isDown && now - (crash.at ?? now) > RECOVERED_AFTER)) return undefined;
  const { lastWords } = errorsOfController(log, now);
  return lastWords && { ...lastWords, at: lastWords.at ?? crash.at, log };
}

function judge(
  logs: readonly Log[],
  container: ContainerLogs,
  { question, since, now }: Search,
): Omit<Reading, 'unread'> {
  const found = logs.map((log) => mentionsIn(log, question, since));
  const mentions = found.flatMap(({ entries }) => entries);
  const crash = crashIn(logs, container, now);
  // A controller that dies just after it names an object has died of that object.
  const isFatal = crash && mentions.some(({ log, end }) => log === crash.log && end === crash.start);
  const [log] = logs;
  const ongoing = log && errorsOfController(log, now).ongoing;
  const stall = ongoing?.find(({ whole }) => whole.includes(`.${question.object.kind}`)) ?? ongoing?.[0];
  // A controller that has worked on the object since is not stalled.
  const isStalled = log && stall && !mentions.some((each) => each.log === log && each.start > stall.start);
  return {
    logs,
    mentions,
    partial: found.some(({ partial }) => partial),
    aboutObject: isFatal ? { ...crash, hasError: true } : currentAmong(mentions, since),
    aboutController: crash ?? (isStalled ? { ...stall, log } : undefined),
  };
}

async function readContainer(container: ContainerLogs, search: Search): Promise<Reading> {
  const { current, isDown, crash } = container;
  const lookups = [await search.library(current)];
  const readingOf = (): Reading => ({
    ...judge(
      lookups.flatMap((each) => (each.state === 'found' ? each.value : [])),
      container,
      search,
    ),
    unread: lookups.flatMap((each) =>
      each.state === 'unknown' && each.code !== 'omitted'
        ? { namespace: current.namespace, pod: current.pod, reason: each.reason }
        : [],
    ),
  });
  const reading = readingOf();
  // While a container is down, its plain log is already that of the instance that failed.
  const mayTellMore = reading.logs.length === 0 || !isDown;
  const hasCrashedSince = crash && (crash.at ?? search.now) >= Math.min(search.since, search.now - RECOVERED_AFTER);
  if (reading.aboutObject || reading.unread.length > 0 || !hasCrashedSince || !mayTellMore) return reading;
  lookups.push(await search.library({ ...current, previous: true }));
  return readingOf();
}

function errorIn(readings: readonly Reading[]): LoggedError | undefined {
  const isError = (entry: Mention): boolean => meaningOf(entry) === 'error';
  // Other controllers name the object too, as what they wait for. The likeliest one that names it comes first.
  const likeliest = readings.find(({ mentions }) => mentions.length > 0)?.mentions[0]?.log.name;
  const isRelevant = (entry: Mention): boolean => isError(entry) || entry.log.name.namespace === likeliest?.namespace;
  const [own] = readings
    .flatMap(({ aboutObject }) => aboutObject ?? [])
    .filter(isRelevant)
    .sort((a, b) => Number(isError(b)) - Number(isError(a)) || newestFirst(a, b));
  const [general] = readings.flatMap(({ aboutController }) => aboutController ?? []);
  // What a controller waited for before it broke is no longer the cause.
  const entry = own && (isError(own) || (own.at ?? 0) >= (general?.at ?? 0)) ? own : general;
  if (!entry) return undefined;
  const [about, level] =
    entry === own ? (['object', isError(own) ? 'error' : 'info'] as const) : (['controller', 'error'] as const);
  return { log: entry.log.name, at: entry.at, text: quoteOf(entry), about, level };
}

/** A standby logs nothing after this line. If every pod is one, something else holds the Lease. */
function standbyIn(readings: readonly Reading[]): LoggedError | undefined {
  const last = readings
    .flatMap(({ logs }) => logs.slice(0, 1))
    .map((log) => ({ log, entry: log.before(log.size, 1)[0] }));
  const [{ log, entry } = {}] = last;
  const isStandby =
    last.length === readings.length &&
    last.every((each) => each.entry?.text.includes('attempting to acquire leader lease'));
  return log && entry && isStandby
    ? { log: log.name, text: quoteOf(entry), about: 'controller', level: 'error' }
    : undefined;
}

function nearbyIn(readings: readonly Reading[], { question, since, now }: Search): LoggedError | undefined {
  if (!question.orNearby) return undefined;
  for (const log of readings.flatMap(({ logs }) => logs.slice(0, 1))) {
    const entry = nearbyErrorIn(log, question.object, since, now);
    if (!entry) continue;
    const level = meaningOf(entry) === 'error' ? 'error' : 'info';
    return { log: log.name, at: entry.at, text: quoteOf(entry), about: 'nearby', level };
  }
  return undefined;
}

/** A log whose oldest lines were left out, where those could hold the answer. */
function tooLong({ logs: [log] }: Reading, { since, now }: Search): UnreadLog[] {
  const startsAt = log?.startsAt;
  if (!log?.cut || (startsAt ?? now) <= Math.max(since, now - RECOVERED_AFTER)) return [];
  const part = startsAt === undefined ? 'its end' : `its last ${formatDuration(now - startsAt)}`;
  return [
    { namespace: log.name.namespace, pod: log.name.pod, reason: `it is too large, and only ${part} was searched` },
  ];
}

async function find(search: Search, view: ClusterView, source: LogSource): Promise<LogFinding> {
  const { object, writers, containers } = search.question;
  const names = writers.map(identityOf);
  const key = JSON.stringify(['logs', names, containers, names.includes(identityOf(object))]);
  const candidates = await onceFor(view, key, () => candidatesFor(search.question, view, source.saved));
  const readAll = (all: readonly ContainerLogs[]): Promise<Reading[]> =>
    Promise.all(all.map((each) => readContainer(each, search)));
  const first = await readAll(candidates.first);
  const isSettled = first.some(({ mentions, unread }) => mentions.length + unread.length > 0);
  // What stops a standby does not stop the leader.
  const standbys = isSettled ? [] : await readAll(candidates.standbys);
  const readings = [...first, ...standbys.map((each) => ({ ...each, aboutController: undefined }))];

  const error = errorIn(readings) ?? standbyIn(readings) ?? nearbyIn(first, search);
  const mentions = readings.flatMap((each) => each.mentions).sort(newestFirst);
  const [newest] = mentions;
  const gist = gistOfLastAttempt(mentions);
  const failures = [...candidates.unread, ...readings.flatMap(({ unread }) => unread)];
  const starts = first.flatMap(({ logs }) => logs.filter(({ size }) => size > 0).slice(-1)).map((log) => log.startsAt);
  const isWhole = candidates.complete && failures.length === 0 && first.every(({ partial }) => !partial);
  return {
    read: readings.flatMap(({ logs }) => logs.map(({ name }) => name)),
    unread: uniqueBy([...failures, ...(error ? [] : first.flatMap((each) => tooLong(each, search)))], ({ pod }) => pod),
    error,
    lastMention: newest && quoteOf(newest),
    gist: gist && quoteOf(gist),
    lastMentionIn: newest?.log.name,
    lastMentionAt: newest?.at,
    reachesBackTo: isWhole && !starts.includes(undefined) ? latest(starts) : undefined,
  };
}

/**
 * Give it a memoized view that no recorder watches. A log is an extra, so a failure to find its pod must not change
 * the exit code.
 */
export function logSearch(source: LogSource, view: ClusterView): LogSearch {
  const library = libraryOf(source, view.now);
  return (question) => {
    const now = view.now();
    const since = (question.since ?? deletionOf(question.object, now)?.began ?? now - RECOVERED_AFTER) - CLOCK_SKEW;
    return find({ question, since, now, library }, view, source);
  };
}
