// How to give a PDB room for one eviction: with a spare pod, or by asking for less.

import {
  hasDisk,
  isOperatedState,
  keepsState,
  mayNotRunTwice,
  mustRunAlone,
  type Scaling,
  scalingFor,
} from '../../diagnosis/nodes/replicas.ts';
import type { EvictionFacts } from '../../evidence/nodes/eviction.ts';
import { allowsNothing, covers, podsForOneEviction } from '../../evidence/pods/budgets.ts';
import { controllerOf, labelOfObject, nameOf, ownerOf, type Pod, type PodDisruptionBudget } from '../../kube/kinds.ts';
import { kubectl, patchOf } from '../../kube/kubectl.ts';
import { plural } from '../../util/text.ts';
import { evictionRowOf } from '../../vendors/evictions.ts';
import { deleteStep } from '../delete-steps.ts';
import { type Step, step } from '../explanation.ts';
import { describeUndoing, patchStep } from '../phrases.ts';

export function budgetCommand(verb: string, budget: PodDisruptionBudget, ...flags: string[]): string {
  return kubectl(budget.metadata.namespace, verb, 'pdb', nameOf(budget), ...flags);
}

/** Completes "Change the PDB ...". Undefined for a PDB that has no owner to write it again. */
export function throughOperator(
  budget: PodDisruptionBudget,
  { operated, operator }: EvictionFacts,
): string | undefined {
  const owner = ownerOf(budget);
  if (!owner) return undefined;
  const source = operated ? `${operated.kind} ${nameOf(operated)}` : `${owner.kind} ${owner.name}`;
  const name = operator?.name && !operator.guessed ? ` (${operator.name})` : '';
  return (
    `in the settings of ${source}, because its operator undoes edits of the PDB. ` +
    `If there is no such setting, upgrade the operator${name}`
  );
}

/** Only if one field fits. Of several, the wrong PDB could be changed. */
function settingStep(budget: PodDisruptionBudget, { operated }: EvictionFacts, lead: string): Step | undefined {
  if (!operated) return undefined;
  const only = (pattern: RegExp, value: string | undefined): string | undefined => {
    const fitting = operated.settings?.filter((each) => each.value === value && pattern.test(each.path ?? '')) ?? [];
    return fitting.length === 1 ? fitting[0]?.path : undefined;
  };
  const name = `${operated.kind} ${nameOf(operated)}`;
  const [key, amount] = budget.demands?.[0]?.split(': ') ?? [];
  const demand = only(new RegExp(`\\.${key}$`), amount);
  const eased = Number(amount) + (key === 'minAvailable' ? -1 : 1);
  if (demand && eased >= 0)
    return patchStep(`${lead}, let one more pod go, on ${name}`, operated, patchOf([demand], eased));
  const toggle = only(/enable\w{0,60}(pdb|budget)|(pdb|budget)\w{0,60}\.(enabled?|create)$/i, 'true');
  return toggle ? patchStep(`${lead}, turn the PDB off on ${name}`, operated, patchOf([toggle], false)) : undefined;
}

export function relaxStep(
  budget: PodDisruptionBudget,
  facts: EvictionFacts,
  lead = 'Or, if you can accept the outage',
): Step {
  const setting = settingStep(budget, facts, lead);
  if (setting) return setting;
  const [row, owned] = [evictionRowOf(facts.pod), throughOperator(budget, facts)];
  if (row?.otherwise) return step('repair', `${lead}, ${row.otherwise}.`);
  if (owned) return step('repair', `${lead}, relax the PDB ${owned}.`);
  const allowsNone = allowsNothing(budget, budget.status?.expectedPods);
  const change = allowsNone ? 'change the PDB to maxUnavailable: 1, or delete it' : 'relax or delete the PDB';
  const undoing = describeUndoing(budget) || '. If an operator or a chart made it, make the change there';
  return step('repair', `${lead} and the data is safe, ${change}${undoing}`, budgetCommand('edit', budget));
}

function scalingStep({ by, replicas, target, paths }: Scaling, condition?: string): Step {
  const lead = (verb: string): string => (condition ? `Or, only if ${condition}, ${verb.toLowerCase()}` : verb);
  const name = `${target.kind} ${nameOf(target)}`;
  const fewest = `${replicas} replicas, the fewest that allow one eviction`;
  if (by === 'workload') {
    const scale = kubectl(target.metadata.namespace, 'scale', labelOfObject(target), `--replicas=${replicas}`);
    return step('repair', `${lead('Scale')} ${name} to ${fewest}${describeUndoing(target)}`, scale);
  }
  const text = {
    autoscaler: `${lead('Raise')} the minimum of autoscaler ${nameOf(target)} to ${fewest}. It would undo any other change`,
    keda: `${lead('Raise')} the minimum of ${name} to ${fewest}. KEDA would undo a change to its autoscaler`,
    operator: `${lead('Scale')} ${name} to ${fewest}. Its operator would undo any other change`,
    replica: `${name} has one instance, so its operator has no replica to switch over to. Either turn its PDB off for a short outage, as in the next step, or add an instance`,
  }[by];
  return patchStep(text, target, patchOf(paths, replicas));
}

