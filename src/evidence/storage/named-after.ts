// What a provisioner or a populator made for one volume has that volume's name, or its PVC's UID, in its own name.

import { nameOf, type ObjectOf } from '../../kube/kinds.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { indexBy, unique } from '../../util/collections.ts';
import { onceFor } from '../cache.ts';

/** Each part of that length that starts where a word does. */
function partsOf(name: string, length: number): string[] {
  return unique([...name.matchAll(/[^.-]+/g)].map(({ index }) => name.slice(index, index + length)));
}

/** The kind is indexed once, so that a thousand volumes do not each scan it. */
export async function namedAfter<K extends 'Pod' | 'PersistentVolumeClaim'>(
  part: string,
  kind: K,
  namespace: string | undefined,
  view: ClusterView,
): Promise<ObjectOf<K>[]> {
  const index = await onceFor(view, `${kind} in ${namespace} by parts of ${part.length}`, async () =>
    indexBy(itemsIn(await view.list(kind, { namespace })), (each) => partsOf(nameOf(each), part.length)),
  );
  return index.get(part) ?? [];
}
