import { type Attachment, isTerminating, type Pod } from '../../kube/kinds.ts';
import { isActive } from '../../kube/pods/pod.ts';
import { claimNamesOf } from '../../kube/storage/volumes.ts';
import { type ClusterView, found, itemsIn, type ListLookup, objectIn } from '../../kube/view.ts';
import { indexBy } from '../../util/collections.ts';
import { onceFor } from '../cache.ts';
import { podsOnNode } from '../pods/pods-of.ts';

/** The API cannot select attachments by node or volume, so they are listed once. */
function indexed(view: ClusterView): Promise<{ list: ListLookup<Attachment>; by: Map<string, Attachment[]> }> {
  return onceFor(view, 'attachments', async () => {
    const list = await view.list('VolumeAttachment');
    return {
      list,
      by: indexBy(itemsIn(list), ({ spec }) => [
        `node ${spec?.nodeName}`,
        `volume ${spec?.source?.persistentVolumeName}`,
      ]),
    };
  });
}

export async function attachmentsOf(
  of: 'node' | 'volume',
  name: string,
  view: ClusterView,
): Promise<ListLookup<Attachment>> {
  const { list, by } = await indexed(view);
  const matches = by.get(`${of} ${name}`) ?? [];
  return list.state === 'found' ? found(matches) : { ...list, partial: matches };
}

/** The pods on the attachment's node that may still have its volume mounted. */
export async function podsUsingAttachment({ spec }: Attachment, view: ClusterView): Promise<Pod[]> {
  const volume = objectIn(await view.get('PersistentVolume', spec?.source?.persistentVolumeName ?? ''));
  const { namespace, name = '' } = volume?.spec?.claimRef ?? {};
  const pods = volume ? itemsIn(await podsOnNode(spec?.nodeName ?? '', view)) : [];
  return pods.filter(
    (pod) =>
      pod.metadata.namespace === namespace && claimNamesOf(pod).includes(name) && (isActive(pod) || isTerminating(pod)),
  );
}

/** Those that no pod of their node uses. Until they go, the disks cannot be used elsewhere. */
export async function strayAmong(attachments: readonly Attachment[], view: ClusterView): Promise<Attachment[]> {
  const users = await Promise.all(attachments.map((each) => podsUsingAttachment(each, view)));
  return attachments.filter((_, index) => users[index]?.length === 0);
}
