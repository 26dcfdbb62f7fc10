import { type ParseErrorCode, printParseErrorCode, visit } from 'jsonc-parser';
import { type Excerpt, MAX_DEPTH, mistakeIn, type SourceDocument, TOO_DEEP, TRUNCATED } from './document.ts';

interface Place {
  readonly offset: number;
  readonly line: number;
  /** Of the key, for the value of one. */
  readonly keyLine: number;
  members?: Map<string | number, Place>;
}

/** One level at a time: a tree of all the places in a large List would take many times its size. */
function membersAt(text: string, start: Place): Map<string | number, Place> {
  const members = new Map<string | number, Place>();
  let key: { name: string; line: number } | undefined;
  const onValue = (offset: number, _length: number, line: number): boolean => {
    const place = { offset: start.offset + offset, line: start.line + line, keyLine: start.line + (key?.line ?? line) };
    if (offset > 0) members.set(key?.name ?? members.size, place);
    return offset === 0;
  };
  visit(text.slice(start.offset), {
    onObjectProperty: (name, _offset, _length, line) => {
      key = { name, line };
    },
    onObjectBegin: onValue,
    onArrayBegin: onValue,
    // Without these, the library would go on skipping after a member that it was told to skip.
    onObjectEnd: () => {},
    onArrayEnd: () => {},
    onLiteralValue: (_value, offset, length, line) => void onValue(offset, length, line),
  });
  return members;
}

function documentOf(text: string, line: number): SourceDocument {
  const root: Place = { offset: 0, line, keyLine: line };
  const lineOf: SourceDocument['lineOf'] = (path) => {
    let place = root;
    for (const key of path) {
      place.members ??= membersAt(text, place);
      const member = place.members.get(key);
      if (!member) break;
      place = member;
    }
    return place.keyLine;
  };
  return { value: JSON.parse(text), lineOf };
}

/** Where a second top-level value starts, if there is one. Unlike JSON.parse, it names the line of a mistake. */
function nextValueIn(excerpt: Excerpt): { offset: number; line: number } | undefined {
  const { text, strict } = excerpt;
  const open: (Set<string> | undefined)[] = [];
  let next: ReturnType<typeof nextValueIn>;
  const onBegin = (_offset: number, _length: number, line: number): void => {
    if (open.push(strict ? new Set() : undefined) > MAX_DEPTH) throw mistakeIn(excerpt, line, TOO_DEEP);
  };
  const onEnd = (): unknown => open.pop();
  const onObjectProperty = (key: string, _offset: number, _length: number, line: number): void => {
    if (open.at(-1)?.has(key)) throw mistakeIn(excerpt, line, `the key ${JSON.stringify(key)} is given twice.`);
    open.at(-1)?.add(key);
  };
  const onError = (code: ParseErrorCode, offset: number, length: number, line: number): void => {
    next = { offset, line };
    if (open.length === 0 && /[{[]/.test(text.charAt(offset))) return;
    if (open.length === 0) throw mistakeIn(excerpt, line, 'unexpected text after the JSON.');
    const isCut = offset + length >= text.trimEnd().length && !/[}\]]/.test(text.charAt(offset));
    const cause = printParseErrorCode(code)
      .replace(/\B[A-Z]/g, ' $&')
      .toLowerCase();
    throw mistakeIn(excerpt, line, isCut ? `the JSON ends early. ${TRUNCATED}` : `not valid JSON: ${cause}.`);
  };
  const nesting = { onObjectBegin: onBegin, onArrayBegin: onBegin, onObjectEnd: onEnd, onArrayEnd: onEnd };
  visit(text, { ...nesting, onObjectProperty, onError }, { disallowComments: true });
  return next;
}

/** Reads JSON values that follow one another, as several `kubectl get -o json` into one file leave them. */
export function parseJson(excerpt: Excerpt): SourceDocument[] {
  let { text, line } = excerpt;
  try {
    if (!excerpt.strict) return [documentOf(text, line)];
  } catch {
    // Not one value, then.
  }
  const documents: SourceDocument[] = [];
  while (text) {
    const next = nextValueIn({ ...excerpt, text, line }) ?? { offset: text.length, line: 0 };
    documents.push(documentOf(text.slice(0, next.offset), line));
    [text, line] = [text.slice(next.offset), line + next.line];
  }
  return documents;
}
