import { LRUCache } from 'lru-cache';
import { dotted, type SourceDocument } from '../files/document.ts';
import { parseDocuments } from '../files/parse.ts';
import { filesUnder, isFolder } from '../files/sources.ts';
import { MEBIBYTE, readTextSync } from '../files/text.ts';
import type { compileRule } from '../rules/custom/compile.ts';
import type { CustomRuleSpec } from '../rules/custom/spec.ts';
import type { Mode } from '../rules/finding.ts';
import { UserError } from '../util/errors.ts';
import { isRecord, valueAt } from '../util/prune.ts';
import { customRuleProblems } from './custom-rules.ts';
import { ADDED_LISTS, type Callers, merge, type PolicyFile } from './format.ts';
import { Policy } from './policy.ts';
import { policySchema } from './schema.ts';
import { sharedKeysOf } from './shared-keys.ts';
import { below, meaningProblems, type PolicyProblem, problemsBy } from './validate.ts';

const MAX_POLICY_BYTES = 4 * MEBIBYTE;
const MAX_PROBLEMS = 20;

interface PolicyText {
  readonly file: string;
  readonly text: string;
}

/** One document of a policy. */
type Part = SourceDocument & { readonly file: string };

/** Whether a file in a policy folder, or a key of its ConfigMap, is part of the policy. */
export function isPolicyFile(file: string): boolean {
  return /\.(ya?ml|json)$/i.test(file) && !/(\.schema\.json|(^|[\\/])kustomization\.ya?ml)$/.test(file);
}

export function readPolicyTexts(path: string): PolicyText[] {
  const files = isFolder(path) ? filesUnder(path).filter(isPolicyFile) : [path];
  return files.map((file) => ({ file, text: readTextSync(file) }));
}

const MAY_BE_EMPTY = [
  /^(rules(\.[^.]+)?|overrides|workloads|protect|customRules|reason)$/,
  /^(automation(\.(users|groups))?|watchdog(\.(notify|resolve))?)$/,
  /^customRules\.(matchConditions|lookups|variables)$/,
];

/** A section whose entries are all commented out is null, and a bare `off` is false in YAML 1.1 and after Helm. */
function tidy(value: unknown, path = ''): unknown {
  if (value === false && /^(rules\.[^.]+|customRules)\.action$/.test(path)) return 'off';
  if (Array.isArray(value)) return value.map((item) => tidy(item, path === 'overrides' ? '' : path));
  if (!isRecord(value) || path.split('.').length > 2) return value;
  const entries = Object.entries(value).flatMap(([key, item]) => {
    const below = path ? `${path}.${key}` : key;
    return item === null && MAY_BE_EMPTY.some((pattern) => pattern.test(below)) ? [] : [[key, tidy(item, below)]];
  });
  return Object.fromEntries(entries);
}

/** Throws with the file, line and cause of each problem. `whole` names a document, for a problem that has no path. */
export function failOn(
  parts: readonly Part[],
  problemsIn: (value: unknown) => PolicyProblem[],
  whole = 'the policy',
): void {
  const lines = parts.flatMap(({ file, lineOf, value }) =>
    problemsIn(value)
      .map(({ path, text }) => ({ line: lineOf(path), text: `${dotted(path) || whole}: ${text}` }))
      .sort((a, b) => a.line - b.line)
      .map(({ line, text }) => `${file}:${line}: ${text}`),
  );
  if (lines.length === 0) return;
  const rest = lines.length > MAX_PROBLEMS ? [`and ${lines.length - MAX_PROBLEMS} more problems`] : [];
  throw new UserError([...lines.slice(0, MAX_PROBLEMS), ...rest].join('\n'));
}

/** Later files win key by key, but lists of entries and the callers in `automation` add up. */
function combine(base: PolicyFile, next: PolicyFile): PolicyFile {
  const both = (key: keyof Callers): string[] => [...(base.automation?.[key] ?? []), ...(next.automation?.[key] ?? [])];
  const lists = ADDED_LISTS.map((key) => [key, [...(base[key] ?? []), ...(next[key] ?? [])]] as const);
  const automation = { users: both('users'), groups: both('groups') };
  return {
    ...merge(base, next),
    automation,
    overrides: [],
    ...Object.fromEntries(lists.filter(([, list]) => list.length > 0)),
  };
}

/** Compiling a schema is slow, and it changes only with the ids of the custom rules. */
const validators = new LRUCache<string, ReturnType<typeof problemsBy>>({
  max: 2,
  memoMethod: (ids) => problemsBy(() => policySchema(JSON.parse(ids))),
});

/** CEL is loaded only for a policy that needs it. */
async function compileAll(
  specs: readonly CustomRuleSpec[],
): Promise<Map<CustomRuleSpec, ReturnType<typeof compileRule>>> {
  if (specs.length === 0) return new Map();
  const compiler = await import('../rules/custom/compile.ts');
  return new Map(specs.map((spec) => [spec, compiler.compileRule(spec)]));
}

export async function parsePolicy(texts: readonly PolicyText[], label: string, mode?: Mode): Promise<Policy> {
  const parts = texts.flatMap(({ file, text }): Part[] => {
    if (text.length > MAX_POLICY_BYTES)
      throw new UserError(`${file} is over the limit of ${MAX_POLICY_BYTES / MEBIBYTE} MiB for a policy.`);
    // A file that is being written is empty for a moment, and must not reset its settings to the defaults.
    if (text === '') throw new UserError(`${file}:1: the file is empty.`);
    return [...parseDocuments(text, file, { strict: true })]
      .filter(({ value }) => valueAt(value, 'kind') !== 'PolicyTest')
      .map(({ value, lineOf }) => ({ file, lineOf, value: tidy(value) }));
  });
  if (parts.length === 0)
    throw new UserError(
      `${label} has no policy. A policy starts with "apiVersion: graceguard.dev/v1" and "kind: Policy".`,
    );
  const ids = parts.flatMap(({ value }) => valueAt(value, 'customRules') ?? []).map((rule) => valueAt(rule, 'id'));
  failOn(parts, validators.memo(JSON.stringify(ids.filter((id) => typeof id === 'string'))));
  const whole = parts.reduce<PolicyFile>((base, { value }) => combine(base, value as PolicyFile), {});
  const compiled = await compileAll(whole.customRules ?? []);
  const policy = new Policy(
    whole,
    mode,
    sharedKeysOf(parts),
    [...compiled.values()].map(({ rule }) => rule),
  );
  const inCustomRules = ({ customRules = [] }: PolicyFile): PolicyProblem[] =>
    customRules.flatMap((spec, index) =>
      below(
        ['customRules', index],
        [...customRuleProblems(spec, whole.customRules ?? []), ...(compiled.get(spec)?.problems ?? [])],
      ),
    );
  failOn(parts, (value) => [...meaningProblems(value as PolicyFile, policy), ...inCustomRules(value as PolicyFile)]);
  return policy;
}

export function loadPolicy(path: string, mode?: Mode): Promise<Policy> {
  return parsePolicy(readPolicyTexts(path), path, mode);
}
