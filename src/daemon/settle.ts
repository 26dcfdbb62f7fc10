// Loading the program leaves 20 MiB of garbage and of grown young generation. V8 gives it back only once it judges the
// process idle, which a busy machine delays. The inspector's collection is the one that also shrinks the heap.
import { Session } from 'node:inspector/promises';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../util/time.ts';

const START_UP = 5 * SECOND;

export async function shrinkHeap(): Promise<void> {
  const session = new Session();
  session.connect();
  await session.post('HeapProfiler.collectGarbage');
  // V8 holds a lock while it answers, and a disconnect would wait for that lock forever.
  await setImmediate();
  session.disconnect();
}

export function shrinkHeapOnceStarted(): void {
  void sleep(START_UP, undefined, { ref: false }).then(shrinkHeap);
}
