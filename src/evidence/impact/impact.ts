import { impactOf } from '../../impact/impact.ts';
import type { Action, Impact, Reach } from '../../impact/types.ts';
import type { ClusterView } from '../../kube/view.ts';
import { settle } from './settle.ts';

/** Reads what the impact model needs, and gives its answer. A `batched` view turns its many gets into a few lists. */
export function lookUpImpact(actions: readonly Action[], view: ClusterView, reach: Reach): Promise<Impact> {
  return settle(view, (snapshot) => impactOf(actions, snapshot, reach));
}
