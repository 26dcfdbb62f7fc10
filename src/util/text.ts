import { stripVTControlCharacters } from 'node:util';

/** One line with no terminal escapes, control characters or direction overrides. For any text from a cluster. */
export function sanitize(text: string): string {
  if (/^[ -~]*$/.test(text)) return text;
  return stripVTControlCharacters(text)
    .replace(/\p{Cf}/gu, '')
    .replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, ' ')
    .trim();
}

/** Cuts between words, unless the last word is too long to give up. */
export function truncate(text: string, length: number): string {
  if (text.length <= length) return text;
  const space = text.lastIndexOf(' ', length - 3);
  const end = space > length * 0.75 ? space : length - 3;
  return `${text.slice(0, end).replace(/[\ud800-\udbff]$/, '')}...`;
}

/** A chain of errors starts with what was tried and ends with the cause, so it is the middle that goes. */
export function withoutMiddle(text: string, length: number): string {
  if (text.length <= length) return text;
  const [head, tail] = [text.slice(0, length * 0.4), text.slice(3 - length * 0.6)];
  return `${head.replace(/[\ud800-\udbff]$/, '')}...${tail.replace(/^[\udc00-\udfff]/, '')}`;
}

/** One shell word. */
export function quote(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${sanitize(word).replaceAll("'", `'\\''`)}'`;
}

export function plural(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

/** `a, b, c and 4 more`. */
export function listNames(names: readonly string[], most = 3): string {
  const shown = names.slice(0, most).join(', ');
  return names.length > most ? `${shown} and ${names.length - most} more` : shown;
}

/** For someone's own words that another sentence follows. */
export function withFullStop(text: string): string {
  return /[.!?:;。！？]['")]?$/.test(text) ? text : `${text}.`;
}
