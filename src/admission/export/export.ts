// The policy as admission policies that the API server runs by itself, and what that leaves out.
import { ANNOTATIONS } from '../../kube/names.ts';
import type { Rule } from '../../rules/rule.ts';
import type { CelCheck } from './check.ts';
import { blockingPdb } from './checks/budgets.ts';
import { graceLimits } from './checks/grace.ts';
import { graceMissing, scaleDown, scaleFirst } from './checks/statefulsets.ts';
import { anyTaint, beforeReboot } from './checks/taints.ts';
import { refuseOversized } from './limits.ts';
import { type MUTATING_VERSIONS, mutatingPolicy } from './mutating.ts';
import { CelScope } from './scope.ts';
import { type Export, validatingPolicies } from './validating.ts';

export const CEL_CHECKS: readonly CelCheck[] = [
  scaleFirst,
  beforeReboot,
  anyTaint,
  graceLimits,
  graceMissing,
  scaleDown,
  blockingPdb,
];

export function admissionPolicies(request: Export, mutating?: (typeof MUTATING_VERSIONS)[number]): object[] {
  const validating = CEL_CHECKS.flatMap((check) => {
    const yieldsTo = CEL_CHECKS.find(({ rule }) => rule.id === check.rule.yieldsTo);
    return validatingPolicies(check, yieldsTo, request);
  });
  const objects = [...validating, ...(mutating ? mutatingPolicy(mutating, request) : [])];
  for (const object of objects) refuseOversized(object);
  return objects;
}

/** Each omission makes the export less strict than the webhook, never more. */
export function omissions({ policy, now }: Export, mutating: boolean): string[] {
  const settings = new CelScope(policy, now).everySettings;
  const isOn = (rule: Rule): boolean => settings.some((each) => each.rule(rule).action !== 'off');
  const absent = policy.rules.filter((rule) => isOn(rule) && !CEL_CHECKS.some((check) => check.rule.id === rule.id));
  const expired = policy.expiredOverrides(now);
  const expiring = (policy.file.overrides ?? []).filter(({ expires }) => expires !== undefined);
  return [
    absent.length > 0 &&
      `rules that need a lookup, or must read a shell script: ${absent.map(({ id }) => id).join(', ')}.`,
    ...CEL_CHECKS.map(({ rule, leavesOut }) => leavesOut && isOn(rule) && `part of ${rule.id}: ${leavesOut}.`),
    settings.some(({ breakGlass }) => breakGlass) &&
      `the clock. After ${ANNOTATIONS.allowUntil}, an exception ends only when its object is next written.`,
    ...expiring.map((override) => {
      const [name, date] = [`the override for ${JSON.stringify(override.match)}`, override.expires];
      return expired.includes(override)
        ? `${name}, which expired on ${date}.`
        : `the expiry of ${name}. It can only relax the policy. Export again after ${date}.`;
    }),
    !mutating && 'the pod annotations, which --mutating adds.',
    'Events, metrics, the decision log and the watchdog, which need graceguard to run.',
  ].filter((line) => typeof line === 'string');
}
