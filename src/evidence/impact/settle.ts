import pMap from 'p-map';
import { NOT_READ, type Snapshot } from '../../kube/snapshot.ts';
import { type AnyLookup, type ClusterView, lookupKey } from '../../kube/view.ts';

const READS_AT_ONCE = 16;

/** Runs a pure decision, reads what it asked for, and runs it again, until it asks for nothing new. */
export async function settle<T>(view: ClusterView, decide: (snapshot: Snapshot) => T): Promise<T> {
  const answers = new Map<string, AnyLookup>();
  const wanted = new Map<string, () => Promise<AnyLookup>>();
  const answer = (key: string, read: () => Promise<AnyLookup>): never => {
    if (!answers.has(key)) wanted.set(key, read);
    return (answers.get(key) ?? NOT_READ) as never;
  };
  const snapshot: Snapshot = {
    get: (type, name, namespace) => answer(lookupKey(type, { name, namespace }), () => view.get(type, name, namespace)),
    list: (type, query = {}) => answer(lookupKey(type, query), () => view.list(type, query)),
    now: view.now,
  };
  for (;;) {
    const decision = decide(snapshot);
    if (wanted.size === 0) return decision;
    await pMap(wanted, async ([key, read]) => answers.set(key, await read()), { concurrency: READS_AT_ONCE });
    wanted.clear();
  }
}
