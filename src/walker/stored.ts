import type { FinalizerBlocker } from '../diagnosis/finalizers/diagnose.ts';
import { readStorage } from '../diagnosis/stored.ts';
import type { FinalizerFacts } from '../evidence/finalizers/facts.ts';
import type { Reader } from '../evidence/reader.ts';
import { gatherStoredFacts } from '../evidence/storage/stored.ts';
import type { Explanation } from '../explain/explanation.ts';
import { explainStored } from '../explain/storage/stored.ts';
import { withUnlistedVolumes } from '../explain/storage/unlisted.ts';
import { nameOf } from '../kube/kinds.ts';
import { hasFailed } from '../kube/view.ts';

/** Sharpens the answer for a finalizer, where the object has to do with storage. */
export async function withStorageReading(
  usual: Explanation,
  blocker: FinalizerBlocker,
  { cleanup }: FinalizerFacts,
  reader: Reader,
): Promise<Explanation> {
  if (!cleanup) return usual;
  const facts = await gatherStoredFacts(cleanup, reader);
  const words = explainStored(readStorage(blocker, cleanup, facts), blocker, cleanup, usual);
  return withUnlistedVolumes(words, facts.volume && hasFailed(facts.volume) ? nameOf(cleanup.object) : undefined);
}
