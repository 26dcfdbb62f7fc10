// The most reads that `why` makes for a pod whose cause needs no log. Each counts the pod itself.
import t from 'tap';
import { ABSENT, found } from '#src/kube/view.js';
import { merged, ownedBy } from '#test/support/objects.js';
import {
  CLAIM,
  db,
  dbPod,
  EXITED,
  finished,
  LIVE,
  lease,
  node,
  object,
  running,
  SILENT,
  terminating,
  volume,
} from '../rules/world.js';
import { CORDONED, custom, daemonPod, unschedulable, warning, why } from './placing.js';
import { ready } from './waits.js';

const POD = dbPod(0, { metadata: { labels: { 'controller-revision-hash': 'a' } } });
const DRAINING = [node(CORDONED), lease(5)];
const CSI = volume({ csi: { driver: 'rbd.csi.ceph.com' } });
const NFS = volume({ nfs: { server: '10.0.0.7' } });
const waiting = (reason) =>
  merged(POD, { status: { phase: 'Pending', containerStatuses: [{ name: 'app', state: { waiting: { reason } } }] } });
const CREATING = waiting('ContainerCreating');
const KILL = warning(POD, 'FailedKillPod', 'failed to "KillContainer" for "app"');
const REST = [CLAIM, db(), daemonPod('ceph-csi'), unschedulable(running('ceph-osd'), '1 node(s) were unschedulable')];

// biome-ignore format: a table reads best with one row to a line
const ROWS = [
  ['running', POD, [CSI, ...LIVE], 7],
  ['on a dead node', terminating(POD), [CSI, ...SILENT], 13],
  ['a failed kill', terminating(POD), [CSI, ...LIVE, KILL], 12],
  ['a failed kill on a cordoned node', terminating(POD), [CSI, ...DRAINING, KILL], 12],
  ['the same, with NFS', terminating(POD), [NFS, ...DRAINING, KILL], 11],
  ['an unmount that waits for evicted storage', terminating(finished(POD)), [CSI, ...DRAINING], 13],
  ['a failed pull', waiting('ImagePullBackOff'), [CSI, ...LIVE], 9],
  ['a failed mount', CREATING, [CSI, ...LIVE, warning(POD, 'FailedMount', 'rpc error: no such pool')], 9],
  ['no room', unschedulable(POD, '1 Insufficient cpu'), [CSI, ...LIVE], 5],
  ['a cordon', unschedulable(POD, '1 node(s) were unschedulable'), [CSI, ...DRAINING], 5],
  ['anti-affinity', unschedulable(POD, '1 were unschedulable, 2 anti-affinity rules'), [CSI, ...DRAINING], 5],
];

for (const [title, pod, others, most] of ROWS)
  t.test(title, async (t) => {
    const { reads, asked } = await why(pod, [...REST, ...others], {}, { dryRun: ABSENT });
    t.same(asked, []);
    t.ok(reads.length <= most, `${reads.length} reads`, { reads });
  });

const STOPPING = { ...warning(POD, 'Killing', 'Stopping container app'), type: 'Normal' };

// biome-ignore format: a table reads best with one row to a line
const WITHOUT_DRY_RUN = [
  ['an unmount', terminating(finished(POD)), [NFS, ...LIVE]],
  ['the same, on an older kubelet', terminating(merged(POD, { status: EXITED })), [NFS, ...LIVE]],
  ['a status that does not change', terminating(ready(POD), 900), [NFS, ...LIVE, STOPPING]],
];

for (const [title, pod, others] of WITHOUT_DRY_RUN)
  t.test(`without a dry run, no webhook is read for ${title}`, async (t) => {
    const { reads, asked } = await why(pod, [...REST, ...others], {}, { probes: false });
    t.same(asked, []);
    t.same(
      reads.filter((key) => /Webhook/i.test(key)),
      [],
    );
    t.ok(reads.length <= 11, `${reads.length} reads`, { reads });
  });

const WEB = terminating(finished(running('web')));
const guard = (namespaceSelector) =>
  object('ValidatingWebhookConfiguration', 'guard', {
    webhooks: [
      {
        name: 'guard.io',
        namespaceSelector,
        rules: [{ apiGroups: [''], operations: ['*'], resources: ['pods'] }],
        clientConfig: { service: { namespace: 'shop', name: 'hook' } },
      },
    ],
  });
const DOWN = [object('Service', 'hook', { spec: { selector: { app: 'hook' } } }), object('EndpointSlice', 'other')];
const REFUSED = found({ step: 'delete', by: 'webhook', name: 'guard.io', message: 'failed calling webhook' });
const HELD = merged(WEB, {
  metadata: {
    deletionGracePeriodSeconds: 0,
    finalizers: ['acme.io/runner'],
    ownerReferences: [{ apiVersion: 'acme.io/v1', kind: 'Pool', name: 'blue', controller: true }],
  },
});
const OPERATOR = object('Deployment', 'acme-operator', { spec: { replicas: 1 }, status: { readyReplicas: 1 } });

// biome-ignore format: a table reads best with one row to a line
const WITHOUT_LOGS = [
  ['an owner that is gone', running('web', { metadata: ownedBy('ReplicaSet', 'web-1') }), [object('ReplicaSet', 'other'), guard()], ABSENT, 5, 'no longer exists'],
  ["the same, with an operator's finalizer", HELD, [OPERATOR, custom('acme.io/v1', 'Pool', 'green')], ABSENT, 15, 'acme.io/runner'],
  ['a webhook that is down', WEB, [...DOWN, guard()], REFUSED, 11, 'cannot come back once its pods are gone'],
  ['the same, selected by a label', WEB, [...DOWN, guard({ matchLabels: { guarded: 'yes' } })], REFUSED, 11, /^(?!.*cannot come back)/],
];

t.test('a webhook that may have a pod left is repaired before its configuration is deleted', async (t) => {
  const { first, text } = await why(WEB, [...LIVE, ...DOWN, guard()], null, { dryRun: REFUSED });
  t.notMatch(first, 'delete validating');
  t.match(text, /Fix guard.io.*Only if the webhook has no pod left.*delete validating/s);
});

for (const [title, pod, others, dryRun, most, summary] of WITHOUT_LOGS)
  t.test(`without logs, ${title}`, async (t) => {
    const answer = await why(pod, [...LIVE, ...others], null, { dryRun });
    t.match(answer.summary, summary);
    t.ok(answer.reads.length <= most, `${answer.reads.length} reads`, { reads: answer.reads });
  });
