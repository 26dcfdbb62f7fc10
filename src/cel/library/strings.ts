// Strings. CEL counts code points, where JavaScript counts UTF-16 units.
import { spend, spendOnLength } from '../cost.ts';
import { fail, itemsOf, type Value } from '../values.ts';
import type { Library } from './overload.ts';

const ESCAPES = new Map([...'\x07\b\f\n\r\t\v\\"'].map((character, index) => [character, `\\${'abfnrtv\\"'[index]}`]));

function codePoints(text: string): string | string[] {
  if (!/[\ud800-\udfff]/.test(text)) return text;
  spend(2 * text.length);
  return [...text];
}

function position(index: bigint, length: number): number {
  return index >= 0 && index <= length ? Number(index) : fail(`index out of range: ${index}`);
}

function substring(text: string, start: bigint, end?: bigint): string {
  const points = codePoints(text);
  const [from, to] = [position(start, points.length), end === undefined ? points.length : position(end, points.length)];
  const part = from <= to ? points.slice(from, to) : fail('the start of a substring is after its end');
  return typeof part === 'string' ? part : part.join('');
}

/** At worst, a search compares all of the part at each place. */
function spendOnSearch(text: string, part: string): void {
  spendOnLength((text.length * part.length) / 8);
}

function search(method: 'indexOf' | 'lastIndexOf', text: string, part: string, from?: bigint): number {
  spendOnSearch(text, part);
  const unit = text[method](part, from === undefined ? undefined : substring(text, 0n, from).length);
  return unit < 0 ? unit : codePoints(text.slice(0, unit)).length;
}

/** At most `limit` parts, the last with all the rest. A negative limit is none. */
function split(text: string, separator: string, limit = -1n): string[] {
  spendOnSearch(text, separator);
  spend(separator ? text.length / 2 : 2 * text.length);
  const parts = separator ? text.split(separator) : [...text];
  if (limit < 0 || parts.length <= limit) return parts;
  const kept = Number(limit) - 1;
  return kept < 0 ? [] : [...parts.slice(0, kept), parts.slice(kept).join(separator)];
}

function join(list: readonly Value[], separator = ''): string {
  for (const item of itemsOf(list))
    spendOnLength(separator.length + (typeof item === 'string' ? item.length : fail('join needs a list of strings')));
  return list.join(separator);
}

function replace(text: string, old: string, replacement: string, limit = -1n): string {
  const parts = old ? split(text, old) : ['', ...split(text, ''), ''];
  const replaced = limit < 0 ? parts.length : Number(limit) + 1;
  return join(parts.slice(0, replaced), replacement) + ['', ...parts.slice(replaced)].join(old);
}

/** For work that calls back for each match. */
function replaceEach(text: string, pattern: RegExp, change: (match: string) => string): string {
  spend(text.length);
  return text.replace(pattern, change);
}

export function quote(text: string): string {
  return `"${replaceEach(text, /[\p{Cc}\\"]/gu, (character) => ESCAPES.get(character) ?? character)}"`;
}

export const STRINGS: Library = {
  'size(string): int': (text: string) => codePoints(text).length,
  'string.size(): int': (text: string) => codePoints(text).length,
  'string.startsWith(string): bool': (text: string, part: string) => text.startsWith(part),
  'string.endsWith(string): bool': (text: string, part: string) => text.endsWith(part),
  'string.contains(string): bool': (text: string, part: string) => {
    spendOnSearch(text, part);
    return text.includes(part);
  },
  'string.charAt(int): string': (text: string, index: bigint) => codePoints(substring(text, index))[0] ?? '',
  'string.indexOf(string): int': search.bind(undefined, 'indexOf'),
  'string.indexOf(string, int): int': search.bind(undefined, 'indexOf'),
  'string.lastIndexOf(string): int': search.bind(undefined, 'lastIndexOf'),
  'string.lastIndexOf(string, int): int': search.bind(undefined, 'lastIndexOf'),
  'string.lowerAscii(): string': (text: string) => replaceEach(text, /[A-Z]+/g, (run) => run.toLowerCase()),
  'string.upperAscii(): string': (text: string) => replaceEach(text, /[a-z]+/g, (run) => run.toUpperCase()),
  'string.replace(string, string): string': replace,
  'string.replace(string, string, int): string': replace,
  'string.split(string): list': split,
  'string.split(string, int): list': split,
  'string.substring(int): string': substring,
  'string.substring(int, int): string': substring,
  'string.trim(): string': (text: string) => text.trim(),
  'list.join(): string': join,
  'list.join(string): string': join,
  'strings::quote(string): string': quote,
};
