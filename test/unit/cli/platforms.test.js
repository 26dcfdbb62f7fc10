// `check` and `admission-policy` on what a real platform keeps in git.
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import t from 'tap';
import { stringify } from 'yaml';
import { OPERATORS } from '#src/kube/pods/operators.js';
import { gracePathOf } from '#src/kube/pods/workload-table.js';
import { fixture } from '#test/support/cases.js';
import { graceguard, MAIN, ROOT, writePolicy } from '#test/support/cli.js';
import { fileOf, folderOf, POLICY_HEAD } from '#test/support/files.js';
import { claim, merged, ownedBy, usingClaim, workload } from '#test/support/objects.js';
import { run, scratch } from '#test/support/process.js';
import { TABLES } from '#test/unit/rules/engine.js';
import { deleting, LIVE, NOW, running } from '#test/unit/rules/world.js';

const WEEK = 604800;
const yaml = (...objects) => objects.map((object) => stringify(object)).join('---\n');
const nested = (path, value) => path.split('.').reduceRight((inner, key) => ({ [key]: inner }), value);
const custom = ({ group, kind }, more = {}) => ({
  apiVersion: `${group}/v1`,
  kind,
  metadata: { name: 'app' },
  ...more,
});
const review = (request) => ({
  apiVersion: 'admission.k8s.io/v1',
  kind: 'AdmissionReview',
  request: { uid: '1', userInfo: { username: 'alice' }, ...request },
});
const stateOf = (items) => [
  '--state',
  fileOf(JSON.stringify({ apiVersion: 'v1', kind: 'List', items })),
  '--now',
  new Date(NOW).toISOString(),
];
const budget = (spec) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name: 'app' },
  spec: { selector: { matchLabels: { app: 'app' } }, ...spec },
});

async function verdicts(files, ...args) {
  const { stdout } = await graceguard([
    'check',
    folderOf(Array.isArray(files) ? { 'all.yaml': yaml(...files) } : files),
    '-o',
    'json',
    ...args,
  ]);
  const { findings, errors } = JSON.parse(stdout);
  return [...errors, ...findings.map(({ action, rule }) => `${action} ${rule}`)];
}
const enforcing = (workloads) => ['--policy', writePolicy({ mode: 'enforce', workloads })];

t.test("an operator's grace is warned of, and denied once the policy lists its kind", async (t) => {
  const rows = OPERATORS.filter(gracePathOf);
  const slow = rows.map((row) => custom(row, nested(gracePathOf(row), WEEK)));
  const all = (action) => rows.map(() => `${action} grace-period-limits`);
  t.same(await verdicts(slow, ...enforcing()), all('warn'));
  t.same(
    await verdicts(slow, ...enforcing(rows.map(({ group, kind, resource }) => ({ group, kind, resource })))),
    all('deny'),
  );
  const odd = rows.flatMap((row) => [
    custom(row),
    custom(row, { spec: 'text' }),
    custom(row, nested(gracePathOf(row), 'long')),
  ]);
  t.same(await verdicts(odd, ...enforcing()), [], 'an object that lacks the field is passed over');
});

t.test("a pod is as exclusive as its owner's kind, unless it holds a claim", async (t) => {
  const worker = { group: 'example.com', kind: 'Worker', resource: 'workers' };
  const cloneSet = ownedBy('CloneSet', 'app', 'apps.kruise.io/v1alpha1');
  // biome-ignore format: a table reads best with one row to a line
  const cases = [
    ['a built-in kind that may overlap', { metadata: cloneSet }, [], false],
    ['the same with a claim', { metadata: cloneSet, spec: usingClaim('data') }, [], true],
    ['the same, which the policy calls exclusive', { metadata: cloneSet }, [{ group: 'apps.kruise.io', kind: 'CloneSet', resource: 'clonesets', exclusive: true }], true],
    ["another group's kind of that name", { metadata: ownedBy('CloneSet', 'app', 'example.com/v1') }, [], true],
    ['a listed kind that does not say', { metadata: ownedBy('Worker', 'app', 'example.com/v1') }, [worker], true],
    ['one that says that it may overlap', { metadata: ownedBy('Worker', 'app', 'example.com/v1') }, [{ ...worker, exclusive: false }], false],
  ];
  for (const [name, more, workloads, exclusive] of cases) {
    const forced = review(deleting(running('app-1', more), { gracePeriodSeconds: 0 }));
    t.same(
      await verdicts([forced], ...enforcing(workloads), ...stateOf([...LIVE, claim('shop', 'data')])),
      exclusive ? ['deny unsafe-force-delete'] : [],
      name,
    );
  }
});

