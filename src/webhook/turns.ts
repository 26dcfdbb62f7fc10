// Keeps costly custom rules from stalling the webhook, however many requests run them at once.
import pLimit, { type LimitFunction } from 'p-limit';
import type { Turns } from '../rules/rule.ts';
import { systemClock } from '../util/clock.ts';
import { SECOND } from '../util/time.ts';

/** What is done without waiting. Most rules take under a hundred steps. */
const QUICK_STEPS = { rule: 10_000, request: 100_000 };
/** Lookups may have taken three and a half of the five seconds that the API server waits. */
const MAX_WAIT = 1 * SECOND;

/** Gives each request its `Turns`. */
export function turnsForRequests(clock = systemClock): () => Turns {
  const oneAtATime = pLimit(1);
  // Each rule has one place in the common queue, so a flood of requests for one does not starve the others.
  const byRule = new Map<string, LimitFunction>();

  /** The rest after each turn leaves half of the time to all other requests. */
  async function take(work: () => void, deadline: number): Promise<void> {
    const started = clock.monotonic();
    if (started > deadline) return;
    work();
    await clock.sleep(clock.monotonic() - started);
  }

  return () => {
    let stepsLeft = QUICK_STEPS.request;
    let deadline: number | undefined;
    return {
      quickSteps: () => Math.min(QUICK_STEPS.rule, stepsLeft),
      used(steps) {
        stepsLeft -= steps;
      },
      wait(ruleId, work, otherwise) {
        deadline ??= clock.monotonic() + MAX_WAIT;
        const [until, queue] = [deadline, byRule.get(ruleId) ?? pLimit(1)];
        byRule.set(ruleId, queue);
        return new Promise((resolve, reject) => {
          queue(() => oneAtATime(take, () => resolve(work()), until)).then(() => resolve(otherwise), reject);
        });
      },
    };
  };
}
