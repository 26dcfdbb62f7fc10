// The history as it is stored, and the limits on its age and size.
import { groupBy } from '../util/collections.ts';
import { UserError, unlessThrown } from '../util/errors.ts';
import { type Mismatch, prune } from '../util/prune.ts';
import { DAY, formatTime } from '../util/time.ts';
import { addedUp, keyOf, OUTCOMES, ROW, type Row, withoutDetail } from './rows.ts';

const VERSION = 1;
export const KEPT_DAYS = 35;
/** Rows are added up by the hour for this long, and after that by the day. */
const BY_THE_HOUR = 2 * DAY;
/** Rows that lose their detail add at most 32 KiB to this. A ConfigMap holds 1 MiB. */
const MAX_BYTES = 224 * 1024;

const STORED = { version: 'number', from: 'time', batches: ['string'], rows: [ROW] } as const;

export interface History {
  /** It has nothing from before this time. */
  readonly from: string;
  /** The ids of the latest writes. A replica that got no answer finds its write here, and does not count it twice. */
  readonly batches: readonly string[];
  readonly rows: readonly Row[];
}

export function historyText(history: History): string {
  return JSON.stringify({ version: VERSION, ...history });
}

export function parseHistory(text: string, label: string): History {
  const mismatches: Mismatch[] = [];
  const raw: unknown = unlessThrown(() => JSON.parse(text));
  const { version = 0, from, batches = [], rows } = prune(raw, STORED, { mismatches }) ?? {};
  if (version > VERSION)
    throw new UserError(`${label} has a history of format ${version}, from a newer graceguard. Upgrade to read it.`);
  const isWhole = rows?.every(
    ({ outcome, requests, last }) => OUTCOMES.some((known) => known === outcome) && requests && last,
  );
  if (version !== VERSION || !from || !isWhole || mismatches.length > 0)
    throw new UserError(`${label} has a damaged history. Delete the ConfigMap to start a new one.`);
  return { from, batches, rows: rows as Row[] };
}

/** The row's key within its hour or, once it is old, within its day. */
export function periodKeyAt(now: number): (row: Row) => string {
  const recent = formatTime(now - BY_THE_HOUR);
  return (row) => {
    const { last = '' } = row;
    return (last < recent ? last.slice(0, 'YYYY-MM-DD'.length) : last.slice(0, 'YYYY-MM-DDTHH'.length)) + keyOf(row);
  };
}

/** Users take turns, each with their newest row first. So one caller's flood does not push out another's rows. */
function mostNeededFirst(rows: readonly Row[]): Row[] {
  const isUse = ({ outcome }: Row): number => Number(outcome === 'break-glass');
  const ordered = rows.toSorted((a, b) => isUse(b) - isUse(a) || Date.parse(b.last ?? '') - Date.parse(a.last ?? ''));
  return [...groupBy(ordered, (row) => `${isUse(row)} ${row.user}`).values()]
    .flatMap((own) => own.map((row, turn) => ({ row, turn })))
    .sort((a, b) => a.turn - b.turn)
    .map(({ row }) => row);
}

/** Drops what is too old. What does not fit loses its detail, and is still counted. */
export function bounded({ from, batches, rows }: History, now: number): History {
  const [oldest, periodKey] = [formatTime(now - KEPT_DAYS * DAY), periodKeyAt(now)];
  const kept = addedUp(
    rows.filter(({ last = '' }) => last >= oldest),
    periodKey,
  );
  const inOrder = [...kept.filter(({ rules }) => !rules), ...mostNeededFirst(kept.filter(({ rules }) => rules))];
  let bytes = 0;
  const fitted = inOrder.map((row) => {
    bytes += Buffer.byteLength(JSON.stringify(row)) + 1;
    return bytes > MAX_BYTES ? withoutDetail(row) : row;
  });
  return { from: from < oldest ? oldest : from, batches, rows: addedUp(fitted, periodKey) };
}
