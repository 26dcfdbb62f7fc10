// The finalizers of Kubernetes itself, and of its CSI sidecars.
import type { Row } from './row.ts';

export const KUBERNETES: readonly Row[] = [
  {
    name: /^foregroundDeletion$/,
    owner: 'the garbage collector',
    runsAs: 'control-plane',
    cost: 'switches to a background deletion, so the object is deleted before its dependents',
  },
  {
    name: /^orphan$/,
    owner: 'the garbage collector',
    runsAs: 'control-plane',
    cost: 'deletes the dependents that were meant to stay',
    never: true,
  },
  {
    name: /^kubernetes\.io\/pvc-protection$/,
    owner: 'the PVC protection controller',
    runsAs: 'control-plane',
    cost: 'can destroy a disk that is in use',
    never: true,
  },
  {
    name: /^kubernetes\.io\/pv-protection$/,
    owner: 'the PV protection controller',
    runsAs: 'control-plane',
    cost: 'deletes a PV that a PVC still uses',
    never: true,
  },
  {
    name: /^kubernetes\.io\/vac-protection$/,
    owner: 'the VolumeAttributesClass protection controller',
    runsAs: 'control-plane',
    cost: 'deletes a class that PVCs and PVs still use',
    never: true,
  },
  {
    name: /^networking\.k8s\.io\/service-cidr-finalizer$/,
    owner: 'the ServiceCIDR controller',
    runsAs: 'control-plane',
    cost: 'leaves Services with IP addresses outside every range',
    never: true,
  },
  {
    name: /^kubernetes\.io\/pv-controller$/,
    owner: 'the PV controller',
    runsAs: 'control-plane',
    cost: 'leaks the disk',
  },
  {
    name: /^batch\.kubernetes\.io\/job-tracking$/,
    owner: 'the Job controller',
    runsAs: 'control-plane',
    cost: 'may make the Job miscount this pod',
  },
  {
    name: /^resource\.kubernetes\.io\/delete-protection$/,
    owner: 'the ResourceClaim controller',
    runsAs: 'control-plane',
    cost: 'lets another pod get a device that is in use',
    never: true,
  },
  {
    name: /^customresourcecleanup\./,
    owner: 'the API server',
    runsAs: 'control-plane',
    cost: 'leaves unreachable custom resources in etcd',
    never: true,
  },
  {
    name: /^service\.kubernetes\.io\/load-balancer-cleanup$/,
    owner: 'the cloud controller manager',
    runsAs: 'cloud',
    cost: 'leaks the cloud load balancer',
  },
  {
    name: /^external-attacher\//,
    owner: "the CSI driver's attacher",
    runsAs: 'csi-attacher',
    cost: 'marks the disk as detached, although it may still be attached',
  },
  {
    name: /^external-provisioner\./,
    owner: "the CSI driver's provisioner",
    runsAs: 'csi-provisioner',
    cost: 'leaks the disk',
  },
  {
    name: /^snapshot\..*as-source-protection$/,
    owner: 'the snapshot controller',
    runsAs: 'snapshot-controller',
    cost: 'deletes the source of a snapshot or restore in progress',
  },
  {
    name: /^snapshot\..*\/volumesnapshotcontent-/,
    owner: "the CSI driver's snapshotter",
    runsAs: 'csi-snapshotter',
    cost: 'leaks the stored snapshot',
    hints: {
      'in-use':
        'A PVC that was restored from the snapshot may be a clone of it. Promote or flatten the clone at the ' +
        'provider.',
    },
  },
  {
    name: /^snapshot\.storage\./,
    owner: 'the snapshot controller',
    runsAs: 'snapshot-controller',
    cost: 'leaves its VolumeSnapshotContent behind',
  },
];
