import type { PodDecision } from '../../diagnosis/pods/diagnose.ts';
import { isAboutNode, type ProofKind, type Veto } from '../../diagnosis/pods/proof.ts';
import type { PodCause } from '../../diagnosis/types.ts';
import { sanitize } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
import { answerOf } from '../answer.ts';
import { type CauseExplanation, explainCause } from '../causes/index.ts';
import { forceDeleteStep } from '../delete-steps.ts';
import { type Diagnosis, type Explanation, type Step, step } from '../explanation.ts';
import { withReport } from '../report/findings.ts';
import { notesOnPod } from './notes.ts';
import { evidenceIn } from './phrases.ts';
import { describeDoubt, describeVerdict, vetoSteps } from './verdict.ts';

export interface PodDiagnosis extends Diagnosis {
  readonly cause: PodCause;
  /** What makes a force delete safe. */
  readonly proof: ProofKind | 'kubelets-word' | undefined;
  readonly doubt: string | undefined;
  readonly veto: Veto['code'] | undefined;
  readonly replaceable: boolean;
}

type PodExplanation = Required<Pick<Explanation, 'headline' | 'summary' | 'verdict' | 'evidence' | 'steps'>>;

function forceSteps({ situation, needsDryRun, pod, proof }: PodDecision, cause: CauseExplanation): Step[] {
  const leaves = proof.veto ? undefined : cause.leaves;
  const { stuck, forceDelete } = pod;
  if (!stuck || forceDelete === 'useless') return [];
  if (needsDryRun) return [step('do-not', 'Do not force-delete the pod until a new answer says that it is safe.')];
  if (forceDelete === 'unsafe')
    return [step('do-not', `Do not force-delete the pod. That leaves ${leaves ?? 'any live process running unseen'}.`)];
  const text = `${cause.isForceTheFix ? 'Force' : 'If you cannot wait, force'}-delete the pod${leaves ? `. That leaves ${leaves}` : ''}`;
  return [forceDeleteStep(text, situation.pod)];
}

/** A veto about the node shows that the cause's own fix rests on a mistake, so the veto's steps replace that fix. */
function fixOf({ situation, proof: { veto } }: PodDecision, cause: CauseExplanation): Step[] {
  if (veto && isAboutNode(veto)) return vetoSteps(veto, situation);
  const steps = cause.steps.filter((each) => each !== undefined);
  return veto && situation.stuck ? [...steps, ...vetoSteps(veto, situation)] : steps;
}

function podHeadline({ situation, cause, pod: { stuck, stuckAt } }: PodDecision): string {
  const { name, now, deletion } = situation;
  if (!deletion) return `pod/${name} is not Terminating`;
  const state = `has been ${stuck ? 'stuck in ' : ''}Terminating for ${formatDuration(now - deletion.began)}`;
  const { began, deadline } = deletion;
  const overdue = now > deadline && deadline > began ? `, ${formatDuration(now - deadline)} past its grace period` : '';
  if (stuck) return `pod/${name} ${state}${overdue}`;
  if (cause === 'within-grace' || stuckAt === undefined) return `pod/${name} ${state}, and is not stuck`;
  return `pod/${name} ${state}, and counts as stuck in ${formatDuration(stuckAt - now)}`;
}

/** Adds to the cause's words what the NodeReport, the proof and the verdict say. `moreFixes` precede the force step. */
export function explainPod(
  decision: PodDecision,
  given = explainCause(decision),
  moreFixes: readonly Step[] = [],
): PodExplanation {
  const { situation } = decision;
  const cause = withReport(situation, decision.cause, given);
  const shown = evidenceIn(cause.evidence, situation);
  const [fixes, force] = [[...fixOf(decision, cause), ...moreFixes], forceSteps(decision, cause)];
  return {
    headline: podHeadline(decision),
    summary: cause.summary,
    verdict: sanitize(describeVerdict(decision)),
    evidence: [...shown, ...evidenceIn(notesOnPod(decision, shown), situation)],
    steps: cause.isForceTheFix && force[0]?.code === 'force' ? [...force, ...fixes] : [...fixes, ...force],
  };
}

/** The decision with its words, for the gate and the watchdog. It keeps no reference to the facts. */
export function describePod(decision: PodDecision): PodDiagnosis {
  const { situation, cause, proof, doubt, replaceable } = decision;
  // The pod's own decision has its timing, so `stuckAfter` is not used.
  const { diagnosis } = answerOf(situation.pod, decision, explainPod(decision), { stuckAfter: 0, now: situation.now });
  return {
    ...diagnosis,
    cause,
    proof: diagnosis.forceDelete === 'safe' ? (proof.kind ?? 'kubelets-word') : undefined,
    doubt: doubt && describeDoubt(doubt, situation),
    veto: proof.veto?.code,
    replaceable,
  };
}
