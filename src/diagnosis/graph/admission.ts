// Temporary adapter.
import {
  gatherDeadWebhook,
  gatherRefusal,
  gatherRemovalRefusal,
  mutatingWebhooksOn,
  type RefusedWrite,
} from '../../evidence/admission/refusals.ts';
import { explainAdmission, explainMutations, FINALIZER_REMOVAL } from '../../explain/finalizers/admission.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import type { AdmissionRefusal, ClusterView, Lookup } from '../../kube/view.ts';
import { diagnoseAdmission } from '../finalizers/admission.ts';
import type { Hold } from './hold.ts';

export { dryRunEvidence as aboutDryRun } from '../../explain/finalizers/admission.ts';

function holdOf(refused: RefusedWrite, write: string): Hold {
  return { cause: diagnoseAdmission(refused).cause, ...explainAdmission(refused, write) };
}

export async function holdByAdmission({ by, name }: AdmissionRefusal, write: string, view: ClusterView): Promise<Hold> {
  return holdOf(await gatherRefusal({ by, name }, view), write);
}

export async function holdByDeadWebhook(
  object: KubeObject,
  { operation, subresource, write }: { operation: string; subresource?: string; write: string },
  view: ClusterView,
): Promise<Hold | undefined> {
  const refused = await gatherDeadWebhook(object, operation, view, subresource);
  return refused && holdOf(refused, write);
}

export async function suspectMutations(
  object: KubeObject,
  view: ClusterView,
): Promise<Pick<Hold, 'evidence' | 'steps'>> {
  return explainMutations(await mutatingWebhooksOn(object, view));
}

export async function holdOnFinalizerRemoval(
  object: KubeObject,
  dryRun: Lookup<AdmissionRefusal>,
  view: ClusterView,
): Promise<Hold | undefined> {
  const refused = await gatherRemovalRefusal(object, dryRun, view);
  return refused && holdOf(refused, FINALIZER_REMOVAL);
}
