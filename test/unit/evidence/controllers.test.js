// The search for a finalizer's controller, from tables of saved objects.
import t from 'tap';
import { DumpContents } from '#src/cluster/dump/contents.js';
import { dumpView } from '#src/cluster/dump/view.js';
import { memoized } from '#src/cluster/views/memo.js';
import { foundNoController, needsSkipCleanup } from '#src/evidence/controllers/controller.js';
import { objectsFinalizedBy } from '#src/evidence/controllers/finalized.js';
import { protectionOf } from '#src/evidence/controllers/protection.js';
import { findController } from '#src/evidence/controllers/search.js';
import { controllerRefusal } from '#src/explain/resolve.js';
import { withCluster } from '#src/kube/connection-flags.js';
import { identityOf, readObject, typeOfRaw } from '#src/kube/kinds.js';
import { around, FORBIDDEN, failed } from '#src/kube/view.js';
import { diagnosisJson } from '#src/output/why-json.js';
import { Policy } from '#src/policy/policy.js';
import { costOfRemoving } from '#src/vendors/finalizers.js';
import { withDiskWarnings } from '#src/walker/disk-warnings.js';
import { explain } from '#src/walker/walk.js';
import { merged, pod, workload } from '#test/support/objects.js';

const NOW = Date.parse('2027-01-10T12:00:00Z');
const ago = (minutes) => new Date(NOW - minutes * 60_000).toISOString();
const RBAC = 'rbac.authorization.k8s.io/v1';
const ALL = ['get', 'list', 'watch', 'update', 'patch'];
const READ = ['get', 'list', 'watch'];

const stuck = (apiVersion, kind, finalizer, more = {}) =>
  merged(
    {
      apiVersion,
      kind,
      metadata: { namespace: 'shop', name: 'blue', finalizers: [finalizer], deletionTimestamp: ago(60) },
    },
    more,
  );
const widget = (more) => stuck('parts.acme.io/v1', 'Widget', 'acme.io/cleanup', more);
const rule = (verbs = ALL, resources = ['widgets'], apiGroups = ['parts.acme.io']) => ({ apiGroups, resources, verbs });
const ADMIN = rule(['*'], ['*'], ['*']);
const CONTROLLER_RULE = rule(ALL, ['widgets', 'widgets/status', 'widgets/finalizers']);

/** A role and its binding, for the ServiceAccount `ops/name` unless `subject` is given. */
function grant(name, rules = [rule()], { namespace, role = name, subject } = {}) {
  const kind = namespace ? 'Role' : 'ClusterRole';
  return [
    { apiVersion: RBAC, kind, metadata: { namespace, name: role }, rules },
    {
      apiVersion: RBAC,
      kind: `${kind}Binding`,
      metadata: { namespace, name },
      roleRef: { kind, name: role },
      subjects: [subject ?? { kind: 'ServiceAccount', namespace: 'ops', name }],
    },
  ];
}

function deployment(name, { account = name, namespace = 'ops', replicas = 1, ready = replicas, image = 'app' } = {}) {
  const spec = { serviceAccountName: account, containers: [{ name: 'main', image }] };
  return workload('Deployment', { namespace, name, replicas, spec }, { status: { readyReplicas: ready } });
}

function daemonSet(name, { account = name, nodes = 1 } = {}) {
  const status = { desiredNumberScheduled: nodes, numberReady: nodes };
  return workload('DaemonSet', { namespace: 'ops', name, spec: { serviceAccountName: account } }, { status });
}

const installed = (name, rules, options) => [deployment(name, options), ...grant(name, rules)];
const lease = (name, holderIdentity, minutes) => ({
  apiVersion: 'coordination.k8s.io/v1',
  kind: 'Lease',
  metadata: { namespace: 'ops', name },
  spec: { holderIdentity, renewTime: ago(minutes) },
});
const event = (message, minutes) => ({
  apiVersion: 'v1',
  kind: 'Event',
  metadata: { namespace: 'shop', name: 'blue.1' },
  involvedObject: { kind: 'Widget', namespace: 'shop', name: 'blue' },
  type: 'Warning',
  reason: 'CleanupFailed',
  message,
  lastTimestamp: ago(minutes),
});
const FINALIZER_FIELD = { 'f:metadata': { 'f:finalizers': { 'v:"acme.io/cleanup"': {} } } };
const writtenBy = (manager, fieldsV1, minutes = 600) =>
  widget({ metadata: { managedFields: [{ manager, fieldsV1, time: ago(minutes) }] } });
