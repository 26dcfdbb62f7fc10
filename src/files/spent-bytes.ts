// A stream allocates a buffer for each chunk, outside V8's heap, and V8 lets over 30 MiB of them pile up before it
// collects any. So code that streams a large input collects them itself.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { MEBIBYTE } from './text.ts';

const COLLECT_AFTER = 4 * MEBIBYTE;

let spent = 0;
let collect: ((options: { type: 'minor' }) => void) | undefined;

/** Call it for each chunk that passes through. */
export function noteSpent({ length }: Buffer): void {
  spent += length;
  if (spent < COLLECT_AFTER) return;
  spent = 0;
  if (!collect) setFlagsFromString('--expose-gc');
  collect ??= runInNewContext('gc');
  collect?.({ type: 'minor' });
}
