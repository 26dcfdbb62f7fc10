import {
  type Autoscaler,
  controllerOf,
  isTerminating,
  nameOf,
  type Pod,
  type PodDisruptionBudget,
  type Workload,
} from '../../kube/kinds.ts';
import { isSkippedByDrain } from '../../kube/nodes/drain.ts';
import { isFinished, isPodReady } from '../../kube/pods/pod.ts';
import { selects } from '../../kube/selector.ts';
import { type ClusterView, hasFailed, itemsIn } from '../../kube/view.ts';
import { groupBy } from '../../util/collections.ts';
import type { Labels } from '../../util/prune.ts';

/** What an autoscaler or a person scales. */
interface Scaled {
  readonly kind: string;
  readonly name: string;
  readonly labels: Labels;
  readonly replicas: number;
  readonly minimum: number | undefined;
}

export interface Coverage {
  readonly workloads: readonly Scaled[];
  /** The PDB also selects pods of no listed workload, or a read failed. */
  readonly hasMore: boolean;
  /** A drain skips DaemonSet pods, so their PDB never blocks it. */
  readonly onlyDaemonSets: boolean;
}

/** A PDB without a selector selects nothing. An empty selector selects every pod in the namespace. */
export function covers({ spec }: PodDisruptionBudget, labels: Labels | undefined): boolean {
  return spec?.selector !== undefined && selects(spec.selector, labels);
}

/** As the Eviction API decides. It refuses any pod that several PDBs select, unless that pod is Pending. */
export function refusingBudgets(pod: Pod, budgets: readonly PodDisruptionBudget[]): PodDisruptionBudget[] {
  const selecting = budgets.filter((budget) => pod.status?.phase !== 'Pending' && covers(budget, pod.metadata.labels));
  if (selecting.length > 1) return selecting;
  return selecting.filter(({ spec, status }) => {
    const { disruptionsAllowed = 0, currentHealthy = 0, desiredHealthy = 0 } = status ?? {};
    const isMet = desiredHealthy > 0 && currentHealthy >= desiredHealthy;
    const evictsUnready = isMet || spec?.unhealthyPodEvictionPolicy === 'AlwaysAllow';
    return disruptionsAllowed <= 0 && (isPodReady(pod) || !evictsUnready);
  });
}

export function needsEveryPod({ status }: PodDisruptionBudget): boolean {
  return (status?.desiredHealthy ?? 0) >= (status?.expectedPods ?? 0);
}

/** Whether the PDB allows no eviction with this many healthy pods or, without a number, with any number of them. */
export function allowsNothing({ demands = [] }: PodDisruptionBudget, pods?: number): boolean {
  const [, key, amount = '', percent] = /^(\w+): (\d+)(%?)$/.exec(demands[0] ?? '') ?? [];
  if (key !== 'minAvailable') return key !== undefined && Number(amount) === 0;
  if (pods === undefined) return percent === '%' && Number(amount) >= 100;
  return pods > 0 && (percent ? Math.ceil((Number(amount) * pods) / 100) : Number(amount)) >= pods;
}

/** The fewest healthy pods with which minAvailable allows one eviction. Undefined if more pods would not help. */
export function podsForOneEviction({ demands = [] }: PodDisruptionBudget): number | undefined {
  const [, amount, percent] = /^minAvailable: (\d+)(%?)$/.exec(demands[0] ?? '') ?? [];
  if (amount === undefined) return undefined;
  if (!percent) return Number(amount) + 1;
  // Kubernetes rounds the percentage up, so 80% needs all of 4 pods, and 4 of 5.
  return Number(amount) < 100 ? Math.ceil(100 / (100 - Number(amount))) : undefined;
}

/** An autoscaler leaves a workload that is at 0 alone. */
export function fewestPods(workloads: readonly Scaled[]): number {
  return workloads.reduce((total, { replicas, minimum }) => total + (replicas > 0 ? (minimum ?? replicas) : 0), 0);
}

/** ReplicaSets are counted under their owner, such as a Rollout. */
function scaledAmong(workloads: readonly Workload[], autoscalers: readonly Autoscaler[]): Scaled[] {
  const targetOf = (workload: Workload): string => {
    const { kind, name } = (workload.kind === 'ReplicaSet' && controllerOf(workload)) || {
      kind: workload.kind,
      name: nameOf(workload),
    };
    return `${kind}/${name}`;
  };
  return [...groupBy(workloads, targetOf)].map(([target, parts]) => {
    const [kind = '', name = ''] = target.split('/');
    const autoscaler = autoscalers.find(
      ({ spec }) => spec?.scaleTargetRef?.kind === kind && spec.scaleTargetRef.name === name,
    );
    const replicas = parts.reduce((total, { spec }) => total + (spec?.replicas ?? 1), 0);
    return {
      kind,
      name,
      replicas,
      labels: parts[0]?.spec?.template?.metadata?.labels ?? {},
      minimum: autoscaler && (autoscaler.spec?.minReplicas ?? 1),
    };
  });
}

export async function coverageOf(budget: PodDisruptionBudget, view: ClusterView): Promise<Coverage> {
  const [{ namespace }, labels] = [budget.metadata, budget.spec?.selector?.matchLabels];
  const [autoscalers, pods, daemonSets, ...lists] = await Promise.all([
    view.list('HorizontalPodAutoscaler', { namespace }),
    view.list('Pod', { namespace, labels }),
    view.list('DaemonSet', { namespace }),
    view.list('Deployment', { namespace }),
    view.list('StatefulSet', { namespace }),
    view.list('ReplicaSet', { namespace, labels }),
  ]);
  const isCovered = (workload: Workload): boolean =>
    !isTerminating(workload) && covers(budget, workload.spec?.template?.metadata?.labels);
  const covered = lists.flatMap((list) => itemsIn<Workload>(list)).filter(isCovered);
  const workloads = scaledAmong(
    covered.filter((each) => each.kind !== 'ReplicaSet' || controllerOf(each)?.kind !== 'Deployment'),
    itemsIn(autoscalers),
  );
  const controllers = itemsIn(pods)
    .filter((pod) => covers(budget, pod.metadata.labels) && !isFinished(pod) && !isTerminating(pod))
    .map(controllerOf);
  const known = new Set(covered.map((each) => `${each.kind} ${nameOf(each)}`));
  // A Deployment's ReplicaSets are named after it, plus a hash.
  const isKnown = (kind = '', name = ''): boolean =>
    known.has(`${kind} ${name}`) || (kind === 'ReplicaSet' && known.has(`Deployment ${name.replace(/-[^-]+$/, '')}`));
  const others = controllers.filter((owner) => !isKnown(owner?.kind, owner?.name));
  const hasDaemonSet = itemsIn(daemonSets).some(isCovered);
  return {
    workloads,
    hasMore: others.length > 0 || hasDaemonSet || [autoscalers, pods, daemonSets, ...lists].some(hasFailed),
    onlyDaemonSets: hasDaemonSet && workloads.length === 0 && others.every(isSkippedByDrain),
  };
}
