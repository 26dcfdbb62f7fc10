// The answer of `impact` as text: the verdict, the data and how to keep it, what was not checked, and the tree.

import { type Data, destroysData, hidingGaps } from '../impact/consent.ts';
import type { Impact } from '../impact/types.ts';
import { isKind, type KubeObject, labelOfObject, nameOf, namespacesOf } from '../kube/kinds.ts';
import { unique } from '../util/collections.ts';
import { listNames } from '../util/text.ts';
import { amountOf, describeData, describeGaps, externalWarning, keepCommands } from './data-loss.ts';
import { treeLines } from './impact-tree.ts';

const MAX_DATA = 5;
const MAX_ENTRIES = 3;
/** About six lines of a terminal. */
const MAX_COMMAND_LENGTH = 600;

export interface Section {
  readonly title: string;
  readonly tone: 'good' | 'bad' | 'mild' | 'bold';
  readonly lines: readonly string[];
}

interface ReportOptions {
  readonly full: boolean;
  readonly fromFiles: boolean;
  /** One sentence for each protected object. */
  readonly protections?: readonly string[];
}

/** The data whose policy was read (`true`), or could not be read (`false`). */
export function withCertainty({ disks, snapshots }: Data, wanted: boolean): Data {
  return {
    disks: disks.filter(({ certain }) => certain === wanted),
    snapshots: snapshots.filter(({ certain }) => certain === wanted),
  };
}

function namedIn({ objects }: Impact): KubeObject[] {
  return objects.flatMap(({ object, link }) => (link === 'named' ? [object] : []));
}

/** The one namespace that the named objects are, or are in. */
function homeOf(named: readonly KubeObject[]): string | undefined {
  const homes = unique(
    named.flatMap((each) => (isKind(each, 'Namespace') ? nameOf(each) : each.metadata.namespace) ?? []),
  );
  return homes.length === 1 ? homes[0] : undefined;
}

function verdict(impact: Impact, { fromFiles }: ReportOptions): Section {
  const named = namedIn(impact);
  const namespaces = namespacesOf(named);
  const where = namespaces.length === 1 ? ` in namespace ${namespaces[0]}` : '';
  const subject = `Deleting ${listNames(named.map(labelOfObject))}${where}`;
  const isIncomplete = hidingGaps(impact).length > 0;
  const [certain, possible] = [amountOf(withCertainty(impact, true)), amountOf(withCertainty(impact, false))];
  const lines = fromFiles ? ['This covers only the objects in the files.'] : [];
  if (!destroysData(impact)) {
    if (isIncomplete) return { title: `${subject} may destroy disks: not everything was checked.`, tone: 'bad', lines };
    return { title: `${subject} destroys no disk.`, tone: impact.external.length > 0 ? 'mild' : 'good', lines };
  }
  const losses = [certain && `destroys ${certain}`, possible && `may destroy ${possible}`].filter(Boolean);
  const more = isIncomplete ? ' Not everything was checked, so it may destroy more.' : '';
  return { title: `${subject} ${losses.join(', and ')}.${more}`, tone: 'bad', lines };
}

function capped(entries: readonly string[], { full }: ReportOptions): readonly string[] {
  if (full || entries.length <= MAX_ENTRIES + 1) return entries;
  return [...entries.slice(0, MAX_ENTRIES), `... and ${entries.length - MAX_ENTRIES} more. To list them, add --full.`];
}

/** A command is shown whole or not at all, since a part of one would keep only a part of the data. */
function dataLines(data: Data, { full }: ReportOptions): string[] {
  const disks = data.disks.toSorted((a, b) => Number(a.ephemeral) - Number(b.ephemeral));
  const entries = [...disks, ...data.snapshots].map((each) => {
    const alone = 'content' in each ? { disks: [], snapshots: [each] } : { disks: [each], snapshots: [] };
    return [describeData(each), `  To keep it: ${keepCommands(alone)}`];
  });
  const shown = full ? entries : entries.slice(0, MAX_DATA);
  const commands = entries.length > 1 ? keepCommands(data) : [];
  const fits = full || commands.join('').length <= MAX_COMMAND_LENGTH;
  const more = entries.length - shown.length;
  return [
    ...shown.flat(),
    ...(more > 0
      ? [`... and ${more} more. To list them${fits ? '' : ' and the command that keeps all'}, add --full.`]
      : []),
    ...(fits && commands.length > 0 ? [`To keep all ${entries.length}:`, ...commands.map((each) => `  ${each}`)] : []),
  ];
}

/** The verdict comes first, and may have no lines. Any other section that has none is left out. */
export function impactReport(impact: Impact, options: ReportOptions): Section[] {
  const { objects, snapshots, disks, external, gaps } = impact;
  const gapLines = (hiding: boolean): readonly string[] =>
    capped(
      describeGaps(gaps.filter(({ hidesDisk }) => hidesDisk === hiding)).map((text) => `${text}.`),
      options,
    );
  const dataTitle = [disks.length > 0 && 'disks', snapshots.length > 0 && 'snapshots'].filter(Boolean).join(' and ');
  const tree = treeLines(impact, homeOf(namedIn(impact)), options.full);
  const sections: Section[] = [
    { title: 'Protected from this delete:', tone: 'bad', lines: capped(options.protections ?? [], options) },
    { title: `Destroyed ${dataTitle}:`, tone: 'bad', lines: dataLines(impact, options) },
    { title: 'Also deleted by controllers:', tone: 'mild', lines: capped(external.map(externalWarning), options) },
    { title: 'Not checked, and could hide a disk:', tone: 'bad', lines: gapLines(true) },
    { title: 'Not checked, so more objects may be deleted:', tone: 'mild', lines: gapLines(false) },
    { title: `Deleted objects (${objects.length}):`, tone: 'bold', lines: tree },
  ];
  return [verdict(impact, options), ...sections.filter(({ lines }) => lines.length > 0)];
}
