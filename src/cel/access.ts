// Reading a field or an item: `a.b`, `a[b]`, their optional forms, and `has`.
import { didYouMean } from '../util/nearest.ts';
import { spend } from './cost.ts';
import { CompileError, DYN, type Program, type Type } from './types.ts';
import {
  type CelMap,
  entryOf,
  fail,
  fromJson,
  interned,
  isOptional,
  keyOf,
  noSuchKey,
  optional,
  typeOf,
  type Value,
} from './values.ts';

/** One of each class that holds a value. A property of theirs, such as `length` or `constructor`, is not a field. */
const NOT_DATA = [[], new Map(), Buffer.alloc(0), optional(null)];

/** Undefined if it is absent. */
function memberOf(container: Value, key: Value): Value | undefined {
  spend(2);
  const type = typeOf(container);
  if (type === 'map') return entryOf(container as CelMap, key);
  if (type !== 'list') return undefined;
  const index = keyOf(key);
  return typeof index === 'bigint'
    ? fromJson((container as Value[])[Number(index)])
    : fail(`a list has no ${typeOf(key)} index`);
}

/** Once one step of a path is optional, so are the later ones. */
function read(container: Value, key: Value, mayBeAbsent: boolean): Value {
  if (isOptional(container))
    return container.content === undefined ? container : optional(memberOf(container.content, key));
  const member = memberOf(container, key);
  if (mayBeAbsent) return optional(member);
  if (member !== undefined) return member;
  return Array.isArray(container) ? fail(`index out of range: ${keyOf(key)}`) : noSuchKey(key);
}

/** `field` is undefined for an index that is computed. */
function memberType(container: Type, field: string | undefined, at: { pos: number }): Type {
  const { name, of = DYN, fields } = container;
  if (name === 'optional') return memberType(of, field, at);
  if (name === 'list' && field === undefined) return of;
  if (name !== 'map' && name !== 'dyn')
    throw new CompileError(`${name} has no ${field ? `field ${field}` : 'index'}`, at);
  const type = fields && field !== undefined ? fields.get(field) : DYN;
  if (type) return type;
  const known = [...(fields?.keys() ?? [])];
  throw new CompileError(
    `unknown field ${field}${didYouMean(field ?? '', known) || `; the fields are ${known.join(', ')}`}`,
    at,
  );
}

export function compileAccess<Input>(
  container: Program<Input>,
  key: string | Program<Input>,
  mayBeAbsent: boolean,
  at: { pos: number },
): Program<Input> {
  const of = memberType(container.type, typeof key === 'string' ? key : undefined, at);
  const { run } = container;
  const type = mayBeAbsent || container.type.name === 'optional' ? { name: 'optional', of } : of;
  if (typeof key !== 'string') return { type, run: (input) => read(run(input), key.run(input), mayBeAbsent) };
  if (NOT_DATA.some((other) => key in other)) return { type, run: (input) => read(run(input), key, mayBeAbsent) };
  const name = interned(key);
  return {
    type,
    run(input) {
      const value = run(input) as Record<string, unknown> | null;
      // Most of all steps read a field that is there from parsed JSON, so that takes the shortest way.
      const field = typeof value === 'object' ? value?.[name] : undefined;
      if (field === undefined) return read(value, name, mayBeAbsent);
      spend(2);
      return mayBeAbsent ? optional(fromJson(field)) : fromJson(field);
    },
  };
}
