import type { Impact } from '../impact/types.ts';
import type { KubeObject } from '../kube/kinds.ts';

export function objectJson({ apiVersion, kind, metadata: { namespace, name, uid } }: KubeObject): object {
  return { apiVersion, kind, namespace, name, uid };
}

function uidOf(object: KubeObject | undefined): string | undefined {
  return object?.metadata.uid;
}

/** Fields are listed one by one because programs depend on them. */
export function impactJson({ objects, disks, snapshots, external, gaps }: Impact): object {
  return {
    objects: objects.map(({ object, via }) => ({ ...objectJson(object), via: uidOf(via) })),
    disks: disks.map(({ persistentVolume, claim, driver, handle, via, certain, ephemeral }) => {
      return { persistentVolume, claim, driver, handle, via: uidOf(via), certain, ephemeral };
    }),
    snapshots: snapshots.map(({ content, snapshot, driver, handle, via, certain }) => {
      return { content, snapshot, driver, handle, via: uidOf(via), certain };
    }),
    external: external.map(({ what, finalizer, via }) => ({ what, finalizer, via: uidOf(via) })),
    gaps: gaps.map(({ resource, namespace, name, code, reason, hidesDisk }) => {
      return { resource, namespace, name, code, reason, hidesDisk };
    }),
  };
}
