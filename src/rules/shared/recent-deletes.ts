import { LRUCache } from 'lru-cache';

/** Of all callers together. Past it, the caller that has been idle longest is forgotten. */
const MAX_REMEMBERED = 50_000;

export interface DeleteLimit {
  readonly max: number;
  /** Milliseconds. */
  readonly per: number;
}

/** Each caller's latest deletes. A caller has a count for each limit that applies to it, since overrides may differ. */
export class RecentDeletes {
  /** When each object was deleted, oldest first. */
  readonly #byCaller = new LRUCache<string, Map<string, number>>({
    maxSize: MAX_REMEMBERED,
    sizeCalculation: ({ size }) => size + 1,
  });

  /** How long the caller must wait before this object is within the limit, or 0. An object counts only once. */
  waitFor(caller: string, object: string, { max, per }: DeleteLimit, now: number): number {
    const deletes = this.#byCaller.get(`${max} ${per} ${caller}`);
    if (!deletes || deletes.size < max || (deletes.get(object) ?? Number.NEGATIVE_INFINITY) + per > now) return 0;
    const [oldest = 0] = deletes.values();
    return Math.max(0, oldest + per - now);
  }

  add(caller: string, object: string, { max, per }: DeleteLimit, now: number): void {
    const key = `${max} ${per} ${caller}`;
    const deletes = this.#byCaller.get(key) ?? new Map<string, number>();
    if ((deletes.get(object) ?? Number.NEGATIVE_INFINITY) + per > now) return;
    deletes.delete(object);
    deletes.set(object, now);
    const [oldest = ''] = deletes.keys();
    if (deletes.size > max) deletes.delete(oldest);
    // The cache measures a value only when it is new to it.
    this.#byCaller.delete(key);
    this.#byCaller.set(key, deletes);
  }
}
