import { type Blocker, type Decision, decide, deletedAt } from '../diagnosis/blocker.ts';
import { type KubeObject, labelOfObject } from '../kube/kinds.ts';
import { unique, uniqueBy } from '../util/collections.ts';
import { sanitize, truncate } from '../util/text.ts';
import { formatDuration } from '../util/time.ts';
import { type Answer, cleaned, type Explanation, evidence as evidenceOf, type Step } from './explanation.ts';

export const NOT_TERMINATING: Explanation = { summary: 'It is not being deleted, and nothing blocks it.' };

function describeDeletion(
  { stuck, stuckAt, cause, kind }: Decision,
  { onlyWaits }: Blocker,
  since: number,
  now: number,
): string {
  const state = `has been ${stuck ? 'stuck in ' : ''}Terminating for ${formatDuration(now - since)}`;
  if (stuck) return state;
  if (kind === 'Pod' && cause === 'within-grace') return `${state}, and is not stuck`;
  if (onlyWaits || stuckAt === undefined) return `${state}, and is still waiting`;
  return `${state}, and counts as stuck in ${formatDuration(stuckAt - now)}`;
}

export function inheritedSteps(heldBy: readonly Answer[]): readonly Step[] {
  return heldBy.find(({ diagnosis }) => diagnosis.stuck)?.diagnosis.nextSteps ?? [];
}

/** Joins what was decided about an object with its words. */
export function answerOf(
  object: KubeObject,
  blocker: Blocker,
  explanation: Explanation,
  { stuckAfter, now }: { readonly stuckAfter: number; readonly now: number },
): Answer {
  const { diagnosis: decision, pending = false } = decide(object, blocker, stuckAfter, now);
  const { summary, evidence = [], steps = [], down = [], signature } = explanation;
  // A blocker only selects from the answers that the walker gave it.
  const heldBy = (blocker.heldBy ?? []) as readonly Answer[];
  const since = deletedAt(object, now);
  const awaited = heldBy[0]?.diagnosis.kind.replace(/^Pod$/, 'pod').replace('PersistentVolumeClaim', 'PVC');
  const waits = awaited ? `waits for a ${decision.stuck ? 'stuck ' : ''}${awaited}` : 'is not Terminating';
  const state = since === undefined ? (explanation.state ?? waits) : describeDeletion(decision, blocker, since, now);
  const diagnosis = {
    ...decision,
    error: decision.error && { ...decision.error, text: evidenceOf('', truncate(decision.error.text, 600)).text },
    headline: sanitize(explanation.headline ?? `${labelOfObject(object)} ${state}`),
    summary: sanitize(summary),
    verdict: explanation.verdict ?? 'A force delete does not remove finalizers or the objects that it waits for.',
    down: unique([...down, ...heldBy.flatMap((each) => each.diagnosis.down ?? [])]),
    ...cleaned(
      uniqueBy(evidence, ({ text }) => text),
      steps.length > 0 ? steps : inheritedSteps(heldBy),
    ),
  };
  const ownSteps = blocker.pod?.stuck === undefined ? steps.length > 0 : undefined;
  return { diagnosis, heldBy, ownSteps, pending, signature };
}
