import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode, playKubelet } from '#test/lab/nodes.js';
import { startWebhook } from '#test/lab/webhook.js';
import { pod, workload } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const WEEK = 604800;

t.test('the webhook on a real API server', { skip: missing() }, async (t) => {
  const lab = await Lab.start();
  const server = await startWebhook(lab, { policy: { mode: 'enforce' } });
  const node = await FakeNode.create(lab, 'worker');
  const stopKubelet = playKubelet(lab, ['worker']);
  t.teardown(() => Promise.all([stopKubelet(), node.stop(), server.stop(), lab.stop()]));

  /** Makes a namespace with a running StatefulSet, and a node that is marked for reboot. */
  async function arrange(name) {
    await lab.namespace(name);
    const created = await lab.kubectl('create -f -', {
      input: workload('StatefulSet', { namespace: name, name: 'db', replicas: 3, spec: { nodeName: 'worker' } }),
    });
    await lab.admin.create({
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name, annotations: { 'graceguard.dev/reboot-planned': 'true' } },
    });
    const pods = await until('three pods', async () => {
      const all = await lab.admin.list('Pod', name);
      return all.length === 3 && all;
    });
    return { created, pods };
  }

  const riskyRequests = (name) => ({
    'statefulset-scale-first': () => lab.kubectl(`-n ${name} delete statefulset db`),
    'noexecute-before-reboot': () => lab.kubectl(`taint node ${name} maintenance=now:NoExecute`),
    'grace-period-limits': () =>
      lab.kubectl('create -f -', { input: pod(name, 'slow', { spec: { terminationGracePeriodSeconds: WEEK } }) }),
  });

  await t.test('under enforce', async (t) => {
    const { pods } = await arrange('shop');
    t.same(
      pods.map(({ metadata }) => metadata.annotations['graceguard.dev/stuck-after']),
      ['60s', '60s', '60s'],
      "a StatefulSet's pods carry the annotation",
    );
    t.notOk(
      (await lab.admin.find('StatefulSet', 'db', 'shop')).spec.template.metadata.annotations,
      'and its template does not',
    );

    const outputs = {};
    for (const [rule, send] of Object.entries(riskyRequests('shop'))) {
      const { code, stderr } = await send();
      t.equal(code, 1, `${rule} denies`);
      t.match(stderr, `admission webhook "validate.graceguard.dev" denied the request: [${rule}]`);
      outputs[rule] = stderr;
    }
    t.match(
      outputs['statefulset-scale-first'],
      'shop/db still has 3 replicas (db-0, db-1, db-2)',
      'the denial names the pods',
    );

    const fix = /first: kubectl (.*)/.exec(outputs['statefulset-scale-first'])[1];
    t.equal(fix, '-n shop scale statefulset db --replicas=0');
    t.equal((await lab.kubectl(fix)).code, 0);
    await until(
      'the pods to go',
      async () => (await lab.admin.find('StatefulSet', 'db', 'shop')).status.replicas === 0,
    );
    t.match(await lab.kubectl('-n shop delete statefulset db'), { code: 0, stderr: /^$/ }, 'it passes after scaling');

    const breakGlass = /To go ahead anyway: kubectl (.*)/.exec(outputs['noexecute-before-reboot'])[1];
    t.equal((await lab.kubectl(breakGlass)).code, 0);
    t.equal(
      (await riskyRequests('shop')['noexecute-before-reboot']()).code,
      0,
      'the break-glass command in a denial works',
    );
    await server.logged('the break glass to be logged', ({ findings }) =>
      findings?.[0].loweredBy.includes('break-glass'),
    );
  });

  await t.test('a namespace that holds a StatefulSet still deletes', async (t) => {
    await arrange('doomed');
    t.equal((await lab.kubectl('delete namespace doomed --wait=false')).code, 0);
    await until('the namespace to go', async () => !(await lab.admin.find('Namespace', 'doomed')));
    t.same(
      server.decisions().filter(({ user }) => user.startsWith('system:')),
      [],
      'the control plane was never judged',
    );
  });

  await t.test('heartbeats and routine node updates never reach it', async (t) => {
    const calls = () => server.metric('graceguard_review_duration_seconds_count', { route: 'validate' });
    await stopKubelet();
    const before = await calls();
    await node.revive();
    await lab.kubectl('label node worker rack=7');
    await lab.kubectl('cordon worker');
    await lab.kubectl('uncordon worker');
    t.equal(await calls(), before);
    const metrics = await lab.admin.must('GET', '/metrics');
    t.notMatch(
      metrics,
      /^apiserver_admission_match_condition_evaluation_errors_total/m,
      'and no match condition has failed to evaluate',
    );
  });

  await t.test('clamp keeps a pod with a long preStop sleep valid', async (t) => {
    await server.setPolicy({ mode: 'enforce', rules: { 'grace-period-limits': { clamp: true, maxSeconds: 600 } } });
    const containers = [{ name: 'app', image: 'busybox:lab', lifecycle: { preStop: { sleep: { seconds: 5000 } } } }];
    const created = await lab.kubectl('create -f -', {
      input: pod('shop', 'clamped', { spec: { terminationGracePeriodSeconds: WEEK, containers } }),
    });
    t.match(created, { code: 0, stderr: /changed from 604800s to 600s/ });
    t.equal((await lab.admin.find('Pod', 'clamped', 'shop')).spec.terminationGracePeriodSeconds, 600);
  });

  await t.test('audit takes effect without a restart, and changes nothing', async (t) => {
    await server.setPolicy({ mode: 'audit' });
    const { pods } = await arrange('quiet');
    t.same(
      pods.map(({ metadata }) => metadata.annotations),
      [undefined, undefined, undefined],
      'no pod is patched',
    );
    for (const [rule, send] of Object.entries(riskyRequests('quiet'))) {
      t.match(await send(), { code: 0, stderr: /^$/ }, `${rule} passes with no warning`);
      const line = await server.logged(
        rule,
        ({ mode, findings }) => mode === 'audit' && findings?.some((finding) => finding.rule === rule),
      );
      t.match(line, { user: 'alice', allowed: true, findings: [{ action: 'audit', enforced: 'deny' }] });
      t.ok(
        await server.metric('graceguard_decisions_total', { rule, action: 'audit', mode: 'audit' }),
        'and is counted',
      );
    }
    t.same(
      (await lab.admin.list('Event', 'quiet')).filter(({ source }) => source.component === 'graceguard'),
      [],
      'no Event is written',
    );
  });

  await t.test('with the server killed, every request passes', async (t) => {
    await server.setPolicy({ mode: 'enforce' });
    await server.stop('SIGKILL');
    t.equal((await arrange('open')).created.code, 0);
    for (const [rule, send] of Object.entries(riskyRequests('open'))) t.equal((await send()).code, 0, rule);
  });
});
