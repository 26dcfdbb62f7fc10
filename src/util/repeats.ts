/** Lowers a repeated error to `debug`, so that a lasting fault is logged once. */
export class Repeats {
  #last: string | undefined;

  levelFor(error: string, first: 'warn' | 'error' = 'warn'): 'debug' | 'warn' | 'error' {
    const repeated = error === this.#last;
    this.#last = error;
    return repeated ? 'debug' : first;
  }

  clear(): void {
    this.#last = undefined;
  }
}
