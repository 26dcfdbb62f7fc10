// Finds the controller of a finalizer: it makes each lookup once, and `rank.ts` and `decide.ts` judge them.

import pMap from 'p-map';
import { classify, soundsLikeFailure } from '../../kube/errors/classify.ts';
import { groupOf, isKind, isTerminating, type KubeObject, nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import { isFinished } from '../../kube/pods/pod.ts';
import { type ClusterView, hasFailed, itemsIn, type ListLookup, objectIn } from '../../kube/view.ts';
import { groupBy, unique, uniqueBy } from '../../util/collections.ts';
import { truncate } from '../../util/text.ts';
import { type FinalizerRow, finalizerRowOf } from '../../vendors/finalizers.ts';
import { onceFor } from '../cache.ts';
import { resourceTypeFor } from '../objects/references.ts';
import { eventsAbout, type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import { podsOfWorkload } from '../pods/pods-of.ts';
import { cluesFor, isBuiltInGroup, isLeaseOf, recentActivity } from './clues.ts';
import type { Controller } from './controller.ts';
import { decide, describeLease, type Findings, isHeld } from './decide.ts';
import { type Candidate, holdsLease, type Question, rankCandidates } from './rank.ts';
import { type Account, accountNamed, Rbac, type Target, userNameOf } from './rbac.ts';
import { isScaledToZero, type Runner, Runners, reportsReadyPod, userOf } from './runners.ts';

interface Workloads {
  readonly runners: Runners;
  /** What was not read, and why. Each is a clause. */
  readonly gaps: readonly string[];
  readonly failed: boolean;
  /** For a file whose workloads are all in one namespace. */
  readonly onlyNamespace: string | undefined;
}

type Rights = Pick<Question, 'rbac'> & Pick<Findings, 'rbacFailed' | 'gaps'>;
type Lists = Readonly<Record<string, ListLookup<KubeObject>>>;

/** A file cannot show that a kind has no objects, so only the `required` kinds are missed in one. */
function gapsIn(optional: Lists, required: Lists = {}): string[] {
  const unread = Object.entries({ ...required, ...optional }).flatMap(([resource, list]) =>
    list.state === 'unknown' && (resource in required || hasFailed(list)) ? { resource, reason: list.reason } : [],
  );
  return [...groupBy(unread, ({ reason }) => reason)].map(
    ([reason, alike]) => `could not list ${alike.map(({ resource }) => resource).join(', ')} (${reason})`,
  );
}

export function readRbac(view: ClusterView): Promise<Rights> {
  return onceFor(view, 'rbac', async () => {
    const [clusterroles, clusterrolebindings, roles, rolebindings] = await Promise.all([
      view.list('ClusterRole'),
      view.list('ClusterRoleBinding'),
      view.list('Role'),
      view.list('RoleBinding'),
    ]);
    const gaps = gapsIn({ roles, rolebindings }, { clusterroles, clusterrolebindings });
    const rbac = new Rbac(
      [...itemsIn(clusterroles), ...itemsIn(roles)],
      [...itemsIn(clusterrolebindings), ...itemsIn(rolebindings)],
    );
    return {
      // A partial read would show permissions as missing.
      rbac: gaps.length === 0 ? rbac : undefined,
      rbacFailed: [clusterroles, clusterrolebindings, roles, rolebindings].some(hasFailed),
      gaps: gaps.map((gap) => `RBAC can identify the controller, but graceguard ${gap}`),
    };
  });
}

export function readWorkloads(view: ClusterView): Promise<Workloads> {
  return onceFor(view, 'workloads', async () => {
    const [deployments, statefulsets, daemonsets] = await Promise.all([
      view.list('Deployment'),
      view.list('StatefulSet'),
      view.list('DaemonSet'),
    ]);
    const workloads: Workload[] = [...itemsIn(deployments), ...itemsIn(statefulsets), ...itemsIn(daemonsets)];
    const hasOnlyPods = deployments.state === 'unknown' && !hasFailed(deployments);
    const pods = hasOnlyPods ? itemsIn(await view.list('Pod')).filter((pod) => !isFinished(pod)) : [];
    const isFile = deployments.state === 'found' && deployments.at === undefined;
    const namespaces = unique(workloads.map(({ metadata }) => metadata.namespace));
    return {
      runners: new Runners([...workloads, ...pods].filter((each) => !isTerminating(each))),
      gaps: gapsIn({ statefulsets, daemonsets }, { deployments }),
      failed: [deployments, statefulsets, daemonsets].some(hasFailed),
      onlyNamespace: isFile && namespaces.length === 1 ? namespaces[0] : undefined,
    };
  });
}

/** One pod of each ServiceAccount. A controller may run as a bare pod, a Job or a custom workload. */
async function podsRunningAs(users: readonly string[], view: ClusterView): Promise<{ pods: Pod[]; gaps: string[] }> {
  const read = ([namespace, [first, second]]: [string, Account[]]): Promise<ListLookup<Pod>> =>
    view.list('Pod', second ? { namespace } : { namespace, fields: { 'spec.serviceAccountName': first?.name ?? '' } });
  const byNamespace = groupBy(
    users.flatMap((user) => accountNamed(user) ?? []),
    ({ namespace }) => namespace,
  );
  const lists = await pMap(byNamespace, read, { concurrency: 8 });
  const pods = lists.flatMap(itemsIn).filter((pod) => !isFinished(pod) && users.includes(userOf(pod)));
  return {
    pods: uniqueBy(
      pods.toSorted((a, b) => Number(isTerminating(a)) - Number(isTerminating(b))),
      userOf,
    ),
    gaps: unique(lists.flatMap((pods) => gapsIn({ pods }))),
  };
}

async function inControlPlane(view: ClusterView): Promise<Controller> {
  const lease = objectIn(await view.get('Lease', 'kube-controller-manager', 'kube-system'));
  if (!lease) return { state: 'unknown', complete: false, clue: 'the Lease of kube-controller-manager was not seen' };
  const state = isHeld(lease, view.now()) ? 'running' : 'failing';
  return { state, complete: true, clue: describeLease(lease, view.now()) };
}

/** Why no workload is looked for, if a cloud provider runs the controller. */
function hostedClue({ metadata }: KubeObject, row: FinalizerRow | undefined): string | undefined {
  if (row?.hosted && metadata.labels?.[row.hosted.label] === row.hosted.value)
    return `${row.hosted.service} runs it outside the cluster`;
  return row?.runsAs === 'cloud' ? 'it usually runs outside the cluster' : undefined;
}

export async function targetOf(object: KubeObject, rbac: Rbac | undefined, view: ClusterView): Promise<Target> {
  return {
    group: groupOf(object.apiVersion ?? ''),
    resource: (await resourceTypeFor(object, view)).resource,
    namespace: object.metadata.namespace,
    name: rbac?.singlesOut(nameOf(object)) ? nameOf(object) : undefined,
  };
}

/** A rule for a kind's status or finalizers is rare for a person, but usual for a controller outside the cluster. */
function outsidersFor({ target, rbac }: Question): string[] {
  if (!rbac || isBuiltInGroup(target.group)) return [];
  return rbac.subjectsFor(target).filter((subject) => {
    if (accountNamed(subject) || subject.startsWith('system:serviceaccounts')) return false;
    const { namesGroup, writesStatus, writesFinalizers } = rbac.accessOf(subject, target);
    return namesGroup && (writesStatus || writesFinalizers);
  });
}

/** The ServiceAccounts that may update the target through this kind of wildcard rule. */
function wildcardUsers(reach: 'narrow' | 'broad', { target, rbac }: Question, runners: Runners): string[] {
  const subjects = rbac?.subjectsFor(target) ?? [];
  const hasGroup = subjects.some((subject) => subject.startsWith('system:serviceaccounts'));
  const users = unique([...subjects, ...(hasGroup ? runners.all.map(userOf) : [])]);
  return users.filter((user) => rbac?.wildcardOf(user, target) === reach);
}

async function podsOfBest([best]: readonly Candidate[], view: ClusterView): Promise<readonly Pod[]> {
  const runner = best?.runner;
  if (!runner || isKind(runner, 'Pod') || isScaledToZero(runner) || reportsReadyPod(runner)) return [];
  return itemsIn(await podsOfWorkload(runner.kind ?? '', runner, view));
}

async function shortlistFor(
  question: Question,
  workloads: Workloads,
  view: ClusterView,
): Promise<Omit<Findings, 'rbacFailed' | 'now'>> {
  const { target, leases } = question;
  const first = rankCandidates(question, workloads.runners);
  const runs = first[0]?.runner !== undefined && !isScaledToZero(first[0].runner);
  const narrow = runs ? [] : wildcardUsers('narrow', question, workloads.runners);
  const broad = runs ? [] : wildcardUsers('broad', question, workloads.runners);
  const users = runs ? [] : [...first.map(({ account }) => userNameOf(account)), ...narrow];
  const others = await podsRunningAs(
    users.filter((user) => workloads.runners.runningAs(user).length === 0),
    view,
  );
  const runners = others.pods.length > 0 ? new Runners([...workloads.runners.all, ...others.pods]) : workloads.runners;
  const candidates = others.pods.length > 0 ? rankCandidates(question, runners) : first;
  const best = candidates[0]?.runner;
  const liveAs = (some: readonly string[]): Runner[] =>
    some.flatMap((user) => runners.runningAs(user)).filter((each) => !isScaledToZero(each));
  const isPartial = target.namespace !== undefined && workloads.onlyNamespace === target.namespace;
  const saveAgain = 'so save it again for all namespaces, with the flag -A';
  const partial = `the file has only the workloads of ${target.namespace}, ${saveAgain}`;
  return {
    ...question,
    candidates,
    pods: await podsOfBest(candidates, view),
    leases: leases.filter((lease) => !runners.all.some((runner) => holdsLease(runner, lease))),
    ownLeases: leases.filter((lease) => best && holdsLease(best, lease)),
    outsiders: outsidersFor(question),
    wildcards: { narrow: liveAs(narrow), broad: liveAs(broad) },
    gaps: [...others.gaps, ...(isPartial ? [partial] : [])],
  };
}

/** An RBAC refusal names the user, which is the surest clue of all. */
function refusedWriteIn(errors: readonly ReportedError[], target: Target): Question['refused'] {
  return errors
    .flatMap(({ message }) => classify(message).rule ?? [])
    .find(
      ({ user, verb, resource }) => accountNamed(user) && /^(update|patch)$/.test(verb) && resource === target.resource,
    );
}

/** A controller that ran in the object's own namespace is deleted with it, usually before it has finished. */
async function deletedWithNamespace(
  object: KubeObject,
  row: FinalizerRow | undefined,
  found: Controller,
  view: ClusterView,
): Promise<Controller> {
  const { namespace } = object.metadata;
  // The project's main operator deployed it, and outlives it. That one matters only while it is down.
  const isOnlyDeployer = row?.apart && found.state !== 'failing' && !found.name?.includes(row.runsAs);
  const ranIn = found.start ? found.namespace : found.leftAccount?.namespace;
  if (!namespace || !(isOnlyDeployer || ranIn === namespace)) return found;
  const home = objectIn(await view.get('Namespace', namespace));
  if (!home || !isTerminating(home)) return found;
  const clue = `it ran in namespace ${namespace}, which is Terminating, so it cannot be started again`;
  if (found.leftAccount) return { ...found, ranIn: namespace, clue: `${found.clue}; ${clue}` };
  return { state: 'unknown', complete: found.complete, ranIn: namespace, clue };
}

async function search(
  object: KubeObject,
  finalizer: string,
  errors: readonly ReportedError[],
  view: ClusterView,
): Promise<Controller> {
  const [workloads, { rbac, rbacFailed, gaps }, allLeases] = await Promise.all([
    readWorkloads(view),
    readRbac(view),
    view.list('Lease'),
  ]);
  const target = await targetOf(object, rbac, view);
  const clues = cluesFor(object, finalizer, errors);
  const refused = refusedWriteIn(errors, target);
  // Similar objects share one ranking.
  const key = JSON.stringify(['controller', target, finalizer, clues, refused]);
  const shortlist = await onceFor(view, key, () => {
    const leases = itemsIn(allLeases).filter((lease) => isLeaseOf(lease, object, finalizer, clues));
    const { apart } = finalizerRowOf(finalizer) ?? {};
    return shortlistFor({ target, kind: object.kind ?? '', rbac, clues, leases, apart, refused }, workloads, view);
  });
  const events = isTerminating(object) ? gapsIn({ events: await eventsAbout(object, view) }) : [];
  return decide({
    ...shortlist,
    activity: isTerminating(object) ? recentActivity(object, finalizer, errors, view.now()) : undefined,
    gaps: [...workloads.gaps, ...gaps, ...gapsIn({ leases: allLeases }), ...shortlist.gaps, ...events],
    rbacFailed,
    now: view.now(),
  });
}

/** The view must be memoized, so that all objects share one set of lookups. `logged` is from the controller's log. */
export async function findController(
  object: KubeObject,
  finalizer: string,
  view: ClusterView,
  logged: readonly ReportedError[] = [],
): Promise<Controller> {
  const row = finalizerRowOf(finalizer);
  const isBuiltIn = row?.runsAs === 'control-plane';
  const errors = [...logged, ...(isTerminating(object) && !isBuiltIn ? await reportedErrorsOf(object, view) : [])];
  const error = errors.find(
    ({ normal, message, lastAt }) => !normal && (lastAt === undefined ? soundsLikeFailure(message) : message),
  );
  const lastError = error && truncate(`${error.heading}: ${error.message}`, 400);
  if (isBuiltIn) return { ...(await inControlPlane(view)), lastError };
  const hosted = hostedClue(object, row);
  if (!hosted)
    return {
      ...(await deletedWithNamespace(object, row, await search(object, finalizer, errors, view), view)),
      lastError,
    };
  const activity = recentActivity(object, finalizer, errors, view.now());
  const clue = activity ? `${activity}; ${hosted}` : hosted;
  return { state: activity ? 'running' : 'unknown', complete: false, hosted: true, clue, lastError };
}
