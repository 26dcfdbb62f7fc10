// V8 optimises hot code on other threads. For a few seconds' work, its deep inlining costs more CPU than it saves.
import { setFlagsFromString } from 'node:v8';

/** Less text than this makes little code hot, and once a flag changes, V8 refuses the code caches of Node's modules. */
const HOT_AFTER = 256 * 1024;

let characters = 0;

/** Call it with each text before it is parsed. */
export function tuneCompilerFor({ length }: string): void {
  const wasCold = characters < HOT_AFTER;
  characters += length;
  if (wasCold && characters >= HOT_AFTER) setFlagsFromString('--max-inlined-bytecode-size-cumulative=100');
}
