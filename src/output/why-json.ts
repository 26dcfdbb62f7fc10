import { everyGraph } from '../diagnosis/blocker.ts';
import type { Answer, Diagnosis } from '../explain/explanation.ts';
import type { FailedRead } from '../kube/failed-read.ts';
import { formatTime } from '../util/time.ts';
import { jsonText } from './json.ts';

export function flatten(graphs: readonly Answer[]): Diagnosis[] {
  return everyGraph(graphs).map(({ diagnosis }) => diagnosis);
}

/** Fields are listed one by one because programs depend on them. */
export function diagnosisJson({ diagnosis, heldBy }: Answer): object {
  const { apiVersion, kind, namespace, name, uid, node, stuck, cause, forceDelete, verdict } = diagnosis;
  const { containersStopped, exclusive, summary, evidence, controller, down = [] } = diagnosis;
  return {
    apiVersion,
    kind,
    namespace,
    name,
    uid,
    node,
    stuck,
    cause,
    forceDelete,
    forceDeleteReason: verdict,
    containersStopped,
    exclusive,
    summary,
    evidence,
    down,
    nextSteps: diagnosis.nextSteps.map(({ code, text, command, operation }) => ({ code, text, command, operation })),
    waitsFor: heldBy.flatMap((each) => each.diagnosis.uid ?? []),
    controller: controller && {
      state: controller.state,
      namespace: controller.namespace,
      name: controller.name,
      clue: controller.clue,
      logs: controller.logs,
      candidates: controller.candidates,
      missingRule: controller.missingRule,
      lastError: controller.lastError,
    },
  };
}

export function whyJson(graphs: readonly Answer[], now: number, gaps: readonly FailedRead[] = []): string {
  return jsonText({
    judgedAt: formatTime(now),
    diagnoses: everyGraph(graphs).map(diagnosisJson),
    gaps: gaps.map(({ verb, resource, namespace, name, reason }) => ({ verb, resource, namespace, name, reason })),
  });
}
