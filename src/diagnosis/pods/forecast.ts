import pMap from 'p-map';
import { describeTrouble, lookUpNode, stateOfNode } from '../../evidence/nodes/node-facts.ts';
import { eventsOf, lookUpPodEvents } from '../../evidence/pods/pod-events.ts';
import { podsOnNode } from '../../evidence/pods/pods-of.ts';
import { lookUpClaims, missingDriversOf } from '../../evidence/storage/storage.ts';
import { occurrenceOf } from '../../kube/event.ts';
import { fullName, isTerminating, type Pod } from '../../kube/kinds.ts';
import { fenceCommand } from '../../kube/nodes/node.ts';
import { deletionOf, isActive, needsKubelet } from '../../kube/pods/pod.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { groupBy } from '../../util/collections.ts';
import type { DiagnosisSettings } from '../types.ts';
import { reportedEnd } from './containers.ts';
import { isFailingTeardown, newestKill } from './kill-events.ts';

const MAX_NEIGHBOURS = 3;
/** Past this many nodes, one list of Events costs less than a list of each node's pods. */
const FEW_NODES = 10;
const AT_ONCE = 8;

/** Why some pods on one node would not finish if they were deleted now. */
export interface Hang {
  readonly pods: readonly Pod[];
  readonly cause: 'node-unreachable' | 'node-not-ready' | 'plugin-missing' | 'network-teardown';
  readonly because: string;
  readonly fix: string;
}

export interface ForecastContext {
  readonly view: ClusterView;
  readonly diagnosis: DiagnosisSettings;
  /** Looks only for nodes that are down. */
  readonly onlyNodes?: boolean | undefined;
}

/** Its containers have ended but its phase has not, which is where a failing teardown leaves a pod. */
function awaitsTeardown(pod: Pod): number {
  return Number(isActive(pod) && reportedEnd(pod) !== undefined);
}

/** Only a few pods' Events are read: those at that stage, and then those that have been terminating the longest. */
async function failingNeighbour(nodeName: string, view: ClusterView): Promise<Pod | undefined> {
  const began = (pod: Pod): number => deletionOf(pod, view.now())?.began ?? 0;
  const ending = itemsIn(await podsOnNode(nodeName, view)).filter(
    (pod) => isTerminating(pod) && !pod.spec?.hostNetwork && pod.metadata.deletionGracePeriodSeconds !== 0,
  );
  const oldest = ending
    .sort((a, b) => awaitsTeardown(b) - awaitsTeardown(a) || began(a) - began(b))
    .slice(0, MAX_NEIGHBOURS);
  const kills = await Promise.all(
    oldest.map(async (pod) => newestKill(eventsOf(pod, await lookUpPodEvents(pod, view)), began(pod))),
  );
  return oldest.find((_, index) => isFailingTeardown(kills[index], nodeName, view.now()));
}

async function byDrivers(nodeName: string, pods: readonly Pod[], view: ClusterView): Promise<Hang[]> {
  const missing = await pMap(
    pods,
    async (pod) => ({
      pod,
      driver: (await missingDriversOf(pod, await lookUpClaims(pod, view), view))[0],
    }),
    { concurrency: AT_ONCE },
  );
  // A pod that never started has nothing mounted.
  const affected = missing.filter(({ pod, driver }) => driver && pod.status?.phase !== 'Pending');
  return [...groupBy(affected, ({ driver }) => `${driver?.type} driver ${driver?.name}`)].map(([driver, group]) => ({
    pods: group.map(({ pod }) => pod),
    cause: 'plugin-missing',
    because: `${driver} is gone from node ${nodeName}`,
    fix: 'First get its node plugin running there again.',
  }));
}

/** Undefined for a node that can finish with its pods, or that could not be read. */
async function byNodeState(
  nodeName: string,
  pods: readonly Pod[],
  { view, diagnosis }: ForecastContext,
): Promise<Hang[] | undefined> {
  const node = await lookUpNode(nodeName, view);
  const state = stateOfNode(node, diagnosis.trustCloudShutdown);
  if (state === 'up' || (node.lookup.state === 'absent' && !node.lookup.proven)) return undefined;
  // PodGC clears such a node.
  if (state === 'gone' || state === 'fenced') return [];
  const because = `node ${nodeName} ${describeTrouble(node, view.now())}`;
  if (state === 'not-ready')
    return [{ pods, cause: 'node-not-ready', because, fix: 'First repair its kubelet or container runtime.' }];
  const fix = `Recover the node, or power it off and run: ${fenceCommand(nodeName)}`;
  return [{ pods, cause: 'node-unreachable', because, fix }];
}

async function byNetwork(nodeName: string, pods: readonly Pod[], view: ClusterView): Promise<Hang[]> {
  const networked = pods.filter((pod) => !pod.spec?.hostNetwork);
  const neighbour = networked.length > 0 && (await failingNeighbour(nodeName, view));
  if (!neighbour) return [];
  const because = `network teardown is failing on node ${nodeName}, as ${fullName(neighbour)} shows`;
  return [{ pods: networked, cause: 'network-teardown', because, fix: 'First repair the network plugin there.' }];
}

async function nodesThatFailKills(view: ClusterView): Promise<Set<string | undefined>> {
  const kills = await view.list('Event', { fields: { reason: 'FailedKillPod' } });
  return new Set(itemsIn(kills).map((event) => occurrenceOf(event).host));
}

/** What would hang if these pods were deleted now. A lookup that fails shows no hang. */
export async function forecast(pods: readonly Pod[], context: ForecastContext): Promise<Hang[]> {
  const { view } = context;
  const byNode = [...groupBy(pods.filter(needsKubelet), ({ spec }) => spec?.nodeName ?? '')];
  const states = await pMap(byNode, ([nodeName, group]) => byNodeState(nodeName, group, context), {
    concurrency: AT_ONCE,
  });
  const up = context.onlyNodes ? [] : byNode.filter((_, index) => states[index] === undefined);
  const suspects = up.length > FEW_NODES ? await nodesThatFailKills(view) : undefined;
  const others = await pMap(
    up,
    ([nodeName, group]) =>
      Promise.all([
        byDrivers(nodeName, group, view),
        suspects?.has(nodeName) === false ? [] : byNetwork(nodeName, group, view),
      ]),
    { concurrency: AT_ONCE },
  );
  return [...states.flatMap((hangs) => hangs ?? []), ...others.flat(2)];
}
