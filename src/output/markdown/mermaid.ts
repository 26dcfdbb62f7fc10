// What waits for what, as a Mermaid flowchart.
import { everyGraph, keyOfGraph } from '../../diagnosis/blocker.ts';
import type { Answer } from '../../explain/explanation.ts';
import { targetOf } from '../../kube/admission/request.ts';
import { typeNameOf } from '../../kube/kinds.ts';
import { unique } from '../../util/collections.ts';
import { listNames, sanitize, truncate } from '../../util/text.ts';
import { amountsOf, branchesOf, type Group, grouped } from '../why-layout.ts';

/** Mermaid 11 draws nothing that is past either of these. */
const MAX_EDGES = 500;
const MAX_CHARACTERS = 50_000;
const LONGEST_LINE = 100;
const HEAD = ['flowchart TD', 'classDef root stroke:#d1242f,stroke-width:3px'].join('\n  ');
/** Even between quotes, Mermaid reads HTML, Markdown, links, icons, formulas, directives and `direction TB`. */
const MEANINGFUL = /[^a-zA-Z0-9 .,/()-]|(?<=[wW]{3})\.|(?<=direction) /gu;

/** One box, one arrow, or an arrow with the box that it leads to. */
interface Statement {
  readonly text: string;
  readonly isEdge: boolean;
  readonly group?: Group | undefined;
}

export interface Flowchart {
  readonly source: string;
  /** How many objects did not fit. */
  readonly omitted: number;
}

function labelOf(lines: readonly string[]): string {
  const escaped = lines.map((line) =>
    truncate(sanitize(line), LONGEST_LINE).replace(MEANINGFUL, (character) => `#${character.codePointAt(0)};`),
  );
  return `"${escaped.join('<br>')}"`;
}

function isAtFault({ diagnosis: { cause } }: Answer): boolean {
  return cause !== 'not-terminating' && cause !== 'within-grace';
}

function boxOf(group: Group): string {
  const { diagnosis, heldBy } = group[0];
  const { name, namespace, cause } = diagnosis;
  const names =
    group.length > 1
      ? [amountsOf(group), listNames(group.map((each) => targetOf(each.diagnosis)))]
      : [`${typeNameOf(diagnosis)}/${name}`, ...(namespace ? [`in ${namespace}`] : [])];
  const isRoot = isAtFault(group[0]) && !heldBy.some(isAtFault);
  return isRoot ? `[${labelOf([...names, `${cause} (root cause)`])}]:::root` : `[${labelOf([...names, cause])}]`;
}

/** A finalizer's controller and a pod's node are not walked, but they are where a chain ends. */
function bystandersOf({ diagnosis }: Answer, walkedNodes: ReadonlySet<string>): [string, string[]][] {
  const { controller, node } = diagnosis;
  if (!controller?.name) return node && !walkedNodes.has(node) ? [['runs on', [`node/${node}`]]] : [];
  const { name, namespace, state } = controller;
  const relation = state === 'unknown' ? 'likely controller' : 'controller';
  return [[relation, [name, ...(namespace ? [`in ${namespace}`] : []), `state ${state}`]]];
}

/** Depth first, so that a chart that is cut short still reaches a root cause. */
function* statementsOf(graphs: readonly Answer[]): Generator<Statement> {
  const walkedNodes = new Set(
    everyGraph(graphs).flatMap(({ diagnosis }) => (diagnosis.kind === 'Node' ? diagnosis.name : [])),
  );
  // A name cannot be an id: `end` is a keyword.
  const ids = new Map<string, string>();
  const place = (key: string, shape: string): { id: string; box: string; isNew: boolean } => {
    const isNew = !ids.has(key);
    const id = ids.get(key) ?? `n${ids.size}`;
    ids.set(key, id);
    return { id, isNew, box: isNew ? id + shape : id };
  };
  function* visit(group: Group, from?: string): Generator<Statement> {
    const { id, box, isNew } = place(group.map(keyOfGraph).sort().join(), boxOf(group));
    const kinds = unique(group.map(({ via = 'waits for' }) => via)).join(', ');
    if (from) yield { text: `${from} -->|${labelOf([kinds])}| ${box}`, isEdge: true, group };
    else if (isNew) yield { text: box, isEdge: false, group };
    if (!isNew) return;
    const branches = branchesOf(group);
    for (const branch of branches) yield* visit(branch, id);
    if (branches.length > 0) return;
    for (const [relation, lines] of bystandersOf(group[0], walkedNodes)) {
      const shape = `([${labelOf(lines)}])`;
      yield { text: `${id} -.->|${labelOf([relation])}| ${place(shape, shape).box}`, isEdge: true };
    }
  }
  for (const entry of grouped(graphs)) yield* visit(entry);
}

export function flowchartOf(graphs: readonly Answer[]): Flowchart {
  const unshown = new Set(everyGraph(graphs).map(keyOfGraph));
  let source = HEAD;
  let edges = 0;
  for (const { text, isEdge, group = [] } of statementsOf(graphs)) {
    const line = `\n  ${text}`;
    edges += Number(isEdge);
    if (edges >= MAX_EDGES || source.length + line.length >= MAX_CHARACTERS) break;
    source += line;
    for (const graph of group) unshown.delete(keyOfGraph(graph));
  }
  return { source, omitted: unshown.size };
}
