// The objects that `restore` never creates, because Kubernetes makes them and a copy would do harm or be stale.
import { controllerOf, isKind, type KubeObject, kindKey } from '../../kube/kinds.ts';

const RECORDS = ['Event', 'PodMetrics.metrics.k8s.io'];
const MANAGED_ENDPOINTS = /^endpoints?(slice(mirroring)?)?-controller/;

function isManagedEndpoints({ metadata: { labels = {} } }: KubeObject): boolean {
  const manager = labels['endpointslice.kubernetes.io/managed-by'] ?? labels['endpoints.kubernetes.io/managed-by'];
  return MANAGED_ENDPOINTS.test(manager ?? '');
}

/** Why the object is not restored, or undefined if it is. */
export function whyNotRestored(object: KubeObject): string | undefined {
  const key = kindKey(object);
  if (RECORDS.includes(key)) return 'it is only a record';
  if (key === 'Node') return 'a kubelet registers its own Node';
  if (key === 'VolumeAttachment') return 'Kubernetes attaches a disk when a pod needs it';
  if (isManagedEndpoints(object)) return 'Kubernetes makes it from its Service';
  // Its controller would make one too, and two copies would run.
  const runsPods = isKind(object, 'Pod') || key === 'ReplicaSet';
  return runsPods && controllerOf(object) ? 'its controller makes a new one' : undefined;
}
