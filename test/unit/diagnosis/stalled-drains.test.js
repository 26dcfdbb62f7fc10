// What `why` says of a node that has been on its way out for a while, with no PDB in the way.
import t from 'tap';
import { containerStatus, merged, ownedBy, workload } from '#test/support/objects.js';
import { ago, lease, NOW, node, object, running, terminating, WEB_POD, WEB_SET, web } from '../rules/world.js';
import { CORDON, CORDONED, custom, daemonPod, unschedulable, warning, why } from './placing.js';
import { ready } from './waits.js';

const WEB = [web(), WEB_SET, ready(WEB_POD)];
const STEADY = { status: { conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: ago(9000) }] } };
const cordoned = (more = {}) => merged(node(CORDONED), merged(STEADY, more));
const drain = (items, logs, more) => why(cordoned(more), [lease(5), ...items], logs);
const tool = (name, kind = 'Deployment') =>
  workload(kind, { namespace: 'kube-system', name, spec: { serviceAccountName: name } });
const onNode = (reason, message) => merged(warning(node(), reason, message), { metadata: { namespace: 'default' } });
const STOPPED = 'stopped asking for evictions';
const RBAC =
  'User "system:serviceaccount:ops:up" cannot get resource "daemonsets" in API group "apps" in the namespace "b"';

function role(name, apiGroup) {
  const rules = [
    { apiGroups: [apiGroup], resources: ['pods/eviction'], verbs: ['create'] },
    { apiGroups: [''], resources: ['nodes'], verbs: ['patch'] },
  ];
  const subjects = [{ kind: 'ServiceAccount', namespace: 'kube-system', name }];
  return [
    object('ClusterRole', name, { rules }),
    object('ClusterRoleBinding', name, { roleRef: { kind: 'ClusterRole', name }, subjects }),
  ];
}

t.test('the tool that drains is found in any form', async (t) => {
  const request = (nodeName) =>
    custom('acme.io/v1', 'NodeMaintenance', 'disk', { spec: { nodeName }, status: { lastError: RBAC } });
  const job = object('Job', 'drain-worker-3');
  const ended = containerStatus('app', { terminated: { exitCode: 1, finishedAt: ago(60) } });
  const elsewhere = running('drain-a', {
    metadata: { labels: { node: 'worker-3' }, ...ownedBy('Job', 'drain-worker-3', 'batch/v1') },
    spec: { nodeName: 'other' },
    status: { phase: 'Failed', containerStatuses: [ended] },
  });
  const rows = [
    ['a DaemonSet', [tool('kured', 'DaemonSet'), daemonPod('kured')], { 'kured-x1': RBAC }, true],
    ['a Deployment, by its name', [tool('node-drainer')], { 'node-drainer': RBAC }, true],
    ['by its RBAC', [tool('roller'), ...role('roller', '')], { roller: RBAC }, true],
    ['a request for the node', [request('worker-3')], {}, true],
    ['a Job on another node', [job, elsewhere], { 'drain-a': RBAC }, true],
    ['a manager of nodes', [tool('nodepool-operator')], { 'nodepool-operator': `cannot drain: ${RBAC}` }, true],
    ['at other work', [tool('nodepool-operator')], { 'nodepool-operator': RBAC }, false],
    ['an Event', [onNode('DrainFailed', RBAC)], {}, true],
    ['a request for another node', [request('worker-4')], {}, false],
    ['any other workload', [tool('roller')], { roller: RBAC }, false],
    ['an autoscaler that did not cordon', [tool('karpenter'), ...role('karpenter', '')], { karpenter: RBAC }, false],
    ["a DaemonSet's other work", [tool('kured', 'DaemonSet'), daemonPod('kured')], { 'kured-x1': 'no chat' }, false],
  ];
  for (const [title, items, logs, isFound] of rows) {
    const { first, stuck } = await drain([...WEB, ...items], logs);
    t.match([first, stuck], [isFound ? 'add get on daemonsets' : STOPPED, isFound], title);
  }
  const recent = { spec: { taints: [{ ...CORDON, timeAdded: ago(60) }] } };
  const { asked, first } = await drain([...WEB, tool('node-drainer')], { 'node-drainer': RBAC }, recent);
  t.match([asked.length, first], [0, 'To move the pods'], 'a new drain costs no search');
});

