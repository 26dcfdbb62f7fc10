import type { Situation } from '../../diagnosis/pods/situation.ts';
import { type Finding, findingsOf, isFault } from '../../diagnosis/report/findings.ts';
import { showsNothingRunning } from '../../diagnosis/report/proof.ts';
import type { PodCause } from '../../diagnosis/types.ts';
import { type PodReport, REPORT_LIFETIME } from '../../evidence/nodes/node-report.ts';
import { isAlive } from '../../kube/nodes/node-report.ts';
import { hasFailed, objectIn } from '../../kube/view.ts';
import { formatDuration, SECOND } from '../../util/time.ts';
import type { CauseExplanation } from '../causes/index.ts';
import { type Evidence, type Step, step } from '../explanation.ts';
import { gapEvidence, timeAgo } from '../phrases.ts';
import { evidenceIn } from '../pods/phrases.ts';
import { describeFinding } from './findings.ts';

/** For these causes the API can only guess, and give a checklist. What the node shows replaces both. */
const GUESSES: readonly PodCause[] = ['kill-failed', 'kubelet-silent', 'volume-cleanup', 'not-reaped', 'within-grace'];

function notesOn({ now, nodeName }: Situation, report: PodReport, findings: readonly Finding[]): string[] {
  const { status, collectedAt, pod } = report;
  const when =
    collectedAt > now + SECOND ? `${formatDuration(collectedAt - now)} after the rest` : timeAgo(collectedAt, now);
  const empty = showsNothingRunning(report) ? ", and there was no process in any of the pod's containers" : '';
  const gaps = findings.length > 0 || !pod?.complete ? (status.gaps ?? []) : [];
  const unseen = gaps.slice(0, 3).map(({ code, detail }) => {
    const remedy = code === 'ptrace' ? ". Set the chart's agent.ptrace, or run why with --inspect-node" : '';
    return `Not seen from the node: ${detail}${remedy}.`;
  });
  return pod ? [`Node ${nodeName} was inspected ${when}${empty}.`, ...unseen] : unseen;
}

function join(situation: Situation, report: PodReport, cause: PodCause, given: CauseExplanation): CauseExplanation {
  const { nodeName, deletion, pod, claims, platform, stuck, now } = situation;
  const scene = { node: nodeName, platform, status: report.status, seen: report.pod ?? {}, pod, claims };
  const findings = findingsOf(pod, deletion, report);
  const fromReport = (text: string): Evidence => ({ source: `NodeReport/${nodeName}`, text });
  const said = findings.map((finding) => fromReport(describeFinding(scene, finding).text));
  const stepsOf = (some: readonly Finding[]): Step[] => some.flatMap((each) => describeFinding(scene, each).steps);
  const notes = notesOn(situation, report, findings).map(fromReport);
  const alive = isAlive(scene.seen);
  const faults = findings.filter(isFault);
  if (said[0] && GUESSES.includes(cause) && (faults.length > 0 || stuck || (deletion && now > deletion.deadline))) {
    const steps = stepsOf(stuck ? findings : faults);
    const isStillUnclear = steps.length === 0 || (alive && faults.length === 0);
    // What the cause says that the API cannot see is no longer true, but its Events are still evidence.
    const kept = evidenceIn(given.evidence, situation).filter(({ source }) => !stuck || source.startsWith('Event/'));
    return {
      ...given,
      summary: said[0].text,
      evidence: [...said.slice(1), ...kept, ...notes],
      steps: [...steps, ...(isStillUnclear ? given.steps : [])],
      ...(!alive && { leaves: 'its mounts on the node, and its volumes attached to the node' }),
    };
  }
  const evidence = [...given.evidence, ...said, ...notes];
  // The out-of-service taint, or a deleted Node, says that the machine is off. The report shows that it was not.
  if (alive && ['node-fenced', 'node-gone'].includes(cause)) {
    const left = formatDuration(report.collectedAt + REPORT_LIFETIME - now);
    const text = `Power ${nodeName} off. If you just did, wait ${left} for its report to expire.`;
    return { ...given, evidence, steps: [step('repair', text)] };
  }
  return { ...given, evidence, steps: [...stepsOf(deletion ? faults : []), ...given.steps] };
}

/** Adds what the node's report shows. With no current report, the text is unchanged. */
export function withReport(situation: Situation, cause: PodCause, given: CauseExplanation): CauseExplanation {
  const { podReport, report, nodeName, node, deletion } = situation;
  if (deletion && hasFailed(report) && node && objectIn(node.lookup))
    return { ...given, evidence: [...given.evidence, ...gapEvidence(`the NodeReport of ${nodeName}`, report)] };
  return podReport && (deletion || podReport.pod) ? join(situation, podReport, cause, given) : given;
}
