import t from 'tap';
import { stringify } from 'yaml';
import { fixture } from '#test/support/cases.js';
import { graceguard, writePolicy } from '#test/support/cli.js';
import { fileOf, folderOf, POLICY_HEAD } from '#test/support/files.js';
import { claim, ownedBy, pod, usingClaim, workload } from '#test/support/objects.js';

const yaml = (...objects) => objects.map((object) => stringify(object)).join('---\n');
const graced = (seconds, more) => ({ terminationGracePeriodSeconds: seconds, ...more });
const SLOW = yaml(workload('Deployment', { name: 'web', spec: graced(604800) }));
const LINE = SLOW.split('\n').findIndex((line) => line.includes('604800')) + 1;

/** `name rule action` for each finding, under enforce unless the policy says otherwise. */
async function verdicts(objects, { policy, args = [] } = {}) {
  const flags = ['-o', 'json', '--policy', writePolicy({ mode: 'enforce', ...policy }), ...args];
  const { stdout } = await graceguard(['check', '-', ...flags], { input: yaml(...objects) });
  return JSON.parse(stdout).findings.map(({ name, rule, action }) => `${name} ${rule} ${action}`);
}

t.test('each format gives the file and line, and the exit code follows the action', async (t) => {
  const cwd = folderOf({ 'my app/a,b.yaml': SLOW, 'my app/values.yaml': 'a: 1\n', 'x.yaml': 'kind: Widget\n' });
  const check = (...args) => graceguard(['check', '.', ...args], { cwd });
  t.match(await check(), {
    code: 0,
    stdout: RegExp(
      `^my app/a,b.yaml:${LINE}: warn \\[grace-period-limits\\] .*\n.*\n2 objects in 3 files, 1 checked: 1 warning. With`,
    ),
  });
  t.equal((await check('--warnings-as-errors')).code, 1);

  const json = await check('--mode', 'enforce', '-o', 'json', '-n', 'shop');
  t.equal(json.code, 1);
  t.match(JSON.parse(json.stdout).findings, [
    {
      ...{ rule: 'grace-period-limits', action: 'deny', kind: 'Deployment', namespace: 'shop', name: 'web' },
      ...{ message: '604800s', fix: '86400', file: 'my app/a,b.yaml', line: LINE },
      path: 'spec.template.spec.terminationGracePeriodSeconds',
    },
  ]);
  t.match(
    (await check('-o', 'github')).stdout,
    `::warning file=my app/a%2Cb.yaml,line=${LINE},title=graceguard grace-period-limits::Deployment default/web`,
  );
  const physicalLocation = { artifactLocation: { uri: 'my%20app/a%2Cb.yaml' }, region: { startLine: LINE } };
  t.match(JSON.parse((await check('-o', 'sarif', '--mode', 'enforce')).stdout), {
    version: '2.1.0',
    runs: [
      {
        tool: {
          driver: {
            name: 'graceguard',
            version: /^\d/,
            rules: [{ id: 'grace-period-limits', fullDescription: { text: /grace/ }, help: { text: /override/ } }],
          },
        },
        invocations: [{ executionSuccessful: true }],
        results: [{ ruleIndex: 0, level: 'error', message: { text: '604800s' }, locations: [{ physicalLocation }] }],
      },
    ],
  });
});

t.test('lookups know what the manifests hold, and nothing of what they leave out', async (t) => {
  const holding = (name) => pod('shop', name, { spec: graced(0, usingClaim(name)) });
  const shared = claim('shop', 'shared', { spec: { accessModes: ['ReadWriteMany'] } });
  t.same(await verdicts([holding('own'), holding('shared'), holding('unknown'), claim('shop', 'own'), shared]), [
    'own grace-period-limits deny',
    'shared grace-period-limits warn',
    'unknown grace-period-limits warn',
  ]);
  const rules = { 'grace-period-limits': { action: 'off' } };
  const policy = { overrides: [{ match: { namespaceSelector: { matchLabels: { slow: 'ok' } } }, rules }] };
  const namespace = (name, labels) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
  const pods = ['excused', 'plain', 'unknown'].map((name) => pod(name, name, { spec: graced(604800) }));
  t.same(await verdicts([...pods, namespace('excused', { slow: 'ok' }), namespace('plain')], { policy }), [
    'plain grace-period-limits deny',
    'unknown grace-period-limits warn',
  ]);
});

