import { refusalsByProtection } from '../../gate/protection.ts';
import type { Impact } from '../../impact/types.ts';
import type { Refusal } from '../../kube/refusal.ts';
import type { ClusterView } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import type { Plan } from './plan.ts';
/**
 * The same plan, which refuses to take a protected object, at first and whenever it is checked again. Other refusals
 * and the steps' commands are then left out, since they show ways to delete it.
 */
export async function withProtection(plan: Plan, policy: Policy, freshView: () => ClusterView): Promise<Plan> {
  if (!plan.impact) return plan;
  const refusalsOf = (impact: Impact): Promise<Refusal[]> =>
    refusalsByProtection(impact, { policy, view: freshView(), podsMove: plan.operation !== 'teardown' });
  const refusals = await refusalsOf(plan.impact);
  if (refusals.length > 0) return { ...plan, refusals, steps: plan.steps.map((step) => ({ ...step, commands: [] })) };
  return { ...plan, refusalNow: async (impact) => (await refusalsOf(impact))[0] ?? plan.refusalNow?.(impact) };
}
