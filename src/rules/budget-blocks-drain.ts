import { isDeepStrictEqual } from 'node:util';
import { allowsNothing, type Coverage, coverageOf, covers, fewestPods, type Scaled } from '../evidence/pods/budgets.ts';
import type { Request } from '../kube/admission/request.ts';
import { type Autoscaler, type Budget, fullName, isTerminating, nameOf, readObject } from '../kube/kinds.ts';
import { type ClusterView, itemsIn } from '../kube/view.ts';
import { plural, some } from '../util/text.ts';
import type { Problem, Problems, Rule } from './rule.ts';
import { scaleDownIn, scaleDowns } from './shared/scale-down.ts';

const HANGS = 'so every drain that meets its pods will hang';
const ONE_AT_A_TIME = 'Use maxUnavailable: 1.';

/** An operator's budget is often shut on purpose, and opened when the operator sees a drain. */
function isPersons(budget: Budget): boolean {
  return !budget.metadata.ownerReferences?.length && !isTerminating(budget);
}

function describe(budget: Budget): string {
  return `Budget ${fullName(budget)}${budget.demands ? ` (${budget.demands.join(', ')})` : ''}`;
}

function byNumbers(budget: Budget, { workloads, hasMore }: Coverage): Problem | undefined {
  const path = `spec.${budget.demands?.[0]?.split(':')[0]}`;
  if (allowsNothing(budget))
    return { message: `${describe(budget)} never allows an eviction, ${HANGS}.`, fix: ONE_AT_A_TIME, path };
  const pods = fewestPods(workloads);
  if (hasMore || !allowsNothing(budget, pods)) return undefined;
  const running = workloads.filter(({ replicas }) => replicas > 0);
  const atLeast = running.some(({ minimum }) => minimum !== undefined) ? ", its autoscaler's minimum" : '';
  const names = some(
    running.map(({ kind, name }) => `${kind} ${name}`),
    1,
  );
  return {
    message: `${describe(budget)} allows no eviction with ${names} at ${plural(pods, 'replica')}${atLeast}, ${HANGS}.`,
    fix: 'Use maxUnavailable: 1, or run more replicas.',
    path,
  };
}

/** The Eviction API refuses a pod that has two budgets, whatever they allow. */
async function byOverlap(budget: Budget, { workloads }: Coverage, view: ClusterView): Promise<Problem | undefined> {
  const others = itemsIn(await view.list('PodDisruptionBudget', { namespace: budget.metadata.namespace }));
  const sharesPods = (other: Budget): boolean =>
    (workloads.length === 0 && isDeepStrictEqual(other.spec?.selector, budget.spec?.selector)) ||
    workloads.some(({ labels, replicas }) => replicas > 0 && covers(other, labels));
  const rival = others.find((other) => nameOf(other) !== nameOf(budget) && !isTerminating(other) && sharesPods(other));
  return (
    rival && {
      message: `Budgets ${fullName(budget)} and ${nameOf(rival)} select the same pods, and a pod with two cannot be evicted, ${HANGS}.`,
      fix: 'Keep one, or make their selectors differ.',
      path: 'spec.selector',
    }
  );
}

async function checkBudget({ object, oldObject }: Request, view: ClusterView): Promise<Problems> {
  const [budget, old] = [object, oldObject].map((each) => each && readObject('PodDisruptionBudget', each));
  if (!budget?.spec?.selector || !isPersons(budget)) return [];
  if (old && isDeepStrictEqual([old.demands, old.spec?.selector], [budget.demands, budget.spec.selector])) return [];
  const coverage = await coverageOf(budget, view);
  if (coverage.onlyDaemonSets) return [];
  return (await byOverlap(budget, coverage, view)) ?? byNumbers(budget, coverage) ?? [];
}

interface Shrinking {
  readonly kind: string | undefined;
  readonly name: string | undefined;
  readonly from: Partial<Scaled>;
  readonly to: Partial<Scaled>;
  readonly path: string;
}

async function shrinkingIn(request: Request, view: ClusterView): Promise<Shrinking | undefined> {
  const { kind, name, object, oldObject } = request;
  if (kind !== 'HorizontalPodAutoscaler') {
    const change = await scaleDownIn(request, view);
    return (
      change && { kind, name, from: { replicas: change.from }, to: { replicas: change.to }, path: 'spec.replicas' }
    );
  }
  const [to = 1, from = 1] = [object, oldObject].map((each) => (each as Autoscaler | undefined)?.spec?.minReplicas);
  const target = (object as Autoscaler).spec?.scaleTargetRef;
  return to < from
    ? { kind: target?.kind, name: target?.name, from: { minimum: from }, to: { minimum: to }, path: 'spec.minReplicas' }
    : undefined;
}

async function checkScaleDown(request: Request, view: ClusterView): Promise<Problems> {
  const change = await shrinkingIn(request, view);
  if (!change || change.to.replicas === 0) return [];
  const budgets = itemsIn(await view.list('PodDisruptionBudget', { namespace: request.namespace }));
  const smallest = change.to.replicas ?? change.to.minimum ?? 0;
  // More pods under a budget only open it further, so most budgets need no lookup.
  for (const budget of budgets.filter(
    (each) => isPersons(each) && !allowsNothing(each) && allowsNothing(each, smallest),
  )) {
    const { workloads, hasMore } = await coverageOf(budget, view);
    const podsWith = (state: Partial<Scaled>): number =>
      fewestPods(
        workloads.map((each) =>
          each.kind === change.kind && each.name === change.name ? { ...each, ...state } : each,
        ),
      );
    if (hasMore || allowsNothing(budget, podsWith(change.from)) || !allowsNothing(budget, podsWith(change.to)))
      continue;
    return {
      message: `With ${change.kind} ${change.name} at ${plural(smallest, 'replica')}, ${describe(budget).replace('B', 'b')} allows no eviction, ${HANGS}.`,
      fix: 'Give the budget maxUnavailable: 1 instead, or keep more replicas.',
      path: change.path,
    };
  }
  return [];
}

export const budgetBlocksDrain: Rule = {
  id: 'budget-blocks-drain',
  summary: 'A PodDisruptionBudget that can never allow an eviction makes every drain of its pods hang.',
  action: 'warn',
  triggers: [
    { group: 'policy', resources: ['poddisruptionbudgets'], operations: ['CREATE', 'UPDATE'] },
    scaleDowns(['statefulsets', 'deployments', 'replicasets']),
    {
      group: 'autoscaling',
      resources: ['horizontalpodautoscalers'],
      operations: ['UPDATE'],
      when: 'has(object.spec.minReplicas) && has(oldObject.spec.minReplicas) && object.spec.minReplicas < oldObject.spec.minReplicas',
    },
  ],

  check(request, { view }) {
    if (request.patch) return [];
    return request.kind === 'PodDisruptionBudget' ? checkBudget(request, view) : checkScaleDown(request, view);
  },
};
