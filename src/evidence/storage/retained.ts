import { identityOf, isTerminating, type KubeObject, ofKind, type Volume } from '../../kube/kinds.ts';
import { losesDataOnRelease } from '../../kube/storage/volumes.ts';
import { type ClusterView, objectIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { mapAsync } from '../../util/concurrent.ts';

export async function retainedVolumesOf(going: readonly KubeObject[], view: ClusterView): Promise<Volume[]> {
  const names = unique(ofKind(going, 'PersistentVolumeClaim').flatMap(({ spec }) => spec?.volumeName || []));
  const lookups = await mapAsync(names, (name) => view.get('PersistentVolume', name));
  const deleted = new Set(going.map(identityOf));
  return lookups
    .flatMap((lookup) => objectIn(lookup) ?? [])
    .filter((volume) => !deleted.has(identityOf(volume)) && !isTerminating(volume) && !losesDataOnRelease(volume));
}
