// A plan and its outcome as text. Each list is cut to a few entries and a count. JSON has them all.
import { describeData, describeGaps, externalWarning, keepCommands } from '../explain/data-loss.ts';
import { type Disk, type Impact, NO_IMPACT, type StoredSnapshot } from '../impact/types.ts';
import { clusterName } from '../kube/connection-flags.ts';
import { describeObject, fullName, identityOf, type KubeObject, typeNameOf } from '../kube/kinds.ts';
import type { Refusal } from '../kube/refusal.ts';
import { groupBy } from '../util/collections.ts';
import { listNames, plural, sanitize, truncate } from '../util/text.ts';
import type { Outcome, Pending, PlanOutline, StepOutcome } from './operation.ts';
import type { Style } from './style.ts';

const MAX_COMMANDS = 3;
const MAX_ENTRIES = 6;
const MAX_COMMAND_LENGTH = 400;

function capped(lines: readonly string[]): readonly string[] {
  const rest = lines.length - MAX_ENTRIES;
  return rest > 1 ? [...lines.slice(0, MAX_ENTRIES), `... and ${rest} more, which -o json lists`] : lines;
}

function indented(lines: readonly string[], by: number): string[] {
  return lines.map((line) => ' '.repeat(by) + sanitize(line));
}

function section(heading: string, lines: readonly string[], indent = 2): string[] {
  return lines.length > 0 ? [heading, ...indented(lines, indent)] : [];
}

/** A line for each kind: `pod shop/db-0`, or `pod (500): shop/a, shop/b, shop/c and 497 more`. */
function objectLines(objects: readonly KubeObject[]): string[] {
  return [...groupBy(objects, typeNameOf)].map(
    ([type, alike]) => `${type}${alike.length > 1 ? ` (${alike.length}):` : ''} ${listNames(alike.map(fullName))}`,
  );
}

/** A command is shown whole or not at all, since a part of one could be pasted. */
function commandLines(commands: readonly string[]): string[] {
  const shown = commands.filter(({ length }) => length <= MAX_COMMAND_LENGTH).slice(0, MAX_COMMANDS);
  const rest = commands.length - shown.length;
  return [...shown.map((line) => `$ ${line}`), ...(rest > 0 ? [`(${plural(rest, 'command')} only in -o json)`] : [])];
}

/** No list of data is cut short: the user must see all of it. */
export function impactLines(impact: Impact, notes: readonly string[], style: Style): string[] {
  const destroyed = (noun: string, data: readonly (Disk | StoredSnapshot)[]): string[] =>
    section(style('bad', `${plural(data.length, noun)} will be destroyed:`), data.map(describeData));
  // A gap that could hide a disk is in a refusal instead.
  const gaps = describeGaps(impact.gaps.filter(({ hidesDisk }) => !hidesDisk));
  return [
    sanitize(`Cluster: ${clusterName() ?? 'unknown'}`),
    ...destroyed('disk', impact.disks),
    ...destroyed('stored snapshot', impact.snapshots),
    ...section('  To keep the data, first run:', keepCommands(impact), 4),
    ...section('Notes:', [
      ...impact.external.map(externalWarning),
      ...gaps.map((gap) => `${gap}, so the plan may leave out objects.`),
      ...notes,
    ]),
  ];
}

/** The objects that are deleted without being in any step. */
function alsoDeleted({ impact = NO_IMPACT, steps }: PlanOutline): KubeObject[] {
  const inSteps = new Set(steps.flatMap(({ objects = [] }) => objects.map(identityOf)));
  return impact.objects.flatMap(({ object, via }) => (via && !inSteps.has(identityOf(object)) ? [object] : []));
}

export function renderPlan(plan: PlanOutline, style: Style): string {
  const { title, impact = NO_IMPACT, steps } = plan;
  const stepLines = steps.flatMap(({ description, objects = [], commands = [] }, index) => [
    `  ${index + 1}. ${sanitize(description)}`,
    ...indented([...capped(objectLines(objects)), ...commandLines(commands)], 7),
  ]);
  const lines = [
    style('bold', sanitize(title)),
    ...impactLines(impact, plan.notes, style),
    ...(steps.length > 0 ? ['Plan:', ...stepLines] : []),
    ...section('Also deleted:', objectLines(alsoDeleted(plan))),
  ];
  return `${lines.join('\n')}\n`;
}

function describePending({ object, text }: Pending): string {
  return `${describeObject(object)} ${text}`;
}

function position(plan: PlanOutline, index: number): string {
  return `[${index + 1}/${plan.steps.length}]`;
}

export function waitingLine(plan: PlanOutline, index: number, remaining: readonly Pending[]): string {
  const first = remaining[0] ? describePending(remaining[0]) : '';
  return truncate(
    sanitize(`${position(plan, index)} Waiting for ${plural(remaining.length, 'object')}: ${first}`),
    100,
  );
}

export function stepDoneLine(plan: PlanOutline, index: number, { written }: StepOutcome): string {
  const writes = written.length > 1 ? ` (${written.length} changes)` : '';
  return sanitize(`${position(plan, index)} ${plan.steps[index]?.description}: done${writes}`);
}

function refusalText({ text, command, contact }: Refusal): string {
  return `  ${sanitize(text)}${command ? `\n    ${sanitize(command)}` : ''}${contact ? `\n  ${sanitize(contact)}` : ''}`;
}

function headline(plan: PlanOutline, { result, steps }: Outcome): string {
  const writes = steps.reduce((sum, { written }) => sum + written.length, 0);
  const at = steps.findIndex(({ state }) => state === 'unfinished');
  const where = at < 0 ? '' : ` in step ${at + 1}`;
  const soFar = writes > 0 ? `, after ${plural(writes, 'change')}.` : '. This run changed nothing.';
  return {
    done: plan.closing,
    'dry-run': 'Dry run: nothing was changed.',
    declined: 'Nothing was changed.',
    refused: `${writes > 0 ? 'Stopped' : 'Refused'}${where}${soFar}`,
    failed: `Failed${where}${soFar}`,
    'timed-out': `Timed out${where}${soFar}`,
    interrupted: `Interrupted${where}${soFar}`,
  }[result];
}

export function renderOutcome(plan: PlanOutline, outcome: Outcome, style: Style): string {
  const { result, reasons, steps, remaining, warnings, resumeCommand } = outcome;
  const list = (title: string, lines: readonly string[]): string[] => section(title, capped(lines));
  const leftAlone = steps.flatMap((step) => step.leftAlone);
  const lines = [
    style(result === 'done' || result === 'dry-run' ? 'good' : 'bad', sanitize(headline(plan, outcome))),
    ...capped(reasons.map(refusalText)),
    ...list(
      'Left alone:',
      leftAlone.map(({ object, reason }) => `${describeObject(object)}: ${reason.text}`),
    ),
    ...list('Remaining:', reasons.length > 0 ? [] : remaining.map(describePending)),
    ...warnings.map(sanitize),
    ...list(reasons.length > 0 ? 'Then, to continue:' : 'To continue:', resumeCommand ? [resumeCommand] : []),
  ];
  return `${lines.join('\n')}\n`;
}
