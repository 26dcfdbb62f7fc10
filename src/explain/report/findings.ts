import { containerName, type Finding } from '../../diagnosis/report/findings.ts';
import { liveContainers, type ReportedProcess, type ReportedTask } from '../../kube/nodes/node-report.ts';
import { listNames, quote } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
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
