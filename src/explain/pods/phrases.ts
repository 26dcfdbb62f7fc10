import { isSandboxed } from '../../diagnosis/pods/containers.ts';
import type { Situation } from '../../diagnosis/pods/situation.ts';
import { reportedErrorIn } from '../../evidence/objects/reported-errors.ts';
import { sourcesOf } from '../../evidence/storage/storage.ts';
import type { Occurrence } from '../../kube/event.ts';
import type { Volume } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { isVirtual } from '../../kube/nodes/platform.ts';
import { containersOf } from '../../kube/pods/pod.ts';
import {
  claimNamesOf,
  isNfs,
  networkTypeOf,
  nfsServerOf,
  usesSubPath,
  type VolumeSource,
} from '../../kube/storage/volumes.ts';
import { objectIn } from '../../kube/view.ts';
import { listNames, quote } from '../../util/text.ts';
import { type Evidence, type PlainStepCode, type Step, step } from '../explanation.ts';
import { errorEvidence, forcedDrainCommand, listPodsCommand } from '../phrases.ts';

/** A string is a fact about the pod itself. A falsy note is one that does not apply. */
export type Note = Evidence | Occurrence | string | false | undefined;

export function evidenceIn(notes: readonly Note[], situation: Situation): Evidence[] {
  return notes.flatMap((note) => {
    if (!note) return [];
    if (typeof note === 'string') return fromPod(situation, note);
    return 'source' in note ? note : errorEvidence(reportedErrorIn(note, situation.now));
  });
}

export function fromPod({ name }: Situation, text: string): Evidence {
  return { source: `Pod/${name}`, text };
}

export function fromNode({ nodeName }: Situation, text: string): Evidence {
  return { source: `Node/${nodeName}`, text };
}

/** Undefined if this kind of node has no such command. */
function onPlatform({ nodeName }: Situation, code: PlainStepCode, text: string, command?: string): Step | undefined {
  return command === undefined ? undefined : step(code, `On ${nodeName}, ${text}`, command);
}

/** For a command that needs a Linux shell. */
export function onNode(
  situation: Situation,
  text: string,
  command: string,
  code: PlainStepCode = 'inspect',
): Step | undefined {
  return situation.platform.shell ? onPlatform(situation, code, text, command) : undefined;
}

/** For a fix that matters even where the node has no shell for its command. `how` leads to that command. */
export function fixOnNode(situation: Situation, text: string, how: string, command: string): Step | undefined {
  const { platform, nodeName } = situation;
  if (platform.shell) return onNode(situation, `${text}. ${how}`, command, 'repair');
  const isLinux = platform.kubeletLog && !platform.isWindows;
  return isLinux ? step('repair', `From a privileged pod on ${nodeName}, ${text}.`) : undefined;
}

export function runtimeOf({ node }: Situation): string {
  return node?.object?.status?.nodeInfo?.containerRuntimeVersion?.replace('://', ' ') ?? 'the container runtime';
}

export function runtimeAndShimOf(situation: Situation): string {
  const handler = situation.pod.spec?.runtimeClassName;
  return `${runtimeOf(situation)}${handler ? ` and the ${handler} shim` : ''}`;
}

/** Without its shim, the runtime reports a pod as stopped even if a process of it still runs. */
export function killSandbox(situation: Situation): Step {
  const { pod, nodeName, platform } = situation;
  const [what, rest] = isSandboxed(pod)
    ? [
        `${pod.spec?.runtimeClassName} sandbox`,
        "the sandbox's own processes, such as a VM or gVisor's sentry and gofer",
      ]
    : ['shim', "the pod's remaining processes, such as pause"];
  const text =
    `The pod's ${what} probably hangs. On ${nodeName}, first look for a process of the pod in D state, and fix the ` +
    `storage that it waits for. If there is none, kill ${rest}. Kill its shim only once no process of the pod is left: ` +
    `the runtime then reports the pod as stopped. Then upgrade or roll back ${runtimeAndShimOf(situation)}.`;
  return platform.shell ? step('repair', `${text} To list blocked processes`, BLOCKED_PROCESSES) : step('repair', text);
}

/** `question` completes "to see ...". */
export function readKubeletLog(situation: Situation, question: string): Step {
  const command = situation.platform.kubeletLog?.(situation.pod.metadata.uid ?? situation.name);
  return (
    onPlatform(situation, 'inspect', `read the kubelet's log to see ${question}`, command) ??
    step('inspect', `Read the log of the provider of virtual node ${situation.nodeName}.`)
  );
}

export function listContainers(situation: Situation): Step | undefined {
  if (situation.nodeState === 'gone')
    return step('inspect', `Check that the machine ${situation.nodeName} is off or gone.`);
  const command = situation.platform.containers?.(situation.pod.metadata.uid ?? '');
  return onPlatform(situation, 'inspect', "check whether the pod's containers still run", command);
}

