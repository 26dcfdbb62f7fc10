import { removalCommand, resolveCommand } from '../diagnosis/finalizer-patch.ts';
import { keyOfChain } from '../diagnosis/graph/hold.ts';
import { keepDataSteps, mergeData, stepsOfGroup } from '../diagnosis/keep-data.ts';
import type { Cause, Chain, Diagnosis, Step } from '../diagnosis/types.ts';
import { targetOf } from '../kube/admission/request.ts';
import { typeNameOf } from '../kube/kinds.ts';
import { whyCommand } from '../kube/kubectl.ts';
import { groupBy, unique, uniqueBy } from '../util/collections.ts';
import { plural, sanitize, some } from '../util/text.ts';
import { PLAIN, type Style } from './style.ts';

const NOUNS: Readonly<Record<string, string>> = { Pod: 'pods', PersistentVolumeClaim: 'claims' };
/** For one entry. Roots past this are given in brief. */
const SCREEN = 38;
const MAX_BRANCHES = 12;
/** A force delete is no answer to these. */
const NOT_DELETED: readonly Cause[] = ['not-terminating', 'eviction-blocked', 'never-evicted', 'replacement-waits'];

/** Objects that are shown as one entry. Never empty. */
type Group = readonly [Chain, ...Chain[]];

const likenesses = new WeakMap<Chain, string>();

/** Pods with one cause and verdict on one node are alike, and so is whatever has one signature, or waits for alike things. */
function likeness(chain: Chain): string {
  const { diagnosis, heldBy, ownSteps, signature } = chain;
  const { kind, cause, node, stuck, forceDelete, nextSteps } = diagnosis;
  const removal = nextSteps.find((each) => each.removal)?.removal;
  const identity = signature ?? (ownSteps ? keyOfChain(chain) : [kind, removal, removal && diagnosis.namespace]);
  const known =
    likenesses.get(chain) ??
    JSON.stringify([identity, cause, node, stuck, forceDelete, unique(heldBy.map(likeness)).sort()]);
  likenesses.set(chain, known);
  return known;
}

function grouped(chains: readonly Chain[]): Group[] {
  const groups = [...groupBy(uniqueBy(chains, keyOfChain), likeness).values()] as unknown as Group[];
  return groups.sort((a, b) => Number(b[0].diagnosis.stuck) - Number(a[0].diagnosis.stuck));
}

function hasOwnAdvice({ diagnosis, ownSteps }: Chain): boolean {
  if (ownSteps === undefined) return diagnosis.cause !== 'not-terminating';
  return ownSteps || diagnosis.dataLoss !== undefined;
}

function amountsOf(group: Group): string {
  const types = [...groupBy(group, ({ diagnosis }) => NOUNS[diagnosis.kind] ?? typeNameOf(diagnosis))];
  if (types.length === 1) return `${group.length} ${sanitize(types[0]?.[0] ?? '')}`;
  return `${group.length} objects (${sanitize(
    some(
      types.map(([type, alike]) => `${alike.length} ${type}`),
      8,
    ),
  )})`;
}

class Renderer {
  readonly #style: Style;
  /** Whether names need their namespace. */
  readonly #qualify: boolean;
  /** A root of several entries is told in full only under the first. */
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
    const label = this.#style(stuck ? 'bad' : 'mild', cause);
    if (group.length === 1)
      return `${this.#qualify && namespace ? `[${sanitize(namespace)}] ` : ''}${this.#style('bold', headline)}: ${label}`;
    const names = some(
      group.map(({ diagnosis }) => this.#nameOf(diagnosis)),
      5,
    );
    const calm = cause === 'within-grace' || cause === 'not-terminating' ? 'are not stuck' : 'are waiting';
    return `${this.#style('bold', `${amountsOf(group)}${node ? ` on ${sanitize(node)}` : ''} ${stuck ? 'are stuck' : calm}`)}: ${label} (${names})`;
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

  /** An object that only waits has the steps of what holds it. Those are shown there. */
  #stepsToShow(group: Group, held: Group): Step[] {
    const { diagnosis, ownSteps } = group[0];
    const diagnoses = group.map((each) => each.diagnosis);
    if (ownSteps !== false) return stepsOfGroup(diagnoses, diagnosis.nextSteps, held[0].diagnosis);
    return keepDataSteps(mergeData(diagnoses.flatMap(({ dataLoss }) => dataLoss ?? [])), [], diagnosis);
  }

