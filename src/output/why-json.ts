import { everyGraph } from '../diagnosis/blocker.ts';
import type { Answer, Diagnosis } from '../explain/explanation.ts';
import type { FailedRead } from '../kube/failed-read.ts';
import { formatTime } from '../util/time.ts';
import { jsonText, pick } from './json.ts';

export function flatten(graphs: readonly Answer[]): Diagnosis[] {
  return everyGraph(graphs).map(({ diagnosis }) => diagnosis);
}

export function diagnosisJson({ diagnosis, heldBy }: Answer): object {
  const { verdict, controller, error, down = [], nextSteps } = diagnosis;
  return {
    ...pick(diagnosis, 'apiVersion', 'kind', 'namespace', 'name', 'uid', 'node', 'stuck', 'cause', 'forceDelete'),
    forceDeleteReason: verdict,
    ...pick(diagnosis, 'containersStopped', 'exclusive', 'summary', 'evidence'),
    down,
    nextSteps: nextSteps.map((step) => pick(step, 'code', 'text', 'command', 'operation')),
    waitsFor: heldBy.flatMap((each) => each.diagnosis.uid ?? []),
    error: error && pick(error, 'class', 'text', 'source'),
    controller:
      controller &&
      pick(controller, 'state', 'namespace', 'name', 'clue', 'logs', 'candidates', 'missingRule', 'lastError'),
  };
}

export function whyJson(graphs: readonly Answer[], now: number, gaps: readonly FailedRead[] = []): string {
  return jsonText({
    judgedAt: formatTime(now),
    diagnoses: everyGraph(graphs).map(diagnosisJson),
    gaps: gaps.map((gap) => pick(gap, 'verb', 'resource', 'namespace', 'name', 'reason')),
  });
}
