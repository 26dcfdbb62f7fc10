// What a provisioner says of a PV that it does not delete, or of a PVC that gets no PV.

import { type Claim, isTerminating, type KubeObject, nameOf, type Pod, type Volume } from '../../kube/kinds.ts';
import { DRIVER_DOWN } from '../../kube/storage/reclaim-faults.ts';
import { provisionerOf, SLOW_STORAGE } from '../../kube/storage/volumes.ts';
import { type ClusterView, hasFailed, itemsIn, type Lookup, omitted } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';
import type { Controller } from '../controllers/controller.ts';
import { gatherWork } from '../finalizers/work.ts';
import { lookUpNode, type NodeFacts, stateOfNode } from '../nodes/node-facts.ts';
import { loggedErrorIn, type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import { gatherDriverObjects } from '../plugins/backend.ts';
import { isTimeout } from '../plugins/faults.ts';
import type { Reader } from '../reader.ts';
import { namedAfter } from './named-after.ts';
import { pinnedNodeOf, volumesWithHandle } from './storage.ts';

export interface ProvisionerFacts {
  /** Undefined for a PV that was written by hand. */
  readonly name?: string;
  readonly controller?: Controller;
  readonly error?: ReportedError;
}

/** Older provisioners add no finalizer, but are found by the same clues. */
const FINALIZER = 'external-provisioner.volume.kubernetes.io/finalizer';

export async function gatherProvisioner(object: Claim | Volume, reader: Reader): Promise<ProvisionerFacts> {
  const name = provisionerOf(object);
  if (!name) return {};
  // A new disk is named after the UID of its PVC.
  const aliases = object.kind === 'PersistentVolume' ? [] : [`pvc-${object.metadata.uid}`];
  const { controller, errors, log } = await gatherWork(object, FINALIZER, reader, aliases);
  return { name, controller, error: log?.error ? errors[0] : undefined };
}

export interface ReclaimFacts extends ProvisionerFacts {
  /** Another PV, which is not released, has the same disk. */
  readonly twin?: Volume;
  /** The PV's volume handle, if a failed list of PVs may hide a twin. */
  readonly uncheckedHandle?: string;
  /** The driver's own objects for the volume, if they are Terminating and the provisioner only waits. */
  readonly records?: readonly KubeObject[];
  /** The only node that has the disk, if that is down or gone. */
  readonly lostNode?: NodeFacts;
  /** The PV's StorageClass, if that is gone. It names the Secret and the settings for a delete. */
  readonly lostClass?: string;
  /** The pod that the provisioner started to delete the data, and the error in its log. */
  readonly helper?: { readonly pod: Pod; readonly errors: readonly ReportedError[] };
}

const STORAGE_CLASS = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'StorageClass',
  resource: 'storageclasses',
  namespaced: false,
};

async function lostClassOf(volume: Volume, error: string, view: ClusterView): Promise<string | undefined> {
  if (!/secret|credential|storage ?class/i.test(error)) return undefined;
  const name = volume.references?.find(({ field }) => field === 'spec.storageClassName')?.name;
  return name && (await view.get(STORAGE_CLASS, name)).state === 'absent' ? name : undefined;
}

async function gatherHelper(volume: Volume, namespace: string, reader: Reader): Promise<ReclaimFacts['helper']> {
  const pod = (await namedAfter(nameOf(volume), 'Pod', namespace, reader.view)).find(
    (each) => /delet|clean/.test(nameOf(each)) && each.status?.phase !== 'Succeeded',
  );
  if (!pod) return undefined;
  if (pod.status?.phase === 'Pending') return { pod, errors: await reportedErrorsOf(pod, reader.view) };
  const log = await reader.logs?.({ object: pod, writers: [pod], since: parseTime(pod.metadata.creationTimestamp) });
  if (log?.error) return { pod, errors: [loggedErrorIn(log.error, reader.view.now())] };
  // A script's last line says why it failed, whatever its words.
  const hasFailed = pod.status?.containerStatuses?.some(
    ({ state, lastState }) => (state?.terminated ?? lastState?.terminated)?.exitCode,
  );
  const message = hasFailed && log?.lastMention;
  const source = `Pod/${nameOf(pod)}`;
  return { pod, errors: message ? [{ source, reason: 'log', heading: `Last line of ${nameOf(pod)}`, message }] : [] };
}

