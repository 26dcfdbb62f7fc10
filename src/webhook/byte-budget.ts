import { MEBIBYTE } from '../files/text.ts';

const BYTES_AT_ONCE = 40 * MEBIBYTE;
const MAX_WAITING = 64;

interface Turn {
  readonly bytes: number;
  readonly start: () => void;
}

/** Lets large bodies be read only a few at a time, so that they cannot fill memory. */
export class ByteBudget {
  readonly #waiting = new Set<Turn>();
  readonly #reading = new Set<Turn>();

  /** False if too many are waiting already. */
  join(turn: Turn): boolean {
    if (this.#waiting.size >= MAX_WAITING) return false;
    this.#waiting.add(turn);
    this.#admit();
    return true;
  }

  leave(turn: Turn): void {
    this.#waiting.delete(turn);
    this.#reading.delete(turn);
    this.#admit();
  }

  #admit(): void {
    for (const turn of this.#waiting) {
      if ([...this.#reading].reduce((total, { bytes }) => total + bytes, turn.bytes) > BYTES_AT_ONCE) continue;
      this.#waiting.delete(turn);
      this.#reading.add(turn);
      turn.start();
    }
  }
}
