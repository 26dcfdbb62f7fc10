// What lies behind a storage driver: its servers that run in the cluster, and its own objects for a volume.

import { type CustomObject, type Node, nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import { runningContainers } from '../../kube/pods/pod.ts';
import { targetNodeOf, unschedulableOf } from '../../kube/pods/scheduling.ts';
import { unmetPlacement } from '../../kube/selector.ts';
import { isNfs, type VolumeSource } from '../../kube/storage/volumes.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { groupBy } from '../../util/collections.ts';
import { onceFor } from '../cache.ts';
import { familyOf, knownTypes } from '../objects/references.ts';
import type { Placement } from '../pods/placement.ts';
import { projectWordsIn } from './node-plugin.ts';

/**
 * The unschedulable pods of the storage that serves these volumes, known by a word of its driver or its server.
 * `node` is cordoned. A built-in NFS volume has only an address, so it counts only as a PV,
 * and once `user` has exited.
 */
export async function gatherStoragePods(
  sources: readonly VolumeSource[],
  node: Node,
  user: Pod,
  view: ClusterView,
): Promise<Placement[]> {
  const hasExited = runningContainers(user).length === 0;
  const words = sources.filter((source) => source.csi || (hasExited && 'claimRef' in source)).flatMap(storageWordsOf);
  if (words.length === 0) return [];
  return itemsIn(await view.list('Pod', { fields: { 'spec.nodeName': '' } })).flatMap((pod) => {
    const problem = unschedulableOf(pod);
    if (!problem || targetNodeOf(pod) || !projectWordsIn(nameOf(pod)).some((word) => words.includes(word))) return [];
    const fits = problem.reasons.includes('cordon') && !unmetPlacement(pod.spec ?? {}, node);
    return { ...problem, pod, cordoned: fits ? [nameOf(node)] : [], rivals: [] };
  });
}

/** A cloud's disks have no server in the cluster, whatever else bears the cloud's name. */
const CLOUD_WORDS = /^(aws|ebs|efs|azure|gke|pd|disk|file|vsphere|vmware|openstack|cinder|secrets|store|hetzner)$/;

/** The words that the pods of a volume's storage system are likely to have in their names. */
export function storageWordsOf(source: VolumeSource): string[] {
  const words = projectWordsIn(source.csi?.driver).slice(0, 3);
  return [...words.filter((word) => !CLOUD_WORDS.test(word)), ...(isNfs(source) ? ['nfs'] : [])];
}

/** A driver that keeps its own record of a volume names it after the PV, in an API group of its own project. */
export async function gatherDriverObjects(
  driver: string,
  volumeName: string,
  view: ClusterView,
): Promise<CustomObject[]> {
  const project = familyOf(`${driver}/`);
  const byName = await onceFor(view, `volumes of ${project}`, async () => {
    const types = (await knownTypes(view)).filter(
      ({ apiVersion, kind }) => familyOf(apiVersion) === project && /Volume(Attachment)?$/.test(kind),
    );
    return groupBy((await Promise.all(types.map((type) => view.list(type)))).flatMap(itemsIn), nameOf);
  });
  return byName.get(volumeName) ?? [];
}

const PROVIDER = /virtual-(kubelet|node)|aci-connector/;

/** The workload that plays the kubelet of a virtual node, if it runs in this cluster. */
export async function lookUpProvider(nodeName: string, view: ClusterView): Promise<Workload | undefined> {
  const lists = await Promise.all([view.list('Deployment'), view.list('StatefulSet')]);
  const all = lists.flatMap((list) => itemsIn<Workload>(list));
  const providers = all.filter((each) => PROVIDER.test(`${nameOf(each)} ${each.repositories}`));
  const isNamed = (each: Workload): boolean => nameOf(each).includes(nodeName) || nodeName.includes(nameOf(each));
  return (
    providers.find(isNamed) ??
    (providers.length === 1
      ? providers[0]
      : all.find((each) => [nameOf(each), each.metadata.namespace].includes(nodeName)))
  );
}
