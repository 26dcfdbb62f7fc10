// What goes with a delete. It assumes that every controller finishes its work, since a stuck one can be repaired.

import { identityOf, isKind, type KubeObject } from '../kube/kinds.ts';
import type { Snapshot } from './catalog.ts';
import { takeCleanedUp } from './cleanups.ts';
import { takeContent } from './containers.ts';
import { takeDependents } from './owners.ts';
import { takeReleased } from './released.ts';
import { searchAbove, searchUnder } from './search.ts';
import { resumeScaleDown, takeRetained, takeScaledAway } from './statefulsets.ts';
import { takeStoredData } from './stored-data.ts';
import type { Action, Impact, Propagation, Reach } from './types.ts';
import { Walk } from './walk.ts';

/** Each is one way in which an object that goes takes others. Lists come first, since they answer later gets. */
const WAYS = [
  searchUnder,
  takeContent,
  takeDependents,
  takeRetained,
  resumeScaleDown,
  takeCleanedUp,
  takeReleased,
  takeStoredData,
];

/** The API server orphans the pods of these kinds unless it is told otherwise. kubectl always tells it. */
function propagationOf(action: Action): Propagation | undefined {
  if (action.type !== 'delete') return undefined;
  const { object, propagation } = action;
  // The API server ignores the policy in a CRD's delete request.
  if (isKind(object, 'CustomResourceDefinition')) return undefined;
  const orphans = isKind(object, 'Job') || isKind(object, 'ReplicationController');
  return propagation ?? (orphans && !object.metadata.finalizers?.includes('foregroundDeletion') ? 'orphan' : undefined);
}

/**
 * An object that loses a finalizer counts as gone even if it has others, since those can go at any moment. Any of
 * `sought` that goes is in the answer, even where the reach would not find it.
 */
export function impactOf(
  actions: readonly Action[],
  snapshot: Snapshot,
  reach: Reach,
  sought: readonly KubeObject[] = [],
): Impact {
  const walk = new Walk(snapshot, reach);
  for (const action of actions) {
    const key = identityOf(walk.add(action.object));
    if (action.type === 'remove-finalizer')
      walk.removedFinalizers.set(key, [...(walk.removedFinalizers.get(key) ?? []), action.finalizer]);
  }
  for (const action of actions)
    if (action.type !== 'scale') walk.take(action.object, undefined, 'named', propagationOf(action));
  for (const action of actions) if (action.type === 'scale') takeScaledAway(action.object, action.replicas, walk);
  for (const object of sought) searchAbove(object, walk);
  walk.finish((going) => {
    for (const way of WAYS) way(going, walk);
  });
  return {
    objects: [...walk.going.values()].map(({ object, via, link }) => ({ object, via, link })),
    disks: [...walk.disks.values()],
    snapshots: [...walk.snapshots.values()],
    external: [...walk.external.values()],
    gaps: walk.gaps,
  };
}
