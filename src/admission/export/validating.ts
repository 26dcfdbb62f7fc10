// One rule as ValidatingAdmissionPolicies. A binding has only one action, so denials and warnings get a policy each.
import { ANNOTATIONS } from '../../kube/names.ts';
import type { Policy } from '../../policy/policy.ts';
import { ACTIONS, MODES } from '../../rules/finding.ts';
import { type Rule, watchedRequests } from '../../rules/rule.ts';
import { NOT_THE_CONTROL_PLANE, skipping, webhookRules } from '../registration.ts';
import { all, any, either, isCaller, sentence, slot, texts } from './cel.ts';
import { type CelCheck, prefixOf, type Verdict } from './check.ts';
import { CelScope, NAMESPACE, type Setting, SLOTS } from './scope.ts';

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

export function withBinding(
  type: 'Validating' | 'Mutating',
  version: string,
  name: string,
  { spec, binding }: { spec: object; binding?: object },
): object[] {
  const apiVersion = `admissionregistration.k8s.io/${version}`;
  const metadata = { name: `graceguard-${name}`, labels: LABELS };
  return [
    { apiVersion, kind: `${type}AdmissionPolicy`, metadata, spec },
    { apiVersion, kind: `${type}AdmissionPolicyBinding`, metadata, spec: { policyName: metadata.name, ...binding } },
  ];
}

function actionOf(rule: Rule): Setting {
  return {
    isSetBy: ({ rules }) => rules?.[rule.id]?.action,
    valueIn: (settings) => ACTIONS.indexOf(settings.rule(rule).action),
    lax: 'min',
  };
}

function honoursAllow(scope: CelScope): string {
  const setting: Setting = {
    isSetBy: (layer) => layer.breakGlass,
    valueIn: (settings) => Number(settings.breakGlass),
    lax: 'max',
  };
  return `${scope.setting('breakGlass', setting)} == 1`;
}

/** The same steps as in lower.ts, before the mode. */
function enforcedLevel(scope: CelScope, rule: Rule, { fires, mild }: Verdict): { level: string; excused: string } {
  const prefix = prefixOf(rule);
  const denies = scope.setting(`${prefix}Automation`, {
    isSetBy: ({ rules }) => rules?.[rule.id]?.denyAutomation,
    valueIn: (settings) => Number(settings.rule(rule).denyAutomation),
    lax: 'min',
  });
  const spared = denies !== '1' && all(`${denies} == 0`, isCaller(scope.policy.automation));
  const excused = scope.define(`${prefix}Excused`, all(honoursAllow(scope), scope.isExcused(rule.id)));
  const ceilings = [
    scope.setting(`${prefix}Action`, actionOf(rule)),
    `${any(spared, mild)} ? ${WARN} : ${DENY}`,
    `${excused} ? ${AUDIT} : ${DENY}`,
  ];
  return { level: scope.define(`${prefix}Level`, `${fires} ? [${ceilings.join(', ')}].min() : 0`), excused };
}

/** The shell supplies the date, since CEL has no clock. The exception lasts through that day. */
function breakGlassHint(scope: CelScope, { id }: Rule): string {
  const { allow, allowUntil } = ANNOTATIONS;
  const annotate = [
    either(`${NAMESPACE} == ""`, '', `-n ${SLOTS.namespace} `),
    '"annotate --overwrite " + request.resource.resource',
    either('request.resource.group == ""', '', `.${slot('request.resource.group')}`),
    sentence(` ${SLOTS.name} ${allow}=${id} ${allowUntil}=$(date -u +%F)`),
  ].join(' + ');
  const add = sentence(` To go ahead anyway, add the annotation ${allow}: ${id}, and a date in ${allowUntil}`);
  const hint = `request.operation == "CREATE" ? ${add} : " # Or, to go ahead anyway: kubectl " + ${annotate}`;
  return `(!(${honoursAllow(scope)}) ? "" : ${hint})`;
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
  const own = enforcedLevel(scope, rule, verdict).level;
  const other = yieldsTo && enforcedLevel(scope, yieldsTo.rule, yieldsTo.verdict(scope));
  const yields = other ? `${other.level} > 0 && (${other.excused} || ${other.level} >= ${own}) ? 0 : ` : '';
  const level = scope.define('level', `${yields}[${own}, ${scope.setting('mode', MODE)}].min()`);
  const message = scope.define('message', `"[${rule.id}] " + ${verdict.message}`);
  const denial = `${message} + ${breakGlassHint(scope, rule)}`;
  const highest = (setting: Setting): number =>
    Math.max(...scope.everySettings.map((each) => Number(setting.valueIn(each))));
  const reach = Math.min(highest(MODE), highest(actionOf(rule)), verdict.mild === 'true' ? WARN : DENY);

  const pair = (action: 'Deny' | 'Warn', says: object): object[] => {
    const resourceRules = webhookRules(watchedRequests([{ ...rule, triggers: check.triggers ?? rule.triggers }]));
    const spec = {
      failurePolicy: 'Ignore',
      matchConstraints: { resourceRules, ...skipping(skipNamespaces) },
      matchConditions: [{ name: 'could-fire', expression: all(verdict.when, NOT_THE_CONTROL_PLANE) }],
      variables: scope.variables,
      ...says,
    };
    const binding = { validationActions: [action] };
    return withBinding('Validating', 'v1', `${rule.id}-${action.toLowerCase()}`, { spec, binding });
  };
  const unless = (at: number, messageExpression: string): object[] => [
    {
      expression: `${level} != ${at}`,
      messageExpression,
      message: `[${rule.id}] ${rule.summary}`,
      reason: 'Forbidden',
    },
  ];
  const auditAnnotations = [
    { key: rule.id, valueExpression: `${level} > 0 ? string(${texts(ACTIONS)}[${level}] + ": " + ${message}) : ""` },
  ];
  return [
    ...(reach >= DENY ? pair('Deny', { validations: unless(DENY, denial) }) : []),
    ...(reach >= AUDIT ? pair('Warn', { validations: unless(WARN, message), auditAnnotations }) : []),
  ];
}
