// What the objects around a finalizer suggest, where its controller's words do not explain it.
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
  namespace,
  operator,
  owned,
  refusal,
  why,
  widget,
} from './controllers.js';

const condition = (status, minutes, type = 'Ready') => ({
  metadata: { creationTimestamp: ago(600) },
  status: { conditions: [{ type, status, lastTransitionTime: ago(minutes) }] },
});
const peer = (more = {}, finalizers = DELETED.finalizers) =>
  custom('Widget', 'green', merged({ metadata: { finalizers } }, more));
const node = (name) => ({ apiVersion: 'v1', kind: 'Node', metadata: { name } });
const member = (name, more = {}) =>
  merged({ apiVersion: 'acme.io/v1', kind: 'MemberCluster', metadata: { name } }, more);
const named = (serverName) => ({ spec: { name: 'orders', serverName } });
const servers = [custom('Server', 'one'), custom('Server', 'two')];
const server = (readyReplicas) =>
  workload(
    'StatefulSet',
    { namespace: 'shop', name: 'blue-db' },
    merged(owned('Widget', 'blue'), { status: { readyReplicas } }),
  );
const SNAPSHOTS = 'snapshot.storage.k8s.io';
const content = (deletionPolicy) => ({
  apiVersion: `${SNAPSHOTS}/v1`,
  kind: 'VolumeSnapshotContent',
  metadata: { name: 'blue', ...DELETED },
  spec: { deletionPolicy },
});
const operatorOf = (group, resource) => [
  operator()[0],
  { ...operator()[1], rules: [{ apiGroups: [group], resources: [resource], verbs: ['*'] }] },
  operator()[2],
];
const NEVER = /^Check whether the resource exists/;
const USUAL = /^Check whether anything .* is left/;
const AGENT = /get its agent running/;

