import type { Clock } from '../../util/clock.ts';
import { MINUTE, SECOND } from '../../util/time.ts';

export interface Pace {
  readonly maxPerMinute: number;
  /** Dry runs are counted apart, so that they never delay a real removal. */
  readonly dryRun: boolean;
}

/** Spaces removals evenly from its creation, so that neither a failover nor an idle period allows a burst. */
export class RemovalRateLimit {
  readonly #clock: Clock;
  readonly #spentAt: { real: number; dry: number };

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#spentAt = { real: clock.monotonic(), dry: clock.monotonic() };
  }

  /** Waits for a turn that is at most a second away. False if it is further. */
  async awaitTurn({ maxPerMinute, dryRun }: Pace): Promise<boolean> {
    const wait = this.#spentAt[dryRun ? 'dry' : 'real'] + MINUTE / maxPerMinute - this.#clock.monotonic();
    if (wait > 0 && wait <= SECOND) await this.#clock.sleep(wait);
    return wait <= SECOND;
  }

  spend({ dryRun }: Pace): void {
    this.#spentAt[dryRun ? 'dry' : 'real'] = this.#clock.monotonic();
  }
}
