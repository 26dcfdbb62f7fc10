// Guards that could be disarmed without anyone noticing: audit's exit code, doctor, the chart and the export.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import t from 'tap';
import { PERMISSIONS } from '#src/kube/rbac.js';
import { applyExport, WITH_MUTATING_POLICIES } from '#test/lab/admission-policies.js';
import { CONTROL_PLANE, missing } from '#test/lab/binaries.js';
import { actAs, CHART, helm } from '#test/lab/chart.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { eachFault } from '#test/lab/faults.js';
import { chartWithValues, RELEASED_VALUES } from '#test/lab/released-charts.js';
import { graceguard, writePolicy } from '#test/support/cli.js';
import { fileOf } from '#test/support/files.js';
import { claim, pod, usingClaim, workload } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const ADMISSION = '/apis/admissionregistration.k8s.io/v1';
const WEEK = { terminationGracePeriodSeconds: 604800 };

const skip = missing([...CONTROL_PLANE, 'helm']);
const lab = skip ? undefined : await Lab.start({ controllers: false, apiServerFlags: WITH_MUTATING_POLICIES });
const admin = lab?.admin;
t.teardown(() => lab?.stop());

const as = (user, ...args) => graceguard([...args, '--kubeconfig', lab.kubeconfig(user)]);
const granted = (user, what) =>
  until(`${user} may ${what}`, async () => (await lab.kubectl(`auth can-i ${what} --as=${user}`)).code === 0);

async function doctor(user = 'alice') {
  const { code, stdout } = await as(user, 'doctor', '-o', 'json');
  return { code, ...Object.fromEntries(JSON.parse(stdout).checks.map((result) => [result.check, result])) };
}

t.test('audit exits 0 only if it could look', { skip }, async (t) => {
  const list = (apiGroups, resources) => ({ apiGroups, resources, verbs: ['get', 'list'] });
  const workloads = [list(['apps', 'batch', 'policy'], ['*']), list([''], ['replicationcontrollers'])];
  await lab.namespace('clean');
  await admin.create(workload('Deployment', { namespace: 'clean', name: 'web' }));
  const audit = (...args) => as('bob', 'audit', '-n', 'clean', ...args);

  await lab.grant('bob', workloads, 'clean');
  await granted('bob', 'list deployments -n clean');
  const [text, plain, sarif, reports] = await Promise.all(
    ['text', 'json', 'sarif', 'openreports'].map((format) => audit('-o', format)),
  );
  for (const result of [text, plain, sarif, reports]) t.match(result, { code: 2, stderr: 'read pods: forbidden' });
  t.match(text.stdout, /Not read.*pods.*incomplete/s);
  t.match(JSON.parse(plain.stdout), { errors: [/pods/] });
  t.match(JSON.parse(sarif.stdout).runs[0].invocations, [{ executionSuccessful: false }]);
  t.match(JSON.parse(reports.stdout).items, [
    { summary: { error: 1 }, results: [{ result: 'error', message: /pods/ }] },
  ]);

  await lab.grant('bob', [list([''], ['pods'])], 'clean');
  await granted('bob', 'list pods -n clean');
  t.match(await audit(), { code: 2, stderr: /could not read persistentvolumeclaims/ }, 'a PVC could be stuck');

  await lab.grant('bob', [list([''], ['persistentvolumeclaims'])], 'clean');
  await granted('bob', 'list persistentvolumeclaims -n clean');
  const enough = await audit('-o', 'json');
  t.equal(enough.code, 2, 'a Secret or a custom object could be stuck');
  t.ok(
    JSON.parse(enough.stdout).unread.some(({ resource }) => resource === 'secrets'),
    'and it names them',
  );

  await admin.create(workload('Deployment', { namespace: 'clean', name: 'slow', spec: WEEK }));
  const overrides = [{ match: { namespaceSelector: { matchLabels: { env: 'dev' } } }, mode: 'warn' }];
  t.match(
    await audit('--policy', writePolicy({ mode: 'enforce', overrides })),
    { code: 2, stderr: /could not read namespaces/ },
    'a denial that needs a forbidden lookup',
  );
});

