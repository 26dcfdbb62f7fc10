// What custom rules add to the validating webhook's registration. The chart builds the same from these texts.
import type { Policy } from '../policy/policy.ts';
import { EXEMPT_GROUPS, isExempt, type Route, routesOf } from '../rules/custom/match.ts';
import type { ResourceRule } from '../rules/custom/spec.ts';
import { uniqueBy } from '../util/collections.ts';
import { unlessThrown } from '../util/errors.ts';

export const CUSTOM_CONDITIONS = {
  /** It goes between the rules, as JSON, and the condition that holds back what no built-in rule needs. */
  anyRule:
    ".exists(r, r.apiGroups.exists(g, g in ['*', request.resource.group]) && " +
    "r.operations.exists(o, o in ['*', request.operation]) && " +
    "r.resources.exists(n, n.split('/')[0] in ['*', request.resource.resource])) || ",
  notExempt: {
    name: 'not-exempt',
    expression:
      `!(request.resource.group in ${JSON.stringify(EXEMPT_GROUPS)}) && ` +
      "!(request.resource.group == '' && request.resource.resource == 'events')",
  },
};

type Routes = Pick<ResourceRule, 'apiGroups' | 'operations' | 'resources'>;

/** A webhook's rule cannot name objects. */
export function customWebhookRules({ file }: Policy): ResourceRule[] {
  const rules = (file.customRules ?? []).flatMap(({ matchConstraints }) => matchConstraints.resourceRules);
  return uniqueBy(
    rules.map(({ resourceNames: _, ...rule }) => rule),
    (rule) => JSON.stringify(rule),
  );
}

/** The condition, widened to let the requests of these rules through. */
export function widened(condition: string, rules: readonly Routes[]): string {
  const routes = rules.map(({ apiGroups, operations, resources }) => ({ apiGroups, operations, resources }));
  return rules.length > 0 ? `${JSON.stringify(routes)}${CUSTOM_CONDITIONS.anyRule}(${condition})` : condition;
}

/** The reverse of `widened`. */
export function unwidened(expression: string): { condition: string; rules: readonly Routes[] } {
  const [json = '', rest] = expression.split(CUSTOM_CONDITIONS.anyRule);
  const rules = rest === undefined ? undefined : unlessThrown((): Routes[] => [...JSON.parse(json)]);
  return rest && rules ? { condition: rest.slice(1, -1), rules } : { condition: expression, rules: [] };
}

export interface CustomRoute extends Route {
  readonly rule: string;
}

/** The kinds of request that must reach the webhook. */
export function customRoutesOf({ file }: Policy): CustomRoute[] {
  return (file.customRules ?? []).flatMap(({ id, matchConstraints }) =>
    routesOf(matchConstraints.resourceRules).flatMap((route) => (isExempt(route) ? [] : { rule: id, ...route })),
  );
}
