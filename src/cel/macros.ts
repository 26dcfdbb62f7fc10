// The methods that bind a variable, such as `list.all(item, ...)`.
import { spend } from './cost.ts';
import { BOOL, DYN, listOf, type Type } from './types.ts';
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

interface LoopParts<Input> {
  /** One variable gets a list's items or a map's keys. Two get the index or the key, and then the value. */
  readonly cells: readonly [Cell, Cell?];
  readonly body: (input: Input) => Value;
  readonly filter: ((input: Input) => Value) | undefined;
}

/** The items of a list or a map, as a macro sees them. */
export class Loop<Input> {
  readonly items: readonly unknown[];
  readonly #range: Value;
  readonly #parts: LoopParts<Input>;
  readonly #input: Input;

  constructor(range: Value, parts: LoopParts<Input>, input: Input) {
    if (!Array.isArray(range) && typeOf(range) !== 'map') fail(`cannot loop over ${typeOf(range)}`);
    this.items = Array.isArray(range) ? range : keysOf(range as CelMap);
    this.#range = range;
    this.#parts = parts;
    this.#input = input;
    spend(5);
  }

  /** Sets the variables to an item, and gives the first of them. */
  enter(index: number): Value {
    spend(3);
    const { cells } = this.#parts;
    const item = fromJson(this.items[index]);
    const isList = this.items === this.#range;
    cells[0].value = cells[1] && isList ? fromJson(index) : item;
    if (cells[1]) cells[1].value = isList ? item : entryOf(this.#range as CelMap, item);
    return cells[0].value;
  }

  /** Evaluates the last argument for the item that was entered. */
  body(): Value {
    return this.#parts.body(this.#input);
  }

  bodyOrError(): boolean | CelError {
    return boolOrError(this.#parts.body, this.#input);
  }

  /** Evaluates the argument before the last, if there is one. */
  passes(): boolean {
    const { filter } = this.#parts;
    return !filter || asBool(filter(this.#input));
  }
}

export interface Macro {
  /** How many variables it binds, for each number of arguments that it takes. */
  readonly variables: Readonly<Record<number, number>>;
  /** The type that its last argument must have. */
  readonly body: string;
  type(receiver: Type, body: Type): Type;
  run<Input>(loop: Loop<Input>): Value;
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
  const run = <Input>(loop: Loop<Input>): boolean => {
    let failure: CelError | undefined;
    for (let index = 0; index < loop.items.length; index++) {
      loop.enter(index);
      const answer = loop.bodyOrError();
      if (answer === decisive) return decisive;
      if (typeof answer !== 'boolean') failure ??= answer;
    }
    if (failure) throw failure;
    return !decisive;
  };
  return { variables: { 2: 1, 3: 2 }, body: 'bool', type: () => BOOL, run };
}

/** The first variable and the body, for each item that passes. */
function pairsOf<Input>(loop: Loop<Input>): [item: Value, result: Value][] {
  const pairs: [Value, Value][] = [];
  for (let index = 0; index < loop.items.length; index++) {
    const item = loop.enter(index);
    if (loop.passes()) pairs.push([item, loop.body()]);
  }
  return pairs;
}

function selected<Input>(loop: Loop<Input>): Value[] {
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