export const BLOCKED_PROCESSES = "ps -eo pid,stat,wchan:32,comm | awk '$2 ~ /^D/'";

export function findBlockedProcesses(situation: Situation): Step | undefined {
  const text = 'look for a process in D state. If there is one, fix the storage that it waits for. It cannot be killed';
  return onNode(situation, text, BLOCKED_PROCESSES);
}

/** The kubelet may hide its mounts from the host. With no kubelet process, this reads /proc/mounts. */
export function listMountsCommand({ pod, name }: Situation, folder = ''): string {
  return `grep -F ${quote(`${pod.metadata.uid ?? name}${folder}`)} "/proc/$(pidof -s kubelet)/mounts"`;
}

function isShare(source: VolumeSource): boolean {
  const hasManyWriters = (source as Volume['spec'])?.accessModes?.includes('ReadWriteMany') && networkTypeOf(source);
  const isFileSystem = source.cephfs || source.glusterfs || /cephfs|smb|^file\./.test(source.csi?.driver ?? '');
  return isNfs(source) || Boolean(hasManyWriters || isFileSystem);
}

const FUSE =
  /\b(gcs|blob|ceph)?fuse(rmount)?\d?\b|juicefs|s3fs|\bs3\b|goofys|geesefs|rclone|mountpoint|alluxio|seaweedfs|cvmfs|sshfs|oss(fs|plugin)|\bblob\./;

/** For a pod that uses or serves a FUSE mount. A request that the daemon has taken ignores SIGKILL. */
export function abortFuse(situation: Situation): Step | undefined {
  const { pod, claims, name } = situation;
  const isPrivileged = containersOf(pod.spec).some(({ securityContext }) => securityContext?.privileged);
  const names = [
    ...sourcesOf(pod, claims).map(({ csi, hostPath }) => csi?.driver ?? hostPath?.path),
    ...(isPrivileged ? [name, ...containersOf(pod.spec).map((each) => each.name)] : []),
  ];
  if (!FUSE.test(names.join(' '))) return undefined;
  const text =
    "if the daemon of the pod's FUSE mount hangs or is gone, write 1 to /sys/fs/fuse/connections/N/abort. " +
    "N is that mount's minor device number in /proc/self/mountinfo. All its users lose the mount, and unwritten data. " +
    'Then upgrade its driver';
  return fixOnNode(situation, text, 'To list the waiting connections', 'grep -v ^0 /sys/fs/fuse/connections/*/waiting');
}

function describeVolume(name: string, source: VolumeSource = {}): string {
  const server = nfsServerOf(source);
  const detail = server ? `NFS server ${server}` : (source.csi?.driver ?? networkTypeOf(source));
  return detail ? `${name} (${detail})` : name;
}

/** The volumes that an unmount or a process can wait for. */
export function describeVolumes({ pod, claims }: Situation): string | undefined {
  const volumes = [
    ...claims.map(({ name, volume }) => describeVolume(`PVC ${name}`, objectIn(volume)?.spec)),
    ...(pod.spec?.volumes ?? []).filter(networkTypeOf).map((each) => describeVolume(`volume ${each.name}`, each)),
    ...(usesSubPath(pod.spec) ? ['a subPath mount'] : []),
  ];
  return volumes.length > 0 ? `It uses ${listNames(volumes)}.` : undefined;
}

export const STALE_SUBPATH =
  'A usual cause is a subPath mount that went stale when its folder was deleted on the file server.';

/** For a subPath on a network share. The kubelet unmounts those itself, before it calls any driver. */
export function unmountSubPath(situation: Situation): Step | undefined {
  const { pod, claims } = situation;
  const mounts = containersOf(pod.spec).flatMap(({ volumeMounts = [] }) => volumeMounts);
  const volumes = pod.spec?.volumes?.filter(({ name }) =>
    mounts.some((mount) => mount.name === name && (mount.subPath || mount.subPathExpr)),
  );
  const part = { ...pod, spec: { volumes } };
  const used = claims.filter(({ name }) => claimNamesOf(part).includes(name));
  if (!sourcesOf(part, used).some(isShare)) return undefined;
  const text =
    `once no container of the pod runs, unmount its subPath mounts with "umount". Do not delete their folders: ` +
    "that deletes the share's files. A newer kubelet handles more stale mounts itself";
  return fixOnNode(situation, text, 'To list the mounts', listMountsCommand(situation, '/volume-subpaths/'));
}

