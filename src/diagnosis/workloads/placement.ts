import type { Placement } from '../../evidence/pods/placement.ts';
import { isOwnedBy } from '../../evidence/pods/pods-of.ts';
import { isTerminating, type Pod, type Workload } from '../../kube/kinds.ts';
import { revisionOf, type SchedulingReason } from '../../kube/pods/scheduling.ts';

export type Obstacle =
  /** `surge`: a rollout starts the new pod before it stops the old one, and the two cannot both be placed. */
  | { readonly code: 'surge'; readonly old: Pod; readonly workload: Workload }
  | { readonly code: 'terminating'; readonly pods: readonly Pod[] }
  | { readonly code: SchedulingReason | 'unknown' };

function belongsTo(pod: Pod, workload: Workload): boolean {
  return pod.metadata.namespace === workload.metadata.namespace && isOwnedBy(pod, workload.kind ?? '', workload);
}

export function obstacleOf({ pod, reasons: [reason], rivals, workload }: Placement): Obstacle {
  const terminating = rivals.filter(isTerminating);
  if (terminating.length > 0) return { code: 'terminating', pods: terminating };
  const surges = workload?.kind === 'Deployment' || workload?.kind === 'DaemonSet';
  const old = surges && rivals.find((each) => belongsTo(each, workload) && revisionOf(each) !== revisionOf(pod));
  return old ? { code: 'surge', old, workload } : { code: reason ?? 'unknown' };
}
