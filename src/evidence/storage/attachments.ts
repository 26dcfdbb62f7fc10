import { type Attachment, isTerminating, type Pod } from '../../kube/kinds.ts';
import { isActive } from '../../kube/pods/pod.ts';
import { claimNamesOf, driverOf } from '../../kube/storage/volumes.ts';
import { type ClusterView, itemsIn, type ListLookup, objectIn } from '../../kube/view.ts';
import { indexBy } from '../../util/collections.ts';
import { onceFor } from '../cache.ts';
import { partOf, podsOnNode } from '../pods/pods-of.ts';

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

/** The pods on the attachment's node that may still have its volume mounted. */
export async function podsUsingAttachment({ spec }: Attachment, view: ClusterView): Promise<Pod[]> {
  const mayMount = (pod: Pod): boolean => isActive(pod) || isTerminating(pod);
  // A disk in a pod's own spec has no PV.
  if (!spec?.source?.persistentVolumeName)
    return itemsIn(await podsOnNode(spec?.nodeName ?? '', view)).filter(
      (pod) => mayMount(pod) && pod.spec?.volumes?.some((each) => driverOf(each) === spec?.attacher),
    );
  const volume = objectIn(await view.get('PersistentVolume', spec.source.persistentVolumeName));
  const { namespace, name = '' } = volume?.spec?.claimRef ?? {};
  const pods = volume ? itemsIn(await podsOnNode(spec?.nodeName ?? '', view)) : [];
  return pods.filter(
    (pod) => pod.metadata.namespace === namespace && claimNamesOf(pod).includes(name) && mayMount(pod),
  );
}

/** Those that no pod of their node uses. Until they go, the disks cannot be used elsewhere. */
export async function strayAmong(attachments: readonly Attachment[], view: ClusterView): Promise<Attachment[]> {
  const users = await Promise.all(attachments.map((each) => podsUsingAttachment(each, view)));
  return attachments.filter((_, index) => users[index]?.length === 0);
}
