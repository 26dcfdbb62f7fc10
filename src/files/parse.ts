import { type Excerpt, MAX_DEPTH, mistakeIn, type SourceDocument, TOO_DEEP } from './document.ts';
import { parseJson } from './json.ts';
import { refuseBinary } from './text.ts';
import { parseYaml } from './yaml.ts';

/** Before each `---` line and its directives. kubectl splits a file there too, so JSON and YAML can be mixed. */
const DOCUMENT_START = /^(?=%(?:YAML|TAG) |---(?:[\s#]|$))(?<!^%(?:YAML|TAG) .*\n(?:(?:#.*)?\n){0,20})/m;
/** `---` and blank lines, as far as the start of a JSON object or array. */
const BEFORE_JSON = /^(?:---)?\s*(?=\[|\{\s*(?:["}]|$))/;

function linesIn(text: string): number {
  let lines = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) lines++;
  return lines;
}

/** Anchors can nest a value deeper than its text, and JSON.parse has no limit. */
function isTooDeep(value: unknown, depth = 1): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (depth > MAX_DEPTH) return true;
  if (Array.isArray(value)) return value.some((item) => isTooDeep(item, depth + 1));
  for (const key in value) if (isTooDeep(value[key as keyof object], depth + 1)) return true;
  return false;
}

function parseExcerpt(excerpt: Excerpt): SourceDocument[] {
  const { text, line } = excerpt;
  if (/^\s*\/[/*]/.test(text)) throw mistakeIn(excerpt, 0, 'neither JSON nor YAML has // or /* comments.');
  const lead = BEFORE_JSON.exec(text)?.[0];
  if (lead === undefined) return parseYaml(excerpt);
  try {
    return parseJson({ ...excerpt, text: text.slice(lead.length), line: line + linesIn(lead) });
  } catch (notJson) {
    // kubectl takes JSON with a trailing comma or a # comment, since that is YAML.
    try {
      return parseYaml(excerpt);
    } catch {
      throw notJson;
    }
  }
}

/** The documents in a YAML or JSON text, without the empty ones. An error may come after some of them. */
export function* parseDocuments(text: string, label: string, { strict = false } = {}): Generator<SourceDocument> {
  const aliased = { values: 0 };
  // Where files were joined, each left its byte order mark, and `copy a+b` adds a Ctrl-Z.
  const joined = refuseBinary(text, label)
    .replace(/\r+\n?/g, '\n')
    .replace(/^\ufeff+|\cZ$/gm, '');
  let line = 1;
  for (const part of joined.split(DOCUMENT_START)) {
    const excerpt = { text: part, label, line, strict, aliased };
    const documents = parseExcerpt(excerpt);
    if (documents.some(({ value }) => isTooDeep(value))) throw mistakeIn(excerpt, 0, TOO_DEEP);
    yield* documents;
    line += linesIn(part);
  }
}
