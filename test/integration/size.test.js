import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { addDatabase, addLargePods, evict, whileBusy } from '#test/lab/crowd.js';
import { FakeNode, markRunning } from '#test/lab/nodes.js';
import { LabProxy } from '#test/lab/proxy.js';
import { startWebhook } from '#test/lab/webhook.js';
import { claim, ownedBy, pod, usingClaim, workload } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const DRY = { dryRun: ['All'] };

t.test('the guard among 3,000 large pods', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false, audit: true });
  const [node, proxy] = await Promise.all([FakeNode.create(lab, 'worker'), LabProxy.start(lab)]);
  await lab.namespace('big');
  const members = await addDatabase(lab, { namespace: 'big', replicas: 30, nodeName: 'worker' });
  await addLargePods(lab, {
    namespace: 'big',
    to: 3000,
    nodes: Array.from({ length: 30 }, (_, index) => `other-${index}`),
  });
  let server = await startWebhook(lab, { policy: { mode: 'enforce' }, kubeconfig: lab.kubeconfig() });
  t.teardown(() => Promise.all([server.stop(), node.stop(), proxy.stop(), lab.stop()]));
  const alice = lab.client('alice');
  const isScan = ({ path, query }) => path.endsWith('/pods') && !query.fieldSelector && !query.labelSelector;
  const deleteClaim = (name) => alice.call('DELETE', `/api/v1/namespaces/big/persistentvolumeclaims/${name}`, DRY);

  await t.test('on a busy machine, it reads what each request needs', (t) =>
    whileBusy(async () => {
      const evictions = await Promise.all(members.map((each) => evict(alice, each, { gracePeriodSeconds: 0 })));
      t.equal(
        evictions.filter(({ body }) => /\[unsafe-force-delete\]/.test(body.message)).length,
        30,
        'every forced eviction is denied',
      );
      const warned = [];
      for (const { metadata } of members.slice(0, 10))
        warned.push(
          (await deleteClaim(`data-${metadata.name}`)).warnings.join().includes(`in use by pod ${metadata.name}`),
        );
      t.same(warned, Array(10).fill(true), 'every delete of a claim names its pod');
      const verbs = lab
        .auditLog()
        .flatMap(({ userAgent, verb, objectRef }) =>
          userAgent === 'graceguard' && objectRef?.resource === 'pods' ? verb : [],
        );
      t.same([...new Set(verbs)], ['get'], 'and pods are never listed');
    }),
  );

  await t.test('a network plugin is found though its namespace sorts last', async (t) => {
    const spec = { volumes: [{ name: 'cni', hostPath: { path: '/etc/cni/net.d' } }] };
    const set = await lab.admin.create(
      workload('DaemonSet', { namespace: 'kube-system', name: 'cni', spec: { ...spec, nodeSelector: { a: 'b' } } }),
    );
    const metadata = { labels: { app: 'cni' }, ...ownedBy('DaemonSet', 'cni') };
    await markRunning(
      lab.admin,
      await lab.admin.create(pod('kube-system', 'cni-a', { metadata, spec: { nodeName: 'worker' } })),
    );
    t.match((await alice.call('DELETE', alice.path(set), DRY)).warnings, [/node-plugin-in-use.* 30 pods/]);
  });

  await t.test('a scan that runs out of time says so, and is aborted', async (t) => {
    await lab.admin.create(claim('big', 'unguessable'));
    await lab.admin.create(pod('big', 'zebra', { spec: { nodeName: 'worker', ...usingClaim('unguessable') } }));
    await server.stop();
    server = await startWebhook(lab, { kubeconfig: proxy.kubeconfig() });
    let closed = false;
    t.teardown(
      proxy.intercept((call, response) => {
        if (!isScan(call) || !call.query.continue) return undefined;
        return new Promise((resolve) => response.on('close', resolve)).then(() => {
          closed = true;
        });
      }),
    );
    const { status, warnings } = await deleteClaim('unguessable');
    t.match(
      { status, warnings },
      { status: 200, warnings: [/volume-in-use.*partly checked: out of time after 30 pods/] },
    );
    t.ok(await until('the list to be abandoned', () => closed));
  });
});
