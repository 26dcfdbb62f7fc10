// Custom rules on a real API server: beside its own CEL, through the chart's registration and rights, and exported.
import t from 'tap';
import { applyExport } from '#test/lab/admission-policies.js';
import { missing } from '#test/lab/binaries.js';
import { actAs, render, shippedAccount } from '#test/lab/chart.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { register } from '#test/lab/webhook.js';
import { EXPRESSIONS, POD } from '#test/support/cel-expressions.js';
import { graceguard, startServe, writePolicy } from '#test/support/cli.js';
import { customRule, ENDLESS, EVERYTHING, KAFKA_HAS_TOPICS, on } from '#test/support/custom-rules.js';
import { merged, pod } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const skip = missing(['kube-apiserver', 'helm']);
const API = '/apis/admissionregistration.k8s.io/v1';
const apiVersion = 'admissionregistration.k8s.io/v1';

const lab = skip ? undefined : await Lab.start({ controllers: false });
const server = lab && (await startServe({ args: ['--kubeconfig', await shippedAccount(lab)] }));
if (lab) {
  t.teardown(() => Promise.all([server.stop(), lab.stop()]));
  await register(lab, server);
  await lab.namespace('prod', { env: 'prod' });
  await lab.namespace('dev');
}

const configMap = (namespace, name, more = {}) =>
  merged({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name } }, more);
const collectionOf = (object) => lab.admin.path(object).replace(/\/[^/]+$/, '');
const tryCreate = (object, client = lab.admin) => client.call('POST', `${collectionOf(object)}?dryRun=All`, object);
const tryDelete = (object, client = lab.admin) => client.call('DELETE', `${lab.admin.path(object)}?dryRun=All`);
const said = ({ body, warnings }) => [body.kind === 'Status' ? body.message : [], warnings].flat().join('\n');

let policies = 0;

/** Puts the rules in force in the webhook, registered as `webhook-config` prints them. */
async function enforce(customRules, more = {}) {
  // Once this rule is heard from, the API server has the new registration.
  const resource = ['limitranges', 'resourcequotas'][++policies % 2];
  const marker = customRule('marker', on('CREATE', resource), "object.metadata.name != 'marker'");
  const policy = { mode: 'enforce', customRules: [...customRules, marker], ...more };
  await server.setPolicy(policy);
  const args = ['--url', server.url, '--ca-file', server.caFile, '--policy', server.policyFile, '-o', 'json'];
  const [wanted] = JSON.parse((await graceguard(['webhook-config', ...args])).stdout).items;
  const path = `${API}/validatingwebhookconfigurations/${wanted.metadata.name}`;
  await lab.admin.must('PUT', path, { ...wanted, metadata: (await lab.admin.must('GET', path)).metadata });
  const probe = () =>
    lab.admin.call('POST', `/api/v1/namespaces/dev/${resource}?dryRun=All`, { metadata: { name: 'marker' } });
  await until('the registration to be in force', async () => (await probe()).status === 403);
}

