import { type Claim, nameOf, type Pod, type Volume } from '../../kube/kinds.ts';
import { identifiesNode, isPinnedTo, type RequiredLabel, requiredLabelsOf } from '../../kube/storage/pinned-volume.ts';
import { claimNamesOf, driverOf, type VolumeSource } from '../../kube/storage/volumes.ts';
import {
  ABSENT,
  type ClusterView,
  found,
  hasFailed,
  itemsIn,
  type ListLookup,
  type Lookup,
  objectIn,
  omitted,
} from '../../kube/view.ts';
import { indexBy, unique } from '../../util/collections.ts';
import { onceFor } from '../cache.ts';

export interface ClaimLookup {
  readonly name: string;
  readonly claim: Lookup<Claim>;
  readonly volume: Lookup<Volume>;
}

export async function withVolume(name: string, claim: Lookup<Claim>, view: ClusterView): Promise<ClaimLookup> {
  const volumeName = objectIn(claim)?.spec?.volumeName;
  const volume = volumeName ? await view.get('PersistentVolume', volumeName) : omitted('the PVC is not bound');
  return { name, claim, volume };
}

export function lookUpClaims(pod: Pod, view: ClusterView): Promise<ClaimLookup[]> {
  return Promise.all(
    unique(claimNamesOf(pod)).map(async (name) =>
      withVolume(name, await view.get('PersistentVolumeClaim', name, pod.metadata.namespace), view),
    ),
  );
}

/** The pod's own volumes, and the PVs of its PVCs. */
export function sourcesOf(pod: Pod, claims: readonly ClaimLookup[]): VolumeSource[] {
  return [...(pod.spec?.volumes ?? []), ...claims.flatMap(({ volume }) => objectIn(volume)?.spec ?? [])];
}

export function csiDriversOf(pod: Pod, claims: readonly ClaimLookup[]): string[] {
  return unique(sourcesOf(pod, claims).flatMap((source) => source.csi?.driver ?? []));
}

/** The drivers of the volumes that an error names, or else of all the pod's volumes. */
export function driversNamedIn(message: string, pod: Pod, claims: readonly ClaimLookup[]): string[] {
  const named = sourcesOf(
    { ...pod, spec: { volumes: pod.spec?.volumes?.filter(({ name }) => message.includes(`"${name}"`)) } },
    claims.filter(({ volume }) => volume.state === 'found' && message.includes(`"${nameOf(volume.value)}"`)),
  );
  return unique((named.length > 0 ? named : sourcesOf(pod, claims)).flatMap((source) => driverOf(source) ?? []));
}

export interface MissingDriver {
  readonly type: 'CSI' | 'DRA';
  readonly name: string;
  /** The object that shows it to be missing. */
  readonly source: string;
}

async function missingCsi(pod: Pod, claims: readonly ClaimLookup[], view: ClusterView): Promise<MissingDriver[]> {
  const [needed, nodeName] = [csiDriversOf(pod, claims), pod.spec?.nodeName];
  const csiNode = needed.length > 0 && nodeName ? objectIn(await view.get('CSINode', nodeName)) : undefined;
  if (!csiNode) return [];
  const missing = needed.filter((name) => !csiNode.spec?.drivers?.some((driver) => driver.name === name));
  return missing.map((name) => ({ type: 'CSI', name, source: `CSINode/${nodeName}` }));
}

/** The DRA drivers of the pod's devices, and the UIDs by which they know its ResourceClaims. */
export async function devicesOf(pod: Pod, view: ClusterView): Promise<{ drivers: string[]; uids: string[] }> {
  const named = [...(pod.spec?.resourceClaims ?? []), ...(pod.status?.resourceClaimStatuses ?? [])];
  const names = unique(named.flatMap(({ resourceClaimName }) => resourceClaimName ?? []));
  const claims = await Promise.all(names.map((name) => view.get('ResourceClaim', name, pod.metadata.namespace)));
  const results = claims.flatMap((claim) => objectIn(claim)?.status?.allocation?.devices?.results ?? []);
  return {
    drivers: unique(results.flatMap(({ driver }) => driver ?? [])),
    uids: claims.flatMap((claim) => objectIn(claim)?.metadata.uid ?? []),
  };
}

