// Nothing is destroyed that the person did not see and name.

import { identityOf, type KubeObject } from '../kube/kinds.ts';
import { VOLUME_SNAPSHOT, VOLUME_SNAPSHOT_CONTENT } from '../kube/storage/volumes.ts';
import type { Gap, Impact, Stored } from './types.ts';

export type Data = Pick<Impact, 'disks' | 'snapshots'>;

/** The PVC or VolumeSnapshot, if there is one, and then the PV or VolumeSnapshotContent. Only their names are set. */
export function holdersOf(data: Stored): KubeObject[] {
  const [type, metadata, boundType, name] =
    'content' in data
      ? [VOLUME_SNAPSHOT, data.snapshot, VOLUME_SNAPSHOT_CONTENT, data.content]
      : [{ kind: 'PersistentVolumeClaim' }, data.claim, { kind: 'PersistentVolume' }, data.persistentVolume];
  return [...(metadata ? [{ ...type, metadata }] : []), { ...boundType, metadata: { name } }];
}

export function storedIn({ disks, snapshots }: Data): Stored[] {
  return [...disks, ...snapshots];
}

/** The data that would be destroyed although the person did not name it. `named` needs only kinds and names. */
export function unnamedData({ disks, snapshots }: Data, named: readonly KubeObject[]): Data {
  const identities = new Set(named.map(identityOf));
  const isNamed = (object: KubeObject): boolean =>
    identities.has(identityOf(object)) || identities.has(`Namespace/${object.metadata.namespace}`);
  const isUnnamed = (data: Stored): boolean => !data.namespaceTerminating && !holdersOf(data).some(isNamed);
  return { disks: disks.filter((disk) => !disk.ephemeral && isUnnamed(disk)), snapshots: snapshots.filter(isUnnamed) };
}

export function destroysData({ disks, snapshots }: Data): boolean {
  return disks.length + snapshots.length > 0;
}

export function hidingGaps({ gaps }: Pick<Impact, 'gaps'>): Gap[] {
  return gaps.filter(({ hidesDisk }) => hidesDisk);
}

/** What `after` has that `before` did not. An object that was made again under its old name is new. */
export function growthOf(before: Impact, after: Impact): Impact {
  const added = <K extends keyof Impact>(list: K, keyOf: (item: Impact[K][number]) => string): Impact[K] => {
    const seen = new Set(before[list].map(keyOf));
    return after[list].filter((item) => !seen.has(keyOf(item))) as never;
  };
  return {
    objects: added('objects', ({ object }) => `${identityOf(object)} ${object.metadata.uid}`),
    disks: added('disks', ({ persistentVolume }) => persistentVolume),
    snapshots: added('snapshots', ({ content }) => content),
    external: added('external', ({ via, finalizer }) => `${identityOf(via)} ${finalizer}`),
    gaps: added('gaps', (gap) => `${gap.resource}/${gap.namespace}/${gap.name} ${gap.hidesDisk}`),
  };
}

export function deletedObjects({ objects }: Impact): KubeObject[] {
  return objects.map(({ object }) => object);
}
