import { type Claim, isTerminating, nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import { firstOrdinalOf } from '../../kube/pods/ordered-scale-down.ts';
import { isFinished, isPodReady } from '../../kube/pods/pod.ts';
import { type ClusterView, itemsIn, type ListLookup, objectIn } from '../../kube/view.ts';
import { podsOfWorkload } from '../pods/pods-of.ts';

export interface WorkloadFacts {
  readonly workload: Workload;
  readonly pods: ListLookup<Pod>;
  readonly unhealthy: readonly Pod[];
  /** A StatefulSet does not create a pod while that pod's PVC is Terminating. */
  readonly terminatingClaims: readonly Claim[];
}

async function claimsOfMissingPods(set: Workload, pods: readonly Pod[], view: ClusterView): Promise<Claim[]> {
  const { volumeClaimTemplates = [], replicas = 1 } = set.spec ?? {};
  const names = new Set(pods.map(nameOf));
  const missing = Array.from(
    { length: Math.min(replicas, pods.length + 3) },
    (_, index) => `${nameOf(set)}-${firstOrdinalOf(set) + index}`,
  ).filter((name) => !names.has(name));
  const lookups = missing.flatMap((pod) =>
    volumeClaimTemplates.map(({ metadata }) =>
      view.get('PersistentVolumeClaim', `${metadata?.name}-${pod}`, set.metadata.namespace),
    ),
  );
  return (await Promise.all(lookups)).flatMap((lookup) => objectIn(lookup) ?? []);
}

export async function gatherWorkloadFacts(workload: Workload, view: ClusterView): Promise<WorkloadFacts> {
  const pods = await podsOfWorkload(workload.kind ?? '', workload, view);
  const unhealthy = itemsIn(pods).filter((pod) => isTerminating(pod) || !(isPodReady(pod) || isFinished(pod)));
  const claims = isTerminating(workload) ? [] : await claimsOfMissingPods(workload, itemsIn(pods), view);
  return { workload, pods, unhealthy, terminatingClaims: claims.filter(isTerminating) };
}
