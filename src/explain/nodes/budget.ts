// A PDB that refuses an eviction, and what makes it allow one.

import type { EvictionBlocker } from '../../diagnosis/nodes/eviction.ts';
import { type Scaling, scalingFor } from '../../diagnosis/nodes/replicas.ts';
import { healthOf } from '../../evidence/controllers/runners.ts';
import type { EvictionFacts } from '../../evidence/nodes/eviction.ts';
import { allowsNothing, covers, needsEveryPod, podsForOneEviction } from '../../evidence/pods/budgets.ts';
import {
  controllerOf,
  fullName,
  identityOf,
  labelOfObject,
  nameOf,
  ownerOf,
  type PodDisruptionBudget,
} from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { isFinished, isPodReady } from '../../kube/pods/pod.ts';
import { listNames, plural } from '../../util/text.ts';
import { evictionRowOf } from '../../vendors/evictions.ts';
import { deleteFewStep, deleteStep } from '../delete-steps.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { describeUndoing, evidenceAbout, patchStep, quoteErrors } from '../phrases.ts';
import { uncordonStep } from '../workloads/placement.ts';

const ALWAYS_ALLOW = JSON.stringify({ spec: { unhealthyPodEvictionPolicy: 'AlwaysAllow' } });

function budgetCommand(verb: string, budget: PodDisruptionBudget, ...flags: string[]): string {
  return kubectl(budget.metadata.namespace, verb, 'pdb', nameOf(budget), ...flags);
}

/** Sets each of the paths, which have one parent. */
function patchOf(paths: readonly string[], value: unknown): object {
  const parents = paths[0]?.split('.').slice(0, -1) ?? [];
  const fields = Object.fromEntries(paths.map((path) => [path.split('.').at(-1), value]));
  return parents.reduceRight((inner: object, key) => ({ [key]: inner }), fields);
}

function relaxStep(budget: PodDisruptionBudget, { pod, operated }: EvictionFacts, opening = 'Or, if'): Step {
  const lead = `${opening} you can accept the outage`;
  const { path } =
    operated?.settings?.find((each) => each.value === 'true' && /enable\w*(pdb|budget)/i.test(each.path ?? '')) ?? {};
  if (operated && path)
    return patchStep(
      `${lead}, turn the PDB off on ${operated.kind} ${nameOf(operated)}`,
      operated,
      patchOf([path], false),
    );
  const [row, owner] = [evictionRowOf(pod), ownerOf(budget)];
  if (row?.otherwise) return step('repair', `${lead}, ${row.otherwise}.`);
  if (owner)
    return step('repair', `${lead}, relax the PDB through its owner, ${owner.kind} ${owner.name}, which undoes edits.`);
  const change = allowsNothing(budget) ? 'change the PDB to maxUnavailable: 1' : 'relax or delete the PDB';
  const text = `${lead} and the data is safe elsewhere, ${change}`;
  return step(
    'repair',
    `${text}${describeUndoing(budget) || ', through its operator if it has one'}`,
    budgetCommand('edit', budget),
  );
}

function scalingStep({ by, replicas, target, paths }: Scaling): Step {
  const name = `${target.kind} ${nameOf(target)}`;
  const fewest = `${replicas} replicas, the fewest that allow one eviction`;
  if (by === 'workload') {
    const scale = kubectl(target.metadata.namespace, 'scale', labelOfObject(target), `--replicas=${replicas}`);
    return step('repair', `Scale ${name} to ${fewest}${describeUndoing(target)}`, scale);
  }
  const text = {
    autoscaler: `Raise the minimum of autoscaler ${nameOf(target)} to ${fewest}. It would undo any other change`,
    keda: `Raise the minimum of ${name} to ${fewest}. KEDA would undo a change to its autoscaler`,
    operator: `Scale ${name} to ${fewest}. Its operator would undo any other change`,
    replica: `Add an instance to ${name}. It has only one, so its operator has no replica to switch over to`,
  }[by];
  return patchStep(text, target, patchOf(paths, replicas));
}

