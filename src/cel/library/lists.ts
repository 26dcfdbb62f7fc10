// Lists, sets and sizes.
import { spend } from '../cost.ts';
import {
  type CelMap,
  compare,
  equal,
  fail,
  fromJson,
  includes,
  isOptional,
  itemsOf,
  keysOf,
  Typed,
  typeOf,
  type Value,
} from '../values.ts';
import { forEach, type Library } from './overload.ts';

function extreme(list: Value[], sign: number): Value {
  if (list.length === 0) fail('an empty list has no minimum or maximum');
  return itemsOf(list).reduce((best, item) => (sign * compare(item, best) > 0 ? item : best));
}

function sum(list: Value[]): Value {
  const items = itemsOf(list);
  const type = typeOf(items[0] ?? 0n);
  if (!['int', 'uint', 'double', 'duration'].includes(type) || items.some((item) => typeOf(item) !== type))
    fail('sum needs numbers of one type, or durations');
  const contents = items.map((item) => (item instanceof Typed ? item.content : item) as bigint);
  if (type !== 'int')
    return new Typed(
      type,
      contents.reduce((a, b) => a + b),
    );
  const total = contents.reduce((a, b) => a + b, 0n);
  return BigInt.asIntN(64, total) === total ? total : fail('int overflow');
}

function flatten(list: Value[], depth = 1n): Value[] {
  if (depth < 0) fail('the depth must not be negative');
  spend(4 * list.length);
  return list.flatMap((item) => (Array.isArray(item) && depth > 0 ? flatten(item, depth - 1n) : [item]));
}

function containsAll(list: Value[], wanted: Value[]): boolean {
  return itemsOf(wanted).every((item) => includes(list, item));
}

function unwrap(list: Value[]): Value[] {
  const held = itemsOf(list).map((item) => (isOptional(item) ? item.content : fail('unwrap needs optionals')));
  return held.filter((item) => item !== undefined);
}

export const LISTS: Library = {
  ...forEach(['list', 'bytes'], (type) => ({
    [`size(${type}): int`]: ({ length }: Value[]) => length,
    [`${type}.size(): int`]: ({ length }: Value[]) => length,
  })),
  'size(map): int': (map: CelMap) => keysOf(map).length,
  'map.size(): int': (map: CelMap) => keysOf(map).length,

  'list.indexOf(dyn): int': (list: Value[], value: Value) => itemsOf(list).findIndex((item) => equal(item, value)),
  'list.lastIndexOf(dyn): int': (list: Value[], value: Value) =>
    itemsOf(list).findLastIndex((item) => equal(item, value)),
  'list.isSorted(): bool': (list: Value[]) =>
    itemsOf(list).every((item, index, items) => index === 0 || compare(items[index - 1], item) <= 0),
  'list.min(): dyn': (list: Value[]) => extreme(list, -1),
  'list.max(): dyn': (list: Value[]) => extreme(list, 1),
  'list.sum(): dyn': sum,
  'list.first(): optional': (list: Value[]) => fromJson(list[0]),
  'list.last(): optional': (list: Value[]) => fromJson(list.at(-1)),
  'list.unwrapOpt(): list': unwrap,
  'optional::unwrap(list): list': unwrap,

  'list.distinct(): list': (list: Value[]) =>
    itemsOf(list).filter((item, index, items) => items.findIndex((other) => equal(item, other)) === index),
  'list.flatten(): list': flatten,
  'list.flatten(int): list': flatten,
  'list.reverse(): list': (list: Value[]) => itemsOf(list).reverse(),
  'list.sort(): list': (list: Value[]) => itemsOf(list).sort(compare),
  'list.slice(int, int): list': (list: Value[], start: bigint, end: bigint) =>
    start >= 0 && start <= end && end <= list.length
      ? itemsOf(list.slice(Number(start), Number(end)))
      : fail(`cannot slice(${start}, ${end}) a list of ${list.length}`),
  'lists::range(int): list': (count: bigint) => {
    spend(4 * Math.max(0, Number(count)));
    return Array.from({ length: Number(count) }, (_, index) => index);
  },

  'sets::contains(list, list): bool': containsAll,
  'sets::equivalent(list, list): bool': (a: Value[], b: Value[]) => containsAll(a, b) && containsAll(b, a),
  'sets::intersects(list, list): bool': (a: Value[], b: Value[]) => itemsOf(a).some((item) => includes(b, item)),
};
