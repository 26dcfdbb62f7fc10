// The ways in which `check` could pass a CI gate that the cluster would fail.
import fc from 'fast-check';
import t from 'tap';
import { stringify } from 'yaml';
import { labelCombinations } from '#src/commands/check/possible-labels.js';
import { selects } from '#src/kube/selector.js';
import { graceguard, writePolicy } from '#test/support/cli.js';
import { fileOf, folderOf, holds } from '#test/support/files.js';
import { claim, ownedBy, pod, usingClaim, workload } from '#test/support/objects.js';

const GRACE = 'grace-period-limits';
const yaml = (...objects) => objects.map((object) => stringify(object)).join('---\n');
const web = (seconds, spec) =>
  workload('Deployment', { namespace: 'shop', name: 'web', spec: { terminationGracePeriodSeconds: seconds, ...spec } });
const shop = (labels) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels } });
const where = (labels, layer) => ({ match: { namespaceSelector: { matchLabels: labels } }, ...layer });
const [SLOW, FINE] = [web(604800), web(30)];
const DEV_ONLY_WARNS = { mode: 'enforce', overrides: [where({ env: 'dev' }, { mode: 'warn' })] };

function check(objects, policy, ...args) {
  const files = Array.isArray(objects) ? fileOf(yaml(...objects)) : folderOf(objects);
  return graceguard(['check', files, '--policy', writePolicy(policy), ...args]);
}

t.test('an override on unknown namespace labels exits 2, exactly where it changes the result', async (t) => {
  const enforcing = (...overrides) => ({ mode: 'enforce', overrides });
  const limit = (maxSeconds) => ({ rules: { [GRACE]: { maxSeconds } } });
  const teams = Array.from({ length: 200 }, (_, index) => where({ team: `t${index}` }, { mode: 'warn' }));
  const keys = Array.from({ length: 20 }, (_, index) => where({ [`k${index}`]: 'v' }, limit(100 + index)));
  const raised = { rules: { [GRACE]: { action: 'deny' } } };
  const onlyTogether = {
    rules: { [GRACE]: { action: 'warn' } },
    overrides: [
      where({ a: '1' }, { mode: 'enforce' }),
      where({ b: '1' }, raised),
      where({ c: '1' }, { mode: 'audit' }),
    ],
  };
  // biome-ignore format: a table reads best with one row to a line
  const cases = [
    ['it may excuse a denial', [SLOW], DEV_ONLY_WARNS, 2],
    ['nothing is wrong either way', [FINE], DEV_ONLY_WARNS, 0],
    ['the Namespace shows that it applies', [SLOW, shop({ env: 'dev' })], DEV_ONLY_WARNS, 0],
    ['the Namespace shows that it does not', [SLOW, shop()], DEV_ONLY_WARNS, 1],
    ['it is denied either way', [SLOW], enforcing(where({ env: 'dev' }, limit(100000))), 1],
    ['it is about the watchdog', [SLOW], enforcing(where({ env: 'dev' }, { watchdog: { stuckAfter: '9m' } })), 1],
    ['it may turn on enforce', [SLOW], { overrides: [where({ env: 'prod' }, { mode: 'enforce' })] }, 2],
    ['it may lower a limit', [web(600)], enforcing(where({ env: 'prod' }, limit(60))), 2],
    ['two deny only together', [SLOW], onlyTogether, 2],
    ['one for each of 200 teams', [FINE], enforcing(...teams), 0],
    ['too many combinations to try', [FINE], enforcing(...keys), 2],
    ['another object is denied for certain', [SLOW, pod('bank', 'p', SLOW.spec.template), { ...shop(), metadata: { name: 'bank' } }], DEV_ONLY_WARNS, 1],
  ];
  for (const [name, objects, policy, code] of cases) t.equal((await check(objects, policy)).code, code, name);
});

