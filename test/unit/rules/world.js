// What the rule cases are made of: requests shaped as an API server sends them, and the objects of a small cluster.
import { KINDS } from '#src/kube/kinds.js';
import { claim, containerStatus, merged, ownedBy, pod, usingClaim, workload } from '#test/support/objects.js';

export const NOW = Date.parse('2026-06-01T12:00:00Z');
export const ROBOT = 'system:serviceaccount:argocd:application-controller';
export const FENCE = { key: 'node.kubernetes.io/out-of-service', value: 'nodeshutdown', effect: 'NoExecute' };
export const EVICTING = { key: 'maintenance', effect: 'NoExecute' };

export const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString();

/**
 * A case is a request and the action that the rule must take on it under `mode: enforce`. It may also have:
 *   cluster   every object that exists; without it, no cluster is attached
 *   gone      lookup keys of objects that are known not to exist
 *   failing   the kinds whose lookups fail, or true for all
 *   cap       the most objects that a list gives before it is cut short
 *   options   the rule's entry in the policy; `policy` is the rest of it
 *   user      who asks, if not a person
 *   before    requests that were judged earlier, each as a case with its `age` in seconds
 *   says       patterns that the message and fix must match; `never` is one that they must not
 *   evident   the request alone is enough for the denial, though the case has a cluster
 */
const expecting =
  (action) =>
  (name, request, more = {}) => ({ name, request, action, ...more });
export const denies = expecting('deny');
export const warns = expecting('warn');
export const passes = expecting(undefined);

function request(operation, { apiVersion, kind, metadata }, more) {
  const group = apiVersion.includes('/') ? apiVersion.split('/')[0] : '';
  const { name, namespace = kind === 'Namespace' ? name : undefined } = metadata;
  return { operation, resource: { group, version: 'v1', resource: KINDS[kind].resource }, name, namespace, ...more };
}

export const creating = (object) => request('CREATE', object, { object });

export function updating(oldObject, change, subResource) {
  // Going through JSON drops the fields that the change sets to undefined.
  const object = JSON.parse(JSON.stringify(merged(oldObject, change)));
  return request('UPDATE', oldObject, { oldObject, object, subResource });
}

/** The API server fills in a pod's grace before admission. */
export function deleting(oldObject, options = {}) {
  const filled = oldObject.kind === 'Pod' && { gracePeriodSeconds: oldObject.spec.terminationGracePeriodSeconds };
  return request('DELETE', oldObject, {
    oldObject,
    options: { propagationPolicy: 'Background', ...filled, ...options },
  });
}

/** One item of a collection delete has no name, and only the client's own options. */
export const deletingAll = (oldObject, options = {}) => request('DELETE', oldObject, { oldObject, options, name: '' });

export function evicting(target, deleteOptions = {}) {
  const { name, namespace } = target.metadata;
  const object = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, deleteOptions };
  return request('CREATE', target, { subResource: 'eviction', object });
}

/** A Scale has nothing of its parent but the name, and leaves out replicas at 0. */
export function scaling(parent, to) {
  const { name, namespace } = parent.metadata;
  const [oldObject, object] = [parent.spec.replicas, to].map((replicas) => ({
    apiVersion: 'autoscaling/v1',
    kind: 'Scale',
    metadata: { name, namespace },
    spec: replicas ? { replicas } : {},
  }));
  return request('UPDATE', parent, { subResource: 'scale', oldObject, object });
}

export function object(kind, name, more = {}) {
  const { apiVersion, namespaced } = KINDS[kind];
  return merged({ apiVersion, kind, metadata: { name, ...(namespaced && { namespace: 'shop' }) } }, more);
}

export function node(more = {}, ready = 'True') {
  const conditions = [{ type: 'Ready', status: ready, lastTransitionTime: ago(550), lastHeartbeatTime: ago(60) }];
  return object('Node', 'worker-3', merged({ spec: {}, status: { conditions } }, more));
}