t.test('each expression has the same verdict here and in a ValidatingAdmissionPolicy', { skip }, async (t) => {
  const cases = EXPRESSIONS.filter(({ verdict }) => verdict !== 'refused');
  const validations = cases.map(({ expression }, n) => ({
    expression: `object.metadata.name != 'case-${n}' || (${expression})`,
    message: 'is false',
  }));
  const matching = (engine) => ({ resourceRules: [on('CREATE', 'pods')], objectSelector: { matchLabels: { engine } } });
  const policyOf = (list) => ({
    apiVersion,
    kind: 'ValidatingAdmissionPolicy',
    metadata: { name: 'differential' },
    spec: { matchConstraints: matching('theirs'), validations: list },
  });
  for (const { expression } of EXPRESSIONS.filter(({ verdict }) => verdict === 'refused')) {
    const { status } = await lab.admin.call(
      'POST',
      `${API}/validatingadmissionpolicies?dryRun=All`,
      policyOf([{ expression }]),
    );
    t.equal(status, 422, `refused: ${expression}`);
  }
  const { metadata } = await lab.admin.create(policyOf(validations));
  const spec = { policyName: metadata.name, validationActions: ['Deny'] };
  await lab.admin.create({
    apiVersion,
    kind: 'ValidatingAdmissionPolicyBinding',
    metadata: { name: metadata.name },
    spec,
  });
  const rules = Array.from({ length: Math.ceil(cases.length / 50) }, (_, n) =>
    customRule(`part-${n}`, [], validations.slice(50 * n, 50 * n + 50), { match: matching('ours') }),
  );
  await enforce(rules);

  async function verdictOf(engine, n) {
    const text = said(await tryCreate(merged(POD, { metadata: { name: `case-${n}`, labels: { engine } } })));
    if (/resulted in error|was not checked/.test(text)) return 'error';
    return text.includes('is false') ? 'false' : text || 'true';
  }
  const failing = cases.findIndex(({ verdict }) => verdict === 'false');
  await until('the policy to be in force', async () => (await verdictOf('theirs', failing)) === 'false');
  t.ok(cases.length >= 50);
  for (const [n, { expression, verdict }] of cases.entries())
    t.same(await Promise.all([verdictOf('theirs', n), verdictOf('ours', n)]), [verdict, verdict], expression);
});

t.test('the export and the webhook match the same requests, and say the same', { skip }, async (t) => {
  const ticket = customRule(
    'ticket',
    on(['CREATE', 'DELETE'], 'configmaps', { scope: 'Namespaced' }),
    [
      {
        expression: "variables.name.startsWith('ok-') // a comment",
        messageExpression: 'variables.target.metadata.name',
        reason: 'Invalid',
      },
      { expression: '!has(variables.target.data)', messageExpression: 'object.nothing', message: 'No data.' },
    ],
    {
      // The export has variables of its own by these names.
      variables: [
        { name: 'target', expression: 'object != null ? object : oldObject' },
        { name: 'name', expression: 'variables.target.metadata.name' },
      ],
      matchConditions: [{ name: 'not bob', expression: "request.userInfo.username != 'bob'" }],
      match: {
        excludeResourceRules: [on('*', 'configmaps', { resourceNames: ['spared'] })],
        namespaceSelector: { matchLabels: { env: 'prod' } },
        objectSelector: { matchExpressions: [{ key: 'skip', operator: 'DoesNotExist' }] },
      },
    },
  );
  const overrides = [{ match: { names: ['mild'] }, rules: { ticket: { action: 'warn' } } }];
  const stored = await lab.admin.create(configMap('prod', 'stored'));
  const as = (user) => lab.admin.as(user, ['system:masters']);
  const allow = { metadata: { annotations: { 'graceguard.dev/allow': 'ticket' } } };
  const cases = [
    ['a bad name', () => tryCreate(configMap('prod', 'bad')), 422, '[ticket] ConfigMap prod/bad: bad'],
    ['a delete', () => tryDelete(stored), 422, '[ticket] ConfigMap prod/stored: stored'],
    ['a message that fails', () => tryCreate(configMap('prod', 'ok-1', { data: { a: 'b' } })), 403, 'No data.'],
    ['a good name', () => tryCreate(configMap('prod', 'ok-1')), 201, /^$/],
    ['another namespace', () => tryCreate(configMap('dev', 'bad')), 201, /^$/],
    ['an excluded name', () => tryCreate(configMap('prod', 'spared')), 201, /^$/],
    ['another label', () => tryCreate(configMap('prod', 'bad', { metadata: { labels: { skip: '' } } })), 201, /^$/],
    ['a false condition', () => tryCreate(configMap('prod', 'bad'), as('bob')), 201, /^$/],
    ['an override', () => tryCreate(configMap('prod', 'mild')), 201, 'prod/mild: mild'],
    [
      'automation',
      () => tryCreate(configMap('prod', 'bad'), as('system:serviceaccount:ci:deploy')),
      201,
      'prod/bad: bad',
    ],
    [
      'a controller',
      () => tryCreate(configMap('prod', 'bad'), as('system:serviceaccount:kube-system:root-ca-cert-publisher')),
      201,
      /^$/,
    ],
    ['break glass', () => tryCreate(configMap('prod', 'bad', allow)), 201, /^$/],
  ];
  async function compare(engine) {
    for (const [name, send, status, text] of cases) {
      const answer = await send();
      t.match({ status: answer.status, text: said(answer) }, { status, text }, `${engine}: ${name}`);
    }
  }
  await enforce([ticket], { overrides });
  await compare('webhook');
  await enforce([]);
  await applyExport(lab, { mode: 'enforce', customRules: [ticket, KAFKA_HAS_TOPICS], overrides });
  await compare('export');
  await lab.admin.must('DELETE', `${API}/validatingadmissionpolicybindings`);
  await until('the export to be gone', async () => (await tryCreate(configMap('prod', 'bad'))).status === 201);
});