t.test('what is undecided says what to pass, in every format, and passing it decides', async (t) => {
  const advice = /Deployment shop\/web.*namespace shop.*--state.*kubectl get namespaces -o json/;
  for (const format of ['text', 'github'])
    t.match(await check([SLOW], DEV_ONLY_WARNS, '-o', format), { code: 2, stdout: 'Not decided: 1', stderr: advice });
  t.match(JSON.parse((await check([SLOW], DEV_ONLY_WARNS, '-o', 'json')).stdout), { errors: [advice] });
  t.match(JSON.parse((await check([SLOW], DEV_ONLY_WARNS, '-o', 'sarif')).stdout).runs[0].invocations, [
    { executionSuccessful: false, toolExecutionNotifications: [{ message: { text: advice } }] },
  ]);
  const withState = async (...objects) =>
    (await check([SLOW], DEV_ONLY_WARNS, '--state', fileOf(yaml(...objects)))).code;
  t.same([await withState(shop()), await withState(shop({ env: 'dev' })), await withState(FINE)], [1, 0, 2]);
});

t.test("one environment's Namespace does not excuse another's manifests", async (t) => {
  const [dev, prod] = [yaml(shop({ env: 'dev' })), yaml(shop({ env: 'prod' }))];
  const beside = { 'prod/all.yaml': `${prod}---\n${yaml(SLOW)}`, 'test/ns.yaml': dev };
  t.equal((await check(beside, DEV_ONLY_WARNS)).code, 1);
  t.equal(
    (await check({ 'base/web.yaml': yaml(SLOW), 'prod/ns.yaml': prod, 'test/ns.yaml': dev }, DEV_ONLY_WARNS)).code,
    2,
  );
});

t.test('a denial that needs a lookup exits 2, unless the lookup cannot change the result', async (t) => {
  const hasty = pod('shop', 'db', { spec: { terminationGracePeriodSeconds: 0, ...usingClaim('data') } });
  const member = pod('shop', 'db-0', { metadata: ownedBy('StatefulSet', 'db'), spec: { nodeName: 'w1' } });
  const shared = claim('shop', 'data', { spec: { accessModes: ['ReadWriteMany'] } });
  const enforce = { mode: 'enforce' };
  const denying = (id) => ({ mode: 'enforce', rules: { [id]: { action: 'deny' } } });
  const pinned = web(30, { nodeName: 'w1', nodeSelector: { disk: 'ssd' } });
  const otherPods = fileOf(yaml(pod('shop', 'other')));
  // biome-ignore format: a table reads best with one row to a line
  const cases = [
    ['no grace, and an unknown PVC', [hasty], enforce, [], 2],
    ['the same with a shared PVC', [hasty, shared], enforce, [], 0],
    ['the same in warn mode', [hasty], {}, [], 0],
    ['a force delete', [member], enforce, ['--delete', '--force'], 2],
    ['the same by automation', [member], enforce, ['--delete', '--force', '--as=system:serviceaccount:ci:ci'], 0],
    ['a rule that was raised to deny, on a delete', [shared], denying('volume-in-use'), ['--delete'], 2],
    ['the same with the pods in a state', [shared], denying('volume-in-use'), ['--delete', '--state', otherPods], 0],
    ['the same rule as a warning', [shared], enforce, ['--delete'], 0],
    ['the same, with warnings as errors', [shared], enforce, ['--delete', '--warnings-as-errors'], 2],
    ['a raised rule that needs a named Node', [pinned], denying('node-selector-mismatch'), [], 2],
    ['a clean manifest, with warnings as errors', [pinned], enforce, ['--warnings-as-errors'], 0],
  ];
  for (const [name, objects, policy, args, code] of cases) {
    const result = await check(objects, policy, ...args);
    t.match(result, { code, stderr: code === 2 ? /cannot decide.*--state/ : /^$/ }, name);
  }
});

t.test('--warnings-as-errors fails on every warning that is printed', async (t) => {
  const expired = { overrides: [{ match: { users: ['bob'] }, expires: '2020-01-01', mode: 'audit' }] };
  const misspelt = { workloads: [{ group: 'x.io', kind: 'Worker', resource: 'workers', podTemplate: 'spec.tmpl' }] };
  const worker = { apiVersion: 'x.io/v1', kind: 'Worker', metadata: { name: 'w' }, spec: { template: {} } };
  const cases = [
    ['an expired override', [FINE], expired],
    ['a podTemplate path that nothing has', [worker], misspelt],
    ['an object with no kind', [FINE, { metadata: SLOW.metadata, spec: SLOW.spec }], {}],
    ['a packed manifest', { 'a.yaml': yaml(FINE), 'b.yaml.gz': '' }, {}],
    ['a chart template', { 'a.yaml': yaml(FINE), 'charts/db/templates/a.yaml': 'a: {{ .Values.a }}\n' }, {}],
  ];
  for (const [name, objects, policy] of cases) {
    const results = await Promise.all([check(objects, policy), check(objects, policy, '--warnings-as-errors')]);
    t.match(results, [{ code: 0, stderr: /\w/ }, { code: 1 }], name);
  }
  const alone = await graceguard(['check', '--policy', writePolicy(expired), '--warnings-as-errors', '-o', 'json']);
  t.match([alone.code, JSON.parse(alone.stdout)], [1, { warnings: ['2020-01-01'] }], 'with no files');
});