t.test('a failed request of audit changes nothing, or is named and never gives exit 0', { skip }, async (t) => {
  const widgets = await defineKind(lab, 'Widget', 'example.com');
  const policy = writePolicy({ mode: 'enforce', watchdog: { stuckAfter: '0s' } });
  const finalizers = ['example.com/cleanup'];
  // Each namespace has one thing to find, so that losing it would leave nothing.
  const scenes = {
    denied: async (namespace) => {
      await admin.create(claim(namespace, 'data'));
      await admin.create(pod(namespace, 'db', { spec: { terminationGracePeriodSeconds: 0, ...usingClaim('data') } }));
    },
    widget: async (namespace) => admin.delete(await admin.create(widgets.make(namespace, 'w'))),
    claim: async (namespace) => admin.delete(await admin.create(claim(namespace, 'c', { metadata: { finalizers } }))),
  };
  const gist = ({ code, json: { findings, stuck, exceptions, objects } }) => ({
    code,
    objects,
    findings: findings.map(({ name, rule, action }) => [name, rule, action]),
    stuck: stuck.map(({ name, cause }) => [name, cause]),
    exceptions: exceptions.length,
  });
  const decisive = ({ path }) => /\/(widgets|pods|persistentvolumeclaims(\/data)?|example\.com\/v1)$/.test(path);
  for (const [namespace, arrange] of Object.entries(scenes)) {
    await arrange(await lab.namespace(namespace));
    const args = ['audit', '-n', namespace, '-o', 'json', '--policy', policy];
    await until(`something to find in ${namespace}`, async () => (await as('alice', ...args)).code === 1);
    const sweeps = [
      { sample: 4, only: decisive },
      { sample: 3, hangs: namespace === 'denied' ? 1 : 0, only: (each) => !decisive(each) },
    ];
    for (const sweep of sweeps)
      for await (const { label, result, baseline } of eachFault(lab, args, sweep)) {
        t.not(result.code, 0, `${namespace}, ${label}: does not exit 0`);
        const namesGap = result.json.unread.length > 0 && result.stderr.includes('could not read');
        if (!namesGap) t.same(gist(result), gist(baseline), `${namespace}, ${label}: the same answer`);
      }
  }
});

t.test('doctor on an installation with no server', { skip }, async (t) => {
  t.match(await doctor(), { code: 1, registration: { status: 'fail' } }, 'before the export is applied');
  await applyExport(lab, { mode: 'enforce' });
  t.match(await doctor(), {
    code: 0,
    registration: { status: 'skip' },
    export: { status: 'ok' },
    reach: { status: 'ok' },
  });

  const name = 'graceguard-statefulset-scale-first-deny';
  await admin.must('DELETE', `${ADMISSION}/validatingadmissionpolicybindings/${name}`);
  t.match(await doctor(), { code: 1, export: { status: 'fail', message: name } });

  await applyExport(lab, { mode: 'audit' });
  await until('the denials to end', async () => (await doctor()).reach.status === 'unknown');
  t.match(await doctor(), { code: 0, export: { status: 'ok' } }, 'in audit mode');

  const labels = { 'app.kubernetes.io/name': 'graceguard' };
  const spec = { containers: [{ name: 'webhook', image: 'graceguard', args: ['serve'] }] };
  const server = workload('Deployment', { namespace: 'default', name: 'graceguard', spec }, { metadata: { labels } });
  await admin.create(server);
  t.match(await doctor(), { code: 1, registration: { status: 'fail' } }, 'a server that lost its registration');
  await admin.delete(server);

  const configurations = ['validatingwebhookconfigurations', 'mutatingwebhookconfigurations'];
  await lab.grant('bob', [{ apiGroups: ['admissionregistration.k8s.io'], resources: configurations, verbs: ['get'] }]);
  await granted('bob', 'get mutatingwebhookconfigurations');
  t.match(await doctor('bob'), { code: 2, export: { status: 'unknown' } }, 'a caller who may not read the policies');
});

