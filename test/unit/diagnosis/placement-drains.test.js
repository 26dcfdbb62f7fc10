// The first step that `why` gives for a drain that does not end, and for a replacement that does not start.
import t from 'tap';
import { containerStatus, merged, ownedBy, usingClaim, workload } from '#test/support/objects.js';
import {
  ago,
  CLAIM,
  db,
  dbPod,
  LIVE,
  lease,
  node,
  object,
  running,
  terminating,
  volume,
  WEB_POD,
  WEB_SET,
  web,
} from '../rules/world.js';
import { CORDON, CORDONED, custom, daemonPod, unschedulable, warning, why } from './placing.js';
import { ready } from './waits.js';

const drain = (items, logs) => why(node(CORDONED), [lease(5), ...items], logs);
const ONE = { spec: { replicas: 1 } };
const WEB = [WEB_SET, ready(WEB_POD)];

function budget(spec, more = {}, app = 'web') {
  const status = { disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1 };
  return object(
    'PodDisruptionBudget',
    app,
    merged({ spec: { selector: { matchLabels: { app } }, ...spec }, status }, more),
  );
}

function autoscaler(maxReplicas, metadata = {}) {
  const spec = { minReplicas: 1, maxReplicas, scaleTargetRef: { kind: 'Deployment', name: 'web' } };
  return object('HorizontalPodAutoscaler', 'web', { metadata, spec });
}

t.test('the replica count is set where it is owned', async (t) => {
  const byArgo = { metadata: { annotations: { 'argocd.argoproj.io/tracking-id': 'shop:apps/Deployment:shop/web' } } };
  const operated = web({ ...ONE, metadata: ownedBy('Shop', 'main', 'acme.io/v1') });
  const shop = (spec) => custom('acme.io/v1', 'Shop', 'main', { spec });
  const rows = [
    ['the workload', [web(ONE)], 'scale deployment/web --replicas=5'],
    ['Git', [web({ ...ONE, ...byArgo })], /Argo CD Application shop manages it, so make the change in Git too/],
    ['an autoscaler', [web(ONE), autoscaler(9)], /horizontalpodautoscaler\/web .*{"spec":{"minReplicas":5}}/],
    ['whose maximum is too low', [web(ONE), autoscaler(3)], '{"minReplicas":5,"maxReplicas":5}'],
    [
      'KEDA',
      [web(ONE), autoscaler(9, ownedBy('ScaledObject', 'load', 'keda.sh/v1alpha1'))],
      /scaledobject.keda.sh\/load .*{"minReplicaCount":5}/,
    ],
    ['an operator', [operated, shop({ web: { replicas: 1 }, db: { replicas: 3 } })], '{"spec":{"web":{"replicas":5}}}'],
    [
      'but no field is guessed',
      [operated, shop({ web: { replicas: 1 }, db: { replicas: 1 } })],
      /operator of Shop main.* 5 healthy pods\.$/m,
    ],
    ['one writer is not scaled', [web(ONE, usingClaim('data'))], /1\. The application is down.*\n.* edit pdb web/],
  ];
  for (const [title, items, words] of rows)
    t.match((await drain([...WEB, budget({ minAvailable: '80%' }), ...items])).text, words, title);
});

t.test('one replica is scaled up first only if an autoscaler may do so too', async (t) => {
  const operated = web({ ...ONE, metadata: ownedBy('Shop', 'main', 'acme.io/v1') });
  const rows = [
    ['a Deployment', [web(ONE)], true],
    ['of an operator', [operated, custom('acme.io/v1', 'Shop', 'main', ONE)], true],
    ['an autoscaler that is held at one', [web(ONE), autoscaler(1)], true],
    ['an autoscaler', [web(ONE), autoscaler(3)], false],
  ];
  for (const [title, items, warns] of rows) {
    const { first, text } = await drain([...WEB, budget({ minAvailable: 1 }), ...items]);
    t.match(first, warns ? 'The application is down' : 'Raise the minimum', title);
    t.equal(/2\. Or, only if .* several copies can run at once/.test(text), warns, title);
  }
});

