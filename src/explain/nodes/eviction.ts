import type { DrainMark } from '../../diagnosis/nodes/drain.ts';
import type { EvictionBlocker } from '../../diagnosis/nodes/eviction.ts';
import type { EvictionFacts } from '../../evidence/nodes/eviction.ts';
import { allowsNothing, covers, needsEveryPod, podsForOneEviction } from '../../evidence/pods/budgets.ts';
import {
  controllerOf,
  fullName,
  identityOf,
  labelOfObject,
  type Node,
  nameOf,
  type Pod,
  type PodDisruptionBudget,
} from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import type { Drainer } from '../../kube/nodes/drain.ts';
import { isPodReady } from '../../kube/pods/pod.ts';
import { listNames, plural } from '../../util/text.ts';
import { formatTime } from '../../util/time.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { dryRunEvidence, explainAdmission } from '../finalizers/admission.ts';
import { errorEvidence, evidenceAbout, quoteErrors } from '../phrases.ts';

const EVICTION = 'the eviction of the pod';
const ALWAYS_ALLOW = JSON.stringify({ spec: { unhealthyPodEvictionPolicy: 'AlwaysAllow' } });

function budgetCommand(verb: string, budget: PodDisruptionBudget, ...flags: string[]): string {
  return kubectl(budget.metadata.namespace, verb, 'pdb', nameOf(budget), ...flags);
}

function relaxStep(budget: PodDisruptionBudget, opening = 'Or, if'): Step {
  const owner = controllerOf(budget) ?? budget.metadata.ownerReferences?.[0];
  const lead = `${opening} you can accept the outage`;
  if (owner)
    return step('repair', `${lead}, relax the PDB through its owner, ${owner.kind} ${owner.name}, which undoes edits.`);
  const text = `${lead} and the data is safe elsewhere, relax or delete the PDB, through its operator if it has one`;
  return step('repair', text, budgetCommand('edit', budget));
}

function describeShortage(budget: PodDisruptionBudget): string {
  const ask = 'If an operator manages the pod, use the operator to move it.';
  if (allowsNothing(budget)) return `${ask} More replicas do not help.`;
  const needed = podsForOneEviction(budget);
  return `${ask} If not, add replicas${needed ? ` until the PDB has ${plural(needed, 'healthy pod')}` : ''}.`;
}

/** Scaling is no use if the PDB selects a label that only some pods get, such as that of a database's primary. */
function scaleStep(budget: PodDisruptionBudget, { workload }: EvictionFacts): Step {
  const missing = (podsForOneEviction(budget) ?? 0) - (budget.status?.expectedPods ?? 0);
  const isScalable = workload && !controllerOf(workload) && covers(budget, workload.spec?.template?.metadata?.labels);
  if (!isScalable || missing <= 0) return step('repair', describeShortage(budget));
  const replicas = (workload.spec?.replicas ?? 1) + missing;
  const text =
    `Scale ${workload.kind} ${nameOf(workload)} to ${replicas} replicas, the fewest that allow one eviction. ` +
    'If an autoscaler or operator sets the count, change it there';
  const scale = kubectl(workload.metadata.namespace, 'scale', labelOfObject(workload), `--replicas=${replicas}`);
  return step('repair', text, scale);
}

function explainBudgetProblem(
  problem: EvictionBlocker['budget'],
  budget: PodDisruptionBudget,
  facts: EvictionFacts,
): Explanation {
  const { pod, workload, unhealthy = [] } = facts;
  const name = `PodDisruptionBudget ${fullName(budget)}`;
  if (problem === 'broken') {
    const text = 'Fix the error above. If the pods have no scalable owner, set minAvailable to a whole number';
    return {
      summary: `${name} cannot count its pods, so it refuses every eviction.`,
      steps: [step('repair', text, budgetCommand('edit', budget))],
    };
  }
  if (problem === 'needs-all') {
    const owner = workload ?? controllerOf(pod);
    return {
      summary: `${name} can never allow an eviction, because it needs every one of its pods.`,
      // A DaemonSet has no replica count to raise.
      steps: owner?.kind === 'DaemonSet' ? [relaxStep(budget, 'If')] : [scaleStep(budget, facts), relaxStep(budget)],
    };
  }
  const pods = unhealthy.length > 0 ? listNames(unhealthy.map(nameOf)) : 'the missing pods';
  const next = needsEveryPod(budget)
    ? `The PDB then still has no pod to spare, so a second step is needed. ${describeShortage(budget)}`
    : 'The drain then continues.';
  const allow = budgetCommand('patch', budget, '-p', ALWAYS_ALLOW);
  return {
    summary: `${name} has too few healthy pods to allow an eviction, because of ${pods}.`,
    steps: [
      step('repair', `Fix what keeps ${pods} from being Ready. ${next}`),
      isPodReady(pod) ? relaxStep(budget) : step('repair', 'Or allow the eviction of pods that are not Ready', allow),
    ],
  };
}