async function twinOf(volume: Volume, view: ClusterView): Promise<Pick<ReclaimFacts, 'twin' | 'uncheckedHandle'>> {
  const { driver, volumeHandle } = volume.spec?.csi ?? {};
  if (!volumeHandle) return {};
  const list = await volumesWithHandle(volumeHandle, view);
  const twin = itemsIn(list).find(
    (each) =>
      nameOf(each) !== nameOf(volume) &&
      each.spec?.csi?.driver === driver &&
      /^(Bound|Available)$/.test(each.status?.phase ?? ''),
  );
  return twin || !hasFailed(list) ? { twin } : { uncheckedHandle: volumeHandle };
}

async function goingRecordsOf(
  volume: Volume,
  error: ReportedError | undefined,
  view: ClusterView,
): Promise<KubeObject[]> {
  const driver = volume.spec?.csi?.driver;
  if (!driver || (error && !isTimeout(error.message))) return [];
  return (await gatherDriverObjects(driver, nameOf(volume), view)).filter(isTerminating);
}

function failureIn(volume: Volume): ReportedError | undefined {
  const { phase, message } = volume.status ?? {};
  const source = `PersistentVolume/${nameOf(volume)}`;
  return phase === 'Failed' && message ? { source, reason: phase, heading: phase, message } : undefined;
}

/** When the wait for the provisioner began. It has some time, unless it has failed. */
export function reclaimDueAt(volume: Volume, error: ReportedError | undefined): number {
  const releasedAt = parseTime(volume.status?.lastPhaseTransitionTime);
  return releasedAt && !error ? releasedAt + SLOW_STORAGE : 0;
}

async function gatherFault(volume: Volume, event: ReportedError | undefined, reader: Reader): Promise<ReclaimFacts> {
  const { view } = reader;
  const host = await pinnedNodeOf(volume, view);
  const node = host ? await lookUpNode(host, view) : undefined;
  if (node && stateOfNode(node, false) !== 'up') return { error: event, lostNode: node };
  const isTelling = event && !isTimeout(event.message) && !DRIVER_DOWN.test(event.message);
  const found: ProvisionerFacts = isTelling ? { name: provisionerOf(volume) } : await gatherProvisioner(volume, reader);
  const error = found.error && !(event && isTimeout(found.error.message)) ? found.error : event;
  const { namespace } = found.controller ?? {};
  return {
    ...found,
    error,
    lostClass: await lostClassOf(volume, error?.message ?? '', view),
    helper: namespace ? await gatherHelper(volume, namespace, reader) : undefined,
  };
}

/** For a released PV whose disk is to be deleted. Undefined if nothing shows that a delete is due. */
export async function gatherReclaim(volume: Volume, reader: Reader): Promise<ReclaimFacts | undefined> {
  const { view } = reader;
  const event =
    (await reportedErrorsOf(volume, view)).find(({ reason }) => reason === 'VolumeFailedDelete') ?? failureIn(volume);
  if (!event && volume.status?.phase !== 'Released' && volume.status?.phase !== 'Failed') return undefined;
  const [fault, { stuckAfter }] = await Promise.all([gatherFault(volume, event, reader), reader.settingsFor(volume)]);
  const began = parseTime(volume.metadata.deletionTimestamp) ?? reclaimDueAt(volume, fault.error);
  // The rest lists whole kinds, which a user may not be allowed to do.
  if (view.now() < began + stuckAfter) return fault;
  const { twin, uncheckedHandle } = await twinOf(volume, view);
  if (twin) return { error: event ?? fault.error, twin };
  return { ...fault, uncheckedHandle, records: fault.lostNode ? [] : await goingRecordsOf(volume, fault.error, view) };
}

export interface BindingFacts extends ProvisionerFacts {
  readonly claim: Claim;
  /** The PV that the PVC names. */
  readonly volume: Lookup<Volume>;
}

/** For a PVC that is Pending or Lost. */
export async function gatherBindingFacts(claim: Claim, reader: Reader): Promise<BindingFacts> {
  const { view } = reader;
  const volumeName = claim.spec?.volumeName;
  if (volumeName) return { claim, volume: await view.get('PersistentVolume', volumeName) };
  const facts = { claim, volume: omitted('the PVC is not bound'), name: provisionerOf(claim) };
  const error = (await reportedErrorsOf(claim, view)).find(({ reason }) => reason === 'ProvisioningFailed');
  const isSlow = view.now() - (parseTime(claim.metadata.creationTimestamp) ?? 0) > SLOW_STORAGE;
  return error || !isSlow ? { ...facts, error } : { ...facts, ...(await gatherProvisioner(claim, reader)) };
}