t.test('an old state does not revive an override that has expired since', async (t) => {
  const policy = { mode: 'enforce', overrides: [{ match: {}, expires: '2020-06-01', mode: 'audit' }] };
  const lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', spec: { renewTime: '2020-01-01T00:00:00Z' } };
  const metadata = { namespace: 'kube-node-lease', name: 'w1', creationTimestamp: '2020-01-01T00:00:00Z' };
  const state = ['--state', fileOf(yaml({ ...lease, metadata }))];
  t.match(await check([SLOW], policy, ...state), { code: 1, stderr: 'expired' });
  t.equal((await check([SLOW], policy, ...state, '--now', '2020-01-01T00:00:00Z')).code, 0, 'unless --now says so');
});

t.test('a render that produced nothing is not a pass', async (t) => {
  const code = async (path) => (await graceguard(['check', path])).code;
  t.equal(await code(fileOf('')), 2);
  t.equal(await code(fileOf('---\n# Source: chart/templates/a.yaml\n')), 2);
  t.equal(await code(folderOf({ 'values.yaml': 'a: 1\n' })), 2);
  t.equal(await code(fileOf('a: 1\n')), 0, 'a pre-commit hook may name a values file');
  t.equal(await code(fileOf('{"apiVersion": "v1", "kind": "List", "items": []}')), 0, 'an empty List is an answer');
});

t.test('the labels that are tried stand for every namespace', async (t) => {
  const [key, value] = [fc.constantFrom('a', 'b', 'c'), fc.constantFrom('1', '2', '3')];
  const requirement = fc.oneof(
    fc.record({ key, operator: fc.constantFrom('In', 'NotIn'), values: fc.array(value, { minLength: 1 }) }),
    fc.record({ key, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
  );
  const selector = fc.record({
    matchLabels: fc.dictionary(key, value, { maxKeys: 1 }),
    matchExpressions: fc.array(requirement, { maxLength: 2 }),
  });
  const labels = fc.dictionary(key, fc.constantFrom('1', '2', '3', '4'));
  await holds(
    t,
    'some combination is selected exactly as the real labels are',
    fc.property(fc.array(selector, { maxLength: 4 }), labels, (selectors, real) =>
      labelCombinations(selectors, 'shop').some((tried) =>
        selectors.every((each) => selects(each, tried) === selects(each, real)),
      ),
    ),
    500,
  );
});

t.test('--delete runs deletion-protection, and mass-deletion', async (t) => {
  const labels = { 'graceguard.dev/protect': 'true' };
  const state = (metadata) => ['--state', fileOf(yaml(claim('shop', 'data', { metadata })))];
  const enforce = { mode: 'enforce' };
  const claims = { ...enforce, protect: [{ match: { kinds: ['PersistentVolumeClaim'] } }] };
  const two = [shop(), { ...shop(), metadata: { name: 'other' } }];
  // biome-ignore format: a table reads best with one row to a line
  const cases = [
    ['a labelled Namespace', [shop(labels)], enforce, [], { code: 1, stdout: /deny \[deletion-protection\] Namespace shop is protected/ }],
    ['one that has a labelled PVC', [shop()], enforce, state({ labels }), { code: 1, stdout: /1 protected object \(PVC shop\/data\)/ }],
    ['one whose PVCs are in protect, with no state', [shop()], claims, [], { code: 2, stderr: /cannot decide.*--state/ }],
    ['more than the limit', two, { ...enforce, rules: { 'mass-deletion': { action: 'deny', max: 1 } } }, state({}), { code: 1, stdout: /deny \[mass-deletion\] Deleting Namespace other / }],
  ];
  for (const [name, objects, policy, args, result] of cases)
    t.match(await check(objects, policy, '--delete', ...args), result, name);
});
