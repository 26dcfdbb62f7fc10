import pMap from 'p-map';
import {
  type Attachment,
  type Claim,
  type CustomObject,
  controllerOf,
  identityOf,
  isTerminating,
  nameOf,
  type Pod,
  type Volume,
  type Workload,
} from '../../kube/kinds.ts';
import { ordinalOf } from '../../kube/pods/ordered-scale-down.ts';
import { isActive } from '../../kube/pods/pod.ts';
import { reclaimFaultIn } from '../../kube/storage/reclaim-faults.ts';
import { CLAIM_PROTECTION, isReclaimFinalizer } from '../../kube/storage/volumes.ts';
import {
  type ClusterView,
  found,
  hasFailed,
  itemsIn,
  type ListLookup,
  type Lookup,
  objectIn,
} from '../../kube/view.ts';
import { groupBy, uniqueBy } from '../../util/collections.ts';
import type { Controller } from '../controllers/controller.ts';
import { findController } from '../controllers/search.ts';
import { leadingFinalizer } from '../finalizers/facts.ts';
import { gatherWork } from '../finalizers/work.ts';
import { lookUpNode, type NodeFacts, stateOfNode } from '../nodes/node-facts.ts';
import type { ReportedError } from '../objects/reported-errors.ts';
import { gatherDriverObjects } from '../plugins/backend.ts';
import { attachFaultIn, isTimeout } from '../plugins/faults.ts';
import { type FaultyPlugin, gatherFaultyPlugin, namesOfVolume } from '../plugins/faulty.ts';
import { podsHoldingClaim, podsOfWorkload, podsOnNode, workloadOf } from '../pods/pods-of.ts';
import type { Reader } from '../reader.ts';
import { attachmentsOf, mayMount, podsUsingAttachment } from './attachments.ts';
import { type LostOwner, lostOwnerOf } from './owners.ts';
import { gatherReclaim, type ReclaimFacts } from './provisioner.ts';
import { type ClaimLookup, lookUpClaims } from './storage.ts';

export interface PodGroup {
  readonly pods: readonly Pod[];
  /** It would replace a deleted pod at once, so it must be scaled down. */
  readonly workload?: Workload;
  /** Its pods could not be listed, so more may stop. */
  readonly incomplete?: boolean;
}

export interface ClaimFacts {
  readonly claim: Claim;
  readonly users: ListLookup<Pod>;
  /** The users that the PVC waits for. */
  readonly pods: readonly Pod[];
  /** Empty unless the PVC may have been deleted by mistake. */
  readonly toStop: readonly PodGroup[];
  /** Every PVC of the pods in `toStop`. */
  readonly released: readonly ClaimLookup[];
  /** Set only while a pod that nobody has deleted runs with the PVC. */
  readonly lostOwner?: LostOwner | undefined;
}

/** A StatefulSet cannot stop a pod without stopping every higher one. */
async function groupOf(users: Pod[], workload: Workload | undefined, view: ClusterView): Promise<PodGroup> {
  if (!workload) return { pods: users };
  const all = await podsOfWorkload(workload.kind ?? '', workload, view);
  const lowest = Math.min(...users.map(ordinalOf));
  const others = itemsIn(all).filter((pod) => workload.kind !== 'StatefulSet' || ordinalOf(pod) >= lowest);
  return { pods: [...users, ...others], workload, incomplete: hasFailed(all) };
}

async function podsToStop(claim: Claim, users: readonly Pod[], view: ClusterView): Promise<PodGroup[]> {
  if (!isTerminating(claim) || users.every(isTerminating) || controllerOf(claim)?.kind === 'Pod') return [];
  const namespace = objectIn(await view.get('Namespace', claim.metadata.namespace ?? ''));
  if (namespace && isTerminating(namespace)) return [];
  const owners = new Map<Pod | undefined, Workload>();
  for (const pod of users) {
    const workload = await workloadOf(pod, view);
    if (workload && workload.kind !== 'DaemonSet') owners.set(pod, workload);
  }
  const groups = groupBy(users, (pod) => identityOf(owners.get(pod) ?? claim));
  return pMap(groups.values(), (pods) => groupOf(pods, owners.get(pods[0]), view));
}

