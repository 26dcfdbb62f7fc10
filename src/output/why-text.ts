import type { Answer, Step } from '../explain/explanation.ts';
import { typeNameOf } from '../kube/kinds.ts';
import { whyCommand } from '../kube/kubectl.ts';
import { listNames, plural } from '../util/text.ts';
import { PLAIN, type Style } from './style.ts';
import { branchesOf, type Group, grouped, Layout, type StepSection, workloadsDown } from './why-layout.ts';

/** Lines for one entry. Root causes past this get one line each. */
const SCREEN = 38;
const MAX_BRANCHES = 12;
const FORCE_TONES = { safe: 'good', unsafe: 'bad', useless: 'mild' } as const;

function stepLines({ text, command, operation }: Step, bullet: string): string {
  return `  ${bullet} ${text}${command ? `:\n       ${command}` : ''}${operation ? `\n       or: ${operation}` : ''}`;
}

function sectionText({ heading, steps }: StepSection): string {
  const lines = steps.map((step, index) => stepLines(step, heading === 'Avoid' ? '-' : `${index + 1}.`));
  return [`${heading}:`, ...lines].join('\n');
}

function treeOf(group: Group, layout: Layout, indent = ''): string[] {
  const all = branchesOf(group);
  const rest = all.slice(MAX_BRANCHES).flat().length;
  const lines = all.slice(0, MAX_BRANCHES).flatMap((child, index) => {
    const last = index === all.length - 1;
    return [
      `${indent}${last ? '└─' : '├─'} ${layout.title(child)}`,
      ...treeOf(child, layout, indent + (last ? '   ' : '│  ')),
    ];
  });
  return rest > 0 ? [...lines, `${indent}└─ and ${plural(rest, 'more object')}, which -o json lists`] : lines;
}

/** The object with the tree of what blocks it, and then each root cause in full, while the screen has room. */
function blocksOf(entry: Group, layout: Layout, style: Style): string[][] {
  const sectionsOf = (group: Group): string[] => {
    const { forceDelete, verdict, summary, evidence } = group[0].diagnosis;
    const { heading, judgesForce, sections } = layout.details(group, entry);
    const force = `Force delete: ${style(FORCE_TONES[forceDelete], forceDelete.toUpperCase())}. ${verdict}`;
    return [
      [`${heading}: ${summary}`, ...evidence.map(({ text }) => `  ${text}`)].join('\n'),
      ...(judgesForce ? [force] : []),
      ...sections.map(sectionText),
    ];
  };
  const roots = layout.newCausesBelow(entry);
  const down = workloadsDown(entry);
  const lead = [layout.title(entry), ...treeOf(entry, layout)];
  if (down.length > 0) lead.push(`${style('bad', 'Down')}: ${listNames(down)}.`);
  const blocks = [[lead.join('\n'), ...sectionsOf(entry)]];
  const brief: string[] = [];
  for (const [index, root] of roots.entries()) {
    const block = [layout.title(root), ...sectionsOf(root)];
    const { diagnosis } = root[0];
    const lines = [...blocks.flat(), ...block].join('\n').split('\n').length + blocks.length;
    const why = whyCommand(diagnosis.namespace, `${typeNameOf(diagnosis)}/${diagnosis.name}`);
    if (index === 0 || lines + Math.min(roots.length - index - 1, 4) <= SCREEN) blocks.push(block);
    else brief.push(`  ${diagnosis.summary} Run: ${why}`);
  }
  const more = brief.length > MAX_BRANCHES ? [`  And ${brief.length - MAX_BRANCHES} more, which -o json lists.`] : [];
  return brief.length > 0 ? [...blocks, ['Also blocked by:', ...brief.slice(0, MAX_BRANCHES), ...more]] : blocks;
}

export function renderWaitGraphs(graphs: readonly Answer[], { style = PLAIN, qualify = false } = {}): string {
  const layout = new Layout(qualify, style);
  const blocks = grouped(graphs).flatMap((entry) => blocksOf(entry, layout, style));
  // With several objects, empty lines separate the objects rather than the sections.
  return blocks.map((sections) => `${sections.join(blocks.length === 1 ? '\n\n' : '\n')}\n`).join('\n');
}
