// What each tool does with a pod, as its source decides it.
import t from 'tap';
import { drainActionOf } from '#src/diagnosis/nodes/drain.js';
import { autoscalerOf, KUBECTL, rulesForMachine } from '#src/kube/nodes/drain.js';
import { stalledScaleDownOf } from '#src/kube/pods/ordered-scale-down.js';
import { isPinnedTo } from '#src/kube/storage/pinned-volume.js';
import { merged, ownedBy, pod, workload } from '#test/support/objects.js';

const NOW = Date.parse('2026-06-01T12:00:00Z');
const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString();
const RUNNING = pod('shop', 'app', { spec: { nodeName: 'n' }, status: { phase: 'Running', startTime: ago(3600) } });

const annotated = (key, value) => ({ metadata: { annotations: { [key]: value } } });
const labelled = (key, value) => ({ metadata: { labels: { [key]: value } } });
const doNotDisrupt = (value) => annotated('karpenter.sh/do-not-disrupt', value);
const drainLabel = (value) => labelled('cluster.x-k8s.io/drain', value);
const tolerating = (toleration) => ({ spec: { tolerations: [toleration] } });
const deleted = (seconds) => ({ metadata: { deletionTimestamp: ago(seconds) } });
const DAEMON = { metadata: ownedBy('DaemonSet', 'agent') };
const KRUISE = { metadata: ownedBy('DaemonSet', 'agent', 'apps.kruise.io/v1alpha1') };

const taintedWith = (key, value) =>
  autoscalerOf({ metadata: {}, spec: { taints: [{ key, value, effect: 'NoSchedule' }] } });
const rule = (name, behavior, more) => ({ metadata: { name }, spec: { drain: { behavior }, ...more } });
const clusterApi = (rules = [], nodeIsUnreachable = false) => ({
  tool: 'Cluster API',
  rules,
  namespaceLabels: new Map([['shop', { team: 'sales' }]]),
  nodeIsUnreachable,
});

function check(t, drainer, rows) {
  for (const [change, expected] of rows)
    t.equal(drainActionOf(merged(RUNNING, change), drainer, NOW).does, expected, JSON.stringify(change));
}

t.test("kubectl drain skips only Kubernetes' DaemonSets, and obeys no mark", async (t) => {
  check(t, KUBECTL, [
    [DAEMON, 'skip'],
    [KRUISE, 'evict'],
    [annotated('kubernetes.io/config.mirror', 'x'), 'skip'],
    [doNotDisrupt('true'), 'evict'],
    [drainLabel('wait-completed'), 'evict'],
    [drainLabel('skip'), 'evict'],
    [deleted(600), 'evict'],
  ]);
});

t.test('Karpenter', async (t) => {
  const doNotEvict = annotated('karpenter.sh/do-not-evict', 'true');
  check(t, taintedWith('karpenter.sh/disrupted'), [
    ...['true', '4h', '1.5h', '1h0m1s'].map((value) => [doNotDisrupt(value), 'wait']),
    ...['30m', '1h', '1d', '0s', '-4h', 'True', 'false', '4'].map((value) => [doNotDisrupt(value), 'evict']),
    [merged(doNotDisrupt('1s'), { status: { startTime: undefined } }), 'wait'],
    [labelled('karpenter.sh/do-not-disrupt', 'true'), 'evict'],
    [doNotEvict, 'evict'],
    [DAEMON, 'evict'],
    [merged(doNotDisrupt('true'), tolerating({ operator: 'Exists' })), 'skip'],
    [tolerating({ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }), 'skip'],
    [tolerating({ operator: 'Exists', effect: 'NoExecute' }), 'evict'],
    [deleted(60), 'evict'],
    [deleted(61), 'skip'],
  ]);
  check(t, taintedWith('karpenter.sh/disruption', 'disrupting'), [[doNotEvict, 'wait']]);
});

t.test('cluster-autoscaler', async (t) => {
  check(t, taintedWith('ToBeDeletedByClusterAutoscaler'), [
    [annotated('cluster-autoscaler.kubernetes.io/safe-to-evict', 'false'), 'wait'],
    [doNotDisrupt('true'), 'evict'],
  ]);
});

