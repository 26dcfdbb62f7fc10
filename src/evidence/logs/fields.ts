// The named values of a log line: JSON, or `key=value` as logrus, klog, slog and Rust's tracing write it.
// It never parses a whole document, so a line that was cut short still gives the fields that it has.
import { unlessThrown } from '../../util/errors.ts';

/** By lower-case key. A nested key is `parent.key`. Of two equal keys the first is kept: a logger adds the subject first. */
export type Fields = ReadonlyMap<string, string>;

const QUOTED = String.raw`"[^"\\]*(?:\\[^][^"\\]*)*(?:"|\\?$)`;
/** A key and the start of its value, or the end of a nested mapping. In `apps/v1, Kind=Job`, `Kind` is no key. */
const FIELD = new RegExp(
  String.raw`(?:"([^"\\]{1,64})"(?:: ?|=)|(?<![^\s{,(\[])(?!(?<=, )Kind=)([A-Za-z_@][\w./-]{0,63})=)(${QUOTED}|'[^'\s]*'|<\n[^]*?(?:\n >|$)|\{|[^\s,}]*)|${QUOTED}|\}`,
  'g',
);

function unquoted(value: string): string {
  // klog puts a value of several lines between `<` and `>`.
  if (value.startsWith('<\n')) return value.replace(/^<|\n >$/g, '').trim();
  if (!value.startsWith('"')) return value.replace(/^'|'$/g, '');
  const bare = value.replace(/^"|"$/g, '');
  return bare.includes('\\') ? (unlessThrown(() => JSON.parse(`"${bare}"`)) ?? bare) : bare;
}

export interface Fielded {
  readonly fields: Fields;
  /** Where the first field starts, or the length of the text. */
  readonly start: number;
}

export function fieldsIn(text: string): Fielded {
  const fields = new Map<string, string>();
  const parents: string[] = [];
  let start = text.length;
  for (const { 0: whole, 1: jsonKey, 2: bareKey, 3: value = '', index } of text.matchAll(FIELD)) {
    const key = (jsonKey ?? bareKey)?.toLowerCase();
    if (whole === '}') parents.pop();
    if (key === undefined) continue;
    start = Math.min(start, index);
    const path = [...parents.slice(-1), key].join('.');
    if (value === '{') parents.push(key);
    else if (!fields.has(path)) fields.set(path, unquoted(value));
  }
  return { fields, start };
}

/** The value of the first of these keys that has one. */
export function firstOf(fields: Fields, keys: readonly string[]): string | undefined {
  return keys.map((key) => fields.get(key)).find((value) => value && !/^(null|nil|<nil>|None|false)$/.test(value));
}