t.test("a drain's own errors", async (t) => {
  const rows = [
    ['unknown flag: --delete-local-data', 'Correct the flag'],
    ['cannot delete Pods with local storage (use --delete-emptydir-data to override): a/b', 'may be lost'],
    ['cannot delete Pods declare no controller (use --force to override): a/b', 'Save what you need'],
    ['cannot delete DaemonSet-managed Pods (use --ignore-daemonsets to ignore): a/b', '--ignore-daemonsets'],
    ['daemonsets.apps "agent" not found', 'If the owner is gone'],
    ['error when evicting pod "a": the server could not find the requested resource', 'the kubectl in its image'],
    [
      'error when evicting pod "a": unable to create new content in namespace b because it is being terminated',
      'that namespace',
    ],
    ['Lock already held: worker-1', 'holds the lock'],
    ['pods "a" not found', 'lists the pods again'],
    ['client rate limiter Wait returned an error: context deadline exceeded', 'QPS'],
    ['global timeout reached: 30s', 'drain timeout'],
    ['error when evicting pod "a": dial tcp 10.0.0.1:443: i/o timeout', 'Bring 10.0.0.1:443 back'],
    ['failed to drain: "kubectl": executable file not found in $PATH', /image|program/],
    ['failed to drain: something new', 'Fix what the error names'],
    [RBAC.replace('get resource "daemonsets"', 'delete resource "nodes"'), /^(?!.*meant to drain)/s],
    ['something new', 'Fix what the error names'],
  ];
  for (const [error, first] of rows)
    t.match((await drain([...WEB, tool('node-drainer')], { 'node-drainer': error })).first, first, error);
});

t.test('pods are left, and no tool reports an error', async (t) => {
  const metadata = { namespace: 'kube-system', labels: { app: 'drainer' }, ...ownedBy('ReplicaSet', 'drainer-5d9f') };
  const evicted = unschedulable(running('drainer-5d9f-a', { metadata }), '0/1 nodes: 1 node(s) were unschedulable');
  const rows = [
    ['a rule in the wrong group', role('up', 'policy'), 'add a rule with apiGroups [""]'],
    ['in the right one', role('up', ''), STOPPED],
    ['the tool has evicted itself', [tool('drainer'), evicted], 'It may have evicted itself'],
  ];
  for (const [title, items, first] of rows) t.match((await drain([...WEB, ...items])).first, first, title);
});

t.test('a pod that has moved is still evicted by its name', async (t) => {
  const moved = running('db-0', { metadata: { creationTimestamp: ago(20) }, spec: { nodeName: 'other' } });
  const other = (more = {}) => merged(node(more), { metadata: { name: 'other' } });
  const stops = (...ages) =>
    ages.map((age) =>
      merged(warning(moved, 'Killing', 'Stopping container db'), {
        metadata: { name: `stop-${age}` },
        lastTimestamp: ago(age),
      }),
    );
  const said = (age) => ({ 'drain-hook': { lastMention: 'Denied eviction of db-0', lastMentionAt: NOW - age * 1000 } });
  const rows = [
    ['by its Events', [other(), ...stops(30, 90, 150)], {}, true],
    ["by a webhook's log", [other(), tool('drain-hook')], said(5), true],
    ['stopped only once', [other(), ...stops(30)], {}, false],
    ['long ago', [other(), tool('drain-hook'), ...stops(900, 960, 1020)], said(900), false],
    ['its new node is drained too', [other(CORDONED), ...stops(30, 90, 150)], {}, false],
  ];
  for (const [title, items, logs, isChased] of rows) {
    const { first, stuck } = await drain([daemonPod('agent'), moved, ...items], logs);
    t.same([first.includes('Stop the drain'), stuck], [isChased, false], title);
  }
});

