import { isIdentifier, mask } from './mask/mask.ts';
import { parseTime } from './time.ts';

/**
 * A shape lists the fields that graceguard reads from an object. It gives the object's type, and keeps every other
 * field out of memory and dumps. A `secret` is a string that a dump omits. A `time` is an RFC 3339 string.
 */
export type Shape = keyof Leaves | readonly [Shape] | { readonly [key: string]: Shape };

export type Labels = Readonly<Record<string, string>>;

type Leaves = Record<'string' | 'secret' | 'time', string> & { number: number; boolean: boolean; map: Labels };

export type Infer<S> = S extends keyof Leaves
  ? Leaves[S]
  : S extends readonly [infer Item]
    ? readonly Infer<Item>[]
    : { readonly [K in keyof S]?: Infer<S[K]> };

export interface Mismatch {
  readonly path: readonly (string | number)[];
  readonly expected: string;
}

export const A_TIME = 'an RFC 3339 time, such as 2027-01-31T09:30:00Z';

export interface PruneOptions {
  readonly dropSecrets?: boolean;
  /** Receives each field that has the wrong type. */
  readonly mismatches?: Mismatch[];
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Labels, selectors and taints are compared and written back, so a value that Kubernetes accepts there stays exact. */
const LABEL_FIELD = /^(?:labels|matchLabels|nodeSelector|selector|key|values?)$/;
const LABEL_TEXT = /^[\w./-]*$/;
/** It is large, and is never printed or dumped. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/**
 * Copies the parts of `value` that the shape names and that have the right type. Null counts as absent. Credentials
 * are masked here, so no code that reads the copy can leak one.
 */
export function prune<S extends Shape>(value: unknown, shape: S, options: PruneOptions = {}): Infer<S> | undefined {
  const path: (string | number)[] = [];

  const mismatch = (expected: string): undefined => {
    options.mismatches?.push({ path: [...path], expected });
    return undefined;
  };

  const child = (key: string | number, item: unknown, itemShape: Shape): unknown => {
    if (item === undefined || item === null) return undefined;
    path.push(key);
    const result = visit(item, itemShape);
    path.pop();
    return result;
  };

  const fields = (item: Record<string, unknown>, shapes: Record<string, Shape>): unknown => {
    const result: Record<string, unknown> = {};
    for (const key in shapes) {
      const kept = child(key, item[key], shapes[key] as Shape);
      if (kept !== undefined) result[key] = kept;
    }
    return result;
  };

  const masked = (text: string): string => {
    const field = path.findLast((key) => typeof key === 'string') ?? '';
    return isIdentifier(field) || (LABEL_FIELD.test(field) && LABEL_TEXT.test(text)) ? text : mask(text);
  };

  const map = (item: Record<string, unknown>): unknown => {
    const entries = Object.entries(item).flatMap(([key, text]) => {
      if (typeof text === 'string') return [[key, key === LAST_APPLIED ? text : masked(text)]];
      // This reports the mismatch.
      child(key, text, 'string');
      return [];
    });
    return Object.fromEntries(entries);
  };

  // An unreadable text is kept: an object that lost its deletionTimestamp would look as if nobody had deleted it.
  const time = (item: unknown): unknown => {
    if (parseTime(item) !== undefined) return item;
    mismatch(A_TIME);
    return typeof item === 'string' ? mask(item) : undefined;
  };

  const scalar = (item: unknown, type: string): unknown => {
    if (typeof item !== type) return mismatch(`a ${type}`);
    return typeof item === 'string' ? masked(item) : item;
  };

  const leaf = (item: unknown, type: string): unknown => {
    if (type === 'time') return time(item);
    if (type === 'map') return isRecord(item) ? map(item) : mismatch('a mapping');
    if (type === 'secret') return options.dropSecrets ? undefined : leaf(item, 'string');
    return scalar(item, type);
  };

  const visit = (item: unknown, itemShape: Shape): unknown => {
    if (typeof itemShape === 'string') return leaf(item, itemShape);
    if (!Array.isArray(itemShape)) {
      return isRecord(item) ? fields(item, itemShape as Record<string, Shape>) : mismatch('a mapping');
    }
    if (!Array.isArray(item)) return mismatch('a list');
    return item.map((entry, index) => child(index, entry, itemShape[0])).filter((entry) => entry !== undefined);
  };

  return visit(value, shape) as Infer<S> | undefined;
}

export function valueAt(object: unknown, path: string): unknown {
  return path
    .split('.')
    .reduce((value, key) => (isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined), object);
}
