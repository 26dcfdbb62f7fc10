// JSON that keeps 64-bit integers, which JSON.parse rounds. Those past 2^53 are bigints here.
import { randomUUID } from 'node:crypto';
import { visit } from 'jsonc-parser';

/** Before Node 21, JSON cannot read or write a bigint as a number, so each passes through as a string with this mark. */
const MARK = randomUUID();

/** Throws a SyntaxError that gives the position and quotes nothing, since the text may hold Secrets. */
export function parseExact(text: string): unknown {
  let [marked, copied] = ['', 0];
  const onLiteralValue = (value: unknown, offset: number, length: number): void => {
    const digits = text.slice(offset, offset + length);
    if (Number.isSafeInteger(value) || !/^-?\d+$/.test(digits)) return;
    marked += `${text.slice(copied, offset)}"${MARK}${digits}"`;
    copied = offset + length;
  };
  const onError = (_code: unknown, offset: number, length: number): never => {
    throw new SyntaxError(`invalid JSON before position ${offset + length}`);
  };
  visit(text, { onLiteralValue, onError }, { disallowComments: true });
  return JSON.parse(marked + text.slice(copied), (_key, each) =>
    typeof each === 'string' && each.startsWith(MARK) ? BigInt(each.slice(MARK.length)) : each,
  );
}

export function stringifyExact(value: unknown, indent?: number): string {
  const text = JSON.stringify(value, (_key, each) => (typeof each === 'bigint' ? `${MARK}${each}` : each), indent);
  return text.replace(new RegExp(`"${MARK}(-?\\d+)"`, 'g'), '$1');
}
