import type { WorkloadBlocker } from '../../diagnosis/workloads/workload.ts';
import type { ReportedError } from '../../evidence/objects/reported-errors.ts';
import type { WorkloadFacts } from '../../evidence/workloads/workload.ts';
import { fullName, isTerminating, nameOf, typeNameOf, type Workload } from '../../kube/kinds.ts';
import type { StalledScaleDown } from '../../kube/pods/ordered-scale-down.ts';
import { oneAtATime, readinessOf } from '../../kube/pods/workload.ts';
import { listNames, plural, sanitize } from '../../util/text.ts';
import { NOT_TERMINATING } from '../answer.ts';
import { deleteStep } from '../delete-steps.ts';
import { type Explanation, step } from '../explanation.ts';
import { addEvidence } from '../finalizers/finalizers.ts';
import { evidenceAbout, explainUnread, gapEvidence, quoteErrors } from '../phrases.ts';

/** Such as `StatefulSet shop/db has 2 of 3 pods ready`. Empty if all are ready. */
export function describeShortfall(workload: Workload | undefined): string[] {
  const readiness = workload && !isTerminating(workload) ? readinessOf(workload) : undefined;
  if (!workload || !readiness || readiness.ready >= readiness.wanted) return [];
  return [sanitize(`${workload.kind} ${fullName(workload)} has ${readiness.ready} of ${readiness.wanted} pods ready`)];
}

function explainScaleDown({ next, waitsFor, waitsForReplica }: StalledScaleDown): Explanation {
  const [high, low] = [nameOf(next), nameOf(waitsFor)];
  const rule = `An OrderedReady StatefulSet does not delete ${high} until`;
  const remove = `delete ${high} with its normal grace period. If needed, repeat with the next highest pod`;
  return {
    state: 'cannot finish its scale-down',
    summary: waitsForReplica
      ? `Pod ${low} is not Ready. ${rule} the pods that stay are Ready.`
      : `Pods ${high} and ${low} are not Ready. ${rule} one of them is Ready.`,
    steps: waitsForReplica
      ? [
          step('repair', `Fix what keeps ${low} from being Ready.`),
          deleteStep(`Or, if the other pods do not need ${high}, ${remove}`, [next]),
        ]
      : [deleteStep(`To continue, ${remove}`, [next])],
  };
}

function explainWait({ heldBy = [] }: WorkloadBlocker, { workload, unhealthy }: WorkloadFacts): Explanation {
  const { kind = '' } = workload;
  const terminating = unhealthy.filter(isTerminating).map(nameOf);
  if (terminating.length === 0) {
    const names = heldBy.map(({ diagnosis }) => `${typeNameOf(diagnosis)}/${diagnosis.name}`);
    return { state: 'has too few ready pods', summary: `The ${kind} waits for ${listNames(names)}.` };
  }
  const type = kind === 'DaemonSet' ? 'a DaemonSet' : oneAtATime(kind, workload);
  return {
    summary: `The ${kind} has ${plural(terminating.length, 'Terminating pod')}: ${listNames(terminating)}.`,
    evidence: type ? [evidenceAbout(workload, `As ${type}, it starts no replacement until the old pod is gone.`)] : [],
  };
}

export function explainWorkload(
  blocker: WorkloadBlocker,
  facts: WorkloadFacts,
  errors: readonly ReportedError[],
): Explanation {
  const { scaleDown, outdated, onlyWaits, cause } = blocker;
  const down = describeShortfall(facts.workload);
  const evidence = [...quoteErrors(errors, 1), ...gapEvidence('its pods', facts.pods)];
  if (scaleDown) return { ...explainScaleDown(scaleDown), evidence, down };
  if (onlyWaits) return { ...addEvidence(explainWait(blocker, facts), evidence), down };
  if (outdated)
    return {
      state: 'cannot finish its rollout',
      summary:
        `Pod ${nameOf(outdated)} has an older revision and is not Ready. ` +
        'An OrderedReady StatefulSet replaces no pod until all its pods are Ready.',
      steps: [
        deleteStep('If the current template is correct, delete the old pod with its normal grace period', [outdated]),
      ],
      evidence,
      down,
    };
  const shortfall = down.map((text) => evidenceAbout(facts.workload, `${text}.`));
  return addEvidence(cause === 'cannot-tell' ? explainUnread(['pods']) : NOT_TERMINATING, [...shortfall, ...evidence]);
}