const BYSTANDERS = [...installed('deployer', [ADMIN]), deployment('web', { account: 'default', namespace: 'site' })];

function viewOf(objects, failures = {}) {
  const contents = new DumpContents();
  for (const object of objects) contents.add(object);
  return memoized(around(dumpView(contents, NOW), async ({ type }, ask) => failures[type.kind ?? type] ?? ask()));
}

const read = (raw) => readObject(typeOfRaw(raw), raw);
function search(cluster, { object = widget(), failures, bystanders = BYSTANDERS } = {}) {
  return findController(
    read(object),
    object.metadata.finalizers[0],
    viewOf([object, ...bystanders, ...cluster], failures),
  );
}

const USER = { kind: 'User', name: 'system:serviceaccount:ops:zebra' };
const GROUP = { kind: 'Group', name: 'system:serviceaccounts:ops' };
const SERVICE = { object: stuck('v1', 'Service', 'acme.io/cleanup') };
const SERVICES = rule(ALL, ['services'], ['']);
const REFUSAL = 'User "system:serviceaccount:ops:zebra" cannot patch resource "widgets" in API group "parts.acme.io"';
const barePod = (phase) =>
  pod('ops', 'bare', {
    spec: { serviceAccountName: 'zebra' },
    status: { phase, conditions: [{ type: 'Ready', status: 'True' }] },
  });

const CENTRAL = installed('acme-controller');
const PROVISIONER = installed('acme-controller', undefined, { image: 'sig-storage/csi-provisioner' });
const NODE_AGENT = [daemonSet('acme-node'), ...grant('acme-node')];
const WINDOWS = daemonSet('acme-node-windows', { account: 'acme-node', nodes: 0 });
const ANY_GROUP = [rule(ALL, ['widgets'], ['*'])];

