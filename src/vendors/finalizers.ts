// Known finalizers. Each name was read in its project's source. The diagnosis also works without a row.
import type { Sign } from '../kube/errors/signs.ts';
import type { KubeObject, ResourceType } from '../kube/kinds.ts';

export interface FinalizerRow {
  /** Who removes it. */
  readonly owner: string;
  /** Part of the name of the workload that runs it. `control-plane` and `cloud` are not seen as workloads. */
  readonly runsAs: string;
  /** Completes "Removing it ...". */
  readonly cost: string;
  /** A documented way to finish the deletion. */
  readonly wayOut?: string;
  /** One more way, which only the project's cluster-scoped kinds have. */
  readonly clusterScopedWayOut?: string;
  /** A documented way to get the object back, if it was deleted by mistake. */
  readonly undo?: string;
  /** Why its controller may keep it without a word, and what ends that. */
  readonly byDesign?: string;
  /** The part after the slash is a name that its controller logs in place of the object's. */
  readonly loggedAsSuffix?: boolean;
  /** What else helps with an error that has this sign. */
  readonly hints?: Partial<Record<Sign, string>>;
  /** A deployed object that has `mark` in an annotation is deleted only once this one has `annotation`, with a time. */
  readonly approval?: { readonly mark: string; readonly annotation: string };
  /** It stays, and must stay, while an object of this kind exists in the same namespace. */
  readonly whileExists?: ResourceType;
  /** On an object with this label, a cloud provider runs the controller outside the cluster. */
  readonly hosted?: { readonly label: string; readonly value: string; readonly service: string };
  /** Removing it by hand can destroy data, or start a second copy. */
  readonly never?: boolean;
  /** A separate controller removes it, so a healthy main operator proves nothing. */
  readonly apart?: boolean;
}

const LEAKS_BALANCER = 'leaks the cloud load balancer';
const LEAKS_CLOUD = 'leaks the cloud resource';

type Row = readonly [name: RegExp, owner: string, runsAs: string, cost: string, more?: Partial<FinalizerRow>];
const NEVER = { never: true };
const EKS_AUTO_MODE = { label: 'eks.amazonaws.com/compute-type', value: 'auto', service: 'EKS Auto Mode' };
const CEPH_CLUSTER = { apiVersion: 'ceph.rook.io/v1', kind: 'CephCluster', resource: 'cephclusters', namespaced: true };
const CROSSPLANE_WAYS_OUT = {
  wayOut: 'To keep the external resource and finish, set spec.managementPolicies to ["Observe"], with no Delete or *.',
  clusterScopedWayOut: 'On this kind, spec.deletionPolicy: Orphan does the same.',
};

const ARGO_CD = {
  approval: { mark: 'Delete=confirm', annotation: 'argocd.argoproj.io/deletion-approved' },
  hints: {
    network: 'If the destination cluster is gone for good, remove it from Argo CD. The deletion then finishes.',
  },
};
const SNAPSHOT_CONTENT = {
  hints: {
    'in-use':
      'A PVC that was restored from the snapshot may be a clone of it. Promote or flatten the clone at the provider.',
  },
};
const RAMEN = {
  hints: {
    network:
      "If that S3 store was lost with its cluster, upgrade Ramen, and delete that cluster's DRCluster on the hub. " +
      "The store then leaves this object's s3Profiles.",
  },
};
const ROOK = {
  undo: 'Follow "Restoring CRDs After Deletion" in Rook\'s disaster recovery guide, which keeps the data.',
};
const KUEUE = { hints: { 'in-use': "To evict a queue's workloads instead, set its spec.stopPolicy to HoldAndDrain." } };

const KUEUE_POD = {
  byDesign:
    'Kueue keeps a pod of a group until the group finishes, or the pod is replaced. ' +
    "Only if you want to end every pod of the group, delete the group's Workload.",
};

function retainAnnotation(annotation: string, cloud: string): Row[4] {
  return { wayOut: `To keep the ${cloud} resource and finish, add the annotation ${annotation}.` };
}

