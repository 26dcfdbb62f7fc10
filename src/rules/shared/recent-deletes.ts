import { LRUCache } from 'lru-cache';

/** Of all callers together. Past it, the caller that has been idle longest is forgotten. */
const MAX_REMEMBERED = 50_000;

export interface DeleteLimit {
  readonly max: number;
  /** Milliseconds. */
  readonly per: number;
}

function keyOf(caller: string, { max, per }: DeleteLimit): string {
  return `${max} ${per} ${caller}`;
}

/** Each caller's latest deletes. A caller has a count for each limit that applies to it, since overrides may differ. */
export class RecentDeletes {
  /** When each object was deleted, oldest first. */
  readonly #byCaller = new LRUCache<string, Map<string, number>>({
    maxSize: MAX_REMEMBERED,
    sizeCalculation: ({ size }) => size + 1,
  });

  /** The objects whose deletes are being judged. */
  readonly #held = new Map<string, Set<string>>();

  /**
   * How long the caller must wait before this object is within the limit, or 0. An object counts only once. Those that
   * hold a place count against any that does not.
   */
  waitFor(caller: string, object: string, limit: DeleteLimit, now: number): number {
    const key = keyOf(caller, limit);
    const recent = new Map([...(this.#byCaller.get(key) ?? [])].filter(([, time]) => time + limit.per > now));
    const held = this.#held.get(key);
    const others = new Set([...recent.keys(), ...(held && !held.has(object) ? held : [])]);
    if (others.size < limit.max || recent.has(object)) return 0;
    const [oldest = now] = recent.values();
    return oldest + limit.per - now;
  }

  /** Keeps a place for a delete while it is judged. Gives the function that frees it. */
  hold(caller: string, object: string, limit: DeleteLimit): () => void {
    const key = keyOf(caller, limit);
    const held = this.#held.get(key) ?? new Set();
    this.#held.set(key, held.add(object));
    return () => {
      if (held.delete(object) && held.size === 0) this.#held.delete(key);
    };
  }

  add(caller: string, object: string, { max, per }: DeleteLimit, now: number): void {
    const key = keyOf(caller, { max, per });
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
