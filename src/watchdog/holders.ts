// What the watchdog adds to a diagnosis: where the repair is, and which workloads are down.

import type { Cause } from '../diagnosis/types.ts';
import type { PodFacts } from '../evidence/pods/gather.ts';
import { podsHoldingClaim, podsOnNode, workloadOf } from '../evidence/pods/pods-of.ts';
import { attachmentsOf, strayAmong } from '../evidence/storage/attachments.ts';
import type { Answer, Diagnosis } from '../explain/explanation.ts';
import { describeShortfall } from '../explain/workloads/workload.ts';
import { type Attachment, isKind, isTerminating, type KubeObject, nameOf, type Pod } from '../kube/kinds.ts';
import { around, type ClusterView, found, itemsIn, type ListLookup, type Lookup, objectIn } from '../kube/view.ts';
import { unique } from '../util/collections.ts';
import { withPodDiskWarnings } from '../walker/disk-warnings.ts';
import { explain, type WalkOptions } from '../walker/walk.ts';
import { rootOf } from './stuck.ts';

/** A lookup failed in a way that may pass, so the last verdict stands. */
export class Inconclusive extends Error {}

export function throwIfTransient(lookup: Lookup<unknown> | ListLookup<unknown>): void {
  if (lookup.state === 'unknown' && lookup.code !== 'forbidden') throw new Inconclusive(lookup.reason);
}

/** For a node that is not being deleted, any other cause only repeats what its Terminating pods report. */
const NODES_OWN: readonly Cause[] = [
  'fence-left-on',
  'drain-blocked',
  'eviction-blocked',
  'never-evicted',
  'volume-attached',
];

async function downWith(pod: Pod, view: ClusterView): Promise<string[]> {
  return describeShortfall(await workloadOf(pod, view));
}

/** The attachments of a node that no pod there uses. */
export async function leftAttached(node: string, view: ClusterView): Promise<Attachment[]> {
  const list = await attachmentsOf('node', node, view);
  if (list.state === 'unknown' && list.code === 'failed') throw new Inconclusive(list.reason);
  return strayAmong(itemsIn(list), view);
}

/** The pods elsewhere that have yet to start, and need the attachment's volume. */
export async function waitingFor({ spec }: Attachment, view: ClusterView): Promise<Pod[]> {
  const volume = spec?.source?.persistentVolumeName;
  const claim = volume ? objectIn(await view.get('PersistentVolume', volume))?.spec?.claimRef : undefined;
  const pods = claim?.name ? itemsIn(await podsHoldingClaim(claim.name, claim.namespace, view)) : [];
  return pods.filter(
    (pod) => pod.status?.phase === 'Pending' && !isTerminating(pod) && pod.spec?.nodeName !== spec?.nodeName,
  );
}

/** The graph leads from a replacement to the attachment, and not back. */
async function downByAttachments(object: KubeObject, view: ClusterView): Promise<string[]> {
  const own = isKind(object, 'VolumeAttachment') ? [object] : [];
  const attachments = isKind(object, 'Node') ? await leftAttached(nameOf(object), view) : own;
  const pods = (await Promise.all(attachments.map((each) => waitingFor(each, view)))).flat();
  return (await Promise.all(pods.map((pod) => downWith(pod, view)))).flat();
}

function hasOwnCause(object: KubeObject, graph: Answer): boolean {
  if (isTerminating(object) || !isKind(object, 'Node')) return true;
  return [graph, ...graph.heldBy].some(({ diagnosis }) => diagnosis.stuck && NODES_OWN.includes(diagnosis.cause));
}

export async function diagnoseObject(
  object: KubeObject,
  context: WalkOptions,
): Promise<{ diagnosis: Diagnosis; root: Diagnosis }> {
  // Without its pods, a node would seem to have recovered.
  if (isKind(object, 'Node')) throwIfTransient(await podsOnNode(nameOf(object), context.view));
  const graph = await explain(object, context);
  const attachedTo = isKind(object, 'VolumeAttachment') ? object.spec?.nodeName : undefined;
  const diagnosis = {
    ...graph.diagnosis,
    stuck: graph.diagnosis.stuck && hasOwnCause(object, graph),
    node: isKind(object, 'Node') ? nameOf(object) : attachedTo,
    down: unique([...(graph.diagnosis.down ?? []), ...(await downByAttachments(object, context.view))]),
  };
  const root = rootOf({ ...graph, diagnosis });
  if (root.kind !== 'VolumeAttachment' || root.node) return { diagnosis, root };
  const node = objectIn(await context.view.get('VolumeAttachment', root.name))?.spec?.nodeName;
  return { diagnosis, root: { ...root, node } };
}

/**
 * Pods are examined one at a time, so the impact model gets only this pod's PVCs: a whole list for each would be
 * quadratic in a mass outage. The gate reads them all.
 */
export function withOnlyOwnClaims({ claims }: PodFacts, view: ClusterView): ClusterView {
  const own = found(claims.flatMap(({ claim }) => objectIn(claim) ?? []));
  return around(view, async ({ type, name }, ask) =>
    type === 'PersistentVolumeClaim' && name === undefined ? own : ask(),
  );
}

/** Adds what is down, and the disks that go with the pod. */
export async function describeStuckPod(facts: PodFacts, diagnosis: Diagnosis, view: ClusterView): Promise<Diagnosis> {
  const warned = await withPodDiskWarnings(diagnosis, facts.pod, withOnlyOwnClaims(facts, view));
  return { ...warned, down: await downWith(facts.pod, view) };
}
