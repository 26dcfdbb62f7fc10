// What the text and the Markdown of `why` both show: alike objects as one group, and the parts of a group's answer.

import { keyOfGraph, provenGraphs } from '../diagnosis/blocker.ts';
import { mergeData } from '../diagnosis/losses.ts';
import type { Cause } from '../diagnosis/types.ts';
import type { Answer, Diagnosis, Step } from '../explain/explanation.ts';
import { removalCommand, resolveCommand } from '../explain/finalizers/patch.ts';
import { keepDataSteps, stepsOfGroup } from '../explain/keep-data.ts';
import { targetOf } from '../kube/admission/request.ts';
import { KINDS, kindOf, typeNameOf } from '../kube/kinds.ts';
import { groupBy, unique, uniqueBy } from '../util/collections.ts';
import { listNames, plural, sanitize } from '../util/text.ts';
import { PLAIN, type Style } from './style.ts';

const SHORT_NAMES: Readonly<Record<string, string>> = { PersistentVolumeClaim: 'PVC', PersistentVolume: 'PV' };
/** Nobody has deleted these pods, so a force delete is not in question. */
const NOT_DELETED: readonly Cause[] = ['not-terminating', 'eviction-blocked', 'never-evicted', 'replacement-waits'];

/** Objects that are shown as one entry. Never empty. */
export type Group = readonly [Answer, ...Answer[]];

export interface StepSection {
  readonly heading: 'Fix' | 'Next' | 'Avoid';
  readonly steps: readonly Step[];
}

/** What follows a group's title. */
export interface Details {
  /** Such as `Cause, shown for db-0`. */
  readonly heading: string;
  /** Whether the answer says if a force delete is safe. */
  readonly judgesForce: boolean;
  readonly sections: readonly StepSection[];
}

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

export function grouped(graphs: readonly Answer[]): Group[] {
  const groups = [...groupBy(uniqueBy(graphs, keyOfGraph), likeness).values()] as unknown as Group[];
  return groups.sort((a, b) => Number(b[0].diagnosis.stuck) - Number(a[0].diagnosis.stuck));
}

function hasOwnAdvice({ diagnosis, ownSteps }: Answer): boolean {
  if (ownSteps === undefined) return diagnosis.cause !== 'not-terminating';
  return ownSteps || diagnosis.dataLoss !== undefined;
}

/** The objects are of one kind. Only discovery knows the plural of a custom kind. */
function amountOfKind(alike: readonly Answer[]): string {
  const { diagnosis } = alike[0] as Answer;
  const [kind, type] = [kindOf(diagnosis), typeNameOf(diagnosis)];
  if (!kind) return plural(alike.length, `${type} object`);
  const short = SHORT_NAMES[kind];
  return short ? plural(alike.length, short) : `${alike.length} ${alike.length === 1 ? type : KINDS[kind].resource}`;
}

export function amountsOf(group: Group): string {
  const types = [...groupBy(group, ({ diagnosis }) => typeNameOf(diagnosis)).values()];
  const amounts = sanitize(listNames(types.map(amountOfKind), 8));
  return types.length === 1 ? amounts : `${group.length} objects (${amounts})`;
}

/** A warning that is listed before a repair applies to that repair, so it is printed before it too. */
function stepSections(steps: readonly Step[], heading: StepSection['heading']): StepSection[] {
  const isWarning = ({ code }: Step): boolean => code === 'do-not';
  const fix = { heading, steps: steps.filter((each) => !isWarning(each)) };
  const avoid: StepSection = { heading: 'Avoid', steps: steps.filter(isWarning) };
  const warnsFirst = steps.findIndex(isWarning) < steps.findLastIndex(({ code }) => code === 'repair');
  return (warnsFirst ? [avoid, fix] : [fix, avoid]).filter((section) => section.steps.length > 0);
}

const reaches = new WeakMap<Answer, ReadonlySet<Diagnosis>>();

/** One `resolve` of an entry covers every one of these that has the finalizer. */
function reachedFrom(entry: Answer): ReadonlySet<Diagnosis> {
  const reached = reaches.get(entry) ?? new Set(provenGraphs([entry]).map(({ diagnosis }) => diagnosis));
  reaches.set(entry, reached);
  return reached;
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
    const isReached = entry.length === 1 && reachedFrom(entry[0]).has(diagnosis);
    const operation = step.operation && isReached ? resolveCommand(top, removal.finalizer, controllers) : undefined;
    const note =
      operation && !covered.includes(top)
        ? `. The second command below removes it from every object that blocks ${top.name}`
        : '';
    return { ...step, text: step.text + note, command: removalCommand(covered, removal), operation };
  });
}

export function branchesOf(group: Group): Group[] {
  return grouped(group.flatMap(({ heldBy }) => heldBy));
}

export function workloadsDown(group: Group): string[] {
  return unique(group.flatMap(({ diagnosis }) => diagnosis.down ?? []));
}

/** One for each answer, since it remembers what was shown. */
export class Layout {
  /** Whether names need their namespace. */
  readonly #qualify: boolean;
  readonly #style: Style;
  readonly #told = new Set<string>();

  constructor(qualify: boolean, style = PLAIN) {
    this.#qualify = qualify;
    this.#style = style;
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

  /** `entry` is what the group is shown under. */
  details(group: Group, entry: Group): Details {
    const { diagnosis } = group[0];
    const isWell = diagnosis.cause === 'not-terminating';
    const example = group.length > 1 ? `, shown for ${this.#nameOf(diagnosis)}` : '';
    return {
      heading: `${isWell ? 'Status' : 'Cause'}${example}`,
      judgesForce: diagnosis.kind === 'Pod' && !NOT_DELETED.includes(diagnosis.cause),
      sections: stepSections(stepsOf(group, entry), isWell ? 'Next' : 'Fix'),
    };
  }

  /** The causes below an entry, deepest first. A cause of several entries is given only for the first. */
  newCausesBelow(entry: Group): Group[] {
    const below = (graphs: readonly Answer[]): Answer[] =>
      graphs.flatMap(({ heldBy }) => [...below(heldBy), ...heldBy]);
    const roots = grouped(below(entry).filter(hasOwnAdvice)).filter(
      (root) => !root.every((graph) => this.#told.has(keyOfGraph(graph))),
    );
    for (const graph of roots.flat()) this.#told.add(keyOfGraph(graph));
    return roots;
  }
}
