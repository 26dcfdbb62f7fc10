import { readyCondition } from '../../kube/nodes/node.ts';
import { containersOf, isFinished, statusesOf } from '../../kube/pods/pod.ts';
import { isHarmless } from '../../kube/storage/volumes.ts';
import { hasFailed, objectIn } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';
import { reportedEnd, sandboxOf } from './containers.ts';
import type { Proof } from './proof.ts';
import type { Situation } from './situation.ts';

/** Whether something that only a kubelet can write bears out what an Event says. */
function isCorroborated({ pod, node, deletion }: Situation, proof: Proof): boolean {
  const began = deletion?.began ?? Number.POSITIVE_INFINITY;
  if ((reportedEnd(pod) ?? 0) >= began) return true;
  if (proof.kind !== 'reboot' || !node?.object) return false;
  // A waiting container may be running its postStart hook, so each must be reported as ended.
  const statuses = statusesOf(pod);
  const allEnded = statuses.length >= containersOf(pod.spec).length && statuses.every(({ state }) => state?.terminated);
  return allEnded && (parseTime(readyCondition(node.object)?.lastTransitionTime) ?? 0) >= began;
}

/** The kubelet can report every exit before it has stopped the sandbox. Only a failing teardown keeps it from doing so next. */
function hasLiveSandbox({ pod, kill }: Situation): boolean {
  return sandboxOf(pod) === 'up' && !isFinished(pod) && kill?.blames !== 'network';
}

/**
 * Why graceguard itself must not act on a `safe` that it would give a person. A person can check the rest; a removal
 * needs the Lease itself, and for an exclusive pod a proof that no editor could have forged.
 */
export function doubtForRemoval(situation: Situation, proof: Proof): string | undefined {
  const { node, nodeName, exclusivity } = situation;
  if (!node || proof.kind === 'node-deleted') return undefined;
  if (hasFailed(situation.report))
    return `the NodeReport of ${nodeName} could not be read, and may show a live process`;
  if (hasFailed(node.lease)) return `the Lease of node ${nodeName} could not be read`;
  if (proof.kind === 'node-fenced') {
    // A node whose clock is behind renews a Lease that only looks lapsed. The node controller goes by its own clock.
    return node.health?.ready === 'Unknown'
      ? undefined
      : `the node controller has not yet marked node ${nodeName} as silent`;
  }
  if (!objectIn(node.lease) || node.health?.lease !== 'fresh') return `node ${nodeName} has no current Lease`;
  // The report has shown that the sandbox holds nothing but its pause process.
  if (proof.kind === 'node-report') return undefined;
  if (hasLiveSandbox(situation)) return 'its containers have ended, but its sandbox is still reported as running';
  if (exclusivity.answer === 'no' || !proof.restsOnEvent || isCorroborated(situation, proof)) return undefined;
  return 'the pod is exclusive, and the proof rests on an Event that its status does not bear out';
}

/** A pod whose old copy can do no harm if it is still running. */
export function isReplaceable({ pod: { spec }, exclusivity }: Situation): boolean {
  return exclusivity.answer === 'no' && (spec?.volumes ?? []).every((volume) => isHarmless(volume, spec));
}
