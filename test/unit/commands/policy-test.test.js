import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { stringify } from 'yaml';
import { TEST_FORMATS } from '#src/commands/test/formats.js';
import { runTests } from '#src/commands/test/run.js';
import { graceguard, ROOT } from '#test/support/cli.js';
import { folderOf, POLICY_HEAD, SAVINGS } from '#test/support/files.js';
import { claim, workload } from '#test/support/objects.js';

const RULE = 'statefulset-scale-first';
const HEAD = 'apiVersion: graceguard.dev/v1\nkind: PolicyTest\npolicy: policy.yaml\n';
const ENFORCING = `${POLICY_HEAD}mode: enforce\n`;
const DB = workload('StatefulSet', { namespace: 'shop', name: 'db', replicas: 3 });
const DELETE_DB = { name: 'db stays', operation: 'DELETE', object: 'db.json', expect: { [RULE]: 'deny' } };

const customRule = (id, expression, resources = ['statefulsets']) => ({
  id,
  action: 'deny',
  matchConstraints: { resourceRules: [{ apiGroups: ['apps'], apiVersions: ['*'], operations: ['DELETE'], resources }] },
  validations: [{ expression }],
});
const suite = (...cases) => HEAD + stringify({ cases }, { aliasDuplicateObjects: false });
const project = (text, files) =>
  folderOf({ 'policy.yaml': ENFORCING, 'db.json': JSON.stringify(DB), 'a.test.yaml': text, ...files });
const run = (text, files, mode) => runTests([join(project(text, files), 'a.test.yaml')], mode, Date.now());
const problemsOf = ({ cases, errors }) => [...errors, ...cases.flatMap(({ failures }) => failures)];

t.test('the examples pass, and exercise every rule that they define', async (t) => {
  const result = await runTests([join(ROOT, 'examples')], undefined, Date.now());
  t.same(problemsOf(result), []);
  t.same(result.unexercised, []);
  const denied = result.cases.flatMap(({ actual }) => Object.keys(actual).filter((rule) => actual[rule] === 'deny'));
  t.same([...new Set(denied)].sort(), ['kafka-has-topics', 'ticket-on-delete', 'year-end-freeze']);

  const guide = /```yaml\n([\s\S]*?)```/.exec(readFileSync(join(ROOT, 'docs/guides/testing-a-policy.md'), 'utf8'))[1];
  const moved = guide.replace(/\w+\.yaml/g, (file) => join(ROOT, 'examples/kafka-has-topics', file));
  t.match(
    await run(moved),
    { errors: { length: 0 }, cases: [{ passed: true }, { passed: true }] },
    "so does the guide's",
  );
});

t.test('a case fails on any difference, and says what it is', async (t) => {
  const failuresOf = async (change, ...rest) => problemsOf(await run(suite({ ...DELETE_DB, ...change }), ...rest));
  const only = (pattern) => ({ length: 1, 0: pattern });
  t.same(await failuresOf({}), []);
  t.match(await failuresOf({ expect: {} }), only(/expected no finding, but got deny: .*shop\/db still has 3/));
  t.match(await failuresOf({ user: 'system:serviceaccount:ci:x' }), only(/got warn \(lowered by automation\)/));
  t.match(await failuresOf({ user: 'system:kube-controller-manager' }), only(/expected deny, but got no finding/));
  const warning = { 'policy.yaml': POLICY_HEAD };
  t.match(await failuresOf({}, warning), only(/pass --mode enforce/));
  t.same(await failuresOf({}, warning, 'enforce'), []);

  const broken = (action) => ({
    'policy.yaml':
      ENFORCING + stringify({ customRules: [{ ...customRule('typo', 'oldObject.spec.nope == 1'), action }] }),
  });
  const expecting = (typo) => ({ expect: { [RULE]: 'deny', typo } });
  t.match(await failuresOf(expecting('deny'), broken('deny')), only(/got warn \(lowered by error\).*nope/));
  t.same(await failuresOf(expecting('warn'), broken('deny')), [], 'a case can show that an error only warns');
  t.match(
    await failuresOf(expecting('warn'), broken('warn')),
    only(/typo could not be evaluated/),
    'but not pass by one',
  );
});

t.test('the state is the whole cluster', async (t) => {
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels: { env: 'dev' } } };
  const overrides = [{ match: { namespaceSelector: { matchLabels: { env: 'dev' } } }, mode: 'audit' }];
  const data = { apiVersion: 'v1', ...claim('shop', 'data') };
  data.metadata.labels = { 'graceguard.dev/protect': 'true' };
  const result = await run(
    suite(
      { ...DELETE_DB, name: 'an implied namespace has no labels' },
      { ...DELETE_DB, name: 'a given one has', state: [namespace], expect: { [RULE]: 'audit' } },
      {
        name: 'an empty namespace may go',
        operation: 'DELETE',
        object: { ...namespace, metadata: { name: 'shop' } },
        expect: {},
      },
      {
        name: 'one with protected content stays',
        operation: 'DELETE',
        object: { ...namespace, metadata: { name: 'shop' } },
        state: [data],
        expect: { 'deletion-protection': 'deny' },
      },
    ),
    { 'policy.yaml': ENFORCING + stringify({ overrides }) },
  );
  t.same(problemsOf(result), []);
});

