// A PDB that refuses an eviction, and what makes it allow one.

import type { EvictionBlocker } from '../../diagnosis/nodes/eviction.ts';
import { keepsState } from '../../diagnosis/nodes/replicas.ts';
import { healthOf, problemOf } from '../../evidence/controllers/runners.ts';
import type { EvictionFacts } from '../../evidence/nodes/eviction.ts';
import { needsEveryPod } from '../../evidence/pods/budgets.ts';
import {
  conditionOf,
  controllerOf,
  fullName,
  identityOf,
  nameOf,
  ownerOf,
  type Pod,
  type PodDisruptionBudget,
} from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { isFinished, isPodReady } from '../../kube/pods/pod.ts';
import { listNames, plural, truncate } from '../../util/text.ts';
import { evictionRowOf } from '../../vendors/evictions.ts';
import { deleteFewStep, deleteStep } from '../delete-steps.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { describeUndoing, evidenceAbout, quoteErrors } from '../phrases.ts';
import { uncordonStep } from '../workloads/placement.ts';
import { budgetCommand, relaxStep, roomSteps, throughOperator } from './room.ts';

const ALWAYS_ALLOW = JSON.stringify({ spec: { unhealthyPodEvictionPolicy: 'AlwaysAllow' } });
/** An earlier Kubernetes drops the field, unless a feature gate is set. */
const ALWAYS_ALLOW_SINCE = 27;

function explainBroken(name: string, budget: PodDisruptionBudget, facts: EvictionFacts): Explanation {
  const { pod, strangers = [], budgetError } = facts;
  const unscalable = [pod, ...strangers].filter((each) => /^(Job|DaemonSet|)$/.test(controllerOf(each)?.kind ?? ''));
  const reason =
    unscalable.length > 0 ? ` It selects pods with no scalable owner: ${listNames(unscalable.map(nameOf))}.` : '';
  const fix =
    strangers.length > 0
      ? `Narrow the PDB's selector, or change the labels of ${listNames(strangers.map(nameOf))}, so that it selects ` +
        'only its own workload. Or set minAvailable to a whole number'
      : 'Fix the error above. If the pods have no scalable owner, set minAvailable to a whole number';
  const lacksScale = strangers.length === 0 && /scale subresource/.test(budgetError?.message ?? '');
  const whole = 'Use a whole number in minAvailable, and no maxUnavailable: only that needs no scalable owner';
  const owned = throughOperator(budget, facts);
  const upgrade = `Or upgrade the operator and its CRDs, so that ${controllerOf(pod)?.kind} has the scale subresource.`;
  const finished = strangers.filter(isFinished);
  return {
    summary: `${name} cannot count its pods, so it refuses every eviction.${reason}`,
    steps: [
      owned
        ? step('repair', `${lacksScale ? whole : fix}. Do that ${owned}.`)
        : step('repair', `${lacksScale ? whole : fix}${describeUndoing(budget)}`, budgetCommand('edit', budget)),
      ...(lacksScale && !owned && facts.operated ? [step('repair', upgrade)] : []),
      ...(finished.length > 0
        ? [deleteFewStep('Or, for now, delete the finished pods that it selects', finished)]
        : []),
    ],
  };
}

const QUORUM = 'Or, if you can accept the loss of its quorum';

/** The same for the pods of two revisions of a Deployment. */
export function workloadNameOf(pod: Pod): string {
  const { kind = '', name = '' } = controllerOf(pod) ?? {};
  return kind === 'ReplicaSet' ? `Deployment ${name.replace(/-[^-]{1,63}$/, '')}` : `${kind} ${name}`;
}

/** Further sentences, where the pods that the PDB misses may never have been meant to count. */
function otherWays({ pod, unhealthy = [], budgets, operated, podErrors = [] }: EvictionFacts): string {
  const [first] = unhealthy;
  if (!first) return '';
  const ready = conditionOf(first, 'Ready');
  if (ready?.reason === 'ReadinessGatesNotReady')
    return ` Only a readiness gate holds it (${truncate(ready.message ?? '', 160)}), so check the controller that sets that gate.`;
  const isForeign = (each: Pod): boolean => workloadNameOf(each) !== workloadNameOf(pod);
  if (unhealthy.every(isForeign) && !operated && !budgets.some(ownerOf))
    return " That is another workload than this pod's. If the PDB is not meant for it, narrow the PDB's selector instead.";
  const isQuiet = !podErrors.flat().some(({ reason, normal }) => reason === 'log' && !normal);
  return isQuiet && unhealthy.every((each) => each.status?.phase === 'Running' && !problemOf(each))
    ? ' If it is still catching up, wait. Only if it is a standby that is never Ready by design, change its readiness probe, or relax the PDB.'
    : ' If it cannot recover, roll back its last change, or replace the pod and keep its data.';
}

