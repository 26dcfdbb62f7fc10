// A cluster or a tenant, and the namespace that its controller keeps for it.

import { groupOf, isTerminating, type KubeObject, nameOf } from '../../kube/kinds.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { groupBy } from '../../util/collections.ts';
import { MINUTE, parseTime } from '../../util/time.ts';
import { onceFor } from '../cache.ts';
import { distinctiveWordsIn, isBuiltInGroup, wordsIn } from '../controllers/clues.ts';
import { contentOf, type ObjectIndex } from '../objects/nearby.ts';
import { peersOf } from './peers.ts';
import { isUnready } from './upstream.ts';

/** The cluster for which an object's namespace is kept. Its agent, and not the hub, finalizes many of those objects. */
export interface MemberCluster {
  /** Undefined if it was not found. */
  readonly object: KubeObject | undefined;
}

const TOGETHER = 2 * MINUTE;

function lastWordOf(name: string): string {
  return name.slice(name.lastIndexOf('-') + 1);
}

/** A name such as `prod` ends many namespaces, so what comes before it must be the tenant's own too. */
function isKeptFor(namespace: string, tenant: KubeObject): boolean {
  const { namespace: home = '' } = tenant.metadata;
  if (namespace === home || !`-${namespace}`.endsWith(`-${nameOf(tenant)}`)) return false;
  const prefix = namespace.slice(0, -nameOf(tenant).length);
  const kind = `${tenant.kind}`.replace(/(?<=[a-z])(?=[A-Z])/g, ' ');
  const own = [...wordsIn(kind), ...distinctiveWordsIn(groupOf(tenant.apiVersion ?? ''))];
  return prefix === `${home}-` || (prefix === '' ? !home : wordsIn(prefix).some((word) => own.includes(word)));
}

/** What its controller has deleted for a tenant: its namespace, or else what is Terminating there. */
export async function deletedFor(tenant: KubeObject, view: ClusterView): Promise<KubeObject[]> {
  const { apiVersion = '', kind = '', metadata } = tenant;
  if (isBuiltInGroup(groupOf(apiVersion))) return [];
  const deletedAt = (each: KubeObject): number => parseTime(each.metadata.deletionTimestamp) ?? 0;
  const isNoOlder = (each: KubeObject): boolean => deletedAt(each) >= deletedAt(tenant);
  const namespaces = await onceFor(view, 'namespaces', async () =>
    groupBy(itemsIn(await view.list('Namespace')), (each) => lastWordOf(nameOf(each))),
  );
  const alike = namespaces.get(lastWordOf(nameOf(tenant))) ?? [];
  // Whatever the kind, a namespace of that very name that was deleted with it is its own.
  const namesake = alike.find(
    (each) =>
      nameOf(each) === nameOf(tenant) &&
      nameOf(each) !== metadata.namespace &&
      Math.abs(deletedAt(each) - deletedAt(tenant)) < TOGETHER,
  );
  if (namesake || !/cluster|tenant|project|workspace/i.test(kind)) return namesake ? [namesake] : [];
  const namespace = alike.find((each) => isKeptFor(nameOf(each), tenant));
  if (!namespace || isTerminating(namespace)) return namespace && isNoOlder(namespace) ? [namespace] : [];
  const content = (await contentOf(nameOf(namespace), view)).terminating.filter(isNoOlder);
  // A dependent is reached through its owner.
  const uids = new Set(content.map(({ metadata }) => metadata.uid));
  return content.filter(({ metadata }) => !metadata.ownerReferences?.some(({ uid }) => uids.has(uid)));
}

/** Set only if that cluster is being deleted, is not ready, or was not found. */
export function memberClusterOf(
  object: KubeObject,
  around: readonly ObjectIndex[],
  isInClosedNamespace: boolean,
): MemberCluster | undefined {
  const clusters = around.flatMap((index) => index.clusters);
  const clusterOf = ({ metadata }: KubeObject): KubeObject | undefined =>
    metadata.namespace ? clusters.find((each) => isKeptFor(`${metadata.namespace}`, each)) : undefined;
  const own = clusterOf(object);
  if (own) return isTerminating(own) || isUnready(own) ? { object: own } : undefined;
  return isInClosedNamespace && peersOf(object, around).some(clusterOf) ? { object: undefined } : undefined;
}
