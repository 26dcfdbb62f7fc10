// `resolve POD -o json`: the same document as an operation with one step.
import { justification, type Refusal } from '../../gate/decide.ts';
import type { GateTarget } from '../../gate/gate.ts';
import type { Outcome } from '../../kube/operation.ts';
import { operationJson } from '../../output/operation-json.ts';
import type { PodResolution } from './pod.ts';

/** The command could not do its job, as opposed to deciding against it. */
const FAILURES: readonly Refusal['reason'][] = ['unreadable', 'forbidden', 'delete-failed'];

export function resultOf({ outcome }: PodResolution): Outcome['result'] {
  if (!outcome) return 'declined';
  if (outcome.refusal) return FAILURES.includes(outcome.refusal.reason) ? 'failed' : 'refused';
  return outcome.dryRun ? 'dry-run' : 'done';
}

export function podJson(target: GateTarget, resolution: PodResolution, user: string | undefined): string {
  const { inspected, outcome } = resolution;
  const { refusal, facts } = outcome ?? {};
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: target };
  const result = resultOf(resolution);
  const isDone = result === 'done';
  const plan = {
    operation: 'resolve',
    title: `Remove pod ${target.namespace}/${target.name}`,
    notes: facts && !refusal ? [justification(facts)] : [],
    refusals: [],
    steps: [{ code: 'remove-pod', description: 'Remove the pod', commands: [], objects: [pod] }],
    closing: '',
    impact: outcome?.impact ?? inspected.impact,
  };
  return operationJson(
    plan,
    {
      result,
      reasons: refusal ? [{ code: refusal.reason, text: refusal.text, command: refusal.command }] : [],
      steps: [{ state: isDone ? 'done' : 'not-started', written: isDone ? [pod] : [], leftAlone: [] }],
      remaining: [],
      user,
      warnings: [],
    },
    inspected.facts ? [{ diagnosis: inspected.facts.diagnosis, heldBy: [] }] : [],
  );
}
