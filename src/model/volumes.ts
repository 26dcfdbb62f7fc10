import type { Claim, Pod, PodSpec } from './kinds.ts';
import { containersOf } from './pod.ts';
import type { Infer } from './shape.ts';
import { VOLUME_SOURCE } from './shapes.ts';

export type VolumeSource = Infer<typeof VOLUME_SOURCE>;

export const CLAIM_PROTECTION = 'kubernetes.io/pvc-protection';
export const VOLUME_PROTECTION = 'kubernetes.io/pv-protection';

const NETWORK_TYPES = (Object.keys(VOLUME_SOURCE) as (keyof VolumeSource)[]).filter((type) => type !== 'hostPath');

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

/** The claims that a pod holds, including those made for its ephemeral volumes. */
export function claimNamesOf(pod: Pod): string[] {
  return (pod.spec?.volumes ?? []).flatMap(({ name, persistentVolumeClaim, ephemeral }) => {
    if (persistentVolumeClaim) return [persistentVolumeClaim.claimName ?? ''];
    return ephemeral ? [`${pod.metadata.name}-${name}`] : [];
  });
}

/** The access mode that allows one node or one pod, if the claim asks for it. */
export function singleWriterMode(claim: Pick<Claim, 'spec'>): string | undefined {
  return claim.spec?.accessModes?.find((mode) => mode === 'ReadWriteOnce' || mode === 'ReadWriteOncePod');
}

export function usesSubPath(spec: PodSpec | undefined): boolean {
  return containersOf(spec).some(({ volumeMounts }) =>
    volumeMounts?.some((mount) => mount.subPath || mount.subPathExpr),
  );
}
