import type { Infer } from '../../util/prune.ts';
import { MINUTE, parseTime } from '../../util/time.ts';
import {
  type Attachment,
  type Claim,
  isTerminating,
  type Pod,
  type PodSpec,
  type ResourceType,
  type Volume,
} from '../kinds.ts';
import { kubectl } from '../kubectl.ts';
import { containersOf } from '../pods/pod.ts';
import { DISK_SOURCE, PRIVATE_SOURCE, VOLUME_SOURCE } from '../schema/fields.ts';

export type VolumeSource = Infer<typeof VOLUME_SOURCE>;

export const CLAIM_PROTECTION = 'kubernetes.io/pvc-protection';
export const VOLUME_PROTECTION = 'kubernetes.io/pv-protection';

export const VOLUME_SNAPSHOT: ResourceType = {
  apiVersion: 'snapshot.storage.k8s.io/v1',
  kind: 'VolumeSnapshot',
  resource: 'volumesnapshots',
  namespaced: true,
};
export const VOLUME_SNAPSHOT_CONTENT: ResourceType = {
  ...VOLUME_SNAPSHOT,
  kind: 'VolumeSnapshotContent',
  resource: 'volumesnapshotcontents',
  namespaced: false,
};

export const NFS_PORT = 2049;

export const PROVISIONER_ANNOTATIONS = ['pv.kubernetes.io/provisioned-by', 'volume.kubernetes.io/storage-provisioner'];

export const NETWORK_TYPES = (Object.keys(VOLUME_SOURCE) as (keyof VolumeSource)[]).filter(
  (type) => type !== 'hostPath',
);

/** `nfs`, `csi`, `iscsi` and so on, for a volume whose unmount depends on something beyond the kubelet. */
export function networkTypeOf(source: VolumeSource): string | undefined {
  return NETWORK_TYPES.find((type) => source[type]);
}

export function isNfs(source: VolumeSource): boolean {
  return Boolean(source.nfs) || /^nfs\.csi\.|^efs\.csi\.|^filestore\.csi\./.test(source.csi?.driver ?? '');
}

export function nfsServerOf(source: VolumeSource): string | undefined {
  return source.nfs?.server ?? (isNfs(source) ? source.csi?.volumeAttributes?.server : undefined);
}

/** The PVCs of a pod, including those made for its ephemeral volumes. */
export function claimNamesOf(pod: Pod): string[] {
  return (pod.spec?.volumes ?? []).flatMap(({ name, persistentVolumeClaim, ephemeral }) => {
    if (persistentVolumeClaim) return [persistentVolumeClaim.claimName ?? ''];
    return ephemeral ? [`${pod.metadata.name}-${name}`] : [];
  });
}

/** The access mode that allows one node or one pod, if the PVC asks for it. */
export function singleWriterMode(claim: Pick<Claim, 'spec'>): string | undefined {
  return claim.spec?.accessModes?.find((mode) => mode === 'ReadWriteOnce' || mode === 'ReadWriteOncePod');
}

export function usesSubPath(spec: PodSpec | undefined): boolean {
  return containersOf(spec).some(({ volumeMounts }) =>
    volumeMounts?.some((mount) => mount.subPath || mount.subPathExpr),
  );
}

export type PodVolume = NonNullable<PodSpec['volumes']>[number];

const DISK_TYPES = Object.keys(DISK_SOURCE) as (keyof typeof DISK_SOURCE)[];
const PRIVATE_TYPES = Object.keys(PRIVATE_SOURCE) as (keyof typeof PRIVATE_SOURCE)[];
const SHARED_TYPES = [...NETWORK_TYPES, 'hostPath', 'persistentVolumeClaim', 'ephemeral'] as const;

/** A read-only mount does not count: the node still mounts the disk for writing, and may replay its journal. */
export function writableDiskType(volume: PodVolume): string | undefined {
  return DISK_TYPES.find((type) => volume[type] && !volume[type].readOnly);
}

/** Whether a second copy of the pod can do no harm through this volume. False for an unknown type. */
export function isHarmless(volume: PodVolume, spec: PodSpec | undefined): boolean {
  const type = SHARED_TYPES.find((each) => volume[each]);
  if (!type) return PRIVATE_TYPES.some((each) => volume[each]);
  const source = volume[type] ?? {};
  return ('readOnly' in source && source.readOnly === true) || isOnlyRead(volume.name, spec);
}

/** A volume with no mount may be a raw block device. */
export function isOnlyRead(volumeName: string | undefined, spec: PodSpec | undefined): boolean {
  const mounts = containersOf(spec).flatMap(({ volumeMounts = [] }) =>
    volumeMounts.filter(({ name }) => name === volumeName),
  );
  return mounts.length > 0 && mounts.every(({ readOnly }) => readOnly);
}

/** Whether the disk is destroyed once its PVC is gone. Recycle wipes it. */
export function losesDataOnRelease({ spec }: Volume): boolean {
  return spec?.persistentVolumeReclaimPolicy === 'Delete' || spec?.persistentVolumeReclaimPolicy === 'Recycle';
}

/** It keeps a PV until the disk is deleted, by a CSI driver or by a built-in plugin. */
export function isReclaimFinalizer(name = ''): boolean {
  return name.startsWith('external-provisioner.') || name === 'kubernetes.io/pv-controller';
}

export function retainCommand(...volumeNames: string[]): string {
  const patch = JSON.stringify({ spec: { persistentVolumeReclaimPolicy: 'Retain' } });
  return kubectl(undefined, 'patch', 'pv', ...volumeNames, '-p', patch);
}

/** A healthy driver creates, attaches, mounts or deletes a volume well within this. */
export const SLOW_STORAGE = 2 * MINUTE;

/** An attacher that is down writes no error. */
export function isAttachOverdue({ metadata, status }: Attachment, now: number): boolean {
  if (isTerminating({ metadata }) || status?.attached) return false;
  const isSlow = status?.attached === false && now - (parseTime(metadata.creationTimestamp) ?? now) > SLOW_STORAGE;
  return isSlow || Boolean(status?.attachError);
}

export function isUnbound(claim: Claim): boolean {
  return !isTerminating(claim) && (claim.status?.phase === 'Pending' || claim.status?.phase === 'Lost');
}

/** Who made a PV, or who has been asked to make one for a PVC. */
export function provisionerOf({ metadata: { annotations = {} } }: Claim | Volume): string | undefined {
  const keys = [...PROVISIONER_ANNOTATIONS, 'volume.beta.kubernetes.io/storage-provisioner'];
  return keys.map((key) => annotations[key]).find(Boolean);
}

/** The kubelet hands these built-in volume types to a CSI driver. */
const MIGRATED_TYPES = {
  awsElasticBlockStore: 'ebs.csi.aws.com',
  azureDisk: 'disk.csi.azure.com',
  azureFile: 'file.csi.azure.com',
  cinder: 'cinder.csi.openstack.org',
  gcePersistentDisk: 'pd.csi.storage.gke.io',
  portworxVolume: 'pxd.portworx.com',
  vsphereVolume: 'csi.vsphere.vmware.com',
};

/** The CSI driver that mounts the volume, on a cluster of today. */
export function driverOf(source: VolumeSource): string | undefined {
  return source.csi?.driver ?? Object.entries(MIGRATED_TYPES).find(([type]) => type in source)?.[1];
}
