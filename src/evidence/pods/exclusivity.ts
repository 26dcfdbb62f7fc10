import pMap from 'p-map';
import {
  type Claim,
  controllerOf,
  groupOf,
  type Kind,
  kindOf,
  type OwnerReference,
  ownerOf,
  type Pod,
  type Workload,
} from '../../kube/kinds.ts';
import { isActive, isMirror } from '../../kube/pods/pod.ts';
import { oneAtATime } from '../../kube/pods/workload.ts';
import type { WorkloadKind, WorkloadTable } from '../../kube/pods/workload-table.ts';
import { selects } from '../../kube/selector.ts';
import { claimNamesOf, singleWriterMode, writableDiskType } from '../../kube/storage/volumes.ts';
import {
  ABSENT,
  type ClusterView,
  emptyView,
  itemsIn,
  type ListLookup,
  type Lookup,
  objectIn,
} from '../../kube/view.ts';

/** Whether two copies of a pod must never run. A diagnosis takes `unknown` as yes. A rule may not deny on it. */
export interface Exclusivity {
  readonly answer: 'yes' | 'no' | 'unknown';
  readonly reason?: 'owner' | 'unknown-owner' | 'pvc' | 'disk' | 'orphan' | 'flex-volume' | 'unread';
  /** The owner, PVC or volume that `reason` is about. */
  readonly subject?: string;
  /** The owner's strategy, the PVC's access mode, or the disk's type. */
  readonly detail?: string;
}

const NO: Exclusivity = { answer: 'no' };

function yes(reason: NonNullable<Exclusivity['reason']>, subject?: string, detail?: string): Exclusivity {
  return { answer: 'yes', reason, subject, detail };
}

function unread(subject: string): Exclusivity {
  return { answer: 'unknown', reason: 'unread', subject };
}

export function builtInKind(owner: OwnerReference): Kind | undefined {
  return kindOf({ apiVersion: owner.apiVersion, kind: owner.kind });
}

/** The owner itself, not another object that has since taken its name. */
export async function lookUpOwner(
  owner: OwnerReference,
  namespace: string | undefined,
  view: ClusterView,
): Promise<Lookup<Workload>> {
  const lookup = await view.get(owner.kind as 'StatefulSet', owner.name ?? '', namespace);
  const uid = objectIn(lookup)?.metadata.uid;
  return uid && owner.uid && uid !== owner.uid ? ABSENT : lookup;
}

interface Search {
  readonly pod: Pod;
  readonly view: ClusterView;
  readonly workloads: WorkloadTable;
}

function labelOfOwner({ apiVersion = '', kind, name }: OwnerReference): string {
  const group = groupOf(apiVersion);
  return `${kind}${group && `.${group}`} ${name}`;
}

function byCustomOwner(owner: OwnerReference, { pod, workloads }: Search): Exclusivity {
  const row = workloads.of(owner);
  if (row) return row.exclusive ? yes('owner', labelOfOwner(owner)) : NO;
  const isWorker = ({ workers, pinned }: WorkloadKind): boolean =>
    workers !== undefined && !pinned && selects({ matchLabels: workers }, pod.metadata.labels ?? {});
  if (builtInKind(owner) === 'Pod' && workloads.all.some(isWorker)) return NO;
  return yes('unknown-owner', labelOfOwner(owner));
}

/** The workload allows overlap. Only the policy's entry for the workload's owner can overrule that. */
function byPolicy(workload: Workload, { workloads }: Search): Exclusivity {
  const owner = controllerOf(workload);
  return owner && workloads.of(owner)?.pinned ? yes('owner', labelOfOwner(owner)) : NO;
}

/** OpenShift sets it on the pods of a DeploymentConfig. No other ReplicationController is worth a lookup. */
const DEPLOYMENT_CONFIG_LABEL = 'deploymentconfig';

function byReplicationController(controller: Workload, search: Search): Exclusivity {
  const owner = controllerOf(controller);
  const row = owner && search.workloads.of(owner);
  if (!row || controller.spec?.strategy?.type !== 'Recreate') return byPolicy(controller, search);
  const answer = row.listed ? 'yes' : 'unknown';
  return { answer, reason: 'owner', subject: owner.name, detail: `a Recreate ${owner.kind}` };
}