// Each row: the situation, the cluster, the state, the workload that is named, and options.
// biome-ignore format: a table reads best with one row to a line
const ROWS = [
  ['a name that shares nothing with the finalizer', installed('zebra'), 'running', 'zebra'],
  ['only update', installed('zebra', [rule([...READ, 'update'])]), 'running', 'zebra'],
  ['only patch', installed('zebra', [rule([...READ, 'patch'])]), 'running', 'zebra'],
  ['no ready pod', installed('zebra', undefined, { ready: 0 }), 'failing', 'zebra'],
  ['a binding to the account as a User', [deployment('zebra'), ...grant('zebra', undefined, { subject: USER })], 'running', 'zebra'],
  ["a binding to its namespace's accounts", [deployment('zebra'), ...grant('zebra', undefined, { subject: GROUP })], 'running', 'zebra', { bystanders: [] }],
  ['a RoleBinding that gives no namespace for the account', [deployment('zebra', { namespace: 'shop' }), ...grant('zebra', undefined, { namespace: 'shop', subject: { kind: 'ServiceAccount', name: 'zebra' } })], 'running', 'zebra'],
  ['a Role in another namespace', grant('zebra', undefined, { namespace: 'other' }), 'unknown'],
  ['a rule for this object by name', installed('zebra', [{ ...rule(), resourceNames: ['blue'] }]), 'running', 'zebra'],
  ['a rule for another object by name', installed('zebra', [{ ...rule(), resourceNames: ['red'] }]), 'unknown'],
  ["cluster-admin and the project's name", installed('acme', [ADMIN]), 'running', 'acme'],
  ["cluster-admin and the field manager's name, beside another project's operator", [...installed('zebra', [ADMIN]), ...installed('mail-operator', [rule(), rule(ALL, ['boxes'], ['mail.io'])])], 'running', 'zebra', { object: writtenBy('zebra', FINALIZER_FIELD) }],
  ['a custom kind under k8s.io', installed('zebra', [rule(ALL, ['widgets'], ['acme.k8s.io'])]), 'running', 'zebra', { object: stuck('acme.k8s.io/v1', 'Widget', 'cleanup') }],
  ['cluster-admin alone', [], 'unknown'],
  ['the aggregated edit role', [deployment('ci'), ...grant('ci', undefined, { role: 'edit' })], 'unknown'],
  ['a sibling with fewer rights', [...installed('acme-operator'), ...installed('acme-zebra', [CONTROLLER_RULE])], 'running', 'acme-zebra'],
  ['siblings with one role, told apart by the API group', [...installed('sales-controller'), ...installed('parts-controller')], 'running', 'parts-controller'],
  ['siblings, told apart by the field manager', [...installed('ant'), ...installed('zebra')], 'running', 'zebra', { object: writtenBy('zebra', FINALIZER_FIELD) }],
  ['siblings, told apart by the leader Lease', [...installed('ant'), ...installed('zebra'), lease('1a2b.acme.io', 'zebra-5d4f-x7k2p_9', 0)], 'running', 'zebra'],
  ['a field manager that is the author', [], 'unknown', undefined, { object: writtenBy('deployer', { ...FINALIZER_FIELD, 'f:spec': {} }) }],
  ['a webhook that shares the account', [...installed('acme-operator'), deployment('acme-admission', { account: 'acme-operator' })], 'running', 'acme-operator'],
  ['an unused account beside the controller', [...grant('sales-controller'), ...installed('parts-controller')], 'running', 'parts-controller'],
  ['an old copy at 0 replicas', [...installed('ant', undefined, { replicas: 0 }), ...installed('zebra')], 'running', 'zebra'],
  ['a built-in kind, by the domain of its other rights', [...installed('ant', [SERVICES]), ...installed('zebra', [SERVICES, rule()])], 'running', 'zebra', SERVICE],
  ['a built-in kind that strangers may update', [...installed('ant', [SERVICES]), ...grant('bee', [SERVICES])], 'unknown', undefined, SERVICE],
  ['an account that nothing runs as', grant('zebra'), 'gone'],
  ['the same, with a finished pod', [...grant('zebra'), barePod('Succeeded')], 'gone'],
  ['the same, with a reader of the kind', [...grant('zebra'), ...installed('ant', [rule(READ)])], 'gone'],
  ['a workload at 0 replicas', installed('zebra', undefined, { replicas: 0 }), 'gone', 'zebra'],
  ['the same, with a sibling that may update it', [...installed('parts-controller', undefined, { replicas: 0 }), ...installed('ant')], 'unknown', 'parts-controller'],
  ["an unused account, and a wildcard in the object's namespace", [...grant('zebra'), deployment('ant'), ...grant('ant', [ADMIN], { namespace: 'shop' })], 'unknown'],
  ['the same, in another namespace', [...grant('zebra'), deployment('ant'), ...grant('ant', [ADMIN], { namespace: 'other' })], 'gone'],
  ['the same, at 0 replicas', [...grant('zebra'), deployment('ant', { replicas: 0 }), ...grant('ant', [ADMIN], { namespace: 'shop' })], 'gone'],
  ['an unused account, and a wildcard over the API group', [...grant('zebra', [CONTROLLER_RULE]), ...installed('ant', [rule(['*'], ['*'])])], 'unknown'],
  ['an unused account, and a wildcard group for this resource', [...grant('zebra'), ...installed('ant', [rule(ALL, ['widgets'], ['*'])])], 'unknown'],
  ['a controller that lost only watch', installed('zebra', [rule(['get', 'list', 'update'])]), 'failing', 'zebra'],
  ['a controller with no get', installed('zebra', [rule(['list', 'watch', 'update'])]), 'running', 'zebra'],
  ['a bare pod', [...grant('zebra'), barePod('Running')], 'running', 'bare'],
  ['an unused account, and a like-named cluster-admin', [...grant('zebra'), ...installed('acme', [ADMIN])], 'unknown'],
  ['an unused account, and a sibling that may update it', [...grant('parts-controller'), ...installed('sales-controller')], 'unknown'],
  ['an account that only its webhook still uses', [...grant('acme-operator'), deployment('acme-admission', { account: 'acme-operator' })], 'unknown'],
  ['an account that only another part still uses', [...grant('acme-operator'), deployment('acme-extras', { account: 'acme-operator' })], 'unknown'],
  ['an account that only another controller still uses', [...grant('acme-operator'), deployment('billing-operator', { account: 'acme-operator' })], 'unknown'],
  ['the same, where the object names that controller', [...grant('acme-operator'), deployment('parts-operator', { account: 'acme-operator' })], 'running', 'parts-operator'],
  ["a release's prefix on the workload alone", [...grant('acme-operator'), deployment('prod-acme-operator', { account: 'acme-operator' })], 'running', 'prod-acme-operator'],
  ['a sibling that fits as well as an unused account', [...installed('ant'), ...grant('zebra')], 'unknown'],
  ['a sibling that fits as well as another program at 0 replicas', [...installed('ant'), ...installed('zebra', undefined, { replicas: 0, image: 'other' })], 'unknown'],
  ["an old install's account in another namespace", [...installed('zebra'), ...grant('old', undefined, { subject: { kind: 'ServiceAccount', namespace: 'old', name: 'zebra' } })], 'running', 'zebra'],
  ['a node agent with the same rights', [...CENTRAL, ...NODE_AGENT], 'running', 'acme-controller'],
  ['the same, with a variant that matches no node', [...CENTRAL, WINDOWS, ...NODE_AGENT], 'running', 'acme-controller'],
  ['a node agent that is missing', [...CENTRAL, ...grant('acme-node')], 'unknown'],
  ['a node agent that matches no node', [...CENTRAL, daemonSet('acme-node', { nodes: 0 }), ...grant('acme-node')], 'unknown'],
  ['a missing node agent with fewer rights', [...installed('acme-controller', [CONTROLLER_RULE]), ...grant('acme-node')], 'running', 'acme-controller'],
  ['a missing node agent, where the controller holds the Lease', [...CENTRAL, ...grant('acme-node'), lease('1a2b.acme.io', 'acme-controller-5d4f-x7k2p_9', 0)], 'running', 'acme-controller'],
  ['a node agent that its operator has not started', [...installed('acme-operator', [rule(), rule(ALL, ['daemonsets'], ['apps'])]), ...grant('acme-node')], 'running', 'acme-operator'],
  ["a CSI driver's own kind", [...PROVISIONER, WINDOWS, ...NODE_AGENT], 'running', 'acme-node'],
  ['the same, with rules for any API group', [PROVISIONER[0], NODE_AGENT[0], ...grant('acme-controller', ANY_GROUP), ...grant('acme-node', ANY_GROUP)], 'running', 'acme-node'],
  ['the same, without its node plugin', [...PROVISIONER, ...grant('acme-node')], 'unknown'],
  ["a CSI driver's finalizer on a built-in kind", [PROVISIONER[0], NODE_AGENT[0], ...grant('acme-controller', [SERVICES]), ...grant('acme-node', [SERVICES])], 'running', 'acme-controller', SERVICE],
  ['a stranger that shares only the word provider', [deployment('provider-mail')], 'unknown', undefined, { object: stuck('cluster.x-k8s.io/v1', 'Widget', 'provider.cluster.x-k8s.io') }],
  ['an unused account, and a workload at 0 replicas that fits less well', [...grant('acme-widget-controller', [CONTROLLER_RULE]), ...installed('acme-manager', [rule(READ)], { replicas: 0 })], 'unknown'],
  ["an install hook's account", grant('acme-upgrade-crds'), 'unknown'],
  ['an unused cluster-admin', grant('acme-manager', [ADMIN]), 'unknown'],
  ["an unused account, and a User with a controller's rights", [...grant('zebra'), ...grant('hosted', [CONTROLLER_RULE], { subject: { kind: 'User', name: 'hosted' } })], 'unknown'],
  ['a Lease held from outside', [...grant('zebra'), lease('1a2b.acme.io', 'laptop_9', 0)], 'running'],
  ['a lapsed Lease alone', [lease('1a2b.acme.io', 'laptop_9', 90)], 'unknown'],
  ['a recent Event', [...grant('zebra'), event('bucket not empty', 3)], 'running'],
  ['an old Event', [...grant('zebra'), event('bucket not empty', 45)], 'gone'],
  ['a recent write of the status', grant('zebra'), 'running', undefined, { object: writtenBy('manager', { 'f:status': {} }, 2) }],
  ["a person's recent write", grant('zebra'), 'gone', undefined, { object: writtenBy('kubectl-edit', { 'f:status': {} }, 2) }],
  ['a controller that may only read', installed('zebra', [rule(READ)]), 'failing', 'zebra'],
  ['a controller whose binding is gone', [deployment('acme-operator')], 'failing', 'acme-operator'],
  ['a controller that is refused the one verb that it uses', [...installed('zebra', [rule([...READ, 'update'])]), event(REFUSAL, 3)], 'failing', 'zebra'],
  ['the same, once it has that verb', [...installed('zebra'), event(REFUSAL, 3)], 'running', 'zebra'],
  ['a dashboard that may only read', installed('acme-dashboard', [rule(READ)]), 'unknown'],
  ['a sibling that reads this kind and writes its own', installed('acme-operator', [rule(READ), rule(ALL, ['gears'])]), 'unknown'],
];

