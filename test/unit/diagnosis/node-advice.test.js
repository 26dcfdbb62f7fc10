// What `why` concludes about nodes, and about what waits on them, from saved objects.
import t from 'tap';
import { around, failed } from '#src/kube/view.js';
import { flatten } from '#src/output/why-json.js';
import { renderWaitGraphs } from '#src/output/why-text.js';
import { chainIn } from '#test/support/cases.js';
import { claim, containerStatus, merged, ownedBy, pod, usingClaim, workload } from '#test/support/objects.js';

const NOW = '2026-06-01T12:00:00Z';
const ago = (seconds) => new Date(Date.parse(NOW) - seconds * 1000).toISOString();
const ready = (status) => ({ status: { conditions: [{ type: 'Ready', status, lastTransitionTime: ago(45) }] } });

const node = (...changes) =>
  changes.reduce(merged, { apiVersion: 'v1', kind: 'Node', metadata: { name: 'w1' }, ...ready('True') });
const CORDONED = { spec: { unschedulable: true } };
const KARPENTER = {
  metadata: { deletionTimestamp: ago(900), finalizers: ['karpenter.sh/termination'] },
  spec: { taints: [{ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }] },
};
const app = (more = {}) =>
  [
    pod('shop', 'app', { metadata: { uid: 'app', labels: { app: 'app' } }, spec: { nodeName: 'w1' } }),
    ready('True'),
    {
      status: { phase: 'Running', startTime: ago(3600), containerStatuses: [containerStatus('app', { running: {} })] },
    },
    more,
  ].reduce(merged);
const BUDGET = {
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { namespace: 'shop', name: 'keep-one' },
  spec: { selector: { matchLabels: { app: 'app' } } },
  status: { disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1 },
};
const volume = (spec) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  metadata: { name: 'pv-1' },
  spec: { csi: { driver: 'disks.example' }, claimRef: { namespace: 'shop', name: 'data' }, ...spec },
});
const CLAIM = claim('shop', 'data', { spec: { volumeName: 'pv-1' } });
const ATTACHMENT = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'VolumeAttachment',
  metadata: { name: 'csi-1' },
  spec: { attacher: 'disks.example', nodeName: 'w1', source: { persistentVolumeName: 'pv-1' } },
};

/** `failing` is a kind whose reads fail. */
async function why(items, { kind = 'Node', name = 'w1', failing } = {}) {
  const namespace = kind === 'VolumeAttachment' ? undefined : 'shop';
  const chain = await chainIn({ items, kind, name, namespace, now: NOW }, (view) =>
    around(view, async ({ type }, ask) => (type === failing ? failed('500') : ask())),
  );
  const all = flatten([chain]);
  return {
    causes: all.map(({ name, cause, stuck }) => `${name} ${cause}${stuck ? ' stuck' : ''}`),
    codes: all.flatMap(({ nextSteps }) => nextSteps.map(({ code }) => code)),
    text: renderWaitGraphs([chain]),
  };
}

t.test('a node that is down is stuck before its pods are evicted', async (t) => {
  const dead = await why([node(ready('Unknown')), app()]);
  t.same([dead.causes, dead.codes], [['w1 node-unreachable stuck'], ['repair', 'fence']]);
  t.same((await why([node(ready('False')), app()])).causes, ['w1 node-not-ready stuck']);
  const empty = [node(ready('Unknown')), app({ metadata: ownedBy('DaemonSet', 'agent') })];
  t.same((await why(empty)).causes, ['w1 not-terminating'], 'but not once it has been emptied');
});

t.test('a drain is blocked by a pod that the forecast says will hang', async (t) => {
  const csiNode = (...drivers) => ({
    apiVersion: 'storage.k8s.io/v1',
    kind: 'CSINode',
    metadata: { name: 'w1' },
    spec: { drivers: drivers.map((name) => ({ name })) },
  });
  const items = [node(CORDONED), app({ spec: usingClaim('data') }), CLAIM, volume()];
  t.match(await why([...items, csiNode()]), { causes: ['w1 drain-blocked stuck'], text: 'disks.example' });
  t.same((await why([...items, csiNode('disks.example')])).causes, ['w1 not-terminating']);
  const fence = { spec: { taints: [{ key: 'node.kubernetes.io/out-of-service', effect: 'NoExecute' }] } };
  t.notMatch((await why([node(CORDONED, ready('Unknown'), fence), app()])).causes[0], 'drain-blocked', 'PodGC ends it');
});

