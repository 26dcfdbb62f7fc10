// What each of many separate actions would destroy. One walk of the impact model serves all actions that are alike,
// since a walk for each would read every PVC of a namespace once for each of its pods.

import type { Action, Gap, Impact, Reach } from '../../impact/types.ts';
import { identityOf, isKind, type Kind, type KubeObject, kindKey } from '../../kube/kinds.ts';
import { claimNamesOf } from '../../kube/storage/volumes.ts';
import type { ClusterView } from '../../kube/view.ts';
import { groupBy, indexBy } from '../../util/collections.ts';
import { lookUpImpact } from './impact.ts';

/** Its gaps are only those that could hide a disk. */
export type Loss = Omit<Impact, 'objects'>;

/** No operator's object stands between these and a disk, so they need no discovery. */
const BUILT_IN_PATHS: readonly Kind[] = [
  'Pod',
  'PersistentVolumeClaim',
  'PersistentVolume',
  'VolumeAttachment',
  'Node',
  'APIService',
  'ValidatingWebhookConfiguration',
  'MutatingWebhookConfiguration',
];

function claimKeysOf(object: KubeObject): string[] {
  const { namespace } = object.metadata;
  const names = isKind(object, 'Pod') ? claimNamesOf(object) : [];
  return names.map((name) => identityOf({ kind: 'PersistentVolumeClaim', metadata: { namespace, name } }));
}

/** Gives every object whose deletion helps to delete this one. The model itself records only the first path. */
function causesIn({ objects }: Impact): (object: KubeObject) => string[] {
  const going = objects.map(({ object }) => object);
  const vias = new Map(objects.map(({ object, via }) => [identityOf(object), via]));
  const byUid = indexBy(going, ({ metadata }) => (metadata.uid ? [metadata.uid] : []));
  const byClaim = indexBy(going, claimKeysOf);
  return (start) => {
    const causes = new Map([[identityOf(start), start]]);
    for (const [key, { metadata }] of causes) {
      const owners = (metadata.ownerReferences ?? []).flatMap(({ uid = '' }) => byUid.get(uid) ?? []);
      for (const next of [vias.get(key), ...owners, ...(byClaim.get(key) ?? [])])
        if (next && !causes.has(identityOf(next))) causes.set(identityOf(next), next);
    }
    return [...causes.keys()];
  };
}

/** Whether a gap could hide a disk that goes with this object. */
function concerns(object: KubeObject, { namespace, name, code, resource, hidesDisk }: Gap): boolean {
  const home = object.metadata.namespace;
  if (namespace && home && namespace !== home) return false;
  if (!isKind(object, 'Pod')) return hidesDisk;
  const claims = claimNamesOf(object);
  // A Terminating namespace deletes its PVCs after its pods. No operation refuses for that, but it needs a warning.
  if (resource === 'namespaces') return name === home && code !== 'omitted' && claims.length > 0;
  if (resource !== 'persistentvolumeclaims' || !hidesDisk) return hidesDisk;
  // A file with one saved pod has no PVCs. That is only worth saying of the PVCs that the pod uses.
  return name === undefined ? code !== 'omitted' : claims.includes(name);
}

async function lossesOfAlike(actions: readonly Action[], view: ClusterView, reach: Reach): Promise<[Action, Loss][]> {
  const isBuiltIn = BUILT_IN_PATHS.some((kind) => isKind(actions[0]?.object, kind));
  const impact = await lookUpImpact(actions, view, isBuiltIn ? 'built-in' : reach);
  const causesOf = causesIn(impact);
  const byCause = <T extends { readonly via: KubeObject }>(items: readonly T[]): Map<string, T[]> =>
    indexBy(items, ({ via }) => causesOf(via));
  // A generic ephemeral volume is meant to go with its pod.
  const disks = byCause(impact.disks.filter(({ ephemeral }) => !ephemeral));
  const [snapshots, external] = [byCause(impact.snapshots), byCause(impact.external)];
  const gaps = impact.gaps.filter(({ hidesDisk, resource }) => hidesDisk || resource === 'namespaces');
  return actions.map((action) => {
    const key = identityOf(action.object);
    const loss = {
      disks: disks.get(key) ?? [],
      snapshots: snapshots.get(key) ?? [],
      external: external.get(key) ?? [],
      gaps: gaps.filter((gap) => concerns(action.object, gap)),
    };
    return [action, loss];
  });
}

/** Where two actions destroy a disk only together, such as the deletes of its two owners, each gets that disk. */
export async function lookUpLosses(
  actions: readonly Action[],
  view: ClusterView,
  reach: Reach,
): Promise<Map<Action, Loss>> {
  const groups = groupBy(actions, ({ type, object }) => `${type} ${kindKey(object)}`);
  const losses = await Promise.all([...groups.values()].map((alike) => lossesOfAlike(alike, view, reach)));
  return new Map(losses.flat());
}
