// Whether the controller behind a finalizer is there, and at work. This is a hint, never proof.

import {
  fullName,
  groupOf,
  isTerminating,
  type KubeObject,
  kindKey,
  kindOf,
  type Lease,
  labelOfObject,
  nameOf,
  type Pod,
  type Workload,
} from '../kube/kinds.ts';
import { kubectl } from '../kube/kubectl.ts';
import { isFinished, isPodReady, statusesOf } from '../kube/pod.ts';
import { type ClusterView, hasFailed, itemsIn, type ListLookup, objectIn } from '../kube/view.ts';
import { readinessOf } from '../kube/workload.ts';
import { truncate } from '../util/text.ts';
import { formatDuration, MINUTE, parseTime } from '../util/time.ts';
import { onceFor } from './cache.ts';
import { type Complaint, failingConditions } from './complaints.ts';
import { bestCandidate, type Candidate, type Clue, cluesFor, isLeaseOf } from './controller-clues.ts';
import type { Controller } from './controllers/controller.ts';
import { podsOfWorkload } from './pods-of.ts';
import { finalizerRowOf } from './vendors.ts';
import { allWebhooks } from './webhooks.ts';

export type { Controller };

type Found = Omit<Controller, 'complete'>;

/** An Event that is still being repeated is refreshed at least this often. */
const RECENT = 20 * MINUTE;

function troubleOf(pod: Pod): string | undefined {
  const [status] = statusesOf(pod).filter(({ state }) => state?.waiting?.reason || state?.terminated?.exitCode);
  const ended = status?.lastState?.terminated?.reason;
  if (status) return `is in ${status.state?.waiting?.reason ?? 'Error'}${ended ? `, after ${ended}` : ''}`;
  const unscheduled = pod.status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  if (unscheduled) return `cannot be scheduled: ${truncate(unscheduled.message ?? '', 200)}`;
  return isTerminating(pod) ? 'is terminating' : undefined;
}

async function stateOfWorkload({ workload, from }: Candidate, view: ClusterView): Promise<Found> {
  const [name, { namespace }] = [labelOfObject(workload), workload.metadata];
  const said = (state: Controller['state'], text: string): Found => {
    const logs = kubectl(namespace, 'logs', name, '--all-containers', '--tail=100');
    return { state, name, namespace, clue: `${name} in ${namespace}, found by ${from}, ${text}`, logs };
  };
  if (workload.spec?.replicas === 0)
    return { ...said('gone', 'is scaled to 0'), start: kubectl(namespace, 'scale', name, '--replicas=1') };
  const pods = itemsIn(await podsOfWorkload(workload.kind ?? '', workload, view)).filter((pod) => !isFinished(pod));
  const ready =
    pods.length > 0 ? pods.some((pod) => isPodReady(pod) && !isTerminating(pod)) : readinessOf(workload)?.ready;
  if (ready) return said('running', 'has a ready pod');
  const troubled = pods.find(troubleOf);
  if (troubled) return said('failing', `has no ready pod: ${nameOf(troubled)} ${troubleOf(troubled)}`);
  if (ready === undefined) return said('unknown', 'has no status');
  const [complaint] = failingConditions(workload);
  return said('failing', `has no ready pod${complaint ? `: ${truncate(complaint.message, 200)}` : ''}`);
}

function byLease(lease: Lease, now: number, lapsed: Controller['state']): Found {
  const age = now - (parseTime(lease.spec?.renewTime) ?? 0);
  const held = Boolean(lease.spec?.holderIdentity) && age < 2 * MINUTE;
  return {
    state: held ? 'running' : lapsed,
    clue: `the leader Lease ${fullName(lease)} ${held ? 'is held' : `was last renewed ${formatDuration(age)} ago`}`,
  };
}

async function inControlPlane(view: ClusterView): Promise<Found> {
  const lease = objectIn(await view.get('Lease', 'kube-controller-manager', 'kube-system'));
  return lease ? byLease(lease, view.now(), 'failing') : { state: 'unknown', clue: 'it is part of the control plane' };
}

/** The workload behind a leader Lease, whose holder is a pod's name and a suffix, or behind a webhook for the object's group. */
async function byOtherObjects(
  object: KubeObject,
  lease: Lease | undefined,
  workloads: readonly Workload[],
  view: ClusterView,
): Promise<Candidate | undefined> {
  const named = (namespace: string | undefined, matches: (name: string) => boolean): Workload | undefined =>
    workloads.filter((each) => each.metadata.namespace === namespace && matches(nameOf(each))).at(-1);
  const holder = named(lease?.metadata.namespace, (name) =>
    Boolean(lease?.spec?.holderIdentity?.startsWith(`${name}-`)),
  );
  if (lease && holder) return { workload: holder, from: `the leader Lease ${nameOf(lease)}` };
  const group = groupOf(object.apiVersion ?? '');
  const webhook = kindOf(object)
    ? undefined
    : (await allWebhooks(view)).find(({ rules }) => rules?.some(({ apiGroups }) => apiGroups?.includes(group)));
  const { namespace, name = '' } = webhook?.clientConfig?.service ?? {};
  const stem = name.replace(/-?(webhook|service|svc|admission|server)\b/g, '');
  const served = stem
    ? named(namespace, (each) => each.startsWith(stem) && /operator|controller|manager/.test(each))
    : undefined;
  return served && { workload: served, from: `the Service of webhook ${webhook?.name}` };
}

