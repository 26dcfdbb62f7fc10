// One rule as ValidatingAdmissionPolicies. A binding has only one action, so denials and warnings get a policy each.
import type { Policy } from '../../policy/policy.ts';
import type { Settings } from '../../policy/settings.ts';
import { ACTIONS, MODES } from '../../rules/finding.ts';
import { type Rule, watchedRequests } from '../../rules/rule.ts';
import { NOT_THE_CONTROL_PLANE, skipping, webhookRules } from '../registration.ts';
import { all, any, isCaller, texts } from './cel.ts';
import { auditMarks, contactEnding, denialEnding, isExcused } from './exceptions.ts';
import { type CelCheck, CelScope, prefixOf, type Setting, type Verdict } from './scope.ts';

/** So that `kubectl apply --prune` finds a policy that a later export no longer has. */
export const LABELS = { 'app.kubernetes.io/name': 'graceguard', 'app.kubernetes.io/component': 'admission-policy' };

/** An action's level is its place in ACTIONS. */
const [AUDIT, WARN, DENY] = [1, 2, 3];

/** As the highest level that the mode lets stand. */
export const MODE: Setting = {
  isSetBy: ({ mode }) => mode,
  valueIn: ({ mode }) => MODES.indexOf(mode) + AUDIT,
  lax: 'min',
};

export interface Export {
  readonly policy: Policy;
  readonly now: number;
  readonly skipNamespaces: readonly string[];
}

/** A policy with no action is a mutating one. */
export function withBinding(version: string, name: string, spec: object, action?: 'Deny' | 'Warn'): object[] {
  const kind = `${action ? 'Validating' : 'Mutating'}AdmissionPolicy`;
  const apiVersion = `admissionregistration.k8s.io/${version}`;
  const metadata = { name: `graceguard-${name}`, labels: LABELS };
  return [
    { apiVersion, kind, metadata, spec },
    {
      apiVersion,
      kind: `${kind}Binding`,
      metadata,
      spec: { policyName: metadata.name, validationActions: action && [action] },
    },
  ];
}

/** The same steps as in lower.ts, before the mode. */
function enforcedLevel(scope: CelScope, rule: Rule, { fires, mild }: Verdict): { level: string; excused: string } {
  const prefix = prefixOf(rule);
  const denies = scope.option(rule, 'denyAutomation', 'min');
  const spared = denies !== '1' && all(`${denies} == 0`, isCaller(scope.policy.automation));
  const excused = scope.define(`${prefix}Excused`, isExcused(scope, rule.id));
  const ceilings = [
    scope.option(rule, 'action', 'min', (action) => ACTIONS.indexOf(action)),
    `${any(spared, mild)} ? ${WARN} : ${DENY}`,
    `${excused} ? ${AUDIT} : ${DENY}`,
  ];
  return { level: scope.define(`${prefix}Level`, `${fires} ? [${ceilings.join(', ')}].min() : 0`), excused };
}

/** `yieldsTo` is the check of the rule that this one's gives way to. */
export function validatingPolicies(
  check: CelCheck,
  yieldsTo: CelCheck | undefined,
  { policy, now, skipNamespaces }: Export,
): object[] {
  const rule = policy.rules.find(({ id }) => id === check.rule.id) as Rule;
  const scope = new CelScope(policy, now);
  const verdict = check.verdict(scope);
  const { level: own, excused } = enforcedLevel(scope, rule, verdict);
  const other = yieldsTo && enforcedLevel(scope, yieldsTo.rule, yieldsTo.verdict(scope));
  const yields = other ? `${other.level} > 0 && (${other.excused} || ${other.level} >= ${own}) ? 0 : ` : '';
  const level = scope.define('level', `${yields}[${own}, ${scope.setting('mode', MODE)}].min()`);
  const message = scope.define('message', `"[${rule.id}] " + ${verdict.message}`);
  const ending = denialEnding(scope, rule.id);
  const highest = (levelIn: (settings: Settings) => unknown): number =>
    Math.max(...scope.everySettings().map(levelIn).map(Number));
  const action = highest((settings) => ACTIONS.indexOf(settings.rule(rule).action));
  const reach = Math.min(highest(MODE.valueIn), action, verdict.mild === 'true' ? WARN : DENY);

  const resourceRules = webhookRules(watchedRequests([{ ...rule, triggers: check.triggers ?? rule.triggers }]));
  const validations = (at: number, after: string): object[] => {
    const validation = (expression: string, said: string, fallback: string, reason = 'Forbidden'): object => ({
      expression,
      messageExpression: said + after,
      message: `[${rule.id}] ${fallback}${at === DENY ? contactEnding(policy.base) : ''}`,
      reason,
    });
    return (
      verdict.cases?.map((each) =>
        validation(
          `${level} != ${at} || ${each.holds}`,
          `"[${rule.id}] " + ${each.message}`,
          each.fallback,
          each.reason,
        ),
      ) ?? [validation(`${level} != ${at}`, message, rule.summary)]
    );
  };
  const { constraints = { resourceRules }, conditions = [] } = check;
  const pair = (action: 'Deny' | 'Warn', says: object): object[] => {
    const spec = {
      failurePolicy: 'Ignore',
      matchConstraints: { ...constraints, ...skipping(skipNamespaces, check.constraints?.namespaceSelector) },
      matchConditions: [{ name: 'could-fire', expression: all(verdict.when, NOT_THE_CONTROL_PLANE) }, ...conditions],
      variables: scope.variables,
      ...says,
    };
    return withBinding('v1', `${rule.id}-${action.toLowerCase()}`, spec, action);
  };
  const marks = auditMarks(scope, `${texts(ACTIONS)}[${own}]`, excused);
  const valueExpression = `${level} > 0 ? string(${texts(ACTIONS)}[${level}] + ": " + ${message} + ${marks}) : ""`;
  return [
    ...(reach >= DENY ? pair('Deny', { validations: validations(DENY, ` + ${ending}`) }) : []),
    ...(reach >= AUDIT
      ? pair('Warn', { validations: validations(WARN, ''), auditAnnotations: [{ key: rule.id, valueExpression }] })
      : []),
  ];
}