t.test('a stateful application is not scaled up first', async (t) => {
  const pdb = (pods) =>
    budget(
      { minAvailable: pods },
      { status: { currentHealthy: pods, desiredHealthy: pods, expectedPods: pods } },
      'db',
    );
  const member = ready(dbPod(0));
  const store = web(ONE, { containers: [{ name: 'app', image: 'docker.io/library/redis:7' }] });
  const operated = db({ ...ONE, metadata: ownedBy('Store', 'main', 'acme.io/v1') });
  const rows = [
    ['a StatefulSet', [db(ONE), member, pdb(1)]],
    ['of an operator', [operated, custom('acme.io/v1', 'Store', 'main', ONE), member, pdb(1)]],
    ['a PVC under an autoscaler', [...WEB, web(ONE, usingClaim('data')), autoscaler(3), budget({ minAvailable: 1 })]],
    ['a data store with no volume', [...WEB, store, budget({ minAvailable: 1 })]],
  ];
  for (const [title, items] of rows) {
    const { first, text } = await drain(items);
    t.match(first, 'The application is down', title);
    t.match(text, 'Do not add a replica', title);
    t.notMatch(text, /replicas[="]/i, title);
  }
  const { first, text } = await drain([db({ spec: { replicas: 3 } }), member, pdb(3)]);
  t.match(first, 'maxUnavailable: 1');
  t.match(text, /2\. Or, only if a new member joins by itself.*\n.*--replicas=4/);
});

t.test('a PDB that an operator writes is changed in its settings, or by its upgrade', async (t) => {
  const metadata = ownedBy('Store', 'main', 'acme.io/v1');
  const closed = { maxUnavailable: 0 };
  const base = [db({ metadata, spec: { replicas: 2 } }), ready(dbPod(0)), budget(closed, { metadata }, 'db')];
  const rows = [
    [{}, /settings of Store main.*upgrade the operator/],
    [{ podDisruptionBudget: closed }, '{"spec":{"podDisruptionBudget":{"maxUnavailable":1}}}'],
    [{ pdb: { enabled: true } }, '{"spec":{"pdb":{"enabled":false}}}'],
    [{ a: { pdb: closed }, b: { pdb: closed } }, 'settings of Store main'],
    [{ rollout: closed }, 'settings of Store main'],
  ];
  for (const [spec, first] of rows)
    t.match((await drain([...base, custom('acme.io/v1', 'Store', 'main', { spec })])).first, first);
  const labelled = (name) => budget(closed, { metadata: { labels: { 'app.kubernetes.io/managed-by': name } } });
  t.match((await drain([...WEB, web(ONE), labelled('shop-operator')])).first, 'Operator shop-operator manages it');
  t.notMatch((await drain([...WEB, web(ONE), labelled('kustomize')])).first, 'manages it');
  const marks = [
    ['olm.owner', 'shop.v1', 'ClusterServiceVersion shop.v1 manages it'],
    ['install.operator.istio.io/owning-resource', 'mesh', 'IstioOperator mesh manages it'],
    ['install.operator.istio.io/owning-resource', 'unknown', 'If an operator or a chart made it'],
  ];
  for (const [key, value, first] of marks)
    t.match((await drain([...WEB, web(ONE), budget(closed, { metadata: { labels: { [key]: value } } })])).first, first);
});

t.test("an unknown operator's stateful application is never scaled", async (t) => {
  const metadata = ownedBy('Store', 'main', 'acme.io/v1');
  const ask = (replicas, ...more) => {
    const status = { currentHealthy: replicas, desiredHealthy: replicas, expectedPods: replicas };
    const pdb = budget({ minAvailable: replicas }, { metadata, status }, 'db');
    return drain([db({ metadata, spec: { replicas } }), ready(dbPod(0)), pdb, ...more]);
  };
  const store = (spec) => custom('acme.io/v1', 'Store', 'main', { spec });
  for (const more of [[store({ replicas: 4 })], [store({})], []])
    t.notMatch((await ask(4, ...more)).text, /scale|replicas/i);
  t.match((await ask(1, store({}))).first, /application is down.*\n.*delete poddisruptionbudget\S* db$/);
  t.match((await ask(1, store({ pdb: { enabled: true } }))).first, '{"enabled":false}');
});

t.test('a vendor is known by the label of its pod', async (t) => {
  const rows = [
    [{ 'agones.dev/role': 'gameserver' }, 'Let its session end'],
    [{ name: 'portworx' }, 'pxctl status'],
    [{ name: 'portworx-api' }, 'More replicas do not help'],
  ];
  for (const [labels, first] of rows) {
    const pod = ready(merged(WEB_POD, { metadata: { labels } }));
    t.match((await drain([pod, WEB_SET, web(ONE), budget({ maxUnavailable: '0%' })])).first, first);
  }
});

t.test('a cluster of one node', async (t) => {
  const ask = (count, ...more) => {
    const evicted = unschedulable(running('dns'), `0/${count} nodes are available: 1 node(s) were unschedulable.`);
    return drain([...WEB, web(ONE), budget({ minAvailable: 1 }), evicted, ...more]);
  };
  t.match((await ask(1)).first, /comes back with its disks.*\n.*--disable-eviction$/);
  t.notMatch((await ask(3)).text, 'disable-eviction', 'a file with one of its Nodes');
  t.notMatch(
    (await ask(1, node({ metadata: { name: 'new', uid: 'new' } }))).text,
    'disable-eviction',
    'one has joined',
  );
});

t.test('an older Kubernetes evicts fewer pods that are not Ready', async (t) => {
  const rows = [
    ['v1.18.3', 'Pending', /delete pod web/],
    ['v1.19.0', 'Pending', 'stopped asking for evictions'],
    ['v1.26.9', 'Running', /delete pod web/],
    ['v1.27.0', 'Running', 'AlwaysAllow'],
  ];
  const down = budget({ minAvailable: 1 }, { status: { currentHealthy: 0 } });
  for (const [kubeletVersion, phase, first] of rows) {
    const old = node({ ...CORDONED, status: { nodeInfo: { kubeletVersion } } });
    t.match((await why(old, [lease(5), merged(WEB_POD, { status: { phase } }), down])).first, first, kubeletVersion);
  }
});

t.test("the PDB of another of Longhorn's instance managers", async (t) => {
  const labels = { app: 'web', 'longhorn.io/component': 'instance-manager' };
  const pod = ready(running('instance-manager-a', { metadata: { labels } }));
  const named = (id) => budget({ minAvailable: 1 }, { metadata: { name: `instance-manager-${id}`, uid: id } });
  for (const budgets of [[named('b')], [named('a'), named('b')]])
    t.match((await drain([pod, ...budgets])).first, /delete \S+ instance-manager-b$/);
  t.notMatch((await drain([pod, named('a')])).text, 'by mistake');
});

t.test('a VM whose migration finds no node', async (t) => {
  const metadata = {
    labels: { app: 'web', 'kubevirt.io': 'virt-launcher' },
    ...ownedBy('VirtualMachineInstance', 'vm', 'kubevirt.io/v1'),
  };
  const ask = (reason) =>
    drain([
      ready(running('source', { metadata })),
      unschedulable(
        running('target', { metadata }),
        `0/3 nodes are available: 1 node(s) were unschedulable, 2 ${reason}.`,
      ),
      budget({ minAvailable: 2 }, { status: { desiredHealthy: 2, expectedPods: 2 } }),
      custom('kubevirt.io/v1', 'VirtualMachineInstance', 'vm'),
    ]);
  t.match((await ask("node(s) didn't match Pod's node affinity/selector")).first, 'shut it down');
  t.match((await ask('Insufficient memory')).first, 'Add a node');
});

t.test("an operator's PDB is changed through the operator", async (t) => {
  const owner = ownedBy('Cluster', 'db', 'postgresql.cnpg.io/v1');
  const primary = ready(running('db-1', { metadata: { ...owner, labels: { app: 'db', 'cnpg.io/cluster': 'db' } } }));
  const ask = (instances) =>
    drain([
      primary,
      budget({ minAvailable: 1 }, { metadata: owner }, 'db'),
      custom('postgresql.cnpg.io/v1', 'Cluster', 'db', { spec: { instances, enablePDB: true } }),
    ]);
  const [single, three] = [await ask(1), await ask(3)];
  t.match(single.first, /no replica to switch over to.*\n.*{"spec":{"instances":2}}/);
  t.match(single.text, /2\. Or, if you can accept the outage.*\n.*{"spec":{"enablePDB":false}}/);
  t.match(three.first, 'switches the primary over');
  t.notMatch(single.text + three.text, /(edit|patch|delete) pdb/);
});

t.test('a field with an endless name is not taken for the switch of a PDB', async (t) => {
  const metadata = ownedBy('Shop', 'main', 'acme.io/v1');
  const rows = [
    [{ pdb: { enabled: true } }, true],
    [{ ['pdb'.repeat(100_000)]: true }, false],
    [{ [`enable${'x'.repeat(100)}pdb`]: true }, false],
  ];
  for (const [spec, isSwitch] of rows) {
    const pod = ready(running('db-1', { metadata: { ...metadata, labels: { app: 'db' } } }));
    const pdb = budget({ minAvailable: 1 }, { metadata }, 'db');
    const { text } = await drain([pod, pdb, custom('acme.io/v1', 'Shop', 'main', { spec })]);
    t.equal(text.includes('turn the PDB off'), isSwitch);
  }
});

t.test("an operator's PDB that stays closed while a pod outside it is down", async (t) => {
  const osd = (id) => running(`osd-${id}`, { metadata: { labels: { app: 'rook-ceph-osd', osd: id } } });
  const pdb = budget({ maxUnavailable: 0, selector: { matchLabels: { app: 'rook-ceph-osd', osd: '0' } } });
  const elsewhere = merged(osd('3'), { spec: { nodeName: 'other' } });
  t.match((await drain([ready(osd('0')), pdb, elsewhere])).first, 'Get osd-3 Ready again');
  t.match((await drain([ready(osd('0')), pdb, ready(elsewhere)])).first, 'ceph status');
});

t.test("what keeps Longhorn's PDB on a node", async (t) => {
  const labels = { app: 'web', 'longhorn.io/component': 'instance-manager', 'longhorn.io/managed-by': 'manager' };
  const base = [ready(running('instances', { metadata: { labels } })), budget({ minAvailable: 1 })];
  const own = (kind, name, spec) => custom('longhorn.io/v1beta2', kind, name, { spec });
  const replica = (nodeID, healthyAt) => own('Replica', `on-${nodeID}`, { nodeID, volumeName: 'data', healthyAt });
  const detached = own('Volume', 'data', { nodeID: '' });
  const spread = [replica('worker-3', ago(9)), replica('other', ago(9))];
  const elsewhere = workload('DaemonSet', { namespace: 'shop', name: 'manager', spec: { nodeSelector: { a: 'b' } } });
  const engine = (nodeID) => own('Engine', `e-${nodeID}`, { nodeID, volumeName: 'data' });
  const moved = (more) => [own('Volume', 'data', { nodeID: 'other', ...more }), ...spread, engine('worker-3')];
  const rows = [
    [[...moved(), engine('other')], /delete engine\S* e-worker-3$/],
    [[...moved({ migrationNodeID: 'worker-3' }), engine('other')], 'Move the pods that use data'],
    [moved(), 'each engine listed'],
    [[own('Volume', 'data', { nodeID: 'worker-3' }), ...spread], 'Move the pods that use data'],
    [[detached, replica('worker-3', ago(9))], 'Give data a replica on another node'],
    [[detached, replica('worker-3', ago(9)), replica('other', '')], 'If it does not start, uncordon worker-3'],
    [[detached, replica('worker-3', ''), replica('other', '')], 'Attach data once'],
    [[detached, ...spread], /every attached volume is healthy.*\n.*delete poddisruptionbudget\S* web/],
    [[detached, ...spread, elsewhere], 'widen the selector of DaemonSet shop/manager'],
    [[detached], 'Longhorn keeps this PDB while'],
  ];
  for (const [items, first] of rows) t.match((await drain([...base, ...items])).first, first, first);
});

t.test('a webhook on evictions, without a dry run', async (t) => {
  const rules = [{ apiGroups: [''], operations: ['CREATE'], resources: ['pods/eviction'] }];
  const clientConfig = { service: { namespace: 'ops', name: 'hook' } };
  const hook = (name) =>
    object('ValidatingWebhookConfiguration', 'hook', {
      webhooks: [{ name, rules, clientConfig, failurePolicy: 'Ignore' }],
    });
  t.match(await drain([...WEB, hook('drain.acme.io')]), { cause: 'drain-blocked', first: '--dry-run=server' });
  t.equal((await drain([...WEB, hook('evictions.kubevirt.io')])).cause, 'not-terminating');
  const justCordoned = node({ spec: { unschedulable: true, taints: [{ ...CORDON, timeAdded: ago(30) }] } });
  t.equal((await why(justCordoned, [lease(5), ...WEB, hook('drain.acme.io')])).cause, 'not-terminating');
  const broker = ready(running('broker', { metadata: { labels: { app: 'web', 'strimzi.io/cluster': 'a' } } }));
  t.match(
    (await drain([broker, budget({ maxUnavailable: 0 }), hook('cleaner.strimzi.io')])).first,
    'logs service/hook',
  );
});

t.test('a PDB that is short of pods', async (t) => {
  const short = budget({ minAvailable: 1 }, { status: { expectedPods: 2 } });
  const second = merged(WEB_POD, { metadata: { name: 'web-5d9f-b' }, spec: { nodeName: 'other' } });
  const conditions = [{ type: 'ReplicaFailure', status: 'True', reason: 'FailedCreate', message: 'exceeded quota' }];
  t.match(
    (await drain([...WEB, short, web({ status: { conditions } })])).text,
    /cannot create a replacement[\s\S]*quota/,
  );
  t.match((await drain([...WEB, short, ready(second)])).text, 'probably stale');
  t.match((await drain([...WEB, short, second], { 'web-5d9f-b': 'cannot reach db' })).text, 'cannot reach db');
  const pinned = unschedulable(
    merged(second, { spec: { nodeSelector: { 'kubernetes.io/hostname': 'old' } } }),
    "1 node(s) were unschedulable, 2 node(s) didn't match Pod's node affinity/selector",
  );
  t.match((await drain([...WEB, short, pinned])).first, 'If old is gone for good');
});

t.test('a failing pod that its StatefulSet never replaces', async (t) => {
  const containerStatuses = [containerStatus('app', { waiting: { reason: 'ImagePullBackOff' } })];
  const pod = dbPod(2, { metadata: { labels: { 'controller-revision-hash': 'bad' } }, status: { containerStatuses } });
  const ask = (updateRevision) =>
    why(pod, [...LIVE, db({ spec: { podManagementPolicy: 'OrderedReady' }, status: { updateRevision } })]);
  t.match((await ask('good')).first, /delete pod db-2$/);
  t.equal((await ask('bad')).cause, 'not-terminating');
});

t.test('a VM that cannot migrate', async (t) => {
  const metadata = {
    labels: { app: 'vm', 'kubevirt.io': 'virt-launcher' },
    ...ownedBy('VirtualMachineInstance', 'vm', 'kubevirt.io/v1'),
  };
  const launcher = ready(running('virt-launcher-vm', { metadata }));
  const vm = (status, spec) =>
    custom('kubevirt.io/v1', 'VirtualMachineInstance', 'vm', {
      metadata: ownedBy('VirtualMachine', 'vm', 'kubevirt.io/v1'),
      spec,
      status: {
        conditions: [
          { type: 'LiveMigratable', status, reason: 'DisksNotLiveMigratable', message: 'PVC root is not shared' },
        ],
      },
    });
  const pdb = budget({ minAvailable: 1 }, {}, 'vm');
  for (const items of [[vm('False'), pdb], [vm('False', { evictionStrategy: 'LiveMigrate' })]]) {
    const { cause, text, first } = await drain([launcher, ...items]);
    t.equal(cause, 'drain-blocked');
    t.match(text, /it cannot migrate\.\n.*PVC root is not shared/);
    t.match(first, 'stop VM vm');
    t.notMatch(text, /replicas|edit pdb/);
  }
  t.match((await drain([launcher, vm('True'), pdb])).text, /virtctl migrate.*VirtualMachineInstanceMigration/s);
  t.equal((await drain([launcher, vm('False', { evictionStrategy: 'None' })])).cause, 'not-terminating');
});

t.test('a replacement that comes back', async (t) => {
  const tolerations = [{ operator: 'Exists', effect: 'NoSchedule' }];
  const created = (seconds, spec) =>
    drain([merged(ready(WEB_POD), { metadata: { creationTimestamp: ago(seconds) }, spec })]);
  t.match(await created(15, { tolerations }), {
    cause: 'drain-blocked',
    first: 'Narrow the tolerations of Deployment web',
  });
  t.match(await created(15, {}), { cause: 'drain-blocked', first: 'Remove nodeName' });
  t.match(await created(9000, { tolerations }), { cause: 'not-terminating', text: 'may come back to this node' });
  t.equal((await created(1798, {})).cause, 'not-terminating', 'a pod that raced with the cordon');
});

t.test('a PDB that counts other pods', async (t) => {
  const job = running('backup', {
    metadata: { labels: { app: 'web' }, ...ownedBy('Job', 'backup', 'batch/v1') },
    status: { phase: 'Succeeded' },
  });
  const conditions = [
    {
      type: 'DisruptionAllowed',
      status: 'False',
      reason: 'SyncFailed',
      message: 'jobs.batch does not implement the scale subresource',
    },
  ];
  const broken = await drain([...WEB, job, budget({ maxUnavailable: 1 }, { status: { expectedPods: 0, conditions } })]);
  t.match(broken.first, /Narrow the PDB's selector, or change the labels of backup/);
  const wide = budget({ maxUnavailable: 1 }, { metadata: { name: 'all' }, status: { expectedPods: 4 } });
  t.match((await drain([...WEB, wide, budget({ maxUnavailable: 1 })])).first, 'Narrow the selector of PDB all');
  const down = budget({ minAvailable: 1 }, { status: { currentHealthy: 0 } });
  t.match((await drain([WEB_POD, down])).first, 'AlwaysAllow', 'a pod that is not Ready serves nothing');
});

t.test('a replacement that cannot be scheduled', async (t) => {
  const cordon = '1 node(s) were unschedulable';
  const rows = [
    [`${cordon}, 2 node(s) didn't match pod anti-affinity rules`, 'anti-affinity preferred'],
    [`${cordon}, 2 node(s) didn't match Pod's node affinity/selector`, 'kubectl uncordon worker-3'],
    [`${cordon}, 2 node(s) had volume node affinity conflict`, 'kubectl uncordon worker-3'],
    ['1 Insufficient memory, 2 node(s) had volume node affinity conflict', 'lower its requests'],
    ['1 node(s) had untolerated taint {a: b}, 2 node(s) had volume node affinity conflict', 'in the zone'],
    ["3 node(s) didn't match pod topology spread constraints", 'ScheduleAnyway'],
    ['something new', "the scheduler's message"],
  ];
  const rest = [node(CORDONED), lease(5), web(), WEB_SET];
  for (const [reasons, first] of rows) {
    const pod = unschedulable(WEB_POD, `0/3 nodes are available: ${reasons}. preemption: 3 Insufficient cpu.`);
    t.match(await why(pod, rest), { cause: 'replacement-waits', stuck: true, first }, reasons);
  }
  const pending = unschedulable(merged(WEB_POD, { metadata: { name: 'web-5d9f-new' } }), rows[0][0]);
  const blocked = await drain([...WEB, web(), pending, budget({ minAvailable: 1 }, { status: { expectedPods: 2 } })]);
  t.match(blocked.first, 'anti-affinity preferred', 'a drain leads with what keeps its PDB short');
});

t.test('a rollout that needs the host port of the pod that it replaces', async (t) => {
  const spec = { containers: [{ name: 'app', ports: [{ hostPort: 443 }] }] };
  const ofRevision = (name) =>
    merged(daemonPod('edge', spec), { metadata: { name, uid: name, labels: { 'controller-revision-hash': name } } });
  const waiting = unschedulable(ofRevision('new'), "1 node(s) didn't have free ports for the requested pod ports");
  const rest = [...LIVE, workload('DaemonSet', { namespace: 'kube-system', name: 'edge', spec })];
  t.match(
    (await why(waiting, [...rest, ofRevision('old')])).first,
    '{"updateStrategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}',
  );
  t.match((await why(waiting, [...rest, terminating(ofRevision('old'))])).root, { name: 'old', stuck: true });
  t.match((await why(waiting, [...rest, daemonPod('other', spec)])).summary, 'in use by kube-system/other-x1');
});

t.test('a PV that only one node can use', async (t) => {
  const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['worker-3'] }];
  const local = [
    CLAIM,
    volume({ local: {}, nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } } }),
  ];
  const waiting = unschedulable(dbPod(0), '2 node(s) had volume node affinity conflict');
  const cordoned = await why(waiting, [node(CORDONED), lease(5), ...local]);
  t.match(cordoned.first, 'kubectl uncordon worker-3');
  t.notMatch(cordoned.text, /delete/);
  t.match(
    (await why(waiting, [node({ metadata: { name: 'other' } }), ...local])).text,
    /2\. Bring worker-3 back with its disk/,
  );
  t.match((await drain([ready(dbPod(0)), ...local])).text, 'shop/db-0 has a PV on this node');
});

