// The methods that bind a variable, such as `list.all(item, ...)`.
import { spend } from './cost.ts';
import { BOOL, DYN, listOf, type Program, type Type } from './types.ts';
import {
  CelError,
  type CelMap,
  compare,
  entryOf,
  fail,
  fromJson,
  keyOf,
  keysOf,
  typeOf,
  type Value,
} from './values.ts';

/** Holds a macro's variable. An expression never runs inside itself, so one cell for each is enough. */
export interface Cell {
  value: Value;
}

/** The items of a list or a map, as a macro sees them. */
interface Loop {
  readonly length: number;
  /** Sets the variables to an item, and gives the first of them. */
  enter(index: number): Value;
  /** Evaluates the last argument for the item that was entered. */
  body(): Value;
  /** Evaluates the argument before that, if there is one. */
  passes(): boolean;
}

export interface Macro {
  /** How many variables it binds, for each number of arguments that it takes. */
  readonly variables: Readonly<Record<number, number>>;
  /** The type that its last argument must have. */
  readonly body: string;
  type(receiver: Type, body: Type): Type;
  run(loop: Loop): Value;
}

export function asBool(value: Value): boolean {
  return typeof value === 'boolean' ? value : fail(`a condition must be a bool, not ${typeOf(value)}`);
}

/** Gives the error, where one that CEL may ignore is thrown. */
export function boolOrError<Input>(run: (input: Input) => Value, input: Input): boolean | CelError {
  try {
    return asBool(run(input));
  } catch (error) {
    if (error instanceof CelError) return error;
    throw error;
  }
}

/** An item for which the body is `decisive` decides, even if it fails for another. */
function quantifier(decisive: boolean): Macro {
  const run = (loop: Loop): boolean => {
    let failure: CelError | undefined;
    for (let index = 0; index < loop.length; index++) {
      loop.enter(index);
      const answer = boolOrError(loop.body, undefined);
      if (answer === decisive) return decisive;
      if (answer instanceof CelError) failure ??= answer;
    }
    if (failure) throw failure;
    return !decisive;
  };
  return { variables: { 2: 1, 3: 2 }, body: 'bool', type: () => BOOL, run };
}

/** The first variable and the body, for each item that passes. */
function pairsOf(loop: Loop): [item: Value, result: Value][] {
  const pairs: [Value, Value][] = [];
  for (let index = 0; index < loop.length; index++) {
    const item = loop.enter(index);
    if (loop.passes()) pairs.push([item, loop.body()]);
  }
  return pairs;
}

function selected(loop: Loop): Value[] {
  return pairsOf(loop)
    .filter(([, result]) => asBool(result))
    .map(([item]) => item);
}

export function mapOf(entries: readonly (readonly [Value, Value])[]): CelMap {
  spend(8 * entries.length);
  const map = new Map(entries.map(([key, value]) => [keyOf(key), value]));
  return map.size === entries.length ? map : fail('a map has the same key twice');
}

function entriesOf(value: Value): [Value, Value][] {
  if (typeOf(value) !== 'map') fail(`transformMapEntry needs a map, not ${typeOf(value)}`);
  return keysOf(value as CelMap).map((key) => [key, entryOf(value as CelMap, key)]);
}

const EXISTS_ONE: Macro = { ...quantifier(true), run: (loop) => selected(loop).length === 1 };
const MAP: Macro = {
  variables: { 2: 1, 3: 1 },
  body: 'dyn',
  type: (_, body) => listOf(body),
  run: (loop) => pairsOf(loop).map(([, result]) => result),
};
const FILTER: Macro = { variables: { 2: 1 }, body: 'bool', type: ({ of = DYN }) => listOf(of), run: selected };
const TRANSFORM_MAP: Macro = {
  variables: { 3: 2, 4: 2 },
  body: 'dyn',
  type: () => ({ name: 'map' }),
  run: (loop) => mapOf(pairsOf(loop)),
};

export const MACROS: ReadonlyMap<string, Macro> = new Map(
  Object.entries<Macro>({
    all: quantifier(false),
    exists: quantifier(true),
    exists_one: EXISTS_ONE,
    existsOne: EXISTS_ONE,
    map: MAP,
    filter: FILTER,
    sortBy: {
      ...FILTER,
      body: 'dyn',
      run: (loop) =>
        pairsOf(loop)
          .sort(([, a], [, b]) => compare(a, b))
          .map(([item]) => item),
    },
    transformList: { ...MAP, variables: TRANSFORM_MAP.variables },
    transformMap: TRANSFORM_MAP,
    transformMapEntry: {
      ...TRANSFORM_MAP,
      body: 'map',
      run: (loop) => mapOf(pairsOf(loop).flatMap(([, result]) => entriesOf(result))),
    },
  }),
);

/** One variable gets a list's items or a map's keys. Two get the index or the key, and then the value. */
export function loopOver<Input>(
  range: Value,
  [first, second]: readonly [Cell, Cell?],
  { body, filter }: { readonly body: Program<Input>; readonly filter: Program<Input> | undefined },
  input: Input,
): Loop {
  const isList = Array.isArray(range);
  if (!isList && typeOf(range) !== 'map') fail(`cannot loop over ${typeOf(range)}`);
  const items = isList ? range : keysOf(range as CelMap);
  spend(5);
  return {
    length: items.length,
    enter(index) {
      spend(3);
      const item = fromJson(items[index]);
      first.value = second && isList ? BigInt(index) : item;
      if (second) second.value = isList ? item : entryOf(range as CelMap, item);
      return first.value;
    },
    body: () => body.run(input),
    passes: () => !filter || asBool(filter.run(input)),
  };
}