t.test('Karpenter', async (t) => {
  const blocked = ['w1 drain-blocked stuck', 'app eviction-blocked stuck'];
  const marked = { metadata: { annotations: { 'karpenter.sh/do-not-disrupt': '4h' } } };
  const both = await why([node(KARPENTER), app(marked), BUDGET]);
  t.same(both.causes, blocked);
  t.match(both.text, /2026-06-01T15:00:00Z.*shop\/keep-one.*future nodes.*terminationGracePeriod.*drifted/s);

  const daemon = await why([node(KARPENTER), app({ metadata: ownedBy('DaemonSet', 'agent') }), BUDGET]);
  t.same(daemon.causes, blocked, "it evicts a DaemonSet's pod");
  t.notMatch(daemon.text, 'replica');

  const finalizer = ['w1 content-finalizer stuck'];
  const tolerant = app({ spec: { tolerations: [{ operator: 'Exists' }] } });
  t.same((await why([node(KARPENTER), tolerant, BUDGET])).causes, finalizer, 'it skips a pod that tolerates its taint');
  const overdue = await why([node(KARPENTER), app({ metadata: { deletionTimestamp: ago(600) } })]);
  t.same(overdue.causes, finalizer, 'it does not wait for a stuck pod');
  t.match(overdue.text, 'shop/app', 'which is still named');

  t.notMatch((await why([node({ spec: KARPENTER.spec }), app()])).text, /kubectl drain|--force/);
});

t.test("a Machine that cannot be seen blocks nothing, but the pod's label is named", async (t) => {
  const managed = node(CORDONED, { metadata: { annotations: { 'cluster.x-k8s.io/machine': 'm-1' } } });
  const job = app({ metadata: { labels: { 'cluster.x-k8s.io/drain': 'wait-completed' } } });
  t.match(await why([managed, job]), { causes: ['w1 not-terminating'], text: /m-1.*shop\/app.*wait-completed/ });
});

t.test('nothing is concluded from a read that failed', async (t) => {
  const inUse = [node(CORDONED), app({ spec: usingClaim('data') }), CLAIM, volume(), ATTACHMENT];
  for (const failing of ['Pod', 'PodDisruptionBudget', 'VolumeAttachment', 'CSINode', 'PersistentVolume']) {
    const { causes, codes } = await why(inUse, { failing });
    t.equal(causes[0], 'w1 cannot-tell', failing);
    t.notOk(codes.includes('delete'), 'and no detach is offered');
  }
  const set = workload('StatefulSet', { namespace: 'shop', name: 'db' });
  for (const [kind, name] of [
    ['VolumeAttachment', 'csi-1'],
    ['StatefulSet', 'db'],
    ['PersistentVolumeClaim', 'data'],
  ])
    t.same((await why([...inUse, set], { kind, name, failing: 'Pod' })).causes, [`${name} cannot-tell`]);
});

t.test("a pod waits for a PV that a CSI driver's key pins to a dead node", async (t) => {
  const waiting = pod('shop', 'db-0', { spec: usingClaim('data'), status: { phase: 'Pending' } });
  async function causeWith(key, value, more = {}) {
    const nodeSelectorTerms = [{ matchExpressions: [{ key, operator: 'In', values: [value] }] }];
    const dead = node(ready('Unknown'), { metadata: { labels: { [key]: value } } });
    const items = [waiting, CLAIM, volume({ nodeAffinity: { required: { nodeSelectorTerms } } }), dead];
    return (await why(items, { kind: 'Pod', name: 'db-0', ...more })).causes[0];
  }
  t.match(await causeWith('topology.topolvm.io/node', 'w1'), 'replacement-waits');
  t.match(await causeWith('openebs.io/nodeid', '7f3a'), 'replacement-waits');
  t.match(await causeWith('topology.kubernetes.io/zone', 'a'), 'not-terminating');
  t.match(await causeWith('openebs.io/nodeid', '7f3a', { failing: 'Node' }), 'not-terminating');
});

t.test('a dead conversion webhook is blamed for other kinds only before 1.32', async (t) => {
  const owner = workload(
    'Deployment',
    { namespace: 'shop', name: 'web' },
    { metadata: { uid: 'uid-of-web', deletionTimestamp: ago(900), finalizers: ['foregroundDeletion'] } },
  );
  const [reference] = ownedBy('Deployment', 'web').ownerReferences;
  const dependent = (apiVersion, kind) => ({
    apiVersion,
    kind,
    metadata: { namespace: 'shop', name: 'left', ownerReferences: [{ ...reference, blockOwnerDeletion: true }] },
  });
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'widgets.example.com' },
    spec: {
      group: 'example.com',
      scope: 'Namespaced',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: [{ name: 'v1' }],
      conversion: { strategy: 'Webhook', webhook: { clientConfig: { service: { namespace: 'ops', name: 'gone' } } } },
    },
  };
  const service = { apiVersion: 'v1', kind: 'Service', metadata: { namespace: 'ops', name: 'other' } };
  async function blames(kubeletVersion, left) {
    const items = [owner, left, crd, service, node({ status: { nodeInfo: { kubeletVersion } } })];
    const { text } = await why(items, { kind: 'Deployment', name: 'web' });
    t.match(text, 'garbage collector');
    return text.includes('widgets.example.com');
  }
  t.equal(await blames('v1.31.4', dependent('apps/v1', 'ReplicaSet')), true);
  t.equal(await blames('v1.32.0', dependent('apps/v1', 'ReplicaSet')), false);
  t.equal(await blames('v1.32.0', dependent('example.com/v1', 'Widget')), true, 'and always for its own kind');
});