t.test('a mistake in workloads names its file and line', async (t) => {
  const entry = (more = '') => `  - group: example.com\n    kind: Worker\n    resource: workers\n${more}`;
  const problem = async (files) => (await graceguard(['check', '--policy', '.'], { cwd: folderOf(files) })).stderr;
  const policy = (...entries) => `${POLICY_HEAD}workloads:\n${entries.join('')}`;
  t.match(
    await problem({ 'a.yaml': policy(entry('    podTemplate: spec..template\n')) }),
    /a\.yaml:7: workloads\[0\]\.podTemplate: must be a dotted path/,
  );
  t.match(
    await problem({ 'a.yaml': policy(entry('    podTemplate: spec.template.spec\n')) }),
    /a\.yaml:7: .*did you mean "spec.template"/,
  );
  t.match(
    await problem({ 'a.yaml': policy(entry(), entry()) }),
    /a\.yaml:7: workloads\[1\]: Worker.example.com is repeated/,
  );
  t.match(
    await problem({ 'a.yaml': policy(entry()), 'b.yaml': policy(entry()) }),
    /b\.yaml:4: .*repeated: it is already in an earlier file/,
  );
});

t.test('a budget is weighed against the workloads and autoscalers beside it', async (t) => {
  const [one, shut] = [workload('Deployment', { name: 'app' }), ['warn budget-blocks-drain']];
  const keda = (minReplicaCount) =>
    custom({ group: 'keda.sh', kind: 'ScaledObject' }, { spec: { minReplicaCount, scaleTargetRef: { name: 'app' } } });
  const rollout = (replicas) => custom({ group: 'argoproj.io', kind: 'Rollout' }, { spec: { ...one.spec, replicas } });
  const tight = budget({ minAvailable: 1 });
  t.same(await verdicts([tight, one]), shut);
  t.same(await verdicts([tight, one, keda(2)]), []);
  t.same(await verdicts([tight, one, keda(0)]), shut);
  t.same(await verdicts([tight, rollout(1)]), shut);
  t.same(await verdicts([tight, one, rollout(3)]), []);
  t.same(await verdicts([tight, merged(one, { metadata: { namespace: 'other' } })]), []);
  const base = { 'base/app.yaml': yaml(tight, one) };
  const patch = (spec) => yaml({ ...one, spec });
  const three = merged(one, { spec: { replicas: 3 } });
  const named = (name) => merged(budget({ maxUnavailable: 1 }), { metadata: { name } });
  // biome-ignore format: a table reads best with one row to a line
  const folders = [
    ['an overlay raises the count', { ...base, 'prod/kustomization.yaml': 'replicas: [{name: app, count: 3}]\n' }, []],
    ['a kustomization deletes the budget', { ...base, 'base/kustomization.yaml': stringify({ patches: [{ patch: yaml({ ...tight, $patch: 'delete' }) }] }) }, []],
    ['a patch does', { ...base, 'prod/more.yaml': patch({ replicas: 3 }) }, []],
    ['a patch sets something else', { ...base, 'prod/more.yaml': patch({ paused: true }) }, shut],
    ['another environment has its own copy', { ...base, 'prod/app.yaml': yaml(tight, three) }, shut],
    ['two environments name their budgets differently', { 'a/app.yaml': yaml(named('a'), three), 'b/app.yaml': yaml(named('b'), three) }, []],
  ];
  for (const [name, files, wanted] of folders) t.same(await verdicts(files), wanted, name);
});