t.test(
  'lookups read with the rights that the chart grants, and audit and doctor know the rules',
  { skip },
  async (t) => {
    const [kafka, topic] = await Promise.all(
      ['Kafka', 'KafkaTopic'].map((kind) => defineKind(lab, kind, 'kafka.strimzi.io')),
    );
    const events = await lab.admin.create(kafka.make('prod', 'events'));
    const idle = await lab.admin.create(kafka.make('prod', 'idle'));
    await lab.admin.create(topic.make('prod', 'orders', { spec: { cluster: 'events' } }));
    await lab.admin.create(topic.make('dev', 'elsewhere', { spec: { cluster: 'idle' } }));
    await lab.admin.create(configMap('dev', 'freeze', { data: { until: '2099-01-01T00:00:00Z' } }));
    const freeze = customRule(
      'freeze',
      on('CREATE', 'kafkatopics.kafka.strimzi.io'),
      'now > timestamp(lookups.freeze.data.until)',
      {
        lookups: { freeze: { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'dev', name: 'freeze' } },
      },
    );
    // The built-in rules hold back pod updates that drop no finalizer.
    const labels = customRule('labels', on('UPDATE', 'pods'), 'object.metadata.?labels == oldObject.metadata.?labels');
    const customRules = [KAFKA_HAS_TOPICS, freeze, labels];
    const doctor = async () => (await graceguard(['doctor', '--kubeconfig', lab.kubeconfig('admin')])).stdout;

    await server.setPolicy({ mode: 'enforce', customRules });
    t.match(await doctor(), /custom rules: freeze \(CREATE kafkatopics in kafka.strimzi.io\), labels \(UPDATE pods\)/);
    await enforce(customRules);
    t.match(await doctor(), 'Both webhooks are registered');

    const forbidden = await tryDelete(events);
    t.match([forbidden.status, said(forbidden)], [200, 'was not checked: could not read lookups.topics (forbidden)']);
    const { find } = await render({ policy: { customRules } }, 'graceguard');
    for (const kind of ['ClusterRole', 'ClusterRoleBinding']) await lab.admin.create(find(kind, 'graceguard-lookups'));
    await until('the rights to be in force', async () => (await tryDelete(events)).status === 403);
    t.match(said(await tryDelete(events)), '[kafka-has-topics] Kafka prod/events: It still has 1 topics.');
    t.same(said(await tryDelete(idle)), '', "another namespace's topics do not count");
    t.match(said(await tryCreate(topic.make('prod', 'new'))), /denied the request: \[freeze\]/);
    const { client } = await actAs(lab, 'graceguard', 'graceguard');
    t.equal(
      (await client.call('GET', '/api/v1/namespaces/prod/configmaps/stored')).status,
      403,
      'only that name is granted',
    );
    const web = await lab.admin.create(pod('dev', 'web'));
    await t.rejects(lab.admin.patch(web, { metadata: { labels: { a: 'b' } } }), /\[labels\]/);

    const printed = await graceguard([
      'webhook-config',
      '--service=graceguard/graceguard',
      '-ojson',
      '--policy',
      writePolicy({ customRules }),
    ]);
    const [wanted] = JSON.parse(printed.stdout).items[0].webhooks;
    for (const values of [undefined, { existingPolicyConfigMap: 'ours', webhook: { customRules } }]) {
      const chart = values ? (await render(values, 'graceguard')).find : find;
      const [{ rules, matchConditions }] = chart('ValidatingWebhookConfiguration').webhooks;
      t.same([rules, matchConditions], [wanted.rules, wanted.matchConditions], 'the chart registers the same');
    }

    const audit = await graceguard([
      'audit',
      '-n',
      'prod',
      '--kubeconfig',
      lab.kubeconfig('admin'),
      '--policy',
      server.policyFile,
      '-ojson',
    ]);
    t.match(
      [audit.code, JSON.parse(audit.stdout).findings],
      [1, [{ rule: 'freeze', action: 'deny', kind: 'KafkaTopic', name: 'orders' }]],
    );
  },
);

