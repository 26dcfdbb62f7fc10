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
  /** The reads that are needed only for some results of the edges. */
  readonly gatherMore?: (facts: Facts, holders: readonly WaitGraph[], reader: Reader) => Promise<Facts>;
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
  { gather, edges, gatherMore, diagnose, explain }: Subject<O, Facts, B>,
  object: O,
  walker: Walker,
): Promise<Answer> {
  const first = await gather(object, walker);
  const holders = await walker.follow(edges(first));
  const facts = gatherMore ? await gatherMore(first, holders, walker) : first;
  const blocker = diagnose(facts, holders);
  return answerFor(object, blocker, explain(blocker, facts), walker);
}
