// Temporary: lets a subject that is not yet split run in the walker.

import type { Reader } from '../../evidence/reader.ts';
import { NOT_TERMINATING } from '../../explain/answer.ts';
import type { Answer, Evidence, Explanation } from '../../explain/explanation.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import { answerFor, type Walker } from '../../walker/subject.ts';
import { type Blocker, edgesTo } from '../blocker.ts';

export type { WalkOptions as ChainContext } from '../../walker/walk.ts';
export { everyGraph as everyChain, isPending, keyOfGraph as keyOfChain, withoutNested } from '../blocker.ts';

export interface Tracer extends Reader {
  readonly walker: Walker;
  readonly follow: (holders: readonly KubeObject[]) => Promise<Answer[]>;
}

export interface Hold extends Blocker, Explanation {
  readonly heldBy?: readonly Answer[];
}

export const NOT_HELD: Hold = { cause: 'not-terminating', ...NOT_TERMINATING };

export function withEvidence(
  hold: Hold,
  evidence: readonly Evidence[],
  first: Pick<Hold, 'evidence' | 'steps'> = {},
): Hold {
  const steps = hold.steps?.length ? [...(first.steps ?? []), ...hold.steps] : [];
  return { ...hold, evidence: [...(first.evidence ?? []), ...(hold.evidence ?? []), ...evidence], steps };
}

export function chainOf(object: KubeObject, hold: Hold, reader: Reader): Promise<Answer> {
  return answerFor(object, hold, hold, reader);
}

export function tracerOf(walker: Walker): Tracer {
  return { ...walker, walker, follow: (holders) => walker.follow(edgesTo('reference', holders)) };
}

export async function walkHold<O extends KubeObject>(
  holdOn: (object: O, tracer: Tracer) => Promise<Hold>,
  object: O,
  walker: Walker,
): Promise<Answer> {
  return chainOf(object, await holdOn(object, tracerOf(walker)), walker);
}
