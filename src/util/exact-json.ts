// JSON that keeps 64-bit integers, which JSON.parse rounds. Those past 2^53 are bigints here.
import { randomUUID } from 'node:crypto';
import { visit } from 'jsonc-parser';

/** Throws a SyntaxError that gives the position and quotes nothing, since the text may hold Secrets. */
export function parseExact(text: string): unknown {
  const root: unknown[] = [];
  const open: object[] = [root];
  let key = '';
  const add = (value: unknown): void => {
    const parent = open.at(-1);
    if (Array.isArray(parent)) parent.push(value);
    // An assignment would lose the key __proto__, which a ConfigMap may have.
    else Object.defineProperty(parent, key, { value, enumerable: true, writable: true, configurable: true });
  };
  const begin = (container: object): void => {
    add(container);
    open.push(container);
  };
  const end = (): void => void open.pop();
  const onLiteralValue = (value: unknown, offset: number, length: number): void => {
    const digits = typeof value === 'number' && !Number.isSafeInteger(value) ? text.slice(offset, offset + length) : '';
    add(/^-?\d+$/.test(digits) ? BigInt(digits) : value);
  };
  visit(
    text,
    {
      onObjectBegin: () => begin({}),
      onArrayBegin: () => begin([]),
      onObjectEnd: end,
      onArrayEnd: end,
      onObjectProperty: (name) => {
        key = name;
      },
      onLiteralValue,
      onError: (_code, offset, length) => {
        throw new SyntaxError(`invalid JSON before position ${offset + length}`);
      },
    },
    { disallowComments: true },
  );
  return root[0];
}

export function stringifyExact(value: unknown, indent?: number): string {
  // JSON.stringify cannot write a bigint as a number before Node 21, so each is written as a marked string first.
  const mark = randomUUID();
  const text = JSON.stringify(value, (_key, each) => (typeof each === 'bigint' ? `${mark}${each}` : each), indent);
  return text.replace(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
}
