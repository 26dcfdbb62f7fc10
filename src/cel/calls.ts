// Calls of functions, methods and operators. The overload is narrowed at load, and chosen by the values.
import { groupBy, unique } from '../util/collections.ts';
import { didYouMean } from '../util/nearest.ts';
import { CORE } from './library/core.ts';
import { NAMED_FORMATS } from './library/formats.ts';
import { LISTS } from './library/lists.ts';
import { NETWORK } from './library/network.ts';
import { overloadsOf } from './library/overload.ts';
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

const fits = (parameter: string | undefined, type: string): boolean =>
  parameter === type || parameter === 'dyn' || !parameter;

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
  const [first, second, third, fourth] = args.map(({ run }) => run);
  return {
    type: others.length > 0 ? DYN : { name: result },
    run(input) {
      const a = first?.(input);
      const b = second?.(input);
      const c = third?.(input);
      const d = fourth?.(input);
      const typeOfA = typeOf(a);
      const typeOfB = second ? typeOf(b) : '';
      for (const { parameters, call } of candidates) {
        if (!fits(parameters[0], typeOfA) || !fits(parameters[1], typeOfB)) continue;
        if (!third || (fits(parameters[2], typeOf(c)) && fits(parameters[3], typeOf(d)))) return call(a, b, c, d);
      }
      return fail(`there is no ${callText(name, [a, b, c, d].slice(0, args.length).map(typeOf))}`);
    },
  };
}
