// What a report says of processes: the pod's own, and the daemons that should end them.
import {
  isStopped,
  liveContainers,
  type ReportedContainer,
  type ReportedProcess,
  type ReportedTask,
} from '../../kube/nodes/node-report.ts';
import { quote, some } from '../../util/text.ts';
import { formatDuration, SECOND } from '../../util/time.ts';
import type { Step } from '../types.ts';
import { type Finding, killCommand, processName, type Scene, stepOn } from './finding.ts';
import { explainBlock } from './storage.ts';

interface Member {
  readonly process: ReportedProcess;
  /** Undefined for a process that has left the pod's cgroup. */
  readonly container?: ReportedContainer;
}

function membersOf({ pod }: Scene): Member[] {
  return [
    ...liveContainers(pod).flatMap((container) =>
      (container.processes ?? []).map((process) => ({ process, container })),
    ),
    ...(pod.strays ?? []).map((process) => ({ process })),
  ];
}

function end(scene: Scene, process: ReportedTask, then: string): Step {
  return stepOn(scene, 'repair', `end process ${processName(process)}${then}`, killCommand('9', process));
}

function blocked(scene: Scene, { process, container }: Member): Finding {
  const { text, steps } = explainBlock(scene, process, container);
  const state = process.killed ? 'was sent SIGKILL and cannot die' : 'cannot take a signal';
  return { text: `Process ${processName(process)} ${state}: it ${text}.`, steps, isFault: Boolean(process.killed) };
}

/** Under cgroup v2, SIGKILL gets through a freeze. */
function frozenCgroup(scene: Scene, { process, container }: Member): Finding {
  const pattern = quote(`*${container?.id ?? scene.pod.uid}*/freezer.state`);
  const thaw = `find /sys/fs/cgroup/freezer -path ${pattern} -exec sh -c 'echo THAWED > "$1"' - {} ';'`;
  return {
    text: `Process ${processName(process)} cannot die, because its cgroup is frozen.`,
    steps: [stepOn(scene, 'repair', 'thaw the cgroup. The pod then goes by itself', thaw)],
    isFault: true,
  };
}

function leaderEnded(scene: Scene, { process }: Member): Finding {
  return {
    text: `The main thread of process ${processName(process)} has ended, but its other threads run on. The runtime takes it for stopped, so it sends no signal and waits for ever.`,
    steps: [end(scene, process, ', which ps shows as a zombie. The pod then goes by itself')],
    isFault: true,
  };
}

function stray(scene: Scene, { process }: Member): Finding {
  return {
    text: `Process ${processName(process)} has the pod's mounts but is outside its cgroup, where the runtime cannot end it.`,
    steps: [end(scene, process, '')],
    isFault: false,
  };
}

/** Faults in the pod's own processes, one of each kind. */
export function processFaults(scene: Scene): Finding[] {
  const members = membersOf(scene);
  const first = (test: (member: Member) => unknown, explain: (scene: Scene, member: Member) => Finding): Finding[] =>
    members
      .filter(test)
      .slice(0, 1)
      .map((member) => explain(scene, member));
  const isFrozen = ({ container }: Member): boolean => scene.status.cgroupVersion === 1 && Boolean(container?.frozen);
  return [
    ...first(isFrozen, frozenCgroup),
    ...first((member) => member.process.blocked && !isFrozen(member), blocked),
    ...first(({ process }) => process.leaderEnded && !process.killed, leaderEnded),
    ...first(({ container }) => !container, stray),
  ];
}

export function daemonFaults(scene: Scene): Finding[] {
  const { status, pod, node } = scene;
  const shim = pod.containers?.find(({ stoppedShim }) => stoppedShim)?.stoppedShim;
  const stopped = (task: ReportedTask, what: string): Finding => ({
    text: `${what}, process ${processName(task)}, is stopped${task.state === 't' ? ' by a debugger' : ''}, so it can neither end a container nor report that one has ended.`,
    steps: [
      stepOn(scene, 'repair', `let ${task.name} continue. The pod then goes by itself`, killCommand('CONT', task)),
    ],
    isFault: true,
  });
  const noKubelet: Finding = {
    text: `No kubelet is running on ${node}, though the machine is on.`,
    steps: [stepOn(scene, 'repair', 'start the kubelet', scene.platform.restartKubelet)],
    isFault: true,
  };
  return [
    ...(status.daemons ?? [])
      .filter(isStopped)
      .map((daemon) =>
        stopped(
          daemon,
          /^(containerd|crio|dockerd|cri-dockerd)$/.test(daemon.name ?? '') ? 'The container runtime' : 'The kubelet',
        ),
      ),
    ...(shim ? [stopped(shim, "The runtime's shim for this pod")] : []),
    ...(status.kubeletMissing ? [noKubelet] : []),
  ];
}

/** `hooked` names the containers that have an exec hook, and `since` is how long before the report it could have begun. */
export function runningHook(scene: Scene, hooked: readonly string[], since: number): Finding[] {
  const ageOf = ({ secondsAfterBoot = 0 }: ReportedProcess): number =>
    ((scene.status.uptimeSeconds ?? Number.NaN) - secondsAfterBoot) * SECOND;
  return membersOf(scene)
    .map(({ process, container }) => ({ process, name: scene.containerName(container?.id) ?? '' }))
    .filter(({ process, name }) => process.entered && hooked.includes(name) && ageOf(process) <= since)
    .sort((a, b) => ageOf(b.process) - ageOf(a.process))
    .slice(0, 1)
    .map(({ process, name }) => ({
      text: `The preStop hook of ${name} is still running, as process ${processName(process)}, after ${formatDuration(ageOf(process))}. The container gets no SIGTERM until it ends.`,
      steps: [
        stepOn(
          scene,
          'repair',
          'end the hook, if its work can be cut short. The container is then stopped as usual',
          killCommand('9', process),
        ),
      ],
      isFault: false,
    }));
}

/** Processes with nothing wrong that the report can show. */
export function stillRunning(scene: Scene): Finding[] {
  const containers = liveContainers(scene.pod);
  const members = membersOf(scene);
  if (containers.length === 0) return [];
  const names = containers.map(({ id }) => scene.containerName(id) ?? id?.slice(0, 13) ?? 'of unknown name');
  const pids = members.length > 0 ? `, as process ${some(members.map(({ process }) => processName(process)))}` : '';
  const unsignalled = members.length > 0 && !members.some(({ process }) => process.killed);
  const oldest = members.toSorted((a, b) => (a.process.secondsAfterBoot ?? 0) - (b.process.secondsAfterBoot ?? 0))[0];
  return [
    {
      text: `Container ${some(names)} still runs${pids}${unsignalled ? ', and has not been sent SIGKILL' : ''}.`,
      steps: oldest ? [end(scene, oldest.process, ', if it must not finish its work')] : [],
      isFault: false,
    },
  ];
}
