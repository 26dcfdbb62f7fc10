import { isDeepStrictEqual } from 'node:util';
import {
  allowsNothing,
  type Coverage,
  coverageOf,
  covers,
  fewestPods,
  podsForOneEviction,
} from '../evidence/pods/budgets.ts';
import type { Request } from '../kube/admission/request.ts';
import {
  type Autoscaler,
  fullName,
  isTerminating,
  nameOf,
  type OwnerReference,
  type PodDisruptionBudget,
  readObject,
} from '../kube/kinds.ts';
import { type ClusterView, itemsIn } from '../kube/view.ts';
import { listNames, plural } from '../util/text.ts';
import type { Problem, Problems, Rule } from './rule.ts';
import { scaleDownIn, scaleDowns } from './shared/scale-down.ts';

export const WORDS = {
  message: (problem: string) => `${problem} Node drains will hang on its pods.`,
  never: (pdb: string) => `PDB ${pdb} never allows an eviction.`,
  fix: 'Set maxUnavailable: 1 in the PDB.',
};

/** An operator often blocks evictions on purpose, and allows them when it sees a drain. */
function isUserManaged(budget: PodDisruptionBudget): boolean {
  return !budget.metadata.ownerReferences?.length && !isTerminating(budget);
}

function describe(budget: PodDisruptionBudget): string {
  return `${fullName(budget)}${budget.demands ? ` (${budget.demands.join(', ')})` : ''}`;
}

function tooFewReplicas(budget: PodDisruptionBudget, workload: string, replicas: number, note = ''): Problem {
  const size = `${workload} has ${plural(replicas, 'replica')}${note}`;
  const message = WORDS.message(`PDB ${describe(budget)} allows no eviction while ${size}.`);
  return { message, fix: `Set maxUnavailable: 1 in the PDB, or run ${podsForOneEviction(budget) ?? 'more'} replicas.` };
}

function byNumbers(budget: PodDisruptionBudget, { workloads, hasMore }: Coverage): Problem | undefined {
  const path = `spec.${budget.demands?.[0]?.split(':')[0]}`;
  if (allowsNothing(budget)) return { message: WORDS.message(WORDS.never(describe(budget))), fix: WORDS.fix, path };
  const pods = fewestPods(workloads);
  if (hasMore || !allowsNothing(budget, pods)) return undefined;
  const running = workloads.filter(({ replicas }) => replicas > 0);
  const note = running.some(({ minimum }) => minimum !== undefined) ? " (its autoscaler's minimum)" : '';
  const names = running.map(({ kind, name }) => `${kind} ${name}`);
  return { ...tooFewReplicas(budget, listNames(names, 1), pods, note), path };
}

/** The Eviction API refuses a pod that has two PDBs, whatever they allow. */
async function byOverlap(
  budget: PodDisruptionBudget,
  { workloads }: Coverage,
  view: ClusterView,
): Promise<Problem | undefined> {
  const others = itemsIn(await view.list('PodDisruptionBudget', { namespace: budget.metadata.namespace }));
  const sharesPods = (other: PodDisruptionBudget): boolean =>
    (workloads.length === 0 && isDeepStrictEqual(other.spec?.selector, budget.spec?.selector)) ||
    workloads.some(({ labels, replicas }) => replicas > 0 && covers(other, labels));
  const second = others.find((other) => nameOf(other) !== nameOf(budget) && !isTerminating(other) && sharesPods(other));
  if (!second) return undefined;
  const both = `PDBs ${fullName(budget)} and ${nameOf(second)} select the same pods`;
  return {
    message: `${both}. A pod with two PDBs cannot be evicted, so node drains will hang.`,
    fix: 'Delete one PDB, or change its selector.',
    path: 'spec.selector',
  };
}

async function checkBudget({ object, oldObject }: Request, view: ClusterView): Promise<Problems> {
  const [budget, old] = [object, oldObject].map((each) => each && readObject('PodDisruptionBudget', each));
  if (!budget?.spec?.selector || !isUserManaged(budget)) return [];
  if (old && isDeepStrictEqual([old.demands, old.spec?.selector], [budget.demands, budget.spec.selector])) return [];
  const coverage = await coverageOf(budget, view);
  if (coverage.onlyDaemonSets) return [];
  return (await byOverlap(budget, coverage, view)) ?? byNumbers(budget, coverage) ?? [];
}

/** The workload that shrinks, and which of its two sizes does. */
interface Shrinking extends Pick<OwnerReference, 'kind' | 'name'> {
  readonly size: 'replicas' | 'minimum';
  readonly from: number;
  readonly to: number;
}

async function shrinkingIn(request: Request, view: ClusterView): Promise<Shrinking | undefined> {
  const { kind, name, object, oldObject } = request;
  if (kind !== 'HorizontalPodAutoscaler') {
    const change = await scaleDownIn(request, view);
    return change?.to ? { ...change, kind, name, size: 'replicas' } : undefined;
  }
  const [to = 1, from = 1] = [object, oldObject].map((each) => (each as Autoscaler | undefined)?.spec?.minReplicas);
  return to < from ? { ...(object as Autoscaler).spec?.scaleTargetRef, size: 'minimum', from, to } : undefined;
}

async function checkScaleDown(request: Request, view: ClusterView): Promise<Problems> {
  const change = await shrinkingIn(request, view);
  if (!change) return [];
  const { kind, name, size, from, to } = change;
  const budgets = itemsIn(await view.list('PodDisruptionBudget', { namespace: request.namespace }));
  for (const budget of budgets) {
    // More pods only let a PDB allow more, so most PDBs need no lookup.
    if (!isUserManaged(budget) || allowsNothing(budget) || !allowsNothing(budget, to)) continue;
    const { workloads, hasMore } = await coverageOf(budget, view);
    const blocksAt = (pods: number): boolean => {
      const resized = workloads.map((each) =>
        each.kind === kind && each.name === name ? { ...each, [size]: pods } : each,
      );
      return allowsNothing(budget, fewestPods(resized));
    };
    const path = size === 'minimum' ? 'spec.minReplicas' : 'spec.replicas';
    if (!hasMore && !blocksAt(from) && blocksAt(to)) return { ...tooFewReplicas(budget, `${kind} ${name}`, to), path };
  }
  return [];
}

export const budgetBlocksDrain: Rule = {
  id: 'budget-blocks-drain',
  summary: 'A PDB that can never allow an eviction makes every drain of its pods hang.',
  action: 'warn',
  triggers: [
    { group: 'policy', resources: ['poddisruptionbudgets'], operations: ['CREATE', 'UPDATE'] },
    scaleDowns(['statefulsets', 'deployments', 'replicasets']),
    {
      group: 'autoscaling',
      resources: ['horizontalpodautoscalers'],
      operations: ['UPDATE'],
      when:
        'has(object.spec.minReplicas) && has(oldObject.spec.minReplicas) && ' +
        'object.spec.minReplicas < oldObject.spec.minReplicas',
    },
  ],

  check(request, { view }) {
    if (request.patch) return [];
    return request.kind === 'PodDisruptionBudget' ? checkBudget(request, view) : checkScaleDown(request, view);
  },
};