function usedUpSteps({ heldBy = [] }: EvictionBlocker, budget: PodDisruptionBudget, facts: EvictionFacts): Step[] {
  const { pod, unhealthy = [], minor = Infinity } = facts;
  const pods = listNames(unhealthy.map(nameOf)) || 'the missing pods';
  const hasSteps = heldBy.some(({ diagnosis }) => diagnosis.stuck);
  const next = needsEveryPod(budget)
    ? 'That is not enough to finish the drain, because the PDB then still needs every one of its pods.'
    : 'The drain then continues.';
  const fix = step(
    'repair',
    hasSteps
      ? `Follow the steps for ${pods}. ${next}`
      : `Fix what keeps ${pods} from being Ready.${otherWays(facts)} ${next}`,
  );
  const relax = relaxStep(budget, facts, keepsState(facts) ? QUORUM : undefined);
  const row = unhealthy.length === 0 && evictionRowOf(pod);
  if (isPodReady(pod) && row) return [step('repair', row.move), relaxStep(budget, facts)];
  if (isPodReady(pod)) return [fix, ...(needsEveryPod(budget) ? roomSteps(budget, facts) : [relax])];
  // The pod serves nothing, so its eviction takes nothing away.
  const allow = 'This pod is not Ready itself. Let the PDB allow the eviction of such pods';
  if (ownerOf(budget)) return [fix, deleteStep('Or, if the pod holds no state that is still needed, delete it', [pod])];
  const remove =
    'This pod is not Ready itself. If it holds no state that is still needed, delete it. A PDB does not block a delete';
  return [
    minor < ALWAYS_ALLOW_SINCE
      ? deleteStep(remove, [pod])
      : step('repair', `${allow}${describeUndoing(budget)}`, budgetCommand('patch', budget, '-p', ALWAYS_ALLOW)),
    step('repair', `Or fix what keeps ${pods} from being Ready. ${next}`),
  ];
}

/** The pods that the PDB misses are Ready after all, or do not exist. */
function explainMissing(name: string, budget: PodDisruptionBudget, facts: EvictionFacts): Explanation | undefined {
  if (facts.isStale)
    return {
      summary: `${name} counts fewer healthy pods than are Ready, so its status is probably stale.`,
      steps: [
        step(
          'repair',
          'If that lasts over two minutes, check that kube-controller-manager runs, and restart it. ' +
            'Or create the PDB again, unchanged.',
        ),
      ],
    };
  const { drainedPeers = [], unhealthy = [] } = facts;
  if (drainedPeers.length > 0 && unhealthy.length === 0)
    return {
      summary:
        `${name} has one pod on each node, and none to spare: ` +
        `it has no pod on ${listNames(drainedPeers)}, which is cordoned too.`,
      steps: [
        uncordonStep(
          drainedPeers,
          'Drain one node at a time. Stop the other drain, and uncordon',
          ', so that its pod comes back',
        ),
        step('do-not', 'Do not relax or bypass the PDB. That takes these nodes down together.'),
      ],
    };
  if (facts.createError)
    return {
      summary: `${name} has too few healthy pods, because the workload cannot create a replacement.`,
      steps: [
        step('repair', 'Fix what refuses the new pod, in the error above. The drain then continues.'),
        relaxStep(budget, facts),
      ],
    };
  return undefined;
}

