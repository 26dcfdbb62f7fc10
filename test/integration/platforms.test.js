// Operators' workloads, budgets and exceptions on a real API server, with the chart's own RBAC and registration.
import t from 'tap';
import { CONTROL_PLANE, missing } from '#test/lab/binaries.js';
import { actAs, render } from '#test/lab/chart.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { WITHOUT_NODE_CONTROLLERS } from '#test/lab/nodes.js';
import { startWebhook } from '#test/lab/webhook.js';
import { graceguard } from '#test/support/cli.js';
import { pod, workload } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const WEEK = { template: { spec: { terminationGracePeriodSeconds: 604800 } } };
const WORKERS = { group: 'example.com', kind: 'Worker', resource: 'workers', podTemplate: 'spec.template' };

t.test('policy for a platform', { skip: missing([...CONTROL_PLANE, 'helm']) }, async (t) => {
  const lab = await Lab.start({ controllers: WITHOUT_NODE_CONTROLLERS });
  const { admin } = lab;
  await Promise.all(['guard', 'shop', 'acme-system'].map((name) => lab.namespace(name)));
  const [workers, rollouts, widgets, gadgets] = await Promise.all(
    [
      ['Worker', 'example.com'],
      ['Rollout', 'argoproj.io'],
      ['Widget', 'acme.io'],
      ['Gadget', 'other.io'],
    ].map(([kind, group]) => defineKind(lab, kind, group)),
  );
  const policy = { mode: 'enforce', workloads: [WORKERS] };
  const chart = await render({ policy, readCustomResources: ['widgets.acme.io'] });
  for (const object of chart.objects.filter(({ kind }) => /^ServiceAccount$|Role/.test(kind)))
    await admin.create(object);
  const server = await startWebhook(lab, { policy, kubeconfig: (await actAs(lab, 'guard', 'graceguard')).kubeconfig });
  t.teardown(() => Promise.all([server.stop(), lab.stop()]));
  const cli = (...args) => graceguard([...args, '--kubeconfig', lab.kubeconfig('alice')]);
  const dry = (words, input) => lab.kubectl(`${words} --dry-run=server`, { input });

  await t.test("doctor names a listed kind that is not registered, and the chart's rules register it", async (t) => {
    const registration = async () =>
      JSON.parse((await cli('doctor', '-o', 'json')).stdout).checks.find(({ check }) => check === 'registration');
    t.match(await registration(), { status: 'warn', message: /lists workers.example.com/ });
    const worker = workers.make('shop', 'w', { spec: WEEK });
    t.match(await dry('create -f -', worker), { code: 0 });
    const current = await admin.find('ValidatingWebhookConfiguration', 'graceguard');
    current.webhooks[0].rules = chart.find('ValidatingWebhookConfiguration').webhooks[0].rules;
    await admin.must('PUT', admin.path(current), current);
    await until('the denial', async () =>
      /denied the request: \[grace-period-limits\] Worker shop\/w/.test((await dry('create -f -', worker)).stderr),
    );
    t.match(await registration(), { status: 'ok' });
    t.match(await dry('create -f -', rollouts.make('shop', 'r', { spec: WEEK })), {
      code: 0,
      stderr: /Warning: \[grace-period-limits\] Rollout shop\/r/,
    });
    const outside = await render({
      existingPolicyConfigMap: 'policy',
      webhook: { workloads: ['workers.example.com'] },
    });
    t.same(outside.find('ValidatingWebhookConfiguration').webhooks[0].rules, current.webhooks[0].rules);
  });

  await t.test('a budget is warned of when it is made, and when its workload or autoscaler shrinks', async (t) => {
    await admin.create(workload('Deployment', { namespace: 'shop', name: 'web', replicas: 3 }));
    await until('its pods', async () => (await admin.list('Pod', 'shop')).length === 3);
    const budget = (count) => `-n shop create pdb web --selector=app=web --min-available=${count}`;
    t.match((await dry(budget(3))).stderr, /\[budget-blocks-drain\] .*Deployment web has 3 replicas/);
    t.match(await lab.kubectl(budget(2)), { code: 0, stderr: /^$/ });
    t.match(
      (await dry('-n shop scale deployment web --replicas=2')).stderr,
      /\[budget-blocks-drain\] .*while Deployment web has 2/,
    );
    t.match(await lab.kubectl('-n shop autoscale deployment web --min=3 --max=5'), { code: 0 });
    t.match(
      (await lab.kubectl('-n shop patch hpa web -p {"spec":{"minReplicas":2}}')).stderr,
      /\[budget-blocks-drain\]/,
    );
  });

  await t.test('CRDs and controllers are judged for the kinds in readCustomResources, and no other', async (t) => {
    await Promise.all([admin.create(widgets.make('shop', 'ledger')), admin.create(gadgets.make('shop', 'hidden'))]);
    await Promise.all(
      ['acme', 'other'].map((name) =>
        admin.create(workload('Deployment', { namespace: 'acme-system', name: `${name}-operator` })),
      ),
    );
    t.match(
      (await dry('delete crd widgets.acme.io')).stderr,
      /\[crd-has-instances\] .*shop\/ledger.*\n.*graceguard teardown crd\/widgets.acme.io/,
    );
    t.match(
      (await dry('-n acme-system delete deployment acme-operator')).stderr,
      /\[controller-deleted-first\] .*shop\/ledger/,
    );
    t.match(
      (await dry('delete namespace acme-system')).stderr,
      /\[controller-deleted-first\] .*acme-operator.*1 object/,
    );
    t.match(await dry('-n acme-system delete deployment other-operator'), { code: 0, stderr: /^$/ });
    t.match(
      await dry('delete crd gadgets.other.io'),
      { code: 0, stderr: /^Warning: \[deletion-protection\] .*Could not list gadgets.*\n$/ },
      'only the rule that could have denied it says that it could not look',
    );
  });

  await t.test(
    'the printed break glass ends, and audit lists what stands, with budgets and custom workloads',
    async (t) => {
      await admin.create(workload('StatefulSet', { namespace: 'shop', name: 'db' }));
      const [, command, until] = /anyway: kubectl (.*allow-until=(\S+))/.exec(
        (await dry('-n shop delete statefulset db')).stderr,
      );
      t.ok(Math.abs(Date.parse(until) - Date.now() - 3_600_000) < 600_000, 'in an hour');
      await lab.kubectl(command);
      t.match(await dry('-n shop delete statefulset db'), { code: 0 });
      const allow = { 'graceguard.dev/allow': 'delete-will-hang' };
      await admin.create(pod('shop', 'held', { metadata: { annotations: { 'graceguard.dev/hold': 'INC-7' } } }));
      await admin.create(
        pod('shop', 'lapsed', { metadata: { annotations: { ...allow, 'graceguard.dev/allow-until': '2001-01-01' } } }),
      );
      await admin.create({ kind: 'Node', metadata: { name: 'worker', annotations: allow } });
      await admin.create(
        workload(
          'Deployment',
          { namespace: 'shop', name: 'api', replicas: 2 },
          { spec: { template: { metadata: { annotations: allow } } } },
        ),
      );
      await admin.create(rollouts.make('shop', 'slow', { spec: WEEK }));

      const { exceptions, findings } = JSON.parse((await cli('audit', '-A', '-o', 'json')).stdout);
      t.same(
        exceptions.map(({ kind, name, value, until }) => [kind, name, value, until]),
        [
          ['StatefulSet', 'db', 'statefulset-scale-first', until],
          ['Deployment', 'api', 'delete-will-hang', null],
          ['Pod', 'held', 'INC-7', null],
          ['Node', 'worker', 'delete-will-hang', null],
        ],
      );
      t.ok(exceptions.every(({ since, ageSeconds }) => Date.parse(since) > 0 && ageSeconds < 3600));
      t.same(
        findings.map(({ kind, rule }) => `${kind} ${rule}`),
        ['Rollout grace-period-limits', 'PodDisruptionBudget budget-blocks-drain'],
      );
      t.match(
        (await cli('audit', '-n', 'shop')).stdout,
        /hold: Pod shop\/held has graceguard.dev\/hold: INC-7, set \w+ ago.\n {2}To end it: kubectl -n shop annotate pod held graceguard.dev\/hold-/,
      );
    },
  );

  t.notMatch(
    (await admin.must('GET', '/metrics')).match(/^apiserver_admission_match_condition.*/gm)?.join('\n'),
    /evaluation_errors_total/,
  );
});
