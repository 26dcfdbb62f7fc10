import { type Occurrence, occurrenceOf } from '../../kube/event.ts';
import { isTerminating, type Pod } from '../../kube/kinds.ts';
import { containersOf, deletionOf, isActive, needsKubelet, statusesOf } from '../../kube/pods/pod.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { groupBy } from '../../util/collections.ts';
import { mapAsync } from '../../util/concurrent.ts';
import { lookUpNode, type NodeFacts, stateOfNode } from '../nodes/node-facts.ts';
import { eventsAbout } from '../objects/reported-errors.ts';
import type { DiagnosisSettings } from '../reader.ts';
import { lookUpClaims, type MissingDriver, missingDriversOf } from '../storage/storage.ts';
import { eventsOf } from './pod-events.ts';
import { podsOnNode } from './pods-of.ts';

const MAX_SAMPLED = 3;
/** Past this many nodes, one list of Events costs less than a list of each node's pods. */
const FEW_NODES = 10;

export interface HangFacts {
  readonly pods: readonly Pod[];
  readonly node: NodeFacts;
  readonly state: ReturnType<typeof stateOfNode>;
  readonly now: number;
  /** For each of `pods`. Read only on a node that is up. */
  readonly missingDrivers?: readonly (MissingDriver | undefined)[];
  /** A few pods that are already Terminating there. Read only on a node that is up. */
  readonly terminating?: readonly { readonly pod: Pod; readonly began: number; readonly events: Occurrence[] }[];
}

export interface HangOptions {
  readonly view: ClusterView;
  readonly diagnosis: DiagnosisSettings;
  /** Looks only for nodes that are down. */
  readonly onlyNodes?: boolean;
}

/** A failing network teardown leaves a pod with exited containers, but not yet in a terminal phase. */
function awaitsTeardown(pod: Pod): number {
  const exited = statusesOf(pod).filter(({ state }) => state?.terminated);
  return Number(isActive(pod) && exited.length >= containersOf(pod.spec).length);
}

/** Reads the Events of only a few pods: those that await teardown, and then those Terminating the longest. */
async function sampleTerminating(nodeName: string, view: ClusterView): Promise<NonNullable<HangFacts['terminating']>> {
  const sample = itemsIn(await podsOnNode(nodeName, view))
    .filter((pod) => isTerminating(pod) && !pod.spec?.hostNetwork && pod.metadata.deletionGracePeriodSeconds !== 0)
    .map((pod) => ({ pod, began: deletionOf(pod, view.now())?.began ?? 0 }))
    .sort((a, b) => awaitsTeardown(b.pod) - awaitsTeardown(a.pod) || a.began - b.began)
    .slice(0, MAX_SAMPLED);
  return mapAsync(sample, async ({ pod, began }) => ({
    pod,
    began,
    events: eventsOf(pod, await eventsAbout(pod, view)),
  }));
}

export async function gatherHangFacts(all: readonly Pod[], options: HangOptions): Promise<HangFacts[]> {
  const { view, diagnosis, onlyNodes } = options;
  const gatherNode = async ([name, pods]: [string, Pod[]]): Promise<HangFacts> => {
    const node = await lookUpNode(name, view);
    const isLeftOutOfFile = node.lookup.state === 'absent' && !node.lookup.proven;
    const state = isLeftOutOfFile ? 'up' : stateOfNode(node, diagnosis.trustCloudShutdown);
    return { pods, node, state, now: view.now() };
  };
  const byNode = groupBy(all.filter(needsKubelet), ({ spec }) => spec?.nodeName ?? '');
  const nodes = await mapAsync(byNode, gatherNode);
  const up = onlyNodes ? [] : nodes.filter(({ state }) => state === 'up');
  const kills = up.length > FEW_NODES ? await view.list('Event', { fields: { reason: 'FailedKillPod' } }) : undefined;
  const failing = kills && new Set(itemsIn(kills).map((event) => occurrenceOf(event).host));
  const missingDriverOf = async (pod: Pod) => (await missingDriversOf(pod, await lookUpClaims(pod, view), view))[0];
  const gatherRest = async (facts: HangFacts): Promise<HangFacts> => {
    const { pods, node } = facts;
    const mayFail = failing?.has(node.name) !== false && pods.some(({ spec }) => !spec?.hostNetwork);
    const [missingDrivers, terminating] = await Promise.all([
      mapAsync(pods, missingDriverOf),
      mayFail ? sampleTerminating(node.name, view) : [],
    ]);
    return { ...facts, missingDrivers, terminating };
  };
  return [...nodes.filter(({ state }) => state !== 'up'), ...(await mapAsync(up, gatherRest))];
}