t.test('keys with no value, and an export from a cluster, are read as a create would', async (t) => {
  const hollow = { metadata: { annotations: null }, spec: graced(0, { volumes: [null], initContainers: null }) };
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{"spec":{"template":{}}}' };
  const exported = workload('StatefulSet', { name: 'exported' }, { metadata: { annotations } });
  const unset = workload('StatefulSet', { name: 'unset', spec: graced(null) });
  t.same(await verdicts([pod('shop', 'hollow', hollow), exported, unset]), [
    'hollow grace-period-limits warn',
    'unset grace-period-missing warn',
  ]);
});

t.test('overrides, their expiry and the caller count as in the webhook', async (t) => {
  const set = workload('StatefulSet', { name: 'db' }, { spec: { replicas: null } });
  const policy = { overrides: [{ match: { groups: ['dba'] }, expires: '2027-06-30', mode: 'audit' }] };
  const deleting = async (...args) => (await verdicts([set], { policy, args: ['--delete', ...args] })).join();
  t.equal(await deleting('--as-group', 'dba', '--now', '2027-06-30T23:00:00Z'), 'db statefulset-scale-first audit');
  t.equal(await deleting('--as-group', 'dba', '--now', '2027-07-01T00:00:00Z'), 'db statefulset-scale-first deny');
  t.equal(await deleting('--as', 'system:serviceaccount:ci:deployer'), 'db statefulset-scale-first warn');
});

t.test('a plain delete of a pod is not taken for a forced one', async (t) => {
  const owned = (name, spec) => pod('shop', name, { metadata: ownedBy('StatefulSet', 'db'), spec });
  const pods = [
    owned('running', { nodeName: 'w' }),
    owned('hasty', graced(0, { nodeName: 'w' })),
    owned('waiting', {}),
  ];
  t.same(await verdicts(pods, { args: ['--delete'] }), ['hasty unsafe-force-delete warn']);
  t.same(await verdicts(pods, { args: ['--delete', '--force'] }), [
    'running unsafe-force-delete warn',
    'hasty unsafe-force-delete warn',
  ]);
});

t.test('a saved review is judged as its own caller sent it', async (t) => {
  const { code, stdout } = await graceguard(['check', fixture('reviews'), '--mode', 'enforce']);
  t.equal(code, 1);
  t.match(stdout, /statefulset-delete-replicas-3.json:\d\d+: deny \[statefulset-scale-first\]/);
  t.notMatch(stdout, /by-namespace-controller|by-kubelet/);
});

t.test('with a policy and no files, the policy is checked', async (t) => {
  const file = fileOf(`${POLICY_HEAD}overrides: [{match: {users: [bob]}, expires: 2020-01-01}]\n`);
  t.match(await graceguard(['check', '--policy', file]), {
    code: 0,
    stdout: 'is a valid policy: mode warn, 1 override.',
    stderr: 'expired on 2020-01-01',
  });
  t.match(await graceguard(['check', '--policy', fileOf(`${POLICY_HEAD}mod: warn\n`)]), {
    code: 2,
    stderr: ':3: mod: unknown key "mod"; did you mean "mode"?',
  });
  t.match((await graceguard(['check', file])).stderr, 'is a policy. To check it');
});

t.test('--exclude leaves out files and folders, wherever the command is run from', async (t) => {
  const cwd = folderOf({
    'repo/db.yaml': SLOW,
    'repo/service.yaml': 'apiVersion: v1\nkind: Service\nmetadata: {name: db}\n',
    'repo/web/tsconfig.json': '// settings\n{}',
    'repo/charts/db/templates/a.yaml': 'a: {{ .Values.a }}\n',
  });
  const whole = { code: 0, stderr: /^$/, stdout: '2 objects in 2 files, 1 checked: 1 warning' };
  const cases = [
    ['repo', '**/tsconfig.json', '**/templates/**'],
    ['.', 'tsconfig*.json', 'templates/'],
    ['./repo/', './repo/web', 'repo/charts/*/templates'],
    [`${cwd}/repo`, 'web/*.json', 'charts', 'graceguard-test-*'],
    ['repo', `${cwd}/repo/web`, '../*/repo/charts'],
  ];
  for (const [path, ...globs] of cases) {
    const args = ['check', path, ...globs.flatMap((glob) => ['--exclude', glob])];
    t.match(await graceguard(args, { cwd }), whole, args.join(' '));
  }
  t.match(await graceguard(['check', 'repo'], { cwd }), { code: 2, stderr: '--exclude GLOB' });
  const named = ['check', 'repo/db.yaml', 'repo/web/tsconfig.json', '--exclude', '*.json'];
  t.match(await graceguard(named, { cwd }), { code: 0, stdout: '1 object in 1 file' }, 'a file that is named');
});

