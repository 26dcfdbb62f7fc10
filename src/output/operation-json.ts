import { everyGraph } from '../diagnosis/blocker.ts';
import type { Answer } from '../explain/explanation.ts';
import { NO_IMPACT } from '../impact/types.ts';
import { clusterName } from '../kube/connection-flags.ts';
import type { Refusal } from '../kube/refusal.ts';
import { impactJson, objectJson } from './impact-json.ts';
import { jsonText } from './json.ts';
import type { Outcome, PlanOutline } from './operation.ts';
import { diagnosisJson } from './why-json.ts';

function refusalJson({ code, text, command, contact }: Refusal): object {
  return { code, text, command, contact };
}

export function operationJson(plan: PlanOutline, outcome: Outcome, graphs: readonly Answer[]): string {
  const steps = plan.steps.map(({ code, description, commands = [], objects = [] }, index) => {
    const { state = 'not-started', written = [], leftAlone = [] } = outcome.steps[index] ?? {};
    return {
      code,
      description,
      commands,
      state,
      objects: objects.map(objectJson),
      written: written.map(objectJson),
      leftAlone: leftAlone.map(({ object, reason }) => ({ ...objectJson(object), reason: refusalJson(reason) })),
    };
  });
  return jsonText({
    operation: plan.operation,
    title: plan.title,
    cluster: clusterName(),
    user: outcome.user,
    result: outcome.result,
    reasons: outcome.reasons.map(refusalJson),
    notes: plan.notes,
    impact: impactJson(plan.impact ?? NO_IMPACT),
    steps,
    remaining: outcome.remaining.map(({ object, text }) => ({ ...objectJson(object), text })),
    diagnoses: everyGraph(graphs).map(diagnosisJson),
    warnings: outcome.warnings,
    resumeCommand: outcome.resumeCommand,
  });
}
