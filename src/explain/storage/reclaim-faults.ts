// The cause and the repair for each way in which storage refuses to delete a disk.

import type { ReclaimFault } from '../../kube/storage/reclaim-faults.ts';
import { type Explanation, step } from '../explanation.ts';

type Stored = 'disk' | 'volume' | 'snapshot';
type Wording = (driver: string, stored: Stored, options: string) => readonly [cause: string, ...fixes: string[]];

const SECRET_OF: Readonly<Record<Stored, string>> = {
  disk: "the PV's annotations volume.kubernetes.io/provisioner-deletion-secret-name and -namespace",
  snapshot: "the content's annotations snapshot.storage.kubernetes.io/deletion-secret-name and -namespace",
  volume: 'its settings',
};

export function signInFix(driver: string): string {
  return (
    `Correct the user and the key in the Secret of ${driver}. If they are right, its session has expired: ` +
    'restart its controller pod, and upgrade it to a release that signs in again.'
  );
}

export function driverDownFix(driver: string): string {
  return (
    `Read the log of the driver's container in the controller pod of ${driver}, with --previous, and fix why it stops. ` +
    'If it crashes on this very call, upgrade the driver.'
  );
}

const MOUNTS = 'The driver mounts the share to delete from it';

// biome-ignore format: a table reads best with each cause above its fixes
const WORDINGS: Readonly<Record<ReclaimFault, Wording>> = {
  'mount-options': (driver, stored, options) => [
    `${MOUNTS}, but leaves out mount options that the ${options ? `PV has (${options})` : 'server needs'}.`,
    `Upgrade ${driver} to a release that mounts with ${options || "the StorageClass's options"} when it deletes. ` +
      'Some drivers need those as mountOptions in a Secret, which ' +
      `${stored === 'disk' ? 'the StorageClass names as its provisioner Secret' : `${SECRET_OF[stored]} name`}.`,
    "If the mount still fails, check that the server admits the node of the driver's controller pod."],
  'mount-unprivileged': (driver) => [
    `${MOUNTS}, but its container may not mount.`,
    `Run the driver's container in the controller of ${driver} as privileged, or upgrade its chart.`],
  'mount-denied': (driver) => [
    `${MOUNTS}, and the server refuses that mount.`,
    `In the server's export or file system policy, let the controller of ${driver} mount and write as root: ` +
      'its own role, and the address of its node. Access for the application is not enough.',
    `If that is already allowed, upgrade ${driver}.`],
  'mount-no-share': (driver) => [
    `${MOUNTS}, but the server no longer has that share.`,
    'Export the share again under the same path. Or, once you have seen that its data is gone, ' +
      `delete this object, and remove its finalizer if it stays. If the path in the error is wrong, upgrade ${driver}.`],
  'mount-unreachable': (driver) => [
    `${MOUNTS}, but cannot reach the server.`,
    `Bring the server back, or fix the DNS, firewall or NetworkPolicy between it and the controller pod of ${driver}. ` +
      'If that pod lacks hostNetwork, the server sees another client than a node.'],
  'call-runs': (driver) => [
    "An earlier call for this disk has not returned, and holds the driver's lock.",
    'Let a large delete finish, and check that the storage system answers. ' +
      `If it does, and nothing changes, restart the controller pod of ${driver}. If this recurs, upgrade it.`],
  'driver-down': (driver) => ['The driver does not answer its sidecar, so it has probably crashed.', driverDownFix(driver)],
  'stale-attachment': (driver) => [
    'The provisioner counts a VolumeAttachment for the PV, but none was found.',
    `Check that the PV has no VolumeAttachment. If it has none, restart the controller pod of ${driver}, ` +
      'whose cache is stale. If this recurs, upgrade its csi-provisioner.'],
  'dead-mount': (driver) => [
    'The file system that the driver deletes from is broken or read-only.',
    `Check that the server is healthy, and exports it for writing. Then restart the pod of ${driver}, so that it mounts again. ` +
      'If this recurs, upgrade it.'],
  'no-helper': (driver) => [
    "The provisioner starts a pod on the volume's node to delete the data, and that pod does not finish.",
    "Watch that pod at the next try, and fix what stops it: its image, a taint, Pod Security, or the files' owner. " +
      `If it only needs longer, raise the provisioner's timeout. Otherwise upgrade ${driver}.`],
  'foreign-id': (driver) => [
    "The driver cannot read this object's handle, so a person or another version of the driver probably wrote it.",
    `If ${driver} created it, upgrade it to a release that reads the old handles. ` +
      'Otherwise set the policy to Retain, and delete the data yourself if you do not need it.'],
  'no-secret': (_, stored) => [
    'The driver is called without credentials, because this object names no Secret for its deletion.',
    `Set ${SECRET_OF[stored]} to the driver's Secret, and name that Secret in the class too. ` +
      'If a backup tool or an old sidecar created this object without them, upgrade that.'],
  'lost-secret': (driver, stored) => [
    'The sidecar cannot read the Secret that it needs for the delete.',
    `Create that Secret again, or point ${SECRET_OF[stored]} at another with the same credentials. ` +
      `If it exists, let the sidecar get it. If it is gone for good, a newer sidecar for ${driver} may go on without it.`],
  'sign-in': (driver) => ["The storage system refuses the driver's sign-in.", signInFix(driver)],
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
    'The provider refuses because of the state of the disk. Most often, it is still attached to a machine, or has a snapshot.',
    'At your storage provider, find the machine that has the disk attached, and detach it once nothing there uses it. ' +
      'If none has, look for a VolumeSnapshot or another snapshot of the disk, and delete that only if you do not need it. If its status shows an operation, let that end, or reset one that is stuck.',
    `If it was attached, upgrade ${driver}: it reported a detach that did not happen.`],
  staged: (driver) => [
    'The driver still records the volume as mounted on a node, but no pod can use it now. ' +
      'A force delete, or a node plugin that was down, skips the unmount, and nothing repeats it.',
    "Check that the volume's node no longer has it mounted. Then clear the stale record of this one volume, " +
      `with the purge or cleanup command of ${driver}. If it has none, upgrade it.`],
  dependents: (driver, stored) => [
    `The ${stored} still has ${stored === 'snapshot' ? 'volumes that were restored from it' : 'snapshots or clones'}, and the storage keeps it for them.`,
    'Find its snapshots and clones: VolumeSnapshots, PVCs, and those that only the storage system or a backup service has. ' +
      'Delete the ones that nobody needs, or make the clones independent. ' +
      `To keep them, use the policy Retain, or upgrade ${driver} if a newer release defers such a delete.`],
  grouped: (driver, stored) => [
    `The ${stored} is still in a group or a replication, and the storage keeps it for that.`,
    `Take this one ${stored} out of that group or replication, through the object that put it there, or else in the storage system. ` +
      `If ${driver} added it, upgrade that: it should have taken it out first.`],
  'lost-backend': (driver, stored) => [
    `The driver no longer finds the backend or the pool that has the ${stored}.`,
    `If that backend still exists, put it back in the settings of ${driver}, under its old name or ID. ` +
      `If it is gone for good, so is the ${stored}: upgrade the driver, or delete this object and remove its finalizer.`],
  'no-delete': (driver, stored) => [
    `The driver cannot delete a ${stored} at all.`,
    `Set the policy to Retain, and delete the ${stored} yourself if you do not need it. Or upgrade ${driver} to a release that can.`],
  slow: (driver) => [
    'The driver does not answer before its sidecar gives up.',
    `Check that ${driver} reaches the storage system, and that this is healthy. If a large delete needs longer, ` +
      "raise the sidecar's --timeout. If the driver hangs, restart its controller pod, or upgrade it."],
  exported: (driver) => [
    'The storage system still exports the volume, or maps it to a host.',
    "Once no client uses it, remove this volume's export or host mapping in the storage system. " +
      `If ${driver} added that entry, upgrade it: it should have removed the entry at the last detach.`],
  'held-open': (driver) => [
    'No pod can use the disk now, but something left behind still holds it open.',
    "On the storage server, find what holds this volume: its iSCSI or NVMe target or backstore, a client's mapping, " +
      `or a mount. Once nothing reads or writes through it, remove only that. If ${driver} left it there, upgrade the driver.`],
  'files-denied': (driver) => [
    "The provisioner may not delete the volume's files.",
    `Let ${driver} delete them: make the folder in the error writable, run it as their owner, or on NFS exempt its node from root squashing.`,
    "Or, if you do not need the data, delete the PV's folder on the server yourself."],
  'files-open': (driver) => [
    "A client still has files open in the volume's folder, or writes new ones.",
    `Find the machine that still mounts the folder, and stop the process or unmount it there. If none does, upgrade ${driver}.`],
  full: () => [
    'The storage is full or over its quota, and even a delete needs some room.',
    'Add capacity, or raise the quota or the full limit of the storage, until the PV is gone.'],
};

/** `options` are those of the PV that the driver's own mount lacks. */
export function explainReclaimFault(
  fault: ReclaimFault,
  driver: string,
  stored: Stored,
  options: readonly string[] = [],
): Required<Pick<Explanation, 'summary' | 'steps'>> {
  const [summary, ...fixes] = WORDINGS[fault](driver, stored, options.join(', '));
  return { summary, steps: fixes.map((fix) => step('repair', fix)) };
}
