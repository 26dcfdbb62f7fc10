// A NodeReport for someone who is logged in to the node.
import {
  isAlive,
  isStopped,
  type ReportedContainer,
  type ReportedMount,
  type ReportedPod,
  type ReportedProcess,
  type ReportStatus,
} from '../kube/nodes/node-report.ts';
import { plural } from '../util/text.ts';

const CONNECTIONS: Readonly<Record<string, string>> = {
  none: 'the node has no connection to its server',
  unanswered: 'its server is not answering',
};

function indent(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

function mountText({ path, type, source, connection = '', waiting }: ReportedMount): string {
  const trouble = CONNECTIONS[connection] ?? (waiting && `${plural(waiting, 'request')} waiting`);
  return `${path} (${[type, source].filter(Boolean).join(' ')})${trouble ? `: ${trouble}` : ''}`;
}

function processText({ pid, name, state, killed, leaderEnded, entered, blocked }: ReportedProcess): string {
  const notes = [
    `state ${state}`,
    killed && 'sent SIGKILL',
    leaderEnded && !killed && 'its main thread has ended but other threads still run',
    entered && 'started by a hook, a probe or an exec',
    blocked && `thread ${blocked.tid} is blocked${blocked.wchan ? ` in ${blocked.wchan}` : ''}`,
    blocked?.mount && `on ${mountText(blocked.mount)}`,
  ];
  return `process ${pid} (${name}): ${notes.filter(Boolean).join(', ')}`;
}

function containerLines(container: ReportedContainer): string[] {
  const { id, role = 'container', populated, frozen, processes = [], processCount = 0, stoppedShim } = container;
  const state = populated === undefined ? 'could not be read' : populated ? 'has processes' : 'is empty';
  return [
    `${id ? `${role} ${id.slice(0, 13)}` : "the pod's own cgroup"} ${state}${frozen ? ', and is frozen' : ''}`,
    ...indent([
      ...processes.map(processText),
      ...(processCount > processes.length ? [`and ${processCount - processes.length} more`] : []),
      ...(stoppedShim ? [`their parent, ${stoppedShim.pid} (${stoppedShim.name}), is stopped`] : []),
      ...(container.mounts ?? []).map((mount) => `it may be waiting on ${mountText(mount)}`),
    ]),
  ];
}

function podLines(pod: ReportedPod): string[] {
  const { uid, namespace, name, containers = [], strays = [], mounts = [] } = pod;
  const idle = pod.complete ? 'no container runs' : 'state unknown';
  return [
    `pod ${name ? `${namespace}/${name} ` : ''}${uid}: ${isAlive(pod) ? 'running' : idle}`,
    ...indent([
      ...(pod.cgroup ? [] : ['it has no cgroup']),
      ...containers.flatMap(containerLines),
      ...strays.map((stray) => `outside its cgroup, ${processText(stray)}`),
      ...mounts.flatMap((mount) => [
        `mount ${mountText(mount)}`,
        ...(mount.holders ?? []).map(
          ({ pid, name, by }) =>
            `  in use by process ${pid} (${name}), through ${by === 'cwd' ? 'its working directory' : 'an open file'}`,
        ),
      ]),
    ]),
  ];
}

export function renderNodeReport(node: string, status: ReportStatus): string {
  const { collectedAt, cgroupVersion, daemons = [], pods = [], gaps = [] } = status;
  const lines = [
    `Node ${node} at ${collectedAt}: ${plural(pods.length, 'pod')}${cgroupVersion ? `, cgroup v${cgroupVersion}` : ''}`,
    ...daemons.map(
      (one) => `${one.name}, process ${one.pid}, ${isStopped(one) ? 'is STOPPED' : `has state ${one.state}`}`,
    ),
    ...(status.kubeletMissing ? ['No kubelet is running.'] : []),
    ...pods.flatMap((pod) => ['', ...podLines(pod)]),
    ...(gaps.length > 0 ? ['', 'Could not check:', ...indent(gaps.map(({ detail = '' }) => detail))] : []),
  ];
  return `${lines.join('\n')}\n`;
}
