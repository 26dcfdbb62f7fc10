// A CRD is deleted after its custom resources.
import type { CrdFacts } from '../../evidence/finalizers/crd.ts';
import { type Edge, edgesTo, type WaitGraph } from '../blocker.ts';
import { diagnoseAdmission } from './admission.ts';
import { diagnoseFinalizers, edgesOfFinalizers, type FinalizerBlocker } from './diagnose.ts';

export function edgesOfCrd({ instances, refused, own }: CrdFacts): Edge[] {
  return own ? edgesOfFinalizers(own) : edgesTo('content', refused ? [] : instances);
}

export function diagnoseCrd({ refused, own }: CrdFacts, holders: readonly WaitGraph[]): FinalizerBlocker {
  if (refused) return diagnoseAdmission(refused);
  return own ? diagnoseFinalizers(own, holders) : { cause: 'held-by-dependent', heldBy: holders, onlyWaits: true };
}