t.test('Cluster API', async (t) => {
  check(t, clusterApi(), [
    ...['wait-completed', 'WaitCompleted', 'Wait-Completed'].map((value) => [drainLabel(value), 'wait']),
    ...['skip', 'SKIP'].map((value) => [drainLabel(value), 'skip']),
    [drainLabel('other'), 'evict'],
    [merged(DAEMON, drainLabel('wait-completed')), 'skip'],
    [KRUISE, 'evict'],
    [deleted(600), 'evict'],
  ]);
  check(t, clusterApi([], true), [[deleted(2), 'skip']]);
  const tier = (value) => ({ selector: { matchLabels: { tier: value } } });
  const rules = [
    rule('a', 'Drain', { pods: [tier('web')] }),
    rule('b', 'Skip', { pods: [{ ...tier('db'), namespaceSelector: { matchLabels: { team: 'other' } } }] }),
    rule('c', 'WaitCompleted', { pods: [{ ...tier('db'), namespaceSelector: { matchLabels: { team: 'sales' } } }] }),
    rule('d', 'Skip'),
  ];
  check(t, clusterApi(rules), [
    [labelled('tier', 'web'), 'evict'],
    [labelled('tier', 'db'), 'wait'],
    [{}, 'skip'],
    [drainLabel('wait-completed'), 'wait'],
  ]);
});

t.test("a Machine's rules are those that select it and its Cluster, by name", async (t) => {
  const machines = (pool, env) => ({
    machines: [{ selector: { matchLabels: { pool } }, clusterSelector: { matchLabels: { env } } }],
  });
  const rules = [
    rule('z', 'Skip'),
    rule('other-pool', 'Skip', machines('gpu', 'prod')),
    rule('other-cluster', 'Skip', machines('db', 'test')),
    rule('a', 'Skip', machines('db', 'prod')),
  ];
  const names = rulesForMachine(rules, { pool: 'db' }, { env: 'prod' }).map(({ metadata }) => metadata.name);
  t.same(names, ['a', 'z']);
});

t.test('when an ordered scale-down stops', async (t) => {
  // One letter for each ordinal: Ready, unready or terminating.
  const podsOf = (states) =>
    [...states].map((state, ordinal) =>
      pod('shop', `db-${ordinal}`, {
        metadata: state === 't' ? deleted(1).metadata : {},
        status: { conditions: [{ type: 'Ready', status: state === 'R' ? 'True' : 'False' }] },
      }),
    );
  const rows = [
    [0, 'RRR', undefined],
    [0, 'RRu', undefined],
    [0, 'uuR', undefined],
    [0, 'uut', undefined],
    [0, 'Ruu', 'db-2 db-1'],
    [0, 'uuu', 'db-2 db-0'],
    [0, 'RRRRRRRRRuu', 'db-10 db-9'],
    [1, 'uRR', 'db-2 db-0'],
    [3, 'uuu', undefined],
    [0, 'uuu', undefined, 'Parallel'],
  ];
  for (const [replicas, states, expected, podManagementPolicy = 'OrderedReady'] of rows) {
    const set = workload('StatefulSet', { name: 'db', replicas }, { spec: { podManagementPolicy } });
    const stalled = stalledScaleDownOf(set, podsOf(states));
    const names = stalled && `${stalled.next.metadata.name} ${stalled.waitsFor.metadata.name}`;
    t.equal(names, expected, `${states} to ${replicas}, ${podManagementPolicy}`);
  }
});

t.test('a PV is pinned to a node by any key that picks only that node', async (t) => {
  const labels = {
    'kubernetes.io/hostname': 'host-1',
    'openebs.io/nodeid': '7f3a',
    'topology.kubernetes.io/zone': 'a',
    'example.com/storage-node': 'true',
  };
  const term = (key, ...values) => ({ matchExpressions: [{ key, operator: 'In', values }] });
  const rows = [
    [[term('kubernetes.io/hostname', 'host-1')], true],
    [[term('topology.topolvm.io/node', 'w1')], true],
    [[term('openebs.io/nodeid', '7f3a')], true],
    [[term('openebs.io/nodeid', 'w1')], false],
    [[term('topology.kubernetes.io/zone', 'a')], false],
    [[term('example.com/storage-node', 'true')], false],
    [[term('kubernetes.io/hostname', 'host-1', 'host-2')], false],
    [[term('kubernetes.io/hostname', 'host-1'), term('kubernetes.io/hostname', 'host-2')], false],
    [[{ matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'NotIn', values: ['host-1'] }] }], false],
    [[], false],
  ];
  for (const [nodeSelectorTerms, expected] of rows) {
    const volume = { spec: { nodeAffinity: { required: { nodeSelectorTerms } } } };
    t.equal(isPinnedTo({ metadata: { name: 'w1', labels } }, volume), expected, JSON.stringify(nodeSelectorTerms));
  }
});
