import { Composer, type CST, type Document, isAlias, isMap, isScalar, isSeq, Lexer, Parser, type Tags } from 'yaml';
import { messageOf, UserError } from '../model/errors.ts';
import { lineFinder, MAX_DEPTH, type Path, type SourceDocument, tooDeep } from './document.ts';
import { MEBIBYTE } from './text.ts';

/** Parsed YAML takes some fifty times its size in memory. */
const MAX_YAML_BYTES = 64 * MEBIBYTE;
const MAX_ALIASES = 10_000;

/** kubectl reads YAML 1.1, where `off` is false and `0644` is octal, but leaves dates and `12:30` as strings. */
function kubernetesTags(tags: Tags): Tags {
  return tags.filter(
    (tag) => typeof tag === 'string' || !(tag.tag.endsWith(':timestamp') || ('format' in tag && tag.format === 'TIME')),
  );
}

function childAt(
  document: Document,
  parent: unknown,
  key: string | number,
): { at: unknown; value: unknown } | undefined {
  const node = isAlias(parent) ? parent.resolve(document) : parent;
  if (isSeq(node)) return { at: node.items[Number(key)], value: node.items[Number(key)] };
  if (!isMap(node)) return undefined;
  const pair = node.items.findLast((item) => isScalar(item.key) && (item.key.value === key || item.key.source === key));
  if (pair) return { at: pair.key, value: pair.value };
  const merged = node.items.find((item) => isScalar(item.key) && item.key.source === '<<')?.value;
  const sources = isSeq(merged) ? merged.items : [merged];
  return sources.map((source) => childAt(document, source, key)).find(Boolean);
}

function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const key of path) {
    const child = childAt(document, node, key);
    if (!child?.at) break;
    offset = (child.at as { range?: number[] }).range?.[0] ?? offset;
    node = child.value;
  }
  return offset;
}

/** Checks as it goes: composing a deep document would overflow the stack, and a template gives errors that mislead. */
function* tokensOf(text: string, label: string, lineAt: (offset: number) => number): Generator<CST.Token> {
  const parser = new Parser();
  let previous = '';
  for (const lexeme of new Lexer().lex(text)) {
    if (lexeme === '{' && previous === '{') {
      throw new UserError(
        `${label}:${lineAt(parser.offset)}: this is an unrendered template. Render it first, as with: helm template CHART`,
      );
    }
    previous = lexeme;
    yield* parser.next(lexeme);
    if (parser.stack.length > MAX_DEPTH + 2) throw new UserError(tooDeep(label, lineAt(parser.offset)));
  }
  yield* parser.end();
}

export interface YamlOptions {
  /** kubectl lets the last of two equal keys win, and published manifests rely on it. A policy should not. */
  readonly uniqueKeys?: boolean;
}

export function* parseYaml(
  text: string,
  label: string,
  { uniqueKeys = false }: YamlOptions = {},
): Generator<SourceDocument> {
  if (text.length > MAX_YAML_BYTES) {
    throw new UserError(
      `${label} is over the limit of ${MAX_YAML_BYTES / MEBIBYTE} MiB for YAML. Split it, or use -o json.`,
    );
  }
  const lineAt = lineFinder(text);
  const composer = new Composer({ version: '1.1', customTags: kubernetesTags, uniqueKeys, logLevel: 'error' });
  for (const document of composer.compose(tokensOf(text, label, lineAt))) {
    const [error] = document.errors;
    if (error) {
      const atEnd = error.pos[1] >= text.trimEnd().length && !text.endsWith('\n');
      throw new UserError(
        `${label}:${lineAt(error.pos[0])}: not valid YAML: ${error.message}.${atEnd ? ' The file looks truncated.' : ''}`,
      );
    }
    const lineOf = (path: Path): number => lineAt(offsetOf(document, path));
    let value: unknown;
    try {
      value = document.toJS({ maxAliasCount: MAX_ALIASES });
    } catch (cause) {
      throw new UserError(`${label}:${lineOf([])}: not valid YAML: ${messageOf(cause)}.`);
    }
    if (value !== null && value !== undefined) yield { value, lineOf };
  }
}
