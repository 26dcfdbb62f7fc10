// Nothing is destroyed that the person did not see and name.
import { identityOf, type KubeObject } from '../kube/kinds.ts';
import { VOLUME_SNAPSHOT, VOLUME_SNAPSHOT_CONTENT } from '../kube/storage/volumes.ts';
import type { Disk, Gap, Impact, StoredSnapshot, Taken } from './types.ts';

export type Data = Pick<Impact, 'disks' | 'snapshots'>;

function namespaceOf(namespace: string | undefined): KubeObject[] {
  return namespace ? [{ kind: 'Namespace', metadata: { name: namespace } }] : [];
}

function namesOfDisk({ persistentVolume, claim }: Disk): KubeObject[] {
  return [
    { kind: 'PersistentVolume', metadata: { name: persistentVolume } },
    ...(claim ? [{ kind: 'PersistentVolumeClaim', metadata: claim }] : []),
    ...namespaceOf(claim?.namespace),
  ];
}

function namesOfSnapshot({ content, snapshot }: StoredSnapshot): KubeObject[] {
  return [
    { ...VOLUME_SNAPSHOT_CONTENT, metadata: { name: content } },
    ...(snapshot ? [{ ...VOLUME_SNAPSHOT, metadata: snapshot }] : []),
    ...namespaceOf(snapshot?.namespace),
  ];
}

/** The data that would be destroyed although the person did not name it. `named` needs only kinds and names. */
export function unnamedData({ disks, snapshots }: Data, named: readonly KubeObject[]): Data {
  const identities = new Set(named.map(identityOf));
  const isUnnamed = (names: readonly KubeObject[]): boolean => !names.some((name) => identities.has(identityOf(name)));
  return {
    disks: disks.filter((disk) => !disk.ephemeral && !disk.namespaceTerminating && isUnnamed(namesOfDisk(disk))),
    snapshots: snapshots.filter((each) => !each.namespaceTerminating && isUnnamed(namesOfSnapshot(each))),
  };
}

export function destroysData({ disks, snapshots }: Data): boolean {
  return disks.length + snapshots.length > 0;
}

/** The gaps that could hide a disk. */
export function hidingGaps({ gaps }: Pick<Impact, 'gaps'>): Gap[] {
  return gaps.filter(({ hidesDisk }) => hidesDisk);
}

function added<T>(before: readonly T[], after: readonly T[], keyOf: (item: T) => string): T[] {
  const seen = new Set(before.map(keyOf));
  return after.filter((item) => !seen.has(keyOf(item)));
}

/** What `after` has that `before` did not. An object that was made again under its old name is new. */
export function growthOf(before: Impact, after: Impact): Impact {
  const takenKey = ({ object }: Taken): string => `${identityOf(object)} ${object.metadata.uid}`;
  return {
    objects: added(before.objects, after.objects, takenKey),
    disks: added(before.disks, after.disks, ({ persistentVolume }) => persistentVolume),
    snapshots: added(before.snapshots, after.snapshots, ({ content }) => content),
    external: added(before.external, after.external, ({ via, finalizer }) => `${identityOf(via)} ${finalizer}`),
    gaps: added(before.gaps, after.gaps, (gap) => `${gap.resource}/${gap.namespace}/${gap.name} ${gap.hidesDisk}`),
  };
}

export function deletedObjects({ objects }: Impact): KubeObject[] {
  return objects.map(({ object }) => object);
}
