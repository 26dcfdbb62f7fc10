import { isJobFor } from '../../evidence/nodes/drainer.ts';
import { type EvictionFacts, isVirtualMachine, missesOnlyNeighbors } from '../../evidence/nodes/eviction.ts';
import { needsEveryPod } from '../../evidence/pods/budgets.ts';
import { conditionOf, controllerOf, type Node, nameOf, ownerOf, type Pod } from '../../kube/kinds.ts';
import { autoscalerOf } from '../../kube/nodes/drain.ts';
import { CORDON } from '../../kube/nodes/node.ts';
import { isPodReady, secondsTolerated } from '../../kube/pods/pod.ts';
import { MINUTE, parseTime, SECOND } from '../../util/time.ts';
import { evictionRowOf } from '../../vendors/evictions.ts';
import { type Blocker, type Edge, edgesTo, isPending, type WaitGraph } from '../blocker.ts';
import { leadingError } from '../errors.ts';
import type { DrainMark } from './drain.ts';
import { keepsState } from './replicas.ts';

export interface EvictionBlocker extends Blocker {
  readonly mark: DrainMark | undefined;
  /** The pod runs a VM that must migrate to be evicted, and cannot. */
  readonly cannotMigrate?: 'not-migratable' | 'no-target';
  /** The pod was put on the node after the cordon, so its replacement will be too. */
  readonly returns?: 'tolerates' | 'bound';
  /** `needs-all`: the PDB refuses even with every pod healthy. `used-up`: it refuses until its pods recover. */
  readonly budget: 'overlap' | 'broken' | 'needs-all' | 'used-up' | undefined;
}

function budgetProblemOf({ budgets: [budget, second], unhealthy }: EvictionFacts): EvictionBlocker['budget'] {
  if (!budget) return undefined;
  if (second) return 'overlap';
  if (!unhealthy) return 'broken';
  return needsEveryPod(budget) && unhealthy.length === 0 ? 'needs-all' : 'used-up';
}

/** The migration's target pod fits no other node by its labels, such as those of the CPU model. Room would not help. */
function hasNoTarget({ operated, unhealthy = [] }: EvictionFacts): boolean {
  const fitsNone = (pod: Pod): boolean => {
    const { message = '' } = conditionOf(pod, 'PodScheduled') ?? {};
    return /node affinity\/selector|match node selector/.test(message) && !/Insufficient|anti-affinity/.test(message);
  };
  return isVirtualMachine(operated) && unhealthy.length > 0 && unhealthy.every(fitsNone);
}

export function edgesOfEviction(facts: EvictionFacts): Edge[] {
  const { pod, unhealthy = [], ailing = [] } = facts;
  // The operator expects those pods to stay down during a drain, so they are not what needs a fix.
  if ((evictionRowOf(pod)?.ifShort && missesOnlyNeighbors(facts)) || hasNoTarget(facts)) return [];
  // A stateless pod that serves nothing can be let go, whatever keeps the others down.
  if (!isPodReady(pod) && !keepsState(facts) && !facts.budgets.some(ownerOf)) return [];
  return edgesTo('budget', [...unhealthy, ...ailing].filter((each) => nameOf(each) !== nameOf(pod)).slice(0, 3));
}

function cannotMigrateVm({ operated, budgets, refused }: EvictionFacts): boolean {
  if (!operated || !isVirtualMachine(operated) || conditionOf(operated, 'LiveMigratable')?.status !== 'False')
    return false;
  // The cluster's default strategy is not in the VM's spec, and shows only in the refusal.
  const strategy = operated.settings?.find(({ path }) => path === 'spec.evictionStrategy')?.value;
  return strategy === undefined ? budgets.length > 0 || refused !== undefined : strategy === '"LiveMigrate"';
}

/** A pod that was being scheduled at the moment of the cordon may still land on the node. */
const SCHEDULING_RACE = 10 * SECOND;

/** A drain that nothing refuses has asked for every eviction by now. */
const SLOW_DRAIN = 10 * MINUTE;

interface Drain {
  readonly node?: Node;
  readonly cordonedAt?: number;
  readonly now?: number;
}

/** An autoscaler taints in place of a cordon. Its taint has no date, so only a pod that is much newer counts. */
function closedAt({ node, cordonedAt, now = 0 }: Drain): number | undefined {
  const deletedAt =
    node && autoscalerOf(node) && node.spec?.taints?.length ? parseTime(node.metadata.deletionTimestamp) : undefined;
  return cordonedAt ?? (deletedAt && Math.max(deletedAt + SLOW_DRAIN, now - SLOW_DRAIN));
}

function howItReturns(pod: Pod, drain: Drain): EvictionBlocker['returns'] {
  const [createdAt, since] = [parseTime(pod.metadata.creationTimestamp) ?? 0, closedAt(drain)];
  if (since === undefined || createdAt < since + SCHEDULING_RACE || !controllerOf(pod)) return undefined;
  // The Job that does the node's maintenance is meant to be there.
  if (drain.node && isJobFor(drain.node, pod)) return undefined;
  return secondsTolerated(pod, CORDON) > 0 ? 'tolerates' : 'bound';
}

/** Undefined if the pod can be evicted, and then stays away. */
export function diagnoseEviction(
  facts: EvictionFacts,
  mark: DrainMark | undefined,
  holders: readonly WaitGraph[],
  drain: Drain = {},
): EvictionBlocker | undefined {
  const { cordonedAt, now = 0 } = drain;
  const budget = budgetProblemOf(facts);
  const noTarget = hasNoTarget(facts) ? 'no-target' : undefined;
  const cannotMigrate = cannotMigrateVm(facts) ? 'not-migratable' : noTarget;
  const isLate = cordonedAt !== undefined && now - cordonedAt > SLOW_DRAIN;
  const isRefused =
    mark ||
    budget ||
    cannotMigrate ||
    facts.refused ||
    facts.operatorWebhook ||
    ((isLate || facts.webhookError?.general === false) && facts.otherWebhook);
  const returns = isRefused ? undefined : howItReturns(facts.pod, drain);
  if (!isRefused && !returns) return undefined;
  const error = leadingError([...(facts.budgetError ? [facts.budgetError] : []), ...(facts.operatorErrors ?? [])]);
  return {
    cause: 'eviction-blocked',
    since: 0,
    heldBy: holders.filter(isPending),
    mark,
    budget,
    cannotMigrate,
    returns,
    error,
  };
}
