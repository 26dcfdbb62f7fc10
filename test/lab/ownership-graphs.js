// Random ownership graphs on the real API server, with stand-ins for a provisioner and for a finalizer's controller.
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import pMap from 'p-map';
import { claim, merged } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const GROUP = 'graphs.example.com';
export const FINALIZER = `${GROUP}/cleanup`;
const ANY_FIELD = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };

const VERSIONS = {
  ClusterRole: 'rbac.authorization.k8s.io/v1',
  CustomResourceDefinition: 'apiextensions.k8s.io/v1',
  Namespace: 'v1',
  ConfigMap: 'v1',
  Secret: 'v1',
  PersistentVolumeClaim: 'v1',
  PersistentVolume: 'v1',
};

/** `Own` stands for the kind of the graph's own CRD. */
const NODE = fc.record({
  kind: fc.constantFrom(
    'ClusterRole',
    'Gizmo',
    'Namespace',
    'ConfigMap',
    'Secret',
    'Widget',
    'Own',
    'Own',
    'PVC',
    'PVC',
    'PVC',
  ),
  home: fc.nat(),
  owners: fc
    .constantFrom(0, 1, 1, 1, 1, 2, 2, 3)
    .chain((count) => fc.array(fc.nat(), { minLength: count, maxLength: count })),
  finalized: fc.constantFrom(false, false, false, true),
  blocks: fc.boolean(),
  policy: fc.constantFrom('Delete', 'Delete', 'Retain'),
});

const RECIPE = fc.record({
  nodes: fc.array(NODE, { minLength: 12, maxLength: 18 }),
  ownScope: fc.constantFrom('Namespaced', 'Namespaced', 'Cluster'),
  crdIsOwned: fc.boolean(),
  target: fc.nat(),
  second: fc.nat(),
  cascade: fc.constantFrom('background', 'background', 'foreground', 'foreground', 'orphan'),
  fault: fc.record({ kind: fc.nat(), status: fc.constantFrom(403, 500), gets: fc.boolean() }),
});

export function recipes(seed, count) {
  return fc.sample(RECIPE, { seed, numRuns: count, unbiased: true });
}

function definitionOf(kind, scope, metadata) {
  const plural = `${kind.toLowerCase()}s`;
  const versions = [{ name: 'v1', served: true, storage: true, schema: ANY_FIELD }];
  return {
    apiVersion: VERSIONS.CustomResourceDefinition,
    kind: 'CustomResourceDefinition',
    metadata: { ...metadata, name: `${plural}.${GROUP}` },
    spec: { group: GROUP, scope, names: { kind, plural }, versions },
  };
}

const referenceTo = ({ apiVersion, kind, metadata: { name, uid } }, blockOwnerDeletion) => {
  return { apiVersion, kind, name, uid, blockOwnerDeletion };
};

export const labelOf = ({ kind, metadata: { namespace, name } }) => [kind, namespace, name].filter(Boolean).join('/');

/** One graph. Each object's owners were made before it. */
class Graph {
  objects = [];

  constructor(admin, id, recipe) {
    Object.assign(this, { admin, id, recipe, ownKind: `Own${id}` });
  }

  async #add(object) {
    const labelled = merged(
      { apiVersion: VERSIONS[object.kind] ?? `${GROUP}/v1`, metadata: { labels: { graph: this.id } } },
      object,
    );
    // A new CRD takes a moment to be served.
    const made = await until(`${labelOf(object)} to be made`, () => this.admin.create(labelled));
    this.objects.push(made);
    return made;
  }

  #ownersFor(namespace, { owners, blocks }) {
    const possible = this.objects.filter(
      ({ kind, metadata }) => kind !== 'PersistentVolume' && (!metadata.namespace || metadata.namespace === namespace),
    );
    const chosen = new Set(owners.map((at) => possible[at % possible.length]));
    return [...chosen].map((owner) => referenceTo(owner, blocks));
  }

  async #addDisk(metadata, policy) {
    const volumeName = `pv-${metadata.name}`;
    const made = await this.#add(
      claim(metadata.namespace, metadata.name, { metadata, spec: { volumeName, storageClassName: '' } }),
    );
    const spec = {
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '1Gi' },
      csi: { driver: GROUP, volumeHandle: volumeName },
      claimRef: { namespace: metadata.namespace, name: metadata.name, uid: made.metadata.uid },
      persistentVolumeReclaimPolicy: policy,
    };
    await this.#add({ kind: 'PersistentVolume', metadata: { name: volumeName }, spec });
  }

  async build(withFinalizers) {
    const { id, recipe } = this;
    const root = await this.#add({ kind: 'ClusterRole', metadata: { name: `${id}-root` } });
    await this.#add({ kind: 'Namespace', metadata: { name: id } });
    const ownerReferences = recipe.crdIsOwned ? [referenceTo(root)] : [];
    this.crd = await this.#add(definitionOf(this.ownKind, recipe.ownScope, { ownerReferences }));
    for (const [index, node] of recipe.nodes.entries()) {
      const homes = this.objects.filter(({ kind }) => kind === 'Namespace');
      const isClusterScoped =
        /^(ClusterRole|Gizmo|Namespace)$/.test(node.kind) || (node.kind === 'Own' && recipe.ownScope === 'Cluster');
      const namespace = isClusterScoped ? undefined : homes[node.home % homes.length].metadata.name;
      const finalizers = withFinalizers && node.finalized ? [FINALIZER] : [];
      const metadata = {
        namespace,
        name: `${id}-${index}`,
        finalizers,
        ownerReferences: this.#ownersFor(namespace, node),
      };
      if (node.kind === 'PVC') await this.#addDisk(metadata, node.policy);
      else await this.#add({ kind: node.kind === 'Own' ? this.ownKind : node.kind, metadata });
    }
    return this;
  }

  /** One or two objects that one command line can name. Earlier objects own more, so they are preferred. */
  get targets() {
    const { target, second, cascade } = this.recipe;
    const possible = this.objects.filter(({ kind }) => kind !== 'PersistentVolume');
    const first = possible[target % Math.ceil(possible.length / 2)];
    const other = possible[second % possible.length];
    const fits = other !== first && [undefined, first.metadata.namespace].includes(other.metadata.namespace);
    // With several deletes that orphan, the result would depend on their order.
    return fits && cascade !== 'orphan' ? [first, other] : [first];
  }
}

