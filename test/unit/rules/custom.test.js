import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { admissionPolicies, omissions } from '#src/admission/export/export.js';
import { judge } from '#src/admission/judge.js';
import { answer } from '#src/admission/response.js';
import { parseReview } from '#src/admission/review.js';
import { A_PERSON, creationOf, removalOf } from '#src/admission/simulated.js';
import { typeOfManifest } from '#src/commands/check/manifest-type.js';
import { State } from '#src/commands/check/state.js';
import { around, cutShort, FORBIDDEN } from '#src/kube/view.js';
import { parsePolicy } from '#src/policy/load.js';
import { PolicyStore } from '#src/policy/store.js';
import { turnsForRequests } from '#src/webhook/turns.js';
import { graceguard, MAIN, ROOT, writePolicy } from '#test/support/cli.js';
import { customRule, ENDLESS, EVERYTHING, KAFKA_HAS_TOPICS, on } from '#test/support/custom-rules.js';
import { fileOf, POLICY_HEAD } from '#test/support/files.js';
import { claim, merged, pod } from '#test/support/objects.js';
import { run, scratch } from '#test/support/process.js';
import { recorded } from '#test/support/reviews.js';
import { until } from '#test/support/wait.js';

const NOW = Date.parse('2027-12-24T18:00:00Z');
const object =
  (apiVersion, kind) =>
  (namespace, name, more = {}) =>
    merged({ apiVersion, kind, metadata: { namespace, name } }, more);
const [configMap, kafka, topic] = [
  object('v1', 'ConfigMap'),
  ...['Kafka', 'KafkaTopic'].map((kind) => object('kafka.strimzi.io/v1', kind)),
];
const namespace = (name, labels) => object('v1', 'Namespace')(undefined, name, { metadata: { uid: name, labels } });
const MAPS = on('*', 'configmaps');

function policyOf(file) {
  const text = JSON.stringify({ apiVersion: 'graceguard.dev/v1', kind: 'Policy', mode: 'enforce', ...file });
  return parsePolicy([{ file: 'p.json', text }], 'p.json');
}

/** The findings of the custom rules. `failing` says how the lookups of a kind fail. */
async function findingsOf(rules, given) {
  const { create, remove, review, user = A_PERSON, cluster = [], failing = {}, file, asked = [], ...context } = given;
  const policy = await policyOf({ customRules: [rules].flat(), ...file });
  const state = new State(policy);
  for (const each of cluster) state.add(each);
  const view = around(state.view(NOW, { complete: true }), async (question, ask) => {
    const kind = question.type.kind ?? question.type;
    asked.push(kind);
    return failing[kind] ?? ask();
  });
  const subject = create ?? remove;
  const request = review
    ? parseReview(review)
    : (create ? creationOf : removalOf)(typeOfManifest(subject, policy), subject, user);
  const judgement = await judge(request, { policy, view, onRuleError: (_, error) => t.error(error), ...context });
  const findings = judgement.findings.filter(({ rule }) => policy.customRules.some(({ id }) => id === rule));
  return Object.assign(findings, { response: answer(request, judgement).response });
}

const actionOf = async (...args) =>
  (await findingsOf(...args)).map(({ action, loweredBy }) => [action, ...loweredBy].join(' ')).join();
const as = (username) => ({ username, groups: [] });
const asPerson = (name, more) => recorded(name, { userInfo: { username: 'alice' }, ...more });

