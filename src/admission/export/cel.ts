// Writing CEL. Whatever comes from a policy goes through `text`, so it stays text.
import type { LabelSelector } from '../../kube/kinds.ts';
import type { Callers } from '../../policy/format.ts';
import { requirementsOf } from '../../policy/match.ts';

const RESERVED = (
  'as break const continue else false for function if import in let loop namespace null package return true var ' +
  'void while'
).split(' ');

export function text(value: string): string {
  return JSON.stringify(value);
}

export function texts(values: readonly string[]): string {
  return `[${values.map(text).join(', ')}]`;
}

function joined(operator: string, neutral: string, parts: readonly (string | false | undefined)[]): string {
  const kept = parts.filter((part) => part && part !== neutral);
  return kept.length > 1 ? `(${kept.join(` ${operator} `)})` : kept[0] || neutral;
}

export function all(...parts: readonly (string | false | undefined)[]): string {
  return joined('&&', 'true', parts);
}

export function any(...parts: readonly (string | false | undefined)[]): string {
  return joined('||', 'false', parts);
}

/** What is at a dotted path, or `fallback`. Reading a key that is absent is an error, and an error skips the policy. */
export function at(root: string, path: string, fallback: string): string {
  const steps = path
    .split('.')
    .map((key) => (/^[a-z]\w*$/i.test(key) && !RESERVED.includes(key) ? `.?${key}` : `[?${text(key)}]`));
  return `dyn(${root})${steps.join('')}.orValue(${fallback})`;
}

/** Names in which `*` stands for any run of characters. */
export function isAmong(value: string, patterns: readonly string[]): string {
  const exact = patterns.filter((pattern) => !pattern.includes('*'));
  const wild = patterns
    .filter((pattern) => pattern.includes('*'))
    .map((pattern) => pattern.replace(/[\\^$.|?+()[\]{}]/g, '\\$&').replaceAll('*', '.*'));
  return any(
    exact.length > 0 && `${value} in ${texts(exact)}`,
    wild.length > 0 && `${value}.matches(${text(`(?s)^(${wild.join('|')})$`)})`,
  );
}

export function isCaller({ users = [], groups = [] }: Callers): string {
  const inGroup = `${at('request', 'userInfo.groups', '[]')}.exists(g, ${isAmong('g', groups)})`;
  return any(isAmong('request.userInfo.username', users), groups.length > 0 && inGroup);
}

export function isSelected(labels: string, selector: LabelSelector): string {
  return all(
    ...requirementsOf(selector).map(({ key = '', operator = '', values = [] }) => {
      const has = `${text(key)} in ${labels}`;
      const test = operator.endsWith('In') ? `(${has} && ${labels}[${text(key)}] in ${texts(values)})` : `(${has})`;
      return operator === 'NotIn' || operator === 'DoesNotExist' ? `!${test}` : test;
    }),
  );
}

/** Stands for a CEL variable or number in a text that is given to `sentence`. A command needs no quotes for it. */
export function slot(variable: string): string {
  return `%${variable}%`;
}

/** The CEL that gives this text with its slots filled in. So the export can use the rules' own words. */
export function sentence(words: string): string {
  const parts = words.split(/%([\w.]+)%/).map((part, index) => part && (index % 2 ? `string(${part})` : text(part)));
  return parts.filter(Boolean).join(' + ') || '""';
}

export function either(test: string, yes: string, no: string): string {
  return `(${test} ? ${sentence(yes)} : ${sentence(no)})`;
}
