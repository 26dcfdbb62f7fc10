// The likeliest cause of a Terminating pod that reports no error, and the first step for it.
import t from 'tap';
import { merged, ownedBy } from '#test/support/objects.js';
import {
  ago,
  CLAIM,
  dbPod,
  EXITED,
  finished,
  LIVE,
  lease,
  node,
  object,
  running,
  terminating,
  volume,
} from '../rules/world.js';
import { custom, daemonPod, warning, why } from './placing.js';
import { ready } from './waits.js';

const WEB = terminating(running('web'), 1800);
const ENDED = merged(WEB, { status: EXITED });
const STOPPING = { ...warning(WEB, 'Killing', 'Stopping container app'), type: 'Normal' };
const SCHEDULED = { ...warning(WEB, 'Scheduled', ''), type: 'Normal', source: { component: 'default-scheduler' } };
const on = (more) => [node(more), lease(5), STOPPING];
const nodeInfo = (info) => ({ status: { nodeInfo: info } });
const mounting = (source, mount) =>
  merged(ENDED, {
    spec: {
      volumes: [{ name: 'v', ...source }],
      containers: [{ name: 'app', volumeMounts: [{ name: 'v', ...mount }] }],
    },
  });
const HOST = { hostPath: { path: '/data' } };

function webhook(type, name, resources = ['pods'], { operations = ['UPDATE'], failurePolicy = 'Ignore' } = {}) {
  const rules = [{ apiGroups: [''], operations, resources }];
  const clientConfig = { service: { namespace: 'shop', name: 'hook' } };
  return object(`${type}WebhookConfiguration`, 'hooks', {
    webhooks: [{ name, rules, clientConfig, failurePolicy }],
  });
}

function check(t, rows) {
  return Promise.all(
    rows.map(async ([title, pod, others, summary, first, logs]) =>
      t.match(await why(pod, others, logs), { summary, first }, title),
    ),
  );
}

t.test('a kubelet that reports nothing', async (t) => {
  const rejected = merged(WEB, { status: { phase: 'Failed', reason: 'NodeAffinity', containerStatuses: [] } });
  const unseen = { ...WEB, status: { phase: 'Pending' } };
  // biome-ignore format: a table reads best with one row to a line
  await check(t, [
    ['no volume', ENDED, on(), 'no storage to unmount', "kubelet's log"],
    ['an NFS volume', mounting({ nfs: { server: '10.0.0.7' } }), on(), 'NFS server 10.0.0.7', 'umount -f -l'],
    ['Windows', ENDED, on(nodeInfo({ operatingSystem: 'windows' })), 'file that is open', 'log collector'],
    ['a propagated subPath', mounting(HOST, { subPath: 'a', mountPropagation: 'Bidirectional' }), on(), 'Bidirectional', 'volume of its own'],
    ['a propagated hostPath', mounting(HOST, { mountPropagation: 'Bidirectional' }), on(), 'no storage', "kubelet's log"],
    ['a propagated emptyDir', finished(mounting({ emptyDir: {} }, { mountPropagation: 'HostToContainer' })), on(), 'left a mount', 'Never delete'],
    ['a lost Secret', ENDED, [...on(), warning(WEB, 'FailedMount', 'secret "token" not found')], 'is gone', 'Create the Secret'],
    ['a rejected pod', rejected, LIVE, 'refused to run', 'upgrade the kubelet'],
    ['a virtual cluster', WEB, on({ metadata: { labels: { 'vcluster.loft.sh/fake-node': 'true' } } }), 'vcluster syncer', 'host cluster'],
    ['an edge node', unseen, on(nodeInfo({ kubeletVersion: 'v1.30.7-kubeedge-v1.20.0' })), 'KubeEdge', 'cloudcore'],
    ['the same, once it has reported the exit', ENDED, on(nodeInfo({ kubeletVersion: 'v1.30.7-kubeedge-v1.20.0' })), 'no storage', '-u edgecore'],
    ['a pod that it never saw', unseen, [...LIVE, SCHEDULED], 'never reported', 'restart the kubelet'],
    ['a deletion that it did not see', merged(WEB, { metadata: { generation: 2 }, status: { observedGeneration: 1 } }), [...LIVE, SCHEDULED], 'not reported the deletion', 'restart the kubelet'],
    ['a webhook on the status', ready(WEB), [...on(), webhook('Validating', 'guard.io', ['pods/status'])], 'guard.io', 'edit validating'],
    ['a webhook on the pod only', ready(WEB), [...on(), webhook('Validating', 'guard.io')], 'unable to write', 'still run'],
    ['a status that has changed', WEB, [...on(), webhook('Validating', 'guard.io', ['pods/status'])], 'does not show why', 'still run'],
  ]);
});

