// What `why` says where a finalizer's controller gives no error, or where what it needs does not run.
import t from 'tap';
import { merged, pod, workload } from '#test/support/objects.js';
import {
  ago,
  CLOSED,
  checkRows,
  core,
  custom,
  DELETED,
  event,
  finalized,
  NOW,
  namespace,
  operator,
  owned,
  refusal,
  why,
  widget,
} from './controllers.js';

const mentioned = (minutes) => ({ lastMention: 'Reconciling', lastMentionAt: NOW - minutes * 60_000 });
const crd = (metadata) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'widgets.acme.io', ...metadata },
  spec: {
    group: 'acme.io',
    scope: 'Namespaced',
    names: { kind: 'Widget', plural: 'widgets' },
    versions: [{ name: 'v1', served: true, storage: true }],
  },
});
const service = (type) =>
  core('Service', 'edge', {
    metadata: { ...DELETED, finalizers: ['service.kubernetes.io/load-balancer-cleanup'] },
    spec: { type },
  });
const webhook = (kind, home, resources = ['widgets']) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: `${kind}WebhookConfiguration`,
  metadata: { name: 'gate' },
  webhooks: [
    {
      name: 'gate.example.com',
      clientConfig: { service: { namespace: home, name: 'gate' } },
      rules: [{ apiGroups: ['*'], operations: ['UPDATE'], resources }],
    },
  ],
});
const homes = [namespace(), namespace({ name: 'kube-system' })];
const labelled = (kind, value, metadata = {}) =>
  custom(kind, 'fern', { metadata: { labels: { 'acme.io/widget-name': value }, ...metadata } });
const inCluster = (name) => ({ metadata: { labels: { 'acme.io/cluster-name': name } } });
const task = custom('Task', 'blue-gc', owned('Widget', 'blue'));
const podOf = (phase) => merged(pod('shop', 'blue-gc-0'), { ...owned('Task', 'blue-gc'), status: { phase } });
const snapshot = (status) =>
  custom('WidgetSnapshot', 'nightly', {
    spec: { widgetName: 'blue' },
    status: { conditions: [{ type: 'Progressing', status }] },
  });
const localRbac = operator()
  .slice(1)
  .map((each) =>
    merged(each, {
      kind: each.kind.replace('Cluster', ''),
      metadata: { namespace: 'ops' },
      ...(each.roleRef && { roleRef: { kind: 'Role' } }),
    }),
  );
const otherRbac = [
  { ...operator()[1], rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }] },
  operator()[2],
];
const server = (readyReplicas, more) =>
  workload('StatefulSet', { namespace: 'shop', name: 'db' }, merged(more, { status: { readyReplicas } }));
const USUAL = /^Check whether anything .* is left/;