t.test('an empty node that stays', async (t) => {
  const taint = (age) => ({
    key: 'ToBeDeletedByClusterAutoscaler',
    value: `${NOW / 1000 - age}`,
    effect: 'NoSchedule',
  });
  const fence = { key: 'node.kubernetes.io/out-of-service', effect: 'NoExecute' };
  const rows = [
    ['cordoned', cordoned(), 5, 'the drain is not the reason'],
    ['marked as failed', cordoned({ metadata: { labels: { 'acme.io/upgrade-state': 'failed' } } }), 5, 'have it retry'],
    ['back from a reboot', node(CORDONED), 5, 'finishes with this node'],
    ['left by an autoscaler', node({ spec: { taints: [taint(900)] } }), 5, 'scale-in protection'],
    ['which has only just begun', node({ spec: { taints: [taint(30)] } }), 5, /^$/],
    ['silent', node({}, 'Unknown'), 600, 'machine of worker-3 still exists'],
    ['powered off on purpose', node({ spec: { taints: [fence] } }, 'Unknown'), 600, /^$/],
  ];
  for (const [title, target, age, first] of rows) {
    const answer = await why(target, [lease(age), daemonPod('agent')]);
    t.match([answer.first, answer.stuck], [first, false], title);
  }
});

t.test('a Terminating Node whose machine may be gone', async (t) => {
  const metadata = { deletionTimestamp: ago(3000), finalizers: ['karpenter.sh/termination'] };
  const conditions = [{ type: 'Ready', status: 'Unknown', lastTransitionTime: ago(9000) }];
  const [silent, alive] = [merged(node({ metadata }), { status: { conditions } }), node({ metadata })];
  const denied = 'UnauthorizedOperation: You are not authorized to perform this operation';
  const rows = [
    [silent, 9000, denied, /whether its machine still exists.*Do not grant more/],
    [silent, 9000, 'x509: certificate has expired', 'Renew the certificate'],
    [alive, 5, denied, 'Grant that access'],
  ];
  for (const [target, age, error, first] of rows)
    t.match((await why(target, [lease(age), tool('karpenter')], { karpenter: error })).first, first, error);
});

t.test('a drain that lengthens a grace period', async (t) => {
  for (const [own, isLonger] of [
    [5, true],
    [30, false],
  ]) {
    const { first } = await drain([terminating(running('slow', { spec: { terminationGracePeriodSeconds: own } }), 10)]);
    t.equal(first.includes("Set the drain's grace period to -1"), isLonger);
  }
});

t.test('a pod that comes back to a node that Karpenter empties', async (t) => {
  const metadata = { deletionTimestamp: ago(3000), finalizers: ['karpenter.sh/termination'] };
  const target = node({ metadata, spec: { taints: [{ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }] } });
  const waits = onNode('FailedDraining', 'Failed to drain node, 1 pods are waiting to be evicted');
  const rows = [
    [10, {}, 'Remove nodeName'],
    [10, { tolerations: [{ operator: 'Exists' }] }, 'Narrow its tolerations, or upgrade Karpenter'],
    [9000, {}, 'Restart the controller'],
  ];
  for (const [age, spec, first] of rows) {
    const pod = merged(ready(WEB_POD), { metadata: { creationTimestamp: ago(age) }, spec });
    t.match((await why(target, [lease(5), waits, pod])).first, first);
  }
});

t.test("without a dry run, a webhook's log says why it refuses", async (t) => {
  const rules = [{ apiGroups: [''], operations: ['CREATE'], resources: ['pods/eviction'] }];
  const clientConfig = { service: { namespace: 'shop', name: 'hook' } };
  const items = [
    object('ValidatingWebhookConfiguration', 'hook', { webhooks: [{ name: 'hook.acme.io', rules, clientConfig }] }),
    object('Service', 'hook', { spec: { selector: { app: 'hook' } } }),
    running('hook-1', { metadata: { labels: { app: 'hook' } }, spec: { nodeName: 'other' } }),
  ];
  const rows = [
    ['x509: certificate has expired', 'Renew the certificate'],
    ['eviction denied: zone b is not ready', 'Fix what the message names'],
    [undefined, 'Run a dry run'],
  ];
  for (const [error, first] of rows)
    t.match((await why(cordoned(), [lease(5), ...WEB, ...items], { 'hook-1': error }, { probes: false })).first, first);
});

