import { messageOf } from './errors.ts';
import type { Logger } from './logger.ts';

/** Runs background work, one run at a time, so that a slow step delays no other. */
export class SingleFlight {
  running: Promise<void> | undefined;
  readonly #log: Logger;

  constructor(log: Logger) {
    this.#log = log;
  }

  startIfIdle(work: () => Promise<void>): void {
    this.running ??= work()
      .catch((error: unknown) => this.#log.error({ error: messageOf(error) }, 'a step of the watchdog failed'))
      .finally(() => {
        this.running = undefined;
      });
  }
}
