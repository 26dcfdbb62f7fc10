// A controller's work on one finalizer: who it is, and what it says in Events, conditions and its log.
import { classify, type RefusedRequest, soundsLikeFailure } from '../../kube/errors/classify.ts';
import {
  type CleanupObject,
  groupOf,
  isKind,
  isTerminating,
  type KubeObject,
  kindOf,
  labelOfObject,
  nameOf,
  type Workload,
} from '../../kube/kinds.ts';
import type { LogFinding, LogQuestion } from '../../kube/logs.ts';
import { readinessOf } from '../../kube/pods/workload.ts';
import { type ClusterView, itemsIn, objectIn, objectsIn } from '../../kube/view.ts';
import { finalizerRowOf, runsInControllerManager } from '../../vendors/finalizers.ts';
import { distinctiveWordsIn, isBuiltInGroup, RECENT, recentActivity } from '../controllers/clues.ts';
import { type Controller, hasNoAccess, isDown, type WorkloadName } from '../controllers/controller.ts';
import { logsCommand } from '../controllers/decide.ts';
import { userNameOf } from '../controllers/rbac.ts';
import type { Runner } from '../controllers/runners.ts';
import { findController, readRbac, readWorkloads } from '../controllers/search.ts';
import { knownTypes } from '../objects/references.ts';
import { loggedErrorIn, type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import type { Reader } from '../reader.ts';

export interface Work {
  readonly object: KubeObject;
  readonly finalizer: string;
  readonly controller: Controller;
  /** The log's error is first, if it has one. */
  readonly errors: readonly ReportedError[];
  readonly log?: LogFinding;
  /** Set if the controller has lately written to the object or its Events. */
  readonly activity?: string;
  /** The object's namespace, if that is Terminating. Nothing can be created there. */
  readonly closedNamespace?: string;
  /** The namespaces that the controller is limited to, if the object is in none of them. */
  readonly watchesOnly?: readonly string[];
  /** The requests that an error says RBAC refused, and that it allows now. */
  readonly allowedNow: readonly RefusedRequest[];
  /** What is down in the controller's namespace, if the controller says that it waits. */
  readonly downNearby?: readonly string[];
  /** The CRD of the object's kind is Terminating. It is read only if no error shows a controller at work. */
  readonly crdIsGoing?: boolean;
  readonly now: number;
}

type Source = Pick<Reader, 'view' | 'logs'>;

/** Each sibling costs one more log. */
const MAX_WRITERS = 3;

/** Where kubeadm, then kOps and Talos, and then OpenShift put it. */
const CONTROLLER_MANAGERS = [
  ['kube-system', 'component'],
  ['kube-system', 'k8s-app'],
  ['openshift-kube-controller-manager', 'app'],
] as const;

/** Where a provider hosts the control plane, there are none. */
export async function controllerManagers(view: ClusterView): Promise<readonly Runner[]> {
  const name = 'kube-controller-manager';
  for (const [namespace, label] of CONTROLLER_MANAGERS) {
    const list = await view.list('Pod', { namespace, labels: { [label]: name } });
    if (list.state !== 'found' || list.value.length > 0) return itemsIn(list);
  }
  // Whatever its labels, a static pod is named after its node, and so is the holder of the Lease.
  const [host] = objectIn(await view.get('Lease', name, 'kube-system'))?.spec?.holderIdentity?.split('_') ?? [];
  return host ? objectsIn(await view.get('Pod', host.startsWith(name) ? host : `${name}-${host}`, 'kube-system')) : [];
}

async function runnerNamed({ namespace, name }: WorkloadName, view: ClusterView): Promise<Runner | undefined> {
  if (name.startsWith('pod/')) return objectIn(await view.get('Pod', name.slice('pod/'.length), namespace));
  const { runners } = await readWorkloads(view);
  return runners.all.find((each) => each.metadata.namespace === namespace && labelOfObject(each) === name);
}

async function runnersNamed(names: readonly WorkloadName[], view: ClusterView): Promise<Runner[]> {
  const runners = await Promise.all(names.slice(0, MAX_WRITERS).map((each) => runnerNamed(each, view)));
  return runners.filter((each) => each !== undefined);
}

/** Whose log may tell of the finalizer, best first. */
async function writersFor(finalizer: string, controller: Controller, view: ClusterView): Promise<readonly Runner[]> {
  const { name, namespace, candidates = [], hosted } = controller;
  if (runsInControllerManager(finalizer)) return controllerManagers(view);
  if (hosted && finalizer.startsWith('service.kubernetes.io/'))
    return (await readWorkloads(view)).runners.all.filter((each) => /cloud-controller|-ccm\b/.test(nameOf(each)));
  const names = name ? [{ namespace, name }, ...candidates.filter((each) => each.name !== name)] : candidates;
  return runnersNamed(names, view);
}

export function hasOwnError(log: LogFinding | undefined): boolean {
  return log?.error !== undefined && log.error.about !== 'nearby';
}

/** A person may save the object and its controller's log, and no workload to tie the two together. */
async function hasOnlyLogs(finalizer: string, { hosted }: Controller, view: ClusterView): Promise<boolean> {
  return !hosted && !runsInControllerManager(finalizer) && (await readWorkloads(view)).runners.all.length === 0;
}

/** A partner counts only with an error about this very object, where the controller's own log has none. */
export async function searchLogs(
  question: Omit<LogQuestion, 'writers'>,
  finalizer: string,
  controller: Controller,
  { view, logs }: Source,
): Promise<LogFinding | undefined> {
  if (!logs) return undefined;
  const search = async (writers: readonly Runner[]): Promise<LogFinding | undefined> =>
    writers.length > 0 ? logs({ ...question, writers }) : undefined;
  const writers = await writersFor(finalizer, controller, view);
  if (writers.length === 0 && (await hasOnlyLogs(finalizer, controller, view))) {
    const any = await logs({ ...question, writers });
    return any.error?.about === 'object' ? any : undefined;
  }
  const own = await search(writers);
  if (hasOwnError(own) || own?.unread.length || controller.state !== 'running') return own;
  const other = await search(await runnersNamed(controller.partners ?? [], view));
  return other?.error?.about === 'object' && other.error.level === 'error' ? other : own;
}

/** Of several workloads that fit, the one that logs an error about the object, or else mentions it, is at work on it. */
function byLog(controller: Controller, log: LogFinding | undefined, now: number): Controller {
  const { state, name, candidates = [], partners = [] } = controller;
  const hasError = log?.error?.about === 'object' && log.error.level === 'error';
  const source = hasError ? log.error?.log : log?.lastMentionIn;
  const lone = source &&
    name === undefined &&
    candidates.length === 0 && { namespace: source.namespace, name: `pod/${source.pod}` };
  const [writer = lone] = [...candidates, ...partners]
    .filter((each) => each.namespace === source?.namespace && source?.pod.startsWith(`${each.name.split('/')[1]}-`))
    .sort((a, b) => b.name.length - a.name.length);
  // A recent error shows that one of the candidates runs, and is the controller.
  const isSettled = state === 'unknown' && name === undefined && hasError && now - (log.error?.at ?? 0) < RECENT;
  if (!writer || writer.name === name || (state !== 'running' && !isSettled)) return controller;
  const clue = `${writer.name} in ${writer.namespace} logs ${hasError ? 'an error about' : 'its work on'} this object`;
  return {
    ...controller,
    ...writer,
    state: 'running',
    logs: logsCommand(writer),
    clue,
    candidates: undefined,
    leaderless: false,
  };
}

/** A storage driver knows a disk or a snapshot only by its handle. */
function aliasesOf(object: KubeObject, finalizer: string): string[] {
  const suffix = finalizerRowOf(finalizer)?.loggedAsSuffix ? finalizer.split('/')[1] : undefined;
  const volume = isKind(object, 'PersistentVolume') ? object.spec?.csi?.volumeHandle : undefined;
  return [suffix, volume, (object as CleanupObject).status?.snapshotHandle].filter((each) => each !== undefined);
}

async function allowedAmong(errors: readonly ReportedError[], view: ClusterView): Promise<RefusedRequest[]> {
  const refused = errors.flatMap(({ message }) => classify(message).rule ?? []);
  const rbac = refused.length > 0 ? (await readRbac(view)).rbac : undefined;
  return refused.filter((request) => rbac?.allows(request.user, request.verb, request));
}

async function watchedInstead(
  object: KubeObject,
  controller: Controller,
  view: ClusterView,
): Promise<Work['watchesOnly']> {
  const { name, namespace, candidates } = controller;
  const own = object.metadata.namespace;
  // Each of several copies may watch its own namespaces.
  if (!name || !own || candidates) return undefined;
  const watched = ((await runnerNamed({ namespace, name }, view)) as Workload | undefined)?.watched;
  return watched?.length && !watched.includes(own) ? watched : undefined;
}

/** One that watches only other namespaces needs no RBAC in this one, which probably had a copy of its own. */
function asOtherCopy(
  controller: Controller,
  watched: Work['watchesOnly'],
  closedNamespace: string | undefined,
): Controller | undefined {
  const { name, namespace, missingRule, complete } = controller;
  if (!watched || !(missingRule || (closedNamespace && watched.join() === namespace))) return undefined;
  const clue = `${name} in ${namespace} serves only other namespaces, so this one probably had its own copy`;
  return { state: 'unknown', complete, clue, ...(closedNamespace && { ranIn: closedNamespace }) };
}

/** A controller that may not watch its kind logs that again and again. One that does not has no use for the kind. */
function asStranger(controller: Controller, log: LogFinding | undefined): Controller | undefined {
  const { name, namespace, complete } = controller;
  if (!hasNoAccess(controller) || log?.reachesBackTo === undefined || log.lastMentionAt) return undefined;
  const clue = `no controller found; ${name} in ${namespace} has no RBAC for this kind, and its log shows no refusal`;
  return { state: 'unknown', complete, clue };
}

/** A project that renames its API group leaves the old objects behind, and has no RBAC for them on purpose. */
async function afterMove(
  object: KubeObject,
  controller: Controller,
  view: ClusterView,
): Promise<Controller | undefined> {
  const { name, missingRule, complete } = controller;
  if (!missingRule || !hasNoAccess(controller) || kindOf(object)) return undefined;
  const words = distinctiveWordsIn(missingRule.apiGroup);
  const isRenamed = (group: string): boolean =>
    group !== missingRule.apiGroup && distinctiveWordsIn(group).some((word) => words.includes(word));
  const types = (await knownTypes(view)).filter(
    ({ kind, apiVersion }) => kind === object.kind && isRenamed(groupOf(apiVersion)),
  );
  const { rbac } = await readRbac(view);
  const user = userNameOf(missingRule.serviceAccount);
  const moved = types.find(({ apiVersion, resource }) =>
    rbac?.allows(user, 'watch', { group: groupOf(apiVersion), resource, namespace: object.metadata.namespace }),
  );
  return (
    moved && {
      state: 'unknown',
      moved: true,
      complete,
      clue: `${name} now handles this kind as ${moved.apiVersion}, and no longer in this API group`,
    }
  );
}

async function downBeside({ name, namespace }: Controller, view: ClusterView): Promise<string[]> {
  if (!name) return [];
  const { runners } = await readWorkloads(view);
  return runners.all
    .filter((each) => each.metadata.namespace === namespace && /^(Deployment|StatefulSet)$/.test(each.kind ?? ''))
    .filter((each) => readinessOf(each as Workload)?.ready === 0)
    .map(labelOfObject)
    .filter((label) => label !== name);
}

async function isCrdTerminating({ apiVersion = '', kind }: KubeObject, view: ClusterView): Promise<boolean> {
  const group = groupOf(apiVersion);
  if (isBuiltInGroup(group)) return false;
  const type = (await knownTypes(view)).find((each) => each.kind === kind && groupOf(each.apiVersion) === group);
  const crd = type && objectIn(await view.get('CustomResourceDefinition', `${type.resource}.${group}`));
  return crd !== undefined && isTerminating(crd);
}

async function closedNamespaceOf(
  { object, finalizer, controller }: Pick<Work, 'object' | 'finalizer' | 'controller'>,
  hasLogged: boolean,
  view: ClusterView,
): Promise<string | undefined> {
  const { namespace } = object.metadata;
  if (!namespace || finalizerRowOf(finalizer)?.runsAs === 'control-plane') return undefined;
  // For a pod, the namespace matters only to the repair of a controller that fails.
  if (isKind(object, 'Pod') && !hasLogged && controller.state !== 'failing') return undefined;
  const home = objectIn(await view.get('Namespace', namespace));
  return home && isTerminating(home) ? namespace : undefined;
}

/** `aliases` are more names by which a log may know the object. */
export async function gatherWork(
  object: KubeObject,
  finalizer: string,
  { view, logs }: Source,
  aliases: readonly string[] = [],
): Promise<Work> {
  const [reported, found] = await Promise.all([
    reportedErrorsOf(object, view),
    findController(object, finalizer, view),
  ]);
  const question = { object, aliases: [...aliasesOf(object, finalizer), ...aliases], orNearby: true };
  const finding = await searchLogs(question, finalizer, found, { view, logs });
  // The object's own Events and conditions say more than an error that may be about something else.
  const isTold = !hasOwnError(finding) && reported.some(({ message }) => soundsLikeFailure(message));
  const log = finding && isTold ? { ...finding, error: undefined } : finding;
  const logged = log?.error ? [loggedErrorIn(log.error, view.now())] : [];
  const errors = [...logged, ...reported];
  const chosen = byLog(
    logged.length > 0 ? await findController(object, finalizer, view, logged) : found,
    log,
    view.now(),
  );
  const closedNamespace = await closedNamespaceOf({ object, finalizer, controller: chosen }, logged.length > 0, view);
  const watchesOnly = await watchedInstead(object, chosen, view);
  const controller = hasOwnError(log)
    ? chosen
    : ((await afterMove(object, chosen, view)) ??
      asOtherCopy(chosen, watchesOnly, closedNamespace) ??
      asStranger(chosen, log) ??
      chosen);
  return {
    object,
    finalizer,
    controller,
    errors,
    log,
    activity: recentActivity(object, finalizer, reported, view.now()),
    closedNamespace,
    watchesOnly: controller.name ? watchesOnly : undefined,
    allowedNow: await allowedAmong(errors, view),
    downNearby: errors.some(({ message }) => classify(message).sign === 'waiting')
      ? await downBeside(controller, view)
      : [],
    crdIsGoing: logged.length === 0 && !isDown(controller) && (await isCrdTerminating(object, view)),
    now: view.now(),
  };
}
