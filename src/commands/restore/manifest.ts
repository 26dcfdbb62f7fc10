// What is sent to create a saved object: all of it, except what the API server and the control plane assign.
import { kindKey, type OwnerReference } from '../../kube/kinds.ts';
import type { WholeObject } from '../../kube/schema/whole-object.ts';
import { isRecord } from '../../util/prune.ts';

type Fields = Readonly<Record<string, unknown>>;

/** The API server adds these when an object is deleted. */
const DELETION_FINALIZERS = ['foregroundDeletion', 'orphan', 'customresourcecleanup.apiextensions.k8s.io'];
const JOB_UID_LABELS = ['controller-uid', 'batch.kubernetes.io/controller-uid'];
export const BIND_COMPLETED = 'pv.kubernetes.io/bind-completed';

/** Kubernetes computes the status of these. A saved one could falsely show ready pods or allowed evictions. */
const COMPUTED_STATUS = new Set([
  'APIService',
  'CustomResourceDefinition',
  'DaemonSet',
  'Deployment',
  'HorizontalPodAutoscaler',
  'Namespace',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'Pod',
  'PodDisruptionBudget',
  'ReplicaSet',
  'ReplicationController',
  'ResourceClaim',
  'ResourceQuota.',
  'StatefulSet',
]);

function without<T>(fields: Readonly<Record<string, T>> | undefined, keys: readonly string[]): Record<string, T> {
  return Object.fromEntries(Object.entries(fields ?? {}).filter(([key]) => !keys.includes(key)));
}

export function fieldsIn(value: unknown): Fields {
  return isRecord(value) ? value : {};
}

export function recordsIn(value: unknown): Fields[] {
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

export function isFinishedJob(object: WholeObject): boolean {
  const ends = ({ type, status }: Fields): boolean => (type === 'Complete' || type === 'Failed') && status === 'True';
  return kindKey(object) === 'Job' && recordsIn(object.status?.conditions).some(ends);
}

function isEmpty(value: unknown): boolean {
  return value === undefined || (isRecord(value) && Object.values(value).every(isEmpty));
}

/** Whether the saved status is to be written back. A Job that had not finished starts again. */
export function keepsStatus(saved: WholeObject): boolean {
  if (kindKey(saved) === 'Job') return isFinishedJob(saved);
  if (kindKey(saved) === 'Service') return !isEmpty(saved.status);
  return saved.status !== undefined && !COMPUTED_STATUS.has(kindKey(saved));
}

function withoutAnnotations(object: WholeObject, keys: readonly string[]): WholeObject {
  return { ...object, metadata: { ...object.metadata, annotations: without(object.metadata.annotations, keys) } };
}

/** Its selector has its UID. A finished Job is suspended until it has its status, so that it does not run again. */
function forJob(job: WholeObject): WholeObject {
  const spec = isFinishedJob(job) ? { ...job.spec, suspend: true } : (job.spec ?? {});
  if (job.spec?.manualSelector === true) return { ...job, spec };
  const template = fieldsIn(job.spec?.template);
  const metadata = fieldsIn(template.metadata);
  const labels = without(fieldsIn(metadata.labels), JOB_UID_LABELS);
  return {
    ...job,
    metadata: { ...job.metadata, labels: without(job.metadata.labels, JOB_UID_LABELS) },
    spec: { ...without(spec, ['selector']), template: { ...template, metadata: { ...metadata, labels } } },
  };
}

/** With its old PVC's UID, the PV would be Released at once, and under Delete its disk would be destroyed. */
function forVolume(volume: WholeObject): WholeObject {
  const { claimRef } = volume.spec ?? {};
  if (!isRecord(claimRef)) return volume;
  return { ...volume, spec: { ...volume.spec, claimRef: without(claimRef, ['uid', 'resourceVersion']) } };
}

/** Kubernetes deletes a token Secret that has the UID of another ServiceAccount, and fills in one that has none. */
function forSecret(secret: WholeObject): WholeObject {
  if (secret.type !== 'kubernetes.io/service-account-token') return secret;
  return {
    ...withoutAnnotations(secret, ['kubernetes.io/service-account.uid']),
    data: without(secret.data, ['token']),
  };
}

const BY_KIND: Readonly<Record<string, (object: WholeObject) => WholeObject>> = {
  Job: forJob,
  PersistentVolume: forVolume,
  // With this annotation, Kubernetes marks the PVC as Lost and never binds it.
  PersistentVolumeClaim: (claim) => withoutAnnotations(claim, [BIND_COMPLETED]),
  Pod: (pod) => ({ ...pod, spec: without(pod.spec, ['ephemeralContainers']) }),
  'Secret.': forSecret,
};

export function manifestOf(saved: WholeObject, ownerReferences: readonly OwnerReference[]): WholeObject {
  const { uid: _uid, creationTimestamp: _created, generation: _generation, deletionTimestamp, ...own } = saved.metadata;
  const finalizers = own.finalizers?.filter((each) => !deletionTimestamp || !DELETION_FINALIZERS.includes(each));
  const object = { ...saved, metadata: { ...own, finalizers, ownerReferences } };
  return BY_KIND[kindKey(saved)]?.(object) ?? object;
}

/** For a PVC whose PV is gone, so that its StorageClass makes a new one. */
export function withoutVolume(claim: WholeObject): WholeObject {
  const stale = ['pv.kubernetes.io/bound-by-controller', 'volume.kubernetes.io/selected-node'];
  return { ...withoutAnnotations(claim, stale), spec: without(claim.spec, ['volumeName']) };
}

/**
 * The Service without the cluster IP or node ports that this error says are taken, and which of them that was.
 * Undefined for any other error.
 */
export function withoutTakenAddress(
  service: WholeObject,
  error: string,
): { readonly manifest: WholeObject; readonly lost: 'cluster IP' | 'node port' } | undefined {
  const { spec = {} } = service;
  if (kindKey(service) !== 'Service') return undefined;
  if (/failed to allocate IP/.test(error) && spec.clusterIP !== undefined)
    return { manifest: { ...service, spec: without(spec, ['clusterIP', 'clusterIPs']) }, lost: 'cluster IP' };
  const ports = recordsIn(spec.ports);
  const taken = Number(/(?:nodePort: Invalid value:|HealthCheck NodePort) (\d+)/.exec(error)?.[1]);
  const isHealthCheck = spec.healthCheckNodePort === taken;
  if (!isHealthCheck && !ports.some(({ nodePort }) => nodePort === taken)) return undefined;
  const freed = ports.map((port) => (port.nodePort === taken ? without(port, ['nodePort']) : port));
  const rest = without(spec, isHealthCheck ? ['healthCheckNodePort'] : []);
  return { manifest: { ...service, spec: { ...rest, ports: freed } }, lost: 'node port' };
}

/** Adds the saved fields that `current` lacks. It changes none that it has. */
export function filledIn(current: unknown, saved: unknown): unknown {
  if (!isRecord(current) || !isRecord(saved)) return current === undefined ? saved : current;
  const valueAt = (fields: Fields, key: string): unknown => (Object.hasOwn(fields, key) ? fields[key] : undefined);
  const keys = Object.keys({ ...saved, ...current });
  return Object.fromEntries(keys.map((key) => [key, filledIn(valueAt(current, key), valueAt(saved, key))]));
}
