// Which workloads lost pods with a node, and whether they have them back. The list is kept on the Node, because the
// pods that it was made from are gone by the time of a second run.

import { lookUpAnyOwner } from '../../evidence/objects/references.ts';
import { builtInKind, lookUpOwner } from '../../evidence/pods/exclusivity.ts';
import {
  controllerOf,
  isTerminating,
  type KubeObject,
  type Node,
  nameOf,
  type Pod,
  type Workload,
} from '../../kube/kinds.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import { isFinished, isPodReady, statusesOf } from '../../kube/pods/pod.ts';
import type { WorkloadTable } from '../../kube/pods/workload-table.ts';
import { claimNamesOf } from '../../kube/storage/volumes.ts';
import { type ClusterView, objectIn } from '../../kube/view.ts';
import type { Pending } from '../../output/operation.ts';
import { groupBy, uniqueBy } from '../../util/collections.ts';
import { flatMapAsync, mapAsync } from '../../util/concurrent.ts';
import { unlessThrown } from '../../util/errors.ts';
import { type Infer, prune } from '../../util/prune.ts';
import { truncate } from '../../util/text.ts';
import { certain, certainList } from '../operation/plan.ts';

const LOSS = {
  apiVersion: 'string',
  kind: 'string',
  namespace: 'string',
  name: 'string',
  uid: 'string',
  pods: ['string'],
  /** How many Ready pods the controller has once those are replaced. */
  ready: 'number',
} as const;

/** A controller that had pods on the node. */
export type Loss = Required<Infer<typeof LOSS>>;

export function recordOf(losses: readonly Loss[]): string {
  return JSON.stringify({ version: 1, losses });
}

function recordedOn({ metadata }: Node): Loss[] {
  const record: unknown = unlessThrown(() => JSON.parse(metadata.annotations?.[ANNOTATIONS.recovery] ?? ''));
  const entries = prune(record, { losses: [LOSS] })?.losses ?? [];
  return entries.filter((entry) => Object.keys(LOSS).every((key) => key in entry)) as Loss[];
}

export function ownerIn({ apiVersion, kind, namespace, name, uid }: Loss): KubeObject {
  return { apiVersion, kind, metadata: { namespace, name, uid } };
}

/** A Job may end instead. An operator is only known to replace a pod that has a PVC. */
export function isReplaced(pod: Pod, workloads: WorkloadTable): boolean {
  const owner = controllerOf(pod);
  const kind = owner && builtInKind(owner);
  if (kind) return kind === 'StatefulSet' || kind === 'ReplicaSet' || kind === 'ReplicationController';
  return owner !== undefined && claimNamesOf(pod).length > 0 && workloads.of(owner)?.exclusive !== false;
}

interface OwnedPods {
  readonly owner: Workload;
  /** The pods on other nodes, or on none yet. */
  readonly pods: readonly Pod[];
  readonly onNode: readonly Pod[];
}

/** Undefined once the controller is gone, or going. A custom one that cannot be read is assumed to exist. */
async function ownedPodsOf(loss: Loss, nodeName: string, view: ClusterView): Promise<OwnedPods | undefined> {
  const { namespace, uid } = loss;
  const lookup = await (builtInKind(loss)
    ? lookUpOwner(loss, namespace, view)
    : lookUpAnyOwner(ownerIn(loss), loss, view));
  if (builtInKind(loss)) certain(lookup, `${loss.kind} ${namespace}/${loss.name}`);
  const owner: Workload = objectIn(lookup) ?? ownerIn(loss);
  if (lookup.state === 'absent' || isTerminating(owner)) return undefined;
  const all = await view.list('Pod', { namespace, labels: owner.spec?.selector?.matchLabels });
  const own = certainList(all, `the pods of ${namespace}`).filter(
    (pod) => controllerOf(pod)?.uid === uid && !isTerminating(pod) && !isFinished(pod),
  );
  const isOnNode = ({ spec }: Pod): boolean => spec?.nodeName === nodeName;
  return { owner, pods: own.filter((pod) => !isOnNode(pod)), onNode: own.filter(isOnNode) };
}

/** The losses that an earlier run recorded on the Node, and those of these pods. */
export async function lossesOf(pods: readonly Pod[], node: Node, view: ClusterView): Promise<Loss[]> {
  const lossOf = async (lost: readonly Pod[]): Promise<Loss> => {
    const { apiVersion = '', kind = '', name = '', uid = '' } = controllerOf(lost[0] as Pod) ?? {};
    const loss = {
      apiVersion,
      kind,
      namespace: lost[0]?.metadata.namespace ?? '',
      name,
      uid,
      pods: lost.map(nameOf),
      ready: 0,
    };
    const elsewhere = (await ownedPodsOf(loss, nameOf(node), view))?.pods.filter(isPodReady) ?? [];
    return { ...loss, ready: elsewhere.length + lost.length };
  };
  const found = await mapAsync(groupBy(pods, (pod) => controllerOf(pod)?.uid ?? '').values(), lossOf);
  return uniqueBy([...recordedOn(node), ...found], ({ uid }) => uid);
}

function stateOf(pod: Pod): string {
  const unscheduled = pod.status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  if (unscheduled) return `cannot be scheduled: ${truncate(unscheduled.message ?? '', 300)}`;
  const [waiting] = statusesOf(pod).flatMap(({ state }) => state?.waiting?.reason ?? []);
  return `is not Ready yet${waiting ? `: ${waiting}` : ''}`;
}

/** A workload that was short of pods for other reasons need only get back what it lost. */
export async function unreplaced(losses: readonly Loss[], nodeName: string, view: ClusterView): Promise<Pending[]> {
  const pendingOf = async (loss: Loss): Promise<Pending[]> => {
    const owned = await ownedPodsOf(loss, nodeName, view);
    if (!owned) return [];
    const unready = owned.pods.filter((pod) => !isPodReady(pod));
    const short = Math.min(loss.ready, owned.owner.spec?.replicas ?? loss.ready) > owned.pods.length - unready.length;
    const awaited = short ? [...unready, ...owned.onNode] : unready.filter((pod) => loss.pods.includes(nameOf(pod)));
    if (short && awaited.length === 0) return [{ object: owned.owner, text: 'has not replaced its pod yet' }];
    return awaited.map((object) => ({ object, text: stateOf(object) }));
  };
  return flatMapAsync(losses, pendingOf);
}
