import { join } from 'node:path';
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode, markExited, playKubelet } from '#test/lab/nodes.js';
import { register } from '#test/lab/webhook.js';
import { ROOT, startServe } from '#test/support/cli.js';
import { claim, podSpec, usingClaim, workload } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

t.test('routine work under the strict policy', { skip: missing() }, async (t) => {
  const lab = await Lab.start();
  const { admin } = lab;
  const server = await startServe({
    args: ['--kubeconfig', lab.kubeconfig('admin'), '--policy', join(ROOT, 'policies/strict.yaml')],
  });
  await register(lab, server);
  const nodes = await Promise.all(['one', 'two', 'lost'].map((name) => FakeNode.create(lab, name)));
  const stopKubelet = playKubelet(lab, ['one', 'two']);
  t.teardown(() => Promise.all([stopKubelet(), ...nodes.map((node) => node.stop()), server.stop(), lab.stop()]));
  await lab.namespace('shop');
  t.equal(server.ready.mode, 'enforce');

  const quietly = async (t, words, input) =>
    t.match(await lab.kubectl(`-n shop ${words}`, { input }), { code: 0, stderr: /^$/ }, `kubectl ${words}`);
  const podsOf = async (app) =>
    (await admin.list('Pod', 'shop')).filter(({ metadata }) => metadata.name.startsWith(`${app}-`));
  const running = (app) =>
    until(`a running pod of ${app}`, async () => (await podsOf(app)).find(({ status }) => status.phase === 'Running'));
  const gone = (app) => until(`the pods of ${app} to go`, async () => (await podsOf(app)).length === 0);

  // The pod collector passes every 20 seconds, so this is set going first and checked last.
  await admin.create(workload('StatefulSet', { namespace: 'shop', name: 'stranded', spec: { nodeName: 'lost' } }));
  const stranded = await until('its pod', async () => (await podsOf('stranded'))[0]);
  await nodes[2].silence();
  t.equal(
    (await lab.kubectl('taint node lost node.kubernetes.io/out-of-service=nodeshutdown:NoExecute')).code,
    0,
    'fencing a dead node',
  );

  await t.test('a rollout', async (t) => {
    await quietly(
      t,
      'apply -f -',
      workload('Deployment', { namespace: 'shop', name: 'web', replicas: 2, spec: { nodeName: 'one' } }),
    );
    await quietly(t, 'rollout status deployment/web');
    await quietly(t, 'set image deployment/web app=busybox:next');
    await quietly(t, 'rollout status deployment/web');
    await quietly(t, 'scale deployment/web --replicas=1');
  });

  await t.test('a drain', async (t) => {
    await quietly(t, 'apply -f -', claim('shop', 'data'));
    await quietly(
      t,
      'apply -f -',
      workload('StatefulSet', { namespace: 'shop', name: 'db', spec: { nodeName: 'two', ...usingClaim('data') } }),
    );
    const before = await running('db');
    await quietly(t, 'drain two');
    t.not((await running('db')).metadata.uid, before.metadata.uid);
    await quietly(t, 'uncordon two');
  });

  await t.test('a finished Job', async (t) => {
    const template = { spec: podSpec({ nodeName: 'one', restartPolicy: 'Never' }) };
    await quietly(t, 'apply -f -', {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { name: 'once' },
      spec: { template },
    });
    await markExited(admin, await running('once'));
    await quietly(t, 'wait --for=condition=Complete job/once --timeout=90s');
    await quietly(t, `delete pod ${(await podsOf('once'))[0].metadata.name}`);
    await quietly(t, 'delete job once');
  });

  await t.test('garbage collection', async (t) => {
    await quietly(t, 'delete deployment web --cascade=foreground');
    t.ok(await gone('web'));
  });

  await t.test('the pod collector', async (t) => {
    t.ok(
      await until(
        'it to remove the pod',
        async () => (await podsOf('stranded'))[0]?.metadata.uid !== stranded.metadata.uid,
      ),
    );
    await quietly(t, 'scale statefulset stranded --replicas=0');
    t.ok(await gone('stranded'));
  });

  await t.test('a namespace deletion, with a database still in it', async (t) => {
    t.equal((await lab.kubectl('delete namespace shop --timeout=120s')).code, 0);
  });

  t.same(
    server.decisions().filter(({ allowed }) => !allowed),
    [],
    'nothing was denied',
  );
});
