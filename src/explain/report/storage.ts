import type { PodProcess } from '../../diagnosis/report/findings.ts';
import { isUnanswered } from '../../diagnosis/report/proof.ts';
import { isRemote, type StorageWait, storageWaitOf } from '../../diagnosis/report/storage.ts';
import { nameOf } from '../../kube/kinds.ts';
import type { ReportedMount } from '../../kube/nodes/node-report.ts';
import { containersOf } from '../../kube/pods/pod.ts';
import { listNames, quote } from '../../util/text.ts';
import { type Step, step } from '../explanation.ts';
import { forcedDrainCommand } from '../phrases.ts';
import { type DescribedFinding, killCommand, processName, type Scene, stepOn } from './scene.ts';

const STOPPED = "The pod's containers have stopped, but";

function isFuse({ type = '' }: ReportedMount): boolean {
  return /^fuse(\.|$)/.test(type);
}

function serverOf({ type = '', source = '' }: ReportedMount): string {
  return type.startsWith('nfs') ? `NFS server ${source.replace(/:\/.*/, '')}` : `${type} server ${source}`;
}

/** `path` is on the host, where a PVC's folder has the name of its PV, or in a container. */
function volumeAt({ pod, claims = [] }: Scene, path: string): string {
  if (!pod) return path;
  const inPod = path.split(`/pods/${pod.metadata.uid}`)[1] ?? '';
  const folder = /\/(?:volumes\/[^/]+|volume-subpaths)\/([^/]+)/.exec(inPod)?.[1];
  const mounted = containersOf(pod.spec)
    .flatMap(({ volumeMounts = [] }) => volumeMounts)
    .find(({ mountPath }) => mountPath?.replace(/(?<=.)\/$/, '') === path);
  const bound = claims.find(({ volume }) => volume.state === 'found' && nameOf(volume.value) === folder);
  const volume = pod.spec?.volumes?.find(({ name, persistentVolumeClaim }) =>
    bound ? persistentVolumeClaim?.claimName === bound.name : name === (mounted?.name ?? folder),
  );
  const name = volume?.name ?? folder;
  const claim = volume?.persistentVolumeClaim?.claimName;
  return name ? `volume ${name}${claim ? ` of PVC ${claim}` : ''}` : path;
}

/** Such as `volume data, on NFS server files, which is not answering`. */
function describeMount(scene: Scene, mount: ReportedMount): string {
  const { path = '', type = '', source } = mount;
  const name = volumeAt(scene, path);
  if (isRemote(mount)) return `${name}, on ${serverOf(mount)}${isUnanswered(mount) ? ', which is not answering' : ''}`;
  if (isFuse(mount)) return `${name}, a FUSE mount (${type})${mount.waiting ? ' whose daemon is not answering' : ''}`;
  return `${name} (${type}${source ? ` on ${source}` : ''})`;
}

/** A command on a mount's path works only in the mount namespace that has the mount. */
function inMountNamespace({ status }: Scene, command: string): string {
  if (!status.mountNamespace) return command;
  const { pid, kubens } = status.mountNamespace;
  return `${kubens ? 'kubensenter' : `nsenter --target ${Number(pid)} --mount`} ${command}`;
}

function restoreServer(mount: ReportedMount): Step {
  const action = isUnanswered(mount) ? `Bring ${serverOf(mount)} back` : `Find out why ${serverOf(mount)} is slow`;
  return step('repair', `${action}, or fix the network to it. The deletion then finishes.`);
}

function repairs(scene: Scene, { mount, frozen }: StorageWait, wchan: string | undefined): Step[] {
  const reboot = step(
    'repair',
    'If the storage cannot come back, only a reboot ends the process. Unwritten data is lost. ' +
      `First drain ${scene.node}`,
    forcedDrainCommand(scene.node),
  );
  if (mount && isRemote(mount)) return [restoreServer(mount), reboot];
  if (mount && isFuse(mount)) {
    const abort = `echo 1 > /sys/fs/fuse/connections/${Number(mount.device?.split(':')[1])}/abort`;
    const text = 'if that fails, abort the FUSE connection. Every pod that uses it loses its unwritten data';
    return [
      step('repair', "Fix the mount's FUSE daemon, which is often a CSI driver's pod. The deletion then finishes."),
      stepOn(scene, 'repair', text, abort),
    ];
  }
  const thaw = mount?.hostPath && inMountNamespace(scene, `fsfreeze --unfreeze ${quote(mount.hostPath)}`);
  const unfreeze = 'unfreeze the filesystem, once no snapshot or backup needs it frozen';
  if (frozen) return [stepOn(scene, 'repair', unfreeze, thaw)];
  return [
    stepOn(scene, 'inspect', 'look for errors from the disk', 'dmesg -T | tail -n 40'),
    ...(thaw && !wchan ? [stepOn(scene, 'repair', `if it is frozen, ${unfreeze}`, thaw)] : []),
    reboot,
  ];
}

