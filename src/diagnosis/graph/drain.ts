// What a drain of one node meets, in words. `kube/nodes/drain.ts` decides it for each pod.

import type { DrainFacts } from '../../evidence/nodes/drainer.ts';
import { describeMark } from '../../explain/nodes/eviction.ts';
import { controllerOf, fullName, isTerminating, type Node, nameOf, type Pod } from '../../kube/kinds.ts';
import { pluginCommand } from '../../kube/kubectl.ts';
import type { Drainer } from '../../kube/nodes/drain.ts';
import { drainCommand } from '../../kube/nodes/node.ts';
import { graceOf } from '../../kube/pods/pod.ts';
import { plural, some } from '../../util/text.ts';
import { formatDuration, SECOND } from '../../util/time.ts';
import { autoscalerMarkOf, drainActionOf } from '../nodes/drain.ts';
import { about } from '../phrases.ts';
import type { Hang } from '../pods/forecast.ts';
import { type Evidence, step } from '../types.ts';
import type { Hold } from './hold.ts';

export interface Drain extends DrainFacts {
  /** Every pod on the node. */
  readonly pods: readonly Pod[];
  /** The pods that it has yet to evict, and can. */
  readonly movable: readonly Pod[];
  /** Those of them that would then stay Terminating. */
  readonly hangs: readonly Hang[];
}

/** Whether a pod that stays Terminating keeps this tool waiting. */
export function waitsForStuckPods(drainer: Drainer): boolean {
  return drainer.tool === 'Cluster API' ? !drainer.nodeIsUnreachable : drainer.tool !== 'Karpenter';
}

function aboutDuration({ movable, hangs }: Drain): string[] {
  if (hangs.length > 0)
    return hangs.map(({ pods, because }) => `Once evicted, ${some(pods.map(fullName))} would hang: ${because}.`);
  const [slowest] = movable.toSorted((a, b) => graceOf(b.spec) - graceOf(a.spec));
  if (!slowest) return [];
  const time = formatDuration(graceOf(slowest.spec) * SECOND);
  return [
    `A drain can evict ${plural(movable.length, 'pod')}, which takes at worst ${time}, the grace of ${fullName(slowest)}, or longer where a PDB makes them go in turn.`,
  ];
}

function aboutKubectl({ movable }: Drain, now: number): string[] {
  const bare = movable.filter((pod) => !controllerOf(pod)).map(fullName);
  const scratch = movable.filter(({ spec }) => spec?.volumes?.some(({ emptyDir }) => emptyDir)).map(fullName);
  const marked = movable.flatMap((pod) => {
    const mark = autoscalerMarkOf(pod, now);
    return mark ? `${fullName(pod)} (${describeMark(mark)})` : [];
  });
  return [
    bare.length > 0 &&
      `kubectl drain refuses ${some(bare)} without --force: with no controller, nothing would bring it back.`,
    scratch.length > 0 &&
      `kubectl drain refuses ${some(scratch)} without --delete-emptydir-data, which destroys its emptyDir.`,
    marked.length > 0 && `An autoscaler would not evict ${some(marked)}, though kubectl drain does.`,
  ].filter((text) => typeof text === 'string');
}

/** Without the Machine, only the pods' own labels show what Cluster API would do. */
function aboutUnseenMachine({ unseenMachine, pods }: Drain, now: number): string[] {
  if (!unseenMachine) return [];
  const clusterApi: Drainer = { tool: 'Cluster API', rules: [], namespaceLabels: new Map(), nodeIsUnreachable: false };
  const awaited = pods.flatMap((pod) => {
    const action = drainActionOf(pod, clusterApi, now);
    return action.does === 'wait' ? `${fullName(pod)} (${describeMark(action.mark)})` : [];
  });
  const effect = awaited.length > 0 ? `waits for ${some(awaited)} to complete` : 'may skip or wait for some pods';
  return [
    `Machine ${unseenMachine} was not found; check the management cluster. If it is being deleted, Cluster API ${effect}.`,
  ];
}

export function aboutDrain(node: Node, drain: Drain, now: number): Evidence[] {
  const { drainer, pods } = drain;
  const ignored = pods.filter((pod) => isTerminating(pod) && drainActionOf(pod, drainer, now).does === 'skip');
  return [
    ...aboutDuration(drain),
    ...(drainer.tool === 'kubectl drain' ? aboutKubectl(drain, now) : []),
    ...(ignored.length > 0 ? [`${drainer.tool} does not wait for Terminating ${some(ignored.map(fullName))}.`] : []),
    ...aboutUnseenMachine(drain, now),
  ].map((text) => about(node, text));
}

/** For a node with pods to move, where none is refused and none would hang. */
export function canBeDrained(node: Node, { tool }: Drainer): Hold {
  const wait = pluginCommand(undefined, 'why', `node/${nameOf(node)}`, '--wait');
  return {
    cause: 'not-terminating',
    state: 'can be drained',
    summary: 'Nothing that was seen refuses the eviction of its pods.',
    steps: [
      tool === 'kubectl drain'
        ? step('repair', 'To move them', drainCommand(nameOf(node)))
        : step('wait', `${tool} evicts them. To wait for that`, wait),
    ],
  };
}
