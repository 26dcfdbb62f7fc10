// The mistakes in a custom rule that neither the schema nor the compiler finds.
import { groupOf } from '../kube/kinds.ts';
import { misnamedKind, misnamedResource } from '../rules/custom/built-in-resources.ts';
import { typeNamedBy } from '../rules/custom/lookups.ts';
import { coversResource, isExempt } from '../rules/custom/match.ts';
import type { CustomRuleSpec, LookupSpec, NamedExpression, ResourceRule } from '../rules/custom/spec.ts';
import { RULES } from '../rules/index.ts';
import { below, type PolicyProblem, selectorProblems } from './validate.ts';

/** The API server would refuse these in the webhook's registration. */
function* overlaps(rule: ResourceRule): Iterable<PolicyProblem> {
  for (const key of ['apiGroups', 'apiVersions', 'operations'] as const)
    if (rule[key].includes('*') && rule[key].length > 1) yield { path: [key], text: 'must have nothing beside *' };
  const hides = (wide: string, other: string): boolean =>
    wide !== other && (wide === '*/*' || wide.includes('/') === other.includes('/')) && coversResource(wide, other);
  for (const [index, resource] of rule.resources.entries()) {
    const wide = rule.resources.find((each) => hides(each, resource));
    if (wide) yield { path: ['resources', index], text: `${resource} is already covered by ${wide}` };
  }
}

function* resourceRuleProblems(rule: ResourceRule): Iterable<PolicyProblem> {
  yield* overlaps(rule);
  for (const [index, resource] of rule.resources.entries()) {
    const text = misnamedResource(resource, rule.apiGroups);
    if (text) yield { path: ['resources', index], text };
  }
  for (const [index, group] of rule.apiGroups.entries()) {
    const path = ['apiGroups', index];
    if (/^(v\d\w*|core)$/.test(group)) yield { path, text: `${group} is not an API group; the core group is ""` };
    if (rule.resources.every((resource) => isExempt({ group, resource })))
      yield { path, text: `custom rules never judge ${group || 'Events'}, so that none can stop the cluster` };
  }
}

function* lookupProblems(lookup: LookupSpec): Iterable<PolicyProblem> {
  const type = typeNamedBy(lookup);
  const misnamed = misnamedKind(lookup);
  if (misnamed) yield { path: ['kind'], text: misnamed };
  if (groupOf(type.apiVersion) === '' && type.resource === 'secrets')
    yield { path: ['kind'], text: 'a lookup may not read Secrets, since a message could show their data' };
  const exclusive = [
    ['name', 'nameExpression'],
    ['namespace', 'allNamespaces'],
    ...['name', 'nameExpression'].flatMap((name) =>
      ['labelSelector', 'labelsExpression', 'allNamespaces'].map((key) => [name, key]),
    ),
  ] as [keyof LookupSpec, keyof LookupSpec][];
  for (const [first, second] of exclusive)
    if (lookup[first] && lookup[second]) yield { path: [second], text: `cannot be used with ${first}` };
  if (lookup.namespace && !type.namespaced) yield { path: ['namespace'], text: `${lookup.kind} is not namespaced` };
  yield* selectorProblems(lookup);
}

function repeats(key: string, entries: readonly NamedExpression[] = []): PolicyProblem[] {
  return entries.flatMap(({ name }, index) =>
    entries.findIndex((each) => each.name === name) < index
      ? { path: [key, index, 'name'], text: `${name} is repeated` }
      : [],
  );
}

/** `all` has the custom rules of every file. */
export function* customRuleProblems(spec: CustomRuleSpec, all: readonly CustomRuleSpec[]): Iterable<PolicyProblem> {
  const { id, matchConstraints, lookups = {} } = spec;
  if (RULES.some((rule) => rule.id === id))
    yield { path: ['id'], text: `${id} is a built-in rule. Set its keys under rules` };
  if (all.find((each) => each.id === id) !== spec)
    yield { path: ['id'], text: `${id} is repeated: an earlier custom rule has that id` };
  for (const [index, rule] of matchConstraints.resourceRules.entries())
    yield* below(['matchConstraints', 'resourceRules', index], resourceRuleProblems(rule));
  for (const [index, rule] of (matchConstraints.excludeResourceRules ?? []).entries())
    yield* below(['matchConstraints', 'excludeResourceRules', index], overlaps(rule));
  yield* below(['matchConstraints'], selectorProblems(matchConstraints));
  for (const [key, lookup] of Object.entries(lookups)) yield* below(['lookups', key], lookupProblems(lookup));
  yield* repeats('matchConditions', spec.matchConditions);
  yield* repeats('variables', spec.variables);
}
