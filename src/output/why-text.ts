import { keyOfGraph } from '../diagnosis/blocker.ts';
import { mergeData } from '../diagnosis/losses.ts';
import type { Cause } from '../diagnosis/types.ts';
import type { Answer, Diagnosis, Step } from '../explain/explanation.ts';
import { removalCommand, resolveCommand } from '../explain/finalizers/patch.ts';
import { keepDataSteps, stepsOfGroup } from '../explain/keep-data.ts';
import { targetOf } from '../kube/admission/request.ts';
import { typeNameOf } from '../kube/kinds.ts';
import { whyCommand } from '../kube/kubectl.ts';
import { groupBy, unique, uniqueBy } from '../util/collections.ts';
import { listNames, plural, sanitize } from '../util/text.ts';
import { PLAIN, type Style } from './style.ts';

const NOUNS: Readonly<Record<string, string>> = { Pod: 'pods', PersistentVolumeClaim: 'PVCs' };
/** Lines for one entry. Root causes past this get one line each. */
const SCREEN = 38;
const MAX_BRANCHES = 12;
/** Nobody has deleted these pods, so a force delete is not in question. */
const NOT_DELETED: readonly Cause[] = ['not-terminating', 'eviction-blocked', 'never-evicted', 'replacement-waits'];

/** Objects that are shown as one entry. Never empty. */
type Group = readonly [Answer, ...Answer[]];

const likenesses = new WeakMap<Answer, string>();

/** Alike are: pods with one cause and verdict on one node, objects with one signature, and what waits for those. */
function likeness(graph: Answer): string {
  const { diagnosis, heldBy, ownSteps, signature } = graph;
  const { kind, cause, node, stuck, forceDelete, nextSteps } = diagnosis;
  const removal = nextSteps.find((each) => each.removal)?.removal;
  const identity = signature ?? (ownSteps ? keyOfGraph(graph) : [kind, removal, removal && diagnosis.namespace]);
  const known =
    likenesses.get(graph) ??
    JSON.stringify([identity, cause, node, stuck, forceDelete, unique(heldBy.map(likeness)).sort()]);
  likenesses.set(graph, known);
  return known;
}

function grouped(graphs: readonly Answer[]): Group[] {
  const groups = [...groupBy(uniqueBy(graphs, keyOfGraph), likeness).values()] as unknown as Group[];
  return groups.sort((a, b) => Number(b[0].diagnosis.stuck) - Number(a[0].diagnosis.stuck));
}

function hasOwnAdvice({ diagnosis, ownSteps }: Answer): boolean {
  if (ownSteps === undefined) return diagnosis.cause !== 'not-terminating';
  return ownSteps || diagnosis.dataLoss !== undefined;
}

function amountsOf(group: Group): string {
  const types = [...groupBy(group, ({ diagnosis }) => NOUNS[diagnosis.kind] ?? typeNameOf(diagnosis))];
  const amounts = sanitize(
    listNames(
      types.map(([type, alike]) => `${alike.length} ${type}`),
      8,
    ),
  );
  return types.length === 1 ? amounts : `${group.length} objects (${amounts})`;
}

function stepLines({ text, command, operation }: Step, bullet: string): string {
  return `  ${bullet} ${text}${command ? `:\n       ${command}` : ''}${operation ? `\n       or: ${operation}` : ''}`;
}

/** A warning that is listed before a repair applies to that repair, so it is printed before it too. */
function stepSections(steps: readonly Step[], heading: string): string[] {
  const isWarning = ({ code }: Step): boolean => code === 'do-not';
  const fix = [heading, ...steps.filter((each) => !isWarning(each)).map((each, i) => stepLines(each, `${i + 1}.`))];
  const avoid = ['Avoid:', ...steps.filter(isWarning).map((each) => stepLines(each, '-'))];
  const warnsFirst = steps.findIndex(isWarning) < steps.findLastIndex(({ code }) => code === 'repair');
  return (warnsFirst ? [avoid, fix] : [fix, avoid]).filter(({ length }) => length > 1).map((lines) => lines.join('\n'));
}

/** The steps are those of the first object, but one command removes the finalizer from them all. */
function stepsOf(group: Group, entry: Group): Step[] {
  const { diagnosis, ownSteps } = group[0];
  const top = entry[0].diagnosis;
  const diagnoses = group.map((each) => each.diagnosis);
  // An object that only waits has the steps of what blocks it. Those are shown there.
  if (ownSteps === false)
    return keepDataSteps(mergeData(diagnoses.flatMap(({ dataLoss }) => dataLoss ?? [])), [], diagnosis);
  const covered = diagnoses.filter(({ nextSteps }) => nextSteps.some(({ removal }) => removal));
  const controllers = covered.flatMap(({ controller }) => controller ?? []);
  return stepsOfGroup(diagnoses, diagnosis.nextSteps, top).map((step) => {
    const { removal } = step;
    if (!removal) return step;
    // One `resolve` of the entry covers every object that has the finalizer.
    const operation =
      step.operation && entry.length === 1 ? resolveCommand(top, removal.finalizer, controllers) : undefined;
    const note =
      operation && !covered.includes(top)
        ? `. The resolve command removes it from the objects that block ${top.name}`
        : '';
    return { ...step, text: step.text + note, command: removalCommand(covered, removal), operation };
  });
}

