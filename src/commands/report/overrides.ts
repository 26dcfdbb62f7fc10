// The override that lets a group of denied requests pass, where one is safe to suggest.
import { KINDS } from '../../kube/kinds.ts';
import type { Override } from '../../policy/format.ts';
import { gracePeriodLimits } from '../../rules/grace-period-limits.ts';
import { RULES } from '../../rules/index.ts';
import { liveNodeRemoval } from '../../rules/live-node-removal.ts';
import { protectionFinalizerRemoval } from '../../rules/protection-finalizer-removal.ts';
import { unsafeForceDelete } from '../../rules/unsafe-force-delete.ts';
import { plural } from '../../util/text.ts';
import { formatTime } from '../../util/time.ts';
import type { DenialGroup } from './tally.ts';

/** Each denial of these stops a second copy of a pod, or a loss of data. An override would allow that for weeks. */
const NEVER_LOWERED: readonly string[] = [unsafeForceDelete.id, liveNodeRemoval.id, protectionFinalizerRemoval.id];

/** A grace period of 0 makes every delete a force delete, so that rule's limit is raised and its action stays. */
export function isUnsafeToAllow({ rule, longestGrace }: DenialGroup): boolean {
  return NEVER_LOWERED.includes(rule) || (rule === gracePeriodLimits.id && longestGrace === undefined);
}

function rulesFor({ rule, longestGrace }: DenialGroup): NonNullable<Override['rules']> {
  if (rule === gracePeriodLimits.id) return { [rule]: { maxSeconds: longestGrace } };
  // A rule that gave way to this one is not in the log, and would deny in its place.
  const lowered = RULES.filter(({ id, yieldsTo }) => id === rule || yieldsTo === rule);
  return Object.fromEntries(lowered.map(({ id }) => [id, { action: 'warn' }]));
}

/** It covers these requests, and nothing that the log can tell apart from them. */
export function overrideFor(group: DenialGroup, expires: string): Override | undefined {
  const { rule, namespace, kind, user, requests, names, lastAt } = group;
  // A log from a newer graceguard may name a rule that would make this one refuse the policy.
  if (isUnsafeToAllow(group) || !RULES.some(({ id }) => id === rule)) return undefined;
  const when = lastAt === undefined ? '' : `, most recently on ${formatTime(lastAt).slice(0, 10)}`;
  return {
    match: {
      ...(namespace && { namespaces: [namespace] }),
      ...(Object.hasOwn(KINDS, kind) && { kinds: [kind] }),
      ...(names && { names: [...names].sort() }),
      ...(user && { users: [user] }),
    },
    reason: `${plural(requests, 'request')} would have been denied${when}.`,
    expires,
    rules: rulesFor(group),
  };
}
