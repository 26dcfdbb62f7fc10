// The cause and the repair for each way in which storage refuses to delete a disk.

import type { Volume } from '../../kube/kinds.ts';
import { droppedOptions, type ReclaimFault, reclaimFaultIn } from '../../kube/storage/reclaim-faults.ts';
import { type Explanation, step } from '../explanation.ts';

type Wording = (driver: string, options: string) => readonly [cause: string, ...fixes: string[]];

const MOUNTS = 'The provisioner mounts the share to delete its folder';

// biome-ignore format: a table reads best with each cause above its fixes
const WORDINGS: Readonly<Record<ReclaimFault, Wording>> = {
  'mount-options': (driver, options) => [
    `${MOUNTS}, but leaves out mount options that the PV has (${options}).`,
    `Upgrade ${driver} to a release that mounts with ${options} when it deletes. ` +
      "Some drivers take those options from mountOptions in the StorageClass's provisioner Secret.",
    "If the mount still fails, check that the server admits the node of the driver's controller pod."],
  'mount-unprivileged': (driver) => [
    `${MOUNTS}, but its container may not mount.`,
    `Run the driver's container in the controller of ${driver} as privileged, or upgrade its chart.`],
  'mount-denied': (driver) => [
    `${MOUNTS}, and the server refuses that mount.`,
    `In the server's export or file system policy, let the controller of ${driver} mount and write as root: ` +
      'its own role, and the address of its node. Access for the application is not enough.',
    `If that is already allowed, upgrade ${driver}.`],
  'mount-no-share': () => [
    `${MOUNTS}, but the server no longer has that share.`,
    'Export the share again under the same path. Or, once you have seen that its data is gone, ' +
      "delete the PV, and remove the provisioner's finalizer if it stays."],
  'mount-unreachable': (driver) => [
    `${MOUNTS}, but cannot reach the server.`,
    `Bring the server back, or fix the DNS, firewall or NetworkPolicy between it and the controller pod of ${driver}. ` +
      'If that pod lacks hostNetwork, the server sees another client than a node.'],
  'call-runs': (driver) => [
    "An earlier call for this disk has not returned, and holds the driver's lock.",
    'Let a large delete finish, and check that the storage system answers. ' +
      `If it does, and nothing changes, restart the controller pod of ${driver}.`],
  'foreign-id': (driver) => [
    "The driver cannot read the PV's volume handle, so a person or another version of the driver probably wrote it.",
    `If ${driver} created the PV, upgrade it to a release that reads the old handles. ` +
      'Otherwise set the PV to Retain, and delete the disk yourself if you do not need its data.'],
  'cross-device': (driver) => [
    'The storage cannot move the folder to its trash or archive, across a quota or into another file system.',
    'Look for a quota on a parent of the folder, such as a CephFS subvolume group, and lift it until the PV is gone. ' +
      'If there is none, put both paths of the error on one file system.',
    `Upgrade the storage system or ${driver}, so that it does not happen again.`],
  firewall: (driver) => [
    "The storage's network rules refuse the provisioner's address.",
    `Admit the address of the controller of ${driver} in those rules.`],
  'data-plane': (driver) => [
    "This error comes from the storage account's firewall, which refuses the provisioner. It is rarely a missing role.",
    `Have ${driver} delete through the provider's management API, which those rules do not cover: ` +
      'turn off any data plane option in the StorageClass, or else upgrade the driver.',
    "Or admit the network of the driver's controller in the storage's firewall."],
  'disk-state': (driver) => [
    'The provider refuses because of the state of the disk. Most often, it is still attached to a machine.',
    'At your storage provider, find the machine that has the disk attached, and detach it once nothing there uses it. ' +
      'If none has, look there for a snapshot of the disk, or for an operation that has not ended.',
    `If it was attached, upgrade ${driver}: it reported a detach that did not happen.`],
  staged: (driver) => [
    'The driver still records the volume as mounted on a node, but no pod can use it now. ' +
      'A force delete, or a node plugin that was down, skips the unmount, and nothing repeats it.',
    "Check that the volume's node no longer has it mounted. Then clear the stale record of this one volume, " +
      `with the purge or cleanup command of ${driver}. If it has none, upgrade it.`],
  dependents: () => [
    'The disk still has snapshots or clones, and the storage keeps it for them.',
    'Find its VolumeSnapshots and cloned PVCs, and the snapshots that exist only in the storage system. ' +
      'Delete those that nobody needs, or make the clones independent. Otherwise set the PV to Retain.'],
  exported: (driver) => [
    'The storage system still exports the volume, or maps it to a host.',
    "Once no client uses it, remove this volume's export or host mapping in the storage system. " +
      'The provisioner then deletes the volume.',
    `If ${driver} added that entry, upgrade it: it should have removed the entry at the last detach.`],
  'held-open': () => [
    'No pod can use the disk now, but something left behind still holds it open.',
    "On the storage server, find what holds this volume: its iSCSI or NVMe target or backstore, a client's mapping, " +
      'or a mount. Once nothing reads or writes through it, remove only that. The provisioner then deletes the disk.'],
  'files-denied': (driver) => [
    "The provisioner may not delete the volume's files.",
    `Let ${driver} delete them: run it as their owner, or exempt its node from root squashing on the server.`,
    "Or, if you do not need the data, delete the PV's folder on the server yourself."],
  'files-open': () => [
    "A client still has files open in the volume's folder, or writes new ones.",
    'Find the machine that still mounts the folder, and stop the process or unmount it there.'],
  full: () => [
    'The storage is full or over its quota, and even a delete needs some room.',
    'Add capacity, or raise the quota or the full limit of the storage, until the PV is gone.'],
};

/** Undefined for an error that means nothing particular to storage. */
export function explainReclaimFault(text: string, volume: Volume, driver = 'the provisioner'): Explanation | undefined {
  const fault = reclaimFaultIn(text, volume);
  if (!fault) return undefined;
  const [summary, ...fixes] = WORDINGS[fault](driver, droppedOptions(text, volume).join(', '));
  return { summary, steps: fixes.map((fix) => step('repair', fix)) };
}
