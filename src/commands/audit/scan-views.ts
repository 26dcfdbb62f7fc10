import { batched } from '../../cluster/views/batched.ts';
import { ObjectIndex } from '../../cluster/views/object-index.ts';
import type { Pod } from '../../kube/kinds.ts';
import { around, type ClusterView, itemsIn, type ListLookup, omitted, type Query } from '../../kube/view.ts';
import type { Gaps } from './gaps.ts';

export type ViewForPage = (namespaces: readonly string[]) => ClusterView;

/**
 * The lookups of a scan, remembered only for as long as they can be asked again. Nodes and PVs are kept throughout,
 * a namespace's PVCs until the scan has left it, and pods only if they are terminating.
 * `terminating` is every such pod in the cluster, where the scan has read them.
 */
export function scanViews(live: ClusterView, gaps: Gaps, terminating: readonly Pod[] | undefined): ViewForPage {
  // A list that is only tried in place of many gets may be refused with nothing lost, so it is not a gap.
  const fresh = (): ClusterView => gaps.watch(batched(live), 'verdict');
  const shared = fresh();
  const index = terminating && new ObjectIndex(terminating);
  let previous = new Map<string, ClusterView>();

  /** The forecast lists each node's pods, which adds up to all pods. It needs only the Terminating ones. */
  async function pods(query: Query): Promise<ListLookup<Pod>> {
    const partial = index?.select(query) ?? itemsIn(await shared.list('Pod', { ...query, terminating: true }));
    return { ...omitted('an audit keeps only terminating pods'), partial };
  }

  return (namespaces) => {
    // Lists come in order of namespace, so one that is not on this page is done with.
    const local = new Map(namespaces.map((name) => [name, previous.get(name) ?? fresh()]));
    previous = local;
    return around(shared, ({ type, name, ...query }) => {
      const view = local.get(query.namespace ?? '') ?? shared;
      if (name !== undefined) return view.get(type, name, query.namespace);
      return type === 'Pod' ? pods(query) : view.list(type, query);
    });
  };
}
