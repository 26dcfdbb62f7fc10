// From a PVC to its PV and disk, and from a VolumeSnapshot to its VolumeSnapshotContent and stored snapshot.

import {
  type Claim,
  type CleanupObject,
  controllerOf,
  identityOf,
  isKind,
  type KubeObject,
  kindKey,
  type Metadata,
  nameOf,
  type Volume,
} from '../kube/kinds.ts';
import {
  losesDataOnRelease,
  networkTypeOf,
  VOLUME_SNAPSHOT,
  VOLUME_SNAPSHOT_CONTENT,
} from '../kube/storage/volumes.ts';
import { objectIn } from '../kube/view.ts';
import { NOT_READ } from './catalog.ts';
import { isNamespaceTerminating } from './released.ts';
import type { NamespacedName } from './types.ts';
import type { Going, Walk } from './walk.ts';

/** Without its finalizer, the PV goes before anything deletes the disk. */
const DELETES_DISK = /^(external-provisioner\.|kubernetes\.io\/pv-controller$)/;

function namespacedName({
  namespace = '',
  name,
}: Pick<Metadata, 'namespace' | 'name'> = {}): NamespacedName | undefined {
  return name ? { namespace, name } : undefined;
}

/** `via` is the PVC, or else the PV itself. */
function addDisk(name: string, volume: Volume | undefined, via: KubeObject, walk: Walk): void {
  const spec = volume?.spec ?? {};
  const path = spec.local?.path ?? spec.hostPath?.path;
  const inTree = spec.awsElasticBlockStore?.volumeID ?? spec.gcePersistentDisk?.pdName ?? spec.azureDisk?.diskName;
  walk.disks.set(name, {
    persistentVolume: name,
    claim: namespacedName(via === volume ? spec.claimRef : via.metadata),
    driver: spec.csi?.driver ?? networkTypeOf(spec) ?? (spec.local ? 'local' : spec.hostPath && 'hostPath'),
    handle: spec.csi?.volumeHandle ?? inTree ?? path,
    via,
    certain: spec.persistentVolumeReclaimPolicy !== undefined,
    ephemeral: via !== volume && isEphemeral(via, walk),
    namespaceTerminating: isNamespaceTerminating(via.metadata.namespace, walk),
  });
}

/** A pod also owns the PVCs that a StatefulSet hands it on a scale-down, so only its spec can tell. */
function isEphemeral(claim: KubeObject, walk: Walk): boolean {
  const { kind, name = '' } = controllerOf(claim) ?? {};
  const pod = kind === 'Pod' ? objectIn(walk.get('Pod', name, claim.metadata.namespace, 'never')) : undefined;
  return Boolean(pod?.spec?.volumes?.some((volume) => volume.ephemeral && `${name}-${volume.name}` === nameOf(claim)));
}

function isBoundToAnother({ spec }: Volume, claim: Claim): boolean {
  const { namespace, name, uid } = spec?.claimRef ?? {};
  if (uid && claim.metadata.uid) return uid !== claim.metadata.uid;
  return Boolean(name) && (name !== nameOf(claim) || namespace !== claim.metadata.namespace);
}

/** A PV that could not be read may be one that is destroyed. */
function takeVolumeOf(claim: Claim, walk: Walk): void {
  const persistentVolume = claim.spec?.volumeName;
  if (!persistentVolume) return;
  const lookup = walk.get('PersistentVolume', persistentVolume, undefined, 'never');
  if (lookup === NOT_READ || (lookup.state === 'absent' && lookup.proven)) return;
  const volume = objectIn(lookup);
  const policy = volume?.spec?.persistentVolumeReclaimPolicy;
  if (volume && (isBoundToAnother(volume, claim) || (policy && !losesDataOnRelease(volume)))) return;
  addDisk(persistentVolume, volume, claim, walk);
  // Recycle wipes the disk and keeps the PV.
  if (volume && policy === 'Delete') walk.take(volume, claim, 'reclaim');
}

function takeDiskOf(volume: Volume, walk: Walk): void {
  const removed = walk.removedFinalizers.get(identityOf(volume)) ?? [];
  if (!losesDataOnRelease(volume) || walk.disks.has(nameOf(volume))) return;
  if (!removed.some((finalizer) => DELETES_DISK.test(finalizer))) addDisk(nameOf(volume), volume, volume, walk);
}

function addSnapshot(name: string, content: CleanupObject | undefined, via: CleanupObject, walk: Walk): void {
  walk.snapshots.set(name, {
    content: name,
    snapshot: namespacedName(via === content ? content.spec?.volumeSnapshotRef : via.metadata),
    driver: content?.spec?.driver,
    handle: content?.status?.snapshotHandle,
    via,
    certain: content?.spec?.deletionPolicy !== undefined,
    namespaceTerminating: isNamespaceTerminating(via.metadata.namespace, walk),
  });
}

function takeContentOf(snapshot: CleanupObject, walk: Walk): void {
  const name = snapshot.status?.boundVolumeSnapshotContentName;
  if (!name) return;
  const lookup = walk.get(VOLUME_SNAPSHOT_CONTENT, name, undefined, 'never');
  const content: CleanupObject | undefined = objectIn(lookup);
  if (lookup === NOT_READ || (lookup.state === 'absent' && lookup.proven)) return;
  if (content?.spec?.deletionPolicy === 'Retain') return;
  addSnapshot(name, content, snapshot, walk);
  if (content) walk.take(content, snapshot, 'reclaim');
}

function takeStored(content: CleanupObject, walk: Walk): void {
  if (content.spec?.deletionPolicy !== 'Delete' || walk.snapshots.has(nameOf(content))) return;
  // Without its finalizer, the object goes before anything deletes the stored snapshot.
  if (walk.removedFinalizers.has(identityOf(content)) && walk.finalizersOf(content).length === 0) return;
  addSnapshot(nameOf(content), content, content, walk);
}

export function takeStoredData({ object }: Going, walk: Walk): void {
  if (isKind(object, 'PersistentVolumeClaim')) takeVolumeOf(object, walk);
  else if (isKind(object, 'PersistentVolume')) takeDiskOf(object, walk);
  else if (kindKey(object) === kindKey(VOLUME_SNAPSHOT)) takeContentOf(object, walk);
  else if (kindKey(object) === kindKey(VOLUME_SNAPSHOT_CONTENT)) takeStored(object, walk);
}
