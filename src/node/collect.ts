// Puts a report together. Every read here is synchronous and may hang, so it runs only in the child of collector.ts.
import { isAlive, type ReportedPod, type ReportStatus } from '../kube/nodes/node-report.ts';
import { type Cgroups, findCgroups, readPodCgroup } from './cgroups.ts';
import { describeContainer } from './containers.ts';
import { type Host, label } from './host.ts';
import { HostMounts, isStorage, type Mount } from './mounts.ts';
import { daemonsAmong, findOutsiders, onePidOfEachPod, readAllProcesses } from './outsiders.ts';
import { describeProcess, taskOf } from './processes.ts';

const MAX_PODS = 1000;
const MAX_CONTAINERS = 32;
const MAX_MOUNTS = 16;

/** Pods by UID. With neither list, every pod is read. */
export interface Selection {
  readonly only?: readonly string[] | undefined;
  readonly except?: readonly string[] | undefined;
}

function selector({ only, except }: Selection): (uid: string) => boolean {
  const [wanted, unwanted] = [only && new Set(only), new Set(except)];
  return (uid) => (wanted?.has(uid) ?? true) && !unwanted.has(uid);
}

/** The kubelet names a pod's log folder NAMESPACE_NAME_UID, and keeps it while a container runs. */
function namesByUid(host: Host): Map<string, Pick<ReportedPod, 'namespace' | 'name'>> {
  const folders = (host.names('var/log/pods') ?? []).map((folder) => folder.split('_'));
  return new Map(
    folders.map(([namespace = '', name = '', uid = '']) => [uid, { namespace: label(namespace), name: label(name) }]),
  );
}

function readPod(host: Host, mounts: HostMounts, cgroups: Cgroups, uid: string): ReportedPod {
  const paths = cgroups.pods.get(uid) ?? [];
  const all = paths.flatMap((path) => readPodCgroup(host, cgroups.version, path));
  if (all.some(({ populated }) => populated === undefined))
    host.gap('cgroups', `a cgroup of the pod with UID ${uid} could not be read`);
  // The empty cgroups of failed sandboxes linger, in any number.
  const open = all.filter(({ populated }) => populated !== false);
  const kept = [...open, ...all.filter(({ populated }) => populated === false)].slice(0, MAX_CONTAINERS);
  return {
    uid,
    cgroup: paths[0] && label(`/${paths[0]}`),
    complete:
      cgroups.complete && paths.length > 0 && open.length <= MAX_CONTAINERS && open.every(({ populated }) => populated),
    containers: kept.map((cgroup) => describeContainer(host, mounts, cgroup)),
  };
}

function volumesOf(host: Host, mounts: HostMounts, uid = ''): Mount[] {
  const all = mounts.volumes.get(uid) ?? [];
  if (all.length > MAX_MOUNTS) host.gap('limit', `only ${MAX_MOUNTS} of a pod's ${all.length} mounts are listed`);
  return [...all.filter(isStorage), ...all.filter((mount) => !isStorage(mount))].slice(0, MAX_MOUNTS);
}

export function collect(host: Host, selection: Selection): ReportStatus {
  const bootID = host.firstLine('proc/sys/kernel/random/boot_id');
  const uptime = Number.parseFloat(host.firstLine('proc/uptime') ?? '');
  const [cgroups, stats, isSelected] = [findCgroups(host), readAllProcesses(host), selector(selection)];
  const daemons = daemonsAmong(host, stats);
  const daemonPids = daemons.map(({ pid }) => pid);
  const mounts = new HostMounts(host, daemonPids, () => onePidOfEachPod(host, stats));
  const uids = [...new Set([...cgroups.pods.keys(), ...mounts.volumes.keys()])].filter(isSelected);
  if (uids.length > MAX_PODS) host.gap('limit', `only ${MAX_PODS} of ${uids.length} pods were read`);
  const pods = uids.slice(0, MAX_PODS).map((uid) => readPod(host, mounts, cgroups, uid));

  // The kubelet unmounts only once the containers have ended, so until then no process can block it.
  const leftMounted = pods.filter((pod) => !isAlive(pod)).flatMap(({ uid }) => volumesOf(host, mounts, uid));
  const { strays, holders, kubeletMissing } = findOutsiders(host, mounts, stats, leftMounted);
  const escaped = [...strays.keys()]
    .filter((uid) => isSelected(uid) && !uids.includes(uid))
    .map((uid) => ({ uid, complete: false }));
  const names = namesByUid(host);
  const whole = [...pods, ...escaped].map((pod) => ({
    ...pod,
    strays: strays.get(pod.uid ?? '')?.map((stat) => describeProcess(host, mounts, stat)),
    mounts: volumesOf(host, mounts, pod.uid).map((mount) => ({
      ...mounts.describe(mount),
      holders: holders.get(mount),
    })),
    ...names.get(pod.uid ?? ''),
  }));
  return {
    bootID: bootID && label(bootID, 36),
    uptimeSeconds: Number.isFinite(uptime) ? Math.floor(uptime) : undefined,
    cgroupVersion: cgroups.version,
    gaps: [...host.gaps].map(([code, detail]) => ({ code, detail })),
    daemons: daemons.map(taskOf),
    kubeletMissing: kubeletMissing || undefined,
    mountNamespace: mounts.namespace,
    pods: whole,
  };
}
