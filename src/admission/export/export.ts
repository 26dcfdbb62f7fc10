// The policy as admission policies that the API server runs by itself, and what that leaves out.
import type { KubeObject } from '../../kube/kinds.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import type { Rule } from '../../rules/rule.ts';
import { UserError } from '../../util/errors.ts';
import { blockingPdb } from './checks/budgets.ts';
import { customCheck, ourVariablesIn } from './checks/custom.ts';
import { graceLimits } from './checks/grace.ts';
import { isUndated, protectedObject } from './checks/protection.ts';
import { graceMissing, scaleDown, scaleFirst } from './checks/statefulsets.ts';
import { anyTaint, beforeReboot } from './checks/taints.ts';
import { mutatingPolicy } from './mutating.ts';
import { type CelCheck, CelScope } from './scope.ts';
import { type Export, validatingPolicies } from './validating.ts';

export const CEL_CHECKS: readonly CelCheck[] = [
  protectedObject,
  scaleFirst,
  beforeReboot,
  anyTaint,
  graceLimits,
  graceMissing,
  scaleDown,
  blockingPdb,
];

/** cel-go's parser refuses a longer expression. */
const MAX_EXPRESSION_CHARACTERS = 100_000;
/** etcd takes 1.5 MiB, including the managed fields. */
const MAX_OBJECT_BYTES = 1024 * 1024;
/** All of an object's annotations. Client-side apply copies the object into one, and adds a few fields. */
const MAX_CLIENT_SIDE_BYTES = 255 * 1024;

/** An export that is applied only in part would silently guard less. */
function refuseOversized(object: KubeObject): void {
  const limit = (what: string, size: number, unit: string, most: number): void => {
    if (size <= most) return;
    throw new UserError(
      `the policy's overrides are too large to export: ${object.metadata.name} would have ${what}${size} ${unit}, ` +
        `and the limit is ${most}. Merge overrides that set the same values, select by label instead of by name, ` +
        'or run the webhook.',
    );
  };
  const json = JSON.stringify(object, (_, value: unknown) => {
    if (typeof value === 'string')
      limit('a CEL expression of ', [...value].length, 'characters', MAX_EXPRESSION_CHARACTERS);
    return value;
  });
  limit('', Buffer.byteLength(json), 'bytes', MAX_OBJECT_BYTES);
}

/** Go's JSON, which kubectl writes, takes six bytes for each of `&`, `<` and `>`. */
export function needsServerSideApply(object: object): boolean {
  return Buffer.byteLength(JSON.stringify(object).replace(/[&<>]/g, '\\u0000')) > MAX_CLIENT_SIDE_BYTES;
}

export function admissionPolicies(request: Export, mutating?: string): object[] {
  const custom = request.policy.customRules.flatMap((rule) =>
    rule.custom && ourVariablesIn(rule.custom).length === 0 ? customCheck(rule, rule.custom) : [],
  );
  const validating = [...CEL_CHECKS, ...custom].flatMap((check) => {
    const yieldsTo = CEL_CHECKS.find(({ rule }) => rule.id === check.rule.yieldsTo);
    return validatingPolicies(check, yieldsTo, request);
  });
  const objects = [...validating, ...(mutating ? mutatingPolicy(mutating, request) : [])];
  for (const object of objects) refuseOversized(object as KubeObject);
  return objects;
}

/** Each omission makes the export less strict than the webhook, never more. */
export function omissions({ policy, now }: Export, mutating: boolean): string[] {
  const settings = new CelScope(policy, now).everySettings();
  const isOn = (rule: Rule): boolean => settings.some((each) => each.rule(rule).action !== 'off');
  const absent = policy.rules.filter(
    (rule) => isOn(rule) && !rule.custom && !CEL_CHECKS.some((check) => check.rule.id === rule.id),
  );
  const custom = policy.customRules
    .filter(isOn)
    .map(({ id, custom }) => ({ id, ours: custom ? ourVariablesIn(custom) : [] }));
  const expired = policy.expiredOverrides(now);
  const expiring = (policy.file.overrides ?? []).filter(({ expires }) => expires !== undefined);
  return [
    absent.length > 0 &&
      `rules that need a lookup, or must read a shell script: ${absent.map(({ id }) => id).join(', ')}.`,
    ...CEL_CHECKS.map(({ rule, leavesOut }) => leavesOut && isOn(rule) && `part of ${rule.id}: ${leavesOut}.`),
    ...custom.map(({ id, ours }) => ours.length > 0 && `the custom rule ${id}, which uses ${ours.join(' and ')}.`),
    custom.some(({ ours }) => ours.length === 0) && 'the warning when an expression of a custom rule fails.',
    settings.some(({ breakGlass }) => breakGlass) &&
      `the clock. After ${ANNOTATIONS.allowUntil}, an exception ends only when its object is next written.`,
    settings.some(({ breakGlass }) => breakGlass !== false && breakGlass.maxDuration !== undefined) &&
      "the clock for breakGlass.maxDuration, which counts from the object's last write instead.",
    ...(policy.file.protect ?? []).map(
      (entry) => !isUndated(entry) && `the entry of protect for ${JSON.stringify(entry.match)}, which has a date.`,
    ),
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