/** The way to a spare pod that keeps the service up. Undefined if there is none. */
function spareStep(budget: PodDisruptionBudget, facts: EvictionFacts): Step | undefined {
  const { pod, workload, operated } = facts;
  const [scaling, row] = [scalingFor(budget, facts), evictionRowOf(pod)];
  if (scaling) return scalingStep(scaling);
  if (row) return step('repair', row.move);
  const owner = ownerOf(budget) ?? ownerOf(workload ?? pod);
  if (workload && !owner && covers(budget, workload.spec?.template?.metadata?.labels)) return undefined;
  if (!operated && owner?.kind === 'DaemonSet') return undefined;
  const needed = podsForOneEviction(budget);
  const more = needed
    ? `If not, add replicas until the PDB has ${plural(needed, 'healthy pod')}.`
    : 'More replicas do not help.';
  const move = operated
    ? `Have the operator of ${operated.kind} ${nameOf(operated)} move the pod, ` +
      'by a switchover or its maintenance setting, if it can.'
    : 'If an operator manages the pod, use the operator to move it.';
  return step('repair', `${move} ${more}`);
}

function explainBroken(name: string, budget: PodDisruptionBudget, { pod, strangers = [] }: EvictionFacts): Explanation {
  const unscalable = [pod, ...strangers].filter((each) => /^(Job|DaemonSet|)$/.test(controllerOf(each)?.kind ?? ''));
  const reason =
    unscalable.length > 0 ? ` It selects pods with no scalable owner: ${listNames(unscalable.map(nameOf))}.` : '';
  const fix =
    strangers.length > 0
      ? `Narrow the PDB's selector, or change the labels of ${listNames(strangers.map(nameOf))}, so that it selects ` +
        'only its own workload. Or set minAvailable to a whole number'
      : 'Fix the error above. If the pods have no scalable owner, set minAvailable to a whole number';
  const finished = strangers.filter(isFinished);
  return {
    summary: `${name} cannot count its pods, so it refuses every eviction.${reason}`,
    steps: [
      step('repair', `${fix}${describeUndoing(budget)}`, budgetCommand('edit', budget)),
      ...(finished.length > 0
        ? [deleteFewStep('Or, for now, delete the finished pods that it selects', finished)]
        : []),
    ],
  };
}

function usedUpSteps({ heldBy = [] }: EvictionBlocker, budget: PodDisruptionBudget, facts: EvictionFacts): Step[] {
  const { pod, unhealthy = [] } = facts;
  const pods = listNames(unhealthy.map(nameOf)) || 'the missing pods';
  const hasSteps = heldBy.some(({ diagnosis }) => diagnosis.stuck);
  const spare = needsEveryPod(budget) ? spareStep(budget, facts) : undefined;
  const next = needsEveryPod(budget)
    ? 'That is not enough to finish the drain, because the PDB then still needs every one of its pods.'
    : 'The drain then continues.';
  const fix = step(
    'repair',
    `${hasSteps ? `Follow the steps for ${pods}` : `Fix what keeps ${pods} from being Ready`}. ${next}`,
  );
  const row = unhealthy.length === 0 && evictionRowOf(pod);
  if (isPodReady(pod))
    return [row ? step('repair', row.move) : fix, ...(spare && !row ? [spare] : []), relaxStep(budget, facts)];
  // The pod serves nothing, so its eviction takes nothing away.
  const allow = 'This pod is not Ready itself. Let the PDB allow the eviction of such pods';
  if (ownerOf(budget)) return [fix, deleteStep('Or, if the pod holds no state that is still needed, delete it', [pod])];
  return [
    step('repair', `${allow}${describeUndoing(budget)}`, budgetCommand('patch', budget, '-p', ALWAYS_ALLOW)),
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
  if (blocker.budget === 'needs-all') {
    const spare = spareStep(budget, facts);
    return {
      summary: `${name} can never allow an eviction, because it needs every one of its pods.`,
      steps: spare
        ? [spare, relaxStep(budget, facts)]
        : [relaxStep(budget, facts, allowsNothing(budget) ? 'More replicas do not help. If' : 'If')],
    };
  }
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
    ...quoteErrors([budgetError ?? [], facts.createError ?? []].flat(), 2),
    ...ailing.slice(0, 2).map((pod) => evidenceAbout(pod, `Pod ${nameOf(pod)} ${healthOf(pod, []).text}.`)),
    ...unhealthy.flatMap((pod, at) =>
      followed.includes(nameOf(pod)) ? [] : quoteErrors(podErrors[at] ?? [], 1, `${nameOf(pod)}: `),
    ),
  ];
  return { ...explainProblem(blocker, budget, facts), evidence, signature: identityOf(budget) };
}