async function missingDra(pod: Pod, view: ClusterView): Promise<MissingDriver[]> {
  const drivers = await Promise.all(
    (await devicesOf(pod, view)).drivers.map(async (name): Promise<MissingDriver[]> => {
      // The kubelet deletes a node's slices when their driver leaves. Network-attached devices have no node.
      const slices = await view.list('ResourceSlice', { fields: { 'spec.driver': name } });
      const present = itemsIn(slices).some(({ spec }) => !spec?.nodeName || spec.nodeName === pod.spec?.nodeName);
      return slices.state === 'found' && !present ? [{ type: 'DRA', name, source: 'ResourceSlice' }] : [];
    }),
  );
  return drivers.flat();
}

/** The drivers that the pod needs in order to end, and that are known not to be on its node. */
export async function missingDriversOf(
  pod: Pod,
  claims: readonly ClaimLookup[],
  view: ClusterView,
): Promise<MissingDriver[]> {
  return (await Promise.all([missingCsi(pod, claims, view), missingDra(pod, view)])).flat();
}

/** The PVC that a PV is bound to, not a newer PVC with the same name. */
export async function lookUpBoundClaim({ spec }: Volume, view: ClusterView): Promise<Lookup<Claim>> {
  const { namespace, name, uid } = spec?.claimRef ?? {};
  const lookup: Lookup<Claim> = name ? await view.get('PersistentVolumeClaim', name, namespace) : ABSENT;
  const actual = objectIn(lookup)?.metadata.uid;
  return uid && actual && uid !== actual ? ABSENT : lookup;
}

/** The NFS driver writes `SERVER#SHARE#FOLDER#...`, and PVs of a class with a fixed folder differ only after that. */
function diskOf(handle: string): string {
  return /^[^#]+#[^#]+#[^#]+(?=#)/.exec(handle)?.[0] ?? handle;
}

/** The PVs that stand for a disk. One that was written by hand, or restored, may have any name. */
export async function volumesWithHandle(handle: string, view: ClusterView): Promise<ListLookup<Volume>> {
  const list = await view.list('PersistentVolume');
  const index = onceFor(view, 'volumes by handle', () =>
    indexBy(itemsIn(list), ({ spec }) => [spec?.csi?.volumeHandle ?? []].flat().map(diskOf)),
  );
  const volumes = index.get(diskOf(handle)) ?? [];
  return list.state === 'found' ? found(volumes) : { ...list, partial: volumes };
}

const ZONE_OR_REGION = /(zone|region)$/i;

async function nodeNameFor(label: RequiredLabel, volume: Volume, view: ClusterView): Promise<string | undefined> {
  const named = objectIn(await view.get('Node', label.value));
  if (named && isPinnedTo(named, volume)) return label.value;
  const list = await view.list('Node', { labels: { [label.key]: label.value } });
  const [node, ...others] = itemsIn(list);
  if (hasFailed(list) || others.length > 0) return undefined;
  if (node) return isPinnedTo(node, volume) ? nameOf(node) : undefined;
  // No Node has the label, so the node is gone.
  return !named && identifiesNode(label) ? label.value : undefined;
}

/** Undefined for a PV that is not pinned, or where a failed read hides the answer. The Node may no longer exist. */
export async function pinnedNodeOf(volume: Volume, view: ClusterView): Promise<string | undefined> {
  // Listing a zone's nodes would read a third of a large cluster.
  const labels = requiredLabelsOf(volume).filter(({ key }) => !ZONE_OR_REGION.test(key));
  return (await Promise.all(labels.map((label) => nodeNameFor(label, volume, view)))).find(Boolean);
}