t.test('a built-in volume has no driver to upgrade', async (t) => {
  const pod = mounting({ nfs: { server: '10.0.0.7' } });
  for (const each of [pod, finished(pod)])
    t.match((await why(each, on())).text, /2\. .*"not mounted", upgrade the kubelet/);
  t.notMatch((await why(mounting({ csi: { driver: 'disks.io' } }), on())).text, '"not mounted", upgrade');
});

t.test('a plugin that fails behind another, or has forgotten the pod', async (t) => {
  const failing = (error) => [
    ...LIVE,
    daemonPod('multus'),
    warning(
      WEB,
      'FailedKillPod',
      `failed to destroy network for sandbox "a": plugin type="multus" failed (delete): ${error}`,
    ),
  ];
  const driver = daemonPod('disks', { volumes: [{ hostPath: { path: '/var/lib/kubelet/plugins/ebs.csi.aws.com' } }] });
  const [stopped, storage] = [terminating(finished(dbPod(0))), [...LIVE, CLAIM, volume(), driver]];
  const inState = (pod, state) =>
    merged(pod, { status: { containerStatuses: [{ name: 'app', containerID: 'c://1', ready: true, state }] } });
  const restarted = storage.with(-1, inState(driver, { running: { startedAt: ago(1200) } }));
  const ranUntil = (age) =>
    inState(stopped, { terminated: { exitCode: 0, startedAt: ago(9000), finishedAt: ago(age) } });
  const NOT_MOUNTED = { 'disks-x1': 'unmount of /plugin/disks/1 failed: invalid argument' };
  // biome-ignore format: a table reads best with one row to a line
  await check(t, [
    ['a delegate', ENDED, failing('error invoking DelegateDel - "macvlan": bad cache'), 'Multus calls CNI plugin macvlan', 'Upgrade CNI plugin macvlan'],
    ['a chain', ENDED, failing('error invoking ConflistDel - "storage": no such rule'), 'of network storage', 'only passes the error on'],
    ['Multus itself', ENDED, failing('bad cache'), '(multus)', 'Upgrade the network plugin (multus)'],
    ['no namespace', ENDED, failing('failed to open netns "": no such file'), 'has lost', 'Upgrade the container runtime'],
    ['a call with no result', stopped, storage, 'returns without doing it', 'timeout 5 stat', { 'disks-x1': { lastMention: 'NodeUnpublishVolume pv-1' } }],
    ['a mount lost in a restart', ranUntil(600), restarted, 'has probably lost a mount', 'Bidirectional', NOT_MOUNTED],
    ['the same, in a reboot', ranUntil(1210), restarted, 'fails to unmount a volume, in pod', 'as after a reboot', NOT_MOUNTED],
    ['a lost record', stopped, storage, 'has no record', 'upgrade the driver', { 'disks-x1': { lastMention: 'volume pv-1 not found, skipping' } }],
    ['the same, before the deletion', stopped, storage, 'probably failing', 'what it has left', { 'disks-x1': { lastMention: 'volume pv-1 not found, creating', lastMentionAt: Date.parse(ago(9000)) } }],
    ['another line', stopped, storage, 'probably failing', 'what it has left', { 'disks-x1': { lastMention: 'volume pv-1 is healthy' } }],
  ]);
});

