// What becomes of saved PVCs and PVs. It reads nothing.
import type { RestoreProblem } from '../../explain/restore.ts';
import { fullName, isTerminating, nameOf, readObject, type Volume } from '../../kube/kinds.ts';
import type { WholeObject } from '../../kube/schema/whole-object.ts';
import { losesDataOnRelease } from '../../kube/storage/volumes.ts';
import { BIND_COMPLETED } from './manifest.ts';

export function asVolume(object: WholeObject): Volume {
  return readObject('PersistentVolume', object);
}

export function wasBound(claim: WholeObject): boolean {
  return claim.metadata.annotations?.[BIND_COMPLETED] !== undefined;
}

/** A PV that was saved while Terminating had its finalizer removed instead, which keeps the disk. */
export function lostItsDisk(saved: WholeObject): boolean {
  const volume = asVolume(saved);
  return losesDataOnRelease(volume) && volume.spec?.claimRef?.uid !== undefined && !isTerminating(volume);
}

export function diskOf({ spec }: Volume): string | undefined {
  return spec?.csi?.volumeHandle && `${spec.csi.driver} ${spec.csi.volumeHandle}`;
}

/** `reserve`: the PV must first be reserved for the PVC's name. `reserved`: it already is. */
export function bindingOf(claim: WholeObject, volume: Volume): 'reserve' | 'reserved' | RestoreProblem {
  const { claimRef } = volume.spec ?? {};
  if (isTerminating(volume)) return { code: 'still-terminating', object: volume };
  if (!claimRef) return 'reserve';
  const holder = `${claimRef.namespace}/${claimRef.name}`;
  if (holder !== fullName(claim)) return { code: 'volume-taken', object: claim, volume: nameOf(volume), by: holder };
  if (!claimRef.uid) return 'reserved';
  return losesDataOnRelease(volume)
    ? { code: 'volume-not-retained', object: claim, volume: nameOf(volume) }
    : 'reserve';
}
