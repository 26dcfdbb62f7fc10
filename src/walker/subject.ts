import type { Blocker, Edge, WaitGraph } from '../diagnosis/blocker.ts';
import type { Reader } from '../evidence/reader.ts';
import { answerOf } from '../explain/answer.ts';
import type { Answer, Explanation } from '../explain/explanation.ts';
import type { KubeObject } from '../kube/kinds.ts';

export interface Walker extends Reader {
  /** Explains the object of each edge, except one that is already on the path to here. */
  readonly follow: (edges: readonly Edge[]) => Promise<Answer[]>;
}

/** How one kind of object is read, diagnosed and put into words. */
export interface Subject<O extends KubeObject, Facts, B extends Blocker> {
  readonly gather: (object: O, reader: Reader) => Promise<Facts>;
  readonly edges: (facts: Facts) => readonly Edge[];
  readonly diagnose: (facts: Facts, holders: readonly WaitGraph[]) => B;
  readonly explain: (blocker: B, facts: Facts) => Explanation;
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

export async function walkSubject<O extends KubeObject, Facts, B extends Blocker>(
  { gather, edges, diagnose, explain }: Subject<O, Facts, B>,
  object: O,
  walker: Walker,
): Promise<Answer> {
  const facts = await gather(object, walker);
  const blocker = diagnose(facts, await walker.follow(edges(facts)));
  return answerFor(object, blocker, explain(blocker, facts), walker);
}
