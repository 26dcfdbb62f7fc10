// The answers of several kubeconfig contexts, as one. Each function takes what the contexts would print alone.
import { sanitize } from '../util/text.ts';
import { formatTime } from '../util/time.ts';
import { jsonText } from './json.ts';
import { documentOf, heading, table } from './markdown/syntax.ts';
import { styleFor } from './style.ts';

export interface ContextResult {
  readonly context: string;
  /** `absent`: it has none of what was named. `incomplete`: it answered, but some reads failed. */
  readonly state: 'ok' | 'found' | 'absent' | 'incomplete' | 'failed';
  /** One line: what was found, or why there is no answer. */
  readonly summary: string;
  /** An `absent` or `failed` context has none. */
  readonly output?: string;
}

export function contextsText(results: readonly ContextResult[]): string {
  const rows = [{ context: 'CONTEXT', state: 'STATE', summary: 'SUMMARY' }, ...results];
  const width = Math.max(...rows.map(({ context }) => sanitize(context).length));
  const overview = rows.map(
    ({ context, state, summary }) =>
      `${sanitize(context).padEnd(width)}   ${state.padEnd(10)}   ${sanitize(summary)}\n`,
  );
  const answers = results.flatMap(({ context, output }) =>
    output ? `${styleFor()('bold', `== Context ${sanitize(context)} ==`)}\n${output}` : [],
  );
  return [overview.join(''), ...answers].join('\n');
}

export function contextsMarkdown(results: readonly ContextResult[]): string {
  const rows = results.map(({ context, state, summary }) => [context, state, summary]);
  const answers = results.flatMap(({ context, output }) =>
    output ? [heading(1, `Context ${context}`), output.trimEnd()] : [],
  );
  return documentOf([table(['Context', 'State', 'Summary'], rows), ...answers]);
}

/** Joins the lists with these names, and gives each entry its `context`. Counts, such as `objects`, are summed. */
export function contextsJson(results: readonly ContextResult[], lists: readonly string[], now: number): string {
  const parts = results.map(({ output = '{}', ...result }) => ({ ...result, answer: JSON.parse(output) }));
  const counts: Record<string, number> = {};
  for (const [key, value] of parts.flatMap(({ answer }) => Object.entries(answer)))
    if (typeof value === 'number') counts[key] = (counts[key] ?? 0) + value;
  const entriesOf = (list: string): object[] =>
    parts.flatMap(({ context, answer }) => (answer[list] ?? []).map((entry: object) => ({ context, ...entry })));
  return jsonText({
    judgedAt: formatTime(now),
    contexts: parts.map(({ answer, ...result }) => ({ ...result, judgedAt: answer.judgedAt })),
    ...counts,
    ...Object.fromEntries(lists.map((list) => [list, entriesOf(list)])),
    errors: parts.flatMap(({ context, state, summary, answer }) =>
      (state === 'failed' ? [summary] : (answer.errors ?? [])).map((text: string) => `context ${context}: ${text}`),
    ),
  });
}

/** One run for each context. GitHub tells the runs of one tool apart by the id, up to its last slash. */
export function contextsSarif(results: readonly ContextResult[], failure: (reason: string) => object): string {
  const logs = results.flatMap(({ context, state, summary, output }) => {
    if (state === 'absent') return [];
    const log = output ? JSON.parse(output) : failure(summary);
    const named = { automationDetails: { id: `${context}/` }, properties: { context } };
    return { ...log, runs: log.runs.map((run: object) => ({ ...run, ...named })) };
  });
  return jsonText({ ...logs[0], runs: logs.flatMap(({ runs }) => runs) });
}
