// What can be seen of a drain that makes no progress, though no PDB holds it.

import { occurrenceOf } from '../../kube/event.ts';
import { controllerOf, isTerminating, type KubeObject, type ObjectOf, type Pod } from '../../kube/kinds.ts';
import { isBeingDrained } from '../../kube/nodes/eviction.ts';
import { OUT_OF_SERVICE, taintOf } from '../../kube/nodes/node.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { groupBy, unique } from '../../util/collections.ts';
import { MINUTE, parseTime } from '../../util/time.ts';
import { eventsAbout } from '../objects/reported-errors.ts';
import type { Reader } from '../reader.ts';
import { type DrainerReport, type DrainInProgress, gatherDrainers, gatherDrainJob } from './drainer.ts';
import type { NodeContents } from './node.ts';

export interface Stall {
  /** When the node began to be emptied, or 0 if that is not known. */
  readonly since: number;
  /** A drain that nothing refuses would have moved on by now. */
  readonly isLate: boolean;
  /** The tools were looked for, which the daemons never do. */
  readonly isSearched?: boolean;
  readonly reports: readonly DrainerReport[];
  /** It names pods/eviction, but in an API group that does not have it. */
  readonly wrongRole?: KubeObject | undefined;
  /** The pod of a DaemonSet, whose earlier pods something other than the DaemonSet has deleted. */
  readonly refilled?: Pod | undefined;
  /** It has left the node under the same name, and is still being evicted. */
  readonly chased?: { readonly pod: Pod; readonly sign: string } | undefined;
}

const LATE = 5 * MINUTE;
const REPEATED = 3;
/** The name of a StatefulSet's pod, which its replacement takes too. */
const STABLE_NAME = /\b[a-z][a-z0-9-]{0,60}-\d{1,3}(?![\w.-])/g;

/** cluster-autoscaler gives the time as the value of its taint. */
function beganAt({ node, leaving, status }: NodeContents): number | undefined {
  const taint = node.spec?.taints?.find(({ key = '' }) => /^(ToBeDeletedBy|karpenter\.sh\/disrupt)/.test(key));
  const tainted = parseTime(taint?.timeAdded) ?? (Number(taint?.value) * 1000 || undefined);
  return leaving?.cordonedAt ?? tainted ?? parseTime(node.metadata.deletionTimestamp) ?? status.health?.downSince;
}

/** An Eviction's own group is `policy`, but RBAC goes by the group of pods. */
function grantsNoEviction({ rules = [] }: ObjectOf<'ClusterRole'>): boolean {
  const named = rules.filter(({ resources }) => resources?.includes('pods/eviction'));
  return named.length > 0 && !named.some(({ apiGroups }) => apiGroups?.some((group) => group === '' || group === '*'));
}

/** The names of the pods that are evicted over and over, each with what shows that. */
async function evictedAgain({ reports, since }: Stall, { view, logs }: Reader): Promise<(readonly [string, string])[]> {
  const isCurrent = (time = 0): boolean => view.now() - time < LATE;
  const stops = itemsIn(await view.list('Event', { fields: { reason: 'Killing' } }))
    .map(occurrenceOf)
    .filter(({ firstAt, message }) => firstAt >= since && message.startsWith('Stopping'));
  const byEvents = [...groupBy(stops, ({ about, message }) => `${about.namespace}/${about.name} ${message}`).values()]
    .filter((same) => same.length >= REPEATED && same.some(({ lastAt }) => isCurrent(lastAt)))
    .map((same) => [same[0]?.about.name ?? '', `It has been stopped ${same.length} times since the cordon.`] as const);
  const byLogs = reports.map(async ({ runner, who }) => {
    const aliases = ['eviction', 'evicting', 'Evicting'];
    const found = runner?.kind === 'Deployment' && (await logs?.({ object: runner, writers: [runner], aliases }));
    const line = (found && isCurrent(found.lastMentionAt) && found.lastMention) || '';
    return unique(line.match(STABLE_NAME) ?? []).map((name) => [name, `The log of ${who} says: ${line}`] as const);
  });
  return [...byEvents, ...(await Promise.all(byLogs)).flat()].slice(0, 5);
}

