// The pods that block a PVC, and what it takes to stop them.

import {
  type Claim,
  controllerOf,
  identityOf,
  isTerminating,
  nameOf,
  type Pod,
  type Workload,
} from '../../kube/kinds.ts';
import { ordinalOf } from '../../kube/pods/ordered-scale-down.ts';
import { CLAIM_PROTECTION } from '../../kube/storage/volumes.ts';
import { type ClusterView, hasFailed, itemsIn, type ListLookup, objectIn } from '../../kube/view.ts';
import { groupBy, uniqueBy } from '../../util/collections.ts';
import { podsHoldingClaim, podsOfWorkload, workloadOf } from '../pods/pods-of.ts';
import { type HeldClaim, lookUpClaims } from './storage.ts';

/** Pods that must be stopped together. */
export interface PodGroup {
  readonly pods: readonly Pod[];
  /** It would replace a deleted pod at once, so it must be scaled down. */
  readonly workload?: Workload;
  /** Its pods could not be listed, so more may stop. */
  readonly incomplete?: boolean;
}

export interface ClaimFacts {
  readonly claim: Claim;
  readonly users: ListLookup<Pod>;
  /** The users that the PVC waits for. */
  readonly pods: readonly Pod[];
  /** Empty unless the PVC may have been deleted by mistake. */
  readonly toStop: readonly PodGroup[];
  /** Every PVC of the pods in `toStop`. */
  readonly released: readonly HeldClaim[];
}

/** A StatefulSet cannot stop a pod without stopping every higher one. */
async function groupOf(users: Pod[], workload: Workload | undefined, view: ClusterView): Promise<PodGroup> {
  if (!workload) return { pods: users };
  const all = await podsOfWorkload(workload.kind ?? '', workload, view);
  const lowest = Math.min(...users.map(ordinalOf));
  const others = itemsIn(all).filter((pod) => workload.kind !== 'StatefulSet' || ordinalOf(pod) >= lowest);
  return { pods: [...users, ...others], workload, incomplete: hasFailed(all) };
}

async function podsToStop(claim: Claim, users: readonly Pod[], view: ClusterView): Promise<PodGroup[]> {
  if (!isTerminating(claim) || users.every(isTerminating) || controllerOf(claim)?.kind === 'Pod') return [];
  const namespace = objectIn(await view.get('Namespace', claim.metadata.namespace ?? ''));
  if (namespace && isTerminating(namespace)) return [];
  const owners = await Promise.all(users.map((pod) => workloadOf(pod, view)));
  const owned = users.map((pod, at) => ({ pod, workload: owners[at]?.kind === 'DaemonSet' ? undefined : owners[at] }));
  const groups = [...groupBy(owned, ({ workload }) => (workload ? identityOf(workload) : '')).values()];
  return Promise.all(
    groups.map((group) =>
      groupOf(
        group.map(({ pod }) => pod),
        group[0]?.workload,
        view,
      ),
    ),
  );
}

export async function gatherClaimFacts(claim: Claim, view: ClusterView): Promise<ClaimFacts> {
  const { namespace, finalizers = [] } = claim.metadata;
  const users = await podsHoldingClaim(nameOf(claim), namespace, view);
  const isProtected = finalizers.includes(CLAIM_PROTECTION) || finalizers.length === 0;
  const pods = itemsIn(users).filter((pod) => (isTerminating(claim) ? isProtected : isTerminating(pod)));
  const toStop = await podsToStop(claim, pods, view);
  const stopped = toStop.flatMap((group) => group.pods);
  const released = await Promise.all(uniqueBy(stopped, identityOf).map((pod) => lookUpClaims(pod, view)));
  return { claim, users, pods, toStop, released: uniqueBy(released.flat(), ({ name }) => name) };
}
