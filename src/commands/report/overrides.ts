// The override that lets a group of denied requests pass, where one is safe to suggest.
import { KINDS } from '../../kube/kinds.ts';
import type { Override } from '../../policy/format.ts';
import { gracePeriodLimits } from '../../rules/grace-period-limits.ts';
import { liveNodeRemoval } from '../../rules/live-node-removal.ts';
import { protectionFinalizerRemoval } from '../../rules/protection-finalizer-removal.ts';
import type { Rule } from '../../rules/rule.ts';
import { unsafeForceDelete } from '../../rules/unsafe-force-delete.ts';
import { plural } from '../../util/text.ts';
import type { Denials } from './tally.ts';

/** Each denial of these stops a second copy of a pod, or a loss of data. An override would allow that for weeks. */
const NEVER_LOWERED: readonly string[] = [unsafeForceDelete.id, liveNodeRemoval.id, protectionFinalizerRemoval.id];

/** A grace period of 0 makes every delete a force delete, so that rule's limit is raised and its action stays. */
export function isUnsafeToAllow({ rule, longestGrace }: Denials): boolean {
  return NEVER_LOWERED.includes(rule) || (rule === gracePeriodLimits.id && longestGrace === undefined);
}

/** It covers these requests, and nothing that the log can tell apart from them. */
export function overrideFor(group: Denials, expires: string, rules: readonly Rule[]): Override | undefined {
  const { rule, namespace, kind, user, requests, names, last, longestGrace } = group;
  // A log from a newer graceguard may name a rule that would make this one refuse the policy.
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
