import type { FinalizerBlocker } from '../diagnosis/finalizers/diagnose.ts';
import { readStorage } from '../diagnosis/stored.ts';
import type { FinalizerFacts } from '../evidence/finalizers/facts.ts';
import type { Reader } from '../evidence/reader.ts';
import { gatherStoredFacts } from '../evidence/storage/stored.ts';
import type { Explanation } from '../explain/explanation.ts';
import { explainStored } from '../explain/storage/stored.ts';

/** Sharpens the answer for a finalizer, where the object has to do with storage. */
export async function withStorageReading(
  usual: Explanation,
  blocker: FinalizerBlocker,
  { cleanup }: FinalizerFacts,
  reader: Reader,
): Promise<Explanation> {
  if (!cleanup) return usual;
  const reading = readStorage(blocker, cleanup, await gatherStoredFacts(cleanup, reader));
  return explainStored(reading, blocker, cleanup, usual);
}