/** Why finding no workload shows nothing. Deployments come first. */
function gapIn(lists: readonly ListLookup<Workload>[], { metadata: { namespace } }: KubeObject): string | undefined {
  const [deployments] = lists;
  const unread = lists.find(hasFailed) ?? deployments;
  if (unread?.state === 'unknown') return `the cluster's workloads could not be read (${unread.reason})`;
  const seen = lists.flatMap((list) => itemsIn(list));
  const isSaved = deployments?.state === 'found' && deployments.at === undefined;
  return isSaved && seen.length > 0 && seen.every(({ metadata }) => metadata.namespace === namespace)
    ? `the file has only the workloads of ${namespace}, so save those of all namespaces, with -A`
    : undefined;
}

/** For a file that has pods, but not their Deployments. */
async function amongSavedPods(
  clues: readonly Clue[],
  deployments: ListLookup<Workload>,
  view: ClusterView,
): Promise<Found | undefined> {
  if (deployments.state !== 'unknown' || hasFailed(deployments)) return undefined;
  const pods = itemsIn(await view.list('Pod')).filter((pod) => !isFinished(pod) && !isTerminating(pod));
  const best = bestCandidate(
    pods.map(({ metadata }) => ({ kind: 'Deployment', metadata })),
    clues,
    undefined,
  );
  const pod = pods.find(({ metadata }) => metadata === best?.workload.metadata);
  if (!pod) return undefined;
  const [name, { namespace }, ready] = [labelOfObject(pod), pod.metadata, isPodReady(pod)];
  return {
    ...{ state: ready ? 'running' : 'failing', name, namespace },
    clue: `${name} in ${namespace}, found by ${best?.from}, ${ready ? 'is ready' : (troubleOf(pod) ?? 'is not ready')}`,
    logs: kubectl(namespace, 'logs', name, '--all-containers', '--tail=100'),
  };
}

export function workloadLists(view: ClusterView): Promise<[ListLookup<Workload>, ...ListLookup<Workload>[]]> {
  return Promise.all([view.list('Deployment'), view.list('StatefulSet'), view.list('DaemonSet')]);
}

async function search(object: KubeObject, finalizer: string, view: ClusterView): Promise<Found> {
  const { runsAs = '', apart } = finalizerRowOf(finalizer) ?? {};
  if (runsAs === 'control-plane') return inControlPlane(view);
  if (runsAs === 'cloud') return { state: 'unknown', clue: 'it usually runs outside the cluster' };
  const [leases, lists] = await Promise.all([view.list('Lease'), workloadLists(view)]);
  const workloads = lists
    .flatMap((list): readonly Workload[] => itemsIn<Workload>(list))
    .filter((workload) => !isTerminating(workload));
  const clues = cluesFor(object, finalizer);
  const lease = itemsIn(leases).find((each) => isLeaseOf(each, object, finalizer, clues));
  const candidate =
    bestCandidate(workloads, clues, object.metadata.namespace) ??
    (await byOtherObjects(object, lease, workloads, view));
  const state = candidate && (await stateOfWorkload(candidate, view));
  const isBystander = apart && state?.state === 'running' && !state.name?.includes(runsAs);
  if (state && !isBystander) return state;
  const gap = gapIn(lists, object);
  if (lease) return byLease(lease, view.now(), gap ? 'failing' : 'gone');
  if (gap) return (await amongSavedPods(clues, lists[0], view)) ?? { state: 'unknown', clue: gap };
  if (clues.length === 0) return { state: 'unknown', clue: 'the finalizer gives no clue to its name' };
  const words = clues.slice(0, apart ? 1 : 2).map(({ word }) => `"${word}"`);
  return {
    state: 'gone',
    clue: `no workload's name or image has ${words.join(' or ')} in it, though it may run outside the cluster`,
  };
}

/** A recent Event about the object, from after its deletion, outweighs a search that found nothing. */
export async function findController(
  object: KubeObject,
  finalizer: string,
  complaints: readonly Complaint[],
  view: ClusterView,
): Promise<Controller> {
  const { namespace, finalizerManagers, deletionTimestamp } = object.metadata;
  const key = `controller ${kindKey(object)} ${namespace} ${finalizer} ${finalizerManagers?.[finalizer]} ${cluesFor(object, finalizer).map(({ word }) => word)}`;
  const controller = await onceFor(view, key, () => search(object, finalizer, view));
  const since = Math.max(view.now() - RECENT, (parseTime(deletionTimestamp) ?? 0) + MINUTE);
  const recent = complaints.find(({ lastAt = 0, writer }) => lastAt >= since && writer !== 'kubelet');
  if (controller.name || controller.state === 'running' || !recent)
    return { ...controller, complete: controller.state !== 'unknown' };
  return {
    state: 'running',
    complete: true,
    clue: `${recent.writer ?? 'it'} wrote an Event about the object ${formatDuration(view.now() - (recent.lastAt ?? 0))} ago`,
  };
}
