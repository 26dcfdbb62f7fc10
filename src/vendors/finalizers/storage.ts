// Storage systems and backups.
import type { Row } from './row.ts';

const CEPH_CLUSTER = { apiVersion: 'ceph.rook.io/v1', kind: 'CephCluster', resource: 'cephclusters', namespaced: true };
const ROOK_UNDO = 'Follow "Restoring CRDs After Deletion" in Rook\'s disaster recovery guide, which keeps the data.';
const KEEP_BACKUP =
  'On a Backup, BackupVolume or SystemBackup, the label longhorn.io/delete-custom-resource-only=true lets the ' +
  'deletion finish, and keeps the data in the backup target.';

export const STORAGE: readonly Row[] = [
  {
    name: /^ceph\.rook\.io\/disaster-protection$/,
    owner: 'Rook',
    runsAs: 'rook-ceph-operator',
    cost: 'loses what is needed to reach or rebuild the Ceph cluster',
    whileExists: CEPH_CLUSTER,
  },
  {
    name: /^ceph(blockpool|blockpoolradosnamespace|filesystemsubvolumegroup)\.ceph\.rook\.io$/,
    owner: 'Rook',
    runsAs: 'rook-ceph-operator',
    cost: 'skips the check for dependents, so volumes may lose their storage',
    undo: ROOK_UNDO,
    wayOut:
      'Rook waits while this holds images or subvolumes. Only if you want to destroy all of them, with their ' +
      'snapshots and the data of any PV on them, add the annotation rook.io/force-deletion="true".',
  },
  {
    name: /\.ceph\.rook\.io$/,
    owner: 'Rook',
    runsAs: 'rook-ceph-operator',
    cost: 'skips the check for dependents, so volumes may lose their storage',
    undo: ROOK_UNDO,
  },
  {
    name: /^longhorn\.io$/,
    owner: 'Longhorn',
    runsAs: 'longhorn-manager',
    cost: 'leaves engines and replica data on the nodes',
    hints: { credentials: KEEP_BACKUP, permission: KEEP_BACKUP, network: KEEP_BACKUP, protected: KEEP_BACKUP },
  },
  {
    name: /^trident\.netapp\.io$/,
    owner: 'Trident',
    runsAs: '',
    cost: "can lose Trident's record of a volume or backend that still exists",
    wayOut:
      'A TridentBackendConfig stays while its backend has volumes. List them with "tridentctl get volume", and ' +
      'move their data before you delete their PVCs.',
  },
  {
    name: /^operator\.libopenstorage\.org\/delete$/,
    owner: 'the Portworx operator',
    runsAs: 'portworx-operator',
    cost: 'can leave Portworx and its data on the nodes',
    wayOut:
      'To finish without the uninstall from the nodes, remove spec.deleteStrategy. Portworx and its data then stay ' +
      'on them. This does not stop or undo a wipe that has started.',
  },
  {
    name: /^noobaa\.io\/graceful_finalizer$/,
    owner: 'NooBaa',
    runsAs: 'noobaa-operator',
    cost: 'deletes the system while buckets use it, so their objects can no longer be read',
    wayOut:
      'NooBaa waits while ObjectBuckets use it. Copy their data out, then delete their ObjectBucketClaims. Only if ' +
      'you want to lose every bucket, set spec.cleanupPolicy.confirmation: yes-really-destroy-obc.',
  },
  {
    name: /^noobaa\.io\/finalizer$/,
    owner: 'NooBaa',
    runsAs: 'noobaa-operator',
    cost: 'leaves the store, class or account configured in NooBaa',
    hints: {
      'in-use':
        "A BackingStore stays while a bucket uses it, or while it is an account's default resource. Move those to " +
        'another store first.',
    },
  },
  {
    name: /^(lvm|zfs)\.openebs\.io\/finalizer$/,
    owner: "OpenEBS's node plugin",
    runsAs: '',
    cost: 'leaves the volume or snapshot, with its data, on the node',
    wayOut:
      "Only the plugin's pod on the node in spec.ownerNodeID removes this finalizer, so check that node and that " +
      'pod.',
  },
  {
    name: /^topolvm\.(io|cybozu\.com)\/logicalvolume$/,
    owner: "TopoLVM's node plugin",
    runsAs: '',
    cost: 'leaves the logical volume, with its data, on the node',
    wayOut: "The plugin's pod on the node in spec.nodeName deletes the volume, so check that node and that pod.",
  },
  {
    name: /^topolvm\.(io|cybozu\.com)\/node$/,
    owner: "TopoLVM's controller",
    runsAs: '',
    cost: "keeps the node's PVCs and LogicalVolumes, which the controller would delete",
  },
  {
    name: /^restores\.velero\.io\/external-resources-finalizer$/,
    owner: 'Velero',
    runsAs: '',
    cost: "leaves the restore's logs and results in object storage",
    wayOut:
      "Velero deletes a Restore's files from its backup's BackupStorageLocation, so that location must be " +
      'Available. The restored objects stay either way.',
  },
  {
    name: /^velero\.io\/(data-upload-download|pod-volume)-finalizer$/,
    owner: "Velero's node agent",
    runsAs: 'node-agent',
    cost: "can leave the transfer's temporary pod, PVC and snapshot behind",
    apart: true,
  },
  {
    name: /^volumereplicationgroups\.ramendr\./,
    owner: 'Ramen',
    runsAs: 'ramen',
    cost: 'leaves replicas, and records in the S3 stores',
    hints: {
      network:
        "If that S3 store was lost with its cluster, upgrade Ramen, and delete that cluster's DRCluster on the " +
        "hub. The store then leaves this object's s3Profiles.",
    },
  },
];
