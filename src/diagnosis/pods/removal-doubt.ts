import { readyCondition } from '../../kube/nodes/node.ts';
import { containersOf, isFinished, statusesOf } from '../../kube/pods/pod.ts';
import { isHarmless } from '../../kube/storage/volumes.ts';
import { hasFailed, objectIn } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';
import { reportedEnd, sandboxOf } from './containers.ts';
import type { Proof } from './proof.ts';
import type { Situation } from './situation.ts';

/** Whether something that only a kubelet can write confirms what an Event says. */
function isCorroborated({ pod, node, deletion }: Situation, proof: Proof): boolean {
  const began = deletion?.began ?? Number.POSITIVE_INFINITY;
  if ((reportedEnd(pod) ?? 0) >= began) return true;
  if (proof.kind !== 'reboot' || !node?.object) return false;
  // A waiting container may be running its postStart hook, so each must be reported as ended.
  const statuses = statusesOf(pod);
  const allEnded = statuses.length >= containersOf(pod.spec).length && statuses.every(({ state }) => state?.terminated);
  return allEnded && (parseTime(readyCondition(node.object)?.lastTransitionTime) ?? 0) >= began;
}

/** The kubelet can report every exit before it stops the sandbox. Only a failing teardown keeps it from doing so. */
function hasLiveSandbox({ pod, kill }: Situation): boolean {
  return sandboxOf(pod) === 'up' && !isFinished(pod) && kill?.blames !== 'network';
}

export type RemovalDoubt =
  'report-unread' | 'lease-unread' | 'ready-not-unknown' | 'lease-not-current' | 'sandbox-up' | 'event-only';

/**
 * Why graceguard must not remove a pod itself, although it tells a person `safe`. A person can check the rest. A
 * removal needs the Lease, and for an exclusive pod it needs a proof that only the kubelet could have written.
 */
export function doubtForRemoval(situation: Situation, proof: Proof): RemovalDoubt | undefined {
  const { node, exclusivity } = situation;
  if (!node || proof.kind === 'node-deleted') return undefined;
  if (hasFailed(situation.report)) return 'report-unread';
  if (hasFailed(node.lease)) return 'lease-unread';
  // A node whose clock is behind renews a Lease that only looks expired. The node controller uses its own clock.
  if (proof.kind === 'node-fenced') return node.health?.ready === 'Unknown' ? undefined : 'ready-not-unknown';
  if (!objectIn(node.lease) || node.health?.lease !== 'fresh') return 'lease-not-current';
  // The report has shown that the sandbox holds nothing but its pause process.
  if (proof.kind === 'node-report') return undefined;
  if (hasLiveSandbox(situation)) return 'sandbox-up';
  return exclusivity.answer === 'no' || !proof.restsOnEvent || isCorroborated(situation, proof)
    ? undefined
    : 'event-only';
}

/** A pod whose old copy can do no harm if it is still running. */
export function isReplaceable({ pod: { spec }, exclusivity }: Situation): boolean {
  return exclusivity.answer === 'no' && (spec?.volumes ?? []).every((volume) => isHarmless(volume, spec));
}