function budget(status, metadata = {}) {
  const spec = { minAvailable: 1, selector: { matchLabels: { app: 'web' } } };
  return object('PodDisruptionBudget', 'web', {
    metadata,
    spec,
    status: { currentHealthy: 1, desiredHealthy: 1, ...status },
  });
}

t.test('a PDB misses a pod that may never have been meant to count', async (t) => {
  const gate = { type: 'Ready', status: 'False', reason: 'ReadinessGatesNotReady', message: 'no gate lb' };
  const crashing = [containerStatus('app', { waiting: { reason: 'CrashLoopBackOff' } })];
  const rows = [
    [{ status: { conditions: [gate] } }, 'Only a readiness gate holds it (no gate lb)'],
    [{ metadata: ownedBy('ReplicaSet', 'worker-77c') }, "narrow the PDB's selector"],
    [{ metadata: ownedBy('ReplicaSet', 'web-77c') }, 'never Ready by design'],
    [{ status: { containerStatuses: crashing } }, 'roll back'],
  ];
  for (const [more, first] of rows) {
    const peer = merged(
      merged(WEB_POD, { metadata: { name: 'peer', uid: 'peer' }, spec: { nodeName: 'other' } }),
      more,
    );
    t.match((await drain([...WEB, peer, budget({ expectedPods: 2 })])).first, first);
  }
});

t.test('a PDB needs a pod that no replica can stand in for', async (t) => {
  const eck = { app: 'web', 'elasticsearch.k8s.elastic.co/cluster-name': 'logs' };
  const set = (replicas) => workload('StatefulSet', { namespace: 'shop', name: 'web', replicas });
  const rows = [
    ['a Job', ownedBy('Job', 'build', 'batch/v1'), [], 'Let it finish'],
    ['no owner', {}, [], 'Let it finish'],
    ['the only member', { labels: eck, ...ownedBy('StatefulSet', 'web') }, [set(1)], 'set spec.podDisruptionBudget'],
    ['one of several', { labels: eck, ...ownedBy('StatefulSet', 'web') }, [set(3)], 'Assign the unassigned shards'],
  ];
  for (const [title, metadata, items, first] of rows) {
    const pod = ready(running('web-0', { metadata: { labels: { app: 'web' }, ...metadata } }));
    t.match((await drain([pod, ...items, budget({ expectedPods: 1 })])).first, first, title);
  }
});

t.test('a node that has long been silent still has a pod', async (t) => {
  const silent = (age, more, reason) =>
    merged(node(more), {
      status: { conditions: [{ type: 'Ready', status: 'Unknown', lastTransitionTime: ago(age), reason }] },
    });
  const etcd = { metadata: { deletionTimestamp: ago(3000), finalizers: ['acme.io/etcd-member'] } };
  const rows = [
    [9000, {}, [terminating(WEB_POD, 900)], 'Only if it is gone for good, delete the Node'],
    [9000, CORDONED, [terminating(WEB_POD, 900)], '--skip-wait-for-delete-timeout'],
    [1000, {}, [terminating(WEB_POD, 900)], 'Bring worker-3 back online'],
    [9000, CORDONED, [terminating(WEB_POD, 900)], 'No kubelet has ever reported', 'NodeStatusNeverUpdated'],
    [9000, etcd, [], 'etcdctl member list'],
  ];
  for (const [age, more, items, first, reason] of rows) {
    const answer = await why(silent(age, more, reason), [lease(age), ...items]);
    t.match(answer.first, first);
    t.equal(
      answer.nextSteps.filter(({ code }) => code === 'fence').length,
      items.length,
      'the pod brings a fence step',
    );
  }
});