function explainProblem(blocker: EvictionBlocker, budget: PodDisruptionBudget, facts: EvictionFacts): Explanation {
  const name = `PodDisruptionBudget ${fullName(budget)}`;
  if (blocker.budget === 'broken') return explainBroken(name, budget, facts);
  if (!budget.demands && budget.status?.expectedPods === 0 && budget.status.currentHealthy) {
    const fix = `Set maxUnavailable to 1 in the PDB, or delete it. More replicas do not help${describeUndoing(budget) || '. If a chart made it, set that in its values, or upgrade it'}`;
    return {
      summary: `${name} sets neither minAvailable nor maxUnavailable, so it allows no eviction.`,
      steps: [step('repair', fix, budgetCommand('edit', budget))],
    };
  }
  const missing = explainMissing(name, budget, facts);
  if (missing) return missing;
  const ailing = listNames(facts.ailing?.map(nameOf) ?? []);
  if (ailing && !facts.unhealthy?.length) {
    const row = evictionRowOf(facts.pod);
    const fix = `Get ${ailing} Ready again. If it cannot come back, replace it or remove it from the application.`;
    return {
      summary: `${name} allows no eviction. Its operator probably keeps it so while ${ailing} is down.`,
      steps: [step('repair', fix), row ? step('repair', row.move) : relaxStep(budget, facts)],
    };
  }
  if (blocker.budget === 'needs-all')
    return {
      summary: `${name} can never allow an eviction, because it needs every one of its pods.`,
      steps: roomSteps(budget, facts),
    };
  const pods = listNames(facts.unhealthy?.map(nameOf) ?? []) || 'the missing pods';
  return {
    summary: `${name} has too few healthy pods to allow an eviction, because of ${pods}.`,
    steps: usedUpSteps(blocker, budget, facts),
  };
}

/** Of two PDBs, the one with more pods has most likely caught another workload's. */
function explainOverlap(budgets: readonly PodDisruptionBudget[]): Explanation {
  const countOf = (budget?: PodDisruptionBudget): number => budget?.status?.expectedPods ?? 0;
  const [widest, next] = budgets.toSorted((a, b) => countOf(b) - countOf(a));
  const [namespace, names] = [widest?.metadata.namespace, budgets.map(nameOf)];
  const fix =
    widest && countOf(widest) > countOf(next)
      ? `Narrow the selector of PDB ${nameOf(widest)}, which selects ${countOf(widest)} pods, ` +
        `so that it leaves this one out${describeUndoing(widest)}`
      : 'Delete one of the PDBs, or narrow its selector. Keep the one that an operator or a chart would create again';
  return {
    summary: `More than one PodDisruptionBudget selects the pod (${listNames(names)}), so it cannot be evicted.`,
    steps: [step('repair', `${fix}. To compare them`, kubectl(namespace, 'get', 'pdb', ...names, '-o', 'yaml'))],
    signature: `${namespace} ${names}`,
  };
}

function isEmptySelector({ spec }: PodDisruptionBudget): boolean {
  return Object.values(spec?.selector ?? {}).every((each) => Object.keys(each).length === 0);
}

export function explainBudgets(
  blocker: EvictionBlocker,
  budget: PodDisruptionBudget,
  facts: EvictionFacts,
): Explanation {
  const { budgets, budgetError, ailing = [], unhealthy = [], podErrors = [] } = facts;
  if (blocker.budget === 'overlap') return explainOverlap(budgets);
  const { currentHealthy = 0, desiredHealthy = 0, expectedPods = 0 } = budget.status ?? {};
  const name = `PDB ${nameOf(budget)}${budget.demands ? ` (${budget.demands.join(', ')})` : ''}`;
  const followed = blocker.heldBy?.map(({ diagnosis }) => diagnosis.name) ?? [];
  const evidence = [
    evidenceAbout(
      budget,
      `${name} needs ${plural(desiredHealthy, 'healthy pod')}, and has ${currentHealthy} of ${expectedPods}.`,
    ),
    ...(isEmptySelector(budget)
      ? [evidenceAbout(budget, 'Its selector is empty, so it selects every pod in the namespace.')]
      : []),
    ...quoteErrors([budgetError ?? [], facts.createError ?? []].flat(), 2),
    ...ailing.slice(0, 2).map((pod) => evidenceAbout(pod, `Pod ${nameOf(pod)} ${healthOf(pod, []).text}.`)),
    ...unhealthy.flatMap((pod, at) =>
      followed.includes(nameOf(pod)) ? [] : quoteErrors(podErrors[at] ?? [], 1, `${nameOf(pod)}: `),
    ),
  ];
  return { ...explainProblem(blocker, budget, facts), evidence, signature: identityOf(budget) };
}