t.test('matchConstraints mean what they do in a ValidatingAdmissionPolicy', async (t) => {
  const [map, eviction] = [
    { create: configMap('a', 'm', { metadata: { labels: { x: '1' } } }) },
    { review: asPerson('eviction-drain') },
  ];
  const prod = { namespaceSelector: { matchLabels: { env: 'prod' } } };
  const oldKafka = { create: { ...kafka('a', 'k'), apiVersion: 'kafka.strimzi.io/v1beta2' } };
  const kafkas = on('CREATE', 'kafkas.kafka.strimzi.io', { apiVersions: ['v1'] });
  const cases = [
    ['another operation', on('DELETE', 'configmaps'), {}, map, ''],
    ['another group', on('*', 'configmaps.example.com'), {}, map, ''],
    ['a version that the core group lacks', on('*', 'configmaps', { apiVersions: ['v2'] }), {}, map, ''],
    ['an equivalent version', kafkas, {}, oldKafka, 'deny'],
    ['that, under Exact', kafkas, { matchPolicy: 'Exact' }, oldKafka, ''],
    [
      'an irregular plural',
      on('*', 'redis.example.com'),
      {},
      { create: object('example.com/v1', 'Redis')('a', 'r') },
      'deny',
    ],
    ['a name', on('*', 'configmaps', { resourceNames: ['m'] }), {}, map, 'deny'],
    ['another name', on('*', 'configmaps', { resourceNames: ['n'] }), {}, map, ''],
    ['an exclusion', EVERYTHING, { excludeResourceRules: [MAPS] }, map, ''],
    ['another scope', { ...EVERYTHING, scope: 'Cluster' }, {}, map, ''],
    [
      'a Namespace is cluster-scoped',
      { ...EVERYTHING, scope: 'Cluster' },
      {},
      { review: asPerson('namespace-delete') },
      'deny',
    ],
    ['* has no subresource', on('*', '*'), {}, eviction, ''],
    ['nor has pods', on('*', 'pods'), {}, eviction, ''],
    ['*/eviction', on('*', '*/eviction'), {}, eviction, 'deny'],
    ['pods/* has pods', on('*', 'pods/*'), {}, { create: pod('a', 'p') }, 'deny'],
    ['labels', MAPS, { objectSelector: { matchLabels: { x: '1' } } }, map, 'deny'],
    ['other labels', MAPS, { objectSelector: { matchLabels: { x: '2' } } }, map, ''],
    ["the old object's labels", MAPS, { objectSelector: { matchLabels: { x: '1' } } }, { remove: map.create }, 'deny'],
    ["the namespace's labels", MAPS, prod, { ...map, cluster: [namespace('a', { env: 'prod' })] }, 'deny'],
    ['other labels on it', MAPS, prod, { ...map, cluster: [namespace('a', {})] }, ''],
    ['cached labels', MAPS, prod, { ...map, namespaceLabels: { env: 'prod' } }, 'deny'],
    [
      'a delete reads them afresh',
      MAPS,
      prod,
      { remove: map.create, namespaceLabels: {}, cluster: [namespace('a', { env: 'prod' })] },
      'deny',
    ],
    ['unless it cannot', MAPS, prod, { remove: map.create, namespaceLabels: {} }, ''],
    ['labels that cannot be read', MAPS, prod, { ...map, failing: { Namespace: FORBIDDEN } }, 'warn lookup'],
    ["a Namespace's own labels", EVERYTHING, prod, { remove: namespace('a', {}) }, ''],
    [
      'no namespace at all',
      EVERYTHING,
      prod,
      { remove: object('storage.k8s.io/v1', 'StorageClass')(undefined, 's') },
      'deny',
    ],
  ];
  for (const [name, rule, match, given, wanted] of cases)
    t.equal(await actionOf(customRule('r', rule, 'false', { match }), given), wanted, name);
});