t.test('the state and the workload', async (t) => {
  for (const [situation, cluster, state, name, options] of ROWS) {
    const found = await search(cluster, options);
    t.same([found.state, found.name?.split('/')[1]], [state, name], `${situation}: ${found.clue}`);
  }
});

t.test('a failed lookup is never gone, and the answer names it', async (t) => {
  const kinds = 'ClusterRole ClusterRoleBinding Role RoleBinding Deployment StatefulSet DaemonSet Lease Event Pod';
  for (const kind of kinds.split(' '))
    for (const failure of [FORBIDDEN, failed('500')]) {
      const found = await search(grant('zebra'), { failures: { [kind]: failure } });
      t.match(found, { state: 'unknown', complete: false, clue: `${kind.toLowerCase()}s (${failure.reason})` }, kind);
      t.notOk(foundNoController(found));
    }
  const named = await search(installed('acme-operator'), { failures: { Role: FORBIDDEN } });
  t.match(named, { state: 'unknown', likely: 'running', name: 'deployment/acme-operator', clue: 'RBAC' });
});

t.test('a file without RBAC names a workload, but proves nothing gone', async (t) => {
  const options = { bystanders: [deployment('web', { namespace: 'site' })] };
  t.match(await search([deployment('acme-operator')], options), { state: 'running', complete: false });
  t.match(await search([deployment('acme-operator', { replicas: 0 })], options), { state: 'unknown', start: 'scale' });
  t.match(await search([], options), { state: 'unknown', clue: 'clusterroles' });
});

