// What Flux, Argo CD, operators and the snapshot controller delete.
import t from 'tap';
import { hidingGaps, unnamedData } from '#src/impact/consent.js';
import { merged } from '#test/support/objects.js';
import { clusterOf, crdOf, DELETED, deleting, disk, disksIn, impactIn, object, takenIn } from './world.js';

const FLUX = { finalizers: ['finalizers.fluxcd.io'] };
const ARGO = 'resources-finalizer.argocd.argoproj.io';
const inventory = (...ids) => ({ inventory: { entries: ids.map((id) => ({ id, v: 'v1' })) } });
const CLAIM_ID = 'shop_data__PersistentVolumeClaim';

const kustomization = (spec, status = inventory(CLAIM_ID)) =>
  object('Kustomization', 'flux-system/apps', { metadata: FLUX, spec, status });
const release = (spec, status) => object('HelmRelease', 'flux-system/db', { metadata: FLUX, spec, status });
const application = (more = {}) =>
  object('Application', 'argocd/shop', {
    metadata: { finalizers: [ARGO] },
    status: { resources: [{ kind: 'PersistentVolumeClaim', namespace: 'shop', name: 'data' }] },
    ...more,
  });
const percona = (kind, finalizer) => object(kind, 'shop/db', { metadata: { finalizers: [finalizer] } });
const annotated = (annotations) => ({ annotations });
const labelled = (labels) => ({ labels });
const RELEASED = labelled({ 'helm.toolkit.fluxcd.io/name': 'db', 'helm.toolkit.fluxcd.io/namespace': 'flux-system' });
const ofCluster = (instance, component) =>
  labelled({ 'app.kubernetes.io/instance': instance, 'app.kubernetes.io/component': component });
const pruning = kustomization({ prune: true });
const pxc = percona('PerconaXtraDBCluster', 'percona.com/delete-pxc-pvc');

// Each row: what is deleted, the metadata of PVC shop/data, and whether its disk goes.
const ROWS = {
  'Kustomization: prune': [pruning, {}, true],
  'Kustomization: no prune': [kustomization({ prune: false }), {}, false],
  'Kustomization: MirrorPrune': [kustomization({ prune: false, deletionPolicy: 'MirrorPrune' }), {}, false],
  'Kustomization: Delete': [kustomization({ prune: false, deletionPolicy: 'Delete' }), {}, true],
  'Kustomization: WaitForTermination': [kustomization({ deletionPolicy: 'WaitForTermination' }), {}, true],
  'Kustomization: Orphan': [kustomization({ prune: true, deletionPolicy: 'Orphan' }), {}, false],
  'Kustomization: suspended': [kustomization({ prune: true, suspend: true }), {}, false],
  'Kustomization: prune disabled': [pruning, annotated({ 'kustomize.toolkit.fluxcd.io/prune': 'disabled' }), false],
  'Kustomization: the same as a label': [pruning, labelled({ 'kustomize.toolkit.fluxcd.io/prune': 'Disabled' }), false],
  'Kustomization: reconcile': [pruning, annotated({ 'kustomize.toolkit.fluxcd.io/reconcile': 'disabled' }), false],
  'Kustomization: ssa': [pruning, annotated({ 'kustomize.toolkit.fluxcd.io/ssa': 'Ignore' }), false],
  'Kustomization: moved to another': [pruning, labelled({ 'kustomize.toolkit.fluxcd.io/name': 'infra' }), false],
  'Kustomization: a Namespace': [kustomization({ prune: true }, inventory('_shop__Namespace')), {}, true],
  'HelmRelease: inventory': [release({}, inventory(CLAIM_ID)), {}, true],
  'HelmRelease: suspended': [release({ suspend: true }, inventory(CLAIM_ID)), {}, false],
  'HelmRelease: kept': [release({}, inventory(CLAIM_ID)), annotated({ 'helm.sh/resource-policy': ' Keep' }), false],
  'HelmRelease: with no inventory, by its labels': [release({}), RELEASED, true],
  'HelmRelease: not what has no labels': [release({ targetNamespace: 'shop' }), {}, false],
  'Application: finalizer': [application(), {}, true],
  'Application: background': [application({ metadata: { finalizers: [`${ARGO}/background`] } }), {}, true],
  'Application: foreground': [application({ metadata: { finalizers: [`${ARGO}/foreground`] } }), {}, true],
  'Application: no finalizer': [application({ metadata: {} }), {}, false],
  'Application: Delete=false': [
    application(),
    annotated({ 'argocd.argoproj.io/sync-options': 'Prune=false, Delete=false' }),
    false,
  ],
  'Application: Delete=confirm': [
    application(),
    annotated({ 'argocd.argoproj.io/sync-options': 'Delete=confirm' }),
    true,
  ],
  'Application: its own option': [application({ spec: { syncPolicy: { syncOptions: ['Delete=false'] } } }), {}, false],
  "Application: Helm's keep": [application(), annotated({ 'helm.sh/resource-policy': 'keep' }), false],
  'Application: this cluster': [
    application({ spec: { destination: { server: 'https://kubernetes.default.svc' } } }),
    {},
    true,
  ],
  'Percona: pxc': [pxc, ofCluster('db', 'pxc'), true],
  'Percona: another cluster': [pxc, ofCluster('db2', 'pxc'), false],
  'Percona: another component': [pxc, ofCluster('db', 'proxysql'), false],
  'Percona: proxysql': [
    percona('PerconaXtraDBCluster', 'percona.com/delete-proxysql-pvc'),
    ofCluster('db', 'proxysql'),
    true,
  ],
  'Percona: with no prefix': [percona('PerconaXtraDBCluster', 'delete-pxc-pvc'), ofCluster('db', 'pxc'), true],
  'Percona: MongoDB': [
    percona('PerconaServerMongoDB', 'percona.com/delete-psmdb-pvc'),
    ofCluster('db', 'mongod'),
    true,
  ],
  'Percona: PostgreSQL': [
    percona('PerconaPGCluster', 'percona.com/delete-pvc'),
    labelled({ 'postgres-operator.crunchydata.com/cluster': 'db' }),
    true,
  ],
  'Percona: pods only': [
    percona('PerconaXtraDBCluster', 'percona.com/delete-pxc-pods-in-order'),
    ofCluster('db', 'pxc'),
    false,
  ],
};

