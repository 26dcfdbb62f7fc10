// What Kubernetes itself deletes. test/integration/impact-collector.test.js compares the model with the real thing.
import t from 'tap';
import { growthOf, unnamedData } from '#src/impact/consent.js';
import { clusterOf, crdOf, DELETED, deleting, disk, disksIn, impactIn, object, podUsing, takenIn } from './world.js';

const app = object('Widget', 'shop/app');
const other = object('ConfigMap', 'shop/other');
const role = object('ClusterRole', 'role');
const shop = object('Namespace', 'shop');
const child = (owners, more) => object('ConfigMap', 'shop/child', { owners, ...more });
const stuck = object('Widget', 'shop/stuck', { metadata: { ...DELETED, finalizers: ['example.com/cleanup'] } });
const freeing = (target, finalizer = 'example.com/cleanup') => ({
  type: 'remove-finalizer',
  object: target,
  finalizer,
});
const removing = (pod) => ({ type: 'remove-pod', object: pod });
const set = (policy, more) =>
  object('StatefulSet', 'shop/db', {
    spec: {
      replicas: 2,
      volumeClaimTemplates: [{ metadata: { name: 'data' } }],
      persistentVolumeClaimRetentionPolicy: policy,
      ...more,
    },
  });
const setDisks = ['db-0', 'db-1', 'db-2', 'dbb-0'].flatMap((pod) => disk(`shop/data-${pod}`));
const held = disk('shop/data', { metadata: DELETED });
const user = podUsing('shop/user', 'data', { metadata: DELETED });
const orphaning = child([app], { metadata: { finalizers: ['orphan'] } });
const job = object('Job', 'shop/job');
const ownedShop = object('Namespace', 'shop', { owners: [role] });
const closing = object('Namespace', 'shop', { metadata: DELETED });
const node = object('Node', 'w1');
const waiting = object('Deployment', 'shop/waiting', { metadata: { ...DELETED, finalizers: ['foregroundDeletion'] } });
const lastPod = object('Pod', 'shop/last', { owners: [waiting], metadata: DELETED });
const scaledDown = set({ whenScaled: 'Delete' }, { replicas: 1 });
const [kept, second, third] = [0, 1, 2].map((ordinal) =>
  podUsing(`shop/db-${ordinal}`, `data-db-${ordinal}`, { owners: [scaledDown], metadata: ordinal > 1 ? DELETED : {} }),
);
const scaleDown = [kept, second, ...disk('shop/data-db-0'), ...disk('shop/data-db-1', { owners: [second] })];
const endpoints = object('Endpoints', 'shop/web');
const token = object('Secret', 'shop/token', {
  metadata: { annotations: { 'kubernetes.io/service-account.name': 'web' } },
});
const widgets = crdOf('Widget', 'Namespaced');
const DATA = ['data', 'pv-data'];