export async function gatherClaimFacts(claim: Claim, view: ClusterView): Promise<ClaimFacts> {
  const { namespace, finalizers = [] } = claim.metadata;
  const users = await podsHoldingClaim(nameOf(claim), namespace, view);
  const isProtected = finalizers.includes(CLAIM_PROTECTION) || finalizers.length === 0;
  const pods = itemsIn(users).filter((pod) => (isTerminating(claim) ? isProtected : isTerminating(pod)));
  const toStop = await podsToStop(claim, pods, view);
  const stopped = toStop.flatMap((group) => group.pods);
  const released = await pMap(uniqueBy(stopped, identityOf), (pod) => lookUpClaims(pod, view));
  const isInUse = pods.some((pod) => isActive(pod) && !isTerminating(pod));
  const lostOwner = isInUse ? await lostOwnerOf(claim, view) : undefined;
  return { claim, users, pods, toStop, released: uniqueBy(released.flat(), ({ name }) => name), lostOwner };
}

export interface VolumeFacts {
  readonly volume: Volume;
  readonly claim: Lookup<Claim>;
  /** Set if the PV waits for its PVC. Pods do not block a PVC that nobody has deleted, but they do block its PV. */
  readonly users?: readonly Pod[];
  /** The provisioner's failure to delete the disk of a released PV. */
  readonly reclaimError?: ReportedError;
  /** Set for a released PV whose disk is to be deleted. */
  readonly provisioner?: ReclaimFacts;
  /** As in `ReclaimFacts`, but also where only the PV's finalizer is diagnosed. */
  readonly uncheckedHandle?: string;
  /** Set only while its PVC is not being deleted. */
  readonly lostOwner?: LostOwner | undefined;
  readonly attachments: ListLookup<Attachment>;
}

/** Whether the diagnosis of a Terminating PV's finalizer would miss it. */
function isParticular({ error, twin, records = [], lostNode, helper }: ReclaimFacts, volume: Volume): boolean {
  return Boolean(twin || records.length > 0 || lostNode || helper || (error && reclaimFaultIn(error.message, volume)));
}

async function reclaimOf(
  volume: Volume,
  reader: Reader,
): Promise<Pick<VolumeFacts, 'provisioner' | 'uncheckedHandle'>> {
  if (isTerminating(volume) && !isReclaimFinalizer(leadingFinalizer(volume))) return {};
  const facts = await gatherReclaim(volume, reader);
  const provisioner = facts && (!isTerminating(volume) || isParticular(facts, volume)) ? facts : undefined;
  return { provisioner, uncheckedHandle: facts?.uncheckedHandle };
}

export async function gatherVolumeFacts(
  volume: Volume,
  claim: Lookup<Claim>,
  claimIsBlocked: boolean,
  reader: Reader,
): Promise<VolumeFacts> {
  const { view } = reader;
  const { claimRef, persistentVolumeReclaimPolicy } = volume.spec ?? {};
  const saysBound = volume.status?.phase === 'Bound';
  const isBound = claim.state === 'found' || (saysBound && !(claim.state === 'absent' && claim.proven));
  if (isBound && claimIsBlocked) return { volume, claim, users: [], attachments: found([]) };
  if (isBound && isTerminating(volume)) {
    const users = itemsIn(await podsHoldingClaim(claimRef?.name ?? '', claimRef?.namespace, view));
    return { volume, claim, users, lostOwner: await lostOwnerOf(volume, view), attachments: found([]) };
  }
  const { provisioner, uncheckedHandle } =
    !saysBound && persistentVolumeReclaimPolicy === 'Delete' ? await reclaimOf(volume, reader) : {};
  const attachments =
    isTerminating(volume) || provisioner ? await attachmentsOf('volume', nameOf(volume), view) : found([]);
  return { volume, claim, reclaimError: provisioner?.error, provisioner, uncheckedHandle, attachments };
}

