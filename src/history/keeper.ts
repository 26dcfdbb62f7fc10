// Each replica counts in memory, and adds its counts to the stored ones in the background. No request waits for that.
import { randomBytes } from 'node:crypto';
import { type Api, statusOf } from '../cluster/client/api.ts';
import { backoff } from '../util/backoff.ts';
import { messageOf } from '../util/errors.ts';
import type { Logger } from '../util/logger.ts';
import { mask } from '../util/mask/mask.ts';
import { Repeats } from '../util/repeats.ts';
import { truncate } from '../util/text.ts';
import { formatTime, MINUTE, SECOND } from '../util/time.ts';
import { historyLabel, openHistory, writeHistory } from './config-map.ts';
import { bounded, periodKeyAt } from './format.ts';
import { addRow, type Row, withoutDetail } from './rows.ts';

const SHORTEST_PAUSE = 2 * SECOND;
const PAUSE_AFTER_FAILURE = 10 * SECOND;
/** Each write is the whole ConfigMap, so a large one is written less often: at most 8 KB a second reach etcd. */
const BYTES_PER_MILLISECOND = 8;
/** Warnings are only counted, and can wait this long. */
const LONGEST_PAUSE = 5 * MINUTE;
const ATTEMPTS = 10;
const REMEMBERED_BATCHES = 50;
/** In memory, while writes fail or a flood lasts. Break glass has as many again. */
const MAX_PENDING = 2000;
/** No object's name is longer. A user's name or a kind can be. */
const LONGEST_TEXT = 256;

interface Batch {
  readonly id: string;
  readonly rows: readonly Row[];
}

interface KeeperOptions {
  readonly api: Api;
  readonly namespace: string;
  readonly log: Logger;
  readonly onWrite: (result: 'written' | 'failed') => void;
}

function shortened(row: Row): Row {
  const cut = (text: string): string => mask(truncate(text, LONGEST_TEXT));
  const { rules, user = '', kind = '', namespace, names } = row;
  if (!rules) return row;
  return { ...row, user: cut(user), kind: cut(kind), namespace: namespace && cut(namespace), names: names?.map(cut) };
}

export class HistoryKeeper {
  readonly #options: KeeperOptions;
  readonly #pending = new Map<string, Row>();
  /** It keeps its id until it is known to be stored. The first is empty, and shows `report` that we are counting. */
  #unconfirmed: Batch | undefined = { id: '', rows: [] };
  #isUrgent = false;
  readonly #keyOf: (row: Row) => string;
  readonly #repeats = new Repeats();

  constructor(options: KeeperOptions) {
    this.#options = options;
    this.#keyOf = periodKeyAt(options.api.clock.now());
  }

  add(given: Row): void {
    const row = shortened(given);
    const key = this.#keyOf(row);
    const room = row.outcome === 'break-glass' ? 2 * MAX_PENDING : MAX_PENDING;
    if (this.#pending.size < room || this.#pending.has(key)) addRow(this.#pending, row, key);
    else addRow(this.#pending, withoutDetail(row), this.#keyOf(withoutDetail(row)));
    this.#isUrgent ||= row.rules !== undefined;
  }

  /** Writes until the signal is aborted, and then writes what is left. */
  async run(stop: AbortSignal): Promise<void> {
    const { clock } = this.#options.api;
    let writtenAt = clock.monotonic();
    while (!stop.aborted) {
      const isDue = this.#unconfirmed || this.#isUrgent || clock.monotonic() - writtenAt > LONGEST_PAUSE;
      const pause = isDue ? await this.#flush() : SHORTEST_PAUSE;
      if (isDue) writtenAt = clock.monotonic();
      await clock.sleep(pause, stop);
    }
    await this.#flush();
  }

  /** Gives the milliseconds to wait before the next write. */
  async #flush(): Promise<number> {
    const { namespace, log, onWrite } = this.#options;
    let length = 0;
    try {
      if (this.#unconfirmed) length = await this.#store(this.#unconfirmed);
      this.#unconfirmed = undefined;
      if (this.#pending.size > 0) {
        this.#unconfirmed = { id: randomBytes(6).toString('hex'), rows: [...this.#pending.values()] };
        this.#pending.clear();
        this.#isUrgent = false;
        length = await this.#store(this.#unconfirmed);
        this.#unconfirmed = undefined;
      }
      this.#repeats.clear();
      return Math.max(SHORTEST_PAUSE, length / BYTES_PER_MILLISECOND);
    } catch (error) {
      onWrite('failed');
      const fields = { history: historyLabel(namespace), error: messageOf(error) };
      log[this.#repeats.levelFor(fields.error)](fields, 'could not write the history; the counts stay in memory');
      return PAUSE_AFTER_FAILURE;
    }
  }

  /** Replicas take turns by the resourceVersion check: the one that loses reads again. */
  async #store(batch: Batch): Promise<number> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#addToStored(batch);
      } catch (error) {
        if (statusOf(error) !== 409 || attempt === ATTEMPTS) throw error;
        await this.#options.api.clock.sleep(backoff(attempt, 50, SECOND));
      }
    }
  }

  async #addToStored({ id, rows }: Batch): Promise<number> {
    const { api, namespace, onWrite } = this.#options;
    const { history, resourceVersion } = await openHistory(api, namespace);
    if (history && (rows.length === 0 || history.batches.includes(id))) return 0;
    const now = formatTime(api.clock.now());
    const next = {
      from: history?.from ?? [now, ...rows.map(({ first = now }) => first)].sort()[0] ?? now,
      batches: [...(history?.batches ?? []), id].filter(Boolean).slice(-REMEMBERED_BATCHES),
      rows: [...(history?.rows ?? []), ...rows],
    };
    const length = await writeHistory(api, namespace, bounded(next, api.clock.now()), resourceVersion);
    onWrite('written');
    return length;
  }
}