export function describeBlocked(scene: Scene, blocked: PodProcess): DescribedFinding {
  const { process } = blocked;
  const { wchan, call } = process.blocked ?? {};
  const wait = storageWaitOf(blocked, scene.seen);
  const { mount = {}, frozen, guess } = wait;
  const state = process.killed ? 'was sent SIGKILL and cannot exit' : 'cannot receive a signal';
  const kernel = wchan ? ` (in the kernel, at ${wchan})` : '';
  const steps = repairs(scene, wait, wchan);
  const lead = `Process ${processName(process)} ${state}: it is`;
  if (!guess) {
    const target = `${describeMount(scene, mount)}${frozen ? ', whose filesystem is frozen' : ''}`;
    return { text: `${lead} ${call === 'write' ? 'writing to' : 'reading from'} ${target}${kernel}.`, steps };
  }
  const names = listNames(guess.suspects.map((one) => describeMount(scene, one)));
  const storage = guess.likely ? 'storage' : 'storage that is frozen or not answering';
  const which = names && `, ${guess.suspects.length > 1 ? 'one of' : 'most likely'} ${names}`;
  return { text: `${lead} waiting for ${frozen ? 'a frozen filesystem' : storage}${kernel}${which}.`, steps };
}

export function describeDeadServer(scene: Scene, mount: ReportedMount): DescribedFinding {
  const detach = 'if the server cannot come back, detach the mount. Unwritten data is lost';
  const unmount = inMountNamespace(scene, `umount -f -l ${quote(mount.path ?? '')}`);
  return {
    text: `${STOPPED} the kubelet cannot unmount ${describeMount(scene, mount)}. It is mounted at ${mount.path}.`,
    steps: [restoreServer(mount), stepOn(scene, 'repair', detach, unmount)],
  };
}

export function describeBusy(scene: Scene, mount: ReportedMount): DescribedFinding {
  const { holders = [], path } = mount;
  const uses = holders.map(
    (one) => `process ${processName(one)} has ${one.by === 'cwd' ? 'its working directory' : 'a file open'} there`,
  );
  const steps = holders.map((one) => {
    const whose = one.podUID ? `, of the pod with UID ${one.podUID},` : '';
    const isDaemon = scene.status.daemons?.some(({ pid }) => pid === one.pid);
    const text = `make process ${processName(one)}${whose} stop using the mount, or ${isDaemon ? 'restart' : 'end'} it`;
    return stepOn(scene, 'repair', text, isDaemon ? undefined : killCommand('TERM', one));
  });
  const busy = `${describeMount(scene, mount)} is busy and cannot be unmounted`;
  return { text: `${STOPPED} ${busy}: ${listNames(uses)}. It is mounted at ${path}.`, steps };
}

export function describeMounted(scene: Scene): DescribedFinding {
  const { uid = '', mounts = [] } = scene.seen;
  const unseen = scene.status.gaps?.some(({ code }) => code === 'ptrace');
  // fuser and lsof call stat(), which hangs on dead storage.
  const search = `find /proc/[0-9]*/cwd /proc/[0-9]*/fd -maxdepth 1 -lname ${quote(`*/${uid}/*`)} 2>/dev/null`;
  const log = scene.platform.kubeletLog?.(uid);
  const names = mounts.map((mount) => `${describeMount(scene, mount)}, at ${mount.path}`);
  const users = unseen ? 'A process may be keeping it busy.' : 'No process was found that uses it.';
  return {
    text: `${STOPPED} the kubelet has not unmounted ${listNames(names, 2)}. ${users}`,
    steps: [
      ...(unseen ? [stepOn(scene, 'inspect', 'as root, find the process that keeps it busy, and end it', search)] : []),
      stepOn(scene, 'inspect', "read why the unmount fails. For a CSI volume, read the driver's log too", log),
    ],
  };
}
