import { controllerOf, isTerminating, type KubeObject, nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import { isActive } from '../../kube/pods/pod.ts';
import { claimNamesOf } from '../../kube/storage/volumes.ts';
import { type ClusterView, found, itemsIn, type ListLookup, objectIn, omitted } from '../../kube/view.ts';
import { groupBy, unique } from '../../util/collections.ts';
import { builtInKind, lookUpOwner } from './exclusivity.ts';

export function partOf<T>(list: ListLookup<T>, items: readonly T[]): ListLookup<T> {
  return list.state === 'found' ? found(items) : { ...list, partial: items };
}

export function isOwnedBy(pod: KubeObject, kind: string, workload: KubeObject): boolean {
  const owner = controllerOf(pod);
  // By name: the pod of an earlier workload of that name still holds the name, and its volumes.
  if (kind !== 'Deployment') return owner?.kind === kind && owner.name === nameOf(workload);
  // A Deployment's ReplicaSets bear its name and a hash, which saves reading them.
  return owner?.kind === 'ReplicaSet' && owner.name?.replace(/-[^-]+$/, '') === nameOf(workload);
}

export async function podsOfWorkload(kind: string, workload: Workload, view: ClusterView): Promise<ListLookup<Pod>> {
  const query = { namespace: workload.metadata.namespace, labels: workload.spec?.selector?.matchLabels };
  const all = await view.list('Pod', query);
  return partOf(
    all,
    itemsIn(all).filter((pod) => isOwnedBy(pod, kind, workload)),
  );
}

export function podsOnNode(nodeName: string, view: ClusterView): Promise<ListLookup<Pod>> {
  return view.list('Pod', { fields: { 'spec.nodeName': nodeName } });
}

/** One index for each list of pods, so that a namespace's PVCs do not each scan all of them. */
const claimIndexes = new WeakMap<readonly Pod[], Map<string, { pod: Pod }[]>>();

/** The pods that block a PVC's deletion. As in Kubernetes, a finished pod does and an unscheduled one does not. */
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
  return partOf(all, index.get(name)?.map(({ pod }) => pod) ?? []);
}

export const SELECTED_NODE = 'volume.kubernetes.io/selected-node';

/** A StatefulSet's PVC is named TEMPLATE-POD, and an ephemeral volume's is owned by its pod. */
function likelyHolderNames(claimName: string, claim: KubeObject | undefined): string[] {
  const owners = (claim?.metadata.ownerReferences ?? []).flatMap(({ kind, name }) => (kind === 'Pod' && name) || []);
  const parts = /-\d+$/.test(claimName) ? claimName.split('-') : [];
  return unique([...owners, ...parts.slice(1, -1).map((_, index) => parts.slice(index + 1).join('-'))]);
}

/**
 * Enough of a PVC's pods to show that it is in use. The API cannot select pods by PVC, so the namespace is read
 * only when no running pod is found where one is likely to be.
 */
export async function someClaimHolders(
  name: string,
  namespace: string | undefined,
  view: ClusterView,
  claim: KubeObject | undefined,
): Promise<ListLookup<Pod>> {
  const uses = (pod: Pod | undefined): pod is Pod =>
    pod !== undefined && isActive(pod) && !isTerminating(pod) && claimNamesOf(pod).includes(name);
  const named = await Promise.all(likelyHolderNames(name, claim).map((pod) => view.get('Pod', pod, namespace)));
  let partial = named.map(objectIn).filter(uses);
  const node = claim?.metadata.annotations?.[SELECTED_NODE];
  if (partial.length === 0 && node)
    partial = itemsIn(await view.list('Pod', { namespace, fields: { 'spec.nodeName': node } })).filter(uses);
  return partial.length > 0 ? { ...omitted('not needed'), partial } : podsHoldingClaim(name, namespace, view);
}

export async function workloadOf(pod: KubeObject, view: ClusterView): Promise<Workload | undefined> {
  const owner = controllerOf(pod);
  const kind = owner && builtInKind(owner);
  if (!owner || !kind || !['StatefulSet', 'Deployment', 'DaemonSet', 'ReplicaSet'].includes(kind)) return undefined;
  const workload = objectIn(await lookUpOwner(owner, pod.metadata.namespace, view));
  return workload && kind === 'ReplicaSet' && pod.kind !== kind
    ? ((await workloadOf(workload, view)) ?? workload)
    : workload;
}
