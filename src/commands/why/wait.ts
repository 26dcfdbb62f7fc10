import type { Answer } from '../../explain/explanation.ts';
import { typeNameOf } from '../../kube/kinds.ts';
import type { Clock } from '../../util/clock.ts';
import { SECOND } from '../../util/time.ts';
import { NotFound } from './targets.ts';
import type { WhyQuestion, WhyResult } from './why.ts';

const INTERVAL = 2 * SECOND;

export interface WaitOptions {
  readonly clock: Clock;
  /** Undefined for no limit. */
  readonly timeout: number | undefined;
  /** Each call must read the cluster afresh. */
  readonly ask: (question: WhyQuestion) => Promise<WhyResult>;
  readonly onWaiting: (summaries: readonly string[]) => void;
}

const GONE: WhyResult = { graphs: [], notes: [], gaps: [], blindSpots: [] };

/** A read that failed may hide something to wait for, and may succeed next time. */
function isWorthRetrying({ blindSpots }: WhyResult): boolean {
  return blindSpots.some(({ forbidden }) => !forbidden);
}

/** Asks for each object alone, since one that has gone is done. */
async function askForEach(last: WhyResult, ask: WaitOptions['ask']): Promise<WhyResult> {
  const again = (graph: Answer): Promise<WhyResult> => {
    const { diagnosis } = graph;
    const targets = [{ type: typeNameOf(diagnosis), name: diagnosis.name }];
    return ask({ targets, namespace: diagnosis.namespace, selector: undefined, allKinds: false }).catch(
      (error: unknown) => (error instanceof NotFound ? GONE : { ...last, graphs: [graph] }),
    );
  };
  const open = last.blindSpots.length > 0 ? last.graphs : last.graphs.filter(({ pending }) => pending);
  const answers = await Promise.all(open.map(again));
  return {
    graphs: answers.flatMap(({ graphs }) => graphs),
    notes: [],
    gaps: [...new Set(answers.flatMap(({ gaps }) => gaps))],
    blindSpots: [...new Set(answers.flatMap(({ blindSpots }) => blindSpots))],
  };
}

/** Asks until nothing is left to wait for, or time is up. The answer has only what is still pending. */
export async function waitOut(
  question: WhyQuestion,
  { clock, timeout, ask, onWaiting }: WaitOptions,
): Promise<WhyResult> {
  const deadline = clock.monotonic() + (timeout ?? Number.POSITIVE_INFINITY);
  const isByName = question.targets.length > 0 && !question.selector;
  let answer = await ask(question);
  for (;;) {
    const pending = answer.graphs.filter((graph) => graph.pending);
    const isDone = pending.length === 0 && !isWorthRetrying(answer);
    if (isDone || clock.monotonic() >= deadline) return { ...answer, graphs: pending };
    onWaiting(pending.length > 0 ? pending.map(({ diagnosis }) => diagnosis.summary) : ['A read failed.']);
    await clock.sleep(Math.min(INTERVAL, deadline - clock.monotonic()));
    const last = answer;
    answer = isByName ? await askForEach(last, ask) : await ask(question).catch(() => last);
  }
}