  /** The first object speaks for the rest, but one command covers them all. */
  #steps(group: Group, held: Group): string[] {
    const steps = this.#stepsToShow(group, held).map(({ text, command, operation, removal }, index) => {
      const covered = group
        .map((each) => each.diagnosis)
        .filter(({ nextSteps }) => nextSteps.some((each) => each.removal));
      const whole = removal ? removalCommand(covered, removal) : command;
      // One run frees the entry from every object that has the finalizer.
      const controllers = covered.flatMap(({ controller }) => controller ?? []);
      const forAll = removal && held.length === 1 && resolveCommand(held[0].diagnosis, removal.finalizer, controllers);
      const ours = operation && removal ? forAll : operation;
      return `  ${index + 1}. ${text}${whole ? `:\n       ${whole}` : ''}${ours ? `\n       or: ${ours}` : ''}`;
    });
    return steps.length > 0 ? ['Next:', ...steps] : [];
  }

  /** `held` is the entry that the group is shown under. */
  details(group: Group, held = group): string[] {
    const { diagnosis } = group[0];
    const { kind, forceDelete, verdict, summary, evidence, cause } = diagnosis;
    const tone = ({ safe: 'good', unsafe: 'bad', useless: 'mild' } as const)[forceDelete];
    return [
      ...(group.length > 1 ? [`  Shown for ${this.#nameOf(diagnosis)}:`] : []),
      ...[summary, ...evidence.map(({ text }) => text)].map((text) => `  ${text}`),
      ...(kind === 'Pod' && !NOT_DELETED.includes(cause)
        ? [`Force delete: ${this.#style(tone, forceDelete.toUpperCase())}. ${verdict}`]
        : []),
      ...this.#steps(group, held),
    ];
  }

  /** The object, the tree of what holds it and what is down, and then each root in full, while the screen has room. */
  blocks(group: Group): string[] {
    const below = (chains: readonly Chain[]): Chain[] => chains.flatMap(({ heldBy }) => [...below(heldBy), ...heldBy]);
    const roots = grouped(below(group).filter(hasOwnAdvice)).filter(
      (root) => !root.every((chain) => this.#told.has(keyOfChain(chain))),
    );
    for (const chain of roots.flat()) this.#told.add(keyOfChain(chain));
    const down = unique(group.flatMap(({ diagnosis }) => diagnosis.down ?? []));
    const lead = [
      this.title(group),
      ...this.tree(group),
      ...(down.length > 0 ? [`${this.#style('bad', 'Down')}: ${some(down)}.`] : []),
    ];
    const blocks = [[...lead, ...this.details(group)].join('\n')];
    const brief: string[] = [];
    for (const [index, root] of roots.entries()) {
      const block = [this.title(root), ...this.details(root, group)].join('\n');
      const { diagnosis } = root[0];
      if (
        index === 0 ||
        [...blocks, block].join('\n\n').split('\n').length + Math.min(roots.length - index - 1, 4) <= SCREEN
      )
        blocks.push(block);
      else
        brief.push(
          `  ${diagnosis.summary} Run: ${whyCommand(diagnosis.namespace, `${typeNameOf(diagnosis)}/${diagnosis.name}`)}`,
        );
    }
    const more = brief.length > MAX_BRANCHES ? [`  And ${brief.length - MAX_BRANCHES} more, which -o json lists.`] : [];
    return brief.length > 0 ? [...blocks, ['Also:', ...brief.slice(0, MAX_BRANCHES), ...more].join('\n')] : blocks;
  }
}

export interface WhyTextOptions {
  readonly style?: Style;
  /** Shows each object's namespace. */
  readonly qualify?: boolean;
}

export function renderChains(
  chains: readonly Chain[],
  { style = PLAIN, qualify = false }: WhyTextOptions = {},
): string {
  const renderer = new Renderer(style, qualify);
  return grouped(chains)
    .flatMap((group) => renderer.blocks(group))
    .map((block) => `${block}\n`)
    .join('\n');
}
