import {
  controllerOf,
  isTerminating,
  type KubeEvent,
  type NodeReport,
  type Pod,
  type Workload,
} from '../../kube/kinds.ts';
import { isMirror, runningContainers, statusesOf } from '../../kube/pods/pod.ts';
import { TEMPLATE_KINDS } from '../../kube/pods/workload.ts';
import type { WorkloadTable } from '../../kube/pods/workload-table.ts';
import {
  type AdmissionRefusal,
  type ClusterView,
  type ListLookup,
  type Lookup,
  omitted,
  type Probe,
} from '../../kube/view.ts';
import { lookUpNode, type NodeFacts, stateOfNode } from '../nodes/node-facts.ts';
import { eventsAbout } from '../objects/reported-errors.ts';
import { type ClaimLookup, lookUpClaims, type MissingDriver, missingDriversOf } from '../storage/storage.ts';
import { builtInKind, type Exclusivity, exclusivityOf, lookUpOwner } from './exclusivity.ts';
import { lookUpReboots } from './pod-events.ts';

/** Everything that a diagnosis rests on. Naming the cause from it needs no cluster and no clock. */
export interface PodFacts {
  readonly pod: Pod;
  readonly now: number;
  /** Undefined for a pod that has no node. */
  readonly node: NodeFacts | undefined;
  readonly report: Lookup<NodeReport>;
  readonly podEvents: ListLookup<KubeEvent>;
  readonly reboots: ListLookup<KubeEvent>;
  readonly exclusivity: Exclusivity;
  readonly claims: readonly ClaimLookup[];
  readonly missingDrivers: readonly MissingDriver[];
  /** The pod's controller, looked up only if the pod has finalizers. */
  readonly owner: Lookup<Workload>;
  readonly refusal: Lookup<AdmissionRefusal>;
}

const NOT_NEEDED = omitted('not needed');

/** Only a file leaves out a dry run that was asked for. More lookups there cost the API server nothing. */
export function isFromFile({ refusal }: PodFacts): boolean {
  return refusal.state === 'unknown' && refusal.code === 'omitted' && refusal !== NOT_NEEDED;
}

function lookUpController(pod: Pod, view: ClusterView): Promise<Lookup<Workload>> | Lookup<Workload> {
  const owner = controllerOf(pod);
  const isWorkload = owner && TEMPLATE_KINDS.some((kind) => kind === builtInKind(owner));
  return isWorkload && pod.metadata.finalizers?.length ? lookUpOwner(owner, pod.metadata.namespace, view) : NOT_NEEDED;
}

/** A report says nothing of a pod that only waits to start on a healthy node. */
async function lookUpReport(pod: Pod, node: Promise<NodeFacts>, view: ClusterView): Promise<Lookup<NodeReport>> {
  const waits = pod.status?.phase === 'Pending' || statusesOf(pod).some(({ state }) => state?.waiting);
  if (waits && !isTerminating(pod) && stateOfNode(await node, false) === 'up') return NOT_NEEDED;
  return view.get('NodeReport', pod.spec?.nodeName ?? '');
}

export async function gatherPodFacts(
  pod: Pod,
  view: ClusterView,
  workloads: WorkloadTable,
  probe?: Probe,
): Promise<PodFacts> {
  const nodeName = pod.spec?.nodeName;
  const ending = isTerminating(pod) && !isMirror(pod);
  const lookingUp = nodeName ? lookUpNode(nodeName, view) : undefined;
  const [node, report, podEvents, reboots, exclusivity, claims, owner, refusal] = await Promise.all([
    lookingUp,
    lookingUp ? lookUpReport(pod, lookingUp, view) : NOT_NEEDED,
    ending && nodeName ? eventsAbout(pod, view) : NOT_NEEDED,
    ending && nodeName ? lookUpReboots(nodeName, view) : NOT_NEEDED,
    exclusivityOf(pod, view, workloads),
    lookUpClaims(pod, view),
    lookUpController(pod, view),
    ending && probe ? probe(pod) : NOT_NEEDED,
  ]);
  // A drain leaves the pods of drivers alone. It evicts storage servers, which are looked for instead.
  const isDrained = node?.object?.spec?.unschedulable && runningContainers(pod).length > 0;
  const missingDrivers = ending && !isDrained ? await missingDriversOf(pod, claims, view) : [];
  return {
    pod,
    now: view.now(),
    node,
    report,
    podEvents,
    reboots,
    exclusivity,
    claims,
    missingDrivers,
    owner,
    refusal,
  };
}

/** Only what `findProof` reads. No Event can prove anything of a pod that is reported as running. */
export async function gatherForProof(pod: Pod, exclusivity: Exclusivity, view: ClusterView): Promise<PodFacts> {
  const nodeName = pod.spec?.nodeName ?? '';
  const eventsMatter = isTerminating(pod) && runningContainers(pod).length === 0;
  const [node, report, podEvents, reboots] = await Promise.all([
    lookUpNode(nodeName, view),
    // An agent reports only pods that are being deleted.
    isTerminating(pod) ? view.get('NodeReport', nodeName) : NOT_NEEDED,
    eventsMatter ? eventsAbout(pod, view) : NOT_NEEDED,
    eventsMatter ? lookUpReboots(nodeName, view) : NOT_NEEDED,
  ]);
  const unread = { claims: [], missingDrivers: [], owner: NOT_NEEDED, refusal: NOT_NEEDED };
  return { pod, now: view.now(), node, report, podEvents, reboots, exclusivity, ...unread };
}
