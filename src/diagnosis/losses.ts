// A blocked deletion may be all that keeps a disk. This decides which losses an answer warns of.

import type { Loss } from '../evidence/impact/losses.ts';
import type { Data } from '../impact/consent.ts';
import type { Action } from '../impact/types.ts';
import { identityOf, isKind, isTerminating, type KubeObject } from '../kube/kinds.ts';
import { claimNamesOf, losesDataOnRelease } from '../kube/storage/volumes.ts';
import { unique, uniqueBy } from '../util/collections.ts';

/** Any repair lets a Terminating object go. A fence removes the pods of its node, as the Node's deletion would. */
export function releaseOf(object: KubeObject, offersFence: boolean, offersRepair: boolean): Action | undefined {
  // Nobody has to delete a PV whose PVC is gone: once the fault is repaired, its reclaim policy does.
  if (isKind(object, 'PersistentVolume') && offersRepair && losesDataOnRelease(object))
    return { type: 'delete', object };
  if (isKind(object, 'Pod'))
    return isTerminating(object) || claimNamesOf(object).length > 0 ? { type: 'remove-pod', object } : undefined;
  return isTerminating(object) || (offersFence && isKind(object, 'Node')) ? { type: 'delete', object } : undefined;
}

export function lossOnRelease(object: KubeObject, { disks, snapshots, gaps }: Loss, offersFence: boolean): Loss {
  // Whoever deleted the object asked for its cleanup outside the cluster.
  if (isTerminating(object) || offersFence || isKind(object, 'PersistentVolume'))
    return { disks, snapshots, external: [], gaps };
  // Nothing ends this pod yet, but it may be all that keeps a PVC that was deleted.
  return {
    disks: disks.filter(({ via }) => isTerminating(via)),
    snapshots: [],
    external: [],
    gaps: gaps.filter(({ name, code, hidesDisk }) => hidesDisk && name !== undefined && code !== 'omitted'),
  };
}

export function mergeData(all: readonly Data[]): Data {
  return {
    disks: uniqueBy(
      all.flatMap(({ disks }) => disks),
      ({ persistentVolume }) => persistentVolume,
    ),
    snapshots: uniqueBy(
      all.flatMap(({ snapshots }) => snapshots),
      ({ content }) => content,
    ),
  };
}

export function mergeLosses(losses: readonly Loss[]): Loss {
  const external = uniqueBy(
    losses.flatMap((loss) => loss.external),
    ({ via, finalizer }) => `${identityOf(via)} ${finalizer}`,
  );
  return { ...mergeData(losses), external, gaps: unique(losses.flatMap(({ gaps }) => gaps)) };
}

/** An object that only waits for others does not repeat their warnings. */
export function withoutRepeats(loss: Loss, told: Data): Loss {
  const volumes = new Set(told.disks.map(({ persistentVolume }) => persistentVolume));
  const contents = new Set(told.snapshots.map(({ content }) => content));
  return {
    disks: loss.disks.filter(({ persistentVolume }) => !volumes.has(persistentVolume)),
    snapshots: loss.snapshots.filter(({ content }) => !contents.has(content)),
    external: loss.external,
    gaps: loss.gaps.filter(({ code }) => code !== 'omitted'),
  };
}