t.test('what resolve and teardown are told', async (t) => {
  const [nothing, gone, scaled, two, refused] = await Promise.all([
    search([]),
    search(grant('zebra')),
    search(installed('zebra', undefined, { replicas: 0 })),
    search([...installed('ant'), ...installed('zebra')]),
    search([...installed('zebra', [rule([...READ, 'update'])]), event(REFUSAL, 3)]),
  ]);
  t.match(nothing.clue, 'no controller found');
  t.same([nothing, gone, scaled, two].map(foundNoController), [true, false, false, false]);
  t.same([nothing, gone, scaled, two].map(needsSkipCleanup), [true, false, true, true]);
  t.same(
    two.candidates,
    ['ant', 'zebra'].map((name) => ({ namespace: 'ops', name: `deployment/${name}` })),
  );
  t.equal(gone.candidates, undefined);
  t.match(refused, { lastError: REFUSAL, missingRule: { apiGroup: 'parts.acme.io', resource: 'widgets' } });
  t.same(refused.missingRule.verbs, ['patch']);
});

t.test('siblings that the evidence cannot tell apart are candidates, and removal needs --skip-cleanup', async (t) => {
  const found = await search([...CENTRAL, daemonSet('acme-node', { nodes: 0 }), ...grant('acme-node')]);
  t.same(
    found.candidates.map(({ name }) => name),
    ['daemonset/acme-node', 'deployment/acme-controller'],
  );
  t.same([foundNoController(found), needsSkipCleanup(found)], [false, true]);
});