// biome-ignore format: a table reads best with one row to a line
const ROWS = [
  ['never ready', { object: widget(condition('False', 600)), log: 'AccessDenied' }, 'forbidden', NEVER, true],
  ['ready until later', { object: widget(condition('False', 300)), log: 'AccessDenied' }, 'forbidden', /Grant that access/, false],
  ['never ready, but with an ID', { object: merged(widget(condition('False', 600)), { status: { id: 'w-1' } }), log: 'AccessDenied' }, 'forbidden', /Grant that access/, false],
  ['never ready, but in use', { object: widget(condition('False', 600)), log: 'BucketNotEmpty' }, 'in-use', /Save what/, false],
  ['never ready, and its controller is down', { object: widget(condition('False', 600)), controller: operator({ ready: 0 }) }, undefined, /^Fix deployment/, false],
  ['still Pending', { object: widget({ status: { phase: 'Pending' } }), log: {} }, undefined, NEVER, true],
  ['no ID where its peers have one', { others: [peer({ spec: { providerID: 'i-1' } })], log: 'exit status 3' }, 'other', NEVER, true],
  ['no ID, like its peers', { others: [peer()], log: 'exit status 3' }, 'other', /^Fix the error/, true],
  ['a twin', { object: widget(named('one')), others: [peer(named('one')), ...servers], log: 'still in use' }, 'in-use', /repair nothing/, true],
  ['a twin, where a repair would destroy the resource', { object: widget(named('one')), others: [peer(named('one')), ...servers], log: 'ExpiredToken' }, 'unreachable', /repair nothing/, true],
  ['the same name on another server', { object: widget(named('one')), others: [peer(named('two')), ...servers], log: 'still in use' }, 'in-use', /^Find the user/, false],
  ['the finalizer of a lost node', { object: finalized('acme.io/w3'), others: [peer({}, ['acme.io/w1', 'acme.io/w3']), node('w1')], log: {} }, undefined, /^Check that node w3 is gone/, true],
  ['the finalizer of a node that exists', { object: finalized('acme.io/w3'), others: [peer({}, ['acme.io/w1', 'acme.io/w3']), node('w1'), node('w3')], log: {} }, undefined, USUAL, true],
  ['another class', { object: widget({ spec: { className: 'b' } }), others: [peer({ spec: { className: 'a' } })], log: {} }, undefined, /when the class changed/, true],
  ['the same class', { object: widget({ spec: { className: 'a' } }), others: [peer({ spec: { className: 'a' } })], log: {} }, undefined, USUAL, true],
  ['a member cluster that is not ready', { others: [member('shop', condition('Unknown', 90, 'ClusterAvailable'))], log: {} }, undefined, AGENT, true],
  ['a member cluster that is ready', { others: [member('shop', condition('True', 90))], log: {} }, undefined, USUAL, true],
  ['a member cluster that is gone', { others: [CLOSED, member('mail'), peer({ metadata: { namespace: 'mail' } })], log: {} }, undefined, AGENT, true],
  ['a server that is deleted too', { object: widget({ spec: { server: 'one' } }), others: [custom('Server', 'one', { metadata: DELETED })], log: {} }, undefined, /goes with server.acme.io\/one/, true],
  ['an owner that waits for it', { object: merged(widget({ spec: { server: 'one' } }), owned('Server', 'one')), others: [custom('Server', 'one', { metadata: DELETED })], log: {} }, undefined, USUAL, true],
  ['dependents, and silence', { others: [custom('Plant', 'fern', owned('Widget', 'blue'))], log: {} }, undefined, USUAL, true],
  ['dependents that it says remain', { others: [custom('Plant', 'fern', owned('Widget', 'blue'))], log: 'still has descendants' }, 'in-use', /delete plant.acme.io\/fern$/, false],
  ['a reason that says more than its message', { others: [merged(event('Skip deleting', 1), { reason: 'NoInstanceFound' })] }, 'already-gone', /^Retrying cannot help/, true],
  ['an object of its own making that is gone', { log: 'Route.route.io "landing" not found' }, 'missing-dependency', /made that itself/, true],
  ['an object that is back in another namespace', { log: 'Plant.acme.io "fern" not found', others: [custom('Plant', 'fern', { metadata: { namespace: 'ops' } })] }, 'missing-dependency', /^Wait for/, false],
  ['a 403 for a wrong state', { log: 'Status Code: 403 Code: IncorrectDiskStatus' }, 'other', /may still be attached/, false],
  ['a ReferenceGrant that is gone', { log: 'ReferenceGrants do not allow access to Gateway a/b' }, 'missing-dependency', /^Restore the ReferenceGrant/, false],
  ['a web page in place of JSON', { log: "invalid character '<' looking for beginning of value" }, 'unreachable', /^Bring that server back/, true],
  ['a work queue that slows its retries', { log: 'add rate limited because of problem: NoSuchZone' }, 'already-gone', /^Retrying cannot help/, true],
  ['an access key that does not exist', { log: 'The Access Key Id you provided does not exist' }, 'unreachable', /Renew/, false],
  ['a conflict on a delete', { log: 'failed to delete subnet: got 409' }, 'in-use', /still attached/, false],
  ['a bug in Python', { log: "KeyError: 'status'" }, 'permanent', /Upgrade deployment/, true],
  ['a machine that never joined', { others: [peer({ status: { nodeRef: { name: 'w1' } } })], log: 'exit status 3' }, 'other', /^Fix the error/, true],
  ['a user that it owns', { object: finalized('acme.io/in-use'), others: [custom('Plant', 'fern', merged({ spec: { widgetName: 'blue' } }, owned('Widget', 'blue')))] }, undefined, /each waits for the other.*\n.*delete plant.acme.io\/fern$/, false],
  ["another project's finalizer, after its own has gone", { object: finalized('mail.example/copy'), others: [peer({}, ['acme.io/cleanup', 'mail.example/copy'])], log: {} }, undefined, /^Find the program of mail.example/, true],
  ['the same name in another place on the server', { object: merged(widget(named('one')), { spec: { vhost: 'a' } }), others: [peer(merged(named('one'), { spec: { vhost: 'b' } })), ...servers], log: 'still in use' }, 'in-use', /^Find the user/, false],
  ['a workload of its own, while it waits', { others: [server(1)], log: 'waiting for its owned backup, which is still running' }, 'waiting', /^Find what[^\n]*\n$/, true],
  ['dependents that remain, under protection', { object: widget({ spec: { deletionProtection: true } }), others: [custom('Plant', 'fern', owned('Widget', 'blue'))], log: 'still has descendants' }, 'in-use', /^Find the user[^\n]*\n$/, false],
  ['never ready, with an inventory', { object: merged(widget(condition('False', 600)), { status: { inventory: { entries: [{ id: 'a' }] } } }), log: 'AccessDenied' }, 'forbidden', /Grant that access/, false],
  ['never ready, with a part that is', { object: merged(widget(condition('False', 600)), { status: { infrastructureReady: true } }), log: 'AccessDenied' }, 'forbidden', /Grant that access/, false],
  ['one condition that never held, and one that did', { object: merged(widget(condition('False', 600)), { status: { conditions: [...condition('False', 600, 'Healthy').status.conditions, ...condition('False', 60).status.conditions] } }), log: 'AccessDenied' }, 'forbidden', /Grant that access/, false],
  ["a namespace that only ends in a cluster's name", { object: widget({ metadata: { namespace: 'billing-shop' } }), others: [member('shop', condition('Unknown', 90))], log: {} }, undefined, USUAL, true],
  ['a word that begins like a node', { object: finalized('node.acme.io/worker-cleanup'), others: [node('worker-node-01')], log: {} }, undefined, USUAL, true],
  ['a Secret whose finalizer nothing handles', { object: core('Secret', 'key', { metadata: DELETED }), controller: [] }, undefined, /^First save a copy of this Secret/, true],
  ['a name that no object can have', { object: widget({ spec: { serverName: 'east:one' } }), others: servers, log: {} }, undefined, USUAL, true],
  ['a missing Secret, which the garbage collector does not need', { object: merged(finalized('foregroundDeletion'), { spec: { secretName: 'key' } }), others: [core('Secret', 'other'), pod('shop', 'other'), custom('Plant', 'fern', { metadata: { ownerReferences: [{ ...owned('Widget', 'blue').metadata.ownerReferences[0], blockOwnerDeletion: true }] } })] }, undefined, /garbage collector's errors/, false],
  ['a refusal with no reason', { log: 'Cannot delete pool' }, 'other', /something still uses the resource/, true],
  ['users that must all go first', { log: 'All instances and bindings must be removed' }, 'in-use', /^Find the user/, false],
  ['a Secret in backquotes', { log: 'Secret `key` does not exist in namespace `shop`' }, 'missing-dependency', /^Restore Secret shop\/key/, false],
  ['a delete in another namespace', { log: refusal('deletecollection', 'configmaps').replace('"shop"', '"mail"'), others: [namespace(), namespace({ name: 'mail' })] }, 'forbidden', /another namespace, mail[^\n]*\n$/, false],
  ['a node in the name of a finalizer', { object: finalized('node.acme.io/worker-3'), others: [node('worker-1')], log: {} }, undefined, /^Check that node worker-3/, true],
  ['a word that is like no node', { object: finalized('node.acme.io/cleanup'), others: [node('worker-1')], log: {} }, undefined, USUAL, true],
  ['a server of its own that is down', { others: [server(0)], log: {} }, undefined, /^Get statefulset\/blue-db running/, true],
  ['the same, where it cannot be reached', { others: [server(0)], log: 'dial tcp blue-db:5432: i/o timeout' }, 'unreachable', /^Get statefulset/, true],
  ['a server of its own that runs', { others: [server(1)], log: {} }, undefined, USUAL, true],
  ['a kind that it waits to be deleted', { others: [custom('Plant', 'fern')], log: 'Waiting for Plants to be deleted' }, 'waiting', /^If the controller waits for plant.acme.io\/fern/, true],
  ["the same, of another cluster", { others: [custom('Plant', 'fern', { metadata: { labels: { 'acme.io/cluster-name': 'red' } } })], log: 'Waiting for Plants to be deleted' }, 'waiting', /^Find what/, true],
  ['an annotation that selects it, and is gone', { object: core('Service', 'blue', { metadata: DELETED }), others: [core('Service', 'green', { metadata: { finalizers: DELETED.finalizers, annotations: { 'acme.io/expose': 'true' } } })], controller: operatorOf('', 'services'), log: {} }, undefined, /^If acme.io\/expose was removed/, true],
  ['a snapshot that is retained', { object: content('Retain'), controller: operatorOf(SNAPSHOTS, '*'), log: {} }, undefined, /loses no data/, true],
  ['a snapshot that is not', { object: content('Delete'), controller: operatorOf(SNAPSHOTS, '*'), log: {} }, undefined, /Retain|is left/, true],
  ['a field that names its own kind', { object: widget({ spec: { getName: 'other' } }), log: {} }, undefined, USUAL, true],
  ['a foreground deletion with no dependent', { object: finalized('foregroundDeletion'), others: [pod('shop', 'other')] }, undefined, /every API can be listed/, true],
  ['a user, and no controller', { object: finalized('acme.io/in-use'), others: [custom('Plant', 'fern', { spec: { widgetName: 'blue' } })], controller: [workload('Deployment', { namespace: 'ops', name: 'mail' }), { ...operator()[1], rules: [] }, operator()[2]] }, undefined, /^Check whether its controller was uninstalled/, false],
  ['a project with "lock" in its name', { object: finalized('blocks.acme.io/finalizer'), log: {} }, undefined, USUAL, true],
  ['a Job that a queue holds', { others: [workload('Job', { namespace: 'shop', name: 'blue-cleanup' }, { apiVersion: 'batch/v1', metadata: { creationTimestamp: ago(59), labels: { 'kueue.x-k8s.io/queue-name': 'a' } }, status: { conditions: [{ type: 'Suspended', status: 'True' }] } })], log: {} }, undefined, /^Kueue has not admitted/, true],
];

t.test('a lead picks the first step', (t) => checkRows(t, ROWS));

t.test('a twin is the only advice', async (t) => {
  const { summary, nextSteps } = await why({
    object: widget(named('one')),
    others: [peer(named('one')), ...servers],
    log: 'ExpiredToken',
  });
  t.match(summary, /shop\/green has the same name and settings/);
  t.same(
    nextSteps.map(({ code }) => code),
    ['inspect', 'remove-finalizer'],
  );
});

t.test('a hint is only in the cause', async (t) => {
  const summaryWith = async (...others) => (await why({ others, log: {} })).summary;
  t.match(await summaryWith(peer({}, ['acme.io/main', 'acme.io/cleanup'])), 'acme.io/main has been removed');
  t.match(await summaryWith(peer({}, [])), 'No other Widget has this finalizer');
  t.match(await summaryWith(custom('Plant', 'fern', owned('Widget', 'blue'))), 'may also wait for plant.acme.io/fern');
  t.match(await summaryWith(peer()), /a component that was uninstalled\.$/);
});

t.test('a quiet controller waits for what it deleted, tied by a label or a name alone', async (t) => {
  const labelled = (instance, more = {}) =>
    custom('Plant', 'fern', { metadata: { ...DELETED, labels: { 'app.kubernetes.io/instance': instance }, ...more } });
  const causeWith = async (other, log = {}) => (await why({ others: [other], log })).cause;
  t.equal(await causeWith(labelled('blue')), 'held-by-dependent');
  t.equal(await causeWith(core('PersistentVolumeClaim', 'blue', { metadata: DELETED })), 'held-by-dependent');
  t.equal(await causeWith(labelled('red')), 'content-finalizer');
  t.equal(await causeWith(labelled('blue', { deletionTimestamp: ago(90) })), 'content-finalizer');
  t.equal(await causeWith(labelled('blue'), 'failed: exit status 3'), 'content-finalizer');
});

t.test("a namespace is a tenant's only if the rest of its name is the tenant's too", async (t) => {
  const causeWith = async (name) =>
    (
      await why({
        object: widget({ kind: 'Tenant' }),
        others: [namespace(), namespace({ name, deletionTimestamp: ago(59) })],
      })
    ).cause;
  t.same(await Promise.all(['acme-blue', 'shop-blue', 'payments-blue'].map(causeWith)), [
    'held-by-dependent',
    'held-by-dependent',
    'content-finalizer',
  ]);
});

t.test("of an operator's copies, the one in the object's namespace is its controller", async (t) => {
  const local = merged(operator()[0], { metadata: { namespace: 'shop' } });
  t.has(await why({ others: [local], log: {} }), { controller: { namespace: 'shop', state: 'failing' } });
});

t.test('a namespace with no conditions is checked against the APIServices', async (t) => {
  const api = (status) => ({
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: 'v1.acme.io' },
    status: { conditions: [{ type: 'Available', status }] },
  });
  t.equal((await why({ object: CLOSED, others: [api('False')] })).cause, 'api-unavailable');
  t.equal((await why({ object: CLOSED, others: [api('True')] })).cause, 'content-finalizer');
});

