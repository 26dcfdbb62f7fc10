import type { Api } from '../cluster/client/api.ts';
import { liveView } from '../cluster/views/live.ts';
import { itemsIn } from '../kube/view.ts';
import type { Labels } from '../util/prune.ts';
import { SECOND } from '../util/time.ts';

const STALE_AFTER = 10 * SECOND;
const REFILL = 30 * SECOND;

/** A cache, so that no pod's creation waits for labels. A missing or old entry is fetched for the next request. */
export function cachedNamespaceLabels(api: Api, needed: () => boolean): (namespace?: string) => Labels | undefined {
  const view = liveView(api);
  const known = new Map<string, { labels?: Labels; askedAt: number }>();

  async function fill(): Promise<void> {
    if (!needed()) return;
    const all = await view.list('Namespace');
    if (all.state === 'found') known.clear();
    const askedAt = api.clock.monotonic();
    for (const { metadata } of itemsIn(all)) known.set(metadata.name ?? '', { labels: metadata.labels ?? {}, askedAt });
  }
  void fill();
  setInterval(fill, REFILL).unref();

  return (namespace) => {
    if (!namespace || !needed()) return undefined;
    const entry = known.get(namespace) ?? { askedAt: Number.NEGATIVE_INFINITY };
    if (api.clock.monotonic() - entry.askedAt > STALE_AFTER) {
      entry.askedAt = api.clock.monotonic();
      known.set(namespace, entry);
      void view.get('Namespace', namespace).then((lookup) => {
        if (lookup.state === 'absent') known.delete(namespace);
        if (lookup.state === 'found') entry.labels = lookup.value.metadata.labels ?? {};
      });
    }
    return entry.labels;
  };
}
