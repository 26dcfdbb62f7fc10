// A whole answer of `why` in each format: the graphs, and what is said before and after them.
import { describeFailedReads } from '../../explain/failed-reads.ts';
import { bullets, documentOf, inline } from '../../output/markdown/syntax.ts';
import { waitGraphBlocks } from '../../output/markdown/why.ts';
import { styleFor } from '../../output/style.ts';
import { flatten, whyJson } from '../../output/why-json.ts';
import { renderWaitGraphs } from '../../output/why-text.ts';
import { sanitize } from '../../util/text.ts';
import type { WhyQuestion, WhyResult } from './why.ts';

export const CANNOT_TELL = 'Cannot tell whether anything is stuck, because some reads failed.';

export interface WhyOutcome extends WhyResult {
  readonly question: WhyQuestion;
  readonly waited: boolean;
  readonly now: number;
}

/** `found` is something stuck, or that may be. `incomplete` is nothing stuck, but a failed read could hide it. */
export function stateOf({ graphs, blindSpots, waited }: WhyOutcome): 'ok' | 'found' | 'incomplete' {
  const diagnoses = flatten(graphs);
  if (waited ? graphs.length > 0 : diagnoses.some(({ stuck }) => stuck)) return 'found';
  if (blindSpots.length > 0) return 'incomplete';
  return diagnoses.some(({ cause }) => cause === 'cannot-tell') ? 'found' : 'ok';
}

function nothingText({ question: { namespace, targets, selector, allKinds }, waited }: WhyOutcome): string {
  const where = namespace && targets.length === 0 ? ` in namespace ${sanitize(namespace)}` : '';
  if (waited) return `Nothing is left to wait for${where}.`;
  return allKinds || selector
    ? `Nothing${selector ? ' that matches' : ''} is stuck${where}.`
    : `No pod is terminating${where}.`;
}

/** One line, to set beside those of other clusters. */
export function summaryOf(outcome: WhyOutcome): string {
  if (stateOf(outcome) === 'incomplete') return CANNOT_TELL;
  const diagnoses = outcome.graphs.map(({ diagnosis }) => diagnosis);
  const stuck = diagnoses.filter((each) => each.stuck);
  const [first, ...others] = stuck.length > 0 ? stuck : diagnoses;
  if (!first) return nothingText(outcome);
  const more = others.length > 0 ? `, and ${others.length} more${first.stuck ? ' stuck' : ''}` : '';
  return `${first.headline}${first.cause === 'not-terminating' ? '' : ` (${first.cause})`}${more}`;
}

function needsNamespaces({ question, graphs }: WhyOutcome): boolean {
  return (
    (!question.namespace && question.targets.length === 0) ||
    graphs.some(({ diagnosis }) => !diagnosis.namespace && diagnosis.kind !== 'Namespace')
  );
}

function text(outcome: WhyOutcome): string {
  const { graphs, notes, gaps } = outcome;
  const found = renderWaitGraphs(graphs, { style: styleFor(), qualify: needsNamespaces(outcome) });
  const lines = (texts: readonly string[]): string => texts.map((each) => `${sanitize(each)}\n`).join('');
  const unread = describeFailedReads(gaps);
  const blocks =
    stateOf(outcome) === 'incomplete'
      ? [lines([CANNOT_TELL, ...unread]), found && `From what could be read:\n${found}`, lines(notes)]
      : [found || lines([nothingText(outcome)]), lines([...unread, ...notes])];
  return blocks.filter(Boolean).join('\n');
}

function markdown(outcome: WhyOutcome): string {
  const { graphs, notes, gaps } = outcome;
  const isIncomplete = stateOf(outcome) === 'incomplete';
  const section = (title: string, texts: readonly string[]): string[] =>
    texts.length > 0 ? [`## ${title}`, bullets(texts)] : [];
  return documentOf([
    isIncomplete ? `**${CANNOT_TELL}**` : graphs.length === 0 && inline(nothingText(outcome)),
    ...waitGraphBlocks(graphs, { ...outcome, qualify: needsNamespaces(outcome) }),
    ...section('Failed reads', describeFailedReads(gaps)),
    ...section('Notes', notes),
  ]);
}

export const WHY_FORMATS = {
  text,
  json: ({ graphs, now, gaps }: WhyOutcome) => whyJson(graphs, now, gaps),
  markdown,
};
