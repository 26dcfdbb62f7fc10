import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { loadPolicy } from '#src/policy/load.js';
import { Policy } from '#src/policy/policy.js';
import { policySchema } from '#src/policy/schema.js';
import { RULES } from '#src/rules/index.js';
import { ROOT } from '#test/support/cli.js';
import { fileOf, folderOf, POLICY_HEAD, SAVINGS } from '#test/support/files.js';

const rule = (id) => RULES.find((each) => each.id === id);
const load = (body) => loadPolicy(fileOf(POLICY_HEAD + body, 'p.yaml'));
const refusal = (loading) => loading.then(String, ({ message }) => message.replaceAll(/^\/\S*\//gm, ''));

const FULL = `mode: enforce
rules:
  grace-period-limits: {maxSeconds: 7200}
  volume-in-use: {action: "off"}
  statefulset-scale-first: {denyAutomation: true}
automation: {users: [terraform], groups: []}
watchdog:
  stuckAfter: 90s
  notify: {after: 5m, urlFromEnv: PAGER_URL, format: slack}
  resolve: {enabled: true, after: 1h30m, maxPerMinute: 3}
overrides:
  - match: {namespaces: [rabbitmq, "preview-*"]}
    reason: Brokers drain for up to a week.
    expires: 2027-06-30
    rules: {grace-period-limits: {maxSeconds: 604800}}
`;

t.test('every part of the format takes effect, and the rest keeps its default', async (t) => {
  const policy = await load(FULL);
  const { base } = policy;
  t.match(base, { mode: 'enforce', breakGlass: {}, events: true });
  t.match(base.rule(rule('grace-period-limits')), { action: 'deny', options: { maxSeconds: 7200, minSeconds: 1 } });
  t.equal(base.rule(rule('volume-in-use')).action, 'off');
  t.match(base.rule(rule('statefulset-scale-first')), { action: 'deny', denyAutomation: true });
  t.match(base.watchdog, {
    stuckAfter: 90_000,
    dryRun: false,
    notify: { after: 300_000, urlFromEnv: 'PAGER_URL', format: 'slack' },
    resolve: { enabled: true, after: 5_400_000, maxPerMinute: 3, replaceablePods: false },
  });
  t.ok(policy.isAutomation({ username: 'terraform', groups: [] }));
  const { settings } = policy.resolve({ namespace: 'preview-7', labels: {} }, Date.parse('2027-01-01'));
  t.equal(settings.rule(rule('grace-period-limits')).options.maxSeconds, 604800);
});

t.test('a policy is the same however it was saved', async (t) => {
  const { file } = await load(FULL);
  const text = POLICY_HEAD + FULL;
  const forms = {
    ...Object.fromEntries(Object.entries(SAVINGS).map(([how, save]) => [how, save(text)])),
    'a bare off': text.replace('"off"', 'off'),
    'off as Helm writes it': text.replace('"off"', 'false'),
    'empty documents': `---\n# header\n---\n${text}---\n`,
    'a merge key': text.replace('{maxSeconds: 7200}', '{<<: &limit {maxSeconds: 7200}}'),
    JSON: JSON.stringify(file),
  };
  for (const [how, content] of Object.entries(forms))
    t.strictSame((await loadPolicy(fileOf(content, 'my policy.yaml'))).file, file, how);
  const hollow = await load('rules:\n  # volume-in-use: {action: deny}\nwatchdog:\n  notify:\noverrides:\n');
  t.same(hollow.base.watchdog, new Policy().base.watchdog, 'sections with everything commented out');
});

t.test('a mistake is given with its file, line and nearest key', async (t) => {
  const override = (text) => `overrides:\n  - match: {}\n    ${text}\n`;
  const cases = {
    'mod: warn\n': 'p.yaml:3: mod: unknown key "mod"; did you mean "mode"?',
    'mode: enforced\n': /^p.yaml:3: mode: must be one of audit, warn, enforce, .*did you mean "enforce"/,
    'rules:\n  volume-in-us: {}\n': /^p.yaml:4: .*did you mean "volume-in-use"/,
    'rules:\n  grace-period-limits:\n    max: 5\n': /^p.yaml:5: .*did you mean "maxSeconds"/,
    'rules:\n  grace-period-limits:\n    maxSeconds: 1h\n': /^p.yaml:5: .*must be a whole number, not "1h"/,
    'rules:\n  grace-period-limits: {minSeconds: 9, maxSeconds: 5}\n': /^p.yaml:4: .*minSeconds \(9\) is above/,
    'watchdog:\n  stuckAfter: 60\n': /^p.yaml:4: watchdog.stuckAfter: must be a duration/,
    'watchdog:\n  resolve: {causes: [finalizer]}\n': /^p.yaml:4: watchdog.resolve.causes\[0\]: must be one of/,
    'watchdog:\n  notify: {urlFromEnv: "https://example.com/secret"}\n': /^p.yaml:4: [^/]*environment variable$/,
    'watchdog:\n  resolve: {maxPerMinute: 0}\n': /^p.yaml:4: watchdog.resolve.maxPerMinute: must be >.*not 0/,
    'watchdog:\n  resolve: {enabled: "false"}\n': /^p.yaml:4: watchdog.resolve.enabled: must be true or false/,
    'mode: warn\nmode: audit\n': /^p.yaml:4: .*duplicated mapping key/,
    'overrides:\n  - reason: x\n': 'p.yaml:4: overrides[0]: needs the key "match"',
    'overrides:\n  - match: {namespaces: ["a, b"]}\n': /^p.yaml:4: .*namespaces\[0\]: must be a name/,
    'overrides:\n  - match: {kinds: [node]}\n': /^p.yaml:4: .*did you mean "Node"/,
    'overrides:\n  - match:\n      objectSelector: {matchExpressions: [{key: a, operator: In}]}\n':
      /^p.yaml:5: .*In needs values/,
    [override('expires: 2027-02-30')]: /^p.yaml:5: overrides\[0\].expires: must be a date/,
    [override('rules: {grace-period-limits: {minSeconds: 90000}}')]: /^p.yaml:5: .*above maxSeconds \(86400\)/,
    'mode: loud\nevents: 3\n': /^p.yaml:3: .*\np.yaml:4: events: must be true or false/,
  };
  for (const [body, message] of Object.entries(cases)) t.match(await refusal(load(body)), message, String(message));
  const twice = '{"apiVersion": "graceguard.dev/v1", "kind": "Policy",\n"overrides": [],\n"overrides": []}';
  t.equal(await refusal(loadPolicy(fileOf(twice, 'p.json'))), 'p.json:3: the key "overrides" is given twice.');
  t.match(await refusal(loadPolicy(fileOf(''))), 'the file is empty');
  t.match(await refusal(loadPolicy(fileOf('# nothing\n'))), 'has no policy');
  t.match(await refusal(loadPolicy(fileOf(`#${'x'.repeat(2 ** 22)}`))), 'limit of 4 MiB');
});

t.test('in a folder later files win, while overrides and automation add up', async (t) => {
  const part = (name, rest) =>
    `${POLICY_HEAD}automation: {users: [${name}]}\noverrides: [{match: {namespaces: [${name}]}}]\n${rest}\n`;
  const files = {
    '20-team/b.yml': part('b', 'mode: enforce\nrules: {grace-period-limits: {minSeconds: 5}}'),
    '10-base.yaml': part('a', 'mode: audit\nrules: {grace-period-limits: {maxSeconds: 50}}'),
    'kustomization.yaml': 'resources: []\n',
    'policy.schema.json': '{}',
    'notes.yaml': '# none yet\n',
  };
  t.match((await loadPolicy(folderOf(files))).file, {
    mode: 'enforce',
    rules: { 'grace-period-limits': { minSeconds: 5, maxSeconds: 50 } },
    automation: { users: ['a', 'b'] },
    overrides: [{ match: { namespaces: ['a'] } }, { match: { namespaces: ['b'] } }],
  });
  t.match(await refusal(loadPolicy(folderOf({ ...files, 'c.yaml': `${POLICY_HEAD}\nmod: x\n` }))), /^c.yaml:4: /);
});

t.test('the published files', async (t) => {
  const published = (name) => join(ROOT, 'policies', name);
  t.strictSame(
    JSON.parse(readFileSync(published('policy.schema.json'), 'utf8')),
    JSON.parse(JSON.stringify(policySchema())),
    'the schema is up to date (npm run generate)',
  );
  const [audit, recommended, strict] = await Promise.all(
    ['audit', 'recommended', 'strict'].map((name) => loadPolicy(published(`${name}.yaml`))),
  );
  t.match(audit.base, { mode: 'audit', events: false, watchdog: { dryRun: true } });
  t.same([recommended.base.mode, strict.base.mode], ['enforce', 'enforce']);
  const denying = ({ base }) => RULES.filter((each) => base.rule(each).action === 'deny').map(({ id }) => id);
  t.same(denying(audit), denying(recommended), 'audit predicts recommended');
  t.ok(denying(recommended).every((id) => denying(strict).includes(id)));
  t.ok(denying(strict).length > denying(recommended).length, 'strict denies all that recommended does, and more');
});

t.test('every policy in the manual is valid', async (t) => {
  for (const page of ['policy.md', 'guides/rollout.md']) {
    const blocks = readFileSync(join(ROOT, 'docs', page), 'utf8').matchAll(/```yaml\n([^`]*kind: Policy[^`]*)```/g);
    for (const [, text] of blocks) await t.resolves(loadPolicy(fileOf(text)), page);
  }
});
