import type { Decision } from '../../admission/decision.ts';
import { addRow, type Row, repeatedCalls, rowsOf } from '../../history/rows.ts';
import { formatTime, parseTime } from '../../util/time.ts';
import { decisionsIn } from './log-line.ts';

/** Sums up logs, or the stored history. Its size follows the distinct callers and namespaces, not the length of a log. */
export class Tally {
  lines = 0;
  damaged = 0;
  /** For a stored history: it has nothing from before this time. */
  historyFrom: string | undefined;
  /** What is older is left out. */
  readonly since: string | undefined;
  readonly rows = new Map<string, Row>();
  readonly #isRepeated = repeatedCalls();

  constructor(since?: number) {
    this.since = since === undefined ? undefined : formatTime(since);
  }

  addLine(line: string): void {
    this.lines++;
    for (const decision of decisionsIn(line)) {
      if (decision === 'damaged') this.damaged++;
      else this.#addDecision(decision);
    }
  }

  /** A stored row covers an hour or a day. It counts in full if its last request is recent enough. */
  addRow(row: Row): void {
    if (!this.since || !row.last || row.last >= this.since) addRow(this.rows, row);
  }

  #addDecision(decision: Decision): void {
    const time = parseTime(decision.time);
    // A repeated call is a decision, but not a request of its own.
    const counted = this.#isRepeated(decision, time) ? {} : decision;
    for (const row of rowsOf(counted, time)) this.addRow(row);
  }
}
