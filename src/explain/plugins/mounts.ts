// A storage driver that fails to mount or unmount a volume.

import type { RootError } from '../../diagnosis/errors.ts';
import { isFixable, restartedUnder } from '../../diagnosis/plugins.ts';
import { isTimeout, type MountFault, mountFaultIn } from '../../evidence/plugins/faults.ts';
import type { PluginFacts } from '../../evidence/plugins/node-plugin.ts';
import type { Placement } from '../../evidence/pods/placement.ts';
import { fullName, nameOf, type Pod } from '../../kube/kinds.ts';
import { listNames, truncate } from '../../util/text.ts';
import { errorSteps } from '../errors.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { evidenceAbout } from '../phrases.ts';
import { explainPlacement, uncordonStep } from '../workloads/placement.ts';
import { describePlugin, registerSteps, restartPluginStep } from './plugin.ts';

const MOUNT_FIXES: Readonly<Record<Exclude<MountFault, 'unregistered'>, string>> = {
  'dead-daemon':
    "The mount's FUSE daemon has died, as it does when the driver's pod restarts. " +
    'On the node, detach the dead mount that the error names with "umount -l". The kubelet then retries.',
  'dead-server':
    'Bring the storage behind the volume back. If it is gone for good, detach the mount that the error names ' +
    'with "umount -f -l" on the node. Unwritten data is lost.',
  'call-hangs':
    "An earlier call for this volume still hangs, and blocks every retry. Fix the node's connection to the storage.",
  busy: 'On the node, find the process or the other mount that still uses the path in the error, and stop it.',
  'not-mounted':
    'The path is no longer mounted, as after a reboot, and the driver takes that for a failure. Upgrade the driver. ' +
    'To free the pod now, mount an empty tmpfs on that path on the node, so that the next unmount succeeds.',
  'not-empty':
    'On the node, check that the folder in the error is no longer a mount point. Only then move its files elsewhere.',
  'other-node':
    'Find the node that still has the volume open. Stop its use there, or power that node off and add the ' +
    'out-of-service taint. Do not break the lock while that node may still write.',
  damaged:
    'The file system is damaged. Stop every pod that uses the volume, and take a snapshot of the disk. ' +
    'Then repair it with fsck or xfs_repair while it is not mounted.',
  'other-mounts':
    'On the node, unmount the other paths that the error lists, once no pod uses them. ' +
    "If they repeat the kubelet's folder, remove the bind mount or the hostPath that copies its mounts.",
  claimed:
    'Something on the node holds the device, usually multipathd. Check with "lsblk". ' +
    "If so, exclude the driver's devices in /etc/multipath.conf, and restart multipathd.",
  'no-client':
    'Install or start the mount helper or kernel module that the error names, such as the NFS client, on the node.',
  'wrong-type':
    'Read "dmesg" on the node for the reason. Correct the fsType or the mount options of the PV. ' +
    'An XFS clone needs the option nouuid. Do not format the disk.',
  'no-export': 'On the NFS server, restore the exported folder, and allow this node to mount it.',
  'no-server':
    "Bring the volume's file server back at the address in the PV, or open the network path from the node to it.",
  'no-device':
    'The node does not see the disk. Check at the provider that it is attached to this machine. ' +
    'If it is not, scale the workload to zero until the VolumeAttachment is gone, and then up again.',
  'not-staged':
    'The kubelet counts the volume as mounted on the node, but that mount is gone. ' +
    "Restart the kubelet, or stop all the node's " +
    'pods that use the volume and start them again.',
  'state-file':
    "The volume's vol_data.json is missing or damaged. On the node, check that nothing is mounted in its folder. " +
    'Only then move that folder away, and restart the kubelet.',
  ownership:
    "The kubelet changes the owner of every file for the pod's fsGroup. Set fsGroupChangePolicy to OnRootMismatch, " +
    'or remove fsGroup if the storage does not allow that change.',
};

/** An unmount should succeed in spite of these. */
function fixOfBrokenMount(text: string): string | undefined {
  if (/stale (NFS )?file handle/i.test(text))
    return 'The mount has gone stale, and does not recover. On the node, detach the path in the error with "umount -l".';
  if (/stat \S{1,400} permission denied/.test(text))
    return (
      'The file server no longer lets this node in. Restore its export rule or its credentials, ' +
      'or unmount the path in the error on the node.'
    );
  const fault = mountFaultIn(text);
  const isBroken = fault === 'dead-daemon' || fault === 'dead-server' || fault === 'busy' || fault === 'not-empty';
  return isBroken ? MOUNT_FIXES[fault] : undefined;
}

/** A file of the driver's own, in a folder that is kept in memory. */
const LOST_STATE = /\b(open|stat|remove) (\/var)?\/run\/(?!secrets\/)\S{1,400}(?<!\.sock): no such file/;

const HANGS = "The driver's call does not return. Fix the node's connection to the storage, or the storage itself.";

const POD_VOLUME_PATH = /(?<![\w./-])(\/[\w./-]{1,200}?)\/pods\/[\w-]{1,60}\/volumes\//;

