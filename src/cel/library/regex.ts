// Regular expressions, by RE2 as in the API server. JavaScript's own can take minutes on a short text.
import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';
import { messageOf } from '../../util/errors.ts';
import { spend } from '../cost.ts';
import { fail } from '../values.ts';
import type { Library } from './overload.ts';

const compiled = new LRUCache<string, RE2JS>({
  max: 1000,
  maxSize: 200_000,
  sizeCalculation: (regex) => regex.programSize(),
});

/** A Unicode class, or a range that ends past ASCII. To ignore case, RE2 goes through all of its characters. */
const WIDE_CLASS = /\\p|-(\\x\{|[^ -~])/gi;

/** `{n}` copies what it follows, and RE2 refuses more than 1000 copies. */
function mostInstructions(pattern: string): number {
  const counts = [...pattern.matchAll(/\{(?:\d*,)?(\d+),?\}/g)].map(([, count]) => Number(count) || 1);
  return (
    pattern.length *
    Math.min(
      1000,
      counts.reduce((product, count) => product * count, 1),
    )
  );
}

function regexOf(pattern: string): RE2JS {
  const known = compiled.get(pattern);
  if (known) return known;
  spend(2000 + 200 * pattern.length + 10 * mostInstructions(pattern));
  spend(50_000 * (pattern.match(WIDE_CLASS)?.length ?? 0));
  try {
    const regex = RE2JS.compile(pattern);
    compiled.set(pattern, regex);
    return regex;
  } catch (error) {
    return fail(messageOf(error));
  }
}

/** At worst, each instruction runs for each character. */
function spendOnScan(regex: RE2JS, length: number): void {
  spend(20 + (length * (10 + regex.programSize())) / 2);
}

function matches(text: string, pattern: string): boolean {
  const regex = regexOf(pattern);
  spendOnScan(regex, text.length);
  return regex.test(text);
}

function findAll(text: string, pattern: string, limit = -1n): string[] {
  const regex = regexOf(pattern);
  const [matcher, found] = [regex.matcher(text), [] as string[]];
  for (let end = -1; limit < 0 || found.length < limit; end = matcher.end()) {
    // Each search may read to the end of the text, however soon its match ends.
    spendOnScan(regex, text.length - end);
    if (!matcher.find()) break;
    // As in Go, an empty match right after another does not count.
    if (matcher.end() > end) found.push(matcher.group() ?? '');
  }
  return found;
}

export const REGEX: Library = {
  'matches(string, string): bool': matches,
  'string.matches(string): bool': matches,
  'string.find(string): string': (text: string, pattern: string) => findAll(text, pattern, 1n)[0] ?? '',
  'string.findAll(string): list': findAll,
  'string.findAll(string, int): list': findAll,
};
