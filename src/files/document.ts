import { UserError } from '../util/errors.ts';

export type Path = readonly (string | number)[];

/** `spec.containers[0].name`. */
export function dotted(path: Path): string {
  return path.map((key, index) => (typeof key === 'number' ? `[${key}]` : `${index > 0 ? '.' : ''}${key}`)).join('');
}

export function undotted(text: string): Path {
  return [...text.matchAll(/\[(\d+)\]|[^.[]+/g)].map(([key, index]) => (index === undefined ? key : Number(index)));
}

/** One YAML document or top-level JSON value. */
export interface SourceDocument {
  readonly value: unknown;
  /** The line of the key or item at this path or, if it is not there, of the nearest one above it. */
  lineOf(path: Path): number;
}

/** Part of a file, and the line on which it starts. */
export interface Excerpt {
  readonly text: string;
  readonly label: string;
  readonly line: number;
  /** kubectl lets the last of two equal keys win, and published manifests rely on it. A policy should not. */
  readonly strict: boolean;
  /** How many values the aliases of the whole file have stood for so far. */
  readonly aliased: { values: number };
}

/** `below` counts lines from the start of the excerpt. */
export function mistakeIn({ label, line }: Excerpt, below: number, problem: string): UserError {
  return new UserError(`${label}:${line + below}: ${problem}`);
}

export const MAX_DEPTH = 100;
export const TOO_DEEP = `nested more than ${MAX_DEPTH} levels deep. No Kubernetes object is that deep.`;
export const TRUNCATED = 'The file looks truncated.';
