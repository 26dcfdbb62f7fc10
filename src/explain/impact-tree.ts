// The objects that go with a delete, as a tree. Objects of one kind under the same parents share a line.
import { storedIn } from '../impact/consent.ts';
import type { Impact, Link, Taken } from '../impact/types.ts';
import { fullName, identityOf, nameOf, typeNameOf } from '../kube/kinds.ts';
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

const FULL: Limits = { width: Number.POSITIVE_INFINITY, depth: 30 };

type Group = readonly Taken[];

/** For each object, how many go with it, itself included, and whether it is on the way to a disk or a snapshot. */
function measure(impact: Impact): { sizes: Map<string, number>; leadsToData: Set<string> } {
  const sizes = new Map<string, number>();
  const leadsToData = new Set(storedIn(impact).map(({ via }) => identityOf(via)));
  // Each object comes after the one that takes it, so one pass from the end sums up every branch.
  for (const { object, via } of impact.objects.toReversed()) {
    const [key, parent] = [identityOf(object), via ? identityOf(via) : ''];
    const size = (sizes.get(key) ?? 0) + 1;
    sizes.set(key, size).set(parent, (sizes.get(parent) ?? 0) + size);
    if (leadsToData.has(key)) leadsToData.add(parent);
  }
  return { sizes, leadsToData };
}

function label(group: Group, home: string | undefined): string {
  const [{ object, link }] = group as [Taken];
  const names = group.map(({ object }) => (object.metadata.namespace === home ? nameOf(object) : fullName(object)));
  const listed = [3, 2].map((most) => listNames(names, most)).find(({ length }) => length <= NAMES_WIDTH);
  const amount = group.length > 1 ? ` (${group.length}):` : '';
  const note = LINK_NOTES[link] ? `  [${LINK_NOTES[link]}]` : '';
  return `${typeNameOf(object)}${amount} ${listed ?? listNames(names, 1)}${note}`;
}

function summary(rest: Group, size: number): string {
  const kinds = groupBy(rest, ({ object }) => typeNameOf(object));
  const [first, second, ...others] = [...kinds].map(([type, { length }]) => `${type} (${length})`);
  const listed = [first, second, others.length > 0 && plural(others.length, 'other kind')].filter(Boolean);
  return `... and ${size} more: ${listed.join(', ')}`;
}

function drawn(branch: readonly string[], index: number, all: readonly unknown[]): string[] {
  const [first, further] = index === all.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
  return branch.map((line, at) => `${at === 0 ? first : further}${line}`);
}

/** At most 20 lines, unless it is `full`. An object in the namespace `home` is shown without it. */
export function treeLines(impact: Impact, home: string | undefined, full: boolean): string[] {
  const byParent = groupBy(impact.objects, ({ via }) => (via ? identityOf(via) : ''));
  const { sizes, leadsToData } = measure(impact);
  const sizeOf = (group: Group): number =>
    group.reduce((sum, { object }) => sum + (sizes.get(identityOf(object)) ?? 1), 0);
  const hasData = (group: Group): number => Number(group.some(({ object }) => leadsToData.has(identityOf(object))));

  function branches(members: Group, { width, depth }: Limits): string[][] {
    const alike = groupBy(members, ({ object, link }) => `${typeNameOf(object)} ${LINK_NOTES[link]}`);
    const groups = [...alike.values()]
      .sort((a, b) => hasData(b) - hasData(a) || sizeOf(b) - sizeOf(a))
      .flatMap((group) => (full ? group.map((member) => [member]) : [group]));
    const rest = groups.length > width ? groups.splice(width - 1).flat() : [];
    const shown = groups.map((group) => {
      const children = group.flatMap(({ object }) => byParent.get(identityOf(object)) ?? []);
      if (children.length > 0 && depth === 1) return [`${label(group, home)}  (+${sizeOf(children)} below)`];
      return [label(group, home), ...branches(children, { width, depth: depth - 1 }).flatMap(drawn)];
    });
    return rest.length > 0 ? [...shown, [summary(rest, sizeOf(rest))]] : shown;
  }

  let lines: string[] = [];
  for (const limits of full ? [FULL] : FITTING) {
    lines = branches(byParent.get('') ?? [], limits).flat();
    if (lines.length <= MAX_LINES) break;
  }
  return lines;
}
