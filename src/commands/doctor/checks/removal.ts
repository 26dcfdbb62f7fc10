// Whether a policy can make the watchdog delete a pod. The chart's graceguard.removes decides the same way.

import type { Match, Override } from '../../../policy/format.ts';
import type { Policy } from '../../../policy/policy.ts';
import { parseExpiry } from '../../../util/time.ts';

/** The watchdog removes only pods, and never matches `users` or `groups`. */
function canMatchPod({ users, groups, kinds }: Match): boolean {
  return !users && !groups && (kinds?.includes('Pod') ?? true);
}

/** Only lists of plain namespace names are compared. Any other two matches are taken to overlap. */
function areDisjoint({ namespaces: left }: Match, { namespaces: right }: Match): boolean {
  if (!left || !right || [...left, ...right].some((name) => name.includes('*'))) return false;
  return !left.some((name) => right.includes(name));
}

/** Overrides stack: one can enable removal while another ends the dry run. No more than those two are ever needed. */
export function removes(policy: Policy, now: number): boolean {
  const overrides = (policy.file.overrides ?? []).filter(
    ({ match, expires }) => canMatchPod(match) && now < (parseExpiry(expires) ?? Number.POSITIVE_INFINITY),
  );
  const enabling = overrides.filter(({ watchdog }) => watchdog?.resolve?.enabled);
  const acting = overrides.filter(({ mode = 'audit', watchdog }) => !(watchdog?.dryRun ?? mode === 'audit'));
  const removesUnder = (first: Override | undefined, second: Override | undefined): boolean => {
    if (first && second && areDisjoint(first.match, second.match)) return false;
    const { watchdog } = policy.under(overrides.filter((each) => each === first || each === second));
    return watchdog.resolve.enabled && !watchdog.dryRun;
  };
  return [undefined, ...enabling].some((first) => [undefined, ...acting].some((second) => removesUnder(first, second)));
}
