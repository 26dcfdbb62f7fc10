import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import type { Path } from '../files/document.ts';
import { didYouMean } from '../util/nearest.ts';
import { truncate } from '../util/text.ts';
import { parseExpiry } from '../util/time.ts';
import type { Layer, Match, Override, PolicyFile } from './format.ts';
import type { Policy } from './policy.ts';
import { policySchema } from './schema.ts';
import { matchableKinds, workloadProblems } from './workloads.ts';

export interface PolicyProblem {
  readonly path: Path;
  readonly text: string;
}

const TYPE_NAMES: Readonly<Record<string, string>> = {
  array: 'a list',
  boolean: 'true or false',
  integer: 'a whole number',
  object: 'a mapping',
  string: 'text (put it in quotes)',
};

let validator: ValidateFunction | undefined;

function shown(value: unknown): string {
  return truncate(JSON.stringify(value) ?? 'nothing', 60);
}

function mustBe(expected: string, value: unknown): string {
  return `must be ${expected}, not ${shown(value)}`;
}

function describe({ keyword, params, data, parentSchema, message }: ErrorObject): string {
  if (parentSchema?.pattern && parentSchema.title) return mustBe(parentSchema.title, data);
  switch (keyword) {
    case 'additionalProperties': {
      const keys = Object.keys(parentSchema?.properties);
      const hint = didYouMean(params.additionalProperty, keys) || `; the keys here are ${keys.join(', ')}`;
      return `unknown key ${shown(params.additionalProperty)}${hint}`;
    }
    case 'enum': {
      const allowed: string[] = params.allowedValues.filter((value: unknown) => typeof value === 'string');
      const hint = allowed.length > 1 && typeof data === 'string' ? didYouMean(data, allowed) : '';
      return mustBe(`${allowed.length > 1 ? 'one of ' : ''}${allowed.join(', ')}`, data) + hint;
    }
    case 'required':
      return `needs the key "${params.missingProperty}"`;
    case 'type':
      return mustBe(TYPE_NAMES[params.type] ?? params.type, data);
    case 'pattern':
      // Someone may have pasted the secret URL as urlFromEnv, so that value is not repeated.
      return 'must be the name of an environment variable';
    default:
      return `${message}, not ${shown(data)}`;
  }
}

export function schemaProblems(value: unknown): PolicyProblem[] {
  validator ??= new Ajv({ allErrors: true, verbose: true, validateSchema: false }).compile(policySchema());
  if (validator(value)) return [];
  return (validator.errors ?? []).map((error) => {
    const keys = error.instancePath.split('/').slice(1);
    const path = keys.map((key) => (/^\d+$/.test(key) ? Number(key) : key.replaceAll('~1', '/').replaceAll('~0', '~')));
    return {
      path: error.keyword === 'additionalProperties' ? [...path, error.params.additionalProperty] : path,
      text: describe(error),
    };
  });
}

/** `overrides` are those under which the layer's options are judged. */
function* ruleConflicts(layer: Layer, policy: Policy, overrides: readonly Layer[]): Iterable<PolicyProblem> {
  for (const rule of policy.rules.filter(({ id }) => layer.rules?.[id])) {
    const text = rule.conflictIn?.(policy.under(overrides).rule(rule).options);
    if (text) yield { path: ['rules', rule.id], text };
  }
}

function* selectorProblems(match: Match, above: Path): Iterable<PolicyProblem> {
  for (const key of ['namespaceSelector', 'objectSelector'] as const)
    for (const [index, { operator = '', values = [] }] of (match[key]?.matchExpressions ?? []).entries()) {
      const needsValues = operator.endsWith('In');
      const text = `the operator ${operator} ${needsValues ? 'needs' : 'takes no'} values`;
      if (needsValues !== values.length > 0) yield { path: [...above, key, 'matchExpressions', index], text };
    }
}

function* overrideProblems(override: Override, policy: Policy): Iterable<PolicyProblem> {
  const { match, expires } = override;
  if (expires !== undefined && parseExpiry(expires) === undefined)
    yield { path: ['expires'], text: mustBe('a date such as 2027-06-30, or an RFC 3339 time', expires) };
  for (const [index, kind] of (match.kinds ?? []).entries()) {
    const known = matchableKinds(policy.workloads);
    if (known.includes(kind)) continue;
    const text = mustBe('a kind that graceguard checks, or one in workloads', kind) + didYouMean(kind, known);
    yield { path: ['match', 'kinds', index], text };
  }
  yield* selectorProblems(match, ['match']);
  yield* ruleConflicts(override, policy, [override]);
}

/** The errors in one file of a policy that a schema cannot find. */
export function meaningProblems(file: PolicyFile, policy: Policy): PolicyProblem[] {
  const inOverrides = (file.overrides ?? []).flatMap((override, index) =>
    [...overrideProblems(override, policy)].map(({ path, text }) => ({ path: ['overrides', index, ...path], text })),
  );
  return [...ruleConflicts(file, policy, []), ...workloadProblems(file, policy.file), ...inOverrides];
}
