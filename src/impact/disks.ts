// From a PVC to its PV, and from a PV to its disk.
import { type Claim, controllerOf, identityOf, isKind, nameOf, type Volume } from '../kube/kinds.ts';
import { NOT_READ } from '../kube/snapshot.ts';
import { losesDataOnRelease, networkTypeOf } from '../kube/storage/volumes.ts';
import { objectIn } from '../kube/view.ts';
import { isNamespaceTerminating } from './released.ts';
import type { Disk } from './types.ts';
import type { Going, Walk } from './walk.ts';

/** Without its finalizer, the PV goes before anything deletes the disk. */
const DELETES_DISK = /^(external-provisioner\.|kubernetes\.io\/pv-controller$)/;

function sourceOf(volume: Volume | undefined): Pick<Disk, 'driver' | 'handle'> {
  const spec = volume?.spec ?? {};
  const path = spec.local?.path ?? spec.hostPath?.path;
  const inTree = spec.awsElasticBlockStore?.volumeID ?? spec.gcePersistentDisk?.pdName ?? spec.azureDisk?.diskName;
  return {
    driver: spec.csi?.driver ?? networkTypeOf(spec) ?? (spec.local ? 'local' : spec.hostPath && 'hostPath'),
    handle: spec.csi?.volumeHandle ?? inTree ?? path,
  };
}

/** A pod also owns the PVCs that a StatefulSet hands it on a scale-down, so only its spec can tell. */
function isEphemeral(claim: Claim, walk: Walk): boolean {
  const { kind, name = '' } = controllerOf(claim) ?? {};
  const pod = kind === 'Pod' ? objectIn(walk.catalog.get('Pod', name, claim.metadata.namespace, 'never')) : undefined;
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
  const lookup = walk.catalog.get('PersistentVolume', persistentVolume, undefined, 'never');
  if (lookup === NOT_READ || (lookup.state === 'absent' && lookup.proven)) return;
  const volume = objectIn(lookup);
  const policy = volume?.spec?.persistentVolumeReclaimPolicy;
  if (volume && (isBoundToAnother(volume, claim) || (policy && !losesDataOnRelease(volume)))) return;
  const { namespace = '' } = claim.metadata;
  walk.disks.set(persistentVolume, {
    persistentVolume,
    claim: { namespace, name: nameOf(claim) },
    ...sourceOf(volume),
    via: claim,
    certain: policy !== undefined,
    ephemeral: isEphemeral(claim, walk),
    namespaceTerminating: isNamespaceTerminating(namespace, walk),
  });
  // Recycle wipes the disk and keeps the PV.
  if (volume && policy === 'Delete') walk.take(volume, claim, 'reclaim');
}

function takeDiskOf(volume: Volume, walk: Walk): void {
  const removed = walk.removedFinalizers.get(identityOf(volume)) ?? [];
  if (!losesDataOnRelease(volume) || walk.disks.has(nameOf(volume))) return;
  if (removed.some((finalizer) => DELETES_DISK.test(finalizer))) return;
  const { namespace, name } = volume.spec?.claimRef ?? {};
  walk.disks.set(nameOf(volume), {
    persistentVolume: nameOf(volume),
    claim: namespace && name ? { namespace, name } : undefined,
    ...sourceOf(volume),
    via: volume,
    certain: true,
    ephemeral: false,
    namespaceTerminating: false,
  });
}

export function takeDisk({ object }: Going, walk: Walk): void {
  if (isKind(object, 'PersistentVolumeClaim')) takeVolumeOf(object, walk);
  else if (isKind(object, 'PersistentVolume')) takeDiskOf(object, walk);
}
