// `why -o markdown`, for a ticket or a post-mortem.
import type { Answer, Step } from '../../explain/explanation.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import { listNames, plural } from '../../util/text.ts';
import { formatTime } from '../../util/time.ts';
import { type Group, grouped, Layout, type StepSection, workloadsDown } from '../why-layout.ts';
import { flowchartOf } from './mermaid.ts';
import { bullets, codeBlock, heading, inline, listItem, table } from './syntax.ts';
import { timelineOf } from './timeline.ts';

/** Under one entry. */
const MAX_CAUSES = 12;
/** A longer timeline keeps this many rows at each end. */
const TIMELINE_END = 30;

interface Page {
  /** Whether names need their namespace. */
  readonly qualify: boolean;
  /** Every object that the diagnosis read. */
  readonly read: readonly KubeObject[];
  readonly now: number;
}

function stepItem({ text, command, operation }: Step, marker: string): string {
  return listItem(marker, [
    inline(text) + (command ? ':' : ''),
    ...(command ? [codeBlock('sh', command)] : []),
    ...(operation ? ['or:', codeBlock('sh', operation)] : []),
  ]);
}

function sectionBlocks({ heading, steps }: StepSection): string[] {
  const items = steps.map((step, index) => stepItem(step, heading === 'Avoid' ? '-' : `${index + 1}.`));
  return [`**${heading}:**`, items.join('\n')];
}

function entryBlocks(entry: Group, layout: Layout): string[] {
  const detailsOf = (group: Group): string[] => {
    const { summary, evidence, forceDelete, verdict } = group[0].diagnosis;
    const { heading, judgesForce, sections } = layout.details(group, entry);
    return [
      `**${inline(heading)}:** ${inline(summary)}`,
      bullets(evidence.map(({ text }) => text)),
      judgesForce ? `**Force delete: ${forceDelete.toUpperCase()}.** ${inline(verdict)}` : '',
      ...sections.flatMap(sectionBlocks),
    ];
  };
  const down = workloadsDown(entry);
  const causes = layout.newCausesBelow(entry);
  const rest = causes.slice(MAX_CAUSES).flat().length;
  return [
    heading(2, layout.title(entry)),
    down.length > 0 ? `**Down:** ${inline(listNames(down))}.` : '',
    ...detailsOf(entry),
    ...causes.slice(0, MAX_CAUSES).flatMap((cause) => [heading(3, layout.title(cause)), ...detailsOf(cause)]),
    rest > 0 ? `It is also blocked by ${plural(rest, 'more object')}, which \`-o json\` lists.` : '',
  ];
}

function graphBlocks(graphs: readonly Answer[]): string[] {
  const { source, omitted } = flowchartOf(graphs);
  return [
    '## What waits for what',
    codeBlock('mermaid', source),
    omitted > 0 ? `The graph has no room for ${plural(omitted, 'more object')}, which \`-o json\` lists.` : '',
  ];
}

function timelineBlocks(graphs: readonly Answer[], { read, now }: Page): string[] {
  const moments = [...timelineOf(graphs, read, now), { at: now, about: '', text: 'The time of this answer' }];
  const rows = moments.sort((a, b) => a.at - b.at).map(({ at, about, text }) => [formatTime(at), about, text]);
  const extra = rows.length - 2 * TIMELINE_END;
  if (extra > 1) rows.splice(TIMELINE_END, extra, ['', '', `${extra} rows are left out`]);
  return ['## Timeline', table(['Time', 'Object', 'What happened'], rows)];
}

/** Blocks for `documentOf`. There are none if there are no graphs. */
export function waitGraphBlocks(graphs: readonly Answer[], page: Page): string[] {
  if (graphs.length === 0) return [];
  const layout = new Layout(page.qualify);
  const entries = grouped(graphs).flatMap((entry) => entryBlocks(entry, layout));
  return [...entries, ...graphBlocks(graphs), ...timelineBlocks(graphs, page)];
}
