// What a dump keeps of logs: the answer to each question that was asked of them, and never a whole log.
import { createHash } from 'node:crypto';
import { identityOf } from '../../kube/kinds.ts';
import type { LogFinding, LogQuestion, LogSearch } from '../../kube/logs.ts';
import type { DumpNotes } from './format.ts';

/** A dump leaves out some of an object's other names, so those are no part of the key. */
export function findingKey({ object, writers, containers }: LogQuestion): string {
  const question = JSON.stringify([identityOf(object), writers.map(identityOf).sort(), containers]);
  return createHash('sha256').update(question).digest('hex').slice(0, 16);
}

/** Answers from the dumps where they can, and otherwise from `search`. */
export function withSavedFindings(notes: readonly DumpNotes[], search: LogSearch): LogSearch {
  const saved = new Map(notes.flatMap(({ logs = [] }) => logs).map(({ key, ...finding }) => [key, finding]));
  return async (question) => {
    const finding = saved.get(findingKey(question));
    if (!finding) return search(question);
    const error = finding.error?.log && { text: '', ...finding.error };
    const unread = (finding.unread ?? []).filter(({ reason }) => reason);
    return { read: [], ...finding, unread, error } as LogFinding;
  };
}
