// What is known of an expression before it runs. It is enough to refuse a misspelt name or a wrong type at load.
import type { Value } from './values.ts';

export interface Type {
  /** As `typeOf` gives it, or `dyn`. */
  readonly name: string;
  /** Of a list's items, or of what an optional holds. */
  readonly of?: Type | undefined;
  /** Of a map that has no other keys. */
  readonly fields?: ReadonlyMap<string, Type>;
}

export const DYN: Type = { name: 'dyn' };
export const BOOL: Type = { name: 'bool' };
export const STRING: Type = { name: 'string' };

export function listOf(of: Type): Type {
  return { name: 'list', of };
}

export function recordOf(fields: Readonly<Record<string, Type>>): Type {
  return { name: 'map', fields: new Map(Object.entries(fields)) };
}

export function mayBe({ name }: Type, wanted: string): boolean {
  return name === wanted || name === 'dyn' || wanted === 'dyn';
}

/** An expression that is ready to run. `Input` is whatever the variables are read from. */
export interface Program<Input> {
  readonly type: Type;
  readonly run: (input: Input) => Value;
  /** If `run` always gives an optional, this may give what that holds, without making it. Undefined is none. */
  readonly held?: (input: Input) => Value | undefined;
  /** Set if it only reads a row of fields, so that one more can join the row. */
  readonly path?: Path<Input>;
}

export interface Path<Input> {
  readonly start: (input: Input) => Value;
  readonly fields: readonly { readonly name: string; readonly mayBeAbsent: boolean }[];
}

/** A mistake in an expression, at this offset in its text. */
export class CompileError extends Error {
  readonly offset: number;

  constructor(message: string, { pos }: { readonly pos: number }) {
    super(message);
    this.offset = pos;
  }
}
