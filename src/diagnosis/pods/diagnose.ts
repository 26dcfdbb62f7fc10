import type { Facts } from '../../evidence/pods/gather.ts';
import { isActive } from '../../kube/pods/pod.ts';
import { sanitize, some } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
import { CAUSES } from '../causes/index.ts';
import { forceDeleteStep } from '../delete-steps.ts';
import { withReport } from '../report/explain.ts';
import {
  type Diagnosis,
  type DiagnosisSettings,
  type Evidence,
  evidence,
  type ForceDelete,
  type PodCause,
  type Step,
  step,
} from '../types.ts';
import type { CauseRule, Explanation } from './cause.ts';
import { caveatsOf } from './caveats.ts';
import { signsOf } from './pod-signs.ts';
import { doubtAboutKubelet, type Proof, type ProofKind, proofOf, startedSince } from './proof.ts';
import { doubtForRemoval, isReplaceable } from './removal-doubt.ts';
import { type Situation, situationOf } from './situation.ts';
import { isAboutNode, type Veto } from './vetoes.ts';

export interface PodDiagnosis extends Diagnosis {
  readonly cause: PodCause;
  /** What makes a force delete safe. */
  readonly proof: ProofKind | 'kubelets-word' | undefined;
  /** Set where a person is told `safe`, but graceguard must not remove the pod itself. */
  readonly doubt: string | undefined;
  readonly veto: Veto['code'] | undefined;
  /** Not exclusive, and with only harmless volumes. */
  readonly replaceable: boolean;
}

interface Verdict {
  readonly forceDelete: ForceDelete;
  readonly verdict: string;
}

function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

function danger({ name, exclusivity, claims }: Situation): string {
  if (exclusivity.answer === 'no') return 'It could keep running where Kubernetes no longer sees it.';
  return `A second ${name} could ${claims.length > 0 ? 'write to the same volume' : 'run beside this one'}.`;
}

function verdictOf(situation: Situation, cause: CauseRule, proof: Proof): Verdict {
  const finalizers = situation.pod.metadata.finalizers ?? [];
  const useless =
    cause.useless ?? (finalizers.length > 0 ? `It would stay behind its finalizers: ${some(finalizers)}.` : undefined);
  if (useless) {
    const warning = proof.kind || cause.id === 'mirror-pod' ? '' : ` Nor is it proven stopped: ${proof.text}.`;
    return { forceDelete: 'useless', verdict: useless + warning };
  }
  if (proof.kind) return { forceDelete: 'safe', verdict: sentence(proof.text) };
  const credible = !proof.veto && !doubtAboutKubelet(situation) && !startedSince(situation);
  if (cause.kubeletsWord && situation.exclusivity.answer === 'no' && credible) {
    return {
      forceDelete: 'safe',
      verdict: "By the kubelet's word its containers have stopped, and the pod is not exclusive.",
    };
  }
  return { forceDelete: 'unsafe', verdict: `${sentence(proof.text)} ${danger(situation)}` };
}

function forceStep(situation: Situation, { forceDelete }: Verdict, leaves: string | undefined): Step[] {
  if (!situation.stuck || forceDelete === 'useless') return [];
  if (forceDelete === 'unsafe')
    return [step('do-not', `Do not force it: that leaves ${leaves ?? 'whatever still runs, unseen'}.`)];
  return [forceDeleteStep(`If it cannot wait, force it${leaves ? `, which leaves ${leaves}` : ''}`, situation.pod)];
}

/** A veto about the node shows the cause's own repair to rest on a mistake, so its way out replaces that. */
function repairOf({ stuck }: Situation, explanation: Explanation, { veto }: Proof): readonly Step[] {
  const steps = explanation.steps.filter((each) => each !== undefined);
  if (veto && isAboutNode(veto)) return veto.wayOut;
  return veto && stuck ? [...steps, ...veto.wayOut] : steps;
}

function headline({ name, now, deletion, stuck, stuckAt }: Situation, cause: PodCause): string {
  if (!deletion) return `pod/${name} is not terminating`;
  if (!stuck)
    return `pod/${name} has been terminating for ${formatDuration(now - deletion.began)}, and ${cause === 'within-grace' || stuckAt === undefined ? 'is not stuck' : `counts as stuck in ${formatDuration(stuckAt - now)}`}`;
  const overdue = now - deletion.deadline;
  return `pod/${name} is stuck, ${overdue > 0 ? `${formatDuration(overdue)} past its deadline` : `${formatDuration(now - deletion.began)} after its deletion`}`;
}

/** Strips anything that a terminal would act on: all of this text quotes the cluster. */
export function cleaned(found: readonly Evidence[], steps: readonly Step[]): Pick<Diagnosis, 'evidence' | 'nextSteps'> {
  return {
    evidence: found.map(({ source, text }) => evidence(source, text)),
    nextSteps: steps.map((step) => ({ ...step, text: sanitize(step.text) })),
  };
}

function firstCause(situation: Situation): [CauseRule, Explanation] {
  for (const cause of CAUSES) {
    const explanation = cause.explain(situation);
    if (explanation) return [cause, withReport(situation, cause.id, explanation)];
  }
  throw new Error('the last cause must match every pod');
}

export function diagnose(facts: Facts, settings: DiagnosisSettings): PodDiagnosis {
  const situation = situationOf(facts, settings);
  const { pod, exclusivity } = situation;
  const [cause, explanation] = firstCause(situation);
  const proof = proofOf(situation);
  const verdict = verdictOf(situation, cause, proof);
  const safe = verdict.forceDelete === 'safe';
  const exclusive = exclusivity.answer !== 'no';
  const why =
    exclusive && (isActive(pod) || !proof.kind)
      ? [{ source: `Pod/${situation.name}`, text: `The pod ${exclusivity.because}.` }]
      : [];
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    namespace: situation.namespace,
    name: situation.name,
    uid: pod.metadata.uid,
    node: pod.spec?.nodeName,
    stuck: situation.stuck,
    stuckAt: situation.stuckAt,
    cause: cause.id,
    forceDelete: verdict.forceDelete,
    verdict: sanitize(verdict.verdict),
    containersStopped: proof.kind !== undefined,
    exclusive,
    headline: sanitize(headline(situation, cause.id)),
    summary: sanitize(explanation.summary),
    ...cleaned(
      [...explanation.evidence, ...signsOf(situation, explanation.evidence), ...why, ...caveatsOf(situation)],
      [
        ...repairOf(situation, explanation, proof),
        ...forceStep(situation, verdict, proof.veto ? undefined : explanation.leaves),
      ],
    ),
    proof: safe ? (proof.kind ?? 'kubelets-word') : undefined,
    doubt: safe ? doubtForRemoval(situation, proof) : undefined,
    veto: proof.veto?.code,
    replaceable: isReplaceable(situation),
  };
}