// Each row: the action, the other objects, and what goes besides. A PV that goes is a disk that is destroyed.
const ROWS = {
  'an owner takes its dependents, and theirs': [
    deleting(app),
    [child([app]), ...disk('shop/data', { owners: [child([])] }), other],
    ['child', ...DATA],
  ],
  'another living owner keeps a dependent': [deleting(app), [other, child([app, other])], []],
  'two owners that both go do not': [[deleting(app), deleting(other)], [child([app, other])], ['child']],
  'nor does an owner that is Terminating': [deleting(app), [stuck, child([app, stuck])], ['child']],
  'nor one that no longer exists': [deleting(app), [child([app, other])], ['child']],
  'an owner of the same name with another UID owns nothing': [
    deleting(app),
    [child([{ ...app, metadata: { name: 'app', uid: 'earlier' } }])],
    [],
  ],
  'orphan keeps the dependents': [deleting(app, 'orphan'), [child([app])], []],
  "a dependent's own orphan finalizer keeps its dependents": [
    deleting(app),
    [orphaning, ...disk('shop/data', { owners: [orphaning] })],
    ['child'],
  ],
  'but not in a foreground deletion': [
    deleting(app, 'foreground'),
    [orphaning, ...disk('shop/data', { owners: [orphaning] })],
    ['child', ...DATA],
  ],
  'a Job orphans when the request has no policy': [{ type: 'delete', object: job }, [child([job])], []],
  'a namespaced owner takes no cluster-scoped dependent': [
    [deleting(app), deleting(role)],
    [object('Gizmo', 'gizmo', { owners: [role, app] })],
    [],
  ],
  'a built-in cluster-scoped owner takes a PVC': [deleting(role), disk('shop/data', { owners: [role] }), DATA],
  'a cluster-scoped owner takes a Namespace, with its content': [
    deleting(role),
    [ownedShop, ...disk('shop/data'), ...disk('blog/posts')],
    [...DATA, 'shop'],
  ],
  'a cluster-scoped owner takes a CRD, with its instances': [
    deleting(role),
    [crdOf('Widget', 'Namespaced', { owners: [role] }), app, ...disk('shop/data', { owners: [app] })],
    ['app', ...DATA, 'widgets.example.com'],
  ],
  'orphan does not keep the content of a Namespace': [deleting(shop, 'orphan'), disk('shop/data'), DATA],
  'a retained PV stays': [deleting(shop), disk('shop/data', { policy: 'Retain' }), ['data']],
  'a PV that is bound to a newer PVC stays': [
    deleting(shop),
    disk('shop/data').map((each, index) => (index ? each : { ...each, metadata: { ...each.metadata, uid: 'old' } })),
    ['data'],
  ],
  'a StatefulSet keeps its PVCs by default': [deleting(set()), setDisks, []],
  'whenDeleted: Delete takes those of its replicas': [
    deleting(set({ whenDeleted: 'Delete' })),
    setDisks,
    ['data-db-0', 'data-db-1', 'pv-data-db-0', 'pv-data-db-1'],
  ],
  'whenScaled: Delete takes those that are scaled away, from the first ordinal': [
    { type: 'scale', object: set({ whenScaled: 'Delete' }, { ordinals: { start: 1 } }), replicas: 1 },
    setDisks,
    ['data-db-2', 'pv-data-db-2'],
  ],
  'a scale-down releases a Terminating PVC': [
    { type: 'scale', object: set(), replicas: 0 },
    [podUsing('shop/db-0', 'data'), ...held],
    ['data', 'db-0', 'pv-data'],
  ],
  'the last pod releases a Terminating PVC': [removing(user), held, DATA],
  'a pod that stays keeps it': [removing(user), [...held, podUsing('shop/second', 'data')], []],
  'a pod that is Terminating does not': [
    removing(user),
    [...held, podUsing('shop/second', 'data', { metadata: DELETED })],
    DATA,
  ],
  'a pod takes no PVC that nobody deleted': [removing(user), [shop, ...disk('shop/data')], []],
  'unless its namespace is being deleted': [removing(user), [closing, ...disk('shop/data')], [...DATA, 'shop']],
  "an owner's pod releases a Terminating PVC": [
    deleting(app),
    [podUsing('shop/user', 'data', { owners: [app] }), ...held],
    [...DATA, 'user'],
  ],
  'a stuck pod releases the rest of an ordered scale-down': [
    removing(third),
    [scaledDown, ...scaleDown],
    ['db-1', 'data-db-1', 'pv-data-db-1'],
  ],
  'a parallel one does not wait for it': [
    removing(third),
    [set({ whenScaled: 'Delete' }, { replicas: 1, podManagementPolicy: 'Parallel' }), ...scaleDown],
    [],
  ],
  "a Service's Endpoints go, whatever the policy": [
    deleting(object('Service', 'shop/web'), 'orphan'),
    [endpoints, ...disk('shop/data', { owners: [endpoints] })],
    [...DATA, 'web'],
  ],
  "a ServiceAccount's token goes": [
    deleting(app),
    [object('ServiceAccount', 'shop/web', { owners: [app] }), token, ...disk('shop/data', { owners: [token] })],
    [...DATA, 'token', 'web'],
  ],
  'a CRD cannot orphan its dependents': [deleting(widgets, 'orphan'), disk('shop/data', { owners: [widgets] }), DATA],
  'a Node takes its pods': [deleting(node), [user, ...held], [...DATA, 'user']],
  'a finalizer releases its object, which takes its dependents': [
    freeing(stuck),
    disk('shop/data', { owners: [stuck] }),
    DATA,
  ],
  'the last dependent releases a foreground owner': [removing(lastPod), [waiting], ['waiting']],
  'another dependent keeps it waiting': [removing(lastPod), [waiting, child([waiting])], []],
  'the last instance releases its CRD': [
    freeing(stuck),
    [crdOf('Widget', 'Namespaced', { metadata: DELETED })],
    ['widgets.example.com'],
  ],
  'owners that own each other end': [
    deleting({ ...app, ...object('Widget', 'shop/app', { owners: [child([])] }) }),
    [child([app])],
    ['child'],
  ],
};

