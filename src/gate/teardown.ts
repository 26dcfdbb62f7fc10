// The writes of `teardown`. Neither forces anything, and neither deletes a PVC that the plan did not list.
import type { Api } from '../cluster/client/api.ts';
import { fullName, isKind, type KubeObject, type TypeRef, type Workload } from '../kube/kinds.ts';
import type { Refusal } from '../kube/refusal.ts';
import { patchVersion, plainDelete } from './write.ts';

function retentionOf({ spec }: Workload): string {
  const { whenScaled = 'Retain', whenDeleted = 'Retain' } = spec?.persistentVolumeClaimRetentionPolicy ?? {};
  return `whenScaled: ${whenScaled}, whenDeleted: ${whenDeleted}`;
}

function refusalOf(planned: KubeObject, current: KubeObject): Refusal | undefined {
  if (!isKind(current, 'StatefulSet') || retentionOf(planned) === retentionOf(current)) return undefined;
  const text = `StatefulSet ${fullName(current)} now has a different PVC retention policy (${retentionOf(current)}).`;
  return { code: 'plan-changed', text: `${text} Run the command again to see the new plan.` };
}

/** `planned` is the object as the user saw it, and `current` the same object as it is now. */
export async function scaleToZero(api: Api, planned: Workload, current: Workload): Promise<Refusal | undefined> {
  const refusal = refusalOf(planned, current);
  if (!refusal) await patchVersion(api, 'StatefulSet', current, { subresource: 'scale', spec: { replicas: 0 } });
  return refusal;
}

export async function deleteAsPlanned(
  api: Api,
  type: TypeRef,
  planned: KubeObject,
  current: KubeObject,
): Promise<Refusal | undefined> {
  const refusal = refusalOf(planned, current);
  if (!refusal) await plainDelete(api, type, planned);
  return refusal;
}
