// The workloads, PDBs and autoscalers among the manifests, as a rule lists them.
import { dirname } from 'node:path';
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
import { valueAt, type WorkloadTable } from '../../kube/pods/workload-table.ts';
import type { Question } from '../../kube/view.ts';
import { groupBy } from '../../util/collections.ts';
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

type Indexes = Map<string, ObjectIndex<KubeObject>>;

/** A repository holds one object several times: a copy for each environment, or a base and its patches. */
export class Declared {
  readonly #inputs: Inputs;
  /** The names of the objects whose replica count a patch sets. */
  readonly #patched: ReadonlySet<string>;
  readonly #everywhere: Indexes;
  readonly #byFolder: ReadonlyMap<string, Indexes>;

  constructor(inputs: Inputs) {
    const { items, standIns, kustomize } = inputs;
    const manifests = items.filter((item) => 'object' in item);
    const counting = manifests.filter(
      (item) => kustomize.isPatch(item) && COUNTS.some((path) => valueAt(item.source.value, path) !== undefined),
    );
    this.#inputs = inputs;
    this.#patched = new Set(counting.map(({ object }) => nameOf(object)));
    const placed = [...manifests.filter((item) => !kustomize.isPatch(item)), ...standIns].flatMap(
      ({ object, source }) =>
        LISTED.filter((kind) => kind === kindKey(object)).map((kind) => ({
          folder: dirname(source.file),
          object: readObject(kind, object) as KubeObject,
        })),
    );
    const indexOf = (group: typeof placed): Indexes => this.#index(group.map(({ object }) => object));
    // A PDB in another folder may well be meant for another namespace or cluster.
    this.#everywhere = indexOf(placed.filter(({ object }) => object.kind !== 'PodDisruptionBudget'));
    this.#byFolder = new Map(
      [...groupBy(placed, ({ folder }) => folder)].map(([folder, group]) => [folder, indexOf(group)]),
    );
  }

  /** Those of the folder come first. */
  select(question: Question, folder: string): KubeObject[] {
    return [this.#byFolder.get(folder), this.#everywhere].flatMap(
      (indexes) => indexes?.get(kindKey(question.type))?.select(question) ?? [],
    );
  }

  #index(objects: readonly KubeObject[]): Indexes {
    const settled = [...groupBy(objects, identityOf).values()].map((copies) => {
      const object = copies[0] as Workload;
      const name = controllerOf(object)?.name ?? nameOf(object);
      const varies = copies.some((copy) => copy !== object && JSON.stringify(copy) !== JSON.stringify(object));
      const isOpen = varies || this.#patched.has(name) || this.#inputs.kustomize.mayScale(name);
      return isOpen ? { ...object, spec: { ...object.spec, replicas: MANY, minReplicas: MANY } } : object;
    });
    return new Map([...groupBy(settled, kindKey)].map(([kind, alike]) => [kind, new ObjectIndex(alike)]));
  }
}
