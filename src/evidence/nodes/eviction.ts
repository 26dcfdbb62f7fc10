import { classify, soundsLikeFailure } from '../../kube/errors/classify.ts';
import {
  type Autoscaler,
  type CustomObject,
  conditionOf,
  controllerOf,
  groupOf,
  isTerminating,
  type KubeObject,
  kindKey,
  kindOf,
  type Node,
  nameOf,
  ownerOf,
  type Pod,
  type PodDisruptionBudget,
  type Workload,
} from '../../kube/kinds.ts';
import type { Drainer } from '../../kube/nodes/drain.ts';
import { CORDON, kubeletMinorOf, taintOf } from '../../kube/nodes/node.ts';
import { isFinished, isPodReady } from '../../kube/pods/pod.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';
import { evictionRowOf, GUARDS_ONLY_OWN_PODS } from '../../vendors/evictions.ts';
import { foreignFinalizersOf } from '../../vendors/finalizers.ts';
import { gatherDeadWebhook, gatherRefusal, type RefusedWrite } from '../admission/refusals.ts';
import { type RegisteredWebhook, webhooksOn } from '../admission/webhooks.ts';
import type { Controller } from '../controllers/controller.ts';
import { findController, readWorkloads } from '../controllers/search.ts';
import { searchLogs } from '../finalizers/work.ts';
import { familyOf, lookUpAnyOwner } from '../objects/references.ts';
import { loggedErrorIn, type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import type { PluginFacts } from '../plugins/node-plugin.ts';
import { covers, needsEveryPod, refusingBudgets } from '../pods/budgets.ts';
import { loggedErrors } from '../pods/logged-errors.ts';
import { workloadOf } from '../pods/pods-of.ts';
import { forHints, type Reader } from '../reader.ts';
import { gatherStartupErrors } from '../workloads/start.ts';
import { gatherNodeOperator, gatherNodeVolumes, type NodeVolumes } from './operator.ts';

export interface EvictionFacts {
  readonly pod: Pod;
  /** When the node was cordoned. An operator may have tried to move the pod only then. */
  readonly since?: number | undefined;
  /** The PDBs that refuse. With exactly one, the fields up to `autoscaler` describe it. */
  readonly budgets: readonly PodDisruptionBudget[];
  /** The node's Kubernetes is 1.`minor`. It stands in for the API server's. */
  readonly minor?: number;
  /** The cluster has no other node to move the pod to. */
  readonly isOnlyNode?: boolean;
  readonly budgetError?: ReportedError;
  /** Its pods that are Terminating or not Ready. Undefined if the PDB cannot count its pods. */
  readonly unhealthy?: readonly Pod[];
  /** For the first few of `unhealthy`. */
  readonly podErrors?: readonly (readonly ReportedError[])[];
  /** The pods that it selects, but that have another controller than this pod or none. */
  readonly strangers?: readonly Pod[];
  readonly workload?: Workload;
  /** More of its pods are Ready than its status counts. */
  readonly isStale?: boolean;
  /** Why the workload cannot create the pods that the PDB misses. */
  readonly createError?: ReportedError;
  /** Other cordoned nodes that should each have one of its pods, and have none. */
  readonly drainedPeers?: readonly string[];
  readonly autoscaler?: Autoscaler;
  /** The custom object that the PDB, the workload or the pod belongs to. */
  readonly operated?: CustomObject;
  /** The pods of the same application that are down, and that the PDB does not select. Its operator may count them. */
  readonly ailing?: readonly Pod[];
  /** What that object, and its controller's log, report. */
  readonly operatorErrors?: readonly ReportedError[];
  /** The API server refuses the operator's writes to its PDBs. */
  readonly budgetWriteError?: ReportedError;
  readonly operator?: Controller;
  readonly nodeOperator?: PluginFacts;
  readonly nodeVolumes?: NodeVolumes;
  /** The webhook that tells the operator of a drain, so that it moves the pod. */
  readonly mover?: RegisteredWebhook;
  readonly refused?: RefusedWrite;
  /** An operator that moves its own pods refuses their evictions. This is a guess, made only without a dry run. */
  readonly operatorWebhook?: RegisteredWebhook;
  /** A weaker guess of that kind: a webhook for the evictions of all pods. */
  readonly otherWebhook?: RegisteredWebhook;
  /** What the log of the guessed webhook says of the pod. */
  readonly webhookError?: ReportedError;
}

/** A pod that runs or crashes says why it is not Ready only in its log. */
async function errorsOfMember(pod: Pod, reader: Reader): Promise<ReportedError[]> {
  const hasRun = pod.status?.phase === 'Running' && !isTerminating(pod);
  const logged = hasRun ? await loggedErrors({ object: pod, writers: [pod] }, reader) : [];
  return [...logged, ...(await gatherStartupErrors(pod, reader.view))];
}

/** A quota, a webhook or Pod Security may refuse the replacement of an evicted pod. */
async function createErrorOf(pod: Pod, view: ClusterView): Promise<ReportedError | undefined> {
  const workload = await workloadOf(pod, view);
  return workload && (await reportedErrorsOf(workload, view)).find(({ reason }) => reason.includes('FailedCreate'));
}

/** A sync that fails leaves the last good counts in the status. An Event outlasts the failure, so the condition decides. */
function cannotCount(budget: PodDisruptionBudget, error: ReportedError | undefined): boolean {
  if (error && !budget.status?.expectedPods) return true;
  const condition = conditionOf(budget, 'DisruptionAllowed');
  return condition ? condition.reason === 'SyncFailed' : error?.reason === 'CalculateExpectedPodCountFailed';
}

/** An operator that keeps one pod on each node of a role names it after the node, and skips a cordoned node. */
async function drainedPeersOf(pod: Pod, selected: readonly Pod[], view: ClusterView): Promise<string[]> {
  const isPerNode = selected.every((each) => each.spec?.nodeName && nameOf(each).endsWith(each.spec.nodeName));
  const node = isPerNode ? objectIn(await view.get('Node', pod.spec?.nodeName ?? '')) : undefined;
  const roles = Object.entries(node?.metadata.labels ?? {}).filter(([key]) => key.startsWith('node-role.'));
  if (roles.length === 0) return [];
  return itemsIn(await view.list('Node', { labels: Object.fromEntries(roles) }))
    .filter(({ spec }) => spec?.unschedulable)
    .map(nameOf)
    .filter((name) => !selected.some(({ spec }) => spec?.nodeName === name));
}

/** The pods that the PDB misses have left this pod's node, and can run nowhere else. */
export function missesOnlyNeighbors({ pod, unhealthy = [] }: EvictionFacts): boolean {
  const isPinnedHere = ({ spec }: Pod): boolean =>
    !spec?.nodeName && Object.values(spec?.nodeSelector ?? {}).includes(pod.spec?.nodeName ?? '');
  return unhealthy.length > 0 && unhealthy.every(isPinnedHere);
}

async function gatherBudget(pod: Pod, budget: PodDisruptionBudget, reader: Reader): Promise<Partial<EvictionFacts>> {
  const { view } = reader;
  const errors = await reportedErrorsOf(budget, view);
  const budgetError = errors.find(({ message, reason }) => message && !reason.endsWith('InsufficientPods'));
  const query = { namespace: pod.metadata.namespace, labels: budget.spec?.selector?.matchLabels };
  const selected = itemsIn(await view.list('Pod', query)).filter((each) => covers(budget, each.metadata.labels));
  if (cannotCount(budget, budgetError))
    return { budgetError, strangers: selected.filter((each) => controllerOf(each)?.kind !== controllerOf(pod)?.kind) };
  const unhealthy = selected.filter((each) => !isFinished(each) && (!isPodReady(each) || isTerminating(each)));
  const podErrors = await Promise.all(unhealthy.slice(0, 2).map((each) => errorsOfMember(each, reader)));
  const healthy = selected.filter((each) => isPodReady(each) && !isTerminating(each)).length;
  if (healthy > Math.max(budget.status?.currentHealthy ?? 0, budget.status?.desiredHealthy ?? 0))
    return { unhealthy, isStale: true };
  if (unhealthy.length === 0 && !needsEveryPod(budget))
    return { budgetError, unhealthy, createError: await createErrorOf(pod, view) };
  const workload = needsEveryPod(budget) ? await workloadOf(pod, view) : undefined;
  if (!workload) return { budgetError, unhealthy, podErrors, drainedPeers: await drainedPeersOf(pod, selected, view) };
  return { budgetError, unhealthy, podErrors, workload, autoscaler: await autoscalerFor(workload, view) };
}

/** A Rollout is scaled through itself, not through its ReplicaSets. */
async function autoscalerFor(workload: Workload, view: ClusterView): Promise<Autoscaler | undefined> {
  const targets = [{ kind: workload.kind, name: nameOf(workload) }, controllerOf(workload)];
  return itemsIn(await view.list('HorizontalPodAutoscaler', { namespace: workload.metadata.namespace })).find(
    ({ spec: { scaleTargetRef: target } = {} }) =>
      targets.some((each) => each && each.kind === target?.kind && each.name === target?.name),
  );
}

/** The labels that most narrowly name an application come first. */
const APP_LABELS = ['cnpg.io/cluster', 'cluster-name', 'strimzi.io/name', 'app.kubernetes.io/instance', 'app'];

async function ailingBeside({ metadata }: Pod, budget: PodDisruptionBudget, view: ClusterView): Promise<Pod[]> {
  const key = APP_LABELS.find((each) => metadata.labels?.[each]);
  if (!key) return [];
  const pods = await view.list('Pod', {
    namespace: metadata.namespace,
    labels: { [key]: metadata.labels?.[key] ?? '' },
  });
  return itemsIn(pods).filter(
    (each) => !covers(budget, each.metadata.labels) && !isFinished(each) && !isPodReady(each),
  );
}

/** An operator may fail on a PDB that does not exist yet, so its log is searched for the kind. */
const BUDGET_WORDS = ['PodDisruptionBudget', 'poddisruptionbudgets', 'PDB', 'pdb'];
const REFUSALS = ['admission', 'restricted', 'rbac', 'invalid', 'kind-missing'];

/** One operator may serve many namespaces. */
function isRefusedBudgetWrite({ reason, message, normal }: ReportedError, { metadata }: Pod): boolean {
  const { sign, rule } = classify(message);
  const isHere = (rule?.namespace ?? metadata.namespace) === metadata.namespace;
  return (
    reason === 'log' && !normal && isHere && /\bpdb\b|disruption ?budget/i.test(message) && REFUSALS.includes(sign)
  );
}

/** An operator may leave no owner on what it makes. Its name then shares a word with the application's. */
async function unownedErrors({ pod, budgets, since }: EvictionFacts, reader: Reader): Promise<ReportedError[]> {
  if (!reader.logs || !(evictionRowOf(pod) ?? controllerOf(pod)?.kind === 'StatefulSet')) return [];
  const names = [...budgets.map(nameOf), ...Object.entries(pod.metadata.labels ?? {}).flat()];
  const words = new Set(names.flatMap((each) => each.split(/[^a-z]/)).filter((word) => word.length > 3));
  const writers = (await readWorkloads(reader.view)).runners.all.filter((each) => {
    const own = nameOf(each).split('-');
    return own.includes('operator') && own.some((word) => word !== 'operator' && words.has(word));
  });
  const errors = await loggedErrors({ object: pod, aliases: budgets.map(nameOf), writers, since }, reader);
  return errors.filter(({ general }) => !general);
}

async function gatherOperator(facts: EvictionFacts, reader: Reader): Promise<Partial<EvictionFacts>> {
  const [{ pod, budgets, workload, since }, { view }] = [facts, reader];
  const owners = [workload, pod, ...budgets].flatMap((each) => (each && ownerOf(each)) ?? []);
  const owner = owners.find((each) => !kindOf(each));
  const operated = owner && objectIn(await lookUpAnyOwner(pod, owner, view));
  if (!operated) return { operatorErrors: await unownedErrors(facts, forHints(reader)) };
  // The controller of an object's finalizer is its operator. Without one, the API group is the clue.
  const [finalizer = `${groupOf(operated.apiVersion ?? '')}/`] = foreignFinalizersOf(operated);
  const operator = reader.logs && (await findController(operated, finalizer, view));
  const search = async (aliases: readonly string[]): Promise<ReportedError[]> => {
    const log = operator && (await searchLogs({ object: operated, aliases, since }, finalizer, operator, reader));
    return log?.error ? [loggedErrorIn(log.error, view.now())] : [];
  };
  const errors = [...(await search([pod, ...budgets].map(nameOf))), ...(await reportedErrorsOf(operated, view))];
  const ofKind = budgets.some(ownerOf) ? await search(BUDGET_WORDS) : [];
  const budgetWriteError = [...errors, ...ofKind].find((each) => isRefusedBudgetWrite(each, pod));
  return {
    operated,
    budgetWriteError,
    operator,
    // A status also says that all is well.
    operatorErrors: (budgetWriteError ? [budgetWriteError] : errors).filter(
      ({ general, reason, message }) =>
        (budgetWriteError || !general) && (reason !== 'status' || soundsLikeFailure(message)),
    ),
  };
}

/** A webhook of the pod's own project, or else one that is registered only for evictions. */
async function evictionWebhooksOn(pod: Pod, view: ClusterView): Promise<Partial<EvictionFacts>> {
  const { labels = {}, ownerReferences = [] } = pod.metadata;
  const projects = [...Object.keys(labels), ...ownerReferences.map(({ apiVersion }) => apiVersion)].map(familyOf);
  const webhooks = await webhooksOn(pod, 'CREATE', view, 'eviction');
  const isForEvictions = ({ name = '', rules = [] }: RegisteredWebhook): boolean =>
    !GUARDS_ONLY_OWN_PODS.test(name) &&
    rules.every(({ resources = [] }) => resources.every((each) => /^pods(\/eviction)?$/.test(each)));
  return {
    operatorWebhook: webhooks.find(({ name }) => projects.includes(familyOf(`${name}/`))),
    otherWebhook: webhooks.find(isForEvictions),
  };
}

/** What must act before an operator's PDB allows the eviction. */
async function gatherMovers({ pod, operator }: EvictionFacts, { view, logs }: Reader): Promise<Partial<EvictionFacts>> {
  // The daemons may not read an operator's objects.
  if (!logs) return {};
  return {
    nodeOperator: await gatherNodeOperator(pod, operator, view),
    nodeVolumes: await gatherNodeVolumes(pod, view),
    mover: (await evictionWebhooksOn(pod, view)).operatorWebhook,
  };
}

async function webhookErrorOn(
  pod: Pod,
  webhook: RegisteredWebhook | undefined,
  reader: Reader,
): Promise<ReportedError | undefined> {
  const { namespace, name } = webhook?.clientConfig?.service ?? {};
  const labels = name && reader.logs && objectIn(await reader.view.get('Service', name, namespace))?.spec?.selector;
  const writers = labels ? itemsIn(await reader.view.list('Pod', { namespace, labels })) : [];
  const [error] = await loggedErrors({ object: pod, writers }, reader);
  return error;
}

async function gatherAdmission(pod: Pod, reader: Reader): Promise<Partial<EvictionFacts>> {
  const { view, probe } = reader;
  const dryRun = await probe?.(pod, 'eviction');
  if (dryRun?.state === 'absent') return {};
  if (dryRun?.state === 'found') return { refused: await gatherRefusal(dryRun.value, view) };
  const refused = await gatherDeadWebhook(pod, 'CREATE', view, 'eviction');
  if (refused) return { refused };
  const guess = await evictionWebhooksOn(pod, view);
  return {
    ...guess,
    webhookError: await webhookErrorOn(pod, guess.operatorWebhook ?? guess.otherWebhook, forHints(reader)),
  };
}

/** A file may hold one Node of many, so the scheduler must confirm the count. */
async function hasOneNode({ view, logs }: Reader): Promise<boolean> {
  // The daemons cannot see whether a storage system still has volumes attached.
  if (!logs) return false;
  const pending = itemsIn(await view.list('Pod', { fields: { 'status.phase': 'Pending' } }));
  const sawOne = pending.some((pod) => conditionOf(pod, 'PodScheduled')?.message?.startsWith('0/1 nodes'));
  return sawOne && itemsIn(await view.list('Node')).length === 1;
}

/** Before Kubernetes 1.19, a PDB holds a Pending pod like any other. */
function asJudgedBy(minor: number, pod: Pod): Pod {
  return minor < 19 ? { ...pod, status: { ...pod.status, phase: 'Running' } } : pod;
}

/** `waiting` is the tool that waits for the pod instead of evicting it, if any. */
export async function gatherEvictionFacts(
  pod: Pod,
  node: Node,
  waiting: Drainer | undefined,
  reader: Reader,
): Promise<EvictionFacts> {
  // Cluster API lets the pod end by itself. An autoscaler evicts it later, so its PDB still matters.
  if (waiting?.tool === 'Cluster API') return { pod, budgets: [] };
  const list = await reader.view.list('PodDisruptionBudget', { namespace: pod.metadata.namespace });
  const minor = kubeletMinorOf(node) ?? Number.POSITIVE_INFINITY;
  const budgets = refusingBudgets(asJudgedBy(minor, pod), itemsIn(list));
  const [budget, second] = budgets;
  if (second || (waiting && !budget)) return { pod, budgets };
  const refusal = await (budget ? gatherBudget(pod, budget, reader) : gatherAdmission(pod, reader));
  const since = parseTime(taintOf(node, CORDON.key)?.timeAdded);
  const facts = { pod, budgets, minor, since, isOnlyNode: budget && (await hasOneNode(reader)), ...refusal };
  const isRefused = budget || facts.refused || facts.operatorWebhook;
  // A VM's own status shows that it cannot move. That needs no search for its operator.
  if (!isRefused)
    return isVirtualMachine(controllerOf(pod))
      ? { ...facts, ...(await gatherOperator(facts, { ...reader, logs: undefined })) }
      : facts;
  const isOperated = budget && (ownerOf(budget) ?? evictionRowOf(pod));
  const all = { ...facts, ...(await gatherOperator(facts, reader)) };
  if (!isOperated) return all;
  return { ...all, ailing: await ailingBeside(pod, budget, reader.view), ...(await gatherMovers(all, reader)) };
}

export function isVirtualMachine(object: Pick<KubeObject, 'apiVersion' | 'kind'> | undefined): boolean {
  return object !== undefined && kindKey(object) === 'VirtualMachineInstance.kubevirt.io';
}
