// The error that is current for one object, among the lines that name it. It reads nothing.
import { type KubeObject, nameOf } from '../../kube/kinds.ts';
import type { LogQuestion } from '../../kube/logs.ts';
import { uniqueBy } from '../../util/collections.ts';
import { SECOND } from '../../util/time.ts';
import { firstOf } from './fields.ts';
import type { Log, Placed } from './log.ts';
import { isVague, meaningOf, patternOf } from './meaning.ts';
import { hasName, isAbout } from './mentions.ts';

/** For each name: how many lines that contain it are parsed, and how many that are about the object are kept. */
const MAX_CANDIDATES = 2000;
const MAX_MENTIONS = 200;
/** Lines that are closer than this come from one attempt. */
const ONE_ATTEMPT = 5 * SECOND;
/** How many entries are tried for an error that does not name its object, and for how many of the newest mentions. */
const NEARBY = 30;
const LATEST_CALLS = 4;
const WAITS_FOR_DELETION =
  /\bwait\w{0,3} (?:for|on|until) (?:the )?(?:deletion of|.{1,300} (?:to be|is|are) (?:deleted|removed|gone))/i;
const CALL_KEYS = ['traceid', 'trace_id', 'request_id', 'req-id'];

export interface Mention extends Placed {
  readonly log: Log;
}

export interface Mentions {
  /** Newest first. */
  readonly entries: readonly Mention[];
  /** The search stopped at a limit, so there may be others. */
  readonly partial: boolean;
}

/** Ansible prints a task's error above the line that names the object. */
function withTaskError(entry: Placed, log: Log): Placed {
  if (!/playbook task failed|event runner on failed|ansible-playbook.{0,40}exit status/.test(entry.text)) return entry;
  const task = log
    .before(entry.start, NEARBY)
    .find(({ text, whole }) => /^(?:fatal|failed): \[/.test(text) || whole.startsWith('ERROR! '));
  return task ? { ...entry, text: task.fields.get('msg') ?? task.text } : entry;
}

/** A controller with one object may name it as it begins to finalize, and not in the error. */
function isOutcomeOf(entry: Placed, next: Placed): boolean {
  if (next.text.startsWith('GRPC error')) return true;
  const namesObject = next.fields.has('name') || /["'/]/.test(next.text);
  return /^finaliz/i.test(entry.text) && next.level === 'error' && /finaliz/i.test(next.text) && !namesObject;
}

/** A CSI driver names a volume in the request. Its error has only the call's ID, or simply comes next. */
function errorOfCall(entry: Placed, log: Log): Placed | undefined {
  const id = firstOf(entry.fields, CALL_KEYS) ?? /: REQ \d+:/.exec(entry.text)?.[0].replace('REQ', 'REP');
  if (id === undefined) return [log.after(entry)].find((next) => next && isOutcomeOf(entry, next));
  // A call's first error has the reason. A later one may only say that the call failed.
  if (meaningOf(entry) === 'error') return undefined;
  let left = NEARBY;
  let first: Placed | undefined;
  for (const other of log.containing(id)) {
    if (other.start <= entry.start || left-- === 0) break;
    if (meaningOf(other) === 'error') first = other;
  }
  return first;
}

/** An owner's line, such as "waiting for X to be deleted", does not say why X stays. */
function isAwaitedIn({ text }: Placed, object: KubeObject): boolean {
  const { ownerReferences = [] } = object.metadata;
  // A Job has no resource of the same name for which the line could wait.
  return (
    (ownerReferences.length > 0 || object.kind === 'Job') &&
    text.includes(nameOf(object)) &&
    WAITS_FOR_DELETION.test(text)
  );
}

function search(log: Log, name: string, matches: (entry: Placed) => boolean, since: number): Mentions {
  const entries: Mention[] = [];
  let candidates = 0;
  for (const entry of log.containing(name)) {
    if (++candidates > MAX_CANDIDATES) return { entries, partial: true };
    if (!matches(entry)) continue;
    const error = entries.length < LATEST_CALLS && errorOfCall(entry, log);
    entries.push(...[error || [], withTaskError(entry, log)].flat().map((each) => ({ ...each, log })));
    if (entries.length >= MAX_MENTIONS || (entry.at ?? since) < since) break;
  }
  return { entries, partial: false };
}

/** The entries about the object, back to the first that is older than `since`. */
export function mentionsIn(log: Log, { object, aliases = [] }: LogQuestion, since: number): Mentions {
  const { uid, namespace } = object.metadata;
  if (object.kind === 'Pod' && log.name.pod === nameOf(object) && log.name.namespace === namespace)
    return { entries: log.before(log.size, MAX_MENTIONS).map((entry) => ({ ...entry, log })), partial: false };
  const found = [
    search(log, nameOf(object), (entry) => isAbout(entry, object) && !isAwaitedIn(entry, object), since),
    ...[uid ?? [], aliases].flat().map((alias) => search(log, alias, (entry) => hasName(entry, alias), since)),
  ];
  const entries = uniqueBy(
    found.flatMap(({ entries }) => entries),
    ({ start }) => String(start),
  );
  return { entries: entries.sort((a, b) => b.start - a.start), partial: found.some(({ partial }) => partial) };
}

/** An attempt often ends with a line that says only that it has. `mentions` are newest first. */
export function gistOfLastAttempt(mentions: readonly Mention[]): Mention | undefined {
  const [newest] = mentions;
  const attempt = mentions.filter(({ at }) => at !== undefined && (newest?.at ?? 0) - at <= ONE_ATTEMPT);
  return attempt.reduce((best, each) => (each.text.length > (best?.text.length ?? 0) ? each : best), newest);
}

/**
 * The latest error, unless a later attempt got past it. Otherwise the latest line that says what is waited for.
 * `mentions` are newest first.
 */
export function currentAmong(mentions: readonly Mention[], since: number): Mention | undefined {
  const recent = mentions.filter(({ at = since }) => at >= since);
  const meanings = recent.map(meaningOf);
  const having = (meaning: string): Mention[] => recent.filter((_, index) => meanings[index] === meaning);
  const [errors, waits, successes] = [having('error'), having('waiting'), having('success')];

  // A line that also came before the error did not prevent it then, so it is no sign of progress now.
  const isOvertaken = (line: Mention, signs: readonly Mention[]): boolean => {
    const place = recent.indexOf(line);
    const routine = new Set(recent.slice(place).map(patternOf));
    const isLater = ({ at }: Mention): boolean =>
      at === undefined || line.at === undefined || at - line.at > ONE_ATTEMPT;
    return recent
      .slice(0, place)
      .some((each) => signs.includes(each) && isLater(each) && !routine.has(patternOf(each)));
  };
  const isCurrentError = (line: Mention | undefined): boolean =>
    line !== undefined && !isOvertaken(line, [...successes, ...waits]);

  const [telling, [wait]] = [errors.find((each) => !isVague(each)), waits];
  if (isCurrentError(telling)) return telling;
  if (wait && !isOvertaken(wait, successes)) return wait;
  return isCurrentError(errors[0]) ? errors[0] : undefined;
}
