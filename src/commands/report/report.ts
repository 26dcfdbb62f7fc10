import { addedUp, keyOf, type Outcome, type Row } from '../../history/rows.ts';
import type { Override } from '../../policy/format.ts';
import { Policy } from '../../policy/policy.ts';
import { gracePeriodLimits } from '../../rules/grace-period-limits.ts';
import { groupBy } from '../../util/collections.ts';
import { type Denials, isUnsafeToAllow, overrideFor } from './overrides.ts';
import type { Tally } from './tally.ts';

type Share<Key extends keyof Denials> = Pick<Denials, Key | 'requests'>;

/** One user's uses of break glass on one object, for one reason. */
interface BreakGlassUse extends Pick<Denials, 'namespace' | 'kind' | 'user' | 'requests' | 'first' | 'last'> {
  readonly rules: readonly string[];
  readonly operation: string | null;
  readonly name: string | null;
  readonly reason: string | null;
}

interface Summary extends Pick<Denials, 'first' | 'last'> {
  readonly lines: number;
  readonly damaged: number;
  readonly decisions: number;
  readonly dryRuns: number;
  /** This and `warned` are what `enforce` would do. */
  readonly denied: number;
  /** Those that were in fact denied. */
  readonly alreadyDenied: number;
  readonly warned: number;
  readonly breakGlass: number;
  /** Denials and uses of break glass that are counted here, but for whose details the history had no room. */
  readonly withoutDetail: number;
  readonly since: string | null;
  /** Null for logs. */
  readonly historyFrom: string | null;
}

/** What `report -o json` prints. */
export interface Report {
  readonly summary: Summary;
  readonly byRule: readonly Share<'rule'>[];
  readonly byNamespace: readonly Share<'namespace'>[];
  readonly byUser: readonly Share<'user'>[];
  readonly denials: readonly Denials[];
  /** The latest comes first. */
  readonly breakGlass: readonly BreakGlassUse[];
  readonly overrides: readonly Override[];
  /** The denials that get no override, because it could start a second copy of a pod or lose data. */
  readonly unsafeToAllow: readonly Denials[];
}

const DENIALS: readonly Outcome[] = ['denied', 'would-deny'];

export function totalOf(rows: readonly { readonly requests: number }[]): number {
  return rows.reduce((total, { requests }) => total + requests, 0);
}

/** Ties are broken by content, so that the order of the logs does not show. */
function highestFirst<T>(rows: readonly T[], rankOf: (row: T) => number): T[] {
  return rows
    .map((row) => ({ row, rank: rankOf(row), text: JSON.stringify(row) }))
    .sort((a, b) => b.rank - a.rank || (a.text < b.text ? -1 : 1))
    .map(({ row }) => row);
}

function sharesBy<Key extends 'rule' | 'namespace' | 'user'>(key: Key, denials: readonly Denials[]): Share<Key>[] {
  const groups = [...groupBy(denials, (row) => row[key] ?? '').values()];
  const shares = groups.map((rows) => ({ [key]: rows[0]?.[key], requests: totalOf(rows) }) as Share<Key>);
  return highestFirst(shares, ({ requests }) => requests);
}

/** A request that two rules deny counts for each. */
function denialsIn(rows: readonly Row[]): Denials[] {
  const byRule = rows
    .filter(({ outcome }) => DENIALS.includes(outcome))
    .flatMap(({ rules = [], longestGrace, ...row }) =>
      rules.map((rule) => ({ ...row, rules: [rule], ...(rule === gracePeriodLimits.id && { longestGrace }) })),
    );
  const denials = addedUp(byRule, (row) => keyOf({ ...row, outcome: 'denied' })).map((row) => {
    const { rules: [rule = ''] = [], namespace = null, kind = '', user = '', requests, longestGrace } = row;
    const { names = null, first = null, last = null } = row;
    return { rule, namespace, kind, user, requests, names, first, last, longestGrace };
  });
  return highestFirst(denials, ({ requests }) => requests);
}

function usesIn(rows: readonly Row[]): BreakGlassUse[] {
  const uses = rows.flatMap(({ outcome, rules, user = '', reason = null, operation = null, kind = '', ...row }) => {
    const { namespace = null, names: [name = null] = [], requests, first = null, last = null } = row;
    const isListed = outcome === 'break-glass' && rules;
    return isListed ? { user, reason, rules, operation, kind, namespace, name, requests, first, last } : [];
  });
  return highestFirst(uses, ({ last }) => Date.parse(last ?? '') || 0);
}

function summaryOf({ lines, damaged, since, historyFrom }: Tally, rows: readonly Row[]): Summary {
  const having = (...outcomes: readonly Outcome[]): Row[] => rows.filter(({ outcome }) => outcomes.includes(outcome));
  const times = rows.flatMap(({ first, last }) => (first && last ? [first, last] : [])).sort();
  const breakGlass = totalOf(having('break-glass'));
  return {
    lines,
    damaged,
    decisions: totalOf(rows) - breakGlass,
    dryRuns: totalOf(having('dry-run')),
    denied: totalOf(having(...DENIALS)),
    alreadyDenied: totalOf(having('denied')),
    warned: totalOf(having('warned')),
    breakGlass,
    withoutDetail: totalOf(having(...DENIALS, 'break-glass').filter(({ rules }) => !rules)),
    first: times[0] ?? null,
    last: times.at(-1) ?? null,
    since: since ?? null,
    historyFrom: historyFrom ?? null,
  };
}

export function reportOf(tally: Tally, expires: string, { rules } = new Policy()): Report {
  const rows = [...tally.rows.values()];
  const denials = denialsIn(rows);
  return {
    summary: summaryOf(tally, rows),
    byRule: sharesBy('rule', denials),
    byNamespace: sharesBy('namespace', denials),
    byUser: sharesBy('user', denials),
    denials,
    breakGlass: usesIn(rows),
    overrides: denials.flatMap((row) => overrideFor(row, expires, rules) ?? []),
    unsafeToAllow: denials.filter(isUnsafeToAllow),
  };
}