const TRACKING = 'batch.kubernetes.io/job-tracking';
const held = (finalizer, metadata = {}, pod = finished(WEB)) =>
  merged(pod, { metadata: { finalizers: [finalizer], deletionGracePeriodSeconds: 0, ...metadata } });
const OF_JOB = held(TRACKING, {
  ownerReferences: [{ apiVersion: 'batch/v1', kind: 'Job', name: 'export', controller: true }],
});
const job = (...types) =>
  object('Job', 'export', { status: { conditions: types.map((type) => ({ type, status: 'True' })) } });

t.test("a Job's finalizer", async (t) => {
  const policy = (name, age) =>
    custom('kyverno.io/v1', 'ClusterPolicy', name, { metadata: { namespace: undefined, creationTimestamp: ago(age) } });
  const policies = [policy('old', 20000), policy('new', 4000)];
  const violation = (message) => warning(policies[1], 'PolicyViolation', `Pod shop/web: [rule] ${message}`);
  const kyverno = [...LIVE, job(), ...policies, webhook('Validating', 'validate.kyverno.svc-fail')];
  const server = running('hook-1', { metadata: { labels: { app: 'hook' } } });
  const guard = [
    ...LIVE,
    job(),
    webhook('Validating', 'guard.io'),
    object('Service', 'hook', { spec: { selector: { app: 'hook' } } }),
    server,
  ];
  const line = (age) => ({
    'hook-1': { lastMention: 'denying update of shop/web', lastMentionAt: Date.parse(ago(age)) },
  });
  // biome-ignore format: a table reads best with one row to a line
  await check(t, [
    ['a finished Job', OF_JOB, [...LIVE, job('Complete'), webhook('Mutating', 'inject.io')], 'has finished', /^ {2}1\. Remove the finalizer/],
    ['no Job', held(TRACKING), LIVE, 'Its Job is gone', /^ {2}1\. Remove the finalizer/],
    ['a Job that was not read', OF_JOB, LIVE, 'can leave that behind', 'Check that Job export has finished'],
    ['a Job that runs', OF_JOB, [...LIVE, job()], /tracking\.$/, 'kube-controller-manager'],
    ['no Job, and a webhook', held(TRACKING), [...LIVE, webhook('Mutating', 'inject.io')], 'A webhook may', 'inject.io'],
    ['a policy that mutates', OF_JOB, [...LIVE, job(), ...policies, webhook('Mutating', 'mutate.kyverno.svc-fail')], 'finalizers', /edit clusterpolicy\S*\/new/],
    ['a policy that blocks', OF_JOB, [...kyverno, violation('fail (blocked)')], 'denies updates', 'Make Kyverno policy new skip'],
    ['a policy that only audits', OF_JOB, [...kyverno, violation('fail')], /tracking\.$/, '--dry-run=server'],
    ['a webhook that logs a denial', OF_JOB, guard, 'guard.io denies', 'edit validating', line(60)],
    ['the same, before the deletion', OF_JOB, guard, /tracking\.$/, '--dry-run=server', line(5000)],
  ]);
  const mayRun = await why(held(TRACKING, {}, terminating(dbPod(0, { status: EXITED }))), [
    ...LIVE,
    CLAIM,
    volume(),
    job('Complete'),
  ]);
  t.notOk(
    mayRun.nextSteps.some(({ code }) => code === 'remove-finalizer'),
    'an exclusive pod needs a proof',
  );
});

t.test('foregroundDeletion', async (t) => {
  const pod = held('foregroundDeletion');
  const dependent = (age, more = {}, blockOwnerDeletion = true) => {
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Pod', name: 'web', uid: 'uid-of-web', blockOwnerDeletion }];
    return custom('acme.io/v1', 'Widget', 'blue', {
      metadata: { creationTimestamp: ago(age), ownerReferences, ...more },
    });
  };
  const stuck = dependent(8000, { deletionTimestamp: ago(1700), finalizers: ['acme.io/cleanup'] });
  await check(t, [
    ['a dependent that comes back', pod, [...LIVE, dependent(2)], 'keeps recreating', 'Upgrade the controller'],
    ['one that nobody deletes', pod, [...LIVE, dependent(8000)], 'has not deleted', 'kube-controller-manager'],
    ['one that does not block', pod, [...LIVE, dependent(2, {}, false)], /Deletion\.$/, 'kube-controller-manager'],
  ]);
  t.match((await why(pod, [...LIVE, stuck])).root, { kind: 'Widget', name: 'blue', stuck: true });
});

