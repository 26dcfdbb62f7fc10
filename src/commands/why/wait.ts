import type { Answer } from '../../explain/explanation.ts';
import { typeNameOf } from '../../kube/kinds.ts';
import { systemClock as clock } from '../../util/clock.ts';
import { unique } from '../../util/collections.ts';
import { truncate } from '../../util/text.ts';
import { SECOND } from '../../util/time.ts';
import type { Investigation } from './explain-all.ts';
import { NotFound } from './targets.ts';
import { answerWhy, type WhyQuestion, type WhyResult } from './why.ts';

const INTERVAL = 2 * SECOND;

/** Asks for each object alone, since one that has gone is done. */
async function askForEach(last: WhyResult, fresh: () => Investigation): Promise<WhyResult> {
  const again = (graph: Answer): Promise<WhyResult | []> => {
    const { diagnosis } = graph;
    const targets = [{ type: typeNameOf(diagnosis), name: diagnosis.name }];
    return answerWhy({ targets, namespace: diagnosis.namespace }, fresh()).catch((error: unknown) =>
      error instanceof NotFound ? [] : { ...last, graphs: [graph] },
    );
  };
  const open = last.graphs.filter(({ pending }) => pending || last.blindSpots.length > 0);
  const answers = (await Promise.all(open.map(again))).flat();
  return {
    graphs: answers.flatMap(({ graphs }) => graphs),
    notes: [],
    gaps: unique(answers.flatMap(({ gaps }) => gaps)),
    blindSpots: unique(answers.flatMap(({ blindSpots }) => blindSpots)),
  };
}

/** Asks until nothing is left to wait for, or time is up. The answer has only what is still pending. */
export async function waitOut(question: WhyQuestion, fresh: () => Investigation, timeout: number): Promise<WhyResult> {
  const deadline = clock.monotonic() + timeout;
  const isByName = question.targets.length > 0 && !question.selector;
  let answer = await answerWhy(question, fresh());
  for (;;) {
    const pending = answer.graphs.filter((graph) => graph.pending);
    // A read that failed may hide something to wait for, and may succeed next time.
    const isDone = pending.length === 0 && answer.blindSpots.every(({ forbidden }) => forbidden);
    if (isDone || clock.monotonic() >= deadline) return { ...answer, graphs: pending };
    fresh().onProgress?.(truncate(`Waiting. ${pending[0]?.diagnosis.summary ?? 'A read failed.'}`, 100));
    await clock.sleep(Math.min(INTERVAL, deadline - clock.monotonic()));
    answer = await (isByName ? askForEach(answer, fresh) : answerWhy(question, fresh()).catch(() => answer));
  }
}