t.test('the JSON lists the candidates when more than one workload fits', async (t) => {
  const view = viewOf([widget(), ...installed('ant'), ...installed('zebra')]);
  const answer = await explain(read(widget()), { view, settingsFor: () => new Policy().base.watchdog });
  t.same(
    diagnosisJson(answer).controller.candidates,
    ['ant', 'zebra'].map((name) => ({ namespace: 'ops', name: `deployment/${name}` })),
  );
});

t.test('a workload with a wildcard is named', async (t) => {
  const local = [deployment('ant'), ...grant('ant', [ADMIN], { namespace: 'shop' })];
  t.same((await search([...grant('zebra'), ...local])).candidates, [{ namespace: 'ops', name: 'deployment/ant' }]);
  t.match(await search(grant('zebra')), { state: 'gone', clue: 'deployment/deployer in ops' });
});

t.test('the missing rule has every verb that the controller lacks', async (t) => {
  for (const [cluster, verbs] of [
    [[deployment('acme-operator')], ALL],
    [installed('zebra', [rule(READ)]), ['update', 'patch']],
    [installed('zebra', [rule(['get', 'watch', 'patch'])]), ['list']],
  ])
    t.match((await search(cluster)).missingRule.command, `--verb=${verbs.join()} `);
});

t.test('from a workload to the objects that it finalizes', async (t) => {
  const cluster = [widget(), ...BYSTANDERS, ...installed('zebra', [CONTROLLER_RULE]), ...installed('acme-dashboard')];
  const finalized = async (name) => (await objectsFinalizedBy([read(deployment(name))], viewOf(cluster))).length;
  t.same(await Promise.all(['zebra', 'acme-dashboard', 'deployer'].map(finalized)), [1, 0, 0]);
});

async function why(object, cluster = [], failures = {}) {
  const view = viewOf([object, ...BYSTANDERS, ...cluster], failures);
  const { diagnosis } = await explain(read(object), { view, settingsFor: () => new Policy().base.watchdog });
  const removal = diagnosis.nextSteps.find(({ code }) => code === 'remove-finalizer');
  return { ...diagnosis, removal, text: JSON.stringify([diagnosis.summary, diagnosis.evidence, diagnosis.nextSteps]) };
}

t.test('why offers removal last, with --skip-cleanup unless the controller is proven gone', async (t) => {
  t.match((await why(widget())).removal.operation, '--skip-cleanup');
  t.notMatch((await why(widget(), grant('zebra'))).removal.operation, '--skip-cleanup');
  for (const cluster of [installed('zebra', [rule(READ)]), installed('zebra', undefined, { replicas: 0 })])
    t.equal((await why(widget(), cluster)).removal, undefined);
  t.equal((await why(widget({ metadata: { deletionTimestamp: ago(5) } }), installed('zebra'))).removal, undefined);
  t.match((await why(widget(), installed('zebra'))).removal.operation, '--skip-cleanup', 'after an hour of silence');
});

t.test("Karpenter's finalizer", async (t) => {
  const nodeClaim = (labels) =>
    stuck('karpenter.sh/v1', 'NodeClaim', 'karpenter.sh/termination', { metadata: { namespace: undefined, labels } });
  const leftOver = grant('karpenter', [rule(ALL, ['nodeclaims'], ['karpenter.sh'])]);
  const own = await why(nodeClaim({}), leftOver);
  t.equal(own.controller.state, 'gone');
  t.notMatch(own.text, 'terminationGracePeriod', 'an edit of the NodePool does not reach this NodeClaim');
  const hosted = await why(nodeClaim({ 'eks.amazonaws.com/compute-type': 'auto' }), leftOver);
  t.match(hosted.controller, { state: 'unknown', clue: /EKS Auto Mode.*outside the cluster/ });
  t.notMatch(hosted.text, /install/i);
});

