// A plan and its outcome for a person. Each list is cut to a few entries, with a true count; JSON has them all.
import { type Impact, NO_IMPACT } from '../impact/types.ts';
import { clusterName } from '../kube/connection-flags.ts';
import { fullName, identityOf, type KubeObject, typeNameOf } from '../kube/kinds.ts';
import type { Outcome, PlanOutline, Reason, StepOutcome } from '../kube/operation.ts';
import { groupBy } from '../util/collections.ts';
import { plural, sanitize, some, truncate } from '../util/text.ts';
import { dataLossLines, impactNotes } from './operation-impact.ts';
import { PLAIN, type Style } from './style.ts';

const MAX_COMMANDS = 3;
const MAX_ENTRIES = 6;
const MAX_COMMAND_LENGTH = 400;

function capped(lines: readonly string[], most: number): readonly string[] {
  if (lines.length <= most + 1) return lines;
  return [...lines.slice(0, most), `... and ${lines.length - most} more, which -o json lists`];
}

function indented(lines: readonly string[], by: number): string[] {
  return lines.map((line) => `${' '.repeat(by)}${sanitize(line)}`);
}

/** A line for each kind: `pod shop/db-0`, or `pod (500): shop/a, shop/b, shop/c and 497 more`. */
function objectLines(objects: readonly KubeObject[]): string[] {
  return [...groupBy(objects, typeNameOf)].map(
    ([type, alike]) => `${type}${alike.length > 1 ? ` (${alike.length}):` : ''} ${some(alike.map(fullName))}`,
  );
}

/** A command is shown whole or not at all, since a part of one could be pasted. */
function commandLines(commands: readonly string[]): string[] {
  const shown = commands.filter(({ length }) => length <= MAX_COMMAND_LENGTH).slice(0, MAX_COMMANDS);
  const rest = commands.length - shown.length;
  return [...shown.map((line) => `$ ${line}`), ...(rest > 0 ? [`(${plural(rest, 'command')} only in -o json)`] : [])];
}

export interface ShownPlan extends PlanOutline {
  /** What goes if every step is taken. An operation that deletes nothing has none. */
  readonly impact?: Impact | undefined;
}

/** The objects that go without being in any step. */
function collateralOf({ impact = NO_IMPACT, steps }: ShownPlan): KubeObject[] {
  const inSteps = new Set(steps.flatMap(({ objects }) => objects.map(identityOf)));
  return impact.objects.flatMap(({ object, via }) => (via && !inSteps.has(identityOf(object)) ? [object] : []));
}

export function renderPlan(plan: ShownPlan, style: Style = PLAIN): string {
  const { title, impact = NO_IMPACT, steps } = plan;
  const section = (heading: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? [heading, ...lines] : [];
  const stepLines = steps.flatMap(({ description, objects, commands }, index) => [
    `  ${index + 1}. ${sanitize(description)}`,
    ...indented([...capped(objectLines(objects), MAX_ENTRIES), ...commandLines(commands)], 7),
  ]);
  const lines = [
    style('bold', sanitize(title)),
    sanitize(`Cluster: ${clusterName() ?? 'unknown'}`),
    ...dataLossLines(impact, style),
    ...section('Notes:', indented([...impactNotes(impact), ...plan.notes], 2)),
    ...section('Plan:', stepLines),
    ...section('Also deleted:', indented(objectLines(collateralOf(plan)), 2)),
  ];
  return `${lines.join('\n')}\n`;
}

function describePending({ object, text }: Outcome['remaining'][number]): string {
  return `${typeNameOf(object)} ${fullName(object)}${text ? ` ${text}` : ''}`;
}

function position(plan: PlanOutline, index: number): string {
  return `[${index + 1}/${plan.steps.length}]`;
}

export function waitingLine(plan: PlanOutline, index: number, remaining: Outcome['remaining']): string {
  const [first = ''] = remaining.slice(0, 1).map(describePending);
  return truncate(sanitize(`${position(plan, index)} Waiting for ${remaining.length}: ${first}`), 100);
}

export function stepDoneLine(plan: PlanOutline, index: number, { written }: StepOutcome): string {
  const writes = written.length > 1 ? ` (${written.length} writes)` : '';
  return sanitize(`${position(plan, index)} ${plan.steps[index]?.description}: done${writes}`);
}

function reasonLines(reasons: readonly Reason[]): string[] {
  const lines = reasons.map(({ text, command }) =>
    [...indented([text], 2), ...indented(command ? [command] : [], 4)].join('\n'),
  );
  return [...capped(lines, MAX_ENTRIES)];
}

function headline(plan: PlanOutline, { result, steps }: Outcome): string {
  const writes = steps.reduce((sum, { written }) => sum + written.length, 0);
  const at = steps.findIndex(({ state }) => state === 'unfinished');
  const where = at < 0 ? '' : ` in step ${at + 1}`;
  const sofar = writes > 0 ? `, after ${plural(writes, 'write')}.` : '. This run changed nothing.';
  return {
    done: plan.closing,
    'dry-run': 'Dry run: nothing was changed.',
    declined: 'Nothing was changed.',
    refused: `${writes > 0 ? 'Stopped' : 'Refused'}${where}${sofar}`,
    failed: `Failed${where}${sofar}`,
    'timed-out': `Timed out${where}${sofar}`,
    interrupted: `Interrupted${where}${sofar}`,
  }[result];
}

export function renderOutcome(plan: PlanOutline, outcome: Outcome, style: Style = PLAIN): string {
  const { result, reasons, steps, remaining, warnings, resumeCommand } = outcome;
  const section = (title: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? [title, ...indented(capped(lines, MAX_ENTRIES), 2)] : [];
  const leftAlone = steps.flatMap((step) => step.leftAlone);
  const lines = [
    style(result === 'done' || result === 'dry-run' ? 'good' : 'bad', sanitize(headline(plan, outcome))),
    ...reasonLines(reasons),
    ...section(
      'Left alone:',
      leftAlone.map(({ object, reason }) => `${describePending({ object })}: ${reason.text}`),
    ),
    ...section('Remaining:', reasons.length > 0 ? [] : remaining.map(describePending)),
    ...warnings.map(sanitize),
    ...section(reasons.length > 0 ? 'Then, to go on:' : 'To go on:', resumeCommand ? [resumeCommand] : []),
  ];
  return `${lines.join('\n')}\n`;
}
