import pMap from 'p-map';
import { batched } from '../../cluster/views/batched.ts';
import { NOT_READ, type Snapshot } from '../../impact/catalog.ts';
import { impactOf } from '../../impact/impact.ts';
import type { Action, Impact, Propagation, Reach } from '../../impact/types.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import { type AnyLookup, around, type ClusterView, cutShort, lookupKey } from '../../kube/view.ts';

const READS_AT_ONCE = 16;
/** Many gets of one kind become one list, so only a delete that spans many namespaces or kinds reaches this. */
const MAX_LOOKUPS_IN_REVIEW = 100;

/**
 * Runs the impact model, reads what it asked for, and runs it again, until it asks for nothing new. A `batched` view
 * turns its many gets into a few lists.
 */
export async function lookUpImpact(
  actions: readonly Action[],
  view: ClusterView,
  reach: Reach,
  sought: readonly KubeObject[] = [],
): Promise<Impact> {
  const answers = new Map<string, AnyLookup>();
  const wanted = new Map<string, () => Promise<AnyLookup>>();
  const answer = (key: string, read: () => Promise<AnyLookup>): never => {
    if (!answers.has(key)) wanted.set(key, read);
    return (answers.get(key) ?? NOT_READ) as never;
  };
  const snapshot: Snapshot = {
    get: (type, name, namespace) => answer(lookupKey(type, { name, namespace }), () => view.get(type, name, namespace)),
    list: (type, query = {}) => answer(lookupKey(type, query), () => view.list(type, query)),
  };
  for (;;) {
    const impact = impactOf(actions, snapshot, reach, sought);
    if (wanted.size === 0) return impact;
    await pMap(wanted, async ([key, read]) => answers.set(key, await read()), { concurrency: READS_AT_ONCE });
    wanted.clear();
  }
}

export function impactOfDeleting(
  objects: readonly KubeObject[],
  view: ClusterView,
  propagation: Propagation = 'background',
): Promise<Impact> {
  const actions = objects.map((object): Action => ({ type: 'delete', object, propagation }));
  return lookUpImpact(actions, view, 'everything');
}

/** In an admission review, reads must be few. */
export function limitedForReview(view: ClusterView, most = MAX_LOOKUPS_IN_REVIEW): ClusterView {
  let lookups = 0;
  return batched(
    around(view, async (_, ask) => (++lookups > most ? cutShort(`stopped after ${most} lookups`) : ask())),
  );
}

export function lookUpImpactInReview(action: Action, view: ClusterView): Promise<Impact> {
  return lookUpImpact([action], limitedForReview(view), 'built-in');
}
