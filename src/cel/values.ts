// CEL's values. Parsed JSON is read where it lies, since copying an object would cost more than most rules do.
import { truncate } from '../util/text.ts';
import { spend, spendOnLength } from './cost.ts';

/** A bool, string, null, list or map as in JSON, an int as a bigint, bytes, a Map that CEL built, or a `Typed`. */
export type Value = unknown;
export type CelMap = ReadonlyMap<Value, Value> | Readonly<Record<string, unknown>>;

/** An error that `&&`, `||`, `all` and `exists` ignore where their other operands decide. */
export class CelError extends Error {}

/** A value of a type that JavaScript lacks. If its content is an object, that has an `identity` for `==`. */
export class Typed<Content = unknown> {
  readonly type: string;
  readonly content: Content;

  constructor(type: string, content: Content) {
    this.type = type;
    this.content = content;
  }
}

/** The same text, as the copy that V8 compares and looks up by address. Text that was cut from another is not. */
export function interned(text: string): string {
  return Object.keys({ [text]: true })[0] ?? text;
}

export function fail(message: string): never {
  // An error has a stack trace, and a loop can ignore any number of errors.
  spend(500);
  throw new CelError(message);
}

/** For the parsers of the library, which give undefined for bad text. */
export function orInvalid<T>(parsed: T | undefined, what: string): T {
  return parsed ?? fail(`not a valid ${what}`);
}

export function optional(value: Value | undefined): Typed {
  return new Typed('optional', value);
}

export function isOptional(value: Value): value is Typed {
  return value instanceof Typed && value.type === 'optional';
}

export function typeOf(value: Value): string {
  if (typeof value === 'string') return 'string';
  if (typeof value === 'boolean') return 'bool';
  if (typeof value === 'bigint') return 'int';
  if (value === null) return 'null_type';
  if (Array.isArray(value)) return 'list';
  if (value instanceof Typed) return value.type;
  return value instanceof Uint8Array ? 'bytes' : 'map';
}

/** Making a bigint takes a call into V8's runtime, and most numbers in an object are small. */
const SMALL_INTS = Array.from({ length: 256 }, (_, number) => BigInt(number));

/** Every item and entry is read through this. As in the API server, a whole number is an int. */
export function fromJson(value: unknown): Value {
  if (typeof value !== 'number') return value;
  return Number.isInteger(value) ? (SMALL_INTS[value] ?? BigInt(value)) : new Typed('double', value);
}

export function itemsOf(list: readonly unknown[]): Value[] {
  spend(list.length);
  return list.map(fromJson);
}

export function keysOf(map: CelMap): Value[] {
  const keys = map instanceof Map ? [...map.keys()] : Object.keys(map);
  spend(8 * keys.length);
  return keys.filter((key) => entryOf(map, key) !== undefined);
}

/** A number of any of the three types. */
export function numberIn(value: Value): bigint | number | undefined {
  if (typeof value === 'bigint') return value;
  const isNumber = value instanceof Typed && (value.type === 'double' || value.type === 'uint');
  return isNumber ? (value.content as bigint | number) : undefined;
}

/** Equal numbers are the same key, whatever their type. */
export function keyOf(value: Value): Value {
  return fromJson(numberIn(value) ?? value);
}

/** Undefined if it is absent. `constructor` is a legal label, so only a key of the object itself counts. */
export function entryOf(map: CelMap, key: Value): Value | undefined {
  if (map instanceof Map) return map.get(keyOf(key));
  return typeof key === 'string' && Object.hasOwn(map, key)
    ? fromJson((map as Record<string, unknown>)[key])
    : undefined;
}

export function noSuchKey(key: Value): never {
  return fail(`no such key: ${truncate(String(key instanceof Typed ? key.content : key), 80)}`);
}

/** Negative, zero or positive, or NaN where a double is. */
export function order(a: bigint | number | string | boolean, b: typeof a): number {
  if (a < b) return -1;
  if (a > b) return 1;
  return a >= b ? 0 : Number.NaN;
}

export const ORDERED_TYPES = ['int', 'uint', 'double', 'string', 'bytes', 'bool', 'timestamp', 'duration'];

export function compare(a: Value, b: Value): number {
  spend(2);
  const [left, right] = [numberIn(a), numberIn(b)];
  if (left !== undefined && right !== undefined) return order(left, right);
  const type = typeOf(a);
  if (type !== typeOf(b) || !ORDERED_TYPES.includes(type)) fail(`cannot compare ${type} with ${typeOf(b)}`);
  if (a instanceof Typed) return order(a.content, (b as Typed<bigint>).content);
  if (type !== 'bool') spendOnLength((a as string).length);
  return a instanceof Uint8Array ? Buffer.compare(a, b as Uint8Array) : order(a as string, b as string);
}

function equalContent({ type, content: a }: Typed, { content: b }: Typed): boolean {
  const identityOf = (content: unknown): Value => (content as { identity?: Value }).identity ?? content;
  return type === 'optional' ? equal(a, b) : equal(identityOf(a), identityOf(b));
}

function equalMaps(a: CelMap, b: CelMap): boolean {
  const keys = keysOf(a);
  return keys.length === keysOf(b).length && keys.every((key) => equal(entryOf(a, key), entryOf(b, key)));
}

export function equal(a: Value, b: Value): boolean {
  if (typeof a === 'string') {
    spendOnLength(16 + a.length);
    return a === b;
  }
  spend(1);
  if (typeof a === 'boolean' || (typeof a === 'bigint' && typeof b === 'bigint')) return a === b;
  if (numberIn(a) !== undefined && numberIn(b) !== undefined) return compare(a, b) === 0;
  if (typeof a !== 'object' || a === null || typeof b !== 'object' || b === null) return a === b;
  if (typeOf(a) !== typeOf(b)) return false;
  if (a instanceof Typed) return equalContent(a, b as Typed);
  if (a instanceof Uint8Array) return compare(a, b) === 0;
  if (!Array.isArray(a) || !Array.isArray(b)) return equalMaps(a as CelMap, b as CelMap);
  return a.length === b.length && a.every((item, index) => equal(fromJson(item), fromJson(b[index])));
}

export function includes(list: readonly unknown[], value: Value): boolean {
  return list.some((item) => equal(value, fromJson(item)));
}
