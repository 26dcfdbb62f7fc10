import type { Impact } from '../impact/types.ts';
import type { KubeObject } from '../kube/kinds.ts';
import { pick } from './json.ts';

export function objectJson({ apiVersion, kind, metadata: { namespace, name, uid } }: KubeObject): object {
  return { apiVersion, kind, namespace, name, uid };
}

function withVia<T extends { readonly via?: KubeObject }>(entries: readonly T[], ...keys: (keyof T)[]): object[] {
  return entries.map((entry) => ({ ...pick(entry, ...keys), via: entry.via?.metadata.uid }));
}

export function impactJson({ objects, disks, snapshots, external, gaps }: Impact): object {
  return {
    objects: objects.map(({ object, via }) => ({ ...objectJson(object), via: via?.metadata.uid })),
    disks: withVia(disks, 'persistentVolume', 'claim', 'driver', 'handle', 'certain', 'ephemeral'),
    snapshots: withVia(snapshots, 'content', 'snapshot', 'driver', 'handle', 'certain'),
    external: withVia(external, 'what', 'finalizer'),
    gaps: gaps.map((gap) => pick(gap, 'resource', 'namespace', 'name', 'code', 'reason', 'hidesDisk')),
  };
}
