import type { PodFacts } from '../../evidence/pods/gather.ts';
import type { DiagnosisSettings } from '../../evidence/reader.ts';
import { isDryRunUnsupported, REFUSED_BY_GRACEGUARD } from '../../kube/admission/admission-errors.ts';
import { readyCondition } from '../../kube/nodes/node.ts';
import { containersOf, isFinished, statusesOf } from '../../kube/pods/pod.ts';
import { isHarmless } from '../../kube/storage/volumes.ts';
import { hasFailed, objectIn } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';
import type { Decision } from '../blocker.ts';
import { firstMatch, type Match } from '../causes/index.ts';
import type { PodCause } from '../types.ts';
import { reportedEnd, sandboxOf } from './containers.ts';
import { doubtAboutKubelet, findProof, type Proof, startedSince } from './proof.ts';
import { type Situation, situationOf } from './situation.ts';

/** A force delete does not remove a pod that has one of these causes. */
export const FORCE_IS_USELESS = ['mirror-pod', 'admission-blocked', 'finalizer'] as const;

/** With these, the kubelet implies that the containers have stopped. That is enough if the pod is not exclusive. */
const IMPLY_STOPPED: readonly PodCause[] = ['node-rebooted', 'network-teardown', 'kubelet-rejected'];

export interface PodDecision extends Match {
  readonly situation: Situation;
  readonly proof: Proof;
  readonly pod: Pick<Decision, 'node' | 'stuck' | 'stuckAt' | 'forceDelete' | 'containersStopped' | 'exclusive'>;
  readonly uselessBecause: (typeof FORCE_IS_USELESS)[number] | undefined;
  /** The pod has stopped, but the failed dry run of its final delete may hide a webhook that denies it. */
  readonly needsDryRun: boolean;
  /** Set if a person is told `safe`, but graceguard must not remove the pod itself. */
  readonly doubt: RemovalDoubt | undefined;
  /** The pod is exclusive and is not proven stopped, so the release of its name could start a second copy. */
  readonly risksTwoCopies: boolean;
  /** Its old copy can do no harm if it is still running. */
  readonly replaceable: boolean;
}

function isImpliedStopped(situation: Situation, cause: PodCause, { veto }: Proof): boolean {
  if (veto || situation.exclusivity.answer !== 'no' || !IMPLY_STOPPED.includes(cause)) return false;
  return !doubtAboutKubelet(situation) && !startedSince(situation);
}

/** Only a failure that a second try could clear. A read-only user can never make the dry run, and needs an answer. */
function hasDryRunFailed({ refusal }: PodFacts): boolean {
  if (refusal.state !== 'unknown' || refusal.code === 'omitted' || refusal.code === 'forbidden') return false;
  return refusal.reason !== REFUSED_BY_GRACEGUARD && !isDryRunUnsupported(refusal.reason);
}

export function diagnosePod(facts: PodFacts, settings: DiagnosisSettings): PodDecision {
  const { metadata, spec } = facts.pod;
  const situation = situationOf(facts, settings);
  const { cause, detail } = firstMatch(situation);
  const proof = findProof(situation);
  const uselessBecause =
    FORCE_IS_USELESS.find((each) => each === cause) ?? (metadata.finalizers?.length ? 'finalizer' : undefined);
  const isStopped = proof.kind !== undefined || isImpliedStopped(situation, cause, proof);
  const needsDryRun = isStopped && hasDryRunFailed(facts);
  const ifForced = isStopped && !needsDryRun ? 'safe' : 'unsafe';
  const forceDelete = uselessBecause ? 'useless' : ifForced;
  const { stuck, stuckAt } = situation;
  const [containersStopped, exclusive] = [proof.kind !== undefined, facts.exclusivity.answer !== 'no'];
  return {
    situation,
    cause,
    detail,
    proof,
    pod: { node: spec?.nodeName, stuck, stuckAt, forceDelete, containersStopped, exclusive },
    uselessBecause,
    needsDryRun,
    doubt: forceDelete === 'safe' ? doubtForRemoval(situation, proof) : undefined,
    risksTwoCopies: exclusive && !containersStopped,
    replaceable: !exclusive && (spec?.volumes ?? []).every((volume) => isHarmless(volume, spec)),
  };
}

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
function doubtForRemoval(situation: Situation, proof: Proof): RemovalDoubt | undefined {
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