t.test('the exported mutation sees a container that a webhook adds after it', { skip }, async (t) => {
  const sidecar = { name: 'proxy', image: 'proxy', lifecycle: { preStop: { exec: { command: ['drain'] } } } };
  const injector = createServer(lab.keyPair, async (request, response) => {
    const { uid } = (await json(request)).request;
    const patch = btoa(JSON.stringify([{ op: 'add', path: '/spec/containers/-', value: sidecar }]));
    const answer = { uid, allowed: true, patchType: 'JSONPatch', patch };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: answer }));
  });
  await once(injector.listen(0, '127.0.0.1'), 'listening');
  const webhook = {
    name: 'inject.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { url: `https://127.0.0.1:${injector.address().port}`, caBundle: btoa(lab.ca) },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
  };
  const configuration = { kind: 'MutatingWebhookConfiguration', metadata: { name: 'inject' }, webhooks: [webhook] };
  await admin.create(configuration);
  t.teardown(async () => {
    await admin.delete(configuration);
    injector.close().closeAllConnections();
  });
  await applyExport(lab, {}, { args: ['--mutating', 'v1beta1'] });
  const { metadata } = await until('both mutations', async () => {
    const made = await admin.must('POST', '/api/v1/namespaces/default/pods?dryRun=All', pod('default', 'web'));
    return made.spec.containers.length === 2 && made.metadata.annotations && made;
  });
  t.equal(metadata.annotations['graceguard.dev/risks'], 'prestop');
});

t.test('an export is refused, or the API server takes it in the way that it says', { skip }, async (t) => {
  const exported = (amount) => {
    const overrides = Array.from({ length: amount }, (_, index) => ({
      match: { names: [`db-${index}-`.padEnd(200, 'x')] },
      expires: '2999-01-01',
      rules: { 'scale-down-deletes-claims': { action: 'off' } },
    }));
    return graceguard(['admission-policy', '--policy', writePolicy({ overrides }), '-o', 'json']);
  };
  const apply = ({ stdout }, ...flags) => {
    const { items } = JSON.parse(stdout);
    const largest = items.find(({ metadata }) => metadata.name.includes('scale-down-deletes-claims'));
    return lab.kubectl(['apply', ...flags, '--dry-run=server', '-f', fileOf(JSON.stringify(largest))]);
  };
  await admin.must('DELETE', `${ADMISSION}/validatingadmissionpolicies`);
  const [small, large, huge] = await Promise.all([300, 700, 1000].map(exported));
  t.notMatch(small.stderr, '--server-side');
  t.equal((await apply(small)).code, 0);
  t.match(large, { code: 0, stderr: '--server-side' });
  t.match(await apply(large), { code: 1, stderr: /annotations/ }, 'client-side apply does fail');
  t.equal((await apply(large, '--server-side')).code, 0);
  t.match(huge, { code: 2, stdout: /^$/, stderr: /too large to export.*100000.*Merge overrides/ });
  await admin.must('DELETE', `${ADMISSION}/validatingadmissionpolicybindings`);
});

