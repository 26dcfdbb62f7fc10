// The impact model within an admission review, where reads must be few and there is no discovery.
import { batched } from '../../cluster/views/batched.ts';
import type { Action, Impact } from '../../impact/types.ts';
import { around, type ClusterView, cutShort } from '../../kube/view.ts';
import { lookUpImpact } from './impact.ts';

/** Many gets of one kind become one list, so only a delete that spans many namespaces or kinds reaches this. */
const MAX_LOOKUPS = 100;

export function lookUpImpactInReview(action: Action, view: ClusterView): Promise<Impact> {
  let lookups = 0;
  const limited = around(view, async (_, ask) =>
    ++lookups > MAX_LOOKUPS ? cutShort(`stopped after ${MAX_LOOKUPS} lookups`) : ask(),
  );
  return lookUpImpact([action], batched(limited), 'built-in');
}
