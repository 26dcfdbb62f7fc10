import { dotted, type SourceDocument } from '../files/document.ts';
import { parseDocuments } from '../files/parse.ts';
import { filesUnder, isFolder } from '../files/sources.ts';
import { MEBIBYTE, readTextSync } from '../files/text.ts';
import type { Mode } from '../rules/finding.ts';
import { UserError } from '../util/errors.ts';
import { isRecord } from '../util/prune.ts';
import { type Callers, merge, type PolicyFile } from './format.ts';
import { Policy } from './policy.ts';
import { sharedKeysOf } from './shared-keys.ts';
import { meaningProblems, type PolicyProblem, schemaProblems } from './validate.ts';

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

const MAY_BE_EMPTY =
  /^(rules(\.[^.]+)?|overrides|workloads|reason|automation(\.(users|groups))?|watchdog(\.(notify|resolve))?)$/;

/** A section whose entries are all commented out is null, and a bare `off` is false in YAML 1.1 and after Helm. */
function tidy(value: unknown, path = ''): unknown {
  if (value === false && /^rules\.[^.]+\.action$/.test(path)) return 'off';
  if (Array.isArray(value)) return path === 'overrides' ? value.map((item) => tidy(item)) : value;
  if (!isRecord(value) || path.split('.').length > 2) return value;
  const entries = Object.entries(value).flatMap(([key, item]) => {
    const below = path ? `${path}.${key}` : key;
    return item === null && MAY_BE_EMPTY.test(below) ? [] : [[key, tidy(item, below)]];
  });
  return Object.fromEntries(entries);
}

function failOn(parts: readonly Part[], problemsIn: (value: unknown) => PolicyProblem[]): void {
  const lines = parts.flatMap(({ file, lineOf, value }) =>
    problemsIn(value)
      .map(({ path, text }) => ({ line: lineOf(path), text: `${dotted(path) || 'the policy'}: ${text}` }))
      .sort((a, b) => a.line - b.line)
      .map(({ line, text }) => `${file}:${line}: ${text}`),
  );
  if (lines.length === 0) return;
  const rest = lines.length > MAX_PROBLEMS ? [`and ${lines.length - MAX_PROBLEMS} more problems`] : [];
  throw new UserError([...lines.slice(0, MAX_PROBLEMS), ...rest].join('\n'));
}

/** Later files win key by key. Overrides, workloads and automation add up, so no team's file drops another's. */
function combine(base: PolicyFile, next: PolicyFile): PolicyFile {
  const both = (key: keyof Callers): string[] => [...(base.automation?.[key] ?? []), ...(next.automation?.[key] ?? [])];
  const overrides = [...(base.overrides ?? []), ...(next.overrides ?? [])];
  const workloads = [...(base.workloads ?? []), ...(next.workloads ?? [])];
  const automation = { users: both('users'), groups: both('groups') };
  return { ...merge(base, next), automation, overrides, ...(workloads.length > 0 && { workloads }) };
}

export async function parsePolicy(texts: readonly PolicyText[], label: string, mode?: Mode): Promise<Policy> {
  const parts = texts.flatMap(({ file, text }): Part[] => {
    if (text.length > MAX_POLICY_BYTES)
      throw new UserError(`${file} is over the limit of ${MAX_POLICY_BYTES / MEBIBYTE} MiB for a policy.`);
    // A file that is being written is empty for a moment, and must not reset its settings to the defaults.
    if (text === '') throw new UserError(`${file}:1: the file is empty.`);
    return [...parseDocuments(text, file, { strict: true })].map(({ value, lineOf }) => ({
      file,
      lineOf,
      value: tidy(value),
    }));
  });
  if (parts.length === 0)
    throw new UserError(
      `${label} has no policy. A policy starts with "apiVersion: graceguard.dev/v1" and "kind: Policy".`,
    );
  failOn(parts, schemaProblems);
  const whole = parts.reduce<PolicyFile>((base, { value }) => combine(base, value as PolicyFile), {});
  const policy = new Policy(whole, mode, sharedKeysOf(parts));
  failOn(parts, (value) => meaningProblems(value as PolicyFile, policy));
  return policy;
}

export function loadPolicy(path: string, mode?: Mode): Promise<Policy> {
  return parsePolicy(readPolicyTexts(path), path, mode);
}
