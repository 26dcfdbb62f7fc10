import type { KubeObject } from '../../kube/kinds.ts';
import { around, type ClusterView, type Found, found, type ListLookup, lookupKey } from '../../kube/view.ts';
import { memoized } from './memo.ts';
import { ObjectIndex } from './object-index.ts';

/** After this many lookups of one kind in one namespace, one list is cheaper than more of them. */
const LOOKUPS_BEFORE_LISTING = 8;

/** A cache that turns many small lookups into one list. A list can be slow, so do not use it under a deadline. */
export function batched(view: ClusterView): ClusterView {
  const asked = new Map<string, number>();
  const wholeLists = new Map<string, Promise<Found<ObjectIndex<KubeObject>> | undefined>>();
  const indexed = (all: ListLookup<KubeObject>): Found<ObjectIndex<KubeObject>> | undefined =>
    all.state === 'found' ? found(new ObjectIndex(all.value), all.at) : undefined;

  return memoized(
    around(view, async ({ type, name, ...query }, ask) => {
      const { namespace } = query;
      if (name === undefined && !namespace) return ask();
      const key = lookupKey(type, { namespace });
      asked.set(key, (asked.get(key) ?? 0) + 1);
      if (asked.get(key) === LOOKUPS_BEFORE_LISTING) wholeLists.set(key, view.list(type, { namespace }).then(indexed));
      const all = await wholeLists.get(key);
      if (all && name === undefined) return found(all.value.select(query), all.at);
      const listed = all?.value.get(name ?? '', namespace);
      // An object that is not in a list may be newer than the list, so absence is always asked.
      return listed ? found(listed, all?.at) : ask();
    }),
  );
}
