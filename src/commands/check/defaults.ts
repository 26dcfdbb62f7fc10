// What kubectl and the API server do to a manifest before a webhook sees it.
import { type KubeObject, type Pod, resourceTypeOf, type TypeRef, type Workload } from '../../kube/kinds.ts';
import { graceOf } from '../../kube/pods/pod.ts';
import { NAME_LABEL } from '../../kube/selector.ts';
import { LAST_APPLIED } from '../../rules/grace-period-missing.ts';

type Fields = Record<string, unknown>;

const HAVE_REPLICAS: readonly TypeRef[] = ['StatefulSet', 'Deployment', 'ReplicaSet', 'ReplicationController'];
const TAKE_TEMPLATE_LABELS: readonly TypeRef[] = ['Job', 'ReplicationController'];
const SET_BY_SERVER = ['uid', 'managedFields', 'deletionTimestamp', 'deletionGracePeriodSeconds'];

function hasNull(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return value === null;
  if (Array.isArray(value)) return value.some(hasNull);
  for (const key in value) if (hasNull((value as Fields)[key])) return true;
  return false;
}

/** A null is the same as an absent key. A value with no null in it is not copied. */
function withoutNulls(value: unknown): unknown {
  if (!hasNull(value)) return value;
  if (Array.isArray(value)) return value.filter((item) => item !== null).map(withoutNulls);
  const entries = Object.entries(value as Fields).filter(([, item]) => item !== null);
  return Object.fromEntries(entries.map(([key, item]) => [key, withoutNulls(item)]));
}

/** A copy to write to, since YAML anchors may have joined the section to others. */
function section(parent: Fields, key: string): Fields {
  parent[key] = { ...(parent[key] as Fields | undefined) };
  return parent[key] as Fields;
}

/**
 * A copy of a well-typed manifest, as it would be stored. A missing grace period stays missing: the rules read that
 * as 30, and only so can they tell that nobody chose it.
 */
export function withDefaults(kind: TypeRef, manifest: Fields, namespace: string): KubeObject {
  const fields = { ...(withoutNulls(manifest) as Fields) };
  const metadata = section(fields, 'metadata');
  const object = fields as unknown as Workload;
  metadata.namespace = resourceTypeOf(kind).namespaced ? metadata.namespace || namespace : undefined;
  if (HAVE_REPLICAS.includes(kind)) section(fields, 'spec').replicas ??= 1;
  if (kind === 'Pod' && graceOf((object as Pod).spec) < 0) section(fields, 'spec').terminationGracePeriodSeconds = 1;
  if (kind === 'Namespace') section(metadata, 'labels')[NAME_LABEL] = metadata.name;
  if (TAKE_TEMPLATE_LABELS.includes(kind) && Object.keys(metadata.labels ?? {}).length === 0)
    metadata.labels = object.spec?.template?.metadata?.labels;
  return object;
}

/** Without the fields that a create drops or rewrites, such as those in `kubectl get` output. */
export function asNew(object: KubeObject): KubeObject {
  const copy: Fields = { ...object };
  const metadata = section(copy, 'metadata');
  delete copy.status;
  for (const key of SET_BY_SERVER) delete metadata[key];
  if (metadata.annotations) delete section(metadata, 'annotations')[LAST_APPLIED];
  return { ...copy, metadata };
}
