import type { LogQuestion } from '../../kube/logs.ts';
import { loggedErrorIn, type ReportedError } from '../objects/reported-errors.ts';
import type { Reader } from '../reader.ts';

/** The latest error that the log has on the object, if a log can be read. */
export async function loggedErrors(question: LogQuestion, { logs, view }: Reader): Promise<ReportedError[]> {
  const error = question.writers.length > 0 ? (await logs?.(question))?.error : undefined;
  return error ? [loggedErrorIn(error, view.now())] : [];
}