t.test('custom rules that no case makes fire are named, across files', async (t) => {
  const customRules = [
    customRule('fires', 'false'),
    customRule('passes', 'true'),
    customRule('idle', 'false', ['daemonsets']),
  ];
  const folder = project(suite({ ...DELETE_DB, user: 'system:kube-controller-manager', expect: {} }), {
    'policy.yaml': ENFORCING + stringify({ customRules }),
    'more/b.yaml': suite({ ...DELETE_DB, object: '../db.json', expect: { [RULE]: 'deny', fires: 'deny' } }).replace(
      'policy.yaml',
      '../policy.yaml',
    ),
    'chart/templates/x.yaml': '{{ not: yaml',
  });
  const result = await runTests([folder, join(folder, 'a.test.yaml')], undefined, Date.now());
  t.same([problemsOf(result), result.cases.length], [[], 2]);
  t.match(TEST_FORMATS.text(result), /custom rules of .*policy.yaml: passes, idle\.\n2 cases: 2 passed, 0 failed\.\n$/);
});

t.test('a mistake is an error with its file and line', async (t) => {
  const changed = (change) => suite({ ...DELETE_DB, ...change });
  const mistakes = [
    [
      changed({ expect: { 'statefulset-scale-frist': 'deny' } }),
      /:9: .*no such rule; did you mean "statefulset-scale-first"/,
    ],
    [changed({ expect: { [RULE]: 'denied' } }), /:9: .*must be one of deny, warn, audit/],
    [changed({ expect: undefined }), /:5: .*needs the key "expect"/],
    [changed({ stat: [] }), /:10: .*unknown key "stat"; did you mean "state"/],
    [changed({ operation: 'PATCH' }), /:6: .*one of CREATE, UPDATE, DELETE/],
    [changed({ operation: 'UPDATE' }), /:5: .*oldObject: UPDATE needs it/],
    [
      changed({ operation: 'UPDATE', oldObject: { ...DB, metadata: { name: 'x' } } }),
      /:10: .*kind, namespace and name/,
    ],
    [changed({ operation: 'CREATE', force: true }), /:10: .*only for DELETE/],
    [changed({ object: 'gone.yaml' }), /:7: .*cannot read .*gone.yaml: no such file/],
    [changed({ object: 'two.yaml' }), /:7: .*exactly one object/],
    [changed({ object: { kind: 'Pod' } }), /:7: .*needs apiVersion, kind and metadata.name/],
    [changed({ object: { ...DB, spec: { replicas: 'three' } } }), /:7: .*spec.replicas must be a number/],
    [changed({ state: [7] }), /:11: .*must be a path, or the object itself/],
    [changed({ state: ['empty.yaml'] }), /:11: .*has no Kubernetes object/],
    [changed({ now: 'noon' }), /:10: .*RFC 3339/],
    [suite(), /:4: cases/],
    [changed({}).replace('PolicyTest', 'PolicyTset'), /:2: kind/],
    [changed({}).replace('/v1', '/v2'), /:1: apiVersion/],
    [changed({}).replace('policy.yaml', 'gone.yaml'), /:3: policy: cannot read/],
    [changed({}).replace('policy.yaml', 'bad.yaml'), /:3: policy: .*bad.yaml:3: mode/],
    [`${changed({})}cases: []\n`, /:10: /],
  ];
  const files = {
    'two.yaml': [DB, DB].map((each) => stringify(each)).join('---\n'),
    'bad.yaml': `${POLICY_HEAD}mode: x\n`,
    'empty.yaml': '# later\n',
  };
  for (const [text, pattern] of mistakes)
    t.match(
      await run(text, files),
      { cases: { length: 0 }, errors: { length: 1, 0: RegExp(`a.test.yaml${pattern.source}`) } },
      pattern.source,
    );
  t.match((await run(ENFORCING)).errors, [/found no PolicyTest/]);
  t.match(await run(suite({ ...DELETE_DB, now: 'x' }, DELETE_DB)), {
    errors: { length: 1 },
    cases: [{ passed: true }],
  });
});

t.test('a test gives the same result however it was saved', async (t) => {
  for (const [name, save] of Object.entries(SAVINGS))
    t.match(await run(save(suite(DELETE_DB))), { errors: { length: 0 }, cases: [{ passed: true, line: 5 }] }, name);
});

t.test('JUnit has every result, and keeps names as text', async (t) => {
  const result = await run(
    suite({ ...DELETE_DB, name: '<a "b"> & \x1b[1m\uffff', expect: {} }, DELETE_DB, { ...DELETE_DB, now: 'x' }),
  );
  const xml = TEST_FORMATS.junit(result);
  t.match(xml, /^<\?xml .*\n<testsuites name="graceguard" tests="3" failures="1" errors="1" skipped="0">/);
  t.match(
    xml,
    /<testcase name="&#60;a &#34;b&#34;&#62; &#38; \ufffd" .* line="5">\n +<failure message=".*expected no finding/,
  );
  t.match(xml, /<error message=".*RFC 3339/);
});

t.test('the command', async (t) => {
  const cwd = project(suite(DELETE_DB), { 'fails.yaml': suite({ ...DELETE_DB, expect: {} }), 'bad.yaml': suite() });
  const [passed, failed, broken, checked] = await Promise.all(
    [
      ['test', 'a.test.yaml'],
      ['test', 'fails.yaml', '-o', 'json'],
      ['test', '.'],
      ['check', 'a.test.yaml', 'fails.yaml', '--warnings-as-errors'],
    ].map((args) => graceguard(args, { cwd })),
  );
  t.match(passed, { code: 0, stdout: 'ok   a.test.yaml:5: db stays\n1 case: 1 passed, 0 failed.\n' });
  t.equal(failed.code, 1);
  t.match(JSON.parse(failed.stdout), {
    summary: { failed: 1 },
    cases: [{ passed: false, actual: { [RULE]: 'deny' } }],
  });
  t.match(broken, { code: 2, stderr: 'bad.yaml:4', stdout: /1 passed, 1 failed\. The run is incomplete/ });
  t.match(checked, { code: 0, stderr: /^$/ }, 'check passes over tests');
});
