// The objects that tell why a finalizer stays on a PVC, a snapshot, or a driver's own record of a volume.

import {
  type CleanupObject,
  groupOf,
  isKind,
  isTerminating,
  type KubeObject,
  kindOf,
  nameOf,
  ownersOf,
  type Volume,
} from '../../kube/kinds.ts';
import { selects } from '../../kube/selector.ts';
import { VOLUME_SNAPSHOT, VOLUME_SNAPSHOT_CONTENT } from '../../kube/storage/volumes.ts';
import { ABSENT, type ClusterView, found, hasFailed, itemsIn, type Lookup, objectIn } from '../../kube/view.ts';
import { groupBy, unique } from '../../util/collections.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { onceFor } from '../cache.ts';
import type { Cleanup } from '../finalizers/facts.ts';
import { contentOf, selectedKindOf } from '../objects/nearby.ts';
import type { Reader } from '../reader.ts';
import { namedAfter } from './named-after.ts';
import { type LostOwner, lostOwnerOf } from './owners.ts';
import { type AgentFacts, gatherAgent, isDriverRecord, standsForVolume } from './records.ts';
import { volumesWithHandle } from './storage.ts';

export interface StoredFacts {
  /** The PV that a custom object is named after. */
  readonly volume?: Lookup<Volume>;
  readonly agent?: AgentFacts | undefined;
  /** The content of a VolumeSnapshot, or the VolumeSnapshot of a content. */
  readonly bound?: Lookup<CleanupObject>;
  /** Another VolumeSnapshotContent, which nobody has deleted, of the same stored snapshot. */
  readonly twin?: KubeObject | undefined;
  /** The pods and PVCs that an operator made to fill a PVC. */
  readonly helpers?: readonly KubeObject[];
  /** An object of the finalizer's project that still covers a PVC, as for replication or backups. */
  readonly keeper?: KubeObject | undefined;
  readonly lostOwner?: LostOwner | undefined;
}

export function isSnapshot({ apiVersion = '', kind = '' }: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean {
  return groupOf(apiVersion).endsWith('snapshot.storage.k8s.io') && /Snapshot(Content)?$/.test(kind);
}

async function boundTo(object: CleanupObject, view: ClusterView): Promise<Lookup<CleanupObject> | undefined> {
  const content = object.status?.boundVolumeSnapshotContentName;
  if (content) return view.get(VOLUME_SNAPSHOT_CONTENT, content);
  const { name, namespace, uid } = object.spec?.volumeSnapshotRef ?? {};
  const snapshot = name ? await view.get(VOLUME_SNAPSHOT, name, namespace) : undefined;
  // A content with no UID in its reference was never bound.
  return snapshot && objectIn(snapshot) && objectIn(snapshot)?.metadata.uid !== uid ? ABSENT : snapshot;
}

async function twinOf({ spec, status }: CleanupObject, view: ClusterView): Promise<KubeObject | undefined> {
  if (!status?.snapshotHandle || spec?.deletionPolicy !== 'Delete') return undefined;
  const byHandle = await onceFor(view, 'contents by handle', async () =>
    groupBy(
      (itemsIn(await view.list(VOLUME_SNAPSHOT_CONTENT)) as CleanupObject[]).filter((each) => !isTerminating(each)),
      (each) => each.status?.snapshotHandle ?? '',
    ),
  );
  return byHandle.get(status.snapshotHandle)?.[0];
}

/** They may be in the operator's namespace, where no owner reference can reach, so they are named after the UID. */
async function helpersOf({ object, controller }: Cleanup, view: ClusterView): Promise<KubeObject[]> {
  const { uid, namespace } = object.metadata;
  if (!uid || !isKind(object, 'PersistentVolumeClaim') || object.status?.phase === 'Bound') return [];
  const lists = unique([namespace, controller.namespace ?? namespace]).flatMap((each) =>
    (['Pod', 'PersistentVolumeClaim'] as const).map((kind) => namedAfter(uid, kind, each, view)),
  );
  return (await Promise.all(lists)).flat();
}

async function keeperOf({ object, related }: Cleanup, view: ClusterView): Promise<KubeObject | undefined> {
  const { namespace = '', finalizers = [], labels } = object.metadata;
  const domains = finalizers.map((name) => `.${name.split('/')[0]}`);
  const { byUid, bySelectedKind } = await contentOf(namespace, view);
  const owners = related.undeleted.flatMap(ownersOf).flatMap(({ uid = '' }) => byUid.get(uid) ?? []);
  const selecting = [...bySelectedKind]
    .filter(([kind]) => /pvc|claim/.test(kind))
    .flatMap(([kind, objects]) =>
      objects.filter(({ selectors }) =>
        selectors?.some((each) => selectedKindOf(each) === kind && selects(each, labels)),
      ),
    );
  return [...owners, ...selecting].find(
    (each) =>
      !kindOf(each) &&
      !isTerminating(each) &&
      domains.some((domain) => domain.endsWith(`.${groupOf(each.apiVersion ?? '')}`)),
  );
}

async function volumeOf(name: string, view: ClusterView): Promise<Lookup<Volume>> {
  const named = await view.get('PersistentVolume', name);
  if (named.state !== 'absent') return named;
  const list = await volumesWithHandle(name, view);
  const [other] = itemsIn(list);
  if (other) return found(other);
  return list.state === 'unknown' && hasFailed(list) ? { ...list, partial: undefined } : named;
}

export async function gatherStoredFacts(cleanup: Cleanup, reader: Reader): Promise<StoredFacts> {
  const [{ object, finalizer, controller }, { view }] = [cleanup, reader];
  if (isSnapshot(object)) return { bound: await boundTo(object, view), twin: await twinOf(object, view) };
  if (isDriverRecord(object))
    return {
      volume: standsForVolume(object) ? await volumeOf(nameOf(object), view) : undefined,
      agent: await gatherAgent(object, controller, reader),
    };
  if (!isKind(object, 'PersistentVolumeClaim') || finalizerRowOf(finalizer)?.runsAs === 'control-plane') return {};
  const [helpers, keeper, lostOwner] = await Promise.all([
    helpersOf(cleanup, view),
    keeperOf(cleanup, view),
    lostOwnerOf(object, view),
  ]);
  return { helpers, keeper, lostOwner };
}