t.test('a VolumeAttributesClass waits for its PVCs and PVs', async (t) => {
  const gold = stuck('storage.k8s.io/v1', 'VolumeAttributesClass', 'kubernetes.io/vac-protection', {
    metadata: { namespace: undefined, name: 'gold' },
  });
  const claim = (name, more) => ({
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { namespace: 'shop', name },
    ...more,
  });
  const answer = await why(gold, [
    claim('asks', { spec: { volumeAttributesClassName: 'gold' } }),
    claim('has', { status: { currentVolumeAttributesClassName: 'gold' } }),
    claim('other', { spec: { volumeAttributesClassName: 'silver' } }),
    {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: 'disk' },
      spec: { volumeAttributesClassName: 'gold' },
    },
  ]);
  t.match(answer.summary, /shop\/asks.*shop\/has.*disk/);
  t.notMatch(answer.summary, 'other');
  t.same(
    answer.nextSteps.map(({ code }) => code),
    ['repair', 'do-not'],
  );
  t.equal((await why(gold)).removal, undefined, 'nor is removal offered when its users are not known');
});

t.test("Rook's disaster-protection stays while a CephCluster exists", async (t) => {
  const finalizer = 'ceph.rook.io/disaster-protection';
  const secret = stuck('v1', 'Secret', finalizer);
  const ceph = (namespace) => ({
    apiVersion: 'ceph.rook.io/v1',
    kind: 'CephCluster',
    metadata: { namespace, name: 'main' },
  });
  const rows = [
    ['one in its namespace', [ceph('shop')], {}, true],
    ['one in another namespace', [ceph('other')], {}, false],
    ['a list that fails', [ceph('other')], { CephCluster: FORBIDDEN }, true],
    ['a file without the kind', [], {}, true],
    ['a CRD that is known to be gone', [], { CustomResourceDefinition: { state: 'absent', proven: true } }, false],
  ];
  for (const [situation, cluster, failures, isProtected] of rows) {
    const protection = await protectionOf(read(secret), finalizer, viewOf(cluster, failures));
    const answer = await why(secret, cluster, failures);
    t.same([protection !== undefined, answer.removal === undefined], [isProtected, isProtected], situation);
    t.notMatch(answer.text, /restart|install/i);
  }
  t.match((await why(secret, [ceph('shop')])).summary, 'cephcluster.ceph.rook.io/main');
});

t.test("Crossplane's deletionPolicy is advised only for a cluster-scoped kind", async (t) => {
  const bucket = (namespace) =>
    stuck('s3.acme.io/v1', 'Bucket', 'finalizer.managedresource.crossplane.io', { metadata: { namespace } });
  const [namespaced, clusterScoped] = await Promise.all([why(bucket('shop')), why(bucket(undefined))]);
  t.match(namespaced.text, 'managementPolicies');
  t.notMatch(namespaced.text, 'deletionPolicy');
  t.match(clusterScoped.text, /managementPolicies.*deletionPolicy: Orphan/);
});

t.test("each of Percona's deleting finalizers is known to keep data when removed", async (t) => {
  for (const name of ['pxc-pvc', 'proxysql-pvc', 'psmdb-pvc', 'pvc', 'ssl', 'backup', 'backups', 'pitr-chunks'])
    t.match(costOfRemoving(`percona.com/delete-${name}`), /^keeps/, name);
  t.notMatch(costOfRemoving('percona.com/delete-pxc-pods-in-order'), /^keeps/);
});

t.test('a running controller gets a resolve command, with a backup file for each object', async (t) => {
  const commandIn = async (namespace) =>
    (await why(widget({ metadata: { namespace, deletionTimestamp: ago(5) } }), installed('zebra'))).nextSteps.at(-1)
      .command;
  t.match(await commandIn('shop'), /resolve .* --backup shop_widget\S*_blue-backup.json --skip-cleanup/);
  t.match(await commandIn('lab'), /--backup lab_widget/);
  const scaled = await search(installed('zebra', undefined, { replicas: 0 }));
  t.equal(controllerRefusal('acme.io/cleanup', scaled).text.match(/scaled to 0/g).length, 1);
});

t.test('the check that is meant for another user impersonates nobody', async (t) => {
  const [object, view] = [read(widget()), viewOf([widget()], { PersistentVolumeClaim: FORBIDDEN })];
  const chain = await explain(object, { view, settingsFor: () => new Policy().base.watchdog });
  const [{ diagnosis }] = await withCluster({ flags: { context: 'prod', as: 'u', asGroup: ['g'] } }, () =>
    withDiskWarnings([chain], new Map([[identityOf(object), object]]), view, 'disks'),
  );
  t.match(diagnosis.nextSteps[0].command, / impact .* --context prod$/);
});