class Renderer {
  readonly #style: Style;
  /** Whether names need their namespace. */
  readonly #qualify: boolean;
  /** A root cause of several entries is shown in full only under the first. */
  readonly #told = new Set<string>();

  constructor(style: Style, qualify: boolean) {
    this.#style = style;
    this.#qualify = qualify;
  }

  #nameOf(diagnosis: Diagnosis): string {
    return sanitize(this.#qualify ? targetOf(diagnosis) : diagnosis.name);
  }

  title(group: Group): string {
    const { namespace, node, cause, stuck, headline } = group[0].diagnosis;
    const code = cause === 'not-terminating' ? '' : ` (${this.#style(stuck ? 'bad' : 'mild', cause)})`;
    const prefix = this.#qualify && namespace ? `[${sanitize(namespace)}] ` : '';
    if (group.length === 1) return `${prefix}${this.#style('bold', headline)}${code}`;
    const names = group.map(({ diagnosis }) => this.#nameOf(diagnosis));
    const calm = cause === 'within-grace' || cause === 'not-terminating' ? 'not stuck' : 'waiting';
    const state = `${amountsOf(group)}${node ? ` on ${sanitize(node)}` : ''} are ${stuck ? 'stuck' : calm}`;
    return `${this.#style('bold', state)}${code}: ${listNames(names, 5)}`;
  }

  tree(group: Group, indent = ''): string[] {
    const all = grouped(group.flatMap(({ heldBy }) => heldBy));
    const rest = all.slice(MAX_BRANCHES).flat().length;
    const lines = all.slice(0, MAX_BRANCHES).flatMap((child, index) => {
      const last = index === all.length - 1;
      return [
        `${indent}${last ? '└─' : '├─'} ${this.title(child)}`,
        ...this.tree(child, indent + (last ? '   ' : '│  ')),
      ];
    });
    return rest > 0 ? [...lines, `${indent}└─ and ${plural(rest, 'more object')}, which -o json lists`] : lines;
  }

  /** The sections after the title. `entry` is what the group is shown under. */
  details(group: Group, entry = group): string[] {
    const { diagnosis } = group[0];
    const { kind, forceDelete, verdict, summary, evidence, cause } = diagnosis;
    const isWell = cause === 'not-terminating';
    const example = group.length > 1 ? `, shown for ${this.#nameOf(diagnosis)}` : '';
    const lines = [`${isWell ? 'Status' : 'Cause'}${example}: ${summary}`, ...evidence.map(({ text }) => `  ${text}`)];
    const tone = ({ safe: 'good', unsafe: 'bad', useless: 'mild' } as const)[forceDelete];
    const force = `Force delete: ${this.#style(tone, forceDelete.toUpperCase())}. ${verdict}`;
    return [
      lines.join('\n'),
      ...(kind === 'Pod' && !NOT_DELETED.includes(cause) ? [force] : []),
      ...stepSections(stepsOf(group, entry), isWell ? 'Next:' : 'Fix:'),
    ];
  }

  /** The object with the tree of what blocks it, and then each root cause in full, while the screen has room. */
  blocks(group: Group): string[][] {
    const below = (graphs: readonly Answer[]): Answer[] =>
      graphs.flatMap(({ heldBy }) => [...below(heldBy), ...heldBy]);
    const roots = grouped(below(group).filter(hasOwnAdvice)).filter(
      (root) => !root.every((graph) => this.#told.has(keyOfGraph(graph))),
    );
    for (const graph of roots.flat()) this.#told.add(keyOfGraph(graph));
    const down = unique(group.flatMap(({ diagnosis }) => diagnosis.down ?? []));
    const lead = [this.title(group), ...this.tree(group)];
    if (down.length > 0) lead.push(`${this.#style('bad', 'Down')}: ${listNames(down)}.`);
    const blocks = [[lead.join('\n'), ...this.details(group)]];
    const brief: string[] = [];
    for (const [index, root] of roots.entries()) {
      const block = [this.title(root), ...this.details(root, group)];
      const { diagnosis } = root[0];
      const lines = [...blocks.flat(), ...block].join('\n').split('\n').length + blocks.length;
      const why = whyCommand(diagnosis.namespace, `${typeNameOf(diagnosis)}/${diagnosis.name}`);
      if (index === 0 || lines + Math.min(roots.length - index - 1, 4) <= SCREEN) blocks.push(block);
      else brief.push(`  ${diagnosis.summary} Run: ${why}`);
    }
    const more = brief.length > MAX_BRANCHES ? [`  And ${brief.length - MAX_BRANCHES} more, which -o json lists.`] : [];
    return brief.length > 0 ? [...blocks, ['Also blocked by:', ...brief.slice(0, MAX_BRANCHES), ...more]] : blocks;
  }
}

export function renderWaitGraphs(graphs: readonly Answer[], { style = PLAIN, qualify = false } = {}): string {
  const renderer = new Renderer(style, qualify);
  const blocks = grouped(graphs).flatMap((group) => renderer.blocks(group));
  // With several objects, empty lines separate the objects rather than the sections.
  return blocks.map((sections) => `${sections.join(blocks.length === 1 ? '\n\n' : '\n')}\n`).join('\n');
}
