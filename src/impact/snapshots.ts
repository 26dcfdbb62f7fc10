// From a VolumeSnapshot to its VolumeSnapshotContent, and from that to the snapshot in the storage system.
import { type CleanupObject, identityOf, kindKey, nameOf } from '../kube/kinds.ts';
import { NOT_READ } from '../kube/snapshot.ts';
import { VOLUME_SNAPSHOT, VOLUME_SNAPSHOT_CONTENT } from '../kube/storage/volumes.ts';
import { objectIn } from '../kube/view.ts';
import { isNamespaceTerminating } from './released.ts';
import type { StoredSnapshot } from './types.ts';
import type { Going, Walk } from './walk.ts';

function storedIn(content: CleanupObject | undefined): Pick<StoredSnapshot, 'driver' | 'handle' | 'certain'> {
  const certain = content?.spec?.deletionPolicy !== undefined;
  return { driver: content?.spec?.driver, handle: content?.status?.snapshotHandle, certain };
}

function takeContentOf(snapshot: CleanupObject, walk: Walk): void {
  const name = snapshot.status?.boundVolumeSnapshotContentName;
  if (!name) return;
  const lookup = walk.catalog.get(VOLUME_SNAPSHOT_CONTENT, name, undefined, 'never');
  const content: CleanupObject | undefined = objectIn(lookup);
  if (lookup === NOT_READ || (lookup.state === 'absent' && lookup.proven)) return;
  if (content?.spec?.deletionPolicy === 'Retain') return;
  const { namespace = '' } = snapshot.metadata;
  walk.snapshots.set(name, {
    content: name,
    snapshot: { namespace, name: nameOf(snapshot) },
    ...storedIn(content),
    via: snapshot,
    namespaceTerminating: isNamespaceTerminating(namespace, walk),
  });
  if (content) walk.take(content, snapshot, 'reclaim');
}

function takeStored(content: CleanupObject, walk: Walk): void {
  if (content.spec?.deletionPolicy !== 'Delete' || walk.snapshots.has(nameOf(content))) return;
  // Without its finalizer, the object goes before anything deletes the stored snapshot.
  if (walk.removedFinalizers.has(identityOf(content)) && walk.finalizersOf(content).length === 0) return;
  const { namespace, name } = content.spec.volumeSnapshotRef ?? {};
  walk.snapshots.set(nameOf(content), {
    content: nameOf(content),
    snapshot: namespace && name ? { namespace, name } : undefined,
    ...storedIn(content),
    via: content,
    namespaceTerminating: false,
  });
}

export function takeSnapshot({ object }: Going, walk: Walk): void {
  if (kindKey(object) === kindKey(VOLUME_SNAPSHOT)) takeContentOf(object, walk);
  else if (kindKey(object) === kindKey(VOLUME_SNAPSHOT_CONTENT)) takeStored(object, walk);
}
