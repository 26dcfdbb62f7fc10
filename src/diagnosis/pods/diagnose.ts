import type { PodFacts } from '../../evidence/pods/gather.ts';
import type { DiagnosisSettings } from '../../evidence/reader.ts';
import { isDryRunUnsupported, REFUSED_BY_GRACEGUARD } from '../../kube/admission/admission-errors.ts';
import type { Decision } from '../blocker.ts';
import { firstMatch, type Match } from '../causes/index.ts';
import type { PodCause } from '../types.ts';
import { doubtAboutKubelet, findProof, type Proof, startedSince } from './proof.ts';
import { doubtForRemoval, isReplaceable, type RemovalDoubt } from './removal-doubt.ts';
import { type Situation, situationOf } from './situation.ts';

/** A force delete does not remove a pod that has one of these causes. */
export const FORCE_IS_USELESS = ['mirror-pod', 'admission-blocked', 'finalizer'] as const;

/** With these, the kubelet implies that the containers have stopped. That is enough if the pod is not exclusive. */
const IMPLY_STOPPED: readonly PodCause[] = ['node-rebooted', 'network-teardown', 'kubelet-rejected'];

/** Everything that is decided about one pod, from its own facts. */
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
  /** Not exclusive, and with only harmless volumes. */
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
  const situation = situationOf(facts, settings);
  const { cause, detail } = firstMatch(situation);
  const proof = findProof(situation);
  const uselessBecause =
    FORCE_IS_USELESS.find((each) => each === cause) ??
    (facts.pod.metadata.finalizers?.length ? 'finalizer' : undefined);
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
    pod: { node: facts.pod.spec?.nodeName, stuck, stuckAt, forceDelete, containersStopped, exclusive },
    uselessBecause,
    needsDryRun,
    doubt: forceDelete === 'safe' ? doubtForRemoval(situation, proof) : undefined,
    risksTwoCopies: exclusive && !containersStopped,
    replaceable: isReplaceable(situation),
  };
}