// biome-ignore format: a table reads best with one row to a line
const ROWS: readonly Row[] = [
  [/^foregroundDeletion$/, 'the garbage collector', 'control-plane',
    'switches to a background deletion, so the object is deleted before its dependents'],
  [/^orphan$/, 'the garbage collector', 'control-plane', 'deletes the dependents that were meant to stay', NEVER],
  [/^kubernetes\.io\/pvc-protection$/, 'the PVC protection controller', 'control-plane',
    'can destroy a disk that is in use', NEVER],
  [/^kubernetes\.io\/pv-protection$/, 'the PV protection controller', 'control-plane',
    'deletes a PV that a PVC still uses', NEVER],
  [/^kubernetes\.io\/vac-protection$/, 'the VolumeAttributesClass protection controller', 'control-plane',
    'deletes a class that PVCs and PVs still use', NEVER],
  [/^networking\.k8s\.io\/service-cidr-finalizer$/, 'the ServiceCIDR controller', 'control-plane',
    'leaves Services with IP addresses outside every range', NEVER],
  [/^kubernetes\.io\/pv-controller$/, 'the PV controller', 'control-plane', 'leaks the disk'],
  [/^batch\.kubernetes\.io\/job-tracking$/, 'the Job controller', 'control-plane',
    'may make the Job miscount this pod'],
  [/^resource\.kubernetes\.io\/delete-protection$/, 'the ResourceClaim controller', 'control-plane',
    'lets another pod get a device that is in use', NEVER],
  [/^customresourcecleanup\./, 'the API server', 'control-plane', 'leaves unreachable custom resources in etcd', NEVER],
  [/^service\.kubernetes\.io\/load-balancer-cleanup$/, 'the cloud controller manager', 'cloud', LEAKS_BALANCER],
  [/^(networking\.gke\.io|gke\.networking\.io)\//, "GKE's ingress controller", 'cloud',
    'leaks parts of the cloud load balancer'],
  [/^external-attacher\//, "the CSI driver's attacher", 'csi-attacher',
    'marks the disk as detached, although it may still be attached'],
  [/^external-provisioner\./, "the CSI driver's provisioner", 'csi-provisioner', 'leaks the disk'],
  [/^snapshot\..*as-source-protection$/, 'the snapshot controller', 'snapshot-controller',
    'deletes the source of a snapshot or restore in progress'],
  [/^snapshot\..*\/volumesnapshotcontent-/, "the CSI driver's snapshotter", 'csi-snapshotter',
    'leaks the stored snapshot', SNAPSHOT_CONTENT],
  [/^snapshot\.storage\./, 'the snapshot controller', 'snapshot-controller', 'leaves its VolumeSnapshotContent behind'],
  [/^group\.ingress\.k8s\.aws\//, 'the AWS load balancer controller', 'load-balancer-controller',
    `${LEAKS_BALANCER} and its security groups`, { loggedAsSuffix: true }],
  [/^(service|ingress|elbv2)\.k8s\.aws\//, 'the AWS load balancer controller', 'load-balancer-controller',
    `${LEAKS_BALANCER} and its security groups`],
  [/^karpenter\.sh\/termination$/, 'Karpenter', 'karpenter',
    'skips the drain and the termination, so the machine may keep running', { hosted: EKS_AUTO_MODE }],
  [/^aws\w+\.infrastructure\.cluster\.x-k8s\.io$/, "Cluster API's AWS provider", 'capa-controller', LEAKS_CLOUD],
  [/^kubeadm\.controlplane\.cluster\./, "Cluster API's control plane provider", 'kubeadm-control-plane',
    'deletes control plane machines in any order'],
  [/^((cluster|machine)\.)?cluster\.x-k8s\.io/, 'Cluster API', 'capi-controller',
    'skips the drain, and leaks machines'],
  [/^(resources|p\w+-delete)-finalizer\.argocd\./, 'Argo CD', 'application-controller',
    'leaves the deployed resources running, unmanaged', ARGO_CD],
  [/^finalizers\.fluxcd\.io$/, 'Flux', '', 'leaves the applied resources in the cluster'],
  [/^finalizer\.managedresource\.crossplane\.io$/, "the kind's Crossplane provider", '',
    'leaks the external resource', CROSSPLANE_WAYS_OUT],
  [/^in-use\.crossplane\.io$/, 'Crossplane', '', 'breaks the resources that use this one'],
  [/\.services\.k8s\.aws\//, 'the ACK controller', '',
    LEAKS_CLOUD, retainAnnotation('services.k8s.aws/deletion-policy: retain', 'AWS')],
  [/^cnrm\.cloud\.google\.com\/finalizer$/, 'Config Connector', 'cnrm-controller',
    LEAKS_CLOUD, retainAnnotation('cnrm.cloud.google.com/deletion-policy: abandon', 'cloud')],
  [/^cnrm\..*\/deletion-defender$/, 'Config Connector', 'deletiondefender', 'can let the cloud resource be destroyed'],
  [/^serviceoperator\.azure\.com\//, 'Azure Service Operator', 'azureserviceoperator',
    LEAKS_CLOUD, retainAnnotation('serviceoperator.azure.com/reconcile-policy: detach-on-delete', 'Azure')],
  [/acme\.cert-manager\.io/, 'cert-manager', 'cert-manager', "may leave the challenge's DNS record"],
  [/^finalizer\.keda\.sh$/, 'KEDA', 'keda-operator', "skips restoring the target's replica count"],
  [/^pushsecret\.externalsecrets\.io\//, 'External Secrets', 'external-secrets',
    'leaves the pushed secret at the provider'],
  [/^strimzi\.io\/topic-operator$/, "Strimzi's topic operator", 'entity-operator',
    'leaves the topic in Kafka', { apart: true }],
  [/^percona\.com\/delete-.*(pvc|ssl|backups?|pitr-chunks)$/, "Percona's operator", '',
    'keeps the PVCs, certificates or backups that the operator would destroy'],
  [/^ceph\.rook\.io\/disaster-protection$/, 'Rook', 'rook-ceph-operator',
    'loses what is needed to reach or rebuild the Ceph cluster', { whileExists: CEPH_CLUSTER }],
  [/\.ceph\.rook\.io$/, 'Rook', 'rook-ceph-operator',
    'skips the check for dependents, so volumes may lose their storage', ROOK],
  [/^volumereplicationgroups\.ramendr\./, 'Ramen', 'ramen', 'leaves replicas, and records in the S3 stores', RAMEN],
  [/^longhorn\.io$/, 'Longhorn', 'longhorn-manager', 'leaves engines and replica data on the nodes'],
  [/^kueue\.x-k8s\.io\/managed$/, 'Kueue', 'kueue', 'may make Kueue miscount its quota', KUEUE_POD],
  [/^kueue\.x-k8s\.io\//, 'Kueue', 'kueue', 'may make Kueue miscount its quota', KUEUE],
  [/^chains\.tekton\.dev/, 'Tekton Chains', 'tekton-chains', 'may leave the run unsigned'],
  [/foregroundDeleteVirtualMachine$/, 'KubeVirt', 'virt-controller',
    'can let a second guest start while this one runs'],
  [/^tigera\.io\/cni-protector$/, 'the Tigera operator', 'tigera-operator',
    'removes RBAC that the network plugin needs to stop pods'],
  [/^wrangler\.cattle\.io\/managed-etcd/, 'the k3s or RKE2 server', 'cloud', 'leaves a dead etcd member'],
  [/controller\.cattle\.io\//, 'Rancher', 'rancher', "skips Rancher's cleanup"],
];

export function finalizerRowOf(finalizer: string): FinalizerRow | undefined {
  const row = ROWS.find(([name]) => name.test(finalizer));
  if (!row) return undefined;
  const [, owner, runsAs, cost, more] = row;
  return { owner, runsAs, cost, ...more };
}

export function runsInControllerManager(finalizer: string): boolean {
  return finalizerRowOf(finalizer)?.runsAs === 'control-plane' && !finalizer.startsWith('customresourcecleanup.');
}

/** Who is meant to remove a finalizer. */
export function ownerOfFinalizer(finalizer: string): string {
  return (
    finalizerRowOf(finalizer)?.owner ??
    (/\..*\//.test(finalizer) ? `the controller of ${finalizer.split('/')[0]}` : 'the controller that added it')
  );
}

/** Completes "Removing it ...". */
export function costOfRemoving(finalizer: string): string {
  return finalizerRowOf(finalizer)?.cost ?? 'skips the cleanup, so resources outside the cluster may be left behind';
}

/** The finalizers that Kubernetes and the cloud provider do not remove. */
export function foreignFinalizersOf({ metadata: { finalizers = [] } }: KubeObject): string[] {
  return finalizers.filter((name) => !['control-plane', 'cloud'].includes(finalizerRowOf(name)?.runsAs ?? ''));
}
