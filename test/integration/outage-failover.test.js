import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { stage } from '#test/lab/stage.js';
import { eagerPolicy, terminatingPod } from '#test/lab/watchdog.js';

const LEDGER = 'graceguard.dev/incidents';
/** A new leader examines a node only after `stuckAfter`. */
const policy = eagerPolicy({ stuckAfter: '2s', resolve: { enabled: false } });

t.test('a mass outage stays open across a failover', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false });
  t.teardown(() => lab.stop());
  const { admin } = lab;
  const remove = (object) => admin.delete(object, { gracePeriodSeconds: 0 });
  const attach = (nodeName) =>
    admin.create({
      apiVersion: 'storage.k8s.io/v1',
      kind: 'VolumeAttachment',
      metadata: { name: `on-${nodeName}` },
      spec: { attacher: 'disks.example', nodeName, source: { persistentVolumeName: `disk-${nodeName}` } },
    });

  const between = {
    'when its Nodes have been deleted': (dead) => Promise.all(dead.map(({ object }) => admin.delete(object))),
    'with a ledger that names no nodes': async () => {
      const lease = await admin.find('Lease', 'graceguard-watchdog', 'default');
      const older = JSON.stringify(JSON.parse(lease.metadata.annotations[LEDGER]), (key, value) =>
        key === 'nodes' ? undefined : value,
      );
      await admin.patch(lease, { metadata: { annotations: { [LEDGER]: older } } });
    },
  };
  for (const [name, change] of Object.entries(between))
    await t.test(name, async (t) => {
      const { nodes, receiver, watchdog } = await stage(t, lab, ['dead-0', 'dead-1', 'healthy']);
      const dead = nodes.slice(0, 2);
      await Promise.all(dead.map((node) => node.silence()));
      const pods = await Promise.all(nodes.map(({ name }) => terminatingPod(lab, { name: `on-${name}`, node: name })));
      const attachments = await Promise.all(dead.map(({ name }) => attach(name)));
      const first = await watchdog({ policy });
      for (const incident of ['mass-outage', 'node/healthy']) await first.said('notified', { incident });
      await first.stop('SIGTERM');
      await Promise.all([...pods.map(remove), change(dead)]);

      const second = await watchdog({ policy });
      await second.said('notified', { incident: 'node/healthy', kind: 'cleared' });
      // This message is of a later round, so the round that could clear the outage is over.
      await terminatingPod(lab, { name: 'later', node: 'healthy' });
      await second.said('notified', { incident: 'node/healthy', kind: 'stuck' });
      const statuses = () => receiver.about('mass-outage').map(({ status }) => status);
      t.same(statuses(), ['stuck'], 'while its volumes are attached');

      await Promise.all(attachments.map(remove));
      await second.said('notified', { incident: 'mass-outage', kind: 'cleared' });
      t.same(statuses(), ['stuck', 'cleared']);
    });

  await t.test("in a pod, the cluster's default name is not just its Service address", async (t) => {
    const { receiver, watchdog } = await stage(t, lab);
    await terminatingPod(lab, { name: 'web', node: 'worker' });
    const unnamed = eagerPolicy({ clusterName: undefined });
    await (await watchdog({ policy: unnamed, env: { KUBERNETES_SERVICE_HOST: '127.0.0.1' } })).said('notified');
    const { metadata } = await admin.find('Namespace', 'kube-system');
    t.match(receiver.messages[0].cluster, new RegExp(`^127\\.0\\.0\\.1:\\d+/${metadata.uid.slice(0, 8)}$`));
  });
});