t.test("a Node's finalizer waits for a drain that fails", async (t) => {
  const target = node({ metadata: { deletionTimestamp: ago(3000), finalizers: ['karpenter.sh/termination'] } });
  const rows = [
    ['cannot delete Pods with local storage (use --delete-emptydir-data to override)', true],
    ['cannot delete the instance with local storage', false],
  ];
  for (const [error, isOfDrain] of rows) {
    const { first } = await why(target, [lease(5), ...WEB, tool('karpenter')], { karpenter: error });
    t.equal(first.includes('emptyDir'), isOfDrain, error);
  }
});

t.test('a healthy node that could not be removed is not stuck', async (t) => {
  const blank = merged(budget({ expectedPods: 0, desiredHealthy: 0 }), { spec: { minAvailable: undefined } });
  const kept = { 'cluster-autoscaler': 'node worker-3 cannot be removed: pod with local storage present' };
  const denied = { 'cluster-autoscaler': 'AccessDenied: User: a is not authorized to perform: autoscaling:Terminate' };
  const selector = { matchLabels: { app: 'db' } };
  const owned = merged(budget({ expectedPods: 1 }, ownedBy('Db', 'db', 'acme.io/v1')), { spec: { selector } });
  const set = workload('StatefulSet', { namespace: 'shop', name: 'db', replicas: 1 });
  const member = ready(running('db-0', { metadata: { labels: { app: 'db' }, ...ownedBy('StatefulSet', 'db') } }));
  const rows = [
    ['a PDB with no limit', [blank], {}, 'Set maxUnavailable to 1'],
    ["Karpenter's Event", [onNode('DisruptionBlocked', 'Pod has an annotation')], {}, 'what the autoscaler names'],
    ["cluster-autoscaler's log", [tool('cluster-autoscaler')], kept, 'what the autoscaler names'],
    ['its call is denied', [tool('cluster-autoscaler'), blank], denied, 'Grant autoscaling:Terminate'],
    ['a fix that would delete', [owned, set, member], {}, 'why node/worker-3 --drain'],
    ['nothing', [budget({ expectedPods: 2, disruptionsAllowed: 1 })], {}, /^$/],
  ];
  for (const [title, items, logs, first] of rows) {
    const answer = await why(node(), [lease(5), ...WEB, ...items], logs);
    t.match([answer.first, answer.stuck, answer.cause], [first, false, 'not-terminating'], title);
  }
});

t.test('an operator that owns nothing has failed to move the pod', async (t) => {
  const labels = { app: 'web', engine: 'postgres' };
  const pod = ready(running('web-0', { metadata: { labels, ...ownedBy('StatefulSet', 'web') } }));
  const rows = [
    ['postgres-operator', 'could not switch over from web-0', true],
    ['postgres-operator', 'could not back up web-0', false],
    ['redis-operator', 'could not switch over from web-0', false],
  ];
  for (const [name, error, leads] of rows) {
    const { first } = await drain([pod, tool(name), budget({ expectedPods: 1 })], { [name]: error });
    t.equal(first.includes('If the target cannot take over'), leads, `${name}: ${error}`);
  }
});

t.test("a drain keeps deleting a DaemonSet's pod", async (t) => {
  const agent = (age) => merged(daemonPod('agent'), { metadata: { creationTimestamp: ago(age) } });
  const said = (reason, name) =>
    merged(warning(tool('agent', 'DaemonSet'), reason, `Created pod: ${name}`), {
      metadata: { namespace: 'kube-system', name },
    });
  const created = ['agent-a', 'agent-b', 'agent-x1'].map((name) => said('SuccessfulCreate', name));
  const elsewhere = (name) => merged(agent(30), { metadata: { name, uid: name }, spec: { nodeName: 'other' } });
  const rows = [
    ['its earlier pods are gone', [agent(30), ...created], true],
    ['they run on other nodes', [agent(30), elsewhere('agent-a'), elsewhere('agent-b'), ...created], false],
    ['a rollout', [agent(30), ...created, said('SuccessfulDelete', 'agent-c')], false],
    ['the pod is older than the cordon', [agent(9000), ...created], false],
  ];
  for (const [title, items, isRefilled] of rows) {
    const { first, stuck } = await drain(items);
    t.same([first.includes('skip the pods of DaemonSets'), stuck], [isRefilled, false], title);
  }
});