/** The kubelet's root folder, if it is not the default, and the plugin finds nothing in it and does not mount it. */
function missedKubeletFolder({ pod }: PluginFacts, { text }: RootError): string | undefined {
  const root = POD_VOLUME_PATH.exec(text)?.[1];
  const findsNothing = mountFaultIn(text) === 'not-mounted' || /no such file|does not exist/i.test(text);
  if (!pod || !root || root === '/var/lib/kubelet' || !findsNothing) return undefined;
  const folders = pod.spec?.volumes?.flatMap(({ hostPath }) => hostPath?.path?.replace(/\/$/, '') || []) ?? [];
  return folders.some((folder) => `${root}/pods/`.startsWith(`${folder}/`)) ? undefined : root;
}

type Unmount = Required<Pick<Explanation, 'summary' | 'steps'>>;

/** A mount that a container makes outside a Bidirectional hostPath ends with that container. */
function explainLostMount({ name, pod }: PluginFacts, { text }: RootError, user: Pod): Unmount | undefined {
  if (!pod || mountFaultIn(text) !== 'not-mounted' || POD_VOLUME_PATH.test(text) || !restartedUnder(pod, user))
    return undefined;
  const fix =
    "Give the driver's node pod a hostPath mount with Bidirectional propagation for the folder where it keeps its " +
    'own mounts, or upgrade the operator or chart that defines that pod. A restart alone does not help, ' +
    "and the node's other volumes of this driver then fail in the same way.";
  const free =
    'To free this pod, mount an empty tmpfs on the path that the driver fails to unmount, as it sees that path.';
  return {
    summary:
      `Driver ${name} fails to unmount a volume. Its pod ${fullName(pod)} restarted while this pod ran, ` +
      'and has probably lost a mount that it made before.',
    steps: [step('repair', fix), step('repair', free)],
  };
}

/** Undefined for an error that names nothing to fix. `plugin` is undefined for a volume that the kubelet mounts. */
export function mountFixSteps(plugin: PluginFacts | undefined, error: RootError): Step[] | undefined {
  const fault = mountFaultIn(error.text);
  if (fault === 'unregistered') return plugin && registerSteps(plugin);
  const restart = plugin?.pod
    ? [restartPluginStep(plugin, plugin.pod, 'If the error stays, restart the node plugin')]
    : [];
  if (fault) return [step('repair', MOUNT_FIXES[fault]), ...(fault === 'call-hangs' ? restart : [])];
  if (isFixable(error)) return errorSteps(error, plugin ? describePlugin(plugin) : 'the kubelet');
  return isTimeout(error.text) ? [step('repair', HANGS), ...restart] : undefined;
}

/** A driver retries by itself, so an error that names nothing to fix and that stays is the driver's own bug. */
export function unmountSteps(plugin: PluginFacts, error: RootError): Step[] {
  const folder = missedKubeletFolder(plugin, error);
  if (folder)
    return [
      step('repair', `Set the kubelet folder in the chart or the DaemonSet of driver ${plugin.name} to ${folder}.`),
      step(
        'repair',
        "If the volume was never mounted for the pod, its data is on the node's own disk, at the path above. " +
          'Check that the path is not a mount point, and move those files to a safe place. Do not delete them.',
      ),
    ];
  if (LOST_STATE.test(error.text))
    return [
      step(
        'repair',
        `Upgrade driver ${plugin.name} to a release that can unmount without the file in the error. ` +
          'A reboot empties that folder, so no retry or restart brings the file back.',
      ),
    ];
  const fix = fixOfBrokenMount(error.text);
  if (fix) return [step('repair', `${fix} Then upgrade the driver: it should handle that itself.`)];
  const upgrade = `Upgrade driver ${plugin.name} to a release that fixes the error above, or roll it back.`;
  return mountFixSteps(plugin, error) ?? [step('repair', `${upgrade} Retries hit the same error.`)];
}

export function explainUnmount(plugin: PluginFacts, error: RootError, user: Pod): Unmount {
  const folder = missedKubeletFolder(plugin, error);
  const reason = folder ? ` It is probably installed with the wrong kubelet folder: it does not mount ${folder}.` : '';
  const where = plugin.pod ? `, in pod ${fullName(plugin.pod)}` : '';
  const summary = `Driver ${plugin.name} fails to unmount a volume${where}.${reason}`;
  return explainLostMount(plugin, error, user) ?? { summary, steps: unmountSteps(plugin, error) };
}

/** The clients of a storage system block on I/O once its servers are evicted, and a reboot would hang on them too. */
export function explainStorageDown(servers: readonly Placement[], nodeName: string): Explanation {
  const names = listNames(
    servers.map(({ pod }) => nameOf(pod)),
    6,
  );
  const [first] = servers;
  const isCordon = servers.some(({ cordoned }) => cordoned.includes(nodeName));
  const order = step(
    'repair',
    'When this pod is gone, drain again. Stop the pods that use the storage before the storage itself.',
  );
  const start = isCordon
    ? [uncordonStep([nodeName], 'Uncordon', ', so that the storage can run again')]
    : ((first && explainPlacement(first).steps) ?? []);
  return {
    summary:
      "The storage behind the pod's volume is probably down, so the pod waits for I/O. " +
      "The storage's own pods cannot be scheduled.",
    evidence: first
      ? [
          evidenceAbout(
            first.pod,
            `Pending in ${first.pod.metadata.namespace}: ${names}. ` +
              `The scheduler reports: ${truncate(first.message, 300)}`,
          ),
        ]
      : [],
    steps: [...start, order],
  };
}
