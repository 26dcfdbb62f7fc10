// A custom object with a finalizer, its operator, and what `why` says of them.
import { DumpContents } from '#src/cluster/dump/contents.js';
import { dumpView } from '#src/cluster/dump/view.js';
import { memoized } from '#src/cluster/views/memo.js';
import { readObject, typeOfRaw } from '#src/kube/kinds.js';
import { WorkloadTable } from '#src/kube/pods/workload-table.js';
import { diagnosisJson } from '#src/output/why-json.js';
import { explain } from '#src/walker/walk.js';
import { merged, workload } from '#test/support/objects.js';

export const NOW = Date.parse('2027-01-10T12:00:00Z');
export const ago = (minutes) => new Date(NOW - minutes * 60_000).toISOString();
export const RBAC = 'rbac.authorization.k8s.io/v1';
export const DELETED = { deletionTimestamp: ago(60), finalizers: ['acme.io/cleanup'] };
export const REMOVE = 'remove-finalizer';

export const custom = (kind, name, more = {}) =>
  merged({ apiVersion: 'acme.io/v1', kind, metadata: { namespace: 'shop', name, uid: name } }, more);
export const widget = (more = {}) => merged(custom('Widget', 'blue', { metadata: DELETED }), more);
export const core = (kind, name, more = {}) => custom(kind, name, { apiVersion: 'v1', ...more });
export const namespace = (metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name: 'shop', ...metadata },
});
export const event = (message, minutes, type = 'Warning') =>
  core('Event', `blue.${minutes}`, {
    involvedObject: { kind: 'Widget', namespace: 'shop', name: 'blue' },
    source: { component: 'acme' },
    reason: `Reason${minutes}`,
    lastTimestamp: ago(minutes),
    type,
    message,
  });
export const refusal = (verb, resource, account = 'ops:acme') =>
  `User "system:serviceaccount:${account}" cannot ${verb} resource "${resource}" in API group "" in the namespace "shop"`;

export function operator({ ready = 1, env, kind = 'Deployment' } = {}) {
  const spec = { serviceAccountName: 'acme', containers: [{ name: 'manager', image: 'acme-operator', env }] };
  const status = { readyReplicas: ready, numberReady: ready, desiredNumberScheduled: 1 };
  const verbs = ['get', 'list', 'watch', 'update', 'patch'];
  return [
    workload(kind, { namespace: 'ops', name: 'acme-operator', spec }, { status }),
    {
      apiVersion: RBAC,
      kind: 'ClusterRole',
      metadata: { name: 'acme' },
      rules: [{ apiGroups: ['acme.io', ''], resources: ['widgets', 'tenants', 'pods', 'namespaces'], verbs }],
    },
    {
      apiVersion: RBAC,
      kind: 'ClusterRoleBinding',
      metadata: { name: 'acme' },
      roleRef: { kind: 'ClusterRole', name: 'acme' },
      subjects: [{ kind: 'ServiceAccount', namespace: 'ops', name: 'acme' }],
    },
  ];
}

/** `log` is the error in the controller's log, or the rest of a finding. Without it, no log can be read. */
export async function why({ object = widget(), others = [], controller = operator(), log, about = 'object' }) {
  const contents = new DumpContents();
  const home = [object, ...others].some(({ kind }) => kind === 'Namespace') ? [] : [namespace()];
  for (const each of [object, ...others, ...controller, ...home]) contents.add(each);
  const name = { namespace: 'ops', pod: 'acme-operator-0', container: 'manager', previous: false };
  const error = { log: name, at: NOW - 60_000, text: log, about, level: 'error' };
  const finding = typeof log === 'string' ? { error, lastMentionAt: error.at } : log;
  const answer = await explain(readObject(typeOfRaw(object), object), {
    view: memoized(dumpView(contents, NOW)),
    logs: async () => ({ read: log ? [name] : [], unread: [], ...finding }),
    settingsFor: () => ({ stuckAfter: 60_000, workloads: new WorkloadTable() }),
  });
  return diagnosisJson(answer);
}

export const owned = (kind, name) => ({
  metadata: { ownerReferences: [{ apiVersion: 'acme.io/v1', kind, name, uid: name }] },
});
export const finalized = (...finalizers) => widget({ metadata: { finalizers } });
export const CLOSED = namespace({ deletionTimestamp: ago(60) });

/** Each row is a title, a cluster, the error's class, the first step with its command, and whether removal is offered. */
export async function checkRows(t, rows) {
  for (const [title, cluster, errorClass, first, isOffered] of rows) {
    const { error, nextSteps, evidence } = await why(cluster);
    // A row that is not about the step that keeps a workload looks past it.
    const isBeside = ({ text }) => text.startsWith('Finishing') && !first.source.includes('Finishing');
    const { text, command = '' } = nextSteps.find((each) => !isBeside(each));
    t.equal(error?.class, errorClass, `${title}: the class`);
    t.match(`${text}\n${command}`, first, `${title}: the first step`);
    const removals = nextSteps.flatMap(({ code }, index) => (code === REMOVE ? index : []));
    t.same(removals, isOffered ? [nextSteps.length - 1] : [], `${title}: removal is last, or absent`);
    t.notMatch(JSON.stringify(evidence), 'successfully');
  }
}
