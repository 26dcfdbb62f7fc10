import { groupBy, unique } from '../model/collections.ts';
import { controllerOf, type KubeObject, nameOf, type Pod, type Workload } from '../model/kinds.ts';
import { type ClusterView, found, itemsIn, type ListLookup } from '../model/view.ts';
import { claimNamesOf } from '../model/volumes.ts';

function narrowed(pods: ListLookup<Pod>, keep: (pod: Pod) => boolean): ListLookup<Pod> {
  return pods.state === 'found'
    ? found(pods.value.filter(keep))
    : { ...pods, partial: pods.partial?.filter(keep) ?? [] };
}

function isOwnedBy(pod: KubeObject, kind: string, workload: KubeObject): boolean {
  const owner = controllerOf(pod);
  if (kind !== 'Deployment') return owner?.kind === kind && owner.name === nameOf(workload);
  // A Deployment's ReplicaSets bear its name and a hash, which saves reading them.
  return owner?.kind === 'ReplicaSet' && owner.name?.replace(/-[^-]+$/, '') === nameOf(workload);
}

export async function podsOfWorkload(kind: string, workload: Workload, view: ClusterView): Promise<ListLookup<Pod>> {
  const query = { namespace: workload.metadata.namespace, labels: workload.spec?.selector?.matchLabels };
  return narrowed(await view.list('Pod', query), (pod) => isOwnedBy(pod, kind, workload));
}

export function podsOnNode(nodeName: string, view: ClusterView): Promise<ListLookup<Pod>> {
  return view.list('Pod', { fields: { 'spec.nodeName': nodeName } });
}

/** One index for each list of pods, so that a namespace's claims do not each scan all of them. */
const claimIndexes = new WeakMap<readonly Pod[], Map<string, { pod: Pod }[]>>();

/** The pods that keep a claim from being deleted. As in Kubernetes, a finished pod does and an unscheduled one does not. */
export async function podsHoldingClaim(
  name: string,
  namespace: string | undefined,
  view: ClusterView,
): Promise<ListLookup<Pod>> {
  const all = await view.list('Pod', { namespace });
  const pods = itemsIn(all);
  const uses = (pod: Pod): { pod: Pod; claim: string }[] =>
    pod.spec?.nodeName ? unique(claimNamesOf(pod)).map((claim) => ({ pod, claim })) : [];
  const index = claimIndexes.get(pods) ?? groupBy(pods.flatMap(uses), ({ claim }) => claim);
  claimIndexes.set(pods, index);
  const holders = index.get(name)?.map(({ pod }) => pod) ?? [];
  return all.state === 'found' ? found(holders) : { ...all, partial: holders };
}
