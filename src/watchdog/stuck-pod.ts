import { withPodDiskWarnings } from '../diagnosis/disk-warnings.ts';
import type { Diagnosis } from '../diagnosis/types.ts';
import type { Facts } from '../evidence/pods/gather.ts';
import { around, type ClusterView, found, objectIn } from '../kube/view.ts';
import { downWith } from './holders.ts';

/**
 * Pods are examined one at a time, so the impact model gets only this pod's PVCs: a whole list for each would be
 * quadratic in a mass outage. The gate reads them all.
 */
export function withOnlyOwnClaims({ claims }: Facts, view: ClusterView): ClusterView {
  const own = found(claims.flatMap(({ claim }) => objectIn(claim) ?? []));
  return around(view, async ({ type, name }, ask) =>
    type === 'PersistentVolumeClaim' && name === undefined ? own : ask(),
  );
}

/** Adds what is down, and the disks that go with the pod. */
export async function describeStuckPod(facts: Facts, diagnosis: Diagnosis, view: ClusterView): Promise<Diagnosis> {
  const warned = await withPodDiskWarnings(diagnosis, facts.pod, withOnlyOwnClaims(facts, view));
  return { ...warned, down: await downWith(facts.pod, view) };
}