t.test("an operator's finalizer, on a pod whose owner is deleted", async (t) => {
  const pod = held('acme.io/runner', {
    ownerReferences: [{ apiVersion: 'acme.io/v1', kind: 'Pool', name: 'blue', controller: true }],
  });
  const operator = object('Deployment', 'acme-operator', {
    spec: { replicas: 1 },
    status: { readyReplicas: 1, availableReplicas: 1 },
  });
  const pool = (name, metadata = {}) => [...LIVE, operator, custom('acme.io/v1', 'Pool', name, { metadata })];
  const deleted = (finalizer) => pool('blue', { deletionTimestamp: ago(1800), finalizers: [finalizer] });
  // biome-ignore format: a table reads best with one row to a line
  await check(t, [
    ['not in the file', pod, pool('green'), 'Pool blue, is not in the file', 'Check that Pool blue is gone. If so, remove'],
    ['replaced by a namesake', merged(pod, { metadata: { ownerReferences: [{ ...pod.metadata.ownerReferences[0], uid: 'old' }] } }), pool('blue'), 'no longer exists', /^ {2}1\. Remove the finalizer/],
    ['waiting for its pods', pod, deleted('foregroundDeletion'), 'waits for its pods', /^ {2}1\. Remove the finalizer/],
    ['with a cleanup of its own', pod, deleted('acme.io/pool'), 'may never finish', /^(?!.*1\. Remove)/],
    ['named in an error', pod, pool('green'), 'cannot find that owner', 'If so, remove', { 'acme-operator': 'Pool.acme.io "blue" not found' }],
    ['an error about a namesake', pod, pool('green'), /^(?!.*Its owner)/, /^(?!.*If so, remove)/, { 'acme-operator': 'secrets "blue" not found' }],
    ['alive', pod, pool('blue'), 'may never finish', /^(?!.*1\. Remove)/],
  ]);
});

t.test('a webhook on the delete', async (t) => {
  const onDelete = (type, failurePolicy, ...more) =>
    webhook(type, 'guard.io', ['pods'], { operations: ['DELETE', ...more], failurePolicy });
  const down = [object('Service', 'hook', { spec: { selector: { app: 'hook' } } }), object('EndpointSlice', 'other')];
  const server = running('hook-1', { metadata: { labels: { app: 'hook' } } });
  const orphan = running('web', { metadata: ownedBy('ReplicaSet', 'web-1') });
  const beside = (name) => [...LIVE, object('ReplicaSet', name)];
  // biome-ignore format: a table reads best with one row to a line
  await check(t, [
    ['no Node, and a dead webhook', WEB, [...down, onDelete('Validating', 'Fail')], /final delete of the pod\.$/, 'Start the pods'],
    ['one that refuses its own pods', WEB, [...down, onDelete('Validating', 'Fail', 'CREATE')], 'cannot come back', 'delete validating'],
    ['the same, with a pod left', WEB, [...down, server, onDelete('Validating', 'Fail', 'CREATE')], /of the pod\.$/, 'Start the pods'],
    ['one that fails open', WEB, [...down, onDelete('Validating', 'Ignore')], 'guard.io receives the final delete', 'is up'],
    ['a pod that outlives its owner', orphan, [...beside('other'), onDelete('Mutating')], 'guard.io probably refuses', '--dry-run=server'],
    ['the same, with a dead webhook', orphan, [...beside('other'), ...down, onDelete('Validating', 'Fail')], "refuses the garbage collector's", 'Start the pods'],
    ['a file without the owner', orphan, beside('other'), 'Nobody has deleted', /^$/],
    ['a live owner', orphan, [...beside('web-1'), onDelete('Mutating')], 'Nobody has deleted', /^$/],
  ]);
});