function onlyPod(facts: EvictionFacts): string {
  const loss = keepsState(facts) && !hasDisk(facts.pod) ? ' It has no PVC, so first save any data that it holds.' : '';
  return `The application is down while its only pod moves.${loss} When you can accept that`;
}

function loneSteps(budget: PodDisruptionBudget, facts: EvictionFacts): Step[] {
  // An upgrade of the operator is too slow for a drain that is under way.
  const hasNoSetting = ownerOf(budget) && !settingStep(budget, facts, onlyPod(facts));
  return [
    ...(hasNoSetting
      ? [
          deleteStep(`${onlyPod(facts)}, delete the PDB while the drain runs. Its operator may create it again`, [
            budget,
          ]),
          relaxStep(budget, facts, 'If it comes back too soon, and for the next drain'),
        ]
      : [relaxStep(budget, facts, onlyPod(facts))]),
    step(
      'do-not',
      'Do not add a replica, unless the application is set up to run as a cluster. ' +
        'Two unrelated copies would serve different data, or write to the same files.',
    ),
  ];
}

const ONE_DOWN = 'If the application can run with one pod down';

/** `needed` is how many healthy pods would allow an eviction. */
function describeMove({ operated }: EvictionFacts, needed: number | undefined, mayGrow: boolean): string {
  const have = operated
    ? `have the operator of ${operated.kind} ${nameOf(operated)} move the pod, ` +
      'by a switchover or its maintenance setting, if it can.'
    : 'use the operator to move the pod, if one manages it.';
  if (!needed) return `${have} More replicas do not help.`;
  const more = `If not, and the application can run as a cluster, add replicas until the PDB has ${plural(needed, 'healthy pod')}.`;
  return mayGrow ? `${have} ${more}` : have;
}

/** Where no replica count is known to help. */
function unscaledSteps(budget: PodDisruptionBudget, facts: EvictionFacts): Step[] {
  const { pod, workload, operated, mover } = facts;
  const owner = ownerOf(budget) ?? ownerOf(workload ?? pod);
  const coversAll = workload && covers(budget, workload.spec?.template?.metadata?.labels);
  const needed = podsForOneEviction(budget);
  if ((coversAll && !owner) || (!operated && owner?.kind === 'DaemonSet'))
    return [
      relaxStep(
        budget,
        facts,
        `${allowsNothing(budget) ? 'More replicas do not help. ' : ''}If you can accept the outage`,
      ),
    ];
  const mayGrow = needed && !isOperatedState(budget, facts);
  const move = describeMove(facts, needed, Boolean(mayGrow));
  // A switchover frees no pod of a PDB that closes in all of them, and no webhook tells the operator of the drain.
  if (coversAll && !mover && !mayGrow) return [relaxStep(budget, facts, ONE_DOWN), step('repair', `Or ${move}`)];
  return [step('repair', `To keep the service up, ${move}`), relaxStep(budget, facts)];
}

/** A pod with no owner does one piece of work too, unless an operator keeps it as a guard for its node. */
function runsOnce(pod: Pod, budget: PodDisruptionBudget): boolean {
  const kind = controllerOf(pod)?.kind;
  if (kind) return /(Job|Run|Runner|Workflow|SparkApplication)$/.test(kind);
  return !ownerOf(budget) && !nameOf(pod).endsWith(pod.spec?.nodeName ?? '');
}

/** For a PDB that needs every one of its pods. The way that keeps the service up comes first, where it is safe. */
export function roomSteps(budget: PodDisruptionBudget, facts: EvictionFacts): Step[] {
  const { pod, workload } = facts;
  const [scaling, row] = [scalingFor(budget, facts), evictionRowOf(pod)];
  if (scaling && mayNotRunTwice(budget, facts))
    return [
      relaxStep(budget, facts, onlyPod(facts)),
      scalingStep(scaling, "the application's documentation says that several copies can run at once"),
    ];
  // A new member of a stateful application may have to be joined by hand, and changes its quorum.
  if (scaling?.by === 'workload' && keepsState(facts))
    return [relaxStep(budget, facts, ONE_DOWN), scalingStep(scaling, 'a new member joins by itself')];
  if (scaling) return [scalingStep(scaling), relaxStep(budget, facts)];
  // The operator has no other member to move the work to.
  if (
    row?.otherwise &&
    !row.needsReplica &&
    workload?.kind === 'StatefulSet' &&
    workload.spec?.replicas === 1 &&
    budget.status?.expectedPods === 1
  )
    return [
      relaxStep(budget, facts, onlyPod(facts)),
      step('repair', `${row.move} A newer operator may also let a single pod go.`),
    ];
  if (row) return [step('repair', row.move), relaxStep(budget, facts)];
  if (runsOnce(pod, budget))
    return [
      step(
        'repair',
        'More replicas cannot take over the work of this pod. Let it finish. If the PDB is not meant to protect such pods, narrow its selector.',
      ),
      relaxStep(
        budget,
        facts,
        `Or, if the work may be interrupted${controllerOf(pod) ? '' : ', nothing needs to recreate the pod,'}`,
      ),
    ];
  // An operator's PDB may select only the primary of several pods.
  const mayHavePeers = !workload && facts.operated?.settings?.some(({ value }) => Number(value) > 1);
  return mustRunAlone(budget, facts) && !mayHavePeers ? loneSteps(budget, facts) : unscaledSteps(budget, facts);
}