t.test('a StatefulSet that waits for a lower ordinal', async (t) => {
  const ordered = db({ spec: { podManagementPolicy: 'OrderedReady' } });
  const waiting = await why(ordered, [...LIVE, ready(dbPod(0)), dbPod(1)], { 'db-1': 'cannot reach peer db-2' });
  t.match(waiting, { cause: 'replacement-waits', stuck: true, summary: 'does not create db-2 until db-1 is Ready' });
  t.match(waiting.first, 'Fix what keeps db-1 from being Ready');
  t.match(waiting.text, /cannot reach peer db-2[\s\S]*podManagementPolicy: Parallel/);
  const stuck = await why(ordered, [...LIVE, terminating(dbPod(0))]);
  t.match(stuck, { cause: 'held-by-pod', text: 'does not create db-1 until db-0 is Ready' });
  t.equal((await why(db(), [...LIVE, dbPod(0)])).cause, 'not-terminating', 'Parallel waits for nothing');
});

t.test('an attachment with an error', async (t) => {
  const waiting = merged(dbPod(0), { status: { phase: 'Pending', containerStatuses: [] } });
  const attachment = (status, more = {}) =>
    object(
      'VolumeAttachment',
      'csi-1',
      merged(
        {
          spec: { attacher: 'driver.longhorn.io', nodeName: 'worker-3', source: { persistentVolumeName: 'pv-1' } },
          status,
        },
        more,
      ),
    );
  const attach = (message, ...more) =>
    why(waiting, [...LIVE, CLAIM, volume(), attachment({ attachError: { message } }), ...more]);
  const denied = await attach('AccessDenied: not authorized to perform: ec2:AttachVolume');
  t.match(denied, {
    cause: 'replacement-waits',
    first: 'Grant ec2:AttachVolume',
    root: { error: { class: 'forbidden' } },
  });
  t.match(
    (await attach('VolumeInUse: vol-1 is already attached to an instance')).first,
    'find what has the disk attached',
  );
  t.match((await attach('AttachmentLimitExceeded')).first, 'no free slot');
  const attachmentTickets = { a: { type: 'csi-attacher' }, b: { type: 'backup-controller' } };
  const record = custom('longhorn.io/v1beta2', 'VolumeAttachment', 'pv-1', { spec: { attachmentTickets } });
  t.match(
    (await attach('incompatible parameters', record)).first,
    /release attachment ticket "b" of type backup-controller in/,
  );
  const gone = {
    metadata: { deletionTimestamp: ago(900), finalizers: ['external-attacher/x'] },
    spec: { nodeName: 'old' },
  };
  const detach = (message) => why(attachment({ detachError: { message } }, gone), [...LIVE, CLAIM, volume(), waiting]);
  const vanished = await detach('the VM was not found');
  t.match(vanished.first, 'check that the machine old is gone');
  t.same(
    vanished.nextSteps.map(({ code }) => code),
    ['inspect', 'remove-finalizer'],
  );
  t.match((await detach('rpc error: 401 Unauthorized')).first, 'credentials');
});

t.test('a mount that the driver refuses', async (t) => {
  const waiting = merged(dbPod(0), { status: { phase: 'Pending', containerStatuses: [] } });
  const mount = (message) => why(waiting, [...LIVE, CLAIM, volume(), warning(waiting, 'FailedMount', message)]);
  t.match(await mount('for volume "pv-1" : rpc error: rbd image pool/a is still being used'), {
    cause: 'replacement-waits',
    first: 'Do not break the lock',
  });
  t.equal((await mount('configmap "app" not found')).cause, 'not-terminating');
});
