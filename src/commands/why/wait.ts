import type { Chain } from '../../diagnosis/types.ts';
import { typeNameOf } from '../../kube/kinds.ts';
import type { Clock } from '../../util/clock.ts';
import { SECOND } from '../../util/time.ts';
import { NotFound } from './targets.ts';
import type { WhyAnswer, WhyQuestion } from './why.ts';

const INTERVAL = 2 * SECOND;

export interface WaitOptions {
  readonly clock: Clock;
  /** Undefined for no limit. */
  readonly timeout: number | undefined;
  /** Each call must read the cluster afresh. */
  readonly ask: (question: WhyQuestion) => Promise<WhyAnswer>;
  readonly onWaiting: (summaries: readonly string[]) => void;
}

const GONE: WhyAnswer = { chains: [], notes: [], gaps: [], blindSpots: [] };

/** A read that failed may hide something to wait for, and may succeed next time. */
function isWorthRetrying({ blindSpots }: WhyAnswer): boolean {
  return blindSpots.some(({ forbidden }) => !forbidden);
}

/** Asks for each object alone, since one that has gone is done. */
async function askForEach(last: WhyAnswer, ask: WaitOptions['ask']): Promise<WhyAnswer> {
  const again = (chain: Chain): Promise<WhyAnswer> => {
    const { diagnosis } = chain;
    const targets = [{ type: typeNameOf(diagnosis), name: diagnosis.name }];
    return ask({ targets, namespace: diagnosis.namespace, selector: undefined, allKinds: false }).catch(
      (error: unknown) => (error instanceof NotFound ? GONE : { ...last, chains: [chain] }),
    );
  };
  const open = last.blindSpots.length > 0 ? last.chains : last.chains.filter(({ pending }) => pending);
  const answers = await Promise.all(open.map(again));
  return {
    chains: answers.flatMap(({ chains }) => chains),
    notes: [],
    gaps: [...new Set(answers.flatMap(({ gaps }) => gaps))],
    blindSpots: [...new Set(answers.flatMap(({ blindSpots }) => blindSpots))],
  };
}

/** Asks until nothing is left to wait for, or time is up. The answer has only what is still pending. */
export async function waitOut(
  question: WhyQuestion,
  { clock, timeout, ask, onWaiting }: WaitOptions,
): Promise<WhyAnswer> {
  const deadline = clock.monotonic() + (timeout ?? Number.POSITIVE_INFINITY);
  const isByName = question.targets.length > 0 && !question.selector;
  let answer = await ask(question);
  for (;;) {
    const pending = answer.chains.filter((chain) => chain.pending);
    const isDone = pending.length === 0 && !isWorthRetrying(answer);
    if (isDone || clock.monotonic() >= deadline) return { ...answer, chains: pending };
    onWaiting(pending.length > 0 ? pending.map(({ diagnosis }) => diagnosis.summary) : ['A read failed.']);
    await clock.sleep(Math.min(INTERVAL, deadline - clock.monotonic()));
    const last = answer;
    answer = isByName ? await askForEach(last, ask) : await ask(question).catch(() => last);
  }
}
