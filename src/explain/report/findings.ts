import type { Situation } from '../../diagnosis/pods/situation.ts';
import { containerName, type Finding, findingsOf, isFault } from '../../diagnosis/report/findings.ts';
import { showsNothingRunning } from '../../diagnosis/report/proof.ts';
import type { PodCause } from '../../diagnosis/types.ts';
import { type PodReport, REPORT_LIFETIME } from '../../evidence/nodes/node-report.ts';
import { isAlive, liveContainers, type ReportedProcess, type ReportedTask } from '../../kube/nodes/node-report.ts';
import { hasFailed, objectIn } from '../../kube/view.ts';
import { listNames, quote } from '../../util/text.ts';
import { formatDuration, SECOND } from '../../util/time.ts';
import type { CauseExplanation } from '../causes/index.ts';
import { type Evidence, type Step, step } from '../explanation.ts';
import { gapEvidence, timeAgo } from '../phrases.ts';
import { evidenceIn } from '../pods/phrases.ts';
import { type DescribedFinding, killCommand, processName, type Scene, stepOn } from './scene.ts';
import { describeBlocked, describeBusy, describeDeadServer, describeMounted } from './storage.ts';

function withRepair(scene: Scene, text: string, repair: string, command: string | undefined): DescribedFinding {
  return { text, steps: [stepOn(scene, 'repair', repair, command)] };
}

function withKill(scene: Scene, text: string, process: ReportedTask, note = ''): DescribedFinding {
  return withRepair(scene, text, `end process ${processName(process)}${note}`, killCommand('9', process));
}

function describeStopped(scene: Scene, what: string, task: ReportedTask): DescribedFinding {
  const state = `${what}, process ${processName(task)}, is stopped${task.state === 't' ? ' by a debugger' : ''}`;
  const text = `${state}. It cannot stop a container, or report that one has exited.`;
  return withRepair(scene, text, `let ${task.name} continue`, killCommand('CONT', task));
}

function describeRunning(scene: Scene, processes: readonly ReportedProcess[]): DescribedFinding {
  const names = liveContainers(scene.seen).map(
    ({ id }) => containerName(scene.pod, id) ?? id?.slice(0, 13) ?? 'of unknown name',
  );
  const running = `Container ${listNames(names)} still runs`;
  const [oldest] = processes.toSorted((a, b) => (a.secondsAfterBoot ?? 0) - (b.secondsAfterBoot ?? 0));
  if (!oldest) return { text: `${running}.`, steps: [] };
  const signal = processes.some(({ killed }) => killed) ? '' : ', and has not been sent SIGKILL';
  const text = `${running}, as process ${listNames(processes.map(processName))}${signal}.`;
  return withKill(scene, text, oldest, ', if it does not need to finish its work');
}

export function describeFinding(scene: Scene, finding: Finding): DescribedFinding {
  const process = 'process' in finding ? processName(finding.process) : '';
  switch (finding.code) {
    case 'blocked':
      return describeBlocked(scene, finding);
    case 'frozen-cgroup': {
      const pattern = quote(`*${finding.container?.id ?? scene.seen.uid}*/freezer.state`);
      const thaw = `find /sys/fs/cgroup/freezer -path ${pattern} -exec sh -c 'echo THAWED > "$1"' - {} ';'`;
      return withRepair(
        scene,
        `Process ${process} cannot exit, because its cgroup is frozen.`,
        'thaw the cgroup',
        thaw,
      );
    }
    case 'leader-ended': {
      const text =
        `The main thread of process ${process} has ended, but its other threads still run. ` +
        'The container runtime treats the process as stopped, so it sends no signal and waits forever.';
      return withKill(scene, text, finding.process, ', which ps shows as a zombie');
    }
    case 'stray': {
      const text = `Process ${process} has the pod's mounts but is outside its cgroup, so the runtime cannot stop it.`;
      return withKill(scene, text, finding.process);
    }
    case 'daemon-stopped': {
      const isRuntime = /^(containerd|crio|dockerd|cri-dockerd)$/.test(finding.task.name ?? '');
      return describeStopped(scene, isRuntime ? 'The container runtime' : 'The kubelet', finding.task);
    }
    case 'shim-stopped':
      return describeStopped(scene, "The runtime's shim for this pod", finding.task);
    case 'no-kubelet': {
      const text = `No kubelet is running on ${scene.node}, though the machine is on.`;
      return withRepair(scene, text, 'start the kubelet', scene.platform.restartKubelet);
    }
    case 'hook': {
      const text =
        `The preStop hook of ${finding.name} is still running, as process ${process}, ` +
        `after ${formatDuration(finding.age)}. The container gets no SIGTERM until the hook ends.`;
      return withKill(scene, text, finding.process, ', if the hook does not need to finish its work');
    }
    case 'running':
      return describeRunning(scene, finding.processes);
    case 'dead-server':
      return describeDeadServer(scene, finding.mount);
    case 'busy':
      return describeBusy(scene, finding.mount);
    case 'mounted':
      return describeMounted(scene);
  }
}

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
