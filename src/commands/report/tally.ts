import { LRUCache } from 'lru-cache';
import { gracePeriodLimits } from '../../rules/grace-period-limits.ts';
import { unique } from '../../util/collections.ts';
import { formatTime, parseTime, SECOND } from '../../util/time.ts';
import { decisionIn, excessiveGraceIn, type LoggedDecision } from './log-line.ts';

/** Past this many objects, a group is about its kind rather than about any of them. */
const MAX_NAMES = 10;
const MAX_RECENT = 1000;
/** The five characters that the API server adds to a `generateName`. */
const GENERATED = /(?<=.)[bcdfghjklmnpqrstvwxz24-9]{5}$/;

/** Each is an RFC 3339 time, or null if the log has none. */
export interface Span {
  first: string | null;
  last: string | null;
}

/** The requests of one user, on one kind in one namespace, that one rule denies. */
export interface Denials extends Span {
  readonly rule: string;
  /** Null for Nodes and PVs. */
  readonly namespace: string | null;
  readonly kind: string;
  readonly user: string;
  requests: number;
  /** Null once there are too many to list. */
  names: string[] | null;
  /** Of grace periods that were too long, in seconds. Those that were too short are a group of their own. */
  longestGrace?: number;
}

function widen(span: Span, time: number | undefined): void {
  if (time === undefined) return;
  const text = formatTime(time);
  if (!span.first || text < span.first) span.first = text;
  if (!span.last || text > span.last) span.last = text;
}

/** The name, with `*` in place of a generated suffix. */
function namePattern({ operation, resource, name = '' }: LoggedDecision): string {
  const mayBeGenerated = operation === 'CREATE' && (resource === 'pods' || resource === 'jobs');
  return mayBeGenerated ? name.replace(GENERATED, '*') : name;
}

/** Sums up a log. Its size follows the distinct callers and namespaces, not the length of the log. */
export class Tally {
  /** `denied` and `warned` are what `enforce` would do. `alreadyDenied` are those that were in fact denied. */
  readonly counts = { lines: 0, damaged: 0, decisions: 0, dryRuns: 0, denied: 0, alreadyDenied: 0, warned: 0 };
  readonly span: Span = { first: null, last: null };
  readonly groups = new Map<string, Denials>();
  readonly #recentDeletes = new LRUCache<string, number>({ max: MAX_RECENT });

  addLine(line: string): void {
    this.counts.lines++;
    const decision = decisionIn(line);
    if (decision === 'damaged') this.counts.damaged++;
    else if (decision) this.#add(decision);
  }

  #add(decision: LoggedDecision): void {
    const { dryRun, findings = [] } = decision;
    const time = parseTime(decision.time);
    this.counts.decisions++;
    widen(this.span, time);
    if (dryRun) this.counts.dryRuns++;
    if (dryRun || this.#isRepeatedCall(decision, time)) return;
    const denials = findings.filter(({ enforced }) => enforced === 'deny');
    if (denials.length > 0) this.counts.denied++;
    else if (findings.some(({ enforced }) => enforced === 'warn')) this.counts.warned++;
    if (denials.some(({ action }) => action === 'deny')) this.counts.alreadyDenied++;
    for (const rule of unique(denials.map(({ rule = '' }) => rule))) this.#addDenial(rule, decision, time);
  }

  /** The API server calls a webhook two or three times for one force delete that it allows. */
  #isRepeatedCall(decision: LoggedDecision, time: number | undefined): boolean {
    const { operation, resource, namespace, name, user, findings } = decision;
    if (operation !== 'DELETE' || resource !== 'pods' || time === undefined) return false;
    const key = JSON.stringify([namespace, name, user, findings]);
    const previous = this.#recentDeletes.get(key);
    this.#recentDeletes.set(key, time);
    return previous !== undefined && Math.abs(time - previous) < SECOND;
  }

  #addDenial(rule: string, decision: LoggedDecision, time: number | undefined): void {
    const { kind = '', user = '' } = decision;
    // A request about a Namespace has none, but an override takes a Namespace to be in itself.
    const namespace = (kind === 'Namespace' ? decision.name : decision.namespace) || null;
    const grace = rule === gracePeriodLimits.id ? excessiveGraceIn(decision) : undefined;
    const key = JSON.stringify([rule, namespace, kind, user, grace === undefined]);
    const group = this.groups.get(key) ?? {
      rule,
      namespace,
      kind,
      user,
      requests: 0,
      names: [],
      first: null,
      last: null,
    };
    this.groups.set(key, group);
    group.requests++;
    if (grace !== undefined) group.longestGrace = Math.max(group.longestGrace ?? 0, grace);
    widen(group, time);
    const name = namePattern(decision);
    const names = name && group.names && unique([...group.names, name]).sort();
    group.names = names && names.length <= MAX_NAMES ? names : null;
  }
}