t.test('a kustomize patch is judged only on what it sets', async (t) => {
  const set = workload('StatefulSet', { name: 'db', spec: { terminationGracePeriodSeconds: undefined } });
  const fragment = (spec) => ({ ...set, spec: { template: { spec } } });
  t.same(await verdicts([set]), ['warn grace-period-missing']);
  t.same(await verdicts([fragment({ containers: [{ name: 'app', image: 'app:2' }] })]), []);
  t.same(
    await verdicts({ 'prod/kustomization.yaml': 'patches: [{path: ./db.yaml}]\n', 'prod/db.yaml': yaml(set) }),
    [],
  );
  t.same(await verdicts([fragment({ terminationGracePeriodSeconds: WEEK })]), ['warn grace-period-limits']);
});

t.test('two findings on one object do not give opposite advice', async (t) => {
  const containers = [{ name: 'app', lifecycle: { preStop: { sleep: { seconds: WEEK } } } }];
  const { stdout } = await graceguard(['check', '-'], {
    input: yaml(workload('Deployment', { name: 'app', spec: { terminationGracePeriodSeconds: WEEK, containers } })),
  });
  t.match(stdout, /to 86400 or less.*Shorten the sleep\.\n/s);
});

t.test('break glass that was committed is named, and fails nothing', async (t) => {
  const metadata = { annotations: { 'graceguard.dev/allow': 'unsafe-force-delete' } };
  const cwd = folderOf({
    'app.yaml': yaml(
      workload('Deployment', { name: 'app' }, { spec: { template: { metadata } } }),
      merged(custom({ group: 'example.com', kind: 'Thing' }), { metadata }),
    ),
  });
  const lines = readFileSync(join(cwd, 'app.yaml'), 'utf8')
    .split('\n')
    .flatMap((line, index) => (line.includes('allow') ? index + 1 : []));
  const check = (...args) => graceguard(['check', 'app.yaml', '--warnings-as-errors', ...args], { cwd });
  t.match(await check(), {
    code: 0,
    stdout: `app.yaml:${lines[0]}: break-glass: The pod template of Deployment default/app has graceguard.dev/allow: unsafe-force-delete, with no expiry.`,
  });
  t.match(JSON.parse((await check('-o', 'json')).stdout).exceptions, [
    { line: lines[0], inTemplate: true },
    { line: lines[1], kind: 'Thing' },
  ]);
  t.match(
    (await check('-o', 'github')).stdout,
    `::notice file=app.yaml,line=${lines[1]},title=graceguard break-glass::Thing default/app`,
  );
});

t.test('check --policy says which file decides each key that two set', async (t) => {
  const cwd = folderOf({
    '00-platform.yaml': `${POLICY_HEAD}mode: enforce\nevents: true\nrules: {volume-in-use: {action: deny}}\noverrides: []\n`,
    'team.yaml': `${POLICY_HEAD}mode: audit\nrules: {volume-in-use: {action: "off"}, noexecute-taint: {action: deny}}\noverrides: []\n`,
  });
  t.same((await graceguard(['check', '--policy', '.'], { cwd })).stdout.split('\n').slice(0, 4), [
    'mode is set by 00-platform.yaml, team.yaml: team.yaml decides mode: "audit".',
    'rules is set by 00-platform.yaml, team.yaml: team.yaml decides rules.volume-in-use.action: "off".',
    'overrides is set by 00-platform.yaml, team.yaml: they add up, and a later one wins.',
    '. is a valid policy: mode audit, 0 overrides.',
  ]);
});

