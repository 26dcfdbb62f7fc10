import pMap from 'p-map';
import { identityOf, isTerminating, type KubeObject, ofKind, type Volume } from '../../kube/kinds.ts';
import { losesDataOnRelease } from '../../kube/storage/volumes.ts';
import { type ClusterView, objectIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';

export async function retainedVolumesOf(going: readonly KubeObject[], view: ClusterView): Promise<Volume[]> {
  const names = unique(ofKind(going, 'PersistentVolumeClaim').flatMap(({ spec }) => spec?.volumeName || []));
  const lookups = await pMap(names, (name) => view.get('PersistentVolume', name), { concurrency: 8 });
  const deleted = new Set(going.map(identityOf));
  return lookups
    .flatMap((lookup) => objectIn(lookup) ?? [])
    .filter((volume) => !deleted.has(identityOf(volume)) && !isTerminating(volume) && !losesDataOnRelease(volume));
}
