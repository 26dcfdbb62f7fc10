// The facts of a PV and of a VolumeAttachment.

import { type Attachment, type Claim, isTerminating, nameOf, type Pod, type Volume } from '../../kube/kinds.ts';
import { type ClusterView, found, hasFailed, itemsIn, type ListLookup, type Lookup } from '../../kube/view.ts';
import { leadingFinalizer } from '../finalizers/facts.ts';
import { lookUpNode, type NodeFacts, stateOfNode } from '../nodes/node-facts.ts';
import { type Complaint, complaintsOf } from '../objects/complaints.ts';
import { podsHoldingClaim, podsOnNode } from '../pods/pods-of.ts';
import type { Reader } from '../reader.ts';
import { attachmentsOf, podsUsingAttachment } from './attachments.ts';

export interface VolumeFacts {
  readonly volume: Volume;
  readonly claim: Lookup<Claim>;
  /** Set if the PV waits for its PVC. Pods do not block a PVC that nobody has deleted, but they do block its PV. */
  readonly users?: readonly Pod[];
  /** The provisioner's failure to delete the disk of a released PV. */
  readonly reclaimError?: Complaint | undefined;
  readonly attachments: ListLookup<Attachment>;
}

export async function gatherVolumeFacts(
  volume: Volume,
  claim: Lookup<Claim>,
  claimIsBlocked: boolean,
  view: ClusterView,
): Promise<VolumeFacts> {
  const { claimRef, persistentVolumeReclaimPolicy } = volume.spec ?? {};
  const saysBound = volume.status?.phase === 'Bound';
  const isBound = claim.state === 'found' || (saysBound && !(claim.state === 'absent' && claim.proven));
  if (isBound && (isTerminating(volume) || claimIsBlocked)) {
    const users = claimIsBlocked
      ? []
      : itemsIn(await podsHoldingClaim(claimRef?.name ?? '', claimRef?.namespace, view));
    return { volume, claim, users, attachments: found([]) };
  }
  const isReclaimed = !isTerminating(volume) && !saysBound && persistentVolumeReclaimPolicy === 'Delete';
  const errors = isReclaimed ? await complaintsOf(volume, view) : [];
  const reclaimError = errors.find(({ reason }) => reason === 'VolumeFailedDelete');
  const attachments =
    isTerminating(volume) || reclaimError ? await attachmentsOf('volume', nameOf(volume), view) : found([]);
  return { volume, claim, reclaimError, attachments };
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
  if (name && hasFailed(await view.get('PersistentVolume', name))) return 'persistentvolumes';
  return hasFailed(await podsOnNode(spec?.nodeName ?? '', view)) ? 'pods' : undefined;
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