function explainBudgets(
  problem: EvictionBlocker['budget'],
  budget: PodDisruptionBudget,
  facts: EvictionFacts,
): Explanation {
  const { budgets, budgetError, unhealthy = [], podErrors = [] } = facts;
  if (problem === 'overlap') {
    const [{ namespace }, names] = [budget.metadata, budgets.map(nameOf)];
    const show = kubectl(namespace, 'get', 'pdb', ...names, '-o', 'yaml');
    return {
      summary: `More than one PodDisruptionBudget selects the pod (${listNames(names)}), so it cannot be evicted.`,
      steps: [step('repair', 'Delete one of the PDBs, or narrow its selector. To compare them', show)],
      signature: `${namespace} ${names}`,
    };
  }
  const { currentHealthy = 0, desiredHealthy = 0, expectedPods = 0 } = budget.status ?? {};
  const name = `PDB ${nameOf(budget)}${budget.demands ? ` (${budget.demands.join(', ')})` : ''}`;
  const evidence = [
    evidenceAbout(
      budget,
      `${name} needs ${plural(desiredHealthy, 'healthy pod')}, and has ${currentHealthy} of ${expectedPods}.`,
    ),
    ...(budgetError ? [errorEvidence(budgetError)] : []),
    ...unhealthy.flatMap((pod, at) => quoteErrors(podErrors[at] ?? [], 1, `${nameOf(pod)}: `)),
  ];
  return { ...explainBudgetProblem(problem, budget, facts), evidence, signature: identityOf(budget) };
}

function explainRefusal({ pod, refused, operatorWebhook }: EvictionFacts): Explanation | undefined {
  if (operatorWebhook)
    return {
      state: 'probably cannot be evicted',
      summary:
        `Webhook ${operatorWebhook.name} of the pod's operator, in ${labelOfObject(operatorWebhook.configuration)}, ` +
        'can refuse the eviction. No dry run has confirmed this.',
      steps: [
        step('inspect', "Keep the node cordoned, and read the operator's log. The operator should move the pod."),
      ],
    };
  if (refused?.by !== 'budget') return refused && explainAdmission(refused, EVICTION);
  return {
    summary: `A PodDisruptionBudget refuses ${EVICTION}.`,
    evidence: [dryRunEvidence(EVICTION, refused)],
    steps: [step('inspect', 'List the PDBs', kubectl(pod.metadata.namespace, 'get', 'pdb'))],
  };
}

export function describeMark(mark: DrainMark): string {
  return mark.on === 'rule' ? `MachineDrainRule ${nameOf(mark.rule)}` : `${mark.key}=${mark.value}`;
}

function explainMark(pod: Pod, mark: DrainMark, { tool }: Drainer): Explanation {
  const lead = 'Let the pod finish. Or, if it may be interrupted,';
  if (mark.on === 'rule') {
    const edit = kubectl(mark.rule.metadata.namespace, 'edit', labelOfObject(mark.rule));
    return {
      summary: `${describeMark(mark)} selects the pod, so ${tool} waits for it to complete instead of evicting it.`,
      steps: [step('repair', `${lead} change the rule`, edit)],
    };
  }
  const until = mark.until === undefined ? '' : ` until ${formatTime(mark.until)}`;
  const verb = mark.on === 'label' ? 'label' : 'annotate';
  const remove = kubectl(pod.metadata.namespace, verb, 'pod', nameOf(pod), `${mark.key}-`);
  return {
    summary: `The pod has the ${mark.on} ${describeMark(mark)}, so ${tool} does not evict it${until}.`,
    steps: [step('repair', `${lead} remove the ${mark.on}`, remove)],
  };
}

/** A NodeClaim copies the setting when it is created, and its spec cannot be changed. */
function nodePoolStep({ metadata }: Node): Step {
  const name = metadata.labels?.['karpenter.sh/nodepool'];
  const pool = name ? `NodePool ${name}` : 'the NodePool';
  return step(
    'repair',
    `To limit this wait on future nodes, set terminationGracePeriod on ${pool}. ` +
      "This does not free this node. Karpenter then replaces the pool's nodes as drifted.",
  );
}

export function explainEviction(
  { mark, budget }: EvictionBlocker,
  facts: EvictionFacts,
  node: Node,
  drainer: Drainer,
): Explanation {
  const refusal = facts.budgets[0] ? explainBudgets(budget, facts.budgets[0], facts) : explainRefusal(facts);
  const parts = [mark && explainMark(facts.pod, mark, drainer), refusal].filter((part) => part !== undefined);
  return {
    state: 'cannot be evicted',
    ...refusal,
    ...(mark && refusal && { signature: identityOf(facts.pod) }),
    summary: parts.map(({ summary }) => summary).join(' '),
    steps: [...parts.flatMap(({ steps = [] }) => steps), ...(drainer.tool === 'Karpenter' ? [nodePoolStep(node)] : [])],
  };
}
