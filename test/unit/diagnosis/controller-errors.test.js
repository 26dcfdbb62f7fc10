// From a cluster's objects and what its controller logs, to the first step and to whether removal is offered.
import t from 'tap';
import { merged, ownedBy, pod, workload } from '#test/support/objects.js';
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
  REMOVE,
  refusal,
  why,
  widget,
} from './controllers.js';

const gadget = (more) => custom('Gadget', 'red', merged({ spec: { widgetName: 'blue' } }, more ?? {}));
const needs = (field, kind) => ({ object: widget({ spec: { [field]: 'main' } }), others: [custom(kind, 'other')] });
const recent = widget({ metadata: { deletionTimestamp: ago(5) } });
const inUse = widget({ metadata: { finalizers: ['acme.io/in-use'] } });
const job = (status) =>
  workload(
    'Job',
    { namespace: 'shop', name: 'blue-cleanup' },
    { apiVersion: 'batch/v1', metadata: { creationTimestamp: ago(59) }, status },
  );
const jobPod = (status) =>
  pod('shop', 'blue-cleanup-x', {
    metadata: { labels: job().spec.selector?.matchLabels, ...ownedBy('Job', 'blue-cleanup') },
    status,
  });
const operatorPod = (status) =>
  pod('ops', 'acme-operator-5d9-x', {
    metadata: { labels: operator()[0].spec.selector.matchLabels, ...ownedBy('ReplicaSet', 'acme-operator-5d9') },
    status: { phase: 'Running', containerStatuses: [{ name: 'manager', ...status }] },
  });
const stoppedKueue = [
  workload('Deployment', { namespace: 'ops', name: 'kueue', replicas: 0, spec: { serviceAccountName: 'kueue' } }),
  {
    ...operator()[2],
    metadata: { name: 'kueue' },
    subjects: [{ kind: 'ServiceAccount', namespace: 'ops', name: 'kueue' }],
  },
];
const FAILED = { conditions: [{ type: 'Failed', status: 'True', message: 'Job has reached the backoff limit' }] };
const ARGO = { finalizers: ['resources-finalizer.argocd.argoproj.io'] };
const CONFIRM = { annotations: { 'argocd.argoproj.io/sync-options': 'Delete=confirm' } };
const invalid = (name, field) => `Widget.acme.io "${name}" is invalid: ${field}: Required value`;
const unreadySince = (minutes) =>
  widget({
    metadata: { creationTimestamp: ago(600) },
    status: {
      conditions: [
        { type: 'Ready', status: 'False', message: 'secrets "key" not found', lastTransitionTime: ago(minutes) },
      ],
    },
  });
