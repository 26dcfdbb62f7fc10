// What a report says of storage: the volume that a process is blocked on, and the mounts that outlive a pod.
import { kubectl } from '../../kube/kubectl.ts';
import type { ReportedContainer, ReportedMount, ReportedProcess } from '../../kube/nodes/node-report.ts';
import { quote, some } from '../../util/text.ts';
import type { Step } from '../types.ts';
import { type Finding, killCommand, processName, type Scene, stepOn } from './finding.ts';

/** Where a write waits while its filesystem is frozen. */
const FROZEN = /^(percpu_rwsem_wait|__sb_start_write|percpu_down_read)/;
const REMOTE = /^(nfs4?|cifs|smb3|ceph|lustre|9p|virtiofs)$/;

function isFuse({ type = '' }: ReportedMount): boolean {
  return /^fuse(\.|$)/.test(type);
}

export function isSilent({ connection }: ReportedMount): boolean {
  return connection === 'none' || connection === 'unanswered';
}

function serverOf({ type = '', source = '' }: ReportedMount): string {
  return type.startsWith('nfs') ? `NFS server ${source.replace(/:\/.*/, '')}` : `${type} server ${source}`;
}

/** Such as `volume data, on NFS server files, which is not answering`. */
function describe(scene: Scene, mount: ReportedMount): string {
  const { path = '', type = '', source } = mount;
  const name = scene.volumeAt(path) ?? path;
  if (REMOTE.test(type)) return `${name}, on ${serverOf(mount)}${isSilent(mount) ? ', which is not answering' : ''}`;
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
  const verb = isSilent(mount) ? `Bring ${serverOf(mount)} back` : `See why ${serverOf(mount)} is slow`;
  return { code: 'repair', text: `${verb}, or mend the network to it. The pod then goes by itself.` };
}

function reboot({ node }: Scene): Step {
  return {
    code: 'repair',
    text: `If the storage is gone for good, only a reboot ends the process, and what it has not written is lost. First drain ${node}`,
    command: kubectl(undefined, 'drain', node, '--ignore-daemonsets', '--skip-wait-for-delete-timeout=60'),
  };
}

function repairs(scene: Scene, mount: ReportedMount | undefined, wchan: string | undefined): Step[] {
  const kernelLog = stepOn(scene, 'inspect', 'look for errors from the disk', 'dmesg -T | tail -n 40');
  if (mount && REMOTE.test(mount.type ?? '')) return [restoreServer(mount), reboot(scene)];
  if (mount && isFuse(mount)) {
    const abort = `echo 1 > /sys/fs/fuse/connections/${Number(mount.device?.split(':')[1])}/abort`;
    return [
      { code: 'repair', text: "Get the mount's FUSE daemon, often a CSI driver's pod, to answer. The pod then goes." },
      stepOn(scene, 'repair', 'or abort its connection, for every pod that uses it. Unwritten data is lost', abort),
    ];
  }
  const thaw = mount?.hostPath && inMountNamespace(scene, `fsfreeze --unfreeze ${quote(mount.hostPath)}`);
  const unlessBackup = 'thaw the filesystem, once no snapshot or backup needs it frozen. The pod then goes by itself';
  if (FROZEN.test(wchan ?? '')) return [stepOn(scene, 'repair', unlessBackup, thaw)];
  const mayBeFrozen = thaw && !wchan ? [stepOn(scene, 'repair', `if it is frozen, ${unlessBackup}`, thaw)] : [];
  return [kernelLog, ...mayBeFrozen, reboot(scene)];
}

type Block = Pick<Finding, 'text' | 'steps'>;

function inKernel(wchan: string | undefined): string {
  return wchan ? ` (in the kernel, at ${wchan})` : '';
}

/** Where the very mount is not known, the container's volumes are the suspects. */
function guessBlock(scene: Scene, wchan: string | undefined, mounts: readonly ReportedMount[]): Block {
  const frozen = FROZEN.test(wchan ?? '');
  const likely = mounts.filter((one) => (frozen ? !REMOTE.test(one.type ?? '') : isSilent(one) || one.waiting));
  const suspects = likely.length > 0 ? likely : mounts;
  const names = some(suspects.map((one) => describe(scene, one)));
  const unnamed = likely.length > 0 ? 'storage' : 'storage that is frozen or not answering';
  const which = names && `, ${suspects.length > 1 ? 'one of' : 'most likely'} ${names}`;
  const isClear = suspects.length === 1 || (!frozen && likely.length > 0);
  return {
    text: `is waiting for ${frozen ? 'a frozen filesystem' : unnamed}${inKernel(wchan)}${which}`,
    steps: repairs(scene, isClear ? suspects[0] : undefined, wchan),
  };
}

