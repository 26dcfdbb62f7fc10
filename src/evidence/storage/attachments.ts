import { type Attachment, isTerminating, type Pod } from '../../kube/kinds.ts';
import { isActive } from '../../kube/pods/pod.ts';
import { claimNamesOf, driverOf } from '../../kube/storage/volumes.ts';
import { type ClusterView, hasFailed, itemsIn, type ListLookup, objectIn } from '../../kube/view.ts';
import { indexBy } from '../../util/collections.ts';
import { onceFor } from '../cache.ts';
import { partOf, podsOnNode } from '../pods/pods-of.ts';
import { lookUpClaims } from './storage.ts';

/** The API cannot select attachments by node or volume, so they are listed and indexed once. */
export async function attachmentsOf(
  of: 'node' | 'volume',
  name: string,
  view: ClusterView,
): Promise<ListLookup<Attachment>> {
  const list = await onceFor(view, 'attachments', () => view.list('VolumeAttachment'));
  const index = onceFor(view, 'attachment index', () =>
    indexBy(itemsIn(list), ({ spec }) => [`node ${spec?.nodeName}`, `volume ${spec?.source?.persistentVolumeName}`]),
  );
  return partOf(list, index.get(`${of} ${name}`) ?? []);
}

export function mayMount(pod: Pod): boolean {
  return isActive(pod) || isTerminating(pod);
}

/** The pods on the attachment's node that may still have its volume mounted. */
export async function podsUsingAttachment({ spec }: Attachment, view: ClusterView): Promise<Pod[]> {
  // A disk in a pod's own spec has no PV.
  if (!spec?.source?.persistentVolumeName)
    return itemsIn(await podsOnNode(spec?.nodeName ?? '', view)).filter(
      (pod) => mayMount(pod) && pod.spec?.volumes?.some((each) => driverOf(each) === spec?.attacher),
    );
  const volumeName = spec.source.persistentVolumeName;
  const volume = await view.get('PersistentVolume', volumeName);
  if (hasFailed(volume)) return [];
  const pods = itemsIn(await podsOnNode(spec.nodeName ?? '', view)).filter(mayMount);
  if (volume.state === 'found') {
    const { namespace, name = '' } = volume.value.spec?.claimRef ?? {};
    return pods.filter((pod) => pod.metadata.namespace === namespace && claimNamesOf(pod).includes(name));
  }
  // A pod keeps its mount when the PV is removed, and its PVC keeps the PV's name.
  const claims = await Promise.all(pods.map((pod) => lookUpClaims(pod, view)));
  return pods.filter((_, index) =>
    claims[index]?.some(({ claim }) => objectIn(claim)?.spec?.volumeName === volumeName),
  );
}

/** Those that no pod of their node uses. Until they go, the disks cannot be used elsewhere. */
export async function strayAmong(attachments: readonly Attachment[], view: ClusterView): Promise<Attachment[]> {
  const users = await Promise.all(attachments.map((each) => podsUsingAttachment(each, view)));
  return attachments.filter((_, index) => users[index]?.length === 0);
}
