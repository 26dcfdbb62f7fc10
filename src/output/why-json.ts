import { everyChain } from '../diagnosis/graph/hold.ts';
import type { Chain, Diagnosis } from '../diagnosis/types.ts';
import type { FailedRead } from '../kube/failed-read.ts';
import { formatTime } from '../util/time.ts';
import { jsonText } from './json.ts';

export function flatten(chains: readonly Chain[]): Diagnosis[] {
  return everyChain(chains).map(({ diagnosis }) => diagnosis);
}

/** Fields are listed one by one because programs depend on them. */
export function diagnosisJson({ diagnosis, heldBy }: Chain): object {
  const { apiVersion, kind, namespace, name, uid, node, stuck, cause, forceDelete, containersStopped, exclusive } =
    diagnosis;
  const { verdict: forceDeleteReason, summary, evidence, controller, down = [] } = diagnosis;
  return {
    ...{ apiVersion, kind, namespace, name, uid, node },
    ...{ stuck, cause, forceDelete, forceDeleteReason, containersStopped, exclusive, summary, evidence, down },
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

export function whyJson(chains: readonly Chain[], now: number, gaps: readonly FailedRead[] = []): string {
  return jsonText({
    judgedAt: formatTime(now),
    diagnoses: everyChain(chains).map(diagnosisJson),
    gaps: gaps.map(({ verb, resource, namespace, name, reason }) => ({ verb, resource, namespace, name, reason })),
  });
}
