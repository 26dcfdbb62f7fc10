// The workloads, PDBs and autoscalers among the manifests, as a rule lists them.

import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { ObjectIndex } from '../../cluster/views/object-index.ts';
import {
  controllerOf,
  groupOf,
  identityOf,
  type Kind,
  type KubeObject,
  kindKey,
  nameOf,
  readObject,
  type Workload,
} from '../../kube/kinds.ts';
import type { WorkloadTable } from '../../kube/pods/workload-table.ts';
import type { Question } from '../../kube/view.ts';
import { groupBy } from '../../util/collections.ts';
import { valueAt } from '../../util/prune.ts';
import type { Inputs } from './inputs.ts';

/** KEDA's ScaledObject makes an autoscaler, and a workload such as a Rollout makes ReplicaSets. */
export function standInsFor(
  value: Record<string, unknown>,
  defaultNamespace: string,
  workloads: WorkloadTable,
): KubeObject[] {
  const { apiVersion, kind } = value;
  const at = (path: string): unknown => valueAt(value, path);
  const [name, namespace] = [String(at('metadata.name')), String(at('metadata.namespace') ?? defaultNamespace)];
  if (kind === 'ScaledObject' && groupOf(String(apiVersion)) === 'keda.sh') {
    const scaleTargetRef = {
      kind: at('spec.scaleTargetRef.kind') ?? 'Deployment',
      name: at('spec.scaleTargetRef.name'),
    };
    const spec = { scaleTargetRef, minReplicas: Math.max(1, Number(at('spec.minReplicaCount')) || 1) };
    return [{ kind: 'HorizontalPodAutoscaler', metadata: { name: `keda-hpa-${name}`, namespace }, spec } as KubeObject];
  }
  const row = workloads.of(value);
  if (!row?.podTemplate || !at('spec.selector') || /DaemonSet$/.test(row.kind)) return [];
  // A Rollout may take its template from a Deployment, but its pods still have its selector's labels.
  const labels = at(`${row.podTemplate}.metadata.labels`) ?? at('spec.selector.matchLabels');
  const metadata = {
    name: `${name}-${row.resource}`,
    namespace,
    labels,
    ownerReferences: [{ kind: row.kind, name, controller: true }],
  };
  const spec = { replicas: at('spec.replicas') ?? 1, template: { metadata: { labels } } };
  return [{ kind: 'ReplicaSet', metadata, spec } as KubeObject];
}

const LISTED: readonly Kind[] = [
  'Deployment',
  'StatefulSet',
  'DaemonSet',
  'ReplicaSet',
  'PodDisruptionBudget',
  'HorizontalPodAutoscaler',
];
/** Stands for an unknown replica count. No PDB asks for this many. */
const MANY = 1_000_000;
const COUNTS = ['spec.replicas', 'spec.minReplicas', 'spec.minReplicaCount'];

/**
 * Answers a list from one folder, whose own objects come first. A repository holds one object several times: a copy
 * for each environment, or a base and its patches.
 */
export function declaredIn({
  manifests,
  standIns,
  kustomize,
}: Inputs): (question: Question, folder: string) => KubeObject[] {
  const counting = manifests.filter(
    (item) => kustomize.isPatch(item) && COUNTS.some((path) => valueAt(item.source.value, path) !== undefined),
  );
  const patched = new Set(counting.map(({ object }) => nameOf(object)));
  const placed = [...manifests.filter((item) => !kustomize.isPatch(item)), ...standIns].flatMap(({ object, source }) =>
    LISTED.filter((kind) => kind === kindKey(object)).map((kind) => ({
      folder: dirname(source.file),
      object: readObject(kind, object) as Workload,
    })),
  );
  const indexOf = (group: typeof placed): Map<string, ObjectIndex<KubeObject>> => {
    const settled = [...groupBy(group, ({ object }) => identityOf(object)).values()].map((copies) => {
      const object = copies[0]?.object as Workload;
      const name = controllerOf(object)?.name ?? nameOf(object);
      const varies = copies.some((copy) => !isDeepStrictEqual(copy.object, object));
      const isOpen = varies || patched.has(name) || kustomize.scaled.has(name);
      return isOpen ? { ...object, spec: { ...object.spec, replicas: MANY, minReplicas: MANY } } : object;
    });
    return new Map([...groupBy(settled, kindKey)].map(([kind, alike]) => [kind, new ObjectIndex(alike)]));
  };
  // A PDB in another folder may well be meant for another namespace or cluster.
  const everywhere = indexOf(placed.filter(({ object }) => object.kind !== 'PodDisruptionBudget'));
  const byFolder = new Map(
    [...groupBy(placed, ({ folder }) => folder)].map(([folder, group]) => [folder, indexOf(group)]),
  );
  return (question, folder) =>
    [byFolder.get(folder), everywhere].flatMap(
      (indexes) => indexes?.get(kindKey(question.type))?.select(question) ?? [],
    );
}
