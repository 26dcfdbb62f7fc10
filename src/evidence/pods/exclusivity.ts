import pMap from 'p-map';
import {
  type Claim,
  controllerOf,
  groupOf,
  type Kind,
  kindOf,
  type OwnerReference,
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

/** Whether a second copy of a pod must not overlap it. Diagnosis takes `unknown` as yes; a rule may not deny on it. */
export interface Exclusivity {
  readonly answer: 'yes' | 'no' | 'unknown';
  /** Completes "The pod ...". */
  readonly because: string;
}

const NO: Exclusivity = { answer: 'no', because: 'may overlap with its replacement' };

function yes(because: string): Exclusivity {
  return { answer: 'yes', because };
}

function unknown(what: string): Exclusivity {
  return { answer: 'unknown', because: `may be exclusive: ${what} could not be read` };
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

function belongsTo({ apiVersion = '', kind, name }: OwnerReference): string {
  const group = groupOf(apiVersion);
  return `belongs to ${kind}${group && `.${group}`} ${name}`;
}

function byCustomOwner(owner: OwnerReference, { pod, workloads }: Search): Exclusivity {
  const row = workloads.of(owner);
  if (row) return row.exclusive ? yes(`${belongsTo(owner)}, whose pods must not overlap`) : NO;
  const isWorker = ({ workers, pinned }: WorkloadKind): boolean =>
    workers !== undefined && !pinned && selects({ matchLabels: workers }, pod.metadata.labels ?? {});
  if (builtInKind(owner) === 'Pod' && workloads.all.some(isWorker)) return NO;
  return yes(`${belongsTo(owner)}, a controller that graceguard does not know`);
}

/** What a workload allows gives way only to the policy's own word on its owner. */
function byPolicy(workload: Workload, { workloads }: Search): Exclusivity {
  const owner = controllerOf(workload);
  return owner && workloads.of(owner)?.pinned ? yes(`${belongsTo(owner)}, whose pods must not overlap`) : NO;
}

/** OpenShift sets it on the pods of a DeploymentConfig. No other ReplicationController is worth a lookup. */
const DEPLOYMENT_CONFIG_LABEL = 'deploymentconfig';

function byReplicationController(controller: Workload, search: Search): Exclusivity {
  const owner = controllerOf(controller);
  const row = owner && search.workloads.of(owner);
  if (!row || controller.spec?.strategy?.type !== 'Recreate') return byPolicy(controller, search);
  return { answer: row.listed ? 'yes' : 'unknown', because: `belongs to ${owner.name}, a Recreate ${owner.kind}` };
}

async function byOwner(owner: OwnerReference | undefined, search: Search, hops = 0): Promise<Exclusivity> {
  if (!owner) return NO;
  const { namespace, labels } = search.pod.metadata;
  const kind = builtInKind(owner);
  if (kind === 'StatefulSet') return yes(`belongs to StatefulSet ${owner.name}`);
  const isController = kind === 'ReplicationController';
  if (kind === 'DaemonSet' || (isController && !labels?.[DEPLOYMENT_CONFIG_LABEL])) return NO;
  if (kind !== 'Deployment' && kind !== 'Job' && !isController && (kind !== 'ReplicaSet' || hops > 0))
    return byCustomOwner(owner, search);
  const workload = objectIn(await lookUpOwner(owner, namespace, search.view));
  if (!workload || workload.malformed) return unknown(`${kind} ${owner.name}`);
  if (kind === 'ReplicaSet') return byOwner(controllerOf(workload), search, hops + 1);
  if (isController) return byReplicationController(workload, search);
  const reason = oneAtATime(kind, workload);
  return reason ? yes(`belongs to ${owner.name}, ${reason}`) : byPolicy(workload, search);
}

function byClaim(name: string, claim: Claim | undefined): Exclusivity {
  if (!claim?.spec?.accessModes?.length || claim.malformed) return unknown(`claim ${name}`);
  const mode = singleWriterMode(claim);
  return mode ? yes(`holds ${name} (${mode})`) : NO;
}

/** The StatefulSet controller sets it, and `--cascade=orphan` leaves it. A new set of that name would run a second copy. */
const STATEFULSET_LABEL = 'statefulset.kubernetes.io/pod-name';

function bySpec({ metadata, spec }: Pod): Exclusivity {
  for (const volume of spec?.volumes ?? []) {
    const type = writableDiskType(volume);
    if (type) return yes(`writes to the ${type} disk ${volume.name}`);
  }
  if (metadata.labels?.[STATEFULSET_LABEL] !== undefined) return yes('was orphaned from a StatefulSet');
  const flex = spec?.volumes?.find(({ flexVolume }) => flexVolume && !flexVolume.readOnly);
  return flex ? { answer: 'unknown', because: `may be exclusive: flexVolume ${flex.name} may be a disk` } : NO;
}

export async function exclusivityOf(pod: Pod, view: ClusterView, workloads: WorkloadTable): Promise<Exclusivity> {
  if (isMirror(pod)) return NO;
  if (pod.malformed) return unknown('a field of the pod');
  const { namespace, ownerReferences } = pod.metadata;
  const answers = await Promise.all([
    ...claimNamesOf(pod).map(async (name) =>
      byClaim(name, objectIn(await view.get('PersistentVolumeClaim', name, namespace))),
    ),
    // Some operators own their pods without marking themselves as the controller.
    byOwner(controllerOf(pod) ?? ownerReferences?.[0], { pod, view, workloads }),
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

/** The exclusive pods among these that may be running. Those that show it themselves cost no lookup. */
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
