import { bareId, type PodReport } from '../../evidence/nodes/node-report.ts';
import type { Pod } from '../../kube/kinds.ts';
import {
  isStopped,
  liveContainers,
  type ReportedContainer,
  type ReportedMount,
  type ReportedPod,
  type ReportedProcess,
  type ReportedTask,
  type ReportStatus,
} from '../../kube/nodes/node-report.ts';
import { containersOf, type Deletion, graceOf, isFinished, statusesOf } from '../../kube/pods/pod.ts';
import { SECOND } from '../../util/time.ts';
import { isUnanswered, showsNothingRunning } from './proof.ts';

/** Between the node's clock and the API server's. */
const CLOCK_SLACK = 10 * SECOND;

export interface PodProcess {
  readonly process: ReportedProcess;
  /** Undefined for a process that has left the pod's cgroup. */
  readonly container?: ReportedContainer;
}

type ProcessCode = 'frozen-cgroup' | 'blocked' | 'leader-ended' | 'stray';

export type Finding =
  | (PodProcess & { readonly code: ProcessCode })
  | { readonly code: 'daemon-stopped' | 'shim-stopped'; readonly task: ReportedTask }
  | { readonly code: 'no-kubelet' }
  | { readonly code: 'hook'; readonly process: ReportedProcess; readonly name: string; readonly age: number }
  | { readonly code: 'running'; readonly processes: readonly ReportedProcess[] }
  | { readonly code: 'dead-server' | 'busy'; readonly mount: ReportedMount }
  | { readonly code: 'mounted' };

/** A fault is wrong at any time. Any other finding is normal until the grace period has ended. */
export function isFault(finding: Finding): boolean {
  if (finding.code === 'blocked') return Boolean(finding.process.killed);
  return !['stray', 'hook', 'running', 'mounted'].includes(finding.code);
}

function processesOf(pod: ReportedPod): PodProcess[] {
  return [
    ...liveContainers(pod).flatMap(
      (container) => container.processes?.map((process) => ({ process, container })) ?? [],
    ),
    ...(pod.strays ?? []).map((process) => ({ process })),
  ];
}

/** About the pod's own processes, one of each kind, and then about the daemons that should stop them. */
export function processFindings(status: ReportStatus, pod: ReportedPod = {}): Finding[] {
  const processes = processesOf(pod);
  const first = (code: ProcessCode, test: (each: PodProcess) => unknown): Finding[] => {
    const found = processes.find(test);
    return found ? [{ code, ...found }] : [];
  };
  // Under cgroup v2, SIGKILL gets through a freeze.
  const isFrozen = ({ container }: PodProcess): unknown => status.cgroupVersion === 1 && container?.frozen;
  const shim = pod.containers?.find(({ stoppedShim }) => stoppedShim)?.stoppedShim;
  return [
    ...first('frozen-cgroup', isFrozen),
    ...first('blocked', (each) => each.process.blocked && !isFrozen(each)),
    ...first('leader-ended', ({ process }) => process.leaderEnded && !process.killed),
    ...first('stray', ({ container }) => !container),
    ...(status.daemons ?? []).filter(isStopped).map((task): Finding => ({ code: 'daemon-stopped', task })),
    ...(shim ? [{ code: 'shim-stopped', task: shim } as const] : []),
    ...(status.kubeletMissing ? [{ code: 'no-kubelet' } as const] : []),
  ];
}

/** For a pod whose containers have stopped, and whose volumes the kubelet should have unmounted. */
export function mountFindings({ mounts = [] }: ReportedPod): Finding[] {
  const busy = mounts.filter(({ holders }) => holders?.length);
  // Before version 4, NFS closes a connection that is idle.
  const dead = mounts.filter((one) => isUnanswered(one) && (one.type === 'nfs4' || !busy.includes(one)));
  const found = [
    ...dead.map((mount): Finding => ({ code: 'dead-server', mount })),
    ...busy.map((mount): Finding => ({ code: 'busy', mount })),
  ];
  return found.length > 0 || mounts.length === 0 ? found.slice(0, 3) : [{ code: 'mounted' }];
}

export function containerName(pod: Pod | undefined, id: string | undefined): string | undefined {
  return pod && statusesOf(pod).find(({ containerID }) => id && bareId(containerID) === id)?.name;
}

/** The oldest process that entered a container with an exec preStop hook after the deletion began. */
function hookFindings(pod: Pod, { began }: Deletion, { status, collectedAt, pod: seen = {} }: PodReport): Finding[] {
  const hooked = containersOf(pod.spec).flatMap(({ name = '', lifecycle }) => (lifecycle?.preStop?.exec ? [name] : []));
  // A second delete, with a shorter grace period, hides when the first began.
  const hidden = Math.max(0, graceOf(pod.spec) - (pod.metadata.deletionGracePeriodSeconds ?? 0)) * SECOND;
  const maxAge = collectedAt - began + hidden + CLOCK_SLACK;
  return processesOf(seen)
    .map(({ process, container }) => ({
      code: 'hook' as const,
      process,
      name: containerName(pod, container?.id) ?? '',
      age: ((status.uptimeSeconds ?? Number.NaN) - (process.secondsAfterBoot ?? 0)) * SECOND,
    }))
    .filter(({ process, name, age }) => process.entered && hooked.includes(name) && age <= maxAge)
    .sort((a, b) => b.age - a.age)
    .slice(0, 1);
}

/** Faults come first. */
export function findingsOf(pod: Pod, deletion: Deletion | undefined, report: PodReport): Finding[] {
  const { status, pod: seen } = report;
  if (!seen) return [];
  const specific = [
    ...processFindings(status, seen),
    ...(deletion ? hookFindings(pod, deletion, report) : []),
    ...(deletion && isFinished(pod) && showsNothingRunning(report) ? mountFindings(seen) : []),
  ];
  if (specific.length === 0 && liveContainers(seen).length > 0)
    return [{ code: 'running', processes: processesOf(seen).map(({ process }) => process) }];
  return specific.sort((a, b) => Number(isFault(b)) - Number(isFault(a)));
}