/** The likeliest thing for a process that does not die to be waiting for, if the pod has one. */
export function checkSharedStorage(situation: Situation): Step | undefined {
  const { pod, claims, node, nodeName, missingDrivers } = situation;
  const missing = missingDrivers.find(({ type }) => type === 'CSI');
  if (missing)
    return step(
      'repair',
      `Get the node plugin of ${missing.name} running on ${nodeName} again. Its mounts may hang without it.`,
    );
  const sources = sourcesOf(pod, claims);
  const server = sources.map(nfsServerOf).find(Boolean);
  const shared = sources.find(isShare);
  const fuse = server ? undefined : abortFuse(situation);
  if (fuse || !shared) return fuse;
  const name = server
    ? `NFS server ${server}`
    : `the server of the pod's ${shared.csi?.driver ?? networkTypeOf(shared)} volume`;
  const evicted = node?.object?.spec?.unschedulable ? ` If the drain evicted it, uncordon ${nodeName}.` : '';
  return step(
    'repair',
    `Check that ${name} answers from ${nodeName}, and bring it back if not. ` +
      `A process that waits for it may not die.${evicted} If it is gone for good, "umount -f" its mount on the node.`,
  );
}

/** For a mount point that the runtime finds busy. `holders` are the likely workloads. */
export function freeMount(situation: Situation, holders = "any agent that mounts the host's root"): Step | undefined {
  const text =
    `stop the process that still has the path in the error mounted. Set mountPropagation: HostToContainer on the ` +
    `hostPath mounts of ${holders}, so that it keeps no such copy. On a 3.10 kernel, ` +
    'set the sysctl fs.may_detach_mounts=1 first';
  const path = situation.kill?.message.includes('netns') ? '/netns/cni-' : 'PATH_IN_THE_ERROR';
  return fixOnNode(situation, text, 'To list such processes', `grep -l ${path} /proc/[0-9]*/mountinfo | head`);
}

export function restartKubelet(situation: Situation): Step | undefined {
  const text = 'if the pod is still there, restart the kubelet to retry the cleanup. Containers keep running';
  return onPlatform(situation, 'repair', text, situation.platform.restartKubelet);
}

export function upgradeKubelet({ node, nodeName }: Situation, reason: string): Step {
  const version = node?.object?.status?.nodeInfo?.kubeletVersion;
  return step('repair', `${reason}, so upgrade the kubelet on ${nodeName}${version ? ` from ${version}` : ''}.`);
}

/** `then` is what keeps the mount from being left again. */
export function unmountLeftovers(situation: Situation, then: string): Step | undefined {
  const text =
    'once no container of the pod runs, "umount" what it has left, deepest path first. If that hangs, restore the storage, ' +
    `or add -l if it is gone for good. Never delete the folders: that deletes the volume's files. ${then}`;
  return fixOnNode(situation, text, 'To list the mounts', listMountsCommand(situation));
}

export function restartRuntime(situation: Situation, isNeeded = false): Step | undefined {
  const isDocker = situation.node?.object?.status?.nodeInfo?.containerRuntimeVersion?.startsWith('docker');
  const cost = isDocker ? '. This stops every container on the node, unless live-restore is on' : '';
  const text = `${isNeeded ? 'restart the container runtime' : 'if the container runtime hangs, restart it'}${cost}`;
  return onPlatform(situation, 'repair', text, situation.platform.restartRuntime);
}

export function drainAndReboot({ nodeName, node }: Situation): Step | undefined {
  if (node?.object && isVirtual(node.object)) return undefined;
  const text = `As a last resort, drain ${nodeName} without waiting for this pod. Then reboot the node`;
  return step('repair', text, forcedDrainCommand(nodeName));
}

export function listNodePods({ nodeName }: Situation, text: string): Step {
  return step('repair', text, listPodsCommand(nodeName));
}

export function restartLogCollector(situation: Situation): Step {
  return listNodePods(
    situation,
    `Restart the log collector on ${situation.nodeName}, such as Fluent Bit or Fluentd, by deleting its pod. ` +
      'If that frees this pod, upgrade the collector. To find its pod',
  );
}

export function checkProvider(name: string): Step {
  return step(
    'repair',
    "Look for the pod's real copy: an instance, or a pod in another cluster. If that still runs, stop it there. " +
      `If it is gone, ${name} has not copied its last status back, so restart it, and upgrade it.`,
  );
}

export function checkNode({ nodeName }: Situation, state: string): Step {
  return step('inspect', `Check that Node ${nodeName} is ${state}`, kubectl(undefined, 'get', 'node', nodeName));
}

export function checkPodGc(within: string): Step {
  return step(
    'inspect',
    `Kubernetes removes such pods within ${within}. ` +
      'If this pod stays, check that kube-controller-manager runs. If it logs that it cannot patch or mark the pod, ' +
      'upgrade the control plane. Its renewTime must be recent',
    kubectl('kube-system', 'get', 'lease', 'kube-controller-manager', '-o', 'yaml'),
  );
}