const UNREADY = { conditions: [{ type: 'Ready', status: 'False', message: 'ExpiredToken' }] };
const service = (home, ready) => [
  core('Service', 'db', { metadata: { namespace: home } }),
  {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { namespace: home, name: 'db-1', labels: { 'kubernetes.io/service-name': 'db' } },
    endpoints: [{ conditions: { ready } }],
  },
];
const lease = (minutes) => ({
  apiVersion: 'coordination.k8s.io/v1',
  kind: 'Lease',
  metadata: { namespace: 'ops', name: '1a2b.acme.io' },
  spec: { holderIdentity: 'acme-operator-5d9-x_1', renewTime: ago(minutes) },
});
const crdOf = (kind, version = 'v1') => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${kind.toLowerCase()}s.acme.io` },
  spec: {
    group: 'acme.io',
    scope: 'Namespaced',
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: [{ name: version, served: true, storage: true }],
  },
});
const keeper = (home) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  metadata: { name: 'keeper' },
  webhooks: [{ name: 'keeper.io', clientConfig: { service: { namespace: home, name: 'db' } } }],
});
const UID = '0a1b2c3d-0000-4000-8000-0a1b2c3d4e5f';
const DIAL = 'dial tcp: lookup db.shop.svc.cluster.local: no such host';
const HOOK_DOWN = 'failed calling webhook "keeper.io": connection refused';
const HOOK_DENIED = 'admission webhook "keeper.io" denied the request: no';

// biome-ignore format: a table reads best with one row to a line
const ROWS = [
  ['a resource that is gone', { log: 'NoSuchBucket' }, 'already-gone', /Retrying cannot help/, true],
  ['a request that is always rejected', { object: recent, log: '400 Bad Request' }, 'permanent', /upgrade deployment\/acme-operator/, true],
  ['a bucket with data', { log: 'BucketNotEmpty' }, 'in-use', /Save what you need/, false],
  ['the same, in an Event', { others: [event('BucketNotEmpty', 1)] }, 'in-use', /Save what you need/, false],
  ['the same, in a condition', { object: widget({ status: { conditions: [{ type: 'Synced', status: 'False', message: 'BucketNotEmpty' }] } }) }, 'in-use', /Save what/, false],
  ['users that a status counts', { object: widget({ status: { users: 2 } }) }, 'in-use', /Find the user/, false],
  ['deletion protection', { log: 'deletion protection is enabled' }, 'denied', /Only if you want to destroy/, false],
  ['a cloud permission', { log: 'not authorized to perform: s3:DeleteBucket' }, 'forbidden', /Grant s3:DeleteBucket/, false],
  ['an RBAC rule', { log: refusal('delete', 'configmaps') }, 'forbidden', /-n shop create role .*--verb=delete/, false],
  ['an RBAC rule that is back', { log: refusal('get', 'pods') }, 'forbidden', /^Wait for/, false],
  ['an RBAC rule in a Terminating namespace', { log: refusal('delete', 'configmaps'), others: [CLOSED] }, 'forbidden', /create clusterrole /, true],
  ["an Event that asks for a stranger's RBAC", { others: [event(refusal('create', 'pods', 'shop:mallory'), 1)] }, 'forbidden', /^If .* names\.\s*$/, false],
  ['expired credentials', { log: 'ExpiredToken' }, 'unreachable', /Renew/, false],
  ['throttling', { log: 'Throttling: Rate exceeded' }, 'unreachable', /Do not restart/, false],
  ['a dead server', { log: 'dial tcp db.example:5432: i/o timeout' }, 'unreachable', /Bring db.example:5432 back/, true],
  ['a server that has only just died', { object: recent, log: 'dial tcp db:1: i/o timeout' }, 'unreachable', /Bring/, false],
  ['an unknown error', { log: 'exit status 3' }, 'other', /Fix the error above/, true],
  ['a setting that is not set', { log: 'no region specified' }, 'other', /^Set what the error names/, true],
  ['a wait for a backend', { log: 'backend is not ready' }, 'waiting', /"backend is not ready".*configured to call/, true],
  ['a wait beside a workload that is down', { log: 'backend is not ready', others: [workload('Deployment', { namespace: 'ops', name: 'db' }, { status: { readyReplicas: 0 } })] }, 'waiting', /describe deployment\/db$/, false],
  ['a Secret that was missing long before', { log: 'secrets "key" not found', object: unreadySince(120) }, 'missing-dependency', /^Restore Secret/, true],
  ['a Secret that went just before', { log: 'secrets "key" not found', object: unreadySince(61) }, 'missing-dependency', /^Restore Secret/, false],
  ['a missing Secret', { log: 'secrets "key" not found' }, 'missing-dependency', /Restore Secret shop\/key/, false],
  ['a Secret that is back', { log: 'secrets "key" not found', others: [core('Secret', 'key')] }, 'missing-dependency', /^Wait for/, false],
  ['a Secret that lacks a key', { log: 'failed to read secret "key"', others: [core('Secret', 'key')] }, 'other', /Fix the error/, false],
  ['a Secret of a Terminating namespace', { log: 'secrets "key" not found', others: [CLOSED] }, 'missing-dependency', /cannot be created again/, true],
  ['a missing class, and silence', { ...needs('widgetClassName', 'WidgetClass'), log: {} }, undefined, /WidgetClass shop\/main/, false],
  ['a missing class, in loose words', { ...needs('widgetClassName', 'WidgetClass'), log: 'could not find widgetclass main' }, 'missing-dependency', /^Restore WidgetClass/, false],
  ['a missing class, and another error', { ...needs('widgetClassName', 'WidgetClass'), log: 'BucketNotEmpty' }, 'in-use', /Save what/, false],
  ['a parent that is gone', { ...needs('clusterName', 'Cluster'), log: 'Cluster.acme.io "main" not found' }, 'missing-dependency', /^If what this object manages went with Cluster shop\/main.*still exists, .*restore Cluster/, true],
  ['a CRD that is gone', { log: 'no matches for kind "Gadget" in version "acme.io/v1"' }, 'missing-dependency', /Install the CRD of Gadget/, true],
  ['a webhook that refuses a delete', { log: `failed to delete: ${HOOK_DENIED}` }, 'denied', /keeper\.io/, false],
  ['a webhook that refuses a helper', { log: `failed to create Job: ${HOOK_DENIED}` }, 'denied', /creates what keeper\.io accepts/, true],
  ['a webhook that has been fixed', { log: 'BucketNotEmpty', others: [event(HOOK_DENIED, 50)] }, 'in-use', /Save what/, false],
  ['silence', { log: {} }, undefined, /^Check whether anything .* is left/, true],
  ['silence, with no log to read', {}, undefined, /^Check whether anything .* is left/, true],
  ['a silence shorter than a back-off', { object: recent, log: {} }, undefined, /give it more time/, false],
  ['a slow cleanup that logs', { log: { lastMentionAt: NOW - 60_000, lastMention: 'deleting' } }, undefined, /give it more time/, true],
  ['a slow cleanup that writes Events', { others: [event('Deleting', 1, 'Normal')] }, undefined, /makes progress/, true],
  ['a success message', { object: widget({ status: { message: 'successfully synced' } }), log: {} }, undefined, /^Check whether anything .* is left/, true],
  ['an error that is not retried', { others: [event('ExpiredToken', 50)] }, 'unreachable', /Renew/, false],
  ['a namespace that is not watched', { object: recent, controller: operator({ env: [{ name: 'WATCH_NAMESPACE', value: 'a,b' }] }) }, undefined, /Add shop/, true],
  ['a namespace that is watched', { object: recent, controller: operator({ env: [{ name: 'WATCH_NAMESPACE', value: 'a,shop' }] }) }, undefined, /Read the log/, false],
  ['a pause', { object: widget({ metadata: { annotations: { 'acme.io/paused': '' } } }), log: {} }, undefined, /annotate .* acme.io\/paused-$/, false],
  ['a paused parent', { ...needs('clusterName', 'Cluster'), others: [custom('Cluster', 'main', { spec: { paused: true } })] }, undefined, /patch cluster.acme.io\/main .*"paused":false/, false],
  ['a crash on this object', { controller: operator({ ready: 0 }), log: 'database "blue" does not exist' }, 'already-gone', /Retrying cannot help/, true],
  ['a crash after an error that may pass', { object: recent, controller: operator({ ready: 0 }), log: 'connect ECONNREFUSED 10.0.0.1:5432' }, 'unreachable', /^Bring 10.0.0.1:5432 back/, false],
  ['a field of its own that is invalid', { log: invalid('blue', 'spec.size') }, 'permanent', /^Give spec.size a valid value.*\n.*edit widget.acme.io\/blue$/, false],
  ['an invalid status, which a patch does not send', { log: invalid('blue', 'status.phase') }, 'permanent', /^Retrying cannot help/, true],
  ['another object that is invalid', { log: invalid('green', 'spec.size') }, 'permanent', /^Retrying cannot help/, true],
  ['an object that is named after the namespace', { log: 'Widget "shop/blue" is still in use', others: [custom('Plant', 'shop')] }, 'in-use', /^Find the user/, false],
  ['the same, with its kind in the error', { log: 'Plant controller: shop/blue in namespace "shop" is still in use', others: [custom('Plant', 'shop')] }, 'in-use', /^Find the user/, false],
  ['an object that an error gives as a place', { log: 'blue of Plant "shop/main" is still in use', others: [custom('Plant', 'main')] }, 'in-use', /^Let [^\n]*\n$/, false],
  ['a word that is also a name', { log: 'the main volume is still in use', others: [custom('Plant', 'main')] }, 'in-use', /^Let [^\n]*\n$/, false],
  ['a deletion that its project can undo', { object: widget({ metadata: { finalizers: ['widget.ceph.rook.io'] } }), others: [gadget(), event('Gadget red must be deleted first', 1)] }, 'in-use', /^If this deletion was a mistake, delete nothing more[^\n]*\n$/, false],
  ['a crash at start-up', { controller: operator({ ready: 0 }), log: 'x509: certificate has expired', about: 'controller' }, 'unreachable', /Renew the certificate/, false],
  ['a crash with no known cause', { controller: operator({ ready: 0 }), log: 'exit status 3', about: 'controller' }, 'other', /^Fix deployment/, false],
  ['a controller that runs out of memory', { controller: operator({ ready: 0 }), others: [operatorPod({ lastState: { terminated: { reason: 'OOMKilled' } }, state: { waiting: { reason: 'CrashLoopBackOff' } } })] }, undefined, /^Raise the memory limit/, false],
  ['a controller whose image is gone', { controller: operator({ ready: 0 }), others: [operatorPod({ state: { waiting: { reason: 'ImagePullBackOff' } } })] }, undefined, /^Correct the image/, false],
  ['a controller that cannot find its own file', { log: 'config.yaml not found', about: 'controller' }, 'missing-dependency', /^Restore/, false],
  ['a second finalizer whose controller is stopped', {
    object: widget({ metadata: { finalizers: ['acme.io/cleanup', 'kueue.x-k8s.io/managed'] } }),
    others: stoppedKueue,
  }, undefined, /scale deployment\/kueue/, false],
  ['a live user', { object: inUse, others: [gadget()] }, undefined, /^Delete gadget.acme.io\/red once nothing needs it[^\n]*\n$/, false],
  ['a user that the controller names', { log: 'Gadget red must be deleted first', others: [gadget()] }, 'in-use', /delete gadget.acme.io\/red$/, false],
  ['a PVC that the controller names', { log: 'still used by PersistentVolumeClaim data', others: [core('PersistentVolumeClaim', 'data')] }, 'in-use', /^Let persistentvolumeclaim\/data[^\n]*\n$/, false],
  ['an object that an error names in passing', { log: 'Gadget red: AccessDenied, still retrying', others: [custom('Gadget', 'red')] }, 'forbidden', /Grant that access/, false],
  ['a user whose pod is gone', { object: inUse, others: [gadget({ spec: { podName: 'gone' } }), pod('shop', 'other')] }, undefined, /delete gadget.acme.io\/red$/, false],
  ['a user by selector', { object: widget({ metadata: { labels: { tier: 'a' } } }), others: [custom('Gadget', 'red', { spec: { widgetSelector: { tier: 'a' } } })], log: {} }, undefined, /waits for gadget/, false],
  ['a marker of an object that is gone', { object: widget({ metadata: { finalizers: ['acme.io/cleanup', 'acme.io/used-by-orders-db'] } }), log: 'please delete orders-db' }, 'in-use', /^Check that no custom resource has orders-db as its name/, true],
  ['a selector that no longer matches', {
    object: namespace({ ...DELETED, finalizers: ['acme.io/copy-of-pull-key'], labels: { pull: 'no' } }),
    others: [custom('Copier', 'pull-key', { spec: { namespaceSelector: { matchLabels: { pull: 'yes' } } } })],
  }, undefined, /nothing of its work is left/, true],
  ['a Job that cannot start', { object: recent, others: [merged(job(), { metadata: { creationTimestamp: ago(4) } }), jobPod({ phase: 'Pending' })] }, undefined, /why pod\/blue-cleanup-x/, false],
  ['a Job that has failed', { others: [job(FAILED), jobPod({ phase: 'Failed' })], log: {} }, undefined, /logs blue-cleanup-x/, true],
  ['a Job that has finished', { others: [job({ conditions: [{ type: 'Complete', status: 'True' }] })], log: {} }, undefined, /^Check whether anything .* is left/, true],
  ['a deletion that needs confirming', {
    object: widget({ metadata: ARGO, status: { resources: [{ kind: 'ConfigMap', name: 'settings' }] } }),
    others: [core('ConfigMap', 'settings', { metadata: CONFIRM })],
  }, undefined, /configmap shop\/settings.*\n.*deletion-approved=2027-01-10T12:00:00Z/, false],
  ['a ServiceAccount that is left in the Terminating namespace', { others: [CLOSED], controller: [operator()[1], merged(operator()[2], { subjects: [{ kind: 'ServiceAccount', namespace: 'shop', name: 'acme' }] }), workload('Deployment', { namespace: 'ops', name: 'mail' })] }, undefined, /No controller is left/, true],
  ["a database with its operator's name", { object: widget({ metadata: { managedFields: [{ manager: 'acme-operator', fieldsV1: { 'f:metadata': { 'f:finalizers': { 'v:"acme.io/cleanup"': {} } } } }] } }), controller: [workload('StatefulSet', { namespace: 'shop', name: 'acme' }, { status: { readyReplicas: 1 } })] }, undefined, /^Check whether the controller of acme.io is running\. If it was uninstalled.*save your data/, true],
  ['a leader Lease that nothing renews', { object: recent, others: [lease(90)], log: {} }, undefined, /has none.*\n.*rollout restart deployment\/acme-operator$/, false],
  ['a leader Lease that is held', { object: recent, others: [lease(0)], log: {} }, undefined, /give it more time/, false],
  ['a loop that has only just begun', { object: recent, log: { lastMentionAt: NOW - 60_000, lastMention: 'deleting' } }, undefined, /give it more time/, false],
  ['a wait that has only just begun', { object: recent, log: 'backend is not ready' }, 'waiting', /^Find what it waits for/, false],
  ['a wait that was never checked again', { others: [event('waiting for the workspace', 50)] }, 'waiting', /missed a change.*\n.*rollout restart/, true],
  ['a wait for a parent that is not ready', { ...needs('clusterName', 'Cluster'), others: [custom('Cluster', 'main', { status: UNREADY })], log: 'waiting for cluster main' }, 'waiting', /^Get .*shop\/main ready.*\n.*describe cluster.acme.io\/main$/, false],
  ["the same, in the controller's namespace", { ...needs('clusterName', 'Cluster'), others: [custom('Cluster', 'main', { metadata: { namespace: 'ops' }, status: UNREADY })], log: 'waiting for cluster main' }, 'waiting', /^Get .*ops\/main ready/, false],
  ['a wait for a kind of which none is left', { others: [crdOf('Plant')], log: 'Plant is not ready yet' }, 'waiting', /^Check that its Plant is gone/, true],
  ['a wait for a kind of which one is left', { others: [custom('Plant', 'main')], log: 'Plant is not ready yet' }, 'waiting', /^Find what/, true],
  ['a wait for dependents that nobody deletes', { others: [custom('Plant', 'main', owned('Widget', 'blue'))], log: 'waiting for owned resources' }, 'waiting', /delete plant.acme.io\/main$/, true],
  ['a user that is known only by its kind', { others: [custom('Plant', 'main')], log: 'cannot delete with 1 Plants connected' }, 'in-use', /^If the controller waits for plant.acme.io\/main[^\n]*\n$/, false],
  ['a Service with no ready pod', { others: service('shop', false), log: DIAL }, 'unreachable', /^Start the pods behind Service shop\/db/, true],
  ['a Service that works', { others: service('shop', true), log: DIAL }, 'unreachable', /^Bring db.shop.svc/, true],
  ['a Service that is gone', { object: recent, others: service('ops', true), log: DIAL }, 'unreachable', /^If Service shop\/db was renamed/, true],
  ['a Service of a Terminating namespace', { others: [CLOSED], log: DIAL }, 'unreachable', /^Service shop\/db cannot be created again/, true],
  ['a kind that is served at another version', { others: [crdOf('Gadget', 'v2')], log: 'no matches for kind "Gadget" in version "acme.io/v1"' }, 'missing-dependency', /serves Gadget as acme.io\/v2/, true],
  ['RBAC in a namespace that is gone', { log: refusal('get', 'secrets').replace('"shop"', '"old"') }, 'forbidden', /^Check that namespace old is gone[^\n]*\n$/, true],
  ['a ServiceAccount to impersonate that is gone', { object: widget({ spec: { serviceAccountName: 'deployer' } }), others: [core('ServiceAccount', 'default')], log: refusal('list', 'secrets', 'shop:deployer') }, 'missing-dependency', /^Restore ServiceAccount shop\/deployer/, false],
  ['a ServiceAccount that only its pods needed', { object: widget({ spec: { serviceAccountName: 'runner' } }), others: [core('ServiceAccount', 'default')], log: {} }, undefined, /^Check whether anything .* is left/, true],
  ['a missing class, and an error of a server', { ...needs('widgetClassName', 'WidgetClass'), log: 'got 500' }, 'other', /^Fix the error on that server/, true],
  ['an owner that is gone', { object: widget(owned('Plant', 'main')), others: [custom('Plant', 'other')], log: {} }, undefined, /^Check that its owner, Plant main, is gone/, true],
  ['an owner that still wants it', { object: merged(inUse, owned('Plant', 'main')), others: [custom('Plant', 'main')], log: {} }, undefined, /^Check whether anything .* is left/, true],
  ['a protection with no user', { object: inUse, log: {} }, undefined, /^Check that no custom resource refers to blue/, true],
  ['a finalizer that is there twice', { object: finalized('acme.io/cleanup', 'acme.io/cleanup'), log: {} }, undefined, /remove one copy/, true],
  ['a marker with the kind of an object that is gone', { object: finalized('acme.io/cleanup', 'plant.fern'), others: [custom('Plant', 'moss')], log: 'there is a Plant referencing it' }, 'in-use', /^Check that no plant is named fern\n.*get plant -A$/, true],
  ['a marker with the UID of an object that is gone', { object: finalized(`acme.io/used-by-${UID}`), log: {} }, undefined, /^Check that no custom resource has 0a1b2c3d/, true],
  ['a marker with the UID of an object that exists', { object: finalized(`acme.io/used-by-${UID}`), others: [custom('Plant', 'main', { metadata: { uid: UID } })], log: {} }, undefined, /^Check whether anything .* is left/, true],
  ['a field that the controller changes by mistake', { log: 'Widget.acme.io "blue" is invalid: spec: Invalid value: "object": spec is immutable' }, 'permanent', /^Retrying cannot help/, true],
  ['a cleanup pod that has failed', { others: [pod('shop', 'blue-destroy', merged(owned('Widget', 'blue'), { metadata: { creationTimestamp: ago(59) }, status: { phase: 'Failed' } }))], log: {} }, undefined, /logs blue-destroy/, true],
  ['a webhook that misses an object', { others: [keeper('ops'), ...service('ops', true)], log: 'admission webhook "keeper.io" denied the request: WidgetClass.acme.io "main" not found' }, 'denied', /^Restore WidgetClass main/, false],
  ['a webhook that went with the namespace', { others: [keeper('shop'), CLOSED], log: HOOK_DOWN }, 'denied', /cannot be started again.*\n.*delete validatingwebhookconfiguration keeper$/, false],
  ['a webhook that runs in another namespace', { others: [keeper('hooks'), ...service('ops', true)], log: HOOK_DOWN }, 'denied', /^Namespace ops has a Service db/, false],
  ['a dependent that is kept until this object has gone', { others: [CLOSED, core('Secret', 'key', merged(owned('Widget', 'blue'), { metadata: { ...DELETED, finalizers: ['widget.acme.io/secret'] } }))], log: 'unable to create new content in namespace shop' }, 'permanent', /^First save a copy of secret\/key/, true],
  ['a finalizer with the kind and name of a live user', { object: finalized('Plant-fern'), others: [custom('Plant', 'fern')], log: {} }, undefined, /^If the controller waits for plant.acme.io\/fern/, false],
  ['a panic at start-up', { controller: operator({ ready: 0 }), log: 'panic: nil pointer', about: 'controller' }, 'permanent', /Upgrade/, true],
  ['a suspended object', { object: widget({ spec: { suspend: true } }), log: {} }, undefined, /"suspend":false/, false],
  ['protection in its own spec', { object: widget({ spec: { deletionProtection: true } }), log: 'disable deletion protection' }, 'denied', /^This object has deletion protection. To keep .*Only if you want to destroy/, false],
  ['a webhook that calls a field invalid', { others: [keeper('ops'), ...service('ops', true)], log: `admission webhook "keeper.io" denied the request: ${invalid('blue', 'spec.key')}: secret does not exist` }, 'denied', /^Put back what the denial names/, false],
  ['an error that may have passed, and was not retried', { others: [event('context deadline exceeded', 50)] }, 'other', /missed a change.*\n.*rollout restart/, true],
  ['a finalizer whose domain is backwards', { object: core('ConfigMap', 'blue', { metadata: { ...DELETED, finalizers: ['io.acme/cleanup'] } }), controller: [operator()[0], { ...operator()[1], rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['*'] }] }, operator()[2]], log: 'AccessDenied' }, 'forbidden', /deployment\/acme-operator/, false],
  ['a snapshot whose restore has finished', {
    object: widget({ apiVersion: 'snapshot.storage.k8s.io/v1', kind: 'VolumeSnapshot', status: { message: 'it is being used to restore a PVC' } }),
    others: [core('PersistentVolumeClaim', 'copy', { spec: { dataSource: { kind: 'VolumeSnapshot', name: 'blue' } }, status: { phase: 'Bound' } })],
    controller: [operator()[0], { ...operator()[1], rules: [{ apiGroups: ['snapshot.storage.k8s.io'], resources: ['*'], verbs: ['*'] }] }, operator()[2]],
  }, 'in-use', /copy no longer needs this object/, false],
  ['a conflict that was never retried', { log: { error: { log: {}, at: NOW - 3_000_000, text: 'the object has been modified', about: 'object', level: 'error' } } }, undefined, /^Check at the provider whether the resource is gone/, true],
  ['a parent that a bare field names', { ...needs('broker', 'Broker'), log: {} }, undefined, /Broker shop\/main/, true],
  ['a finalizer that stays by design', { object: finalized('kueue.x-k8s.io/managed'), others: stoppedKueue.map((each) => merged(each, each.spec ? { spec: { replicas: 1 }, status: { readyReplicas: 1 } } : {})) }, undefined, /delete the group's Workload/, true],
  ["a namespace's own webhook, in a file with no Services", { object: namespace(DELETED), others: [merged(keeper('shop'), { webhooks: [{ ...keeper('shop').webhooks[0], rules: [{ apiGroups: [''], operations: ['UPDATE'], resources: ['namespaces'] }] }] })] }, undefined, /delete validatingwebhookconfiguration keeper$/, false],
  ['a kind that is the subject of an error, and no user', { others: [custom('Plant', 'main')], log: 'Plant still has descendants' }, 'in-use', /^Find the user/, false],
  ['a CRD that the controller cannot watch', { log: 'no matches for kind "Gadget" in version "acme.io/v1"', about: 'controller' }, 'missing-dependency', /^Install the CRD/, true],
  ['a controller that went with the namespace', { object: widget({ metadata: { finalizers: ['strimzi.io/topic-operator'] } }), others: [CLOSED] }, undefined, /No controller is left/, true],
];

t.test('the class of the error, checked against the cluster, picks the first step', (t) => checkRows(t, ROWS));

t.test('the error is in JSON with its source, masked', async (t) => {
  const { error } = await why({ others: [event('login failed, password=hunter2hunter2', 1)] });
  t.same(error, { class: 'unreachable', text: 'login failed, password=***', source: 'Event/Reason1' });
});

t.test('a long error keeps its end, which has the cause', async (t) => {
  const { evidence } = await why({ others: [event(`${'while deleting: '.repeat(60)}bucket b-17 is not empty`, 1)] });
  t.match(evidence[0].text, /while deleting.*\.\.\..*bucket b-17 is not empty$/);
});

t.test('of several finalizers with no sign of trouble, those for credentials are removed last', async (t) => {
  const { nextSteps } = await why({ object: finalized('acme.io/credentials', 'acme.io/tags'), log: {} });
  t.match(nextSteps.at(-1), { code: REMOVE, text: 'remove acme.io/tags and no other' });
});

t.test('an object waits for the Terminating one whose kind its finalizer has', async (t) => {
  const fern = custom('Plant', 'fern', { metadata: DELETED });
  for (const object of [finalized('Plant-fern'), merged(finalized('plant.acme.io/widget'), owned('Plant', 'fern'))])
    t.match(await why({ object, others: [fern] }), { cause: 'held-by-dependent', summary: 'plant.acme.io/fern' });
  const owner = custom('Acme', 'fern', { metadata: DELETED });
  t.has(await why({ object: widget(owned('Acme', 'fern')), others: [owner] }), { cause: 'content-finalizer' });
});

t.test('a tenant waits for the namespace that was deleted for it, and for no older one', async (t) => {
  const object = widget({ kind: 'Tenant' });
  const causeWith = async (name, minutes) =>
    (await why({ object, others: [namespace(), namespace({ name, deletionTimestamp: ago(minutes) })] })).cause;
  t.same(
    [await causeWith('tenant-blue', 59), await causeWith('tenant-blue', 61), await causeWith('lightblue', 59)],
    ['held-by-dependent', 'content-finalizer', 'content-finalizer'],
  );
});

t.test('of two finalizers, only the marker is removed', async (t) => {
  const object = finalized('acme.io/cleanup', 'acme.io/used-by-orders-db');
  const { nextSteps } = await why({ object, log: 'please delete orders-db' });
  t.match(nextSteps.at(-1), { text: 'remove acme.io/used-by-orders-db and no other', command: 'finalizers/1' });
});

t.test('no command skips a cleanup that waits on purpose', async (t) => {
  for (const log of ['BucketNotEmpty', 'deletion protection is enabled', 'requires manual confirmation'])
    t.notMatch(JSON.stringify((await why({ log })).nextSteps), '--skip-cleanup', log);
});

t.test('a container between two back-offs has crashed', async (t) => {
  const ended = { terminated: { reason: 'Error', exitCode: 1 } };
  const others = [operatorPod({ state: ended, lastState: ended, restartCount: 3 })];
  const { evidence } = await why({ controller: operator({ ready: 0 }), others });
  t.match(JSON.stringify(evidence), 'no ready pod: acme-operator-5d9-x has crashed (exit code 1, 3 restarts)');
});

t.test('a crash with an error of no class is said once', async (t) => {
  const { summary } = await why({ controller: operator({ ready: 0 }), log: 'exit status 3', about: 'controller' });
  t.match(summary, /The controller is failing with an error\.$/);
});

t.test("a Node's finalizer is offered for removal only once the kubelet has stopped reporting", async (t) => {
  const node = (status) => ({
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name: 'w1', ...DELETED },
    status: { conditions: [{ type: 'Ready', status, lastTransitionTime: ago(70), lastHeartbeatTime: ago(70) }] },
  });
  const [runner, role, binding] = operator();
  const controller = [runner, { ...role, rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }] }, binding];
  const { nextSteps } = await why({ object: node('Unknown'), controller, log: {} });
  t.match(nextSteps, [
    { text: /whether its machine still exists/ },
    { text: /^Only a similar name/ },
    { code: REMOVE, text: /^Only once w1 is powered off/ },
  ]);
  t.notMatch(JSON.stringify(nextSteps), /restart/);
  t.notMatch(JSON.stringify((await why({ object: node('True'), controller, log: {} })).nextSteps), REMOVE);
});

t.test('"not found" does not show that the disk of a PV that was written by hand is gone', async (t) => {
  const volume = (annotations) => ({
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: {
      ...DELETED,
      name: 'files',
      annotations,
      finalizers: ['external-provisioner.volume.kubernetes.io/finalizer'],
    },
    spec: { persistentVolumeReclaimPolicy: 'Delete', csi: { driver: 'csi.acme.io', volumeHandle: 'fs-1' } },
    status: { phase: 'Released' },
  });
  const [runner, role, binding] = operator();
  const rules = [{ ...role.rules[0], apiGroups: [''], resources: ['persistentvolumes'] }];
  const cluster = { controller: [runner, { ...role, rules }, binding], log: 'code = NotFound desc = no share fs-1' };
  const byHand = await why({ ...cluster, object: volume({}) });
  t.match(byHand.summary, 'did not create this PV');
  t.match(byHand.nextSteps, [{ command: /Retain/ }, { text: /^Once the reclaim policy/ }, { code: REMOVE }]);
  const provisioned = await why({ ...cluster, object: volume({ 'pv.kubernetes.io/provisioned-by': 'csi.acme.io' }) });
  t.match(provisioned.summary, 'already gone');
});

t.test('an object that was never ready', async (t) => {
  const answer = await why({ object: unreadySince(600), log: 'failed to retrieve the secret' });
  t.match(answer.summary, /cannot find Secret shop\/key.*never became ready/);
  t.match(answer.nextSteps, [
    { text: /^Check whether the resource exists/ },
    { text: /^Restore Secret/ },
    { code: REMOVE },
  ]);
});

t.test('a plugin with no RBAC on the kind, and a finalizer that all plugins share', async (t) => {
  const object = widget({ metadata: { finalizers: ['managed.framework.io'] } });
  const withPlugin = (name, others = []) => {
    const plugin = workload(
      'Deployment',
      { namespace: 'framework-system', name, spec: { serviceAccountName: name } },
      { status: { readyReplicas: 1 } },
    );
    return why({ object, others, controller: [plugin, { ...operator()[1], rules: [] }, operator()[2]] });
  };
  t.match((await withPlugin('provider-acme')).nextSteps[1].command, /create clusterrole/, 'its name ties it');
  const stranger = await withPlugin('provider-mail');
  t.notMatch(JSON.stringify(stranger), /provider-mail/);
  t.equal(stranger.nextSteps.at(-1).code, REMOVE);
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'widgets.acme.io', deletionTimestamp: ago(60) },
    spec: {
      group: 'acme.io',
      scope: 'Namespaced',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: [{ name: 'v1', served: true, storage: true }],
    },
  };
  t.match((await withPlugin('provider-mail', [crd])).nextSteps[0].text, 'Its CRD is Terminating');
});

t.test("a pod's finalizer", async (t) => {
  const state = { terminated: { exitCode: 0, finishedAt: ago(60), containerID: 'c://1' } };
  const stopped = pod('shop', 'web', {
    metadata: { ...DELETED, deletionGracePeriodSeconds: 0 },
    spec: { nodeName: 'w1', containers: [{ name: 'main' }] },
    status: { phase: 'Succeeded', containerStatuses: [{ name: 'main', state }] },
  });
  const codesOf = ({ nextSteps }) => nextSteps.map(({ code }) => code);
  t.equal(codesOf(await why({ object: stopped, log: {} })).at(-1), REMOVE, 'may be removed after a long silence');
  const refused = await why({ object: stopped, log: refusal('delete', 'configmaps') });
  t.has(refused, { error: { class: 'forbidden' } });
  t.same(codesOf(refused), ['repair', 'do-not']);
  const rules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['pods'] }];
  const mutator = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: 'mutator' },
    webhooks: [{ name: 'pods.mutator.io', rules, failurePolicy: 'Ignore' }],
  };
  const log = 'Pod "web" is invalid: spec: Forbidden: pod updates may not change fields';
  const mutated = await why({ object: stopped, others: [mutator], log });
  t.same(codesOf(mutated), ['repair', 'do-not'], 'a removal would be rejected too');
  t.match(mutated.nextSteps[0].command, /edit mutatingwebhookconfiguration mutator/);
  const others = [{ apiVersion: 'v1', kind: 'Node', metadata: { name: 'w2' } }];
  const orphan = await why({ object: stopped, others, controller: operator({ kind: 'DaemonSet' }) });
  t.match(orphan.summary, 'node w1 no longer exists');
});

t.test('an empty namespace whose last write is refused', async (t) => {
  const labels = { component: 'kube-controller-manager' };
  const others = [pod('kube-system', 'kube-controller-manager-a', { metadata: { labels } })];
  t.has(await why({ object: CLOSED, others, log: HOOK_DENIED }), {
    cause: 'admission-blocked',
    error: { class: 'denied' },
  });
});
