// JSON Schemas of the kinds of value that rules' options and the rest of the policy share.
import type { OptionSchema } from '../rule.ts';

export const NAME = { type: 'string', minLength: 1 };

export function section(description: string, properties: object, rest = {}): Record<string, unknown> {
  return { description, type: 'object', additionalProperties: false, properties, ...rest };
}

export function text(description: string, rest = {}): Record<string, unknown> {
  return { description, type: 'string', ...rest };
}

export function flag<T extends boolean | undefined>(description: string, fallback: T): OptionSchema<T> {
  return { description, type: 'boolean', default: fallback };
}

export function integer(description: string, minimum: number, fallback: number): OptionSchema<number> {
  return { description, type: 'integer', minimum, default: fallback };
}

export function nameList(description: string, fallback: readonly string[]): OptionSchema<readonly string[]> {
  return { description, type: 'array', items: NAME, default: fallback };
}