async function byOwner(owner: OwnerReference | undefined, search: Search, hops = 0): Promise<Exclusivity> {
  if (!owner) return NO;
  const { namespace, labels } = search.pod.metadata;
  const kind = builtInKind(owner);
  if (kind === 'StatefulSet') return yes('owner', `StatefulSet ${owner.name}`);
  const isController = kind === 'ReplicationController';
  if (kind === 'DaemonSet' || (isController && !labels?.[DEPLOYMENT_CONFIG_LABEL])) return NO;
  if (kind !== 'Deployment' && kind !== 'Job' && !isController && (kind !== 'ReplicaSet' || hops > 0))
    return byCustomOwner(owner, search);
  const workload = objectIn(await lookUpOwner(owner, namespace, search.view));
  if (!workload || workload.malformed) return unread(`${kind} ${owner.name}`);
  if (kind === 'ReplicaSet') return byOwner(controllerOf(workload), search, hops + 1);
  if (isController) return byReplicationController(workload, search);
  const reason = oneAtATime(kind, workload);
  return reason ? yes('owner', owner.name, reason) : byPolicy(workload, search);
}

function byClaim(name: string, claim: Claim | undefined): Exclusivity {
  if (!claim?.spec?.accessModes?.length || claim.malformed) return unread(`PVC ${name}`);
  const mode = singleWriterMode(claim);
  return mode ? yes('pvc', name, mode) : NO;
}

/** `--cascade=orphan` leaves this label on the pod. A new StatefulSet of that name would run a second copy. */
const STATEFULSET_LABEL = 'statefulset.kubernetes.io/pod-name';

function bySpec({ metadata, spec }: Pod): Exclusivity {
  for (const volume of spec?.volumes ?? []) {
    const type = writableDiskType(volume);
    if (type) return yes('disk', volume.name, type);
  }
  if (metadata.labels?.[STATEFULSET_LABEL] !== undefined) return yes('orphan');
  const flex = spec?.volumes?.find(({ flexVolume }) => flexVolume && !flexVolume.readOnly);
  return flex ? { answer: 'unknown', reason: 'flex-volume', subject: flex.name } : NO;
}

export async function exclusivityOf(pod: Pod, view: ClusterView, workloads: WorkloadTable): Promise<Exclusivity> {
  if (isMirror(pod)) return NO;
  if (pod.malformed) return unread('a field of the pod');
  const { namespace } = pod.metadata;
  const answers = await Promise.all([
    ...claimNamesOf(pod).map(async (name) =>
      byClaim(name, objectIn(await view.get('PersistentVolumeClaim', name, namespace))),
    ),
    byOwner(ownerOf(pod), { pod, view, workloads }),
    bySpec(pod),
  ]);
  return answers.find(({ answer }) => answer === 'yes') ?? answers.find(({ answer }) => answer === 'unknown') ?? NO;
}

const AT_ONCE = 16;

export interface ExclusivePods {
  readonly pods: readonly Pod[];
  /** There may be more: a lookup failed, or the scan was capped. */
  readonly incomplete: boolean;
}

/** The exclusive pods among these that may be running. A pod whose own spec shows it costs no lookup. */
export async function exclusiveAmong(
  all: ListLookup<Pod>,
  view: ClusterView,
  workloads: WorkloadTable,
): Promise<ExclusivePods> {
  const active = itemsIn(all).filter(isActive);
  const blind = emptyView(view.now);
  const answers = new Map(
    await Promise.all(active.map(async (pod) => [pod, await exclusivityOf(pod, blind, workloads)] as const)),
  );
  // Lookups may run out of time, so the pods that are likeliest to be exclusive go first.
  const open = active
    .filter((pod) => answers.get(pod)?.answer === 'unknown')
    .sort((a, b) => claimNamesOf(b).length - claimNamesOf(a).length);
  await pMap(open, async (pod) => answers.set(pod, await exclusivityOf(pod, view, workloads)), {
    concurrency: AT_ONCE,
  });
  return {
    pods: active.filter((pod) => answers.get(pod)?.answer === 'yes'),
    incomplete: all.state !== 'found' || open.some((pod) => answers.get(pod)?.answer === 'unknown'),
  };
}
