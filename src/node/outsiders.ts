// Finds the processes outside a pod's cgroup that affect the pod, in one pass.
import { basename } from 'node:path';
import type { ReportedMount } from '../kube/nodes/node-report.ts';
import { podUidIn } from './cgroups.ts';
import type { Host } from './host.ts';
import { type HostMounts, type Mount, podOfMounts } from './mounts.ts';
import { liveTask, mountIdOf, notePtraceGap, numbersIn, readStat, type Stat, taskOf } from './processes.ts';

const MAX_FILES = 1024;
const MAX_DAEMONS = 8;
const MAX_OUTSIDERS = 4;
const RUNTIME = /^(containerd|crio|dockerd|cri-dockerd)$/;
/** Some distributions build the kubelet into a program of their own. */
const KUBELET = /^(kubelet|kubelite|hyperkube|microshift|k3s.*)$/;

type Holder = NonNullable<ReportedMount['holders']>[number];

interface Outsiders {
  readonly kubeletMissing: boolean;
  /** Processes that have left their pod's cgroup, by its UID. */
  readonly strays: Map<string, Stat[]>;
  readonly holders: Map<Mount, Holder[]>;
}

interface Copy {
  readonly original: Mount;
  readonly seen: Mount;
}

/** A copy in another mount namespace keeps the host's mount busy only if unmounts propagate to it. */
function copiesOf(wanted: readonly Mount[], foreign: readonly Mount[] | undefined): Copy[] {
  if (!foreign) return wanted.map((mount) => ({ original: mount, seen: mount }));
  const keysOf = ({ device, root, path, peers }: Mount): string[] =>
    peers.map((peer) => [device, root, basename(path), peer.split(':')[1]].join(' '));
  const byKey = new Map(wanted.flatMap((mount) => keysOf(mount).map((key) => [key, mount] as const)));
  return foreign.flatMap((seen) => {
    const original = keysOf(seen).map((key) => byKey.get(key));
    return original.flatMap((mount) => (mount ? [{ original: mount, seen }] : [])).slice(0, 1);
  });
}

function heldBy(host: Host, task: string, copies: readonly Copy[]): Map<Mount, string> {
  const held = new Map<Mount, string>();
  if (copies.length === 0) return held;
  const cwd = host.link(`${task}/cwd`);
  if (host.failure === 'denied') notePtraceGap(host);
  const fds = numbersIn(host.names(`${task}/fdinfo`));
  if (fds.length > MAX_FILES) host.gap('limit', `only ${MAX_FILES} of the open files of /${task} were read`);
  const ids = new Set(fds.slice(0, MAX_FILES).map((fd) => mountIdOf(host, task, fd)));
  for (const { original, seen } of copies) {
    if (`${cwd}/`.startsWith(`${seen.path}/`)) held.set(original, 'cwd');
    else if (ids.has(seen.id)) held.set(original, 'file');
  }
  return held;
}

export function readAllProcesses(host: Host): Stat[] {
  const pids = numbersIn(host.names('proc'));
  if (host.failure) host.gap('processes', '/proc could not be listed');
  return pids.flatMap((pid) => readStat(host, pid) ?? []);
}

/** The kubelet, and then the runtime. A pod's process is neither, whatever it is called. */
export function daemonsAmong(host: Host, stats: readonly Stat[]): Stat[] {
  const isOnHost = (stat: Stat): boolean => {
    const cgroup = host.text(`${liveTask(host, stat)}/cgroup`);
    return isLive(stat) && cgroup !== undefined && !podUidIn(cgroup);
  };
  return [KUBELET, RUNTIME]
    .flatMap((pattern) => stats.filter(({ name }) => pattern.test(name)))
    .filter(isOnHost)
    .slice(0, MAX_DAEMONS);
}

export function onePidOfEachPod(host: Host, stats: readonly Stat[]): number[] {
  const byPod = new Map(
    stats
      .filter(({ isKernel, state }) => !isKernel && state !== 'Z')
      .map(({ pid }) => [podUidIn(host.text(`proc/${pid}/cgroup`) ?? ''), pid]),
  );
  byPod.delete(undefined);
  return [...byPod.values()];
}

function isLive({ isKernel, state, threads }: Stat): boolean {
  return !isKernel && (state !== 'Z' || threads > 1);
}

/** `wanted` are the mounts whose holders to look for. */
export function findOutsiders(
  host: Host,
  mounts: HostMounts,
  stats: readonly Stat[],
  wanted: readonly Mount[],
): Outsiders {
  const strays: Outsiders['strays'] = new Map();
  const holders: Outsiders['holders'] = new Map();
  for (const stat of stats.filter(isLive)) {
    const task = liveTask(host, stat);
    const cgroup = host.text(`${task}/cgroup`);
    const podUID = podUidIn(cgroup ?? '');
    const onHost = cgroup !== undefined && !podUID;
    const foreign = onHost || wanted.length > 0 ? mounts.foreignMountsOf(task) : undefined;
    for (const [mount, by] of heldBy(host, task, copiesOf(wanted, foreign)))
      keep(holders, mount, { ...taskOf(stat), by, podUID });
    const strayOf = onHost && foreign && podOfMounts(foreign);
    if (strayOf) keep(strays, strayOf, stat);
  }
  // Only a reader that sees the kernel's own threads sees every process.
  const seesAll = stats.some(({ isKernel }) => isKernel) && !host.gaps.has('limit') && !host.gaps.has('processes');
  return { kubeletMissing: seesAll && !stats.some(({ name }) => KUBELET.test(name)), strays, holders };
}

function keep<K, T>(groups: Map<K, T[]>, key: K, item: T): void {
  groups.set(key, [...(groups.get(key) ?? []), item].slice(0, MAX_OUTSIDERS));
}
