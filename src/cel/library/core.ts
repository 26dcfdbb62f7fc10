// Arithmetic, comparison, conversion and optionals.
import { isUtf8 } from 'node:buffer';
import { spend } from '../cost.ts';
import {
  type CelMap,
  compare,
  entryOf,
  fail,
  includes,
  keysOf,
  numberIn,
  ORDERED_TYPES,
  orInvalid,
  type Typed,
  typeOf,
  type Value,
} from '../values.ts';
import { forEach, type Library } from './overload.ts';

const NUMBERS = ['int', 'uint', 'double'];
const BOOLS = new Map([
  ...['1', 't', 'T', 'true', 'True', 'TRUE'].map((text) => [text, true] as const),
  ...['0', 'f', 'F', 'false', 'False', 'FALSE'].map((text) => [text, false] as const),
]);

type Ordered = bigint | number | string | boolean;

function relations(left: string, right: string): Library {
  return {
    [`<(${left}, ${right}): bool`]: (a: Ordered, b: Ordered) => a < b,
    [`<=(${left}, ${right}): bool`]: (a: Ordered, b: Ordered) => a <= b,
    [`>(${left}, ${right}): bool`]: (a: Ordered, b: Ordered) => a > b,
    [`>=(${left}, ${right}): bool`]: (a: Ordered, b: Ordered) => a >= b,
  };
}

function parseDouble(text: string): number | undefined {
  if (/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text))) return Number(text);
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  return /^nan$/i.test(text) ? Number.NaN : undefined;
}

/** As Go's `%g` writes it. */
export function doubleText(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'NaN' : `${value > 0 ? '+' : '-'}Inf`;
  const isPlain = value === 0 || (Math.abs(value) >= 1e-4 && Math.abs(value) < 1e6);
  return isPlain ? String(value) : value.toExponential().replace(/(?<=e[+-])\d$/, '0$&');
}

function isZero(value: Value): boolean {
  const type = typeOf(value);
  if (type === 'map') return keysOf(value as CelMap).length === 0;
  if (type === 'list' || type === 'bytes') return (value as unknown[]).length === 0;
  return type === 'duration' ? (value as Typed).content === 0n : !(numberIn(value) ?? value);
}

export const CORE: Library = {
  ...forEach(['int', 'uint'], (type) => ({
    [`+(${type}, ${type}): ${type}`]: (a: bigint, b: bigint) => a + b,
    [`-(${type}, ${type}): ${type}`]: (a: bigint, b: bigint) => a - b,
    [`*(${type}, ${type}): ${type}`]: (a: bigint, b: bigint) => a * b,
    [`/(${type}, ${type}): ${type}`]: (a: bigint, b: bigint) => a / (b || fail('division by zero')),
    [`%(${type}, ${type}): ${type}`]: (a: bigint, b: bigint) => a % (b || fail('modulus by zero')),
    [`${type}(int): ${type}`]: (a: bigint) => a,
    [`${type}(uint): ${type}`]: (a: bigint) => a,
    [`${type}(double): ${type}`]: (a: number) => (Number.isFinite(a) ? Math.trunc(a) : fail(`${type} overflow`)),
    [`${type}(string): ${type}`]: (text: string) => orInvalid(/^[+-]?\d{1,40}$/.exec(text)?.[0], type),
    [`double(${type}): double`]: Number,
    [`string(${type}): string`]: String,
  })),
  '+(double, double): double': (a: number, b: number) => a + b,
  '-(double, double): double': (a: number, b: number) => a - b,
  '*(double, double): double': (a: number, b: number) => a * b,
  '/(double, double): double': (a: number, b: number) => a / b,
  '-(int): int': (a: bigint) => -a,
  '-(double): double': (a: number) => -a,
  '+(string, string): string': (a: string, b: string) => a + b,
  '+(bytes, bytes): bytes': (a: Uint8Array, b: Uint8Array) => Buffer.concat([a, b]),
  '+(list, list): list': (a: Value[], b: Value[]) => {
    spend(a.length + b.length);
    return a.concat(b);
  },

  ...forEach(NUMBERS, (left) => forEach(NUMBERS, (right) => relations(left, right))),
  ...forEach(ORDERED_TYPES, (type) => relations(type, type)),
  '<(bytes, bytes): bool': (a: Value, b: Value) => compare(a, b) < 0,
  '<=(bytes, bytes): bool': (a: Value, b: Value) => compare(a, b) <= 0,
  '>(bytes, bytes): bool': (a: Value, b: Value) => compare(a, b) > 0,
  '>=(bytes, bytes): bool': (a: Value, b: Value) => compare(a, b) >= 0,
  'in(dyn, list): bool': (value: Value, list: Value[]) => includes(list, value),
  'in(dyn, map): bool': (key: Value, map: CelMap) => entryOf(map, key) !== undefined,

  'dyn(dyn): dyn': (value: Value) => value,
  'type(dyn): type': typeOf,
  'bool(bool): bool': Boolean,
  'bool(string): bool': (text: string) => orInvalid(BOOLS.get(text), 'bool'),
  'double(double): double': Number,
  'double(string): double': (text: string) => orInvalid(parseDouble(text), 'double'),
  'string(string): string': String,
  'string(bool): string': String,
  'string(double): string': doubleText,
  'string(bytes): string': (bytes: Uint8Array) =>
    isUtf8(bytes) ? Buffer.from(bytes).toString() : fail('not valid UTF-8'),
  'bytes(bytes): bytes': (bytes: Uint8Array) => bytes,
  'bytes(string): bytes': (text: string) => Buffer.from(text),

  'optional::none(): optional': () => undefined,
  'optional::of(dyn): optional': (value: Value) => value,
  'optional::ofNonZeroValue(dyn): optional': (value: Value) => (isZero(value) ? undefined : value),
  'optional.hasValue(): bool': (held: Value) => held !== undefined,
  'optional.value(): dyn': (held: Value) => (held === undefined ? fail('the optional has no value') : held),
};
