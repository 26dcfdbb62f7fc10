// A new connection costs two round trips, and the CPU of several calls. So a few calls that come together share two.
import pLimit from 'p-limit';
import { SECOND } from '../../util/time.ts';

const CONNECTIONS = 2;
/** Two rounds of calls, which take as long as connecting would. */
const MAX_WAITING = 2 * CONNECTIONS;

export type Turns = <T>(call: () => Promise<T>) => Promise<T>;

/** Once more calls wait than that, or one has waited `patience` milliseconds, no call waits again. */
export function takingTurns(patience = SECOND): Turns {
  const limit = pLimit(CONNECTIONS);
  const lift = (): void => {
    limit.concurrency = Number.POSITIVE_INFINITY;
  };
  return (call) => {
    if (limit.pendingCount >= MAX_WAITING) lift();
    const timer = setTimeout(lift, patience);
    return limit(() => {
      clearTimeout(timer);
      return call();
    });
  };
}
