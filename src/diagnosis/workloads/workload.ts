import type { WorkloadFacts } from '../../evidence/workloads/workload.ts';
import { conditionOf, isTerminating, type Pod, type Workload } from '../../kube/kinds.ts';
import {
  isOrdered,
  type StalledScaleDown,
  type StalledStart,
  stalledScaleDownOf,
  stalledStartOf,
} from '../../kube/pods/ordered-scale-down.ts';
import { isPodReady } from '../../kube/pods/pod.ts';
import { hasFailed, itemsIn } from '../../kube/view.ts';
import { latest, MINUTE, parseTime } from '../../util/time.ts';
import { type Blocker, type Edge, edgesTo, isPending, type WaitGraph, withoutNested } from '../blocker.ts';

export interface WorkloadBlocker extends Blocker {
  /** Deleting its `next` pod lets the scale-down continue. */
  readonly scaleDown?: StalledScaleDown;
  /** Deleting this pod lets the rollout continue. */
  readonly outdated?: Pod;
  readonly start?: StalledStart;
}

/** A healthy database can take minutes to become Ready. */
const SLOW_START = 10 * MINUTE;

function unreadySince(pod: Pod): number | undefined {
  return parseTime(conditionOf(pod, 'Ready')?.lastTransitionTime ?? pod.metadata.creationTimestamp);
}

/** An OrderedReady StatefulSet replaces no pod until all are Ready, not even one that the new template would fix. */
export function outdatedPodOf(set: Workload, pods: readonly Pod[]): Pod | undefined {
  const [wanted, strategy] = [set.status?.updateRevision, set.spec?.updateStrategy];
  if (!wanted || !isOrdered(set) || strategy?.type === 'OnDelete' || strategy?.rollingUpdate?.partition) return;
  return pods.find(
    (pod) => !isPodReady(pod) && (pod.metadata.labels?.['controller-revision-hash'] ?? wanted) !== wanted,
  );
}

export function edgesOfWorkload({ unhealthy, terminatingClaims }: WorkloadFacts): Edge[] {
  return [...edgesTo('pod', unhealthy), ...edgesTo('volume', terminatingClaims)];
}

/** Undefined if only its finalizers can block it. */
export function diagnoseWorkload(facts: WorkloadFacts, holders: readonly WaitGraph[]): WorkloadBlocker | undefined {
  const { workload, pods, unhealthy } = facts;
  const heldBy = withoutNested(holders.filter(isPending));
  const scaleDown = !hasFailed(pods) && stalledScaleDownOf(workload, itemsIn(pods));
  if (scaleDown) {
    const { waitsFor, next, waitsForReplica } = scaleDown;
    const since = latest((waitsForReplica ? [waitsFor] : [waitsFor, next]).map(unreadySince)) ?? 0;
    return { cause: 'held-by-pod', since, heldBy, scaleDown };
  }
  const start = hasFailed(pods) ? undefined : stalledStartOf(workload, itemsIn(pods));
  if (heldBy.length > 0)
    return {
      cause: unhealthy.some(isTerminating) ? 'held-by-pod' : 'replacement-waits',
      heldBy,
      onlyWaits: true,
      start,
    };
  if (isTerminating(workload)) return undefined;
  const outdated = outdatedPodOf(workload, itemsIn(pods));
  if (outdated) return { cause: 'replacement-waits', since: unreadySince(outdated) ?? 0, outdated };
  if (start) return { cause: 'replacement-waits', since: (unreadySince(start.waitsFor) ?? 0) + SLOW_START, start };
  return { cause: hasFailed(pods) ? 'cannot-tell' : 'not-terminating' };
}
