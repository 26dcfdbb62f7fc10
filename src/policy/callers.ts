import type { User } from '../kube/admission/request.ts';

const KUBE_SYSTEM_ACCOUNT = 'system:serviceaccount:kube-system:';
export const KUBELET = 'system:node:';

/**
 * The controller manager's accounts that write what we guard. They are listed by name because other things live in
 * kube-system too, such as Argo CD's hub account. Denying one of these would wedge the cluster.
 */
const CONTROLLERS = [
  'attachdetach-controller',
  'cloud-controller-manager',
  'cloud-node-controller',
  'cloud-provider',
  'cronjob-controller',
  'daemon-set-controller',
  'deployment-controller',
  'device-taint-eviction-controller',
  'disruption-controller',
  'ephemeral-volume-controller',
  'expand-controller',
  'generic-garbage-collector',
  'horizontal-pod-autoscaler',
  'job-controller',
  'namespace-controller',
  'node-controller',
  'persistent-volume-binder',
  'pod-garbage-collector',
  'pv-protection-controller',
  'pvc-protection-controller',
  'replicaset-controller',
  'replication-controller',
  'resource-claim-controller',
  'route-controller',
  'service-controller',
  'statefulset-controller',
  'storage-version-migrator-controller',
  'ttl-after-finished-controller',
  'ttl-controller',
];

export const CONTROL_PLANE: ReadonlySet<string> = new Set([
  'k3s-cloud-controller-manager',
  'rke2-cloud-controller-manager',
  'system:apiserver',
  'system:cloud-controller-manager',
  'system:kube-controller-manager',
  'system:kube-scheduler',
  ...CONTROLLERS.map((name) => KUBE_SYSTEM_ACCOUNT + name),
]);

export function isControlPlane({ username }: User): boolean {
  return CONTROL_PLANE.has(username) || username.startsWith(KUBELET);
}

/** Service accounts, and the users of EKS, AKS, GKE, k3s and RKE2. `system:admin` is a person on k3s and OpenShift. */
export const BUILT_IN_AUTOMATION: readonly string[] = [
  'system:serviceaccount:*',
  'eks:*',
  'aksService',
  'hcpService',
  'cluster-autoscaler',
  'system:addon-manager',
  'system:cluster-autoscaler',
  'system:gcp-controller-manager',
  'system:gke-*',
  'system:k3s-controller',
  'system:k3s-supervisor',
  'system:maintenance-controller',
  'system:rke2-controller',
  'system:rke2-supervisor',
  'system:vpa-*',
  '*@container-engine-robot.iam.gserviceaccount.com',
];
