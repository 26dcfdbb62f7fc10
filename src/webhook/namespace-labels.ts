import { type ClusterView, itemsIn } from '../kube/view.ts';
import { systemClock } from '../util/clock.ts';
import type { Labels } from '../util/prune.ts';
import { SECOND } from '../util/time.ts';

const STALE_AFTER = 10 * SECOND;

/** A cache, so that no pod's creation waits for labels. A missing or old entry is fetched for the next request. */
export class NamespaceLabels {
  readonly #view: ClusterView;
  readonly #known = new Map<string, { labels: Labels | undefined; askedAt: number }>();

  constructor(view: ClusterView) {
    this.#view = view;
  }

  /** Reads them all, and forgets those that are gone. */
  async fill(): Promise<void> {
    const all = await this.#view.list('Namespace');
    if (all.state === 'found') this.#known.clear();
    const askedAt = systemClock.monotonic();
    for (const { metadata } of itemsIn(all))
      this.#known.set(metadata.name ?? '', { labels: metadata.labels ?? {}, askedAt });
  }

  peek(namespace: string): Labels | undefined {
    const entry = this.#known.get(namespace) ?? { labels: undefined, askedAt: Number.NEGATIVE_INFINITY };
    if (systemClock.monotonic() - entry.askedAt > STALE_AFTER) {
      entry.askedAt = systemClock.monotonic();
      this.#known.set(namespace, entry);
      void this.#view.get('Namespace', namespace).then((lookup) => {
        if (lookup.state === 'absent') this.#known.delete(namespace);
        if (lookup.state === 'found') entry.labels = lookup.value.metadata.labels ?? {};
      });
    }
    return entry.labels;
  }
}