t.test('a custom rule is lowered like any other, and spares what the cluster needs', async (t) => {
  const create = configMap('a', 'm');
  const allowed = merged(create, { metadata: { annotations: { 'graceguard.dev/allow': 'r' } } });
  const argo = as('system:serviceaccount:kube-system:argocd-manager');
  const inKubeSystem = { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'kube-system' } } };
  const cases = [
    ['by default it warns', { action: undefined }, { create }, 'warn'],
    ['off', { action: false }, { create }, ''],
    ['the mode', {}, { create, file: { mode: 'audit' } }, 'audit mode'],
    ['rules', {}, { create, file: { rules: { r: { action: 'off' } } } }, ''],
    [
      'an override by kind',
      {},
      { create, file: { overrides: [{ match: { kinds: ['ConfigMap'] }, rules: { r: { action: 'off' } } }] } },
      '',
    ],
    ['break glass', {}, { create: allowed }, 'audit break-glass'],
    ['automation', {}, { create, user: argo }, 'warn automation'],
    ['denyAutomation', { denyAutomation: true }, { create, user: argo }, 'deny'],
    [
      'a controller',
      { denyAutomation: true },
      { create, user: as('system:serviceaccount:kube-system:endpoint-controller') },
      '',
    ],
    ['a node that joins', {}, { create, user: as('system:bootstrap:abc') }, ''],
    ['a Lease', {}, { create: object('coordination.k8s.io/v1', 'Lease')('a', 'l') }, ''],
    ['an Event', {}, { create: object('v1', 'Event')('a', 'e') }, ''],
    ['kube-system', {}, { create: configMap('kube-system', 'm') }, 'warn rule'],
    ['kube-system, where it is named', { match: inKubeSystem }, { create: configMap('kube-system', 'm') }, 'deny'],
  ];
  for (const [name, more, given, wanted] of cases)
    t.equal(await actionOf(customRule('r', EVERYTHING, 'false', more), given), wanted, name);
});

t.test('conditions, variables, messages and errors', async (t) => {
  const named = (...expressions) => expressions.map((expression, n) => ({ name: `v${n}`, expression }));
  const message = (messageExpression) => ({ expression: 'false', message: 'Plain.', messageExpression });
  const cases = [
    ['false', {}, ['deny ConfigMap a/m: failed expression: false']],
    [message("'Computed for ' + request.name"), {}, ['deny ConfigMap a/m: Computed for m']],
    ...['object.nothing', "' '", "'two\\nlines'", 'object.metadata', `'${'a'.repeat(5121)}'`].map((each) => [
      message(each),
      {},
      ['deny ConfigMap a/m: Plain.'],
    ]),
    [
      ['object.nothing', 'object.nor', message()],
      {},
      [
        'warn ConfigMap a/m was not checked: validations[0] failed: no such key: nothing.',
        'deny ConfigMap a/m: Plain.',
      ],
    ],
    [
      'object.metadata.name',
      {},
      ['warn ConfigMap a/m was not checked: validations[0] failed: a condition must be a bool, not string.'],
    ],
    [
      [message(), ENDLESS],
      {},
      [
        'deny ConfigMap a/m: Plain.',
        'warn ConfigMap a/m was not checked: validations[1] failed: it is over the cost limit.',
      ],
    ],
    ['false', { matchConditions: named('object.nothing', 'false') }, []],
    [
      'false',
      { matchConditions: named('true', 'object.nothing') },
      ['warn ConfigMap a/m was not checked: matchConditions[1] failed: no such key: nothing.'],
    ],
    ['false', { matchConditions: named('namespaceObject != null') }, []],
    [
      'variables.v1 == 2 && (variables.v2 || variables.v2 || true)',
      { variables: named('1', 'variables.v0 + 1', 'object.nothing', ENDLESS) },
      [],
    ],
    ["now.getHours('Europe/Paris') == 19 && now < timestamp('2028-01-01T00:00:00Z')", {}, []],
    [
      "request.operation == 'CREATE' && request.kind.version == 'v1' && request.options.kind == 'CreateOptions'",
      {},
      [],
    ],
  ];
  for (const [validations, more, wanted] of cases) {
    const findings = await findingsOf(customRule('r', MAPS, validations, more), { create: configMap('a', 'm') });
    t.same(
      findings.map(({ action, message }) => `${action} ${message}`),
      wanted,
    );
  }
  const invalid = customRule('r', MAPS, { ...message(), reason: 'Invalid' }, { fix: 'Do this.' });
  const { response } = await findingsOf(invalid, { create: configMap('a', 'm') });
  t.match(response.status, { code: 422, reason: 'Invalid', message: /^\[r\] ConfigMap a\/m: Plain. Do this.\n/ });
  const unstopped = customRule('r', MAPS, { expression: 'false', message: 'It is in use' }, { fix: 'Do this.' });
  const ended = await findingsOf(unstopped, { create: configMap('a', 'm') });
  t.match(ended.response.status.message, 'It is in use. Do this.', 'a message ends before its fix begins');
});

