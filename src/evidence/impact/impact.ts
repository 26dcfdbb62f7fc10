import { impactOf } from '../../impact/impact.ts';
import type { Action, Impact, Propagation, Reach } from '../../impact/types.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import type { ClusterView } from '../../kube/view.ts';
import { settle } from './settle.ts';

/** Reads what the impact model needs, and gives its answer. A `batched` view turns its many gets into a few lists. */
export function lookUpImpact(actions: readonly Action[], view: ClusterView, reach: Reach): Promise<Impact> {
  return settle(view, (snapshot) => impactOf(actions, snapshot, reach));
}

export function impactOfDeleting(
  objects: readonly KubeObject[],
  view: ClusterView,
  propagation: Propagation = 'background',
): Promise<Impact> {
  const actions = objects.map((object): Action => ({ type: 'delete', object, propagation }));
  return lookUpImpact(actions, view, 'everything');
}