/** What a blocked process waits for, completing "it ...", and the repair. */
export function explainBlock(
  scene: Scene,
  { blocked = {} }: ReportedProcess,
  container: ReportedContainer | undefined,
): Block {
  const { wchan, call, mount } = blocked;
  // A process that blocks on its way out, in the flush of its last close, has already given up its own mounts.
  const ofPod = scene.pod.mounts?.filter(({ type = '' }) => !/^(tmpfs|ramfs|hugetlbfs)$/.test(type)) ?? [];
  if (!mount) return guessBlock(scene, wchan, container?.mounts?.length ? container.mounts : ofPod);
  const doing = call === 'write' ? 'writing to' : 'reading from';
  const frozen = FROZEN.test(wchan ?? '') ? ', whose filesystem is frozen' : '';
  return {
    text: `is ${doing} ${describe(scene, mount)}${frozen}${inKernel(wchan)}`,
    steps: repairs(scene, mount, wchan),
  };
}

function deadServer(scene: Scene, mount: ReportedMount): Finding {
  const lazily = 'if the server is gone for good, detach the mount. Data not yet written to it is lost';
  const unmount = inMountNamespace(scene, `umount -f -l ${quote(mount.path ?? '')}`);
  return {
    text: `Nothing of it runs, but the kubelet cannot unmount ${describe(scene, mount)}. It is mounted at ${mount.path}.`,
    steps: [restoreServer(mount), stepOn(scene, 'repair', lazily, unmount)],
    isFault: true,
  };
}

function busy(scene: Scene, mount: ReportedMount): Finding {
  const holders = mount.holders ?? [];
  const uses = holders.map(
    (one) => `process ${processName(one)} has ${one.by === 'cwd' ? 'its working directory' : 'a file open'} there`,
  );
  const steps = holders.map((one): Step => {
    const whose = one.podUID ? `, of the pod with UID ${one.podUID},` : '';
    const isDaemon = scene.status.daemons?.some(({ pid }) => pid === one.pid);
    const text = `have process ${processName(one)}${whose} let go, or ${isDaemon ? 'restart' : 'end'} it. The pod then goes by itself`;
    return stepOn(scene, 'repair', text, isDaemon ? undefined : killCommand('TERM', one));
  });
  return {
    text: `Nothing of it runs, but ${describe(scene, mount)} is busy and cannot be unmounted: ${some(uses)}. It is mounted at ${mount.path}.`,
    steps,
    isFault: true,
  };
}

function stillMounted(scene: Scene, mounts: readonly ReportedMount[]): Finding {
  const blind = scene.status.gaps?.some(({ code }) => code === 'ptrace');
  const uid = scene.pod.uid ?? '';
  // fuser and lsof call stat(), which hangs on dead storage.
  const search = `find /proc/[0-9]*/cwd /proc/[0-9]*/fd -maxdepth 1 -lname ${quote(`*/${uid}/*`)} 2>/dev/null`;
  const log = scene.platform.kubeletLog?.(uid);
  const list = some(
    mounts.map((mount) => `${describe(scene, mount)}, at ${mount.path}`),
    2,
  );
  return {
    text: `Nothing of it runs, but the kubelet has not unmounted ${list}. ${blind ? 'A process may be keeping it busy.' : 'No process was found to hold it.'}`,
    steps: [
      ...(blind ? [stepOn(scene, 'inspect', 'as root, find the process that keeps it busy, and end it', search)] : []),
      stepOn(scene, 'inspect', "read why the unmount fails. For a CSI volume, read the driver's log too", log),
    ],
    isFault: false,
  };
}

/** For a pod whose containers have ended, and whose volumes the kubelet should have unmounted. */
export function mountFindings(scene: Scene): Finding[] {
  const mounts = scene.pod.mounts ?? [];
  const held = mounts.filter(({ holders }) => holders?.length);
  // Before version 4, NFS closes a connection that is idle.
  const dead = mounts.filter((one) => isSilent(one) && (one.type === 'nfs4' || !held.includes(one)));
  const found = [...dead.map((one) => deadServer(scene, one)), ...held.map((one) => busy(scene, one))];
  return found.length > 0 || mounts.length === 0 ? found.slice(0, 3) : [stillMounted(scene, mounts)];
}