t.test('any object waits for the namespace of its name that was deleted with it', async (t) => {
  const causeWith = async (minutes) =>
    (await why({ others: [namespace(), namespace({ name: 'blue', deletionTimestamp: ago(minutes) })] })).cause;
  t.same([await causeWith(60), await causeWith(20)], ['held-by-dependent', 'content-finalizer']);
});

t.test('a webhook that is down because its operator crashes', async (t) => {
  const rules = [{ apiGroups: ['acme.io'], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['widgets'] }];
  const others = [
    {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'acme' },
      webhooks: [{ name: 'check.acme.io', rules, clientConfig: { service: { namespace: 'ops', name: 'hook' } } }],
    },
    core('Service', 'hook', { metadata: { namespace: 'ops' } }),
    {
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata: { namespace: 'ops', name: 'hook-1', labels: { 'kubernetes.io/service-name': 'hook' } },
    },
  ];
  const { cause, nextSteps } = await why({ others, controller: operator({ ready: 0 }), log: 'panic: nil pointer' });
  t.equal(cause, 'admission-blocked');
  t.match(nextSteps[0].text, 'Upgrade deployment/acme-operator');
  t.notMatch(JSON.stringify(nextSteps), 'remove the finalizer', 'the webhook would refuse that');
});

t.test('an APIService whose server no longer serves it', async (t) => {
  const conditions = [
    { type: 'Available', status: 'False', message: 'bad status from https://10.0.0.1/apis/acme.io/v1: 404' },
  ];
  const api = {
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: 'v1.acme.io' },
    status: { conditions },
  };
  t.match((await why({ object: CLOSED, others: [api] })).nextSteps, [
    { code: 'inspect' },
    { text: /^Only if the API was dropped/, command: /delete apiservice/ },
  ]);
});

t.test('a controller that is down waits for no namespace', async (t) => {
  const others = [namespace(), namespace({ name: 'blue', deletionTimestamp: ago(60) })];
  t.equal((await why({ others, controller: operator({ ready: 0 }) })).cause, 'content-finalizer');
});
