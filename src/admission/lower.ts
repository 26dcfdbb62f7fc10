// Decides the action for a problem that a rule reports.

import type { Request } from '../kube/admission/request.ts';
import type { Metadata } from '../kube/kinds.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import type { Policy, Resolution } from '../policy/policy.ts';
import { type Action, type Finding, milder } from '../rules/finding.ts';
import type { Rule } from '../rules/rule.ts';
import { sanitize, withFullStop } from '../util/text.ts';
import { allowReasonOf, asksToAllow, unmetLimits } from './break-glass.ts';
import type { WordedProblem } from './run-rule.ts';

const MODE_CEILING = { audit: 'audit', warn: 'warn', enforce: 'deny' } as const;

interface LoweringContext extends Resolution {
  readonly policy: Policy;
  readonly request: Request;
  readonly automation: boolean;
  readonly metadata: Metadata | undefined;
  readonly now: number;
  /** A failed lookup lowers nothing. */
  readonly worstCase?: boolean;
}

/** What the object's exception for this rule lacks under the policy. Undefined if it has none, or none is honoured. */
function lacksOfException({ id }: Rule, { settings, metadata, now }: LoweringContext): string[] | undefined {
  const limits = settings.breakGlass;
  return limits && metadata && asksToAllow(metadata, id, now) ? unmetLimits(metadata, limits, now) : undefined;
}

/** Whether something that could not be read might lower the action: an override's labels, or the annotations. */
function mayBeExcused({ id }: Rule, context: LoweringContext, lacks: readonly string[] | undefined): boolean {
  const { settings, undecided, metadata, now } = context;
  const isIgnored = lacks?.length !== 0 && metadata && asksToAllow(metadata, id, now);
  return (
    undecided.some((layer) => layer.mode ?? layer.rules?.[id] ?? (isIgnored && layer.breakGlass)) ||
    (settings.breakGlass && !metadata)
  );
}

/** The action starts as the rule's, and each step can only lower it. */
export function findingOf(rule: Rule, problem: WordedProblem, context: LoweringContext): Finding {
  const { policy, request, settings, automation, metadata, worstCase } = context;
  const { action: start, denyAutomation } = settings.rule(rule);
  const general = policy.base.rule(rule).action;
  const loweredBy = milder(general, start) === general ? [] : ['override'];
  let action = start;
  const lower = (ceiling: Action, reason: string | false | undefined): void => {
    if (worstCase && reason === 'lookup') return;
    if (!reason || milder(action, ceiling) === action) return;
    action = ceiling;
    loweredBy.push(reason);
  };
  const lacks = lacksOfException(rule, context);
  lower('warn', problem.onlyWarn);
  const isForAnyKind = rule.custom ?? rule.alsoJudges;
  lower('warn', !isForAnyKind && settings.watchdog.workloads.forRequest(request)?.listed === false && 'unlisted');
  lower('warn', mayBeExcused(rule, context, lacks) && 'lookup');
  lower('warn', automation && !denyAutomation && 'automation');
  lower('audit', lacks?.length === 0 && 'break-glass');
  const enforced = action;
  lower(MODE_CEILING[settings.mode], 'mode');
  const { kind, namespace, name } = request;
  const { onlyWarn: _, ...details } = problem;
  const finding: Finding = { ...details, rule: rule.id, action, enforced, loweredBy, kind, namespace, name };
  if (metadata && loweredBy.includes('break-glass')) return { ...finding, allowReason: allowReasonOf(metadata) };
  const ignored = lacks?.length && ` Its ${ANNOTATIONS.allow} is ignored: the policy needs ${lacks.join(', and ')}.`;
  return {
    ...finding,
    ...(ignored && { message: withFullStop(finding.message) + ignored }),
    ...(action === 'deny' && settings.contact && { contact: sanitize(settings.contact) }),
  };
}

/** Whether the rule in `yieldsTo` has a finding that is at least as strong, or has an exception. */
export function hasYielded(finding: Finding, all: readonly Finding[], rules: readonly Rule[]): boolean {
  const other = rules.find(({ id }) => id === finding.rule)?.yieldsTo;
  return all.some(
    ({ rule, enforced, loweredBy }) =>
      rule === other && (loweredBy.includes('break-glass') || milder(finding.enforced, enforced) === finding.enforced),
  );
}
