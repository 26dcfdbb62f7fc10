import type { Override } from '../../policy/format.ts';
import { Policy } from '../../policy/policy.ts';
import { groupBy } from '../../util/collections.ts';
import { formatTime } from '../../util/time.ts';
import { isUnsafeToAllow, overrideFor } from './overrides.ts';
import type { DenialGroup, Tally } from './tally.ts';

export interface Denials extends Pick<DenialGroup, 'rule' | 'kind' | 'user' | 'requests'> {
  /** Null for Nodes and PVs. */
  readonly namespace: string | null;
  /** Null where there are too many to list. */
  readonly names: readonly string[] | null;
  readonly first: string | null;
  readonly last: string | null;
}

type Share<Key extends keyof Denials> = Pick<Denials, Key | 'requests'>;

/** What `report -o json` prints. */
export interface Report {
  readonly summary: Tally['counts'] & Pick<Denials, 'first' | 'last'>;
  readonly byRule: readonly Share<'rule'>[];
  readonly byNamespace: readonly Share<'namespace'>[];
  readonly byUser: readonly Share<'user'>[];
  readonly denials: readonly Denials[];
  readonly overrides: readonly Override[];
  /** The denials that get no override, because it could start a second copy of a pod or lose data. */
  readonly unsafeToAllow: readonly Denials[];
}

function span({ firstAt, lastAt }: Pick<DenialGroup, 'firstAt' | 'lastAt'>): Pick<Denials, 'first' | 'last'> {
  const shown = (time: number | undefined): string | null => (time === undefined ? null : formatTime(time));
  return { first: shown(firstAt), last: shown(lastAt) };
}

/** Ties are broken by content, so that the order of the logs does not show. */
function mostFirst<T extends { readonly requests: number }>(rows: readonly T[]): T[] {
  return rows
    .map((row) => ({ row, text: JSON.stringify(row) }))
    .sort((a, b) => b.row.requests - a.row.requests || (a.text < b.text ? -1 : 1))
    .map(({ row }) => row);
}

function sharesBy<Key extends 'rule' | 'namespace' | 'user'>(key: Key, denials: readonly Denials[]): Share<Key>[] {
  const shares = [...groupBy(denials, (row) => row[key] ?? '').values()].map((rows) => ({
    [key]: rows[0]?.[key],
    requests: rows.reduce((total, { requests }) => total + requests, 0),
  }));
  return mostFirst(shares as Share<Key>[]);
}

function denialsOf(group: DenialGroup): Denials {
  const { rule, namespace = null, kind, user, requests, names } = group;
  return { rule, namespace, kind, user, requests, names: names ? [...names].sort() : null, ...span(group) };
}

export function reportOf(tally: Tally, expires: string, { rules } = new Policy()): Report {
  const groups = new Map([...tally.groups.values()].map((group) => [denialsOf(group), group]));
  const denials = mostFirst([...groups.keys()]);
  const groupOf = (row: Denials): DenialGroup => groups.get(row) as DenialGroup;
  return {
    summary: { ...tally.counts, ...span(tally) },
    byRule: sharesBy('rule', denials),
    byNamespace: sharesBy('namespace', denials),
    byUser: sharesBy('user', denials),
    denials,
    overrides: denials.flatMap((row) => overrideFor(groupOf(row), expires, rules) ?? []),
    unsafeToAllow: denials.filter((row) => isUnsafeToAllow(groupOf(row))),
  };
}
