import { setTimeout as sleep } from 'node:timers/promises';

/** Thrown by a condition that can no longer come true, to end the wait at once. */
export class Fatal extends Error {}

/** Polls until `condition` gives something truthy, and returns that. A throw counts as "not yet". */
export async function until(what, condition, { timeout = 120_000, interval = 100 } = {}) {
  const deadline = performance.now() + timeout;
  let last;
  while (performance.now() < deadline) {
    try {
      const value = await condition();
      if (value) return value;
    } catch (error) {
      if (error instanceof Fatal) throw error;
      last = error;
    }
    await sleep(interval);
  }
  throw new Error(`timed out waiting for ${what}${last ? `: ${last.message}` : ''}`);
}