export interface AttachmentFacts {
  readonly attachment: Attachment;
  readonly node: NodeFacts;
  readonly nodeState: ReturnType<typeof stateOfNode>;
  readonly users: readonly Pod[];
  /** The resource whose failed read may hide a user. */
  readonly unread: string | undefined;
  readonly now: number;
}

export function attacherFinalizerOf(attachment: Attachment): string {
  return leadingFinalizer(attachment) ?? 'external-attacher/';
}

async function unreadForUsers({ spec }: Attachment, view: ClusterView): Promise<string | undefined> {
  const name = spec?.source?.persistentVolumeName;
  const volume = name ? await view.get('PersistentVolume', name) : undefined;
  if (volume && hasFailed(volume)) return 'persistentvolumes';
  const pods = await podsOnNode(spec?.nodeName ?? '', view);
  if (hasFailed(pods)) return 'pods';
  if (!volume || volume.state === 'found') return undefined;
  const claims = await pMap(itemsIn(pods).filter(mayMount), (pod) => lookUpClaims(pod, view));
  return claims.flat().some(({ claim }) => hasFailed(claim)) ? 'persistentvolumeclaims' : undefined;
}

export async function gatherAttachmentFacts(attachment: Attachment, reader: Reader): Promise<AttachmentFacts> {
  const { view } = reader;
  const [node, users, unread, { trustCloudShutdown }] = await Promise.all([
    lookUpNode(attachment.spec?.nodeName ?? '', view),
    podsUsingAttachment(attachment, view),
    unreadForUsers(attachment, view),
    reader.settingsFor(attachment),
  ]);
  return { attachment, node, nodeState: stateOfNode(node, trustCloudShutdown), users, unread, now: view.now() };
}

/** What the storage driver says of an attachment that it does not make or remove. */
export interface AttacherFacts extends FaultyPlugin {
  readonly controller: Controller;
  /** From the attachment's status, and then from the attacher's log. */
  readonly errors: readonly ReportedError[];
  /** The driver's own objects for the volume. */
  readonly records: readonly CustomObject[];
}

export function statusErrorsOf(attachment: Attachment): ReportedError[] {
  return (['detachError', 'attachError'] as const).flatMap((reason) => {
    const message = attachment.status?.[reason]?.message;
    return message ? { source: `VolumeAttachment/${nameOf(attachment)}`, reason, heading: reason, message } : [];
  });
}

/** Kubernetes asks for a detach only once the node has unmounted the volume, so until then the node is the suspect. */
export async function gatherAttacherFacts(
  { attachment, nodeState, node, users }: AttachmentFacts,
  reader: Reader,
): Promise<AttacherFacts> {
  const [finalizer, stated, { view }] = [attacherFinalizerOf(attachment), statusErrorsOf(attachment), reader];
  const { attacher: name, source } = attachment.spec ?? {};
  const aliases = namesOfVolume(objectIn(await view.get('PersistentVolume', source?.persistentVolumeName ?? '')));
  const work =
    stated.every(({ message }) => isTimeout(message)) && (await gatherWork(attachment, finalizer, reader, aliases));
  const errors = [...stated, ...(work ? work.errors : [])];
  const mayBeMounted = users.length === 0 && !isTerminating(attachment);
  const isUnknown = errors.some(({ message }) => attachFaultIn(message) === 'node-unknown');
  const plugins = nodeState === 'up' && (mayBeMounted || isUnknown) ? [{ type: 'CSI', name } as const] : [];
  const question = { object: attachment, nodeName: node.name, aliases, isKnown: !mayBeMounted };
  return {
    controller: work ? work.controller : await findController(attachment, finalizer, view),
    errors,
    records: await gatherDriverObjects(name ?? '', source?.persistentVolumeName ?? '', view),
    ...(await gatherFaultyPlugin(plugins, question, reader)),
  };
}
