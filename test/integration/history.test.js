// What outlives the webhook's pods: its history, its Events and the API server's audit log.
import { dirname, join } from 'node:path';
import t from 'tap';
import { Api } from '#src/cluster/client/api.js';
import { serviceConfig } from '#src/cluster/kubeconfig/kubeconfig.js';
import { readHistory } from '#src/history/config-map.js';
import { HistoryKeeper } from '#src/history/keeper.js';
import { rowsOf } from '#src/history/rows.js';
import { applyExport } from '#test/lab/admission-policies.js';
import { startBalancer } from '#test/lab/balancer.js';
import { CONTROL_PLANE, findProgram, missing } from '#test/lab/binaries.js';
import { actAs, CHART, helm } from '#test/lab/chart.js';
import { ChartPods } from '#test/lab/chart-pods.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode } from '#test/lab/nodes.js';
import { LabProxy } from '#test/lab/proxy.js';
import { graceguard, sumOf } from '#test/support/cli.js';
import { decisionLine } from '#test/support/decisions.js';
import { workload } from '#test/support/objects.js';
import { freePorts, run } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

const OWN = 'guard';
const RULE = 'statefulset-scale-first';
const HISTORY = 'graceguard-history';
const REASON = 'INC-42: "orders" <b>| $(reboot)';
const POLICY = {
  mode: 'enforce',
  contact: 'Ask in #platform.',
  breakGlass: { maxDuration: '30m', requireReason: true },
};