for (const [name, [target, metadata, goes]] of Object.entries(ROWS))
  t.test(name, async (t) => {
    const home = object('Namespace', target.metadata.namespace);
    const view = clusterOf([target, home, object('Namespace', 'shop'), ...disk('shop/data', { metadata })]);
    const wanted = goes ? ['pv-data'] : [];
    for (const reach of ['everything', 'disks']) {
      t.same(disksIn(await impactIn(view, deleting(target, 'orphan'), reach)), wanted, reach);
      if (home.metadata.name !== 'shop')
        t.same(disksIn(await impactIn(view, deleting(home), reach)), wanted, `${reach}, through its namespace`);
    }
  });

t.test('without its finalizer, the controller deletes nothing', async (t) => {
  const stuck = merged(pruning, { metadata: DELETED });
  const action = { type: 'remove-finalizer', object: stuck, finalizer: FLUX.finalizers[0] };
  t.same(takenIn(await impactIn(clusterOf([stuck, ...disk('shop/data')]), action)), []);
});

t.test('a Flux ID has two underscores for a colon', async (t) => {
  const apps = kustomization({ prune: true }, inventory('_system__shop_rbac.authorization.k8s.io_ClusterRole'));
  t.same(takenIn(await impactIn(clusterOf([apps, object('ClusterRole', 'system:shop')]), deleting(apps))), [
    'system:shop',
  ]);
});

t.test('Argo CD leaves CRDs, and an ApplicationSet takes its Applications', async (t) => {
  const set = object('ApplicationSet', 'argocd/all');
  const crd = { group: 'apiextensions.k8s.io', kind: 'CustomResourceDefinition', name: 'widgets.example.com' };
  const resources = [crd, { group: 'example.com', kind: 'Widget', namespace: 'shop', name: 'app' }];
  const app = object('Widget', 'shop/app');
  const objects = [set, application({ owners: [set], status: { resources } }), crdOf('Widget', 'Namespaced'), app];
  const view = clusterOf([...objects, ...disk('shop/data', { owners: [app] })]);
  t.same(takenIn(await impactIn(view, deleting(set))), ['app', 'data', 'pv-data', 'shop']);
  t.same(disksIn(await impactIn(view, deleting(set), 'disks')), ['pv-data']);
});

