import { withPodDiskWarnings } from '../diagnosis/disk-warnings.ts';
import type { Diagnosis } from '../diagnosis/types.ts';
import type { Facts } from '../evidence/gather.ts';
import { around, type ClusterView, found, objectIn } from '../kube/view.ts';
import { downWith } from './holders.ts';

/**
 * Adds what is down, and the disks that go with the pod. Pods are examined one at a time, so the impact model gets
 * only this pod's PVCs: a whole list for each would be quadratic in a mass outage. The gate reads them all.
 */
export async function describeStuckPod(
  { pod, claims }: Facts,
  diagnosis: Diagnosis,
  view: ClusterView,
): Promise<Diagnosis> {
  const own = found(claims.flatMap(({ claim }) => objectIn(claim) ?? []));
  const narrowed = around(view, async ({ type, name }, ask) =>
    type === 'PersistentVolumeClaim' && name === undefined ? own : ask(),
  );
  return { ...(await withPodDiskWarnings(diagnosis, pod, narrowed)), down: await downWith(pod, view) };
}