t.test('history on a real API server', { skip: missing([...CONTROL_PLANE, 'helm']) }, async (t) => {
  const lab = await Lab.start({ controllers: 'deployment,replicaset,serviceaccount,resourcequota', audit: true });
  const { admin } = lab;
  const home = await FakeNode.create(lab, 'home');
  await Promise.all([OWN, 'shop', 'bank', 'replicas'].map((name) => lab.namespace(name)));
  const pods = new ChartPods(lab, OWN, 'home');
  t.teardown(async () => {
    await Promise.all([pods.stop(), home.stop()]);
    await lab.stop();
  });

  const kubeconfig = lab.kubeconfig('alice');
  const reportOn = async (...args) => JSON.parse((await graceguard(['report', '-o', 'json', ...args])).stdout);
  const fromCluster = (...args) => graceguard(['report', '--cluster', '--kubeconfig', kubeconfig, ...args]);
  const createSet = (namespace, name) => admin.create(workload('StatefulSet', { namespace, name, replicas: 3 }));
  const deleteSet = (namespace, name, ...flags) =>
    lab.kubectl(['-n', namespace, 'delete', 'statefulset', name, ...flags]);
  /** Runs the command in a denial as a person would: in a shell, with their reason in place of the placeholder. */
  function breakGlass({ output }) {
    const command = /go ahead anyway: (kubectl .*)/.exec(output)[1].replace('YOUR REASON', () => REASON);
    const env = {
      KUBECONFIG: kubeconfig,
      KUBECACHEDIR: lab.dir,
      PATH: `${dirname(findProgram('kubectl'))}:${process.env.PATH}`,
    };
    return run('sh', ['-c', command], { env });
  }

  const [servicePort] = await freePorts(1);
  async function upgrade(values, ...flags) {
    const args = ['upgrade', '--install', 'graceguard', CHART, '-n', OWN, '--kubeconfig', kubeconfig, ...flags];
    const result = await helm(args, values);
    if (result.code !== 0) throw new Error(result.output);
  }
  const twoReady = (old) =>
    until('two new pods', () => pods.readyPorts().length === 2 && old.every(({ running }) => !running));

  await t.test('with nothing installed, there is no history, which is not an empty one', async (t) => {
    t.match(await fromCluster(), { code: 2, stderr: `found no history in ConfigMap graceguard/${HISTORY}` });
  });

  await t.test('a denial and a use of break glass outlive every pod', async (t) => {
    await createSet('shop', 'db');
    await upgrade({ webhook: { servicePort }, watchdog: { enabled: false }, policy: POLICY });
    await twoReady([]);
    const { spec } = await admin.find('Service', 'graceguard', OWN);
    t.teardown(await startBalancer({ host: spec.clusterIP, port: servicePort }, () => pods.readyPorts()));
    await until('the webhook', async () => (await deleteSet('shop', 'db', '--dry-run=server')).code === 1);

    const denied = await deleteSet('shop', 'db');
    t.match(denied.output, /\nAsk in #platform\.\n$/);
    t.match(await breakGlass(denied), { code: 0 });
    t.match(await deleteSet('shop', 'db', '--dry-run=server'), { code: 0 });
    t.match(await deleteSet('shop', 'db'), { code: 0 });

    const old = pods.containers('webhook');
    const metrics = await Promise.all(old.map(async (each) => (await each.get('/metrics')).text()));
    t.equal(sumOf(metrics.join('\n'), 'graceguard_break_glass_total', { rule: RULE }), 1, 'the use is counted');
    const event = await until('its Event', async () =>
      (await admin.list('Event', 'shop')).find(({ reason }) => reason === 'BreakGlassUsed'),
    );
    t.equal(event.message, `alice used break glass to DELETE StatefulSet shop/db, past ${RULE}. Reason: ${REASON}`);

    // A warning is written only after minutes, or when its replica stops.
    await until('the use to be written', async () =>
      JSON.stringify((await admin.find('ConfigMap', HISTORY, OWN)).data).includes('INC-42'),
    );
    await createSet('shop', 'queue');
    const pipeline = ['--as=system:serviceaccount:ci:deployer', '--as-group=system:masters'];
    t.match(await deleteSet('shop', 'queue', ...pipeline), { code: 0, output: 'Warning' });

    await upgrade({ podAnnotations: { rolled: 'yes' } }, '--reuse-values');
    await twoReady(old);
    const report = await reportOn('--cluster', '--since', '7d', '--kubeconfig', kubeconfig);
    t.match(report, {
      summary: { denied: 1, alreadyDenied: 1, breakGlass: 1, warned: 1 },
      denials: [{ rule: RULE, user: 'alice', namespace: 'shop', names: ['db'], requests: 1 }],
      breakGlass: [{ rules: [RULE], user: 'alice', name: 'db', reason: REASON, requests: 1 }],
    });
    const text = await fromCluster('--since', '7d');
    t.equal(text.code, 1);
    t.match(text.stdout, `DELETE StatefulSet shop/db  ${REASON}`);

    const untimed = ({ denials, breakGlass }) => [...denials, ...breakGlass].map(({ first, last, ...rest }) => rest);
    t.strictSame(untimed(await reportOn(join(lab.dir, 'audit.log'))), untimed(report), 'the audit log says the same');
  });

  await t.test('the webhook may write that ConfigMap and no other, and a reader needs only that one', async (t) => {
    const { client } = await actAs(lab, OWN, 'graceguard');
    const path = `/api/v1/namespaces/${OWN}/configmaps`;
    t.equal((await client.call('POST', path, { metadata: { name: 'other' } })).status, 403);
    t.equal((await client.call('GET', `${path}/graceguard-policy`)).status, 403);
    const asBob = () => graceguard(['report', '--cluster', '-n', OWN, '--kubeconfig', lab.kubeconfig('bob')]);
    t.match(await asBob(), { code: 2, stderr: /cannot read ConfigMap guard\/graceguard-history: .*forbidden/ });
    await lab.grant(
      'bob',
      [{ apiGroups: [''], resources: ['configmaps'], resourceNames: [HISTORY], verbs: ['get'] }],
      OWN,
    );
    await until('bob to get the report', async () => (await asBob()).code === 1);
  });

  await t.test(
    'an exported policy has the same limits and contact, and its audit notes give the same report',
    async (t) => {
      await pods.stop();
      await lab.kubectl('delete validatingwebhookconfigurations,mutatingwebhookconfigurations graceguard');
      await Promise.all([createSet('bank', 'db'), createSet('shop', 'cache')]);
      const overrides = [{ match: { namespaces: ['shop'] }, breakGlass: true, contact: 'Page "%shop%".' }];
      await applyExport(lab, { ...POLICY, overrides });
      async function allows(namespace, name, minutes, reason) {
        const annotations = {
          'graceguard.dev/allow': RULE,
          'graceguard.dev/allow-until': minutes && new Date(Date.now() + minutes * 60_000).toISOString(),
          'graceguard.dev/allow-reason': reason,
        };
        const set = { apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: { namespace, name } };
        await admin.patch(set, { metadata: { annotations } });
        return (await admin.call('DELETE', admin.path(set), { dryRun: ['All'] })).status === 200;
      }
      t.match((await deleteSet('shop', 'cache', '--dry-run=server')).output, /\+%F\) # Page "%shop%"\.\n$/);
      t.ok(await allows('shop', 'cache', null, null), 'an override lifts the limits');
      t.ok(await allows('bank', 'db', 29, 'INC-1'));
      for (const [minutes, reason] of [
        [32, 'INC-1'],
        [null, 'INC-1'],
        [-1, 'INC-1'],
        [29, ' '],
        [29, null],
      ])
        t.notOk(await allows('bank', 'db', minutes, reason), `${minutes} minutes, reason ${JSON.stringify(reason)}`);

      const denied = await deleteSet('bank', 'db');
      t.match(denied.output, / # Ask in #platform\.\n$/);
      t.match(await breakGlass(denied), { code: 0 });
      t.match(await deleteSet('bank', 'db'), { code: 0 });
      const { denials, breakGlass: uses } = await reportOn(join(lab.dir, 'audit.log'));
      const inBank = (rows) => rows.filter(({ namespace }) => namespace === 'bank');
      t.match(inBank(denials), { length: 1, 0: { rule: RULE, user: 'alice', requests: 1 } });
      t.match(inBank(uses), { length: 1, 0: { user: 'alice', reason: REASON, requests: 1 } });
    },
  );

  await t.test('replicas lose no count, and add none twice', async (t) => {
    const proxy = await LabProxy.start(lab);
    const api = await Api.open(serviceConfig({ kubeconfig: proxy.kubeconfig() }));
    t.teardown(() => proxy.stop());
    const [namespace, warnings] = ['replicas', []];
    const log = { warn: ({ error }) => warnings.push(error), debug() {} };
    const [row] = rowsOf(JSON.parse(decisionLine()), Date.now());
    const counted = async () => (await readHistory(api, namespace)).rows.reduce((sum, each) => sum + each.requests, 0);
    function replica() {
      const keeper = new HistoryKeeper({ api, namespace, log, onWrite() {} });
      const add = (more) => keeper.add({ ...row, ...more });
      return { add, stop: () => keeper.run(AbortSignal.abort()) };
    }

    const replicas = Array.from({ length: 5 }, replica);
    for (const [index, { add }] of replicas.entries()) for (const user of ['alice', `user-${index}`]) add({ user });
    await Promise.all(replicas.map(({ stop }) => stop()));
    t.equal(await counted(), 10, 'five that start and stop at once');
    t.ok(proxy.requests.some(({ status }) => status === 409));

    const [first] = replicas;
    first.add();
    const restore = proxy.intercept(async ({ method, body }, response) => {
      if (method !== 'PATCH') return;
      await admin.patch({ kind: 'ConfigMap', metadata: { namespace, name: HISTORY } }, body);
      response.destroy();
    });
    await first.stop();
    restore();
    t.same([await counted(), warnings.length], [11, 1], 'a write is stored, but its answer is lost');
    first.add();
    await first.stop();
    t.equal(await counted(), 12);

    for (let index = 0; index < 5000; index++) first.add({ namespace: `n-${index}`, user: 'x'.repeat(index) });
    await first.stop();
    t.equal(await counted(), 5012, 'a flood');

    const stored = { kind: 'ConfigMap', metadata: { namespace, name: HISTORY } };
    await admin.patch(stored, { data: { 'history.json': '{"version":2}' } });
    first.add();
    await first.stop();
    t.match(warnings.at(-1), 'from a newer graceguard');
    t.equal((await admin.find('ConfigMap', HISTORY, namespace)).data['history.json'], '{"version":2}', 'and is kept');
    await admin.delete(stored);
    await first.stop();
    t.equal(await counted(), 1, 'once it is deleted, the count that waited starts a new one');
  });
});
