import { isStopped, type ReportedContainer, type ReportedProcess } from '../kube/nodes/node-report.ts';
import type { ContainerCgroup } from './cgroups.ts';
import type { Host } from './host.ts';
import { type HostMounts, volumesAmong } from './mounts.ts';
import { describeProcess, liveTask, readStat, type Stat, taskOf } from './processes.ts';

const MAX_READ = 256;
const MAX_REPORTED = 8;

export function relevanceOf({ killed, blocked, leaderEnded, entered }: ReportedProcess): number {
  return (killed ? 8 : 0) + (leaderEnded ? 4 : 0) + (blocked ? 2 : 0) + (entered ? 1 : 0);
}

/** A sandbox that holds more than a pause process, as gVisor's and Kata's do, may be running the pod's own code. */
function roleOf(cgroup: ContainerCgroup, stats: readonly Stat[], mounts: HostMounts): string | undefined {
  if (cgroup.isMonitor) return stats.every(({ name }) => name.startsWith('conmon')) ? 'monitor' : undefined;
  const isIdle = cgroup.populated === false || (cgroup.pids.length === 1 && stats[0]?.threads === 1);
  return isIdle && mounts.sandboxes.has(cgroup.id ?? '') ? 'sandbox' : undefined;
}

export function describeContainer(host: Host, mounts: HostMounts, cgroup: ContainerCgroup): ReportedContainer {
  const { id, populated, frozen, pids } = cgroup;
  if (pids.length > MAX_READ) host.gap('limit', `only ${MAX_READ} of a container's ${pids.length} processes were read`);
  const stats = pids
    .slice(0, MAX_READ)
    .flatMap((pid) => readStat(host, pid) ?? [])
    .sort((a, b) => a.startTicks - b.startTicks);
  const [first] = stats;
  if (pids.length > 0 && !first)
    host.gap(
      'processes',
      `process ${pids[0]} is in a pod's cgroup, but /proc does not show it. It may just have ended`,
    );
  // The runtime's shim is the parent of the first process, and of any that was started from outside.
  const processes = stats.map((stat) => ({
    ...describeProcess(host, mounts, stat),
    entered: (stat !== first && stat.parent === first?.parent) || undefined,
  }));
  const shim = first && readStat(host, first.parent);
  const unplaced = stats.find((_, at) => processes[at]?.blocked && !processes[at].blocked.mount);
  const candidates = unplaced && volumesAmong(mounts.foreignMountsOf(liveTask(host, unplaced)) ?? []);
  return {
    id,
    role: roleOf(cgroup, stats, mounts),
    populated,
    frozen: frozen || undefined,
    processCount: pids.length,
    processes: processes.toSorted((a, b) => relevanceOf(b) - relevanceOf(a)).slice(0, MAX_REPORTED),
    stoppedShim: shim && isStopped(shim) ? taskOf(shim) : undefined,
    mounts: candidates?.slice(0, MAX_REPORTED).map((mount) => mounts.describe(mount)),
  };
}
