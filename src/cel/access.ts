// Reading a field or an item: `a.b`, `a[b]`, their optional forms, and `has`.
import { didYouMean } from '../util/nearest.ts';
import { spend } from './cost.ts';
import { CompileError, DYN, type Path, type Program, type Type } from './types.ts';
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
  type Typed,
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

/** Most of all steps read fields of parsed JSON. This reads a row of them, and gives the content if one is optional. */
function follow<Input>({ start, fields }: Path<Input>): (input: Input) => Value | undefined {
  const names = fields.map(({ name }) => name);
  const firstOptional = fields.findIndex(({ mayBeAbsent }) => mayBeAbsent);
  const required = firstOptional < 0 ? names.length : firstOptional;
  /** For the rest of the row, from a value that is not parsed JSON or lacks the field. */
  const stepByStep = (value: Value, from: number): Value | undefined => {
    spend(2 * from);
    if (from >= required && (value as object | null)?.constructor === Object) {
      spend(2);
      return undefined;
    }
    let last = from > required ? optional(value) : value;
    for (const { name, mayBeAbsent } of fields.slice(from)) last = read(last, name, mayBeAbsent);
    return firstOptional < 0 ? last : (last as Typed).content;
  };
  return (input) => {
    let value = start(input) as Record<string, unknown> | null;
    for (let index = 0; index < names.length; index++) {
      const field = typeof value === 'object' ? value?.[names[index] as string] : undefined;
      if (field === undefined) return stepByStep(fromJson(value), index);
      value = field as typeof value;
    }
    spend(2 * names.length);
    return fromJson(value);
  };
}

function accessType(container: Type, field: string | undefined, mayBeAbsent: boolean, at: { pos: number }): Type {
  const of = memberType(container, field, at);
  return mayBeAbsent || container.name === 'optional' ? { name: 'optional', of } : of;
}

function withField<Input>(
  { run, path }: Program<Input>,
  name: string,
  mayBeAbsent: boolean,
): Omit<Program<Input>, 'type'> {
  if (/^\d/.test(name) || NOT_DATA.some((other) => name in other))
    return { run: (input) => read(run(input), name, mayBeAbsent) };
  const fields = [...(path?.fields ?? []), { name: interned(name), mayBeAbsent }];
  const longer = { start: path?.start ?? run, fields };
  const held = follow(longer);
  return fields.some((field) => field.mayBeAbsent)
    ? { path: longer, held, run: (input) => optional(held(input)) }
    : { path: longer, run: held };
}

export function compileField<Input>(
  container: Program<Input>,
  name: string,
  mayBeAbsent: boolean,
  at: { pos: number },
): Program<Input> {
  return { type: accessType(container.type, name, mayBeAbsent, at), ...withField(container, name, mayBeAbsent) };
}

/** A `key` that is a string was written as a literal. */
export function compileIndex<Input>(
  container: Program<Input>,
  key: string | Program<Input>,
  mayBeAbsent: boolean,
  at: { pos: number },
): Program<Input> {
  const type = accessType(container.type, undefined, mayBeAbsent, at);
  if (typeof key === 'string') return { type, ...withField(container, key, mayBeAbsent) };
  return { type, run: (input) => read(container.run(input), key.run(input), mayBeAbsent) };
}
