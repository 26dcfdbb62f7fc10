import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { delimiter, join } from 'node:path';
import { json } from 'node:stream/consumers';
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode, markExited, markRunning, WITHOUT_NODE_CONTROLLERS } from '#test/lab/nodes.js';
import { graceguard, writePolicy } from '#test/support/cli.js';
import { claim, pod, usingClaim } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

/** Another team's webhook, which refuses to let pods in one namespace be deleted outright. */
async function registerBlocker(lab, namespace) {
  const server = createServer(lab.keyPair, async (request, response) => {
    const { uid, options } = (await json(request)).request;
    const verdict = { uid, allowed: options.gracePeriodSeconds !== 0, status: { message: 'backup still running' } };
    response
      .setHeader('content-type', 'application/json')
      .end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: verdict }));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const webhook = {
    name: 'backup.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: btoa(lab.ca) },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['DELETE'], resources: ['pods'] }],
  };
  await lab.admin.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'backup' },
    webhooks: [webhook],
  });
}

t.test('why on a real API server', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: WITHOUT_NODE_CONTROLLERS, audit: true });
  const { admin } = lab;
  const [dead, alive] = await Promise.all(['dead', 'alive'].map((name) => FakeNode.create(lab, name)));
  t.teardown(() => Promise.all([alive.stop(), lab.stop()]));
  await Promise.all(['shop', 'hooked', 'doomed', 'sticky'].map((name) => lab.namespace(name)));
  await registerBlocker(lab, 'hooked');

  async function running(namespace, name, nodeName, more = {}) {
    const created = await admin.create(pod(namespace, name, { ...more, spec: { nodeName, ...more.spec } }));
    return markRunning(admin, created);
  }
  const container = {
    name: 'app',
    image: 'busybox:lab',
    env: [{ name: 'PASSWORD', value: 'hunter2' }],
    args: ['--token=hunter2'],
    lifecycle: { preStop: { exec: { command: ['flush', 'hunter2'] } } },
  };
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': 'hunter2', 'example.com/key': 'hunter2' };
  await Promise.all(['shop', 'doomed'].map((namespace) => admin.create(claim(namespace, 'data'))));
  const db = await admin.delete(
    await running('shop', 'db', 'dead', {
      metadata: { annotations },
      spec: { ...usingClaim('data'), containers: [container] },
    }),
  );
  await admin.create({
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { namespace: 'shop', name: 'hook' },
    involvedObject: { kind: 'Pod', ...db.metadata },
    reason: 'FailedPreStopHook',
    message: 'flush hunter2 failed',
  });
  await admin.delete(await running('shop', 'kept', 'alive', { metadata: { finalizers: ['example.com/keep'] } }), {
    gracePeriodSeconds: 0,
  });
  await admin.delete(await running('shop', 'stray', 'deleted-node'));
  for (const [name, phase] of [
    ['completed', 'Succeeded'],
    ['errored', 'Failed'],
  ])
    await markExited(admin, await admin.delete(await running('shop', name, 'alive')), phase);
  const blocked = await markExited(admin, await admin.delete(await running('hooked', 'blocked', 'alive')));
  await running('doomed', 'db', 'dead', { spec: usingClaim('data') });
  await admin.create({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { namespace: 'sticky', name: 'settings', finalizers: ['example.com/hold'] },
    data: { key: 'hunter2' },
  });
  await admin.delete(claim('doomed', 'data'));
  await Promise.all(['doomed', 'sticky'].map((name) => admin.delete({ kind: 'Namespace', metadata: { name } })));
  await dead.silence();
  await until(
    'the other webhook to refuse',
    async () =>
      (await admin.call('DELETE', admin.path(blocked), { dryRun: ['All'], gracePeriodSeconds: 0 })).status !== 200,
  );
  await until(
    'the pod in doomed to be deleted',
    async () => (await admin.find('Pod', 'db', 'doomed')).metadata.deletionTimestamp,
  );
  await until('the conditions of sticky', async () =>
    (await admin.find('Namespace', 'sticky')).status.conditions.some(({ status }) => status === 'True'),
  );

  const policy = writePolicy({ watchdog: { stuckAfter: '0s' } });
  const env = { KUBECONFIG: lab.kubeconfig('alice') };
  const why = async (words, options = { env }) => {
    const result = await graceguard(['why', ...words.split(' '), '--policy', policy, '-o', 'json'], options);
    return { ...result, all: result.stdout && JSON.parse(result.stdout).diagnoses };
  };
  const versions = async () =>
    (await admin.list('Pod')).map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);
  const before = await versions();

  await t.test('it names each cause', async (t) => {
    t.match(await why('db -n shop'), {
      code: 1,
      all: [{ cause: 'node-unreachable', forceDelete: 'unsafe', exclusive: true }],
    });
    t.match((await why('kept -n shop')).all, [
      { cause: 'finalizer', forceDelete: 'useless', summary: 'example.com/keep' },
    ]);
    t.match((await why('blocked -n hooked')).all, [
      { cause: 'admission-blocked', forceDelete: 'useless', summary: 'backup.example.com' },
    ]);
    t.match((await why('stray -n shop')).all, [{ cause: 'node-gone', forceDelete: 'safe' }]);
    const chain = (await why('ns/doomed')).all.map(({ kind, cause }) => `${kind} ${cause}`);
    t.same(chain, ['Namespace held-by-pod', 'PersistentVolumeClaim held-by-pod', 'Pod node-unreachable']);
    t.match((await why('ns/sticky')).all, [
      { cause: 'content-finalizer', summary: 'configmap/settings (example.com/hold)' },
    ]);
    t.match(await why('nobody -n shop'), {
      code: 2,
      stderr: /^graceguard: pod\/nobody in namespace shop was not found.\n$/,
    });
  });

  await t.test('-A finds terminating pods that kubectl shows as Completed or Error', async (t) => {
    const table = (await lab.kubectl('get pods -n shop')).stdout;
    t.match(table, /^completed .* Completed/m);
    t.match(table, /^errored .* Error/m);
    const reaped = (await why('-A')).all.filter(({ cause }) => cause === 'not-reaped');
    t.same(
      reaped.map(({ name, forceDelete }) => `${name} ${forceDelete}`),
      ['completed safe', 'errored safe'],
    );
  });

  await t.test('rights in one namespace still give an answer, which says what could not be read', async (t) => {
    await lab.grant('bob', [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] }], 'shop');
    const asBob = { env: { KUBECONFIG: lab.kubeconfig('bob', { namespace: 'shop' }) } };
    const [limited] = await until('the binding', async () => (await why('completed', asBob)).all);
    t.match(limited, { cause: 'not-reaped', forceDelete: 'unsafe' });
    t.match(JSON.stringify(limited.evidence), 'Could not read Node alive (forbidden)');
    t.match(await why('-A', asBob), { code: 2, stderr: 'forbidden. Try one namespace' });
    const input = (await graceguard(['dump'], asBob)).stdout;
    t.match(
      (await why('completed -f -', { input })).all,
      [{ forceDelete: 'unsafe', evidence: limited.evidence }],
      'and so does its dump',
    );
  });

  await t.test('a dump has no secrets, and gives the same diagnosis', async (t) => {
    const timeless = (all) => JSON.stringify(all).replace(/\d+[smh](\d+s)?\b/g, 'T');
    for (const [dumped, asked] of [
      ['-A', '-A'],
      ['-A', 'ns/sticky'],
      ['-n doomed', 'ns/doomed'],
      ['db -n shop -o yaml', 'db -n shop'],
      ['node/alive', 'node/alive'],
    ]) {
      const dump = await graceguard(['dump', ...dumped.split(' ')], { env });
      t.notMatch(dump.stdout, 'hunter2', `dump ${dumped}`);
      t.equal(
        timeless((await why(`${asked} -f -`, { input: dump.stdout })).all),
        timeless((await why(asked)).all),
        `why ${asked}`,
      );
    }
    const input = (
      await lab.kubectl('cluster-info dump --namespaces doomed --pod-running-timeout 1s --request-timeout 5s', {
        as: 'admin',
      })
    ).stdout;
    t.match(
      (await why('db -n doomed -f -', { input })).all,
      [{ cause: 'node-unreachable' }],
      "as does kubectl's own cluster-info dump",
    );
  });

  await t.test("it follows kubectl's configuration", async (t) => {
    const plugin = join(lab.dir, 'plugin.js');
    writeFileSync(
      plugin,
      `const { apiVersion } = JSON.parse(process.env.KUBERNETES_EXEC_INFO); console.log(JSON.stringify({ apiVersion, kind: 'ExecCredential', status: { token: '${lab.token('alice')}' } }))`,
    );
    const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: process.execPath, args: [plugin] };
    t.equal(
      (await why(`db -n shop --kubeconfig ${lab.kubeconfig('exec', { user: { exec } })}`)).code,
      1,
      'an exec credential plugin',
    );
    const stranger = lab.kubeconfig('stranger', { user: { token: 'wrong' } });
    t.equal(
      (await why('db -n shop', { env: { KUBECONFIG: [env.KUBECONFIG, '/nowhere', stranger].join(delimiter) } })).code,
      1,
      'the first file in KUBECONFIG wins',
    );
    t.match(await why(`db --kubeconfig ${stranger}`), { code: 2, stderr: 'does not accept your credentials' });
  });

  await t.test('it changed nothing', async (t) => {
    t.same(await versions(), before);
    const writes = lab
      .auditLog()
      .filter(({ userAgent, verb }) => userAgent === 'graceguard' && !['get', 'list'].includes(verb));
    t.ok(writes.length > 0, 'though it sent dry runs');
  });

  await t.test("one node's lookups are shared between its pods, and lists are paged", async (t) => {
    await lab.namespace('crowd');
    await Promise.all(
      Array.from({ length: 520 }, (_, index) =>
        admin
          .create(pod('crowd', `p${index}`, { spec: { nodeName: 'dead' } }))
          .then((made) => index < 100 && admin.delete(made)),
      ),
    );
    const from = lab.auditLog().length;
    t.equal((await why('-n crowd --no-probe')).all.length, 100);
    const calls = lab
      .auditLog()
      .slice(from)
      .filter(({ userAgent }) => userAgent === 'graceguard');
    t.equal(calls.filter(({ objectRef }) => objectRef?.resource === 'nodes').length, 1);
    t.ok(calls.some(({ requestURI }) => requestURI.includes('continue=')));
    t.ok(calls.length < 20, `${calls.length} calls for 100 pods`);
  });
});
