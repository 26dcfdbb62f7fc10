import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { paste } from '#test/lab/operations.js';
import { LabProxy } from '#test/lab/proxy.js';
import { graceguard, writePolicy } from '#test/support/cli.js';
import { pod, workload } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const GROUP = 'widgetry.example';
const rulesWith = (...verbs) => [{ apiGroups: [GROUP], resources: ['widgets'], verbs: ['list', 'watch', ...verbs] }];

t.test("why finds a finalizer's controller on a real API server", { skip: missing() }, async (t) => {
  // With no controller manager, a workload's status stays as the test sets it.
  const lab = await Lab.start({ controllers: false });
  const { admin } = lab;
  const proxy = await LabProxy.start(lab);
  t.teardown(() => Promise.all([proxy.stop(), lab.stop()]));
  const [widgets] = await Promise.all([defineKind(lab, 'Widget', GROUP), lab.namespace('shop'), lab.namespace('ops')]);
  const widget = await admin.create(widgets.make('shop', 'blue'));
  await admin.delete(widget);

  const env = { KUBECONFIG: proxy.kubeconfig() };
  const policy = writePolicy({ watchdog: { stuckAfter: '0s' } });
  async function why(words = ['widget/blue', '-n', 'shop'], input = undefined) {
    const { stdout } = await graceguard(['why', ...words, '--policy', policy, '-o', 'json'], { env, input });
    const [diagnosis] = JSON.parse(stdout).diagnoses;
    return { ...diagnosis, removal: diagnosis.nextSteps.find(({ code }) => code === 'remove-finalizer') };
  }
  async function whyAndDump(t) {
    const [live, dump] = await Promise.all([why(), graceguard(['dump', 'widget/blue', '-n', 'shop'], { env })]);
    const saved = await why(['widget/blue', '-n', 'shop', '-f', '-'], dump.stdout);
    t.same(
      [saved.controller.state, saved.controller.clue],
      [live.controller.state, live.controller.clue],
      'a dump agrees',
    );
    return live;
  }

  await t.test('a search that finds nothing is unknown', async (t) => {
    t.match(await why(), {
      controller: { state: 'unknown', clue: 'no controller found' },
      removal: { operation: '--skip-cleanup' },
    });
    const { stdout } = await graceguard(['why', 'widget/blue', '-n', 'shop', '--policy', policy], { env });
    t.match(stdout, /graceguard resolve .*--skip-cleanup/);
  });

  const role = await admin.create({ kind: 'ClusterRole', metadata: { name: 'zebra' }, rules: rulesWith('patch') });
  await admin.create({
    kind: 'ClusterRoleBinding',
    metadata: { name: 'zebra' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'zebra' },
    subjects: [{ kind: 'ServiceAccount', namespace: 'ops', name: 'zebra' }],
  });

  await t.test('a granted ServiceAccount that nothing runs as is gone', async (t) => {
    const { controller, removal } = await whyAndDump(t);
    t.match(controller, { state: 'gone', clue: 'ops/zebra' });
    t.notMatch(removal.operation, '--skip-cleanup');
  });

  await t.test('but not while a lookup fails', async (t) => {
    for (const [resource, code] of [
      ['events', 500],
      ['clusterrolebindings', 403],
    ]) {
      const restore = proxy.refuse(({ path }) => path.endsWith(`/${resource}`), code);
      t.match(await why(), {
        controller: { state: 'unknown', clue: resource },
        removal: { operation: '--skip-cleanup' },
      });
      restore();
    }
  });

  await t.test('nor while a bare pod runs as it', async (t) => {
    const bare = await admin.create(pod('ops', 'bare', { spec: { serviceAccountName: 'zebra' } }));
    t.match(await why(), { controller: { state: 'failing', name: 'pod/bare' } });
    await admin.delete(bare, { gracePeriodSeconds: 0 });
  });

  const spec = { serviceAccountName: 'zebra' };
  const deployment = await admin.create(workload('Deployment', { namespace: 'ops', name: 'zebra', spec }));
  await admin.setStatus(deployment, { replicas: 1, readyReplicas: 1 });

  await t.test('a running controller whose name shares nothing with the finalizer keeps it', async (t) => {
    const { controller, removal } = await whyAndDump(t);
    t.match(controller, { state: 'running', namespace: 'ops', name: 'deployment/zebra' });
    t.equal(removal, undefined);
  });

  await t.test('one that lost patch is failing, and the printed command gives the rule back', async (t) => {
    await admin.patch(role, { rules: rulesWith() });
    const { controller, removal, nextSteps } = await why();
    t.match(controller, {
      state: 'failing',
      name: 'deployment/zebra',
      missingRule: { apiGroup: GROUP, resource: 'widgets' },
    });
    t.equal(removal, undefined);
    const pasted = await paste(`KUBECONFIG=${env.KUBECONFIG}; export KUBECONFIG; ${nextSteps[0].command}`);
    t.equal(pasted.code, 0, pasted.stderr);
    const zebra = admin.as('system:serviceaccount:ops:zebra', 'system:serviceaccounts');
    await until('the rule to apply', () => zebra.patch(widget, { metadata: { labels: { seen: 'yes' } } }));
    t.match(await why(), { controller: { state: 'running' } });
  });

  await t.test('one that is scaled to 0 is to be started, not skipped', async (t) => {
    await admin.patch(deployment, { spec: { replicas: 0 } });
    const { controller, removal, nextSteps } = await why();
    t.match([controller, nextSteps[0]], [{ state: 'gone' }, { command: 'scale deployment/zebra --replicas=1' }]);
    t.equal(removal, undefined);
  });

  await t.test('a ServiceCIDR waits for the addresses that only it covers', async (t) => {
    const apiVersion = 'networking.k8s.io/v1';
    const finalizers = ['networking.k8s.io/service-cidr-finalizer'];
    const range = (name, cidr) =>
      admin.create({ apiVersion, kind: 'ServiceCIDR', metadata: { name, finalizers }, spec: { cidrs: [cidr] } });
    const [extra] = await Promise.all([range('extra', '10.77.0.0/24'), range('lower', '10.77.0.0/28')]);
    for (const [name, address] of [
      ['covered', '10.77.0.5'],
      ['edge', '10.77.0.99'],
    ]) {
      const parentRef = { group: '', resource: 'services', namespace: 'shop', name };
      await admin.create({ apiVersion, kind: 'IPAddress', metadata: { name: address }, spec: { parentRef } });
    }
    await admin.delete(extra);
    const { summary, removal, controller } = await why(['servicecidr/extra']);
    t.match(summary, /10\.77\.0\.99.*shop\/edge/);
    t.notMatch(summary, 'covered');
    t.same([removal, controller], [undefined, undefined]);
  });
});