export class GraphLab {
  graphs = [];
  #count = 0;

  static async open(lab) {
    const graphs = Object.assign(new GraphLab(), { admin: lab.admin });
    await lab.admin.create(definitionOf('Widget', 'Namespaced'));
    await lab.admin.create(definitionOf('Gizmo', 'Cluster'));
    return graphs;
  }

  /** Builds these graphs, and waits until the garbage collector has seen all of them. */
  async build(list, { withFinalizers }) {
    const make = (recipe) => new Graph(this.admin, `g${this.#count++}x`, recipe).build(withFinalizers);
    this.graphs = await pMap(list, make, { concurrency: 8 });
    const last = new Map(this.graphs.flatMap(({ objects }) => objects).map((object) => [object.kind, object]));
    await Promise.all([...last.values()].map((object) => this.#awaitCollector(object)));
    return this.graphs;
  }

  /** The collector watches each kind in order, so once it removes a dangling owner it has seen every earlier write. */
  async #awaitCollector(object) {
    const living = referenceTo(await this.admin.find('Namespace', 'default'));
    const dangling = { ...living, name: 'gone', uid: 'gone' };
    const { ownerReferences = [] } = object.metadata;
    await this.admin.patch(object, { metadata: { ownerReferences: [...ownerReferences, living, dangling] } });
    await until(`the garbage collector to see ${labelOf(object)}`, async () => {
      const { metadata } = await this.admin.must('GET', this.admin.path(object));
      return metadata.ownerReferences.every(({ uid }) => uid !== 'gone');
    });
    await this.admin.patch(object, { metadata: { ownerReferences } });
  }

  /** What is left of the graphs, by UID. */
  async #survivors() {
    const kinds = new Map(
      this.graphs.flatMap(({ objects }) => objects).map(({ apiVersion, kind }) => [kind, apiVersion]),
    );
    const list = async ([kind, apiVersion]) => {
      const { status, body } = await this.admin.call(
        'GET',
        `${this.admin.path({ apiVersion, kind })}?labelSelector=graph`,
      );
      if (status !== 200 && status !== 404) throw new Error(`listing ${kind}: ${status}`);
      return (body.items ?? []).map((item) => [item.metadata.uid, { ...item, apiVersion, kind }]);
    };
    const ours = new Set(this.graphs.flatMap(({ objects }) => objects.map(({ metadata }) => metadata.uid)));
    return new Map((await pMap(kinds, list, { concurrency: 8 })).flat().filter(([uid]) => ours.has(uid)));
  }

  /** Does what the two stand-ins would, and says whether anything still has to happen to this object. */
  async #attend(object, survivors, { keepsFinalizers }) {
    const { deletionTimestamp, finalizers = [], ownerReferences = [], resourceVersion } = object.metadata;
    const { claimRef, persistentVolumeReclaimPolicy } = object.spec ?? {};
    if (deletionTimestamp && finalizers.includes(FINALIZER) && !keepsFinalizers) {
      const metadata = { resourceVersion, finalizers: finalizers.filter((each) => each !== FINALIZER) };
      await this.admin.call('PATCH', this.admin.path(object), { metadata });
    }
    const isReclaimed = persistentVolumeReclaimPolicy === 'Delete' && !survivors.has(claimRef.uid);
    if (isReclaimed && !deletionTimestamp) await this.admin.call('DELETE', this.admin.path(object));
    return Boolean(deletionTimestamp) || isReclaimed || ownerReferences.some(({ uid }) => !survivors.has(uid));
  }

  /** Waits until nothing is Terminating and no owner is missing, and gives what is left. The UIDs in `stuck` stay so. */
  settle(stuck = new Set()) {
    const isSettled = async () => {
      const survivors = await this.#survivors();
      const free = [...survivors.values()].filter(({ metadata }) => !stuck.has(metadata.uid));
      const busy = await pMap(free, (object) => this.#attend(object, survivors, {}), { concurrency: 8 });
      // The kinds are not read at one moment, so it counts only if a second look finds the same.
      return !busy.includes(true) && (await this.#survivors()).size === survivors.size && survivors;
    };
    return until('the garbage collector to finish', isSettled, { interval: 2000, timeout: 600_000 });
  }

  /** Runs the provisioner while `work` does. */
  async withProvisioner(work) {
    let isDone = false;
    const provision = async () => {
      for (; !isDone; await sleep(2000)) {
        const survivors = await this.#survivors();
        for (const object of survivors.values()) await this.#attend(object, survivors, { keepsFinalizers: true });
      }
    };
    const finish = () => {
      isDone = true;
    };
    return (await Promise.all([work().finally(finish), provision()]))[0];
  }
}
