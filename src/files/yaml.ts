// Parses YAML, and uses js-yaml's listener for what its result does not tell: lines, aliases, and where values start.
import { type EventType, loadAll, type State, YAMLException } from 'js-yaml';
import { type Excerpt, MAX_DEPTH, mistakeIn, type Path, type SourceDocument, TOO_DEEP, TRUNCATED } from './document.ts';
import { MEBIBYTE } from './text.ts';
import { SCHEMA } from './yaml-schema.ts';

const MAX_DOCUMENT_MIB = 64;
/** The parser counts a value and its try at a key as levels. The listener bounds what merge keys copy. */
const OPTIONS = { schema: SCHEMA, maxDepth: MAX_DEPTH + 2, maxTotalMergeKeys: -1 };
const MAX_ALIASED_VALUES = 1_000_000;
const CHARACTERS_PER_VALUE = 100;

/**
 * Mistakes that YAML would misread or report unclearly: a quick test, the pattern where a value starts, and the error.
 */
const MISTAKES = [
  ['{{', /(?<=\{)\{/y, 'this is an unrendered template. Render it first, as with: helm template CHART'],
  ['```', /```/y, 'this is a Markdown code fence. Remove it, and the one at the end.'],
  ['\u00a0', / *(-|[\w./-]+:)?\u00a0/y, 'this line has a non-breaking space, as from a web page. Type a plain one.'],
] as const;

/** YAML would take `!has(a)` for a tag and drop it, and what is left can be a valid expression with another meaning. */
const NEGATION = [
  '!',
  /(?<=[eE]xpression:\s*)\s*!(?!!str\s)/y,
  'put this expression in quotes, since YAML reads its leading ! as a tag.',
] as const;

interface YamlNode {
  readonly line: number;
  readonly children: YamlNode[];
  value: unknown;
  isKey: boolean;
}

/** The node of each list and mapping. */
type Nodes = Map<unknown, YamlNode>;

type Listener = (event: EventType, state: State) => void;
/** The library's types leave these out. */
type NodeState = State & { readonly tag: string | null; readonly anchor: string | null };

function at(pattern: RegExp, { input, position }: State): boolean {
  pattern.lastIndex = position;
  return pattern.test(input);
}

function mergedInto(children: readonly YamlNode[]): { index: number; sources: unknown[] } {
  const index = children.findIndex(({ isKey, value }) => isKey && value === '<<');
  return { index, sources: index < 0 ? [] : [children[index + 1]?.value].flat() };
}

/** kubectl lets a merge key override the keys before it. By the specification, which a policy follows, it does not. */
function mergeAsKubectl({ value, children }: YamlNode): void {
  const { index, sources } = mergedInto(children);
  if (index < 1 || Array.isArray(value)) return;
  const later = new Set(children.slice(index).map((child) => child.isKey && String(child.value)));
  for (const [key, item] of sources.reverse().flatMap((source) => Object.entries(source ?? {})))
    if (!later.has(key)) Reflect.set(value as object, key, item);
}

function refuseMistakes(excerpt: Excerpt): Listener | undefined {
  const { text, strict } = excerpt;
  const mistakes = (strict ? [...MISTAKES, NEGATION] : MISTAKES).filter(([sign]) => text.includes(sign));
  if (mistakes.length === 0) return undefined;
  return (event, state) => {
    if (event === 'close') return;
    for (const [, start, problem] of mistakes) if (at(start, state)) throw mistakeIn(excerpt, state.line, problem);
  };
}

/** The parser shares what an alias names, but whatever copies it does not. So this counts values as if expanded. */
function limitAliases(excerpt: Excerpt): Listener {
  const anchorSizes = new Map<unknown, number>();
  /** For each open node, the count before it. */
  const starts: number[] = [];
  let values = 0;
  let line = 0;
  const expand = (alias: unknown, ownSize: number): number => {
    const size = typeof alias === 'object' ? anchorSizes.get(alias) : ownSize;
    if (size === undefined) throw mistakeIn(excerpt, line, 'this alias is inside its own anchor.');
    excerpt.aliased.values += size;
    if (excerpt.aliased.values > MAX_ALIASED_VALUES)
      throw mistakeIn(excerpt, line, `its aliases expand to more than ${MAX_ALIASED_VALUES} values.`);
    return size;
  };
  return (event, state) => {
    if (event === 'open') {
      line = state.line;
      starts.push(values++);
      return;
    }
    const { result, kind, tag, anchor } = state as NodeState;
    const start = starts.pop() as number;
    const isLeaf = values === start + 1;
    if (typeof result === 'string') values += Math.floor(result.length / CHARACTERS_PER_VALUE);
    if (kind === null && result !== null && isLeaf && !tag) values = start + expand(result, values - start);
    else if (anchor !== null) anchorSizes.set(result, values - start);
  };
}

function recordNodes(nodes: Nodes, merges: boolean): Listener {
  const open: YamlNode[] = [];
  return (event, state) => {
    if (event === 'open') {
      const node = { line: state.line, children: [], value: null, isKey: false };
      open.at(-1)?.children.push(node);
      open.push(node);
      return;
    }
    const { result: value, kind } = state;
    const node = open.pop() as YamlNode;
    node.value = value;
    node.isKey = typeof value !== 'object' && at(/[ \t]*:/y, state);
    if ((kind !== 'mapping' && kind !== 'sequence') || nodes.has(value)) return;
    nodes.set(value, node);
    if (merges) mergeAsKubectl(node);
  };
}

/** Undefined where there is nothing to listen for, unless the `wanted` nodes are to be filled in. */
function listenerFor(excerpt: Excerpt, wanted?: Nodes): Listener | undefined {
  const merges = !excerpt.strict && excerpt.text.includes('<<');
  const listeners = [
    refuseMistakes(excerpt),
    excerpt.text.includes('*') ? limitAliases(excerpt) : undefined,
    wanted || merges ? recordNodes(wanted ?? new Map(), merges) : undefined,
  ].filter((listener) => listener !== undefined);
  if (listeners.length <= 1) return listeners[0];
  return (event, state) => {
    for (const listener of listeners) listener(event, state);
  };
}

/** The line of an item or a key, which may be under an anchor that was merged in. */
function lineIn(nodes: Nodes, parent: unknown, key: string | number): number | undefined {
  const { children = [] } = nodes.get(parent) ?? {};
  const own = Array.isArray(parent)
    ? children[Number(key)]
    : children.findLast(({ isKey, value }) => isKey && String(value) === String(key));
  if (own) return own.line;
  const source = mergedInto(children).sources.find((each) => Object.hasOwn(Object(each), key));
  return source ? lineIn(nodes, source, key) : undefined;
}

function load(excerpt: Excerpt, nodes?: Nodes): unknown[] {
  const { text, strict } = excerpt;
  try {
    return loadAll(text, null, { json: !strict, listener: listenerFor(excerpt, nodes), ...OPTIONS });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const { reason, mark } = error;
    const hint = mark.position >= text.length && !text.endsWith('\n') ? ` ${TRUNCATED}` : '';
    const line = mark.position >= text.length && mark.column === 0 ? mark.line - 1 : mark.line;
    throw mistakeIn(excerpt, line, reason.includes('maxDepth') ? TOO_DEEP : `not valid YAML: ${reason}.${hint}`);
  }
}

export function parseYaml(excerpt: Excerpt): SourceDocument[] {
  if (excerpt.text.length > MAX_DOCUMENT_MIB * MEBIBYTE)
    throw mistakeIn(excerpt, 0, `over the limit of ${MAX_DOCUMENT_MIB} MiB for one YAML document. Use -o json.`);
  // Few documents are ever asked for a line, so one that is asked is read again.
  const nodes: Nodes = new Map();
  let again: unknown[] | undefined;
  const lineOf = (index: number, path: Path): number => {
    again ??= load({ ...excerpt, aliased: { values: 0 } }, nodes);
    let [value, line] = [again[index], nodes.get(again[index])?.line ?? 0];
    for (const key of path) [value, line] = [Reflect.get(Object(value), key), lineIn(nodes, value, key) ?? line];
    return excerpt.line + line;
  };
  return load(excerpt)
    .map((value, index) => ({ value, lineOf: (path: Path) => lineOf(index, path) }))
    .filter(({ value }) => value !== null && value !== undefined);
}