t.test('lookups', async (t) => {
  const cluster = [
    topic('a', 'orders', { spec: { cluster: 'k' }, metadata: { labels: { cluster: 'k' } } }),
    topic('a', 'other', { spec: { cluster: 'x' }, metadata: { labels: { cluster: 'x' } } }),
    topic('b', 'far', { spec: { cluster: 'k' } }),
    namespace('a', { env: 'prod' }),
  ];
  const remove = kafka('a', 'k');
  const names = "lookups.it.map(t, t.metadata.name).join(' ')";
  const cases = [
    [{}, `${names} == 'orders other'`],
    [{ namespace: 'b' }, `${names} == 'far'`],
    [{ allNamespaces: true }, `${names} == 'orders other far'`],
    [
      { labelSelector: { matchExpressions: [{ key: 'cluster', operator: 'NotIn', values: ['k'] }] } },
      `${names} == 'other'`,
    ],
    [{ labelsExpression: "{'cluster': oldObject.metadata.name}" }, `${names} == 'orders'`],
    [{ name: 'orders' }, "has(lookups.it) && lookups.it.spec.cluster == 'k'"],
    [{ name: 'far' }, "lookups.it == null && !has(lookups.it) && lookups.?it.spec.orValue('none') == 'none'"],
    [{ nameExpression: "'oth' + 'er'" }, "lookups.it.spec.cluster == 'x'"],
    [{ nameExpression: "''" }, 'lookups.it == null'],
    [{ apiVersion: 'v1', kind: 'Namespace' }, `${names} == namespaceObject.metadata.name`],
  ];
  const ruleWith = (lookup, validations) =>
    customRule('r', EVERYTHING, validations, {
      lookups: { it: { apiVersion: 'kafka.strimzi.io/v1', kind: 'KafkaTopic', ...lookup } },
    });
  for (const [lookup, expression] of cases)
    t.same([...(await findingsOf(ruleWith(lookup, expression), { remove, cluster }))], [], expression);
  t.equal(
    await actionOf(ruleWith({}, 'size(lookups.it) == 1'), { remove: namespace('b'), cluster }),
    '',
    'a Namespace is in itself',
  );
  t.equal(
    await actionOf(ruleWith({ name: 'n' }, 'has(lookups.it)'), { remove: object('v1', 'Node')(undefined, 'n') }),
    'warn lookup',
  );
  t.equal(
    await actionOf(ruleWith({ labelsExpression: 'oldObject' }, 'size(lookups.it) == 0'), { remove }),
    'warn error',
  );
  t.match(await findingsOf(KAFKA_HAS_TOPICS, { remove, cluster }), [
    { action: 'deny', message: 'Kafka a/k: It still has 1 topics.' },
  ]);

  for (const failure of [FORBIDDEN, { ...cutShort('out of time'), partial: [] }])
    for (const expression of ['size(lookups.it) == 0', 'size(lookups.it) > 0'])
      t.match(await findingsOf(ruleWith({}, expression), { remove, failing: { KafkaTopic: failure } }), [
        { action: 'warn', errored: true, message: `could not read lookups.it (${failure.reason})` },
      ]);
  const failing = { KafkaTopic: FORBIDDEN };
  t.equal(
    await actionOf(ruleWith({}, 'size(lookups.it) == 0 && false'), { remove, failing }),
    'deny',
    'the result does not depend on it',
  );
  const asked = [];
  await findingsOf(ruleWith({}, 'true || size(lookups.it) == 0'), { remove, asked });
  t.notOk(asked.includes('KafkaTopic'), 'one that is not needed is not made');
});