t.test(
  "a chart's templates beside manifests are passed over and named, but a chart that is asked for fails",
  async (t) => {
    const cwd = folderOf({ 'repo/db.yaml': SLOW, 'repo/charts/db/templates/a.yaml': 'a: {{ .Values.a }}\n' });
    const check = (...args) => graceguard(['check', ...args], { cwd });
    t.match(await check('repo'), {
      code: 0,
      stdout: 'Not checked: 1 chart template.',
      stderr: /skipped .*a.yaml:1/,
    });
    t.match(JSON.parse((await check('repo', '-o', 'json')).stdout), { passedOver: ['unrendered template'] });
    for (const path of ['repo/charts', 'repo/charts/db', 'repo/charts/db/templates/a.yaml'])
      t.match(await check(path), { code: 2, stderr: 'unrendered template' }, path);
  },
);

t.test('JSON and SARIF are whole documents that hold the errors', async (t) => {
  const cwd = folderOf({ 'a.yaml': 'a: {{ b }}\n', 'p.yaml': `${POLICY_HEAD}mod: warn\n`, 'd.yaml': SLOW });
  const cases = {
    'a.yaml': 'unrendered template',
    'gone d.yaml': 'cannot read gone',
    'd.yaml --policy p.yaml': 'unknown key "mod"',
    'd.yaml --state a.yaml': 'unrendered template',
  };
  for (const [args, text] of Object.entries(cases)) {
    const print = (format) => graceguard(['check', ...args.split(' '), '-o', format], { cwd });
    const [json, sarif] = await Promise.all([print('json'), print('sarif')]);
    t.same([json.code, sarif.code], [2, 2], args);
    t.match(JSON.parse(json.stdout), { errors: [text], summary: { judged: args.startsWith('gone') ? 1 : 0 } });
    t.match(JSON.parse(sarif.stdout).runs[0].invocations, [
      { executionSuccessful: false, toolExecutionNotifications: [{ message: { text } }] },
    ]);
  }
});

t.test('an object with no kind is never passed in silence', async (t) => {
  const check = (input) => graceguard(['check', fileOf(input)]);
  t.match(await check(SLOW.replace('kind:', 'Kind:')), { code: 2, stderr: ':1: the object has no "kind"' });
  t.match(await check(SLOW.replace(/^(kind|apiVersion):.*\n/gm, '')), { code: 0, stderr: ':1: skipped' });
});

t.test('what cannot be judged fails the check, and the rest is still judged', async (t) => {
  const cwd = folderOf({
    'a.yaml': 'kind: Pod\n{{- end }}\n',
    'b.yaml': SLOW.replace('604800', '"604800"'),
    'c.json': '{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}',
    'd.yaml': SLOW,
  });
  const { code, stdout, stderr } = await graceguard(['check', '.'], { cwd });
  t.equal(code, 2);
  t.match(stderr.split('\n'), [
    'a.yaml:2: this is an unrendered template',
    `b.yaml:${LINE}: spec.template.spec.terminationGracePeriodSeconds must be a number, not "604800"`,
    'c.json:1: not a valid AdmissionReview: request is missing',
  ]);
  t.match(stdout, /^d.yaml:[\s\S]*incomplete: 3 errors/);
  const misuses = {
    '-': 'standard input has no Kubernetes object',
    'd.yaml --force': '--force needs --delete',
    '- --state -': 'not both',
    'e.yaml': 'cannot read e.yaml: no such file',
    '-o text': 'give files',
  };
  for (const [args, message] of Object.entries(misuses))
    t.match(await graceguard(['check', ...args.split(' ')], { cwd }), { code: 2, stdout: /^$/, stderr: message }, args);
});