t.test('with preserveResourcesOnDeletion, an ApplicationSet leaves the objects of its Applications', async (t) => {
  const set = object('ApplicationSet', 'argocd/all', { spec: { syncPolicy: { preserveResourcesOnDeletion: true } } });
  const view = clusterOf([set, application({ owners: [set], metadata: {} }), ...disk('shop/data')]);
  t.same(takenIn(await impactIn(view, deleting(set))), ['shop']);
});

t.test('an inventory of another cluster is a gap, which hides a disk only if it may lead to one', async (t) => {
  const away = { spec: { destination: { server: 'https://prod.example.com' } } };
  const stateless = { status: { resources: [{ group: 'apps', kind: 'Deployment', namespace: 'shop', name: 'web' }] } };
  for (const [target, hidesDisk] of [
    [application(away), true],
    [application({ ...away, ...stateless }), false],
    [kustomization({ prune: true, kubeConfig: { secretRef: { name: 'prod' } } }), true],
  ]) {
    const impact = await impactIn(clusterOf([target, ...disk('shop/data')]), deleting(target));
    t.match([impact.disks.length, impact.gaps], [0, [{ code: 'other-cluster', hidesDisk }]]);
  }
});

t.test('a PVC of an inventory that cannot be read could be destroyed', async (t) => {
  const view = clusterOf([pruning, ...disk('shop/data')], (kind) => kind === 'PersistentVolumeClaim' && 403);
  t.ok(hidingGaps(await impactIn(view, deleting(pruning))).some(({ name }) => name === 'data'));
});

t.test("Percona's PVCs are also found by their name, and by their StatefulSet", async (t) => {
  const spec = { volumeClaimTemplates: [{ metadata: { name: 'store' } }] };
  const objects = [pxc, object('StatefulSet', 'shop/main', { owners: [pxc], spec })];
  const disks = ['datadir-db-pxc-0', 'datadir-db2-pxc-0', 'store-main-0'].flatMap((name) => disk(`shop/${name}`));
  const impact = await impactIn(clusterOf([...objects, ...disks]), deleting(pxc));
  t.same(disksIn(impact), ['pv-datadir-db-pxc-0', 'pv-store-main-0']);
});

t.test('what is deleted outside the cluster is listed', async (t) => {
  const managed = (spec) =>
    object('Gizmo', 'bucket', { metadata: { finalizers: ['finalizer.managedresource.crossplane.io'] }, spec });
  for (const [target, what] of [
    [managed({}), ['external-resource']],
    [managed({ deletionPolicy: 'Orphan' }), []],
    [managed({ managementPolicies: ['Observe', 'Create'] }), []],
    [managed({ managementPolicies: ['Observe', 'Delete'], deletionPolicy: 'Orphan' }), ['external-resource']],
    ...['backup', 'backups', 'pitr-chunks'].map((each) => [
      percona('Widget', `percona.com/delete-${each}`),
      ['backups'],
    ]),
    [percona('Widget', 'percona.com/delete-ssl'), ['secrets']],
    [pxc, ['secrets']],
  ]) {
    const { external } = await impactIn(clusterOf([target]), deleting(target));
    t.same(
      external.map((each) => each.what),
      what,
      JSON.stringify([target.metadata.finalizers, target.spec]),
    );
  }
});

t.test('a VolumeSnapshot takes the stored snapshot under Delete', async (t) => {
  const backup = object('Widget', 'shop/backup');
  const snapshot = object('VolumeSnapshot', 'shop/nightly', {
    owners: [backup],
    status: { boundVolumeSnapshotContentName: 'c1' },
  });
  const content = (deletionPolicy) =>
    object('VolumeSnapshotContent', 'c1', { spec: { deletionPolicy }, status: { snapshotHandle: 'snap-1' } });
  const impact = await impactIn(clusterOf([backup, snapshot, content('Delete')]), deleting(backup), 'disks');
  t.match(impact.snapshots, [{ content: 'c1', handle: 'snap-1', certain: true }]);
  t.same(
    [backup, snapshot].map((named) => unnamedData(impact, [named]).snapshots.length),
    [1, 0],
  );
  t.same((await impactIn(clusterOf([backup, snapshot, content('Retain')]), deleting(backup))).snapshots, []);
  const direct = await impactIn(clusterOf([content('Delete')]), deleting(content('Delete')));
  t.match(direct.snapshots, [{ content: 'c1' }], 'and so does its content');
});
