// What a controller deletes through its finalizer: an inventory, a Helm release, or an operator's PVCs.

import { identityOf, isKind, type KubeObject, nameOf, ownersOf, typeNameOf } from '../kube/kinds.ts';
import { objectIn } from '../kube/view.ts';
import { type Cleanup, cleanupOf, type InventoryEntry } from '../vendors/cleanups.ts';
import { refersTo } from './owners.ts';
import { isCustomKind, searchCluster, searchNamespace } from './search.ts';
import { claimsOfSet } from './statefulsets.ts';
import type { Going, Walk } from './walk.ts';

const LEADS_TO_DISK = /^(PersistentVolume(Claim)?|Namespace|CustomResourceDefinition|StatefulSet)$/;

function mayLeadToDisk(entry: InventoryEntry): boolean {
  return LEADS_TO_DISK.test(entry.kind) || isCustomKind(entry);
}

function takeInventory(via: KubeObject, { inventory = [], keeps }: Cleanup, walk: Walk): void {
  for (const entry of inventory) {
    const { namespace } = entry;
    // If the object cannot be read but owns a PVC, the walk up from that PVC meets it.
    if (namespace) searchNamespace(namespace, 'unless-forbidden', walk);
    const hides = mayLeadToDisk(entry) || !namespace ? 'always' : 'never';
    const object = objectIn(walk.find(entry, namespace, hides));
    if (object && !keeps?.(object)) walk.take(object, via, 'cleanup', 'background');
  }
}

function takeRelease(via: KubeObject, { release, keeps }: Cleanup, walk: Walk): void {
  if (!release) return;
  if (release.namespace) searchNamespace(release.namespace, 'always', walk);
  // A chart may put objects in any namespace, and may have a Namespace of its own.
  searchCluster('unless-forbidden', walk);
  walk.list('Namespace', {}, 'unless-forbidden');
  walk.list('CustomResourceDefinition', {}, 'unless-forbidden');
  walk.watch(`release ${release.key}`, (object) => keeps?.(object) || walk.take(object, via, 'cleanup', 'background'));
}

function takeClaims(via: KubeObject, { claims }: Cleanup, walk: Walk): void {
  if (!claims) return;
  const { namespace } = via.metadata;
  const ofOwnSets = walk
    .list('StatefulSet', { namespace }, 'never')
    .filter((set) => ownersOf(set).some((reference) => refersTo(set, reference, via)))
    .flatMap((set) => claimsOfSet(set, walk))
    .filter(({ metadata }) => !metadata.labels?.['app.kubernetes.io/component']);
  const selected = walk.list('PersistentVolumeClaim', { namespace }, 'always').filter(claims);
  for (const claim of [...selected, ...ofOwnSets]) walk.take(claim, via, 'cleanup');
}

function noteRemote(object: KubeObject, { inventory }: Cleanup, walk: Walk): void {
  walk.addGap({
    resource: typeNameOf(object),
    namespace: object.metadata.namespace,
    name: nameOf(object),
    code: 'other-cluster',
    reason: 'it deletes objects in another cluster',
    hidesDisk: inventory?.some(mayLeadToDisk) ?? true,
  });
}

/** No propagation policy stops a finalizer. */
export function takeCleanedUp({ object }: Going, walk: Walk): void {
  if (isKind(object, 'Pod')) return;
  for (const finalizer of walk.finalizersOf(object)) {
    const cleanup = cleanupOf(object, finalizer);
    if (!cleanup) continue;
    if (cleanup.external)
      walk.external.set(`${identityOf(object)} ${finalizer}`, { via: object, finalizer, what: cleanup.external });
    if (cleanup.remote) noteRemote(object, cleanup, walk);
    else for (const take of [takeInventory, takeRelease, takeClaims]) take(object, cleanup, walk);
  }
}