t.test("the released strict policy denies nothing by a new rule, or in an operator's workload", async (t) => {
  const strict = ['--policy', fixture('released/strict.yaml')];
  for (const id of ['budget-blocks-drain', 'crd-has-instances', 'controller-deleted-first']) {
    const [{ request, cluster = LIVE }] = TABLES.get(id).cases;
    t.same(await verdicts([review(request)], ...strict, ...stateOf(cluster)), [`warn ${id}`]);
  }
  const containers = [{ name: 'app', lifecycle: { preStop: { sleep: { seconds: 60 } } } }];
  const bad = OPERATORS.flatMap((row) => [
    ...(gracePathOf(row) ? [0, WEEK].map((grace) => custom(row, nested(gracePathOf(row), grace))) : []),
    ...(row.podTemplate ? [custom(row, nested(row.podTemplate, { spec: { containers } }))] : []),
  ]);
  t.same(new Set(await verdicts(bad, ...strict)), new Set(['warn grace-period-limits', 'warn prestop-outlasts-grace']));
});

t.test('admission-policy lists what it leaves out, and has no denial that the policy lacks', async (t) => {
  const exported = (policy, ...args) => graceguard(['admission-policy', '--policy', writePolicy(policy), ...args]);
  const { stdout, stderr } = await exported({
    overrides: [{ match: { names: ['db'] }, expires: '2999-01-01', mode: 'audit' }],
  });
  t.notMatch(stdout, /- Deny/);
  t.match(
    stderr,
    /left out: rules that need a lookup.*unsafe-force-delete.*left out: the expiry of the override for \{"names":\["db"\]\}/s,
  );
  const forced = await exported({ overrides: [{ match: {}, mode: 'enforce' }] }, '--mode=audit', '--mutating=v1');
  t.notMatch(forced.stdout, /- Deny|MutatingAdmissionPolicy/);
  t.match(await exported({}, '--mutating=v1'), {
    stdout: /apiVersion: admissionregistration.k8s.io\/v1\nkind: MutatingAdmissionPolicy\n/,
  });
  t.match(await exported({}, '--mutating=v2'), { code: 2, stderr: /v1, v1beta1/ });
});

t.test("the example's CI job passes, and fails once the policy has moved on", async (t) => {
  const [copy, bin] = [scratch(), join(scratch(), 'bin')];
  cpSync(join(ROOT, 'examples/policy-in-git'), copy, { recursive: true });
  mkdirSync(bin);
  symlinkSync(MAIN, join(bin, 'graceguard'));
  const job = () => run(join(copy, 'check.sh'), [], { env: { PATH: `${bin}${delimiter}${process.env.PATH}` } });
  t.match(await job(), { code: 0, stdout: /no findings/ });
  writeFileSync(join(copy, 'policy/90-team.yaml'), `${POLICY_HEAD}mode: audit\n`);
  t.match(await job(), { code: 1, stdout: /90-team.yaml decides mode/, stderr: /out of date/ });
});

t.test(
  'check points out a path that no object has, a dead exception, and an override that sets the mode for all',
  async (t) => {
    const annotations = { 'graceguard.dev/allow': 'no-such', 'graceguard.dev/allow-until': '2020-01-01' };
    const cwd = folderOf({
      'policy/a.yaml': `${POLICY_HEAD}mode: enforce\nworkloads: [{group: example.com, kind: Worker, resource: workers, podTemplate: spec.tempalte}]\n`,
      'policy/b.yaml': `${POLICY_HEAD}overrides: [{match: {}, mode: audit}]\n`,
      'app.yaml': yaml(
        merged(custom({ group: 'example.com', kind: 'Worker' }), { metadata: { annotations }, spec: { template: {} } }),
      ),
    });
    t.match(await graceguard(['check', 'app.yaml', '--policy', 'policy'], { cwd }), {
      stderr: /no Worker has spec.tempalte/,
      stdout:
        /until 2020-01-01 \(expired, or not a date\), but there is no rule "no-such".*policy\/b.yaml decides mode: "audit"/s,
    });
  },
);
