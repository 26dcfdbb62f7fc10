import { isTerminating, type Pod, type PodDisruptionBudget, type Workload } from '../../kube/kinds.ts';
import type { Drainer } from '../../kube/nodes/drain.ts';
import { isFinished, isPodReady } from '../../kube/pods/pod.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { gatherDeadWebhook, gatherRefusal, type RefusedWrite } from '../admission/refusals.ts';
import { type RegisteredWebhook, webhooksOn } from '../admission/webhooks.ts';
import { familyOf } from '../objects/references.ts';
import { type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import { covers, needsEveryPod, refusingBudgets } from '../pods/budgets.ts';
import { workloadOf } from '../pods/pods-of.ts';
import type { Reader } from '../reader.ts';
import { gatherStartupErrors } from '../workloads/start.ts';

export interface EvictionFacts {
  readonly pod: Pod;
  /** The PDBs that refuse. With exactly one, the next four fields describe it. */
  readonly budgets: readonly PodDisruptionBudget[];
  readonly budgetError?: ReportedError;
  /** Its pods that are Terminating or not Ready. Undefined if the PDB cannot count its pods. */
  readonly unhealthy?: readonly Pod[];
  /** For the first few of `unhealthy`. */
  readonly podErrors?: readonly (readonly ReportedError[])[];
  readonly workload?: Workload;
  readonly refused?: RefusedWrite;
  /** An operator that moves its own pods refuses their evictions. This is a guess, made only without a dry run. */
  readonly operatorWebhook?: RegisteredWebhook;
}

async function gatherBudget(pod: Pod, budget: PodDisruptionBudget, view: ClusterView): Promise<Partial<EvictionFacts>> {
  const errors = await reportedErrorsOf(budget, view);
  const budgetError = errors.find(({ message, reason }) => message && !reason.endsWith('InsufficientPods'));
  if (budgetError && !budget.status?.expectedPods) return { budgetError };
  const query = { namespace: pod.metadata.namespace, labels: budget.spec?.selector?.matchLabels };
  const unhealthy = itemsIn(await view.list('Pod', query)).filter(
    (each) => covers(budget, each.metadata.labels) && !isFinished(each) && (!isPodReady(each) || isTerminating(each)),
  );
  const podErrors = await Promise.all(unhealthy.slice(0, 2).map((each) => gatherStartupErrors(each, view)));
  const workload = unhealthy.length === 0 && needsEveryPod(budget) ? await workloadOf(pod, view) : undefined;
  return { budgetError, unhealthy, podErrors, workload };
}

async function gatherAdmission(pod: Pod, { view, probe }: Reader): Promise<Partial<EvictionFacts>> {
  const dryRun = await probe?.(pod, 'eviction');
  if (dryRun?.state === 'absent') return {};
  if (dryRun?.state === 'found') return { refused: await gatherRefusal(dryRun.value, view) };
  const refused = await gatherDeadWebhook(pod, 'CREATE', view, 'eviction');
  if (refused) return { refused };
  const { labels = {}, ownerReferences = [] } = pod.metadata;
  const projects = [...Object.keys(labels), ...ownerReferences.map(({ apiVersion }) => apiVersion)].map(familyOf);
  const webhooks = await webhooksOn(pod, 'CREATE', view, 'eviction');
  return { operatorWebhook: webhooks.find(({ name }) => projects.includes(familyOf(`${name}/`))) };
}

/** `waiting` is the tool that waits for the pod instead of evicting it, if any. */
export async function gatherEvictionFacts(
  pod: Pod,
  waiting: Drainer | undefined,
  reader: Reader,
): Promise<EvictionFacts> {
  // Cluster API lets the pod end by itself. An autoscaler evicts it later, so its PDB still matters.
  if (waiting?.tool === 'Cluster API') return { pod, budgets: [] };
  const list = await reader.view.list('PodDisruptionBudget', { namespace: pod.metadata.namespace });
  const budgets = refusingBudgets(pod, itemsIn(list));
  const [budget, second] = budgets;
  if (budget && !second) return { pod, budgets, ...(await gatherBudget(pod, budget, reader.view)) };
  return budget || waiting ? { pod, budgets } : { pod, budgets, ...(await gatherAdmission(pod, reader)) };
}
