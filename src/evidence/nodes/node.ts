import pMap from 'p-map';
import { occurrenceOf } from '../../kube/event.ts';
import {
  type Attachment,
  type CustomObject,
  type DrainRule,
  isTerminating,
  type KubeObject,
  kindKey,
  type Node,
  nameOf,
  type Pod,
  resourceTypeOf,
} from '../../kube/kinds.ts';
import {
  autoscalerOf,
  CLUSTER_API,
  type Drainer,
  KUBECTL,
  MACHINE_NAME,
  MACHINE_NAMESPACE,
  rulesForMachine,
} from '../../kube/nodes/drain.ts';
import { isBeingDrained, mustMove } from '../../kube/nodes/eviction.ts';
import { CORDON, noExecuteTaints, readyCondition, taintOf } from '../../kube/nodes/node.ts';
import { isPinnedTo } from '../../kube/storage/pinned-volume.ts';
import {
  type ClusterView,
  hasFailed,
  itemsIn,
  type ListLookup,
  objectIn,
  observed,
  type Query,
} from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { latest, parseTime } from '../../util/time.ts';
import { canMean, knownTypes } from '../objects/references.ts';
import { eventsAbout, type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import { gatherHangFacts, type HangFacts } from '../pods/hangs.ts';
import { podsOnNode } from '../pods/pods-of.ts';
import type { DiagnosisSettings, Reader } from '../reader.ts';
import { attachmentsOf, podsUsingAttachment, strayAmong } from '../storage/attachments.ts';
import { lookUpClaims } from '../storage/storage.ts';
import { isNodeDown, lookUpNode, type NodeFacts } from './node-facts.ts';

interface DrainFacts {
  readonly drainer: Drainer;
  /** The node's Machine, where it was not found. Machines usually live in a separate management cluster. */
  readonly unseenMachine?: string;
}

async function listClusterApi(kind: string, query: Query, view: ClusterView): Promise<readonly CustomObject[]> {
  const type = (await knownTypes(view)).find((each) => kindKey(each) === `${kind}.${CLUSTER_API}`);
  return type ? itemsIn(await view.list(type, query)) : [];
}

async function lookUpRules({ metadata: { namespace, labels } }: KubeObject, view: ClusterView): Promise<DrainRule[]> {
  const rules: readonly DrainRule[] = await listClusterApi('MachineDrainRule', { namespace }, view);
  const fields = { 'metadata.name': labels?.[`${CLUSTER_API}/cluster-name`] ?? '' };
  const needsCluster = rules.some(({ spec }) => spec?.machines?.some(({ clusterSelector }) => clusterSelector));
  const [cluster] = needsCluster ? await listClusterApi('Cluster', { namespace, fields }, view) : [];
  return rulesForMachine(rules, labels, cluster?.metadata.labels);
}

/** A read that fails leaves its rules out, so the caller must watch the view for failures. */
async function lookUpDrainer(node: Node, pods: readonly Pod[], view: ClusterView): Promise<DrainFacts> {
  const otherwise = autoscalerOf(node) ?? KUBECTL;
  const { [MACHINE_NAME]: name, [MACHINE_NAMESPACE]: namespace } = node.metadata.annotations ?? {};
  if (!name) return { drainer: otherwise };
  const [machine] = await listClusterApi('Machine', { namespace, fields: { 'metadata.name': name } }, view);
  if (!machine) return { drainer: otherwise, unseenMachine: name };
  if (!isTerminating(machine)) return { drainer: otherwise };
  const rules = await lookUpRules(machine, view);
  const needsNamespaces = rules.some(({ spec }) => spec?.pods?.some(({ namespaceSelector }) => namespaceSelector));
  const namespaces = needsNamespaces ? unique(pods.map(({ metadata }) => metadata.namespace ?? '')) : [];
  const labels = await Promise.all(
    namespaces.map(async (each) => [each, objectIn(await view.get('Namespace', each))?.metadata.labels] as const),
  );
  const nodeIsUnreachable = readyCondition(node)?.status === 'Unknown';
  return { drainer: { tool: 'Cluster API', rules, namespaceLabels: new Map(labels), nodeIsUnreachable } };
}

export interface NodeContents extends Partial<DrainFacts> {
  readonly node: Node;
  readonly status: NodeFacts;
  readonly pods: ListLookup<Pod>;
  readonly settings: DiagnosisSettings;
  readonly now: number;
  /** Set if its pods are meant to leave it: it is being drained, is down, or has a NoExecute taint. */
  readonly leaving?: {
    readonly attachments: ListLookup<Attachment>;
    /** The attachments that no pod uses. */
    readonly stray: readonly Attachment[];
    /** The pods that use the others. Set only if its Machine is being deleted, or cannot be seen. */
    readonly volumeUsers: readonly Pod[];
    readonly errors: readonly ReportedError[];
    readonly cordonedAt?: number;
    /** Its Machine or NodeClaim, which often says best why a drain does not finish. */
    readonly machine: CustomObject | undefined;
    /** The resources whose failed reads may hide a drain rule. */
    readonly unread: readonly string[];
  };
}

export interface DrainOutlook {
  readonly movable: readonly Pod[];
  /** Those of them with a PV that no other node can use. */
  readonly pinned: readonly Pod[];
  readonly ofMovable: readonly HangFacts[];
  /** For the pods that are not Terminating yet, if the node is down. */
  readonly ofStaying: readonly HangFacts[];
  readonly budgets: readonly ListLookup<KubeObject>[];
  readonly unread: readonly string[];
}

/** The Ready condition stands in for a Lease, and a Machine that discovery misses is reported as not found. */
const NOT_ESSENTIAL: readonly unknown[] = ['Lease', 'APIResource'];

function recordingFailures(view: ClusterView, unread: string[]): ClusterView {
  return observed(view, (answer, { type }) => {
    if (hasFailed(answer) && !NOT_ESSENTIAL.includes(type)) unread.push(resourceTypeOf(type).resource);
  });
}

async function machineOf(node: Node, view: ClusterView): Promise<CustomObject | undefined> {
  const types = (await knownTypes(view)).filter(({ kind }) => kind === 'Machine' || kind === 'NodeClaim');
  const machines = (await Promise.all(types.map((type) => view.list(type)))).flatMap(itemsIn);
  return machines.find(({ references }) =>
    references?.some((each) => each.name === nameOf(node) && canMean(node, each, node)),
  );
}

async function cordonTime(node: Node, view: ClusterView): Promise<number | undefined> {
  const events = itemsIn(await eventsAbout(node, view)).map(occurrenceOf);
  const cordons = events.filter(({ reason }) => reason === 'NodeNotSchedulable');
  return parseTime(taintOf(node, CORDON.key)?.timeAdded) ?? latest(cordons.map(({ lastAt }) => lastAt));
}

export async function gatherNodeContents(node: Node, reader: Reader): Promise<NodeContents> {
  const { view, drain, settingsFor } = reader;
  const name = nameOf(node);
  const [status, pods] = await Promise.all([lookUpNode(name, view), podsOnNode(name, view)]);
  const contents = { node, status, pods, settings: await settingsFor(node), now: view.now() };
  const draining = drain || isBeingDrained(node);
  if (!(draining || isNodeDown(status) || noExecuteTaints(node).length > 0)) return contents;
  const unread: string[] = [];
  const [drainer, machine, attachments, errors] = await Promise.all([
    draining ? lookUpDrainer(node, itemsIn(pods), recordingFailures(view, unread)) : undefined,
    draining ? machineOf(node, view) : undefined,
    attachmentsOf('node', name, view),
    reportedErrorsOf(node, view),
  ]);
  // Without the pods, every attachment would seem unused.
  const stray = hasFailed(pods) ? [] : await strayAmong(itemsIn(attachments), view);
  const awaited = drainer?.unseenMachine || (machine && isTerminating(machine)) ? itemsIn(attachments) : [];
  const volumeUsers = unique((await Promise.all(awaited.map((each) => podsUsingAttachment(each, view)))).flat());
  const cordonedAt = node.spec?.unschedulable ? await cordonTime(node, view) : undefined;
  return {
    ...contents,
    ...drainer,
    leaving: { attachments, stray, volumeUsers, errors, cordonedAt, machine, unread },
  };
}

export async function gatherDrainOutlook(
  { node, pods, leaving, settings: diagnosis }: NodeContents,
  movable: readonly Pod[],
  plainView: ClusterView,
): Promise<DrainOutlook> {
  const unread = [...(leaving?.unread ?? [])];
  const view = recordingFailures(plainView, unread);
  const staying = itemsIn(pods).filter((pod) => leaving && mustMove(pod) && !isTerminating(pod));
  const namespaces = unique(movable.map(({ metadata }) => metadata.namespace));
  const [ofMovable, ofStaying, ...budgets] = await Promise.all([
    gatherHangFacts(movable, { view, diagnosis }),
    gatherHangFacts(staying, { view, diagnosis, onlyNodes: true }),
    ...namespaces.map((namespace) => view.list('PodDisruptionBudget', { namespace })),
  ]);
  const claims = await pMap(movable, (pod) => lookUpClaims(pod, plainView), { concurrency: 8 });
  const pinned = movable.filter((_, at) =>
    claims[at]?.some(({ volume }) => volume.state === 'found' && isPinnedTo(node, volume.value)),
  );
  return { movable, pinned, ofMovable, ofStaying, budgets, unread };
}