t.test('impact', async (t) => {
  const bound = { metadata: { uid: 'c' }, spec: { volumeName: 'pv-1' }, status: { phase: 'Bound' } };
  const spec = {
    persistentVolumeReclaimPolicy: 'Delete',
    claimRef: { namespace: 'a', name: 'data', uid: 'c' },
    csi: { driver: 'd', volumeHandle: 'h' },
  };
  const cluster = [
    claim('a', 'data', bound),
    object('v1', 'PersistentVolume')(undefined, 'pv-1', { spec }),
    namespace('a'),
    namespace('b'),
  ];
  const rule = customRule('r', on('*', 'namespaces'), {
    expression: 'size(impact.disks) == 0',
    messageExpression:
      "impact.disks.map(d, d.claim.name + ' on ' + d.persistentVolume).join() + ' in ' + impact.objects[0].kind",
  });
  t.match(await findingsOf(rule, { remove: namespace('a'), cluster }), [
    { action: 'deny', message: 'data on pv-1 in Namespace' },
  ]);
  t.equal(await actionOf(rule, { remove: namespace('b'), cluster }), '');
  t.equal(await actionOf(rule, { create: namespace('a'), cluster }), '', 'only a delete has one');
  for (const kind of ['PersistentVolumeClaim', 'PersistentVolume'])
    t.equal(
      await actionOf(rule, { remove: namespace('a'), cluster, failing: { [kind]: FORBIDDEN } }),
      'warn lookup',
      kind,
    );
  const strict = customRule('r', on('*', 'namespaces'), 'size(impact.gaps) == 0');
  t.equal(
    await actionOf(strict, { remove: namespace('a'), cluster, failing: { PersistentVolumeClaim: FORBIDDEN } }),
    'warn lookup',
  );
});

t.test('in the webhook a costly rule waits for its turn, for a while', async (t) => {
  const create = configMap('a', 'm');
  const costly = customRule('costly', MAPS, 'lists.range(20000).exists(n, n < 0)');
  t.equal(await actionOf(costly, { create, turns: turnsForRequests()() }), 'deny');
  let time = 0;
  const slow = turnsForRequests({ monotonic: () => (time += 2000), sleep: async () => undefined });
  t.match(await findingsOf([costly, customRule('cheap', MAPS, 'false')], { create, turns: slow() }), [
    { rule: 'costly', action: 'warn', message: 'the webhook is busy' },
    { rule: 'cheap', action: 'deny' },
  ]);
  const [turns, order] = [turnsForRequests(), []];
  await Promise.all(['flood', 'flood', 'flood', 'other'].map((id) => turns().wait(id, () => order.push(id))));
  t.same(order, ['flood', 'other', 'flood', 'flood'], 'a flood for one rule does not hold up another');
});