// biome-ignore format: a table reads best with one row to a line
const ROWS = [
  ['nothing ties the controller to it', { log: {} }, undefined, /from a component that is gone/, true],
  ['its log does', { log: mentioned(59) }, undefined, /cover this object. Or delete/, true],
  ['its CRD is going too', { others: [crd(DELETED)], log: {} }, undefined, /^Check whether the controller was uninstalled/, true],
  ['its CRD is going, but the controller saw the deletion', { others: [crd(DELETED)], log: mentioned(59) }, undefined, USUAL, true],
  ['its CRD stays', { others: [crd()], log: {} }, undefined, USUAL, true],
  ['a Service that is no LoadBalancer', { object: service('NodePort'), controller: [] }, undefined, /never had the type LoadBalancer/, true],
  ['a LoadBalancer', { object: service('LoadBalancer'), controller: [] }, undefined, /^Look for this object's resources at your cloud/, true],
  ['webhooks whose namespace is gone', { others: [...homes, webhook('Mutating', 'gone'), webhook('Validating', 'gone')], log: {} }, undefined, /delete mutatingwebhookconfiguration\/gate validatingwebhookconfiguration\/gate$/, false],
  ['a webhook whose namespace is there', { others: [...homes, webhook('Mutating', 'kube-system')], log: {} }, undefined, USUAL, true],
  ['a user with its name in a label', { others: [labelled('Plant', 'blue')], log: 'still in use' }, 'in-use', /^If the controller waits for plant.acme.io\/fern/, false],
  ['a label with another name', { others: [labelled('Plant', 'red')], log: 'still in use' }, 'in-use', /^Find the user/, false],
  ['a server that refuses, and a namesake', { others: [custom('Plant', 'blue')], log: 'code: 500 (chain "blue" needs http)' }, 'other', /^If the controller waits for plant.acme.io\/blue/, true],
  ['a server that fails, and a namesake', { others: [custom('Plant', 'blue')], log: 'code: 500 (out of memory)' }, 'other', /^Fix the error on that server/, true],
  ['a wait for a kind that only another cluster has', { object: widget(inCluster('east')), others: [custom('Site', 'west', inCluster('west'))], log: 'Waiting for Site' }, 'waiting', /^Check that its Site is gone/, true],
  ['a wait for a kind that its cluster has', { object: widget(inCluster('east')), others: [custom('Site', 'east', inCluster('east'))], log: 'Waiting for Site' }, 'waiting', /^Find what it waits for/, true],
  ['a failed pod of a cleanup task', { others: [task, podOf('Failed')], log: {} }, undefined, /^Fix what keeps the Pod from succeeding/, true],
  ['one that succeeded', { others: [task, podOf('Succeeded')], log: {} }, undefined, USUAL, true],
  ['a denial, which may hide that the resource is gone', { log: 'AccessDenied' }, 'forbidden', /^First check that the resource exists/, false],
  ['an operator that serves only its own namespace', { controller: [operator({ env: [{ name: 'WATCH_NAMESPACE', value: 'ops' }] })[0], ...localRbac], others: [CLOSED], log: {} }, undefined, /^No controller is left/, true],
  ['a finished snapshot of it', { object: finalized('acme.io/source-protection'), others: [snapshot('False')], log: {} }, undefined, /^Check that no custom resource refers/, true],
  ['a snapshot in progress', { object: finalized('acme.io/source-protection'), others: [snapshot('True')], log: {} }, undefined, /^Let widgetsnapshot.acme.io\/nightly finish/, false],
  ['a run that began before the deletion', { object: widget({ metadata: { deletionTimestamp: ago(5) }, status: { conditions: [{ type: 'Reconciling', status: 'True' }] } }), log: {} }, undefined, /^Wait for that run/, false],
  ['a missing object with no name, in a Terminating namespace', { others: [CLOSED], log: 'Referenced Login / not found' }, 'missing-dependency', /cannot be created again/, false],
  ['an absence from before the deletion', { object: widget({ status: { conditions: [{ type: 'Ready', status: 'False', message: 'instance does not exist', lastTransitionTime: ago(600) }] } }), log: {} }, undefined, USUAL, true],
  ['an operator with no RBAC for the kind, whose log was not read', { controller: [operator()[0], ...otherRbac] }, undefined, /^Check whether the log .* grant nothing/, true],
  ['one whose log shows no refusal', { controller: [operator()[0], ...otherRbac], log: { reachesBackTo: 0 } }, undefined, /^Check whether the controller of acme.io is running/, true],
  ['a user that was there at the last try', { others: [event('still in use', 50)] }, 'in-use', /^Its last try was 50m ago/, false],
  ['a user that is still there', { others: [event('still in use', 2)] }, 'in-use', /^Find the user/, false],
  ['a policy that forbids the deletion', { object: widget({ spec: { terminationPolicy: 'DoNotTerminate' } }), log: {} }, undefined, /^spec.terminationPolicy forbids/, false],
  ['a lifecycle hook', { object: widget({ spec: { lifecycleHooks: { preDrain: [{ name: 'quorum' }] } } }), log: {} }, undefined, /clears it once that is safe/, false],
  ['a feature that is named like a pause', { object: widget({ metadata: { annotations: { 'acme.io/feature.suspend': 'true' } } }), log: {} }, undefined, USUAL, true],
  ['its own name in its spec', { object: widget({ spec: { widgetName: 'blue' } }), log: {} }, undefined, USUAL, true],
  ["a finalizer with its dependent's kind", { object: finalized('acme.io/plant'), others: [custom('Plant', 'fern', owned('Widget', 'blue'))], log: {} }, undefined, /each waits for the other/, false],
  ["another project's object, named with its kind", { others: [{ apiVersion: 'farm.example/v1', kind: 'Field', metadata: { name: 'north-1' } }], log: 'Waiting on Field north-1' }, 'waiting', /^Let field.farm.example\/north-1 finish/, false],
  ['a shard', { object: widget({ metadata: { labels: { 'sharding.acme.io/key': 'b' } } }), log: {} }, undefined, /^Check that the copy which handles/, true],
  ["a tenant's ServiceAccount, refused outside its namespace", { log: refusal('delete', 'configmaps', 'mail:deployer') }, 'forbidden', /only if it is meant to manage[^\n]*\n$/, false],
  ['a workload of its own that still runs', { others: [server(1, owned('Widget', 'blue'))], log: 'AccessDenied' }, 'forbidden', /^Finishing .* statefulset\/db, which still runs.* out of the ownerReferences of all/, false],
  ['one that only has its name in a label', { others: [server(1, { metadata: { labels: { 'acme.io/w': 'blue' } } })], log: 'AccessDenied' }, 'forbidden', /^Finishing .* statefulset\/db.*: remove the finalizer/, false],
  ["another project's label", { others: [server(1, { metadata: { labels: { 'mail.example/w': 'blue' } } })], log: 'AccessDenied' }, 'forbidden', /^(?!Finishing)First check/, false],
  ['a policy that destroys', { object: widget({ spec: { deletionPolicy: 'Delete' } }), log: 'AccessDenied' }, 'forbidden', /^Finishing .* change spec.deletionPolicy/, false],
  ['a policy that keeps', { object: widget({ spec: { deletionPolicy: 'Retain' } }), log: 'AccessDenied' }, 'forbidden', /^(?!Finishing)First check/, false],
  ['an explicit deny', { log: 'AccessDenied: with an explicit deny in a service control policy' }, 'denied', /has deletion protection/, false],
  ['a kind that has moved to another API group', { controller: [operator()[0], { ...operator()[1], rules: [{ apiGroups: ['k8s.acme.com'], resources: ['*'], verbs: ['*'] }] }, operator()[2]], others: [custom('Widget', 'blue', { apiVersion: 'k8s.acme.com/v1', metadata: { uid: 'new' } })] }, undefined, /^Do not start the old controller/, true],
  ['a user that gives only a name and a namespace', { object: finalized('acme.io/in-use'), others: [custom('Plant', 'fern', { metadata: { namespace: 'mail' }, spec: { widget: { name: 'blue', namespace: 'shop' } } })] }, undefined, /^Delete plant.acme.io\/fern once/, false],
  ['a denial, and an owner that is gone', { object: widget(owned('Site', 'east')), others: [custom('Site', 'west')], log: 'AccessDenied' }, 'forbidden', /^First check that the resource exists/, false],
  ['a recurring line that may be about another object', { others: [custom('Plant', 'fern-1')], log: 'still used by Plant fern-1', about: 'nearby' }, 'in-use', /^Find the user[^\n]*\n$/, false],
  ["a data shard's label", { object: widget({ metadata: { labels: { 'acme.io/sharding-name': 'b' } } }), log: {} }, undefined, USUAL, true],
  ['a list of Secrets', { object: widget({ spec: { secrets: [{ name: 'key', namespace: 'shop' }] } }), others: [core('Secret', 'other')], log: {} }, undefined, /Secret shop\/key/, false],
  ['a policy that is no text', { object: widget({ spec: { deletionPolicy: { toString: 1 } } }), log: {} }, undefined, USUAL, true],
  ['a namespace that is gone', { others: [namespace({ name: 'kube-system' })], log: {} }, undefined, /create namespace shop$/, false],
  ['a file that may only leave its namespace out', { others: [namespace({ name: 'mail' })], log: {} }, undefined, USUAL, true],
  ['a referent whose state the error gives', { object: widget({ spec: { serverName: 'one' } }), others: [custom('Server', 'two')], log: 'Server is in a deleting state' }, 'other', /^Fix the error/, true],
  ['a restore that reads it', { others: [custom('WidgetRestore', 'back', { spec: { widgetName: 'blue' } })], log: 'AccessDenied' }, 'forbidden', /^First check that widgetrestore.acme.io\/back has finished/, false],
  ['an API version that Kubernetes has removed', { log: 'no matches for kind "PodSecurityPolicy" in version "policy/v1beta1"' }, 'missing-dependency', /mapkubeapis/, true],
  ['a Node that is gone', { log: 'cannot check node: nodes "w9" not found' }, 'missing-dependency', /before you remove the finalizer/, true],
  ['a name that only may be an object\'s', { object: widget({ spec: { bucketName: 'exports' } }), others: [custom('ObjectBucket', 'other')], log: 'exit status 2' }, 'other', /^Fix the error/, true],
  ['a timeout', { log: 'context deadline exceeded' }, 'other', /^Check whether the server/, true],
  ['a Secret that it owns', { others: [core('Secret', 'key', owned('Widget', 'blue'))], log: {} }, undefined, /^First save a copy of secret\/key/, true],
  ['a Secret that outlives what it protects', { object: core('Secret', 'mon', { metadata: { ...DELETED, finalizers: ['ceph.rook.io/disaster-protection'] } }), others: [{ ...crd(), metadata: { name: 'cephclusters.ceph.rook.io' }, spec: { ...crd().spec, group: 'ceph.rook.io', names: { kind: 'CephCluster', plural: 'cephclusters' } } }, custom('CephCluster', 'other', { apiVersion: 'ceph.rook.io/v1', metadata: { namespace: 'mail' } })] }, undefined, /^First save a copy of this Secret/, true],
];

t.test('the first step', (t) => checkRows(t, ROWS));

t.test('the cause says what the silence suggests', async (t) => {
  const summaryOf = async (cluster) => (await why({ log: {}, ...cluster })).summary;
  const child = widget(owned('Site', 'east'));
  const recent = widget({ metadata: { deletionTimestamp: ago(5) } });
  t.match(await summaryOf({ log: mentioned(59) }), 'ended its work without removing');
  t.match(await summaryOf({ log: mentioned(90) }), 'has not logged the deletion');
  t.match(await summaryOf({ object: recent, log: mentioned(9) }), 'may have missed it');
  t.notMatch(await summaryOf({ object: recent, log: mentioned(4) }), 'missed');
  t.match(await summaryOf({ others: [CLOSED] }), 'lost its pod, RBAC or watch when the namespace');
  t.match(await summaryOf({ object: child, others: [custom('Site', 'east')] }), 'is not being deleted');
  const waiting = custom('Site', 'east', { metadata: { ...DELETED, finalizers: ['foregroundDeletion'] } });
  t.match(await summaryOf({ object: child, others: [waiting] }), 'each waits for the other');
});

t.test('a Terminating object with its name in a label is followed', async (t) => {
  t.equal((await why({ others: [labelled('Plant', 'blue', DELETED)], log: {} })).cause, 'held-by-dependent');
  t.equal((await why({ others: [labelled('Plant', 'red', DELETED)], log: {} })).cause, 'content-finalizer');
});

t.test('a foreground deletion with no dependent points to a webhook for updates', async (t) => {
  const cluster = { object: finalized('foregroundDeletion'), controller: operator() };
  const others = [...homes, pod('shop', 'other')];
  const [first] = (await why({ ...cluster, others: [...others, webhook('Validating', 'kube-system')] })).nextSteps;
  t.match(first, { code: 'delete', text: 'gate.example.com probably denies', command: '--cascade=background' });
  t.match((await why({ ...cluster, others })).nextSteps[0].text, 'kube-controller-manager runs');
});

t.test('an empty namespace points to the webhooks that get its updates', async (t) => {
  const object = merged(CLOSED, { spec: { finalizers: ['kubernetes'] } });
  const firstWith = async (resources) =>
    (await why({ object, others: [webhook('Validating', 'ops', resources)] })).nextSteps[0].text;
  t.match(await firstWith(['namespaces']), /^Webhook gate.example.com may deny/);
  t.match(await firstWith(['widgets']), /^Check that kube-controller-manager/);
});
