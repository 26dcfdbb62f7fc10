import { systemClock } from '../util/clock.ts';
import { SECOND } from '../util/time.ts';

const QUIET_FOR = SECOND;

/** Says on standard error how a long scan is going: in place on a terminal, and as an occasional line elsewhere. */
export class Progress {
  #nextAt: number;
  #shown = false;

  /** `longWait` is how long it stays quiet where standard error is no terminal. */
  constructor(longWait = 30 * SECOND) {
    this.#nextAt = systemClock.monotonic() + (process.stderr.isTTY ? QUIET_FOR : longWait);
  }

  readonly update = (text: string): void => {
    if (systemClock.monotonic() < this.#nextAt) return;
    this.#shown = process.stderr.isTTY;
    this.#nextAt = systemClock.monotonic() + (this.#shown ? 100 : 10 * QUIET_FOR);
    process.stderr.write(this.#shown ? `\r\x1b[K${text}` : `${text}\n`);
  };

  clear(): void {
    if (this.#shown) process.stderr.write('\r\x1b[K');
    this.#shown = false;
  }
}