export function lease(age) {
  const spec = { renewTime: ago(age), leaseDurationSeconds: 40 };
  return object('Lease', 'worker-3', { metadata: { namespace: 'kube-node-lease' }, spec });
}

export const tainted = (...taints) => ({ spec: { taints } });
export const LIVE = [node(), lease(5)];
export const SILENT = [node({}, 'Unknown'), lease(600)];
export const FENCED = [node(tainted(FENCE), 'Unknown'), lease(600)];

export function running(name, more = {}) {
  const status = {
    phase: 'Running',
    containerStatuses: [containerStatus('app', { running: { startedAt: ago(9000) } })],
  };
  const metadata = { uid: `uid-of-${name}`, creationTimestamp: ago(9000) };
  return pod('shop', name, merged({ metadata, spec: { nodeName: 'worker-3' }, status }, more));
}

export const EXITED = {
  containerStatuses: [containerStatus('app', { terminated: { exitCode: 0, finishedAt: ago(200) } })],
};
export const finished = (target) => merged(target, { status: { ...EXITED, phase: 'Succeeded' } });

/** Deleted `since` seconds ago, with 30 of grace. */
export function terminating(target, since = 300) {
  return merged(target, { metadata: { deletionTimestamp: ago(since - 30), deletionGracePeriodSeconds: 30 } });
}

export function db(more = {}, spec = {}) {
  const own = { spec: { volumeClaimTemplates: [{ metadata: { name: 'data' } }] }, status: { replicas: 3 } };
  return workload('StatefulSet', { namespace: 'shop', name: 'db', replicas: 3, spec }, merged(own, more));
}

export const retaining = (whenScaled, whenDeleted = 'Retain') => ({
  spec: { persistentVolumeClaimRetentionPolicy: { whenScaled, whenDeleted } },
});

export function dbPod(ordinal, more = {}) {
  const metadata = { labels: { app: 'db' }, ...ownedBy('StatefulSet', 'db') };
  return running(`db-${ordinal}`, merged({ metadata, spec: usingClaim(`data-db-${ordinal}`) }, more));
}

export const DB_PODS = [0, 1, 2].map((ordinal) => dbPod(ordinal));

export const web = (more = {}, spec = {}) =>
  workload('Deployment', { namespace: 'shop', name: 'web', replicas: 2, spec }, more);
export const RECREATE = { spec: { strategy: { type: 'Recreate' } } };
export const WEB_SET = object('ReplicaSet', 'web-5d9f', { metadata: ownedBy('Deployment', 'web') });
export const WEB_POD = running('web-5d9f-x7kq2', {
  metadata: { labels: { app: 'web' }, ...ownedBy('ReplicaSet', 'web-5d9f') },
});
export const WEB = [web(), WEB_SET, WEB_POD];

export const CLAIM = claim('shop', 'data-db-0', {
  metadata: { uid: 'claim-1', finalizers: ['kubernetes.io/pvc-protection'] },
  spec: { volumeName: 'pv-1' },
});

export function volume(source = { csi: { driver: 'ebs.csi.aws.com' } }, phase = 'Bound') {
  return object('PersistentVolume', 'pv-1', {
    metadata: { finalizers: ['kubernetes.io/pv-protection'] },
    spec: { ...source, claimRef: { namespace: 'shop', name: 'data-db-0', uid: 'claim-1' } },
    status: { phase },
  });
}

export const NAMESPACE = object('Namespace', 'shop', { spec: { finalizers: ['kubernetes'] } });

export function kubeletEvent({ metadata: { name, namespace, uid } }, reason, message, age) {
  return object('Event', `${name}.${reason}`, {
    involvedObject: { kind: 'Pod', name, namespace, uid },
    source: { component: 'kubelet', host: 'worker-3' },
    reason,
    message,
    lastTimestamp: ago(age),
  });
}
