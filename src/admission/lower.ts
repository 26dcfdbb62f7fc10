// Decides the action for a problem that a rule reports.

import type { Request } from '../kube/admission/request.ts';
import type { Metadata } from '../kube/kinds.ts';
import type { Resolution } from '../policy/policy.ts';
import { type Action, type Finding, milder } from '../rules/finding.ts';
import type { Rule } from '../rules/rule.ts';
import { isAllowed } from './break-glass.ts';
import type { WordedProblem } from './run-rule.ts';

const MODE_CEILING = { audit: 'audit', warn: 'warn', enforce: 'deny' } as const;

interface LoweringContext extends Resolution {
  readonly request: Request;
  readonly automation: boolean;
  readonly metadata: Metadata | undefined;
  readonly now: number;
  /** A failed lookup lowers nothing. */
  readonly worstCase?: boolean;
}

/** The action starts as the rule's, and each step can only lower it. */
export function findingOf(rule: Rule, problem: WordedProblem, context: LoweringContext): Finding {
  const { request, settings, undecided, automation, metadata, now, worstCase } = context;
  const { action: start, denyAutomation } = settings.rule(rule);
  const loweredBy: string[] = [];
  let action = start;
  const lower = (ceiling: Action, reason: string | false | undefined): void => {
    if (worstCase && reason === 'lookup') return;
    if (!reason || milder(action, ceiling) === action) return;
    action = ceiling;
    loweredBy.push(reason);
  };
  const mayBeExcused =
    undecided.some((layer) => layer.mode ?? layer.rules?.[rule.id]) || (settings.breakGlass && !metadata);
  lower('warn', problem.onlyWarn);
  lower('warn', !rule.custom && settings.watchdog.workloads.forRequest(request)?.listed === false && 'unlisted');
  lower('warn', mayBeExcused && 'lookup');
  lower('warn', automation && !denyAutomation && 'automation');
  lower('audit', settings.breakGlass && metadata && isAllowed(metadata, rule.id, now) && 'break-glass');
  const enforced = action;
  lower(MODE_CEILING[settings.mode], 'mode');
  const { kind, namespace, name } = request;
  const { onlyWarn: _, ...details } = problem;
  return { ...details, rule: rule.id, action, enforced, loweredBy, kind, namespace, name };
}

/** Whether the rule in `yieldsTo` has a finding that is at least as strong, or has an exception. */
export function hasYielded(finding: Finding, all: readonly Finding[], rules: readonly Rule[]): boolean {
  const other = rules.find(({ id }) => id === finding.rule)?.yieldsTo;
  return all.some(
    ({ rule, enforced, loweredBy }) =>
      rule === other && (loweredBy.includes('break-glass') || milder(finding.enforced, enforced) === finding.enforced),
  );
}
