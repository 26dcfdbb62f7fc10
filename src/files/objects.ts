import { KINDS, kindOf } from '../kube/kinds.ts';
import { kubectl } from '../kube/kubectl.ts';
import { UserError } from '../util/errors.ts';
import { isRecord } from '../util/prune.ts';
import { type Path, type SourceDocument, TRUNCATED } from './document.ts';
import { parseDocuments } from './parse.ts';
import { labelOf } from './text.ts';

/** A Kubernetes object, or anything else with a `kind`, and where it was read. */
export interface SourceObject {
  readonly value: Record<string, unknown>;
  readonly file: string;
  lineOf(path: Path): number;
}

interface ObjectVisitor {
  readonly onObject: (object: SourceObject) => void;
  /** A List, before its items. */
  readonly onList?: (list: Record<string, unknown>) => void;
  /** An object with metadata but no kind. Client libraries omit the kind of a list's items. */
  readonly onKindless: (object: SourceObject) => void;
}

function getInstead(): string {
  return `Save the objects with: ${kubectl(undefined, 'get', 'pods,nodes,events', '-A', '-o', 'json')}`;
}

function refuseKubectlText(text: string, label: string): void {
  const head = text.slice(0, 4096);
  if (/^Name: {2,}\S/m.test(head) && /^(Namespace|Labels|Roles|Annotations): {2,}/m.test(head)) {
    throw new UserError(`${label} is the output of kubectl describe, which graceguard cannot read. ${getInstead()}`);
  }
  if (/^(?:\s*[$#>] .*\r?\n)*\s*(NAMESPACE {2,})?(NAME|LAST SEEN) {2,}[A-Z]/.test(head)) {
    throw new UserError(`${label} is a kubectl table, which lacks the fields that graceguard needs. ${getInstead()}`);
  }
}

/** The container logs that `kubectl cluster-info dump` prints between its lists, and its last line. */
const NOT_OBJECTS = /^==== START logs for [\s\S]*?(?:==== END logs for .*|$(?![\s\S]))|^Cluster info dumped to .*/gm;

/** The items of a typed list, such as a PodList, do not repeat their kind. */
function itemsOf({ apiVersion, kind, items }: Record<string, unknown>): unknown[] {
  if (!Array.isArray(items)) return [];
  if (typeof kind !== 'string' || kind === 'List') return items;
  const typed = (item: Record<string, unknown>): unknown => ({
    ...item,
    apiVersion: item.apiVersion || apiVersion,
    kind: item.kind || kind.slice(0, -'List'.length),
  });
  return items.map((item) => (isRecord(item) ? typed(item) : item));
}

const KIND_BY_LETTERS = new Map(Object.keys(KINDS).map((kind) => [kind.toLowerCase(), kind]));

/** An object whose kind is misspelt would be skipped as foreign, and so would pass any check. */
function problemWithKind({ apiVersion, kind }: Record<string, unknown>): string | undefined {
  if (typeof apiVersion !== 'string' || typeof kind !== 'string' || Object.hasOwn(KINDS, kind)) return undefined;
  const letters = kind.normalize('NFKC').replace(/[^a-z]/gi, '');
  const isList = apiVersion === 'v1' && letters.toLowerCase() === 'list' && kind !== 'List';
  const meant = isList ? 'List' : kindOf({ apiVersion, kind: KIND_BY_LETTERS.get(letters.toLowerCase()) });
  return meant && `unknown kind ${JSON.stringify(kind)}; did you mean "${meant}"?`;
}

function visit(
  source: SourceDocument & { readonly file: string },
  path: Path,
  value: unknown,
  visitor: ObjectVisitor,
): void {
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) visit(source, [...path, index], item, visitor);
  } else if (isRecord(value) && 'items' in value && String(value.kind ?? 'List').endsWith('List')) {
    visitor.onList?.(value);
    visit(source, [...path, 'items'], itemsOf(value), visitor);
  } else if (isRecord(value)) {
    const lineOf = (below: Path): number => source.lineOf([...path, ...below]);
    const problem = problemWithKind(value);
    if (problem) throw new UserError(`${labelOf(source.file)}:${lineOf(['kind'])}: ${problem}`);
    const object = { value, file: source.file, lineOf };
    if (value.kind && typeof value.kind === 'string') visitor.onObject(object);
    else if (isRecord(value.metadata)) visitor.onKindless(object);
  }
}

/** Visits each object in the text of a file, opening Lists. Documents that are not objects are skipped. */
export function visitObjects(text: string, file: string, visitor: ObjectVisitor): void {
  const label = labelOf(file);
  const objects = text.replace(NOT_OBJECTS, (log) => log.replace(/[^\n]+/g, ''));
  refuseKubectlText(objects, label);
  for (const document of parseDocuments(objects, label)) {
    const { value } = document;
    // kubectl prints `kind: List` after the items, so a cut file ends without it.
    if (isRecord(value) && value.apiVersion === 'v1' && 'items' in value && value.kind === undefined) {
      throw new UserError(`${label}: the list has no "kind" after its items. ${TRUNCATED}`);
    }
    visit({ ...document, file }, [], value, visitor);
  }
}
