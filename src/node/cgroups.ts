// Finds each pod's cgroups, under either version and either driver, by the UID in their names.
import { basename } from 'node:path';
import type { Host } from './host.ts';

const ROOT = 'sys/fs/cgroup';
/** Version 1 has the same tree under each controller. Any one that holds pods will do. */
const V1_CONTROLLERS = ['pids', 'memory', 'cpu,cpuacct', 'cpu', 'freezer', 'systemd'];
const MAX_DEPTH = 32;

/** The systemd driver spells a UID with underscores. A static pod's is a bare hash. */
const POD_UID = /pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})(?![0-9a-f])/;
const CONTAINER_ID = /[0-9a-f]{64}/;

export function podUidIn(text: string): string | undefined {
  return POD_UID.exec(text)?.[1]?.replaceAll('_', '-');
}

export interface Members {
  /** Undefined where it could not be read. */
  readonly populated: boolean | undefined;
  /** Those that this PID namespace can see. */
  readonly pids: readonly number[];
}

export interface ContainerCgroup extends Members {
  readonly id: string | undefined;
  readonly isMonitor: boolean;
  readonly frozen: boolean;
}

export interface Cgroups {
  readonly version: 1 | 2;
  /** By UID. A pod has several where the kubelet and the runtime use different drivers. */
  readonly pods: ReadonlyMap<string, readonly string[]>;
  /** No part of the tree was left unread, and a cgroup that lists no process has none. */
  readonly complete: boolean;
}

function walk(host: Host, top: string): Pick<Cgroups, 'pods' | 'complete'> {
  const pods = new Map<string, string[]>();
  const visit = (path: string, depth: number): boolean => {
    const names = depth < MAX_DEPTH ? host.folders(path) : undefined;
    if (!names) return depth < MAX_DEPTH && host.failure === 'gone';
    const read = names.map((name) => {
      const uid = podUidIn(name);
      if (uid) pods.set(uid, [...(pods.get(uid) ?? []), `${path}/${name}`]);
      return uid !== undefined || visit(`${path}/${name}`, depth + 1);
    });
    return read.every(Boolean);
  };
  return { pods, complete: visit(top, 0) };
}

function together(parts: readonly Members[]): Members {
  const some = (value: boolean | undefined): boolean => parts.some(({ populated }) => populated === value);
  return { populated: some(true) || (some(undefined) ? undefined : false), pids: parts.flatMap(({ pids }) => pids) };
}

function ownMembers(host: Host, version: 1 | 2, path: string): Members {
  const processes = host.text(`${path}/cgroup.procs`);
  // A thread can be in a cgroup that its process is not in.
  const threads = host.text(`${path}/${version === 2 ? 'cgroup.threads' : 'tasks'}`);
  const unread = processes === undefined || (threads === undefined && host.failure !== 'gone');
  const populated = Boolean(processes?.trim() || threads?.trim()) || (unread ? undefined : false);
  // Version 2 lists a process of another PID namespace as 0.
  return { populated, pids: (processes?.match(/\d+/g) ?? []).map(Number).filter((pid) => pid > 0) };
}

function allMembers(host: Host, version: 1 | 2, path: string, depth = 0): Members {
  const children = depth < MAX_DEPTH ? host.folders(path) : undefined;
  if (!children) return { populated: depth < MAX_DEPTH && host.failure === 'gone' ? false : undefined, pids: [] };
  const below = children.map((name) => allMembers(host, version, `${path}/${name}`, depth + 1));
  return together([ownMembers(host, version, path), ...below]);
}

/** cgroup v2's flag for a whole subtree. It also counts a process that is halfway through its exit. */
function eventsOf(host: Host, path: string): Members & { readonly frozen: boolean } {
  const events = host.text(`${path}/cgroup.events`) ?? '';
  const flag = /^populated ([01])$/m.exec(events)?.[1];
  return { populated: flag === undefined ? undefined : flag === '1', pids: [], frozen: /^frozen 1$/m.test(events) };
}

function readContainer(host: Host, version: 1 | 2, path: string): ContainerCgroup {
  const name = basename(path);
  const identity = { id: CONTAINER_ID.exec(name)?.[0], isMonitor: name.startsWith('crio-conmon-') };
  const members = allMembers(host, version, path);
  if (version === 2) {
    const events = eventsOf(host, path);
    return { ...identity, ...together([members, events]), frozen: events.frozen };
  }
  const state = host.firstLine(`${path.replace(/^(sys\/fs\/cgroup)\/[^/]+/, '$1/freezer')}/freezer.state`);
  return { ...identity, ...members, frozen: state === 'FROZEN' || state === 'FREEZING' };
}

function taskCount(host: Host, path: string): number {
  return Number.parseInt(host.firstLine(`${path}/pids.current`) ?? '', 10);
}

/** The pids controller counts a whole subtree, so it reveals a child that the listing lacks. */
function hasUnlistedTasks(host: Host, path: string, children: readonly string[]): boolean {
  const total = taskCount(host, path);
  const listed = children.reduce((sum, name) => sum + taskCount(host, `${path}/${name}`), 0);
  // A total that moves belongs to a pod that is starting and ending processes, which its containers show.
  return total > listed && total === taskCount(host, path);
}

/** Reads a path from `findCgroups`. Processes that are in no container get an entry with no ID. */
export function readPodCgroup(host: Host, version: 1 | 2, path: string): ContainerCgroup[] {
  if (CONTAINER_ID.test(basename(path))) return [readContainer(host, version, path)];
  const names = host.folders(path);
  const containers = (names ?? []).map((name) => readContainer(host, version, `${path}/${name}`));
  const accounted = version === 1 || containers.some(({ populated }) => populated);
  const rest = together([
    ownMembers(host, version, path),
    ...(accounted ? [] : [eventsOf(host, path)]),
    ...(names && !hasUnlistedTasks(host, path, names) ? [] : [{ populated: undefined, pids: [] }]),
  ]);
  return rest.populated === false
    ? containers
    : [...containers, { ...rest, id: undefined, isMonitor: false, frozen: false }];
}

/** Version 1 hides the processes of other PID namespaces, so from inside one every other pod looks empty. */
function seesOtherPods(host: Host, pods: Cgroups['pods']): boolean {
  return [...pods.values()].flat().some((path) => {
    const { pids } = allMembers(host, 1, path);
    return pids.length > 0 && !pids.includes(process.pid);
  });
}

function findInVersion1(host: Host, controllers: readonly string[]): Cgroups {
  for (const controller of V1_CONTROLLERS.filter((name) => controllers.includes(name))) {
    const { pods, complete } = walk(host, `${ROOT}/${controller}`);
    if (pods.size === 0) continue;
    const visible = seesOtherPods(host, pods);
    if (!visible) host.gap('cgroups', "no pod's process is visible, as happens on cgroup v1 without hostPID");
    return { version: 1, pods, complete: complete && visible };
  }
  return { version: 1, pods: new Map(), complete: false };
}

export function findCgroups(host: Host): Cgroups {
  const top = host.names(ROOT) ?? [];
  const cgroups: Cgroups = top.includes('cgroup.controllers')
    ? { version: 2, ...walk(host, ROOT) }
    : findInVersion1(host, top);
  if (cgroups.pods.size === 0) host.gap('cgroups', `no pod's cgroup was found under /${ROOT}`);
  else if (!cgroups.complete) host.gap('cgroups', `a part of /${ROOT} could not be read`);
  return cgroups;
}
