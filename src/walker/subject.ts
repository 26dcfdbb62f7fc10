import type { Blocker, Edge } from '../diagnosis/blocker.ts';
import type { Reader } from '../evidence/reader.ts';
import { answerOf } from '../explain/answer.ts';
import type { Answer, Explanation } from '../explain/explanation.ts';
import type { KubeObject } from '../kube/kinds.ts';

export interface Walker extends Reader {
  /** Explains the object of each edge, except one that is already on the path to here. */
  readonly follow: (edges: readonly Edge[]) => Promise<Answer[]>;
}

export async function answerFor(
  object: KubeObject,
  blocker: Blocker,
  explanation: Explanation,
  { view, settingsFor }: Reader,
): Promise<Answer> {
  const { stuckAfter } = await settingsFor(object);
  return answerOf(object, blocker, explanation, { stuckAfter, now: view.now() });
}