async function movedPodNamed(name: string, since: number, view: ClusterView): Promise<Pod | undefined> {
  const pods = itemsIn(await view.list('Pod', { fields: { 'metadata.name': name } }));
  const pod = pods.find(({ metadata }) => (parseTime(metadata.creationTimestamp) ?? 0) > since);
  const host = pod?.spec?.nodeName ? objectIn(await view.get('Node', pod.spec.nodeName)) : undefined;
  return host && !isBeingDrained(host) ? pod : undefined;
}

async function gatherChased(stall: Stall, reader: Reader): Promise<Stall['chased']> {
  for (const [name, sign] of await evictedAgain(stall, reader)) {
    const pod = await movedPodNamed(name, stall.since, reader.view);
    if (pod) return { pod, sign };
  }
  return undefined;
}

/** A rollout leaves Events of its deletes, and the pods that it or a new node has added still exist. */
async function isRefilled(pod: Pod, view: ClusterView): Promise<boolean> {
  const [{ kind, name } = {}, { namespace }] = [controllerOf(pod), pod.metadata];
  const events = itemsIn(await eventsAbout({ kind, metadata: { namespace, name } }, view)).map(occurrenceOf);
  const created = events.flatMap(({ message }) => /Created pod: (\S{1,253})/.exec(message)?.[1] ?? []);
  if (created.length < REPEATED || events.some(({ reason }) => reason !== 'SuccessfulCreate')) return false;
  const pods = await Promise.all(created.slice(-2 * REPEATED).map((each) => view.get('Pod', each, namespace)));
  return pods.filter(({ state }) => state === 'absent').length >= REPEATED - 1;
}

async function gatherRefilled({ pods, since }: DrainInProgress, view: ClusterView): Promise<Pod | undefined> {
  const isNew = ({ metadata }: Pod): boolean =>
    (parseTime(metadata.creationTimestamp) ?? 0) > Math.max(since, view.now() - 2 * LATE);
  for (const pod of pods.filter((each) => controllerOf(each)?.kind === 'DaemonSet' && isNew(each)).slice(0, REPEATED))
    if (await isRefilled(pod, view)) return pod;
  return undefined;
}

/** It does not report, and nobody has marked it as powered off or deleted it. */
export function isSilent({ node, status }: NodeContents): boolean {
  return status.health?.ready === 'Unknown' && !taintOf(node, OUT_OF_SERVICE) && !isTerminating(node);
}

/** `isExplained`: something is known to hold the drain, so only the node's own Job is asked. */
export async function gatherStall(
  facts: NodeContents,
  movable: readonly Pod[],
  isExplained: boolean,
  reader: Reader,
): Promise<Stall> {
  const { node, drainer, now } = facts;
  const since = beganAt(facts) ?? 0;
  const drain: DrainInProgress = { node, pods: itemsIn(facts.pods), movable, drainer, since };
  const reports = node.spec?.unschedulable ? await gatherDrainJob(drain, reader) : [];
  const isLate = (isBeingDrained(node) || isSilent(facts)) && !reader.drain && now - since > LATE;
  // The daemons may read neither logs nor RBAC.
  if (isExplained || !reader.logs) return { since, isLate, reports };
  // A tool that deletes its own pod starts again, and renews the cordon, so its drain never seems late.
  const isEmptied = since > 0 && isBeingDrained(node) && !isSilent(facts) && movable.length === 0;
  const refilled = isEmptied ? await gatherRefilled(drain, reader.view) : undefined;
  if (!isLate) return { since, isLate, reports, refilled };
  const stall = {
    since,
    isLate,
    refilled,
    isSearched: true,
    reports: [...reports, ...(await gatherDrainers(drain, reader))],
  };
  if (isSilent(facts)) return stall;
  return movable.length > 0
    ? { ...stall, wrongRole: itemsIn(await reader.view.list('ClusterRole')).find(grantsNoEviction) }
    : { ...stall, chased: node.spec?.unschedulable ? await gatherChased(stall, reader) : undefined };
}