t.test('a rule that denies everything leaves the cluster running, and can be removed', { skip }, async (t) => {
  await enforce([customRule('nothing', EVERYTHING, 'false', { denyAutomation: true })], { breakGlass: false });
  const as = (user) => lab.admin.as(user, ['system:masters']);
  await until('the rule to be in force', async () => (await tryCreate(configMap('dev', 'a'))).status === 403);
  const lease = { metadata: { name: 'leader' } };
  const event = { metadata: { name: 'e' }, involvedObject: { namespace: 'dev' } };
  const review = { spec: { resourceAttributes: { verb: 'get', resource: 'pods' } } };
  const passes = {
    'a Lease': await lab.admin.call('POST', '/apis/coordination.k8s.io/v1/namespaces/dev/leases', lease),
    'an Event': await lab.admin.call('POST', '/api/v1/namespaces/dev/events', event),
    'an access check': await lab.admin.call('POST', '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews', review),
    'kube-system': await tryCreate(configMap('kube-system', 'coredns')),
    'the garbage collector': await tryDelete(
      configMap('prod', 'stored'),
      as('system:serviceaccount:kube-system:generic-garbage-collector'),
    ),
    'the EndpointSlice controller': await tryCreate(
      configMap('dev', 'a'),
      as('system:serviceaccount:kube-system:endpointslice-controller'),
    ),
    'a kubelet': await tryDelete(pod('dev', 'web'), as('system:node:worker-1')),
    'removing the webhook': await lab.admin.call(
      'DELETE',
      `${API}/validatingwebhookconfigurations/graceguard?dryRun=All`,
    ),
  };
  for (const [name, answer] of Object.entries(passes)) t.ok(answer.status < 300, `${name}: ${said(answer)}`);
  const token = await lab.admin.call('POST', '/api/v1/namespaces/graceguard/serviceaccounts/graceguard/token', {
    spec: {},
  });
  t.match(said(token), '[nothing] TokenRequest graceguard/graceguard', 'a subresource of any kind is judged');
});

t.test('many costly requests at once get warnings, and a cheap rule still denies among them', { skip }, async (t) => {
  await enforce([
    customRule('endless', on('CREATE', 'configmaps'), ENDLESS),
    customRule('cheap', on('CREATE', 'pods'), 'false'),
  ]);
  await until('the rules to be in force', async () =>
    said(await tryCreate(configMap('dev', 'a'))).includes('[endless]'),
  );
  const costly = Array.from({ length: 60 }, (_, n) => tryCreate(configMap('dev', `costly-${n}`)));
  t.equal((await tryCreate(pod('dev', 'cheap'))).status, 403);
  // A call that timed out would pass too, but with no warning.
  for (const answer of await Promise.all(costly))
    t.match([answer.status, said(answer)], [201, /was not checked: .*(over the cost limit|the webhook is busy)/]);
});
