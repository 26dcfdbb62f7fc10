// The override that lets a group of denied requests pass, where one is safe to suggest.
import { KINDS } from '../../kube/kinds.ts';
import type { Override } from '../../policy/format.ts';
import { gracePeriodLimits } from '../../rules/grace-period-limits.ts';
import type { Rule } from '../../rules/rule.ts';
import { plural } from '../../util/text.ts';

/** The requests of one user, on one kind in one namespace, that one rule denies. */
export interface Denials {
  readonly rule: string;
  /** Null for Nodes and PVs. */
  readonly namespace: string | null;
  readonly kind: string;
  readonly user: string;
  readonly requests: number;
  /** Null where there are too many to list. */
  readonly names: readonly string[] | null;
  /** Null where a log has no times. */
  readonly first: string | null;
  readonly last: string | null;
  /** Of grace periods that were too long, in seconds. */
  readonly longestGrace?: number | undefined;
}

/** Each denial of these stops a second copy of a pod, or a loss of data. An override would allow that for weeks. */
const NEVER_LOWERED: readonly string[] = [
  'unsafe-force-delete',
  'live-node-removal',
  'protection-finalizer-removal',
  'deletion-protection',
  'mass-deletion',
];

/** A grace period of 0 makes every delete a force delete, so that rule's limit is raised and its action stays. */
export function isUnsafeToAllow({ rule, longestGrace }: Denials): boolean {
  return NEVER_LOWERED.includes(rule) || (rule === gracePeriodLimits.id && longestGrace === undefined);
}

/** It covers these requests, and nothing that the log can tell apart from them. */
export function overrideFor(group: Denials, expires: string, rules: readonly Rule[]): Override | undefined {
  const { rule, namespace, kind, user, requests, names, last, longestGrace } = group;
  // A rule that this policy lacks, such as a custom rule or one from a newer graceguard, would make it invalid.
  if (isUnsafeToAllow(group) || !rules.some(({ id }) => id === rule)) return undefined;
  // A rule that yielded to this one is not in the log, and would deny in its place.
  const lowered = rules.filter(({ id, yieldsTo }) => id === rule || yieldsTo === rule);
  const change = rule === gracePeriodLimits.id ? { maxSeconds: longestGrace } : { action: 'warn' as const };
  const when = last ? `, most recently on ${last.slice(0, 10)}` : '';
  return {
    match: {
      ...(namespace && { namespaces: [namespace] }),
      ...(Object.hasOwn(KINDS, kind) && { kinds: [kind] }),
      ...(names && { names }),
      ...(user && { users: [user] }),
    },
    reason: `${plural(requests, 'request')} would have been denied${when}.`,
    expires,
    rules: Object.fromEntries(lowered.map(({ id }) => [id, change])),
  };
}