t.test('the chart', { skip }, async (t) => {
  const own = await lab.namespace('guard');
  const helmOnLab = (args, values) => helm([...args, '-n', own, '--kubeconfig', lab.kubeconfig('alice')], values);

  await t.test('helm upgrade --reuse-values works from each earlier release', async (t) => {
    for (const [index, { name, file }] of RELEASED_VALUES.entries()) {
      if (index > 0) await helmOnLab(['uninstall', 'graceguard']);
      const old = chartWithValues(file, { templates: false });
      t.equal((await helmOnLab(['install', 'graceguard', old, '--set=webhook.replicas=3'])).code, 0);
      const upgraded = await helmOnLab(['upgrade', 'graceguard', CHART, '--reuse-values', '--set=mode=audit']);
      t.match(upgraded, { code: 0, stdout: 'in audit mode' }, name);
      t.equal((await admin.find('Deployment', 'graceguard', own)).spec.replicas, 3, 'its own values are kept');
    }
  });

  await t.test("the webhook's ServiceAccount may change the caBundle, and nothing else", async (t) => {
    const { client } = await actAs(lab, own, 'graceguard');
    for (const resource of ['validatingwebhookconfigurations', 'mutatingwebhookconfigurations']) {
      const path = `${ADMISSION}/${resource}/graceguard`;
      const [webhook, ...others] = (await admin.must('GET', path)).webhooks;
      const changed = (more) => ({ webhooks: [{ ...webhook, ...more }, ...others] });
      const calling = (more) => changed({ clientConfig: { ...webhook.clientConfig, ...more } });
      const send = (patch, caller = client) => caller.call('PATCH', `${path}?dryRun=All`, patch);
      const owner = { apiVersion: 'v1', kind: 'Node', name: 'gone', uid: 'gone' };
      const refused = {
        rules: changed({ rules: [{ ...webhook.rules[0], resources: ['secrets'] }] }),
        'a removed field': changed({ rules: undefined }),
        'an added field': changed({ matchConditions: [{ name: 'never', expression: 'false' }] }),
        failurePolicy: changed({ failurePolicy: 'Fail' }),
        namespaceSelector: changed({ namespaceSelector: {} }),
        service: calling({ service: { ...webhook.clientConfig.service, name: 'other' } }),
        url: calling({ service: undefined, url: 'https://127.0.0.1:1/' }),
        'a second webhook': { webhooks: [webhook, ...others, { ...webhook, name: 'second.example.com' }] },
        'no webhook': { webhooks: null },
        annotations: { metadata: { annotations: { 'cert-manager.io/inject-ca-from': 'a/b' } } },
        ownerReferences: { metadata: { ownerReferences: [owner] } },
      };
      await until('the policy to be in force', async () =>
        (await send(refused.rules)).body.message?.includes('caBundle'),
      );
      for (const [name, patch] of Object.entries(refused)) {
        t.match(await send(patch), { status: 403, body: { message: /only the caBundle/ } }, name);
        t.equal((await send(patch, admin)).status, 200, `${name}, by an administrator`);
      }
      for (const caBundle of [btoa('first'), btoa('second'), undefined])
        t.equal((await client.call('PATCH', path, calling({ caBundle }))).status, 200);
    }
    t.match(await doctor(), { 'ca-bundle': { status: 'ok' } });
    await admin.must('DELETE', `${ADMISSION}/validatingadmissionpolicybindings/graceguard-ca-bundle`);
    t.match(await doctor(), { 'ca-bundle': { status: 'warn' } });
  });

  await t.test('doctor asks for every RBAC rule that the chart grants, and for no other', async (t) => {
    const watchdog = { separate: true, removal: true, probeAdmission: true };
    const values = { agent: { enabled: true }, readCustomResources: ['widgets.example.com'], watchdog };
    t.equal((await helmOnLab(['upgrade', 'graceguard', CHART], values)).code, 0);
    await until('the roles', async () => (await doctor()).rights.status === 'ok');

    const roles = [...(await admin.list('ClusterRole')), ...(await admin.list('Role'))].filter(({ metadata }) =>
      metadata.name.startsWith('graceguard'),
    );
    for (const role of roles) await admin.patch(role, { rules: [] });
    const last = `auth can-i list leases -n kube-node-lease --as=system:serviceaccount:${own}:graceguard-watchdog`;
    await until('the roles to be empty', async () => (await lab.kubectl(last)).code === 1);
    const { code, rights } = await doctor();
    const said = Object.fromEntries(rights.message.split('ServiceAccount ').map((part) => [part.split(' ')[0], part]));
    const unnamed = roles.flatMap(({ metadata: { name }, rules }) =>
      rules
        .flatMap(({ verbs, resources }) => verbs.flatMap((verb) => resources.map((each) => `${verb} ${each}`)))
        .filter((right) => !RegExp(`${right}\\b`).test(said[name]))
        .map((right) => `${name}: ${right}`),
    );
    // The webhook does not watch, though the chart's one rule for a custom kind lets it.
    t.same([code, rights.status, unnamed], [1, 'fail', ['graceguard: watch widgets']]);
    for (const { resource } of PERMISSIONS.graph) t.match(said['graceguard-watchdog'], resource);
  });
});
