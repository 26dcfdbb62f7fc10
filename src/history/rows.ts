// Sums up decisions. The webhook stores these rows, and `report` makes the same ones from logs.
import { LRUCache } from 'lru-cache';
import { type Decision, rulesBypassedIn } from '../admission/decision.ts';
import { unique } from '../util/collections.ts';
import type { Infer } from '../util/prune.ts';
import { formatTime, SECOND } from '../util/time.ts';

/** Past this many objects, a row is about its kind rather than about any of them. */
const MAX_NAMES = 10;
const MAX_RECENT = 1000;
/** The five characters that the API server adds to a `generateName`. */
const GENERATED = /(?<=.)[bcdfghjklmnpqrstvwxz24-9]{5}$/;

/** A request has one of the first five outcomes. A use of break glass adds a row of its own. */
export const OUTCOMES = ['denied', 'would-deny', 'warned', 'noted', 'dry-run', 'break-glass'] as const;
export type Outcome = (typeof OUTCOMES)[number];

export const ROW = {
  outcome: 'string',
  requests: 'number',
  first: 'time',
  last: 'time',
  rules: ['string'],
  user: 'string',
  kind: 'string',
  namespace: 'string',
  /** Absent once there are too many to list. */
  names: ['string'],
  /** Of grace periods that were too long, in seconds. Those that were too short are a row of their own. */
  longestGrace: 'number',
  operation: 'string',
  reason: 'string',
} as const;

/** Requests that are alike. Only denials and break glass have `rules` and the fields after it. */
export interface Row extends Infer<typeof ROW> {
  readonly outcome: Outcome;
  readonly requests: number;
}

/** Only the count is left. */
export function withoutDetail({ outcome, requests, first, last }: Row): Row {
  return { outcome, requests, first, last };
}

/** Rows with one key can be added up. Break glass has a row for each object, so that no name is lost. */
export function keyOf({ outcome, rules, user, kind, namespace, longestGrace, operation, reason, names }: Row): string {
  const use = outcome === 'break-glass' && [operation, reason, names];
  return JSON.stringify([outcome, rules, user, kind, namespace, longestGrace === undefined, use]);
}

function sum(a: Row, b: Row): Row {
  const names = a.names && b.names && unique([...a.names, ...b.names]).sort();
  // The times are in UTC and of one length, so they sort as text.
  const times = [a.first, a.last, b.first, b.last].filter(Boolean).sort();
  return {
    ...a,
    requests: a.requests + b.requests,
    first: times[0],
    last: times.at(-1),
    names: names && names.length <= MAX_NAMES ? names : undefined,
    longestGrace: a.longestGrace && Math.max(a.longestGrace, b.longestGrace ?? 0),
  };
}

export function addRow(rows: Map<string, Row>, row: Row, key = keyOf(row)): void {
  const known = rows.get(key);
  rows.set(key, known ? sum(known, row) : row);
}

export function addedUp(rows: Iterable<Row>, keyFor = keyOf): Row[] {
  const sums = new Map<string, Row>();
  for (const row of rows) addRow(sums, row, keyFor(row));
  return [...sums.values()];
}

/** The name, with `*` in place of a generated suffix. */
function namePattern({ operation, resource, name = '' }: Decision): string {
  const mayBeGenerated = operation === 'CREATE' && (resource === 'pods' || resource === 'jobs');
  return mayBeGenerated ? name.replace(GENERATED, '*') : name;
}

export function rowsOf(decision: Decision, time: number | undefined): Row[] {
  const { dryRun, findings = [], user = '', kind = '', operation } = decision;
  const at = time === undefined ? undefined : formatTime(time);
  const once = { requests: 1, first: at, last: at };
  if (dryRun) return [{ outcome: 'dry-run', ...once }];

  // A request about a Namespace has none, but an override takes a Namespace to be in itself.
  const namespace = (kind === 'Namespace' ? decision.name : decision.namespace) || undefined;
  const name = namePattern(decision);
  const detail = { ...once, user, kind, namespace, names: name ? [name] : undefined };
  const denials = findings.filter(({ enforced }) => enforced === 'deny');
  const verdict: Row =
    denials.length === 0
      ? { outcome: findings.some(({ enforced }) => enforced === 'warn') ? 'warned' : 'noted', ...once }
      : {
          outcome: denials.some(({ action }) => action === 'deny') ? 'denied' : 'would-deny',
          rules: unique(denials.map(({ rule = '' }) => rule)),
          ...detail,
          longestGrace: denials.find(({ excessiveGrace }) => excessiveGrace)?.excessiveGrace,
        };
  const rules = rulesBypassedIn(decision);
  const reason = decision.allowReason;
  return rules.length > 0 ? [verdict, { outcome: 'break-glass', rules, ...detail, operation, reason }] : [verdict];
}

/** The API server calls a webhook two or three times for one force delete that it allows. This finds the later calls. */
export function repeatedCalls(): (decision: Decision, time: number | undefined) => boolean {
  const recent = new LRUCache<string, number>({ max: MAX_RECENT });
  return ({ operation, resource, namespace, name, user, findings, dryRun }, time) => {
    if (operation !== 'DELETE' || resource !== 'pods' || dryRun || time === undefined) return false;
    const key = JSON.stringify([namespace, name, user, findings]);
    const previous = recent.get(key);
    recent.set(key, time);
    return previous !== undefined && Math.abs(time - previous) < SECOND;
  };
}
