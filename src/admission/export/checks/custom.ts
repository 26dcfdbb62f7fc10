// A custom rule, with its own expressions as variables beside those that decide its action.
import { EXEMPT_GROUPS, SYSTEM_CALLERS, sparesKubeSystem } from '../../../rules/custom/match.ts';
import type { CustomRule, Rule } from '../../../rules/rule.ts';
import { unique } from '../../../util/collections.ts';
import { any, text } from '../cel.ts';
import { type CelCheck, NAME, NAMESPACE } from '../scope.ts';

/** Keeps the rule's variables apart from ours. */
const OWN = 'custom_variable_';

const IS_NAMESPACED = `${NAMESPACE} != "" && request.kind.kind != "Namespace"`;

const EXEMPT = [
  { apiGroups: EXEMPT_GROUPS, apiVersions: ['*'], operations: ['*'], resources: ['*/*'] },
  { apiGroups: [''], apiVersions: ['*'], operations: ['*'], resources: ['events'] },
];

/** The variables that it uses and the API server lacks. */
export function ourVariablesIn({ uses }: CustomRule): string[] {
  return unique(uses.flatMap(({ name }) => /^(now|impact|lookups)\b/.exec(name)?.[0] ?? []));
}

function oneLine(words: string): string {
  return words.replace(/\s+/g, ' ').trim();
}

function renamed(expression: string, { uses }: CustomRule): string {
  const places = uses.filter(({ name, source }) => source === expression && name.startsWith('variables.'));
  const offsets = unique(places.map(({ offset }) => offset)).sort((a, b) => b - a);
  return offsets.reduce((result, offset) => result.slice(0, offset) + OWN + result.slice(offset), expression);
}

export function customCheck(rule: Rule, custom: CustomRule): CelCheck {
  const { matchConstraints, matchConditions = [], variables = [], validations, fix } = custom;
  const { excludeResourceRules = [] } = matchConstraints;
  // The API server insists on a result that it knows to be a bool. The expression may end in a comment.
  const conditions = matchConditions.map(({ expression }, index) => ({
    name: `own-${index}`,
    expression: `true && (${expression}\n)`,
  }));
  return {
    rule,
    constraints: { ...matchConstraints, excludeResourceRules: [...excludeResourceRules, ...EXEMPT] },
    conditions,
    verdict(scope) {
      const define = (name: string, expression: string): string => scope.define(name, renamed(expression, custom));
      for (const { name, expression } of variables) define(OWN + name, expression);
      const subject = `request.kind.kind + " " + (${IS_NAMESPACED} ? ${NAMESPACE} + "/" : "") + ${NAME} + ": "`;
      const cases = validations.map(({ expression, messageExpression, message, reason }, index) => {
        const fallback = oneLine(message?.trim() || `failed expression: ${expression}`);
        const said = messageExpression ? `string(${define(`message${index}`, messageExpression)})` : text(fallback);
        const holds = define(`holds${index}`, expression);
        return { holds, message: `${subject} + ${said} + ${text(fix ? ` ${oneLine(fix)}` : '')}`, fallback, reason };
      });
      return {
        when: `!request.userInfo.username.matches(${text(SYSTEM_CALLERS)})`,
        fires: any(...cases.map(({ holds }) => `!${holds}`)),
        mild: sparesKubeSystem(matchConstraints) ? `${NAMESPACE} == "kube-system" && ${IS_NAMESPACED}` : 'false',
        message: `(${cases.map(({ holds, message }) => `!${holds} ? ${message} : `).join('')}"")`,
        cases,
      };
    },
  };
}
