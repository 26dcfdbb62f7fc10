// The objects that go with a delete, as a tree. Objects of one kind under the same parents share a line.
import type { Impact, Link, Taken } from '../impact/types.ts';
import { fullName, identityOf, type KubeObject, nameOf, typeNameOf } from '../kube/kinds.ts';
import { groupBy } from '../util/collections.ts';
import { listNames, plural } from '../util/text.ts';

/** The reasons that the tree's shape does not show. */
const LINK_NOTES: Partial<Readonly<Record<Link, string>>> = {
  retention: 'PVC retention policy',
  released: 'already being deleted',
  cleanup: "deleted by the finalizer's controller",
  node: 'runs on the node',
};

const MAX_LINES = 20;
const NAMES_WIDTH = 60;

interface Limits {
  /** The most lines directly under one line. */
  readonly width: number;
  readonly depth: number;
}

/** From the most detailed to the least. The last always fits. */
const FITTING: readonly Limits[] = [
  { width: 19, depth: 8 },
  { width: 14, depth: 6 },
  { width: 10, depth: 6 },
  { width: 6, depth: 5 },
  { width: 4, depth: 4 },
  { width: 4, depth: 2 },
];
/** Gives each object its own line. */
const FULL: Limits = { width: Number.POSITIVE_INFINITY, depth: 30 };

class Tree {
  readonly #children: ReadonlyMap<string, readonly Taken[]>;
  /** For each object, how many go with it, itself included. */
  readonly #sizes = new Map<string, number>();
  /** The objects that are on the way to a disk or a stored snapshot. */
  readonly #leadsToData: Set<string>;
  readonly #home: string | undefined;

  constructor({ objects, disks, snapshots }: Impact, home: string | undefined) {
    this.#home = home;
    this.#children = groupBy(objects, ({ via }) => (via ? identityOf(via) : ''));
    this.#leadsToData = new Set([...disks, ...snapshots].map(({ via }) => identityOf(via)));
    // Each object comes after the one that takes it, so one pass from the end sums up every branch.
    for (const { object, via } of objects.toReversed()) {
      const key = identityOf(object);
      const size = (this.#sizes.get(key) ?? 0) + 1;
      this.#sizes.set(key, size);
      if (!via) continue;
      this.#sizes.set(identityOf(via), (this.#sizes.get(identityOf(via)) ?? 0) + size);
      if (this.#leadsToData.has(key)) this.#leadsToData.add(identityOf(via));
    }
  }

  lines(limits: Limits): string[] {
    return this.#branches(this.#children.get('') ?? [], limits, 1).flat();
  }

  #sizeOf(members: readonly Taken[]): number {
    return members.reduce((sum, { object }) => sum + (this.#sizes.get(identityOf(object)) ?? 1), 0);
  }

  /** What leads to data comes first, and then the largest. */
  #grouped(members: readonly Taken[], limits: Limits): (readonly Taken[])[] {
    const alike = groupBy(members, ({ object, link }) => `${typeNameOf(object)} ${LINK_NOTES[link]}`);
    const ranked = [...alike.values()]
      .map((group) => ({
        group,
        data: Number(group.some(({ object }) => this.#leadsToData.has(identityOf(object)))),
        size: this.#sizeOf(group),
      }))
      .sort((a, b) => b.data - a.data || b.size - a.size);
    return ranked.flatMap(({ group }) => (limits === FULL ? group.map((member) => [member]) : [group]));
  }

  #name(object: KubeObject): string {
    return object.metadata.namespace === this.#home ? nameOf(object) : fullName(object);
  }

  #label(group: readonly Taken[]): string {
    const [{ object, link }] = group as [Taken];
    const names = group.map((each) => this.#name(each.object));
    const listed = [3, 2].map((most) => listNames(names, most)).find(({ length }) => length <= NAMES_WIDTH);
    const amount = group.length > 1 ? ` (${group.length}):` : '';
    const note = LINK_NOTES[link] ? `  [${LINK_NOTES[link]}]` : '';
    return `${typeNameOf(object)}${amount} ${listed ?? listNames(names, 1)}${note}`;
  }

  #summary(groups: readonly (readonly Taken[])[]): string {
    const kinds = groupBy(groups.flat(), ({ object }) => typeNameOf(object));
    const [first, second, ...others] = [...kinds].map(([type, { length }]) => `${type} (${length})`);
    const listed = [first, second, others.length > 0 && plural(others.length, 'other kind')].filter(Boolean);
    return `... and ${this.#sizeOf(groups.flat())} more: ${listed.join(', ')}`;
  }

  #branch(group: readonly Taken[], limits: Limits, depth: number): string[] {
    const children = group.flatMap(({ object }) => this.#children.get(identityOf(object)) ?? []);
    if (children.length === 0) return [this.#label(group)];
    if (depth === limits.depth) return [`${this.#label(group)}  (+${this.#sizeOf(children)} below)`];
    const branches = this.#branches(children, limits, depth + 1);
    const drawn = branches.flatMap((branch, index) => {
      const [first, further] = index === branches.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
      return branch.map((line, at) => `${at === 0 ? first : further}${line}`);
    });
    return [this.#label(group), ...drawn];
  }

  #branches(members: readonly Taken[], limits: Limits, depth: number): string[][] {
    const groups = this.#grouped(members, limits);
    const shown = groups.length > limits.width ? limits.width - 1 : groups.length;
    const rest = groups.slice(shown);
    return [
      ...groups.slice(0, shown).map((group) => this.#branch(group, limits, depth)),
      ...(rest.length > 0 ? [[this.#summary(rest)]] : []),
    ];
  }
}

/** At most 20 lines, unless it is `full`. An object in the namespace `home` is shown without it. */
export function treeLines(impact: Impact, home: string | undefined, full: boolean): string[] {
  const tree = new Tree(impact, home);
  if (full) return tree.lines(FULL);
  let lines: string[] = [];
  for (const limits of FITTING) {
    lines = tree.lines(limits);
    if (lines.length <= MAX_LINES) break;
  }
  return lines;
}
