import { spend, spendOnLength } from '../cost.ts';
import { fail, fromJson, interned, Typed, type Value } from '../values.ts';

/**
 * Functions by their signatures: `size(list): int`, the method `string.trim(): string`, or `sets::contains(...)` for
 * what is written `sets.contains(...)`. A function gets the content of each `Typed` argument, unless it takes `dyn`.
 * It returns content too, and may return an int as a number.
 */
export type Library = Readonly<Record<string, (...args: never[]) => unknown>>;

export interface Overload {
  /** `size`, `.trim` or `sets.contains`. */
  readonly name: string;
  /** A method's first is its receiver. */
  readonly parameters: readonly string[];
  readonly result: string;
  /** No function takes more. A list of arguments would cost more than most calls do. */
  readonly call: (a: Value, b: Value, c: Value, d: Value) => Value;
}

const NANOSECONDS = 1_000_000_000n;
const INT64 = [-(2n ** 63n), 2n ** 63n - 1n] as const;
const RANGES: Readonly<Record<string, readonly [bigint, bigint]>> = {
  int: INT64,
  uint: [0n, 2n ** 64n - 1n],
  duration: INT64,
  // The years 1 to 9999.
  timestamp: [-62_135_596_800n * NANOSECONDS, 253_402_300_800n * NANOSECONDS - 1n],
};
const PLAIN_TYPES = ['bool', 'int', 'string', 'bytes', 'list', 'map', 'dyn'];

function wrapper(type: string): (content: unknown) => Value {
  const wrap = (content: unknown): Value => new Typed(type, content);
  const [isPlain, range] = [PLAIN_TYPES.includes(type), RANGES[type]];
  if (!range) return isPlain ? (content) => content : wrap;
  return (content) => {
    if (type === 'int' && Number.isSafeInteger(content)) return fromJson(content);
    const whole = BigInt(content as bigint | number);
    if (whole < range[0] || whole > range[1]) fail(`${type} overflow`);
    return isPlain ? whole : wrap(whole);
  };
}

function unwrap(value: Value, isTyped: boolean | undefined): never {
  if (isTyped) return (value as Typed).content as never;
  if (typeof value === 'string' || (typeof value === 'object' && ArrayBuffer.isView(value)))
    spendOnLength((value as string | Uint8Array).length);
  return value as never;
}

export function overloadsOf(library: Library): Overload[] {
  return Object.entries(library).map(([signature, implementation]) => {
    const [, receiver, name = '', list, result = ''] = /^(?:(\w+)\.)?(.+)\((.*)\): (\w+)$/.exec(signature) ?? [];
    const parameters = [...(receiver ? [receiver] : []), ...(list ? list.split(', ') : [])].map(interned);
    const wrap = wrapper(interned(result));
    const [first, second, third] = parameters.map((type) => !PLAIN_TYPES.includes(type));
    const call: Overload['call'] = (a, b, c, d) => {
      spend(3);
      return wrap(implementation(unwrap(a, first), unwrap(b, second), unwrap(c, third), d as never));
    };
    return { name: receiver ? `.${name}` : name.replace('::', '.'), parameters, result, call };
  });
}

/** The same function under several signatures. */
export function forEach<T>(variants: readonly T[], library: (variant: T) => Library): Library {
  return Object.assign({}, ...variants.map(library));
}

/** The methods by which quantities and versions are compared. */
export function comparisons<T>(type: string, compare: (a: T, b: T) => number): Library {
  return {
    [`${type}.compareTo(${type}): int`]: compare,
    [`${type}.isLessThan(${type}): bool`]: (a: T, b: T) => compare(a, b) < 0,
    [`${type}.isGreaterThan(${type}): bool`]: (a: T, b: T) => compare(a, b) > 0,
  };
}
