// Calls of functions, methods and operators. The overload is narrowed at load, and chosen by the values.
import { groupBy, unique } from '../util/collections.ts';
import { didYouMean } from '../util/nearest.ts';
import { CORE } from './library/core.ts';
import { NAMED_FORMATS } from './library/formats.ts';
import { LISTS } from './library/lists.ts';
import { NETWORK } from './library/network.ts';
import { type Overload, overloadsOf } from './library/overload.ts';
import { PRINTF } from './library/printf.ts';
import { QUANTITIES } from './library/quantity.ts';
import { REGEX } from './library/regex.ts';
import { SEMVER } from './library/semver.ts';
import { STRINGS } from './library/strings.ts';
import { TIME } from './library/time.ts';
import { URLS } from './library/url.ts';
import { CompileError, DYN, mayBe, type Program } from './types.ts';
import { fail, typeOf } from './values.ts';

const LIBRARIES = [CORE, STRINGS, PRINTF, REGEX, LISTS, TIME, QUANTITIES, NETWORK, URLS, SEMVER, NAMED_FORMATS];
const OVERLOADS = groupBy(LIBRARIES.flatMap(overloadsOf), ({ name }) => name);

export function isFunction(name: string): boolean {
  return OVERLOADS.has(name);
}

/** `int + string`, `size(bool)` or `list.trim()`. */
function callText(name: string, types: readonly string[]): string {
  if (name.startsWith('.')) return `${types[0]}${name}(${types.slice(1).join(', ')})`;
  return types.length === 2 && /^(\W+|in)$/.test(name) ? types.join(` ${name} `) : `${name}(${types.join(', ')})`;
}

/** Chooses among the overloads by the values. One place in an expression nearly always has the same types again. */
function dispatcher<Input>(
  name: string,
  candidates: readonly Overload[],
  args: readonly Program<Input>[],
): Program<Input>['run'] {
  const choose = (...types: string[]): Overload['call'] =>
    candidates.find(({ parameters }) => parameters.every((each, index) => each === 'dyn' || each === types[index]))
      ?.call ?? fail(`there is no ${callText(name, types.slice(0, args.length))}`);
  const runs = args.map(({ run }) => run);
  const [first, second] = runs;
  if (!first || runs.length > 2)
    return (input) => {
      const values = runs.map((run) => run(input));
      return choose(...values.map(typeOf))(values[0], values[1], values[2], values[3]);
    };
  let last: { a: string; b: string; call: Overload['call'] } | undefined;
  return (input) => {
    const a = first(input);
    const b = second?.(input);
    const typeOfA = typeOf(a);
    const typeOfB = second ? typeOf(b) : '';
    if (last?.a !== typeOfA || last.b !== typeOfB) last = { a: typeOfA, b: typeOfB, call: choose(typeOfA, typeOfB) };
    return last.call(a, b, undefined, undefined);
  };
}

/** `name` is as in `Overload`. */
export function compileCall<Input>(name: string, args: readonly Program<Input>[], at: { pos: number }): Program<Input> {
  const named = OVERLOADS.get(name);
  if (!named) throw new CompileError(`unknown function ${name}${didYouMean(name, OVERLOADS.keys())}`, at);
  const candidates = named.filter(
    ({ parameters }) =>
      parameters.length === args.length && args.every(({ type }, index) => mayBe(type, parameters[index] ?? '')),
  );
  const [result, ...others] = unique(candidates.map((each) => each.result));
  if (!result)
    throw new CompileError(
      `there is no ${callText(
        name,
        args.map(({ type }) => type.name),
      )}`,
      at,
    );
  return { type: others.length > 0 ? DYN : { name: result }, run: dispatcher(name, candidates, args) };
}
