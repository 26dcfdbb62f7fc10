import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import type { Path } from '../files/document.ts';
import type { LabelSelector } from '../kube/kinds.ts';
import { isPluralOf } from '../rules/custom/match.ts';
import { didYouMean } from '../util/nearest.ts';
import { truncate } from '../util/text.ts';
import { parseDuration, parseExpiry } from '../util/time.ts';
import type { Layer, Override, PolicyFile, ProtectEntry } from './format.ts';
import type { Policy } from './policy.ts';
import { parseStart } from './protect.ts';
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

/** Keys of a ValidatingAdmissionPolicy or its binding that a custom rule cannot have, and what to do instead. */
const UNSUPPORTED = new Map([
  ['paramKind', 'put the values in variables, or read their object in lookups'],
  ['auditAnnotations', 'each finding is already an audit annotation'],
  ['validationActions', 'set action'],
]);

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
      const instead = UNSUPPORTED.get(params.additionalProperty);
      if (instead) return `not supported; ${instead}`;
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
      return mustBe(
        [params.type]
          .flat()
          .map((type) => TYPE_NAMES[type] ?? type)
          .join(', or '),
        data,
      );
    case 'pattern':
      // Someone may have pasted the secret URL as urlFromEnv, so that value is not repeated.
      return 'must be the name of an environment variable';
    default:
      return `${message}, not ${shown(data)}`;
  }
}

function problemOf(error: ErrorObject): PolicyProblem {
  const keys = error.instancePath.split('/').slice(1);
  const path = keys.map((key) => (/^\d+$/.test(key) ? Number(key) : key.replaceAll('~1', '/').replaceAll('~0', '~')));
  const key: string | undefined = error.params.additionalProperty ?? error.propertyName;
  return { path: key === undefined ? path : [...path, key], text: describe(error) };
}

/** What is wrong with a value, by a JSON Schema that is compiled on first use. */
export function problemsBy(schema: () => object): (value: unknown) => PolicyProblem[] {
  let validator: ValidateFunction | undefined;
  return (value) => {
    validator ??= new Ajv({ allErrors: true, verbose: true, validateSchema: false, allowUnionTypes: true }).compile(
      schema(),
    );
    validator(value);
    // A bad name gives two errors, and this one says less.
    return (validator.errors ?? []).filter(({ keyword }) => keyword !== 'propertyNames').map(problemOf);
  };
}

export function below(above: Path, problems: Iterable<PolicyProblem>): PolicyProblem[] {
  return [...problems].map(({ path, text }) => ({ path: [...above, ...path], text }));
}

/** `overrides` are those under which the layer's options are judged. */
function* layerProblems(layer: Layer, policy: Policy, overrides: readonly Layer[]): Iterable<PolicyProblem> {
  if (typeof layer.breakGlass === 'object' && parseDuration(layer.breakGlass.maxDuration) === 0)
    yield {
      path: ['breakGlass', 'maxDuration'],
      text: 'must be above 0. To turn break glass off, set breakGlass: false',
    };
  for (const rule of policy.rules.filter(({ id }) => layer.rules?.[id])) {
    const text = rule.conflictIn?.(policy.under(overrides).rule(rule).options);
    if (text) yield { path: ['rules', rule.id], text };
  }
}

const A_DATE = 'a date such as 2027-06-30, or an RFC 3339 time';

export function* selectorProblems(section: object): Iterable<PolicyProblem> {
  for (const [key, selector] of Object.entries(section).filter(([name]) => name.endsWith('Selector')))
    for (const [index, { operator = '', values = [] }] of (
      (selector as LabelSelector).matchExpressions ?? []
    ).entries()) {
      const needsValues = operator.endsWith('In');
      const text = `the operator ${operator} ${needsValues ? 'needs' : 'takes no'} values`;
      if (needsValues !== values.length > 0) yield { path: [key, 'matchExpressions', index], text };
    }
}

/** `problemWith` is asked about each kind that graceguard does not know. */
function* entryProblems(
  { match, expires }: Override | ProtectEntry,
  policy: Policy,
  problemWith: (kind: string, hint: string) => string | false,
): Iterable<PolicyProblem> {
  if (expires !== undefined && parseExpiry(expires) === undefined)
    yield { path: ['expires'], text: mustBe(A_DATE, expires) };
  for (const [index, kind] of (match.kinds ?? []).entries()) {
    const known = matchableKinds(policy.workloads);
    const text = !known.includes(kind) && problemWith(kind, didYouMean(kind, known));
    if (text) yield { path: ['match', 'kinds', index], text };
  }
  yield* below(['match'], selectorProblems(match));
}

function* overrideProblems(override: Override, policy: Policy): Iterable<PolicyProblem> {
  const expected = 'a kind that graceguard checks, or one in workloads';
  const resources = (policy.file.customRules ?? []).flatMap(({ matchConstraints }) =>
    matchConstraints.resourceRules.flatMap((rule) => rule.resources.map((resource) => resource.replace(/\/.*/, ''))),
  );
  const isCustom = (kind: string): boolean =>
    resources.some((resource) => resource === '*' || isPluralOf(kind, resource));
  yield* entryProblems(override, policy, (kind, hint) => !isCustom(kind) && mustBe(expected, kind) + hint);
  yield* layerProblems(override, policy, [override]);
}

function* protectProblems(entry: ProtectEntry, policy: Policy): Iterable<PolicyProblem> {
  // A misspelt kind would protect nothing, so one that is close to a known kind must give its group.
  yield* entryProblems(entry, policy, (kind, hint) => {
    const [name, group] = /^([A-Z][A-Za-z0-9]*)(\.[a-z0-9.-]+)?$/.exec(kind)?.slice(1) ?? [];
    const isMeant = name && (group || (!hint && /[a-z]/.test(name)));
    return !isMeant && mustBe('a kind, or a custom kind with its group, such as Kafka.kafka.strimzi.io', kind) + hint;
  });
  if (entry.starts === undefined) return;
  const start = parseStart(entry.starts);
  if (start === undefined) yield { path: ['starts'], text: mustBe(A_DATE, entry.starts) };
  else if (start >= (parseExpiry(entry.expires) ?? Number.POSITIVE_INFINITY))
    yield { path: ['expires'], text: mustBe(`after starts (${entry.starts})`, entry.expires) };
}

/** The errors in one file of a policy that a schema cannot find. */
export function meaningProblems(file: PolicyFile, policy: Policy): PolicyProblem[] {
  return [
    ...layerProblems(file, policy, []),
    ...workloadProblems(file, policy.file),
    ...(file.protect ?? []).flatMap((entry, index) => below(['protect', index], protectProblems(entry, policy))),
    ...(file.overrides ?? []).flatMap((entry, index) => below(['overrides', index], overrideProblems(entry, policy))),
  ];
}
