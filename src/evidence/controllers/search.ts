// Finds the controller of a finalizer: it makes the lookups, and `rank.ts` and `decide.ts` judge them.
import { groupOf, isKind, isTerminating, type KubeObject, nameOf, type Pod } from '../../kube/kinds.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { type FinalizerRow, finalizerRowOf } from '../../vendors/finalizers.ts';
import { onceFor } from '../cache.ts';
import { resourceTypeFor } from '../objects/references.ts';
import { eventsAbout, type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import { podsOfWorkload } from '../pods/pods-of.ts';
import { lastErrorIn, recentActivity, refusedWriteIn, reportersIn } from './activity.ts';
import { cluesFor, isBuiltInGroup, isLeaseOf } from './clues.ts';
import type { Controller } from './controller.ts';
import { decide, describeLease, type Findings, isHeld } from './decide.ts';
import { reportsReadyPod } from './health.ts';
import { gapsIn, type Inventory, podsRunningAs, readInventory } from './inventory.ts';
import { type Candidate, holdsLease, type Question, rankCandidates } from './rank.ts';
import { type Account, accountNamed, type Rbac, type Target, userNameOf } from './rbac.ts';
import { accountOf, isScaledToZero, type Runner, Runners } from './runners.ts';

type Shortlist = Pick<Findings, 'candidates' | 'pods' | 'leases' | 'outsiders' | 'wildcards' | 'gaps'>;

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
function outsidersFor(target: Target, { rbac }: Inventory): string[] {
  if (!rbac || isBuiltInGroup(target.group)) return [];
  return rbac.subjectsFor(target).filter((subject) => {
    if (accountNamed(subject) || subject.startsWith('system:serviceaccounts')) return false;
    const { namesGroup, writesStatus, writesFinalizers } = rbac.accessOf(subject, target);
    return namesGroup && (writesStatus || writesFinalizers);
  });
}

/** The ServiceAccounts that may update the target through this kind of wildcard rule. */
function wildcardAccounts(reach: 'narrow' | 'broad', target: Target, { rbac, runners }: Inventory): Account[] {
  const subjects = rbac?.subjectsFor(target) ?? [];
  const hasGroup = subjects.some((subject) => subject.startsWith('system:serviceaccounts'));
  const users = unique([...subjects, ...(hasGroup ? runners.all.map(accountOf).map(userNameOf) : [])]);
  return users.filter((user) => rbac?.wildcardOf(user, target) === reach).flatMap((user) => accountNamed(user) ?? []);
}

async function podsOfBest([best]: readonly Candidate[], view: ClusterView): Promise<readonly Pod[]> {
  const runner = best?.runner;
  if (!runner || isKind(runner, 'Pod') || isScaledToZero(runner) || reportsReadyPod(runner)) return [];
  return itemsIn(await podsOfWorkload(runner.kind ?? '', runner, view));
}

async function shortlistFor(question: Question, inventory: Inventory, view: ClusterView): Promise<Shortlist> {
  const { target, leases } = question;
  const first = rankCandidates(question, inventory.runners, inventory.rbac);
  const runs = first[0]?.runner !== undefined && !isScaledToZero(first[0].runner);
  const isUnused = (account: Account): boolean => inventory.runners.runningAs(userNameOf(account)).length === 0;
  const narrow = runs ? [] : wildcardAccounts('narrow', target, inventory);
  const broad = runs ? [] : wildcardAccounts('broad', target, inventory);
  const unused = runs ? [] : [...first.map(({ account }) => account), ...narrow].filter((each) => isUnused(each));
  const others = await podsRunningAs(unused, view);
  const runners = others.pods.length > 0 ? new Runners([...inventory.runners.all, ...others.pods]) : inventory.runners;
  const candidates = others.pods.length > 0 ? rankCandidates(question, runners, inventory.rbac) : first;
  const liveAs = (accounts: readonly Account[]): Runner[] =>
    accounts.flatMap((account) => runners.runningAs(userNameOf(account))).filter((each) => !isScaledToZero(each));
  const isPartial = target.namespace !== undefined && inventory.onlyNamespace === target.namespace;
  const partial = `the file has only the workloads of ${target.namespace}, so save it again for all namespaces, with the flag -A`;
  return {
    candidates,
    pods: await podsOfBest(candidates, view),
    leases: leases.filter((lease) => !runners.all.some((runner) => holdsLease(runner, lease))),
    outsiders: outsidersFor(target, inventory),
    wildcards: { narrow: liveAs(narrow), broad: liveAs(broad) },
    gaps: [...inventory.gaps, ...others.gaps, ...(isPartial ? [partial] : [])],
  };
}

async function search(
  object: KubeObject,
  finalizer: string,
  reportedErrors: readonly ReportedError[],
  view: ClusterView,
): Promise<Controller> {
  const inventory = await readInventory(view);
  const target = await targetOf(object, inventory.rbac, view);
  const clues = cluesFor(object, finalizer, reportersIn(reportedErrors));
  const refused = refusedWriteIn(reportedErrors, target);
  // Similar objects share one ranking.
  const key = JSON.stringify(['controller', target, finalizer, clues, refused]);
  const shortlist = await onceFor(view, key, () => {
    const leases = inventory.leases.filter((lease) => isLeaseOf(lease, object, finalizer, clues));
    const question = {
      target,
      kind: object.kind ?? '',
      clues,
      leases,
      apart: finalizerRowOf(finalizer)?.apart,
      refusedUser: refused?.user,
    };
    return shortlistFor(question, inventory, view);
  });
  const eventGaps = isTerminating(object) ? gapsIn([], [['events', await eventsAbout(object, view)]]) : [];
  return decide({
    ...shortlist,
    target,
    refused,
    activity: isTerminating(object) ? recentActivity(object, finalizer, reportedErrors, view.now()) : undefined,
    gaps: [...shortlist.gaps, ...eventGaps],
    rbacFailed: inventory.rbacFailed,
    now: view.now(),
  });
}

/** The view must be memoized, so that all objects share one set of lookups. */
export async function findController(object: KubeObject, finalizer: string, view: ClusterView): Promise<Controller> {
  const row = finalizerRowOf(finalizer);
  if (row?.runsAs === 'control-plane') return inControlPlane(view);
  const reportedErrors = isTerminating(object) ? await reportedErrorsOf(object, view) : [];
  const lastError = lastErrorIn(reportedErrors);
  const hosted = hostedClue(object, row);
  if (!hosted) return { ...(await search(object, finalizer, reportedErrors, view)), lastError };
  const activity = recentActivity(object, finalizer, reportedErrors, view.now());
  const clue = activity ? `${activity}; ${hosted}` : hosted;
  return { state: activity ? 'running' : 'unknown', complete: false, hosted: true, clue, lastError };
}
