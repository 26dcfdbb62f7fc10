import type { Override } from '../../policy/format.ts';
import { Policy } from '../../policy/policy.ts';
import { groupBy } from '../../util/collections.ts';
import { isUnsafeToAllow, overrideFor } from './overrides.ts';
import type { Denials, Span, Tally } from './tally.ts';

type Share<Key extends keyof Denials> = Pick<Denials, Key | 'requests'>;

/** What `report -o json` prints. */
export interface Report {
  readonly summary: Tally['counts'] & Span;
  readonly byRule: readonly Share<'rule'>[];
  readonly byNamespace: readonly Share<'namespace'>[];
  readonly byUser: readonly Share<'user'>[];
  readonly denials: readonly Denials[];
  readonly overrides: readonly Override[];
  /** The denials that get no override, because it could start a second copy of a pod or lose data. */
  readonly unsafeToAllow: readonly Denials[];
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

export function reportOf(tally: Tally, expires: string, { rules } = new Policy()): Report {
  const denials = mostFirst([...tally.groups.values()]);
  return {
    summary: { ...tally.counts, ...tally.span },
    byRule: sharesBy('rule', denials),
    byNamespace: sharesBy('namespace', denials),
    byUser: sharesBy('user', denials),
    denials,
    overrides: denials.flatMap((row) => overrideFor(row, expires, rules) ?? []),
    unsafeToAllow: denials.filter(isUnsafeToAllow),
  };
}