for (const [name, [action, objects, taken]] of Object.entries(ROWS))
  t.test(name, async (t) => {
    const view = clusterOf([...[action].flat().map((each) => each.object), ...objects]);
    const disks = taken.filter((each) => each.startsWith('pv-'));
    const impact = await impactIn(view, action);
    t.same([takenIn(impact), disksIn(impact), impact.gaps], [taken.toSorted(), disks, []]);
    t.same(disksIn(await impactIn(view, action, 'disks')), disks, 'the walk up from the PVCs finds the same disks');
  });

t.test('Recycle wipes the disk and keeps the PV', async (t) => {
  const impact = await impactIn(clusterOf([shop, ...disk('shop/data', { policy: 'Recycle' })]), deleting(shop));
  t.same([takenIn(impact), disksIn(impact)], [['data'], ['pv-data']]);
});

t.test('a disk names its PVC, driver and handle', async (t) => {
  const { disks } = await impactIn(clusterOf([shop, ...disk('shop/data')]), deleting(shop));
  const claim = { namespace: 'shop', name: 'data' };
  t.match(disks, [{ claim, driver: 'disk.example.com', handle: 'vol-data', via: { metadata: claim }, certain: true }]);
});

t.test("a PV that loses its provisioner's finalizer leaks its disk, and one that loses another does not", async (t) => {
  const finalizers = ['external-provisioner.volume.kubernetes.io/finalizer', 'external-attacher/disk-example-com'];
  const [, volume] = disk('shop/data');
  volume.metadata = { ...volume.metadata, ...DELETED, finalizers };
  const after = async (finalizer) => disksIn(await impactIn(clusterOf([volume]), freeing(volume, finalizer)));
  t.same([await after(finalizers[0]), await after(finalizers[1])], [[], ['pv-data']]);
});

t.test('a disk is named by its PVC, its PV or its namespace', async (t) => {
  const [claim, volume] = disk('shop/data', { owners: [app] });
  const impact = await impactIn(clusterOf([shop, app, claim, volume]), deleting(app));
  const unnamed = (named) => unnamedData(impact, named).disks.length;
  t.same(
    [claim, volume, shop].map((each) => unnamed([app, each])),
    [0, 0, 0],
  );
  t.same(
    [app, disk('blog/data')[0], object('Namespace', 'blog')].map((each) => unnamed([each])),
    [1, 1, 1],
  );
  const late = await impactIn(clusterOf([closing, app, claim, volume]), deleting(app));
  t.same(unnamedData(late, []).disks, [], 'or its namespace was already being deleted');
});

t.test('an ephemeral volume belongs to its pod, and a PVC that was handed to the pod does not', async (t) => {
  const pod = object('Pod', 'shop/db', { spec: { volumes: [{ name: 'scratch', ephemeral: {} }] } });
  const disks = [...disk('shop/db-scratch', { owners: [pod] }), ...disk('shop/data', { owners: [pod] })];
  const impact = await impactIn(clusterOf([pod, ...disks]), removing(pod), 'built-in');
  t.same([disksIn(impact), disksIn(unnamedData(impact, []))], [['pv-data', 'pv-db-scratch'], ['pv-data']]);
});

t.test('growth is what the later answer has and the earlier one lacks', async (t) => {
  const before = await impactIn(clusterOf([app, child([app])]), deleting(app));
  const after = await impactIn(clusterOf([app, ...disk('shop/data', { owners: [app] })]), deleting(app));
  t.same([takenIn(growthOf(before, after)), disksIn(growthOf(before, after))], [DATA, ['pv-data']]);
  t.same(takenIn(growthOf(after, after)), []);
});
