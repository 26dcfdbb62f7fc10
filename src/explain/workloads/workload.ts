import type { WorkloadBlocker } from '../../diagnosis/workloads/workload.ts';
import type { ReportedError } from '../../evidence/objects/reported-errors.ts';
import type { WorkloadFacts } from '../../evidence/workloads/workload.ts';
import { fullName, isTerminating, nameOf, type Pod, typeNameOf, type Workload } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import type { StalledScaleDown, StalledStart } from '../../kube/pods/ordered-scale-down.ts';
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

export function explainOutdated(pod: Pod): Explanation {
  return {
    summary:
      `Pod ${nameOf(pod)} has an older revision and is not Ready. ` +
      'An OrderedReady StatefulSet replaces no pod until all its pods are Ready.',
    steps: [deleteStep('If the current template is correct, delete the old pod with its normal grace period', [pod])],
  };
}

function describeOrder({ missing, waitsFor }: StalledStart): string {
  return `An OrderedReady StatefulSet does not create ${missing} until ${nameOf(waitsFor)} is Ready.`;
}

/** A member of a cluster may stay unready until it sees its peers, which are the very pods that wait for it. */
function explainStalledStart(start: StalledStart): Explanation {
  const { waitsFor } = start;
  const name = nameOf(waitsFor);
  const fix = step(
    'repair',
    `Fix what keeps ${name} from being Ready. Read its log`,
    kubectl(waitsFor.metadata.namespace, 'logs', name, '--all-containers', '--tail=50'),
  );
  const parallel =
    `If ${name} waits for its peers, create the StatefulSet again with podManagementPolicy: Parallel. ` +
    'Delete it with --cascade=orphan, which keeps its pods and PVCs.';
  return {
    state: 'waits for a lower ordinal',
    summary: `Pod ${name} is not Ready. ${describeOrder(start)}`,
    steps: [fix, step('repair', parallel)],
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
  const { scaleDown, outdated, start, onlyWaits, cause } = blocker;
  const down = describeShortfall(facts.workload);
  const evidence = [...quoteErrors(errors, 1), ...gapEvidence('its pods', facts.pods)];
  if (scaleDown) return { ...explainScaleDown(scaleDown), evidence, down };
  const order = start ? [evidenceAbout(facts.workload, describeOrder(start))] : [];
  if (onlyWaits) return { ...addEvidence(explainWait(blocker, facts), [...order, ...evidence]), down };
  if (start) return { ...explainStalledStart(start), evidence, down };
  if (outdated) return { state: 'cannot finish its rollout', ...explainOutdated(outdated), evidence, down };
  const shortfall = down.map((text) => evidenceAbout(facts.workload, `${text}.`));
  return addEvidence(cause === 'cannot-tell' ? explainUnread(['pods']) : NOT_TERMINATING, [...shortfall, ...evidence]);
}
