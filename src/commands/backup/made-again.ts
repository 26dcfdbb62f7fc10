// The objects that `restore` never creates, because Kubernetes makes them and a copy would do harm or be stale.
import { controllerOf, isKind, type KubeObject, kindKey, nameOf } from '../../kube/kinds.ts';

const RECORDS = ['Event', 'PodMetrics.metrics.k8s.io'];
const MANAGED_ENDPOINTS = /^endpoints?(slice(mirroring)?)?-controller/;

function isManagedEndpoints({ metadata: { labels = {} } }: KubeObject): boolean {
  const manager = labels['endpointslice.kubernetes.io/managed-by'] ?? labels['endpoints.kubernetes.io/managed-by'];
  return MANAGED_ENDPOINTS.test(manager ?? '');
}

/** A generic ephemeral volume's PVC is named POD-VOLUME. A StatefulSet's is named TEMPLATE-POD. */
function belongsToPod(object: KubeObject): boolean {
  const owner = controllerOf(object);
  if (owner?.kind !== 'Pod') return false;
  const isEphemeral = isKind(object, 'PersistentVolumeClaim') && nameOf(object).startsWith(`${owner.name}-`);
  return isEphemeral || isKind(object, 'ResourceClaim');
}

export function whyNotRestored(object: KubeObject): string | undefined {
  const key = kindKey(object);
  if (RECORDS.includes(key)) return 'it is only a record';
  if (key === 'Node') return 'a kubelet registers its own Node';
  if (key === 'VolumeAttachment') return 'Kubernetes attaches a disk when a pod needs it';
  if (isManagedEndpoints(object)) return 'Kubernetes creates it from its Service';
  if (key === 'ConfigMap.' && nameOf(object) === 'kube-root-ca.crt') return 'Kubernetes creates it in every namespace';
  if (belongsToPod(object)) return 'Kubernetes creates a new one for its pod';
  // Its controller would make one too, and two copies would run.
  const runsPods = isKind(object, 'Pod') || key === 'ReplicaSet';
  return runsPods && controllerOf(object) ? 'its controller creates a new one' : undefined;
}