t.test('a bad rule is refused with its file, line and cause', async (t) => {
  const GOOD = `customRules:
  - id: r
    matchConstraints:
      resourceRules:
        - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
    validations:
      - expression: "true"
`;
  const expression = (text) => GOOD.replace('"true"', JSON.stringify(text));
  const lookup = (keys) => `${GOOD}    lookups:\n      it: {apiVersion: v1, ${keys}}\n`;
  const cases = [
    [expression('1 + '), ':9: customRules[0].validations[0].expression: Unexpected token: EOF (at the end)'],
    [
      expression('true && oldObjet.spec'),
      'unknown variable oldObjet.spec; did you mean "oldObject"? (at "oldObjet.spec")',
    ],
    [expression("request.userinfo.username == ''"), 'unknown field userinfo; did you mean "userInfo"?'],
    [expression('size(impact.disk) == 0'), 'did you mean "disks"?'],
    [expression("request.name.startWith('a')"), 'unknown function .startWith; did you mean ".startsWith"?'],
    [expression('request.name'), 'must give bool, not string'],
    [expression('size(lookups.topics) == 0'), 'unknown variable lookups.topics'],
    [expression("authorizer.path('/').check('get').allowed()"), 'authorizer is not supported'],
    [expression('params.max > 1'), 'params.max is not supported'],
    [expression(`${'!'.repeat(50_000)}true`), ':9: customRules[0].validations[0].expression: '],
    [
      `${GOOD}        messageExpression: "1"\n`,
      ':10: customRules[0].validations[0].messageExpression: must give string, not int',
    ],
    [
      `${GOOD}    variables: [{name: a, expression: variables.a}]\n`,
      ':10: customRules[0].variables[0].expression: unknown variable variables.a',
    ],
    [
      `${GOOD}    variables: [{name: a, expression: "1"}, {name: a, expression: "1"}]\n`,
      'variables[1].name: a is repeated',
    ],
    [
      `${GOOD}    matchConditions: [{name: a, expression: variables.a}]\n`,
      'variables.a cannot be used in lookups or matchConditions',
    ],
    [
      `${GOOD}    paramKind: {kind: ConfigMap}\n`,
      ':10: customRules[0].paramKind: not supported; put the values in variables',
    ],
    [`${GOOD}rules: {rr: {action: deny}}\n`, ':10: rules.rr: unknown key "rr"'],
    [`${GOOD}overrides: [{match: {kinds: [Widget]}}]\n`, 'must be a kind that graceguard checks'],
    [GOOD.replace('id: r', 'id: volume-in-use'), ':4: customRules[0].id: volume-in-use is a built-in rule'],
    [`${GOOD}---\n${POLICY_HEAD}${GOOD}`, ':14: customRules[0].id: r is repeated'],
    [
      GOOD.replace('[pods]', '[Pod]'),
      ':7: customRules[0].matchConstraints.resourceRules[0].resources[0]: must be a plural in lower case',
    ],
    [GOOD.replace('[pods]', '["*", pods]'), 'pods is already covered by *'],
    [GOOD.replace('[DELETE]', '["*", DELETE]'), 'operations: must have nothing beside *'],
    [GOOD.replace('[""]', '[v1]'), 'v1 is not an API group; the core group is ""'],
    [GOOD.replace('[""]', '[coordination.k8s.io]'), 'custom rules never judge coordination.k8s.io'],
    [lookup('kind: Secret'), ':11: customRules[0].lookups.it.kind: a lookup may not read Secrets'],
    [lookup('kind: Pod, name: a, allNamespaces: true'), 'allNamespaces: cannot be used with name'],
    [lookup('kind: Node, namespace: a'), 'Node is not namespaced'],
    [
      lookup('kind: Pod').replace('it:', 'my-pods:'),
      ':11: customRules[0].lookups.my-pods: must be a name of letters, digits and _',
    ],
  ];
  const load = (text) => parsePolicy([{ file: 'p.yaml', text: POLICY_HEAD + text }], 'p.yaml');
  for (const [text, wanted] of cases) {
    const message = await load(text).then(
      () => 'accepted',
      (error) => error.message,
    );
    t.ok(message.startsWith('p.yaml:') && message.includes(wanted), `${wanted} <- ${message}`);
  }
  t.match((await load(`${GOOD}    failurePolicy: Fail\n`)).warnings, ['failurePolicy: Fail does nothing in r.']);
});

t.test('a bad rule stops start-up, and on a reload the old policy stays', async (t) => {
  const withRule = (expression) => ({ customRules: [customRule('r', MAPS, expression)] });
  const log = { info: () => undefined, error: () => undefined };
  await t.rejects(PolicyStore.open({ policy: writePolicy(withRule('1 +')) }, log), /policy\.yaml:1: customRules\[0\]/);
  const policy = writePolicy(withRule('true'));
  const store = await PolicyStore.open({ policy }, log);
  const before = store.current;
  writePolicy(withRule('nothing'), policy);
  t.match(await until('the rejection', () => store.rejection), 'unknown variable nothing');
  t.equal(store.current, before);
});

t.test('the export leaves out a rule that uses our variables, and says so', async (t) => {
  const policy = await policyOf({
    customRules: [
      KAFKA_HAS_TOPICS,
      customRule('plain', MAPS, "'now' != ''"),
      customRule('clock', MAPS, 'now > timestamp(0)'),
    ],
  });
  const request = { policy, now: NOW, skipNamespaces: [] };
  const names = admissionPolicies(request).map(({ metadata }) => metadata.name);
  t.same(
    [...new Set(names.filter((name) => /plain|clock|kafka/.test(name)))],
    ['graceguard-plain-deny', 'graceguard-plain-warn'],
  );
  t.match(
    omissions(request, true).join('\n'),
    /rule kafka-has-topics, which uses lookups\.\n.*rule clock, which uses now\./,
  );
});

