// What `why`, `dump` and `audit` look at when they are given no name. An undefined namespace is all of them.

import { knownTypes } from '../../evidence/objects/references.ts';
import {
  identityOf,
  isTerminating,
  type KubeObject,
  kindKey,
  type LabelSelector,
  nameOf,
  type ResourceType,
} from '../../kube/kinds.ts';
import { mustBeEmptied } from '../../kube/nodes/eviction.ts';
import { leaseState, NODE_LEASES } from '../../kube/nodes/node.ts';
import { selects } from '../../kube/selector.ts';
import { claimNamesOf } from '../../kube/storage/volumes.ts';
import { type ClusterView, itemsIn, type ListLookup, objectsIn } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { mapAsync } from '../../util/concurrent.ts';
import { UserError } from '../../util/errors.ts';

interface Survey {
  readonly objects: readonly KubeObject[];
}

export function listed<T>(list: ListLookup<T>, resource: string, namespace: string | undefined): readonly T[] {
  if (list.state === 'found') return list.value;
  if (list.code === 'omitted')
    throw new UserError(`the file has no ${resource}. Name an object as TYPE/NAME, or add --all-kinds.`);
  const hint = !namespace && list.code === 'forbidden' ? ' Try one namespace, with -n.' : '';
  throw new UserError(
    `cannot list the ${resource} in ${namespace ? `namespace ${namespace}` : 'all namespaces'}: ${list.reason}.${hint}`,
  );
}

export async function selected(
  type: ResourceType,
  selector: LabelSelector,
  namespace: string | undefined,
  view: ClusterView,
): Promise<KubeObject[]> {
  const equalities = (selector.matchExpressions ?? []).filter(
    ({ operator, values }) => operator === 'In' && values?.length === 1,
  );
  const labels = Object.fromEntries(equalities.map(({ key, values }) => [key, values?.[0]]));
  const list = await view.list(type, { namespace: type.namespaced ? namespace : undefined, labels });
  return listed(list, type.resource, namespace).filter(({ metadata }) => selects(selector, metadata.labels));
}

/** The namespaces, PVCs, PVs and nodes that may be stuck. In one namespace, only it and its PVCs. */
export async function coreSuspects(namespace: string | undefined, view: ClusterView): Promise<KubeObject[]> {
  const claims = itemsIn(await view.list('PersistentVolumeClaim', { namespace, terminating: true }));
  if (namespace) return [...objectsIn(await view.get('Namespace', namespace)).filter(isTerminating), ...claims];
  const [namespaces, volumes, nodes, leases] = await Promise.all([
    view.list('Namespace', { terminating: true }),
    view.list('PersistentVolume', { terminating: true }),
    view.list('Node'),
    view.list('Lease', { namespace: NODE_LEASES }),
  ]);
  // A dead node shows Ready until the node controller notices. Its Lease lapses first.
  const readAt = (leases.state === 'found' && leases.at) || view.now();
  const lapsed = itemsIn(leases).filter((lease) => leaseState(lease, readAt) === 'lapsed');
  const unreachable = new Set(lapsed.map(nameOf));
  const leaving = itemsIn(nodes).filter((node) => mustBeEmptied(node) || unreachable.has(nameOf(node)));
  return [...itemsIn(namespaces), ...claims, ...itemsIn(volumes), ...leaving];
}

/** Everything that is being deleted, nodes that pods must leave, and pods that wait for a volume. */
export async function allSuspects(namespace: string | undefined, view: ClusterView): Promise<Survey> {
  const types = (await knownTypes(view)).filter(
    (type) =>
      (type.namespaced || !namespace) &&
      !/^(Event|EndpointSlice|APIResource|\w+\.metrics\.k8s\.io)$/.test(kindKey(type)),
  );
  const [core, pending, lists] = await Promise.all([
    coreSuspects(namespace, view),
    view.list('Pod', { namespace, fields: { 'status.phase': 'Pending' } }),
    mapAsync(types, (type) => view.list(type, { namespace, terminating: true })),
  ]);
  const waiting = itemsIn(pending).filter((pod) => claimNamesOf(pod).length > 0);
  return { objects: uniqueBy([...core, ...lists.flatMap(itemsIn), ...waiting], identityOf) };
}