t.test('a pod that never leaves its dead node resists the drain too', async (t) => {
  const unreachable = { key: 'node.kubernetes.io/unreachable', effect: 'NoExecute', timeAdded: ago(9000) };
  const conditions = [{ type: 'Ready', status: 'Unknown', lastTransitionTime: ago(9000) }];
  const dead = merged(node({ spec: { unschedulable: true, taints: [CORDON, unreachable] } }), {
    status: { conditions },
  });
  const tolerant = (metadata) => merged(WEB_POD, { metadata, spec: { tolerations: [{ operator: 'Exists' }] } });
  const [old, refusing] = [{ creationTimestamp: ago(90_000) }, budget({ expectedPods: 1, currentHealthy: 0 })];
  const rows = [
    ['a PDB', [web(), WEB_SET, tolerant(old), refusing], /^ {2}1\. This pod is not Ready itself/],
    [
      'with state',
      [tolerant({ ...old, ...ownedBy('StatefulSet', 'web') }), refusing],
      'First make sure that worker-3 is off',
    ],
    ['it comes back', [tolerant({ creationTimestamp: ago(30) })], 'preferred node affinity'],
    ['nothing', [tolerant(old)], '--skip-wait-for-delete-timeout'],
  ];
  for (const [title, items, first] of rows) {
    const answer = await why(dead, [lease(9000), ...items]);
    const hasFence = answer.nextSteps.some(({ code }) => code === 'fence');
    t.match([answer.first, answer.root.cause, hasFence], [first, 'never-evicted', true], title);
  }
});

t.test('a pod that is not Ready is let go first, unless it has state', async (t) => {
  const peer = unschedulable(merged(WEB_POD, { metadata: { name: 'peer', uid: 'peer' } }), '2 Insufficient memory.');
  for (const [metadata, leads] of [
    [{}, true],
    [ownedBy('StatefulSet', 'web'), false],
  ]) {
    const { first } = await drain([
      merged(WEB_POD, { metadata }),
      peer,
      budget({ expectedPods: 2, currentHealthy: 0 }),
    ]);
    t.equal(first.includes('AlwaysAllow'), leads);
  }
});

t.test('a VM whose migration has not begun', async (t) => {
  const vm = custom('kubevirt.io/v1', 'VirtualMachineInstance', 'erp');
  const labels = { app: 'web', 'kubevirt.io': 'virt-launcher' };
  const launcher = (name) => ready(running(name, { metadata: { labels, ...ownedBy(vm.kind, 'erp', vm.apiVersion) } }));
  const target = merged(launcher('target'), { spec: { nodeName: 'other' } });
  const rows = [
    [[budget({ expectedPods: 1 })], true],
    [[target, budget({ expectedPods: 2, currentHealthy: 2, desiredHealthy: 2 })], false],
  ];
  for (const [items, leads] of rows)
    t.equal((await drain([vm, launcher('source'), ...items])).first.includes('virtctl migrate -n shop erp'), leads);
});

t.test('the only pod of an application with state may have no PVC', async (t) => {
  const set = workload('StatefulSet', { namespace: 'shop', name: 'web', replicas: 1 });
  const metadata = { labels: { app: 'web' }, ...ownedBy('StatefulSet', 'web') };
  for (const volume of [{ emptyDir: {} }, { persistentVolumeClaim: { claimName: 'data' } }]) {
    const pod = ready(running('web-0', { metadata, spec: { volumes: [{ name: 'data', ...volume }] } }));
    const { first } = await drain([pod, set, budget({ expectedPods: 1 })]);
    t.equal(first.includes('first save any data'), 'emptyDir' in volume);
  }
});
