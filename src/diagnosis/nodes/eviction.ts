import type { EvictionFacts } from '../../evidence/nodes/eviction.ts';
import { needsEveryPod } from '../../evidence/pods/budgets.ts';
import { nameOf } from '../../kube/kinds.ts';
import { type Blocker, type Edge, edgesTo, isPending, type WaitGraph } from '../blocker.ts';
import type { DrainMark } from './drain.ts';

export interface EvictionBlocker extends Blocker {
  readonly mark: DrainMark | undefined;
  /** `needs-all`: the PDB refuses even with every pod healthy. `used-up`: it refuses until its pods recover. */
  readonly budget: 'overlap' | 'broken' | 'needs-all' | 'used-up' | undefined;
}

function budgetProblemOf({ budgets: [budget, second], unhealthy }: EvictionFacts): EvictionBlocker['budget'] {
  if (!budget) return undefined;
  if (second) return 'overlap';
  if (!unhealthy) return 'broken';
  return needsEveryPod(budget) && unhealthy.length === 0 ? 'needs-all' : 'used-up';
}

export function edgesOfEviction({ pod, unhealthy = [] }: EvictionFacts): Edge[] {
  return edgesTo('budget', unhealthy.filter((each) => nameOf(each) !== nameOf(pod)).slice(0, 3));
}

/** Undefined if the pod can be evicted. */
export function diagnoseEviction(
  facts: EvictionFacts,
  mark: DrainMark | undefined,
  holders: readonly WaitGraph[],
): EvictionBlocker | undefined {
  const budget = budgetProblemOf(facts);
  if (!(mark || budget || facts.refused || facts.operatorWebhook)) return undefined;
  return { cause: 'eviction-blocked', since: 0, heldBy: holders.filter(isPending), mark, budget };
}