t.test('check judges any kind, with whole objects from the state, and does not guess', async (t) => {
  const inProd = customRule('in-prod', on('DELETE', 'configmaps'), "oldObject.data.keep != 'yes'", {
    match: { namespaceSelector: { matchLabels: { env: 'prod' } } },
  });
  const policy = writePolicy({ mode: 'enforce', customRules: [KAFKA_HAS_TOPICS, inProd] });
  const json = (value) => fileOf(JSON.stringify(value), 'input.json');
  const check = (manifest, ...state) =>
    graceguard([
      'check',
      '--delete',
      json(manifest),
      '--policy',
      policy,
      ...state.flatMap((each) => ['--state', json(each)]),
    ]);
  const [orders, kept] = [
    topic('a', 'orders', { spec: { cluster: 'k' } }),
    configMap('a', 'm', { data: { keep: 'yes' } }),
  ];
  const [withTopics, none, dump, stored, noLabels] = await Promise.all([
    check(kafka('a', 'k'), orders),
    check(kafka('a', 'k'), { apiVersion: 'kafka.strimzi.io/v1', kind: 'KafkaTopicList', items: [] }),
    check(kafka('a', 'k'), {
      apiVersion: 'v1',
      kind: 'List',
      graceguard: { version: 2 },
      items: [topic('a', 'orders')],
    }),
    check(configMap('a', 'm'), kept, namespace('a', { env: 'prod' })),
    check(kept),
  ]);
  t.match(withTopics, { code: 1, stdout: 'input.json:1: deny [kafka-has-topics] Kafka a/k: It still has 1 topics.\n' });
  t.match(none, { code: 0, stdout: 'no findings' });
  t.match(dump, { code: 2, stderr: 'kubectl get --raw /apis/kafka.strimzi.io/v1/kafkatopics' });
  t.match(stored, { code: 1, stdout: '[in-prod]' });
  t.match(noLabels, { code: 2, stderr: 'the labels of namespace a are unknown' });
});

t.test('CEL is loaded only for a policy that has a custom rule', async (t) => {
  async function loadsCel(policy) {
    const folder = scratch();
    const { code } = await run(process.execPath, [MAIN, 'check', '--policy', policy], {
      env: { NODE_V8_COVERAGE: folder },
    });
    t.equal(code, 0);
    const [coverage] = readdirSync(folder).filter((name) => name.startsWith('coverage-'));
    const files = JSON.parse(readFileSync(join(folder, coverage), 'utf8')).result.filter(({ url }) =>
      url.startsWith('file:'),
    );
    return files.some(({ url }) => /maxListElements|RE2JSSyntaxException/.test(readFileSync(new URL(url), 'utf8')));
  }
  t.equal(await loadsCel(writePolicy({ customRules: [KAFKA_HAS_TOPICS] })), true);
  t.equal(await loadsCel(join(ROOT, 'policies/recommended.yaml')), false);
});

t.test('what one request matched says nothing of the next, which has another version, scope or name', async (t) => {
  const only = (id, more) => customRule(id, { ...EVERYTHING, ...more }, 'true', { match: { matchPolicy: 'Exact' } });
  const policy = await policyOf({
    customRules: [
      only('v1', { apiVersions: ['v1'] }),
      only('cluster', { scope: 'Cluster' }),
      only('k', { resourceNames: ['k'] }),
    ],
  });
  const first = creationOf(typeOfManifest(kafka('a', 'k'), policy), kafka('a', 'k'), A_PERSON);
  const matched = [{}, { version: 'v2' }, { namespace: undefined }, { name: 'other' }].map((change) =>
    policy.rulesFor({ ...first, ...change }).flatMap(({ id, custom }) => (custom ? id : [])),
  );
  t.same(matched, [['v1', 'k'], ['k'], ['v1', 'cluster', 'k'], ['v1']]);
});
