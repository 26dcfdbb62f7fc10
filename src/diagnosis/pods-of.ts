import { controllerOf, type KubeObject, nameOf, type Pod, type Workload } from '../model/kinds.ts';
import { type ClusterView, found, type ListLookup } from '../model/view.ts';
import { holdsClaim } from './storage.ts';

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

export async function podsHoldingClaim(
  name: string,
  namespace: string | undefined,
  view: ClusterView,
): Promise<ListLookup<Pod>> {
  return narrowed(await view.list('Pod', { namespace }), (pod) => holdsClaim(pod, name));
}
