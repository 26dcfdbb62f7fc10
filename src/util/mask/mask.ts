// Text is masked where it comes in (`prune`, `messageOf`), before anything can cut a credential in two, and again
// where it goes out: evidence, findings, dumps, logs, Events and notifications.
import { stripVTControlCharacters } from 'node:util';
import { maskNamedValues } from './named-values.ts';
import { maskShapes } from './shapes.ts';

/** Most strings in an object are such a word, and no pattern can match one. */
const PLAIN_WORD = /^(?:[a-z0-9./]{0,13}|(?:[A-Z][a-z]{2,12}){1,4})$/;

/** Fields by which we find an object, or write to it. Changing one could point a command at another object. */
const IDENTIFIER = /^(?:name|namespace|uid|resourceVersion|finalizers?|command|operation)$|[a-z]Name$/;

/** V8 compiles a pattern twice unless its first text is this long, and ours are large enough for that to show. */
const LONG_TEXT = ' '.repeat(1000);
let isCompiled = false;

/** Replaces what looks like a credential with `***`, in linear time. Any other text comes back as it was. */
export function mask(text: string): string {
  if (PLAIN_WORD.test(text)) return text;
  if (!isCompiled) maskNamedValues(maskShapes(LONG_TEXT));
  isCompiled = true;
  // A coloured log has escapes between a name and its value.
  const visible = /[^\n -~]/.test(text) ? stripVTControlCharacters(text).replace(/\p{Cf}/gu, '') : text;
  const masked = maskNamedValues(maskShapes(visible));
  return masked === visible ? text : masked;
}

export function isIdentifier(field: string): boolean {
  return IDENTIFIER.test(field);
}

/** A replacer for `JSON.stringify`, which masks every string but identifiers. */
export function maskInJson(this: unknown, field: string, value: unknown): unknown {
  if (typeof value === 'string') return isIdentifier(field) || Array.isArray(this) ? value : mask(value);
  if (!Array.isArray(value) || isIdentifier(field)) return value;
  return value.map((item) => (typeof item === 'string' ? mask(item) : item));
}
