// Reads the YAML that most manifests are, several times faster than js-yaml: indented mappings and lists, with each
// value on one line, and aliases of flat ones such as labels. At anything else, a mistake included, it gives up and
// leaves the document to js-yaml.

import { type Excerpt, MAX_DEPTH, type Path, type SourceDocument } from './document.ts';
import { MEBIBYTE } from './text.ts';
import { CHARACTERS_PER_VALUE, MAX_ALIASED_VALUES, MAX_DOCUMENT_MIB } from './yaml.ts';
import { scalarOf } from './yaml-schema.ts';

/** The indent, a list's dash, a key, and the rest. Each may be missing. */
const LINE = /( *)(- +)?(?:([A-Za-z][\w./-]*):(?: +|$))?(.*)\n?/my;
const QUOTED = /^(?:"([^"\\]*)"|'([^']*)')(?: +#.*| *)$/;
const UNQUOTED = /^(?:[\w./$]|-+[\w.])/;

type Collection = Record<string | number, unknown>;

/** The line of each key or item of each collection. */
type Lines = Map<unknown, Map<string, number>>;

/** Undefined for a value that only js-yaml can read. */
function valueIn(text: string): unknown {
  if (text === '{}') return {};
  if (text === '[]') return [];
  if (!UNQUOTED.test(text)) {
    const quoted = QUOTED.exec(text);
    return quoted?.[1] ?? quoted?.[2];
  }
  const comment = text.indexOf(' #');
  const word = (comment < 0 ? text : text.slice(0, comment)).trimEnd();
  return word.includes(': ') || word.endsWith(':') ? undefined : scalarOf(word);
}

function isShortScalar(value: unknown): boolean {
  return typeof value !== 'object' && String(value).length < CHARACTERS_PER_VALUE;
}

class Reader {
  readonly top: Collection = {};
  /** As in an `Excerpt`. */
  aliased: number;
  /** Gives each anchor's value, which comes on later lines. */
  readonly #anchors = new Map<string, () => unknown>();
  readonly #lines: Lines | undefined;
  /** The collections that have not ended, outermost first. */
  readonly #open = [{ column: -1, collection: this.top, isList: false }];
  /** The key or index in the innermost one that still waits for its value. */
  #waiting: string | number | undefined = 'document';

  constructor(aliased: number, lines?: Lines) {
    this.aliased = aliased;
    this.#lines = lines;
  }

  /** Adds a key, or else an item. Returns false where the indentation allows none. */
  add(column: number, key: string | undefined, line: number): boolean {
    const collection = this.#collectionAt(column, key === undefined);
    if (!collection || (key !== undefined && Object.hasOwn(collection, key))) return false;
    this.#waiting = key ?? (collection.length as number);
    collection[this.#waiting] = null;
    this.#lines?.set(collection, (this.#lines.get(collection) ?? new Map()).set(String(this.#waiting), line));
    return true;
  }

  /** Takes what follows a key. */
  follow(text: string): boolean {
    if (/^\*\w+$/.test(text)) return this.#fillFromAlias(text.slice(1));
    if (!/^&\w+$/.test(text)) return this.fill(valueIn(text));
    const [parent, key = ''] = [this.#open.at(-1)?.collection, this.#waiting];
    this.#anchors.set(text.slice(1), () => parent?.[key]);
    return true;
  }

  #fillFromAlias(name: string): boolean {
    const value = this.#anchors.get(name)?.();
    // A collection that holds this alias is not flat: it has the null that the alias is about to replace.
    if (!value || !Object.values(value).every(isShortScalar)) return false;
    this.aliased += 1 + 2 * Object.keys(value).length;
    return this.aliased <= MAX_ALIASED_VALUES && this.fill(value);
  }

  fill(value: unknown): boolean {
    const innermost = this.#open.at(-1);
    if (value === undefined || !innermost || this.#waiting === undefined) return false;
    innermost.collection[this.#waiting] = value;
    this.#waiting = undefined;
    return true;
  }

  #collectionAt(column: number, isList: boolean): Collection | undefined {
    for (let open = this.#open.at(-1); open; open = this.#open.at(-1)) {
      // A key's list need not be indented.
      if (column > open.column || (column === open.column && isList && !open.isList)) {
        const collection = (isList ? [] : {}) as Collection;
        if (this.#open.length >= MAX_DEPTH / 2 || !this.fill(collection)) return undefined;
        this.#open.push({ column, collection, isList });
        return collection;
      }
      if (column === open.column && isList === open.isList) return open.collection;
      this.#waiting = undefined;
      this.#open.pop();
    }
    return undefined;
  }
}

function readLine(reader: Reader, match: RegExpExecArray, line: number): boolean {
  const { 1: indent = '', 2: dash = '', 3: key, 4: rest = '' } = match;
  const hasValue = rest !== '' && !rest.startsWith('#');
  if (dash && !reader.add(indent.length, undefined, line)) return false;
  if (key === undefined) return dash ? hasValue && reader.fill(valueIn(rest)) : !hasValue;
  return reader.add(indent.length + dash.length, String(scalarOf(key)), line) && (!hasValue || reader.follow(rest));
}

function read(text: string, reader: Reader): unknown {
  const hasMarker = text.startsWith('---\n');
  LINE.lastIndex = hasMarker ? '---\n'.length : 0;
  for (let line = Number(hasMarker); LINE.lastIndex < text.length; line++)
    if (!readLine(reader, LINE.exec(text) as RegExpExecArray, line)) return undefined;
  return reader.top.document;
}

/** Undefined unless the excerpt is one document, and that plain. */
export function parsePlainYaml({ text, line: first, aliased }: Excerpt): SourceDocument | undefined {
  if (text.length > MAX_DOCUMENT_MIB * MEBIBYTE || /[^\n -~]/.test(text)) return undefined;
  const reader = new Reader(aliased.values);
  const document = read(text, reader);
  if (document === undefined) return undefined;
  aliased.values = reader.aliased;
  // Few documents are ever asked for a line, so one that is asked is read again.
  let lines: Lines | undefined;
  let again: unknown;
  const lineOf = (path: Path): number => {
    lines ??= new Map();
    again ??= read(text, new Reader(0, lines));
    let value = again;
    let [line = 0] = lines.get(value)?.values() ?? [];
    for (const key of path)
      [value, line] = [Reflect.get(Object(value), key), lines.get(value)?.get(String(key)) ?? line];
    return first + line;
  };
  return { value: document, lineOf };
}
