import { deepStrictEqual, ok, strictEqual } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { decisionOf } from '#src/admission/decision.js';
import { judge } from '#src/admission/judge.js';
import { creationOf } from '#src/admission/simulated.js';
import { overridesYaml, reportMarkdown, reportText } from '#src/commands/report/formats.js';
import { reportOf } from '#src/commands/report/report.js';
import { Tally } from '#src/commands/report/tally.js';
import { emptyView } from '#src/kube/view.js';
import { parsePolicy } from '#src/policy/load.js';
import { statefulsetScaleFirst } from '#src/rules/statefulset-scale-first.js';
import { graceguard } from '#test/support/cli.js';
import { decisionLine } from '#test/support/decisions.js';
import { damaged, fileOf, holds, POLICY_HEAD, SAVINGS } from '#test/support/files.js';
import { workload } from '#test/support/objects.js';

function report(lines) {
  const tally = new Tally();
  for (const line of lines) tally.addLine(line);
  return reportOf(tally, '2099-01-01');
}

const reportOn = (...decisions) => report(decisions.map(decisionLine));
const policyOf = (text) => parsePolicy([{ file: 'p', text }], 'p');

const WRAPPINGS = {
  'kubectl logs --prefix --timestamps': (line) => `[pod/graceguard-1/webhook] 2027-01-05T10:00:00.1Z ${line}`,
  "a runtime's log file": (line) => `2027-01-05T10:00:00.1Z stdout F ${line}`,
  stern: (line) => `\x1b[32mgraceguard-1\x1b[0m webhook ${line}`,
  logcli: (line) => `2027-01-05T10:00:00Z {app="graceguard"} ${line}`,
  "Docker's json-file": (line) => JSON.stringify({ log: `${line}\n`, stream: 'stdout' }),
  'Cloud Logging': (line) => `{"severity": "INFO", "jsonPayload": ${line}}`,
};

t.test('a decision is read through whatever surrounds it', async (t) => {
  for (const [name, wrap] of Object.entries(WRAPPINGS))
    t.strictSame(report([wrap(decisionLine())]), reportOn({}), name);
  const others = ['error: stream closed', '{"level":"info","msg":"serving"}', '{ not json', '"decision"'];
  t.match(report([...others, decisionLine(), decisionLine().slice(0, 200), decisionLine({ findings: 7 })]).summary, {
    lines: 7,
    decisions: 1,
    damaged: 2,
  });
});

t.test('only what enforcing would deny is counted', async (t) => {
  const { summary, byRule, byNamespace, byUser } = reportOn(
    {},
    { user: 'bob' },
    { user: 'bob', namespace: 'bank', mode: 'enforce', finding: { action: 'deny' } },
    { dryRun: true },
    { finding: { enforced: 'audit', loweredBy: ['break-glass'] } },
    { finding: { enforced: 'warn', loweredBy: ['automation', 'mode'] } },
  );
  t.match(summary, { decisions: 6, denied: 3, alreadyDenied: 1, warned: 1, dryRuns: 1 });
  t.same(byRule, [{ rule: 'statefulset-scale-first', requests: 3 }]);
  t.same(byNamespace.map(Object.values).join(' '), 'shop,2 bank,1');
  t.same(byUser.map(Object.values).join(' '), 'bob,2 alice,1');
  const force = (time) => ({ resource: 'pods', kind: 'Pod', time: `2027-01-05T10:00:${time}Z` });
  t.equal(reportOn(force('00.1'), force('00.2'), force('30')).summary.denied, 2, "one delete's calls count once");
});

t.test('an override is as narrow as the log allows', async (t) => {
  const matchFor = (...decisions) => reportOn(...decisions).overrides.map(({ match }) => match);
  const shop = { namespaces: ['shop'], users: ['alice'] };
  t.strictSame(reportOn({}, { name: 'cache' }).overrides, [
    {
      match: { ...shop, kinds: ['StatefulSet'], names: ['cache', 'db'] },
      reason: '2 requests would have been denied, most recently on 2027-01-05.',
      expires: '2099-01-01',
      rules: { 'statefulset-scale-first': { action: 'warn' } },
    },
  ]);
  t.strictSame(matchFor({ kind: 'Node', namespace: undefined, name: 'w1' }), [
    { kinds: ['Node'], names: ['w1'], users: ['alice'] },
  ]);
  t.strictSame(matchFor({ kind: 'Namespace', namespace: undefined, name: 'shop' }), [
    { ...shop, kinds: ['Namespace'], names: ['shop'] },
  ]);
  t.same(matchFor({ operation: 'CREATE', resource: 'pods', name: 'runner-x7k2p' })[0].names, ['runner-*']);
  const many = Array.from({ length: 30 }, (_, index) => ({ name: `db-${index}` }));
  t.strictSame(matchFor(...many), [{ ...shop, kinds: ['StatefulSet'] }], 'names give way when there are many');
  t.same(
    Object.keys(reportOn({ finding: { rule: 'noexecute-before-reboot' } }).overrides[0].rules),
    ['noexecute-before-reboot', 'noexecute-taint'],
    'a rule that would deny in its place is lowered too',
  );
  t.match(reportOn({ finding: { rule: 'from-the-future' } }), { summary: { denied: 1 }, overrides: { length: 0 } });
});

t.test('no override allows a second copy of a pod, or a loss of data', async (t) => {
  for (const rule of ['unsafe-force-delete', 'live-node-removal', 'protection-finalizer-removal']) {
    const result = reportOn({ finding: { rule } });
    t.match(result, { summary: { denied: 1 }, overrides: { length: 0 }, unsafeToAllow: [{ rule }] }, rule);
    for (const format of [reportText, reportMarkdown]) t.match(format(result), RegExp(`No override .* ${rule}`));
  }
  const input = decisionLine({ finding: { rule: 'unsafe-force-delete' } });
  const printed = await graceguard(['report', '-o', 'overrides'], { input });
  t.match(printed, { code: 1, stdout: /^$/, stderr: 'unsafe-force-delete' });
});

t.test('an override for a long grace period raises the limit, and still denies a grace of 0', async (t) => {
  async function judged(seconds, policy) {
    const spec = { terminationGracePeriodSeconds: seconds };
    const set = workload('StatefulSet', { namespace: 'shop', name: 'db', spec });
    const request = creationOf('StatefulSet', set, { username: 'alice', groups: [] });
    const judgement = await judge(request, { policy, view: emptyView(() => 0), onRuleError: t.error });
    return decisionOf(request, judgement);
  }
  const enforcing = `${POLICY_HEAD}mode: enforce\n`;
  const logged = await Promise.all([0, 604800, 90000].map(async (each) => judged(each, await policyOf(enforcing))));
  const result = reportOn(...logged);
  t.strictSame(
    result.overrides.map(({ rules }) => rules),
    [{ 'grace-period-limits': { maxSeconds: 604800 } }],
  );
  t.match(result.unsafeToAllow, { length: 1, 0: { requests: 1 } });
  const policy = await policyOf(enforcing + overridesYaml(result));
  const allowed = await Promise.all([0, 604800, 604801].map(async (each) => (await judged(each, policy)).allowed));
  t.same(allowed, [false, true, false]);

  const withFinding = (change) => ({ ...logged[1], findings: [{ ...logged[1].findings[0], ...change }] });
  const message = 'StatefulSet shop/db has 604800s (7d) of grace, above the limit of 86400s; a pod that hangs...';
  t.strictSame(reportOn(withFinding({ message: 'reworded' })).overrides[0].rules, result.overrides[0].rules);
  t.strictSame(
    reportOn(withFinding({ message, excessiveGrace: undefined })).overrides[0].rules,
    result.overrides[0].rules,
    'an older log has the seconds only in its message',
  );
});

t.test('text from a log cannot break the output', async (t) => {
  const hostile = reportOn({ user: 'a|b\x1b[31m<i>\n```' });
  t.notMatch(reportText(hostile), '\x1b');
  t.match(reportMarkdown(hostile), '| 1 | a\\|b\\<i\\> \\`\\`\\` |');
});

t.test('properties', async (t) => {
  const word = fc.oneof(
    fc.constantFrom('no', '123', 'null', '1e3', '0x1f'),
    fc.string({ unit: 'binary', minLength: 1 }),
  );
  const decision = fc.record({ user: word, name: word, namespace: fc.constantFrom('shop', 'off', '007') });
  const decisions = fc.array(decision, { minLength: 1, maxLength: 6 });
  await holds(
    t,
    'pasted overrides load, and let every logged request through',
    fc.asyncProperty(decisions, async (all) => {
      const policy = await policyOf(POLICY_HEAD + overridesYaml(reportOn(...all)));
      const actionFor = ({ user, ...rest }) =>
        policy
          .resolve({ ...rest, kind: 'StatefulSet', labels: {}, user: { username: user, groups: [] } }, 0)
          .settings.rule(statefulsetScaleFirst).action;
      for (const each of all) strictEqual(actionFor(each), 'warn');
      strictEqual(actionFor({ ...all[0], namespace: 'elsewhere' }), 'deny');
    }),
    100,
  );
  await holds(
    t,
    'neither the order of lines nor their wrapping changes the report',
    fc.property(decisions, fc.constantFrom(...Object.values(WRAPPINGS)), (all, wrap) =>
      deepStrictEqual(report(all.map(decisionLine).map(wrap).reverse()), reportOn(...all)),
    ),
  );
  await holds(
    t,
    'a damaged line never stops the report, nor spoils its overrides',
    fc.asyncProperty(damaged(decisionLine()), async (line) => {
      const result = report([line, decisionLine({ user: 'bob' })]);
      ok(result.byUser.some(({ user }) => user === 'bob'));
      await policyOf(POLICY_HEAD + overridesYaml(result));
    }),
    1000,
  );
});

t.test('the command', async (t) => {
  const log = `starting\n${decisionLine()}\n`;
  const text = await graceguard(['report'], { input: log });
  t.match(text, { code: 1, stdout: /would have denied 1 request\.[\s\S]*By rule[\s\S]*By namespace[\s\S]*By user/ });
  const files = [fileOf(SAVINGS['UTF-16 from PowerShell'](log), 'a b.log'), '-'];
  const json = JSON.parse((await graceguard(['report', ...files, '-o', 'json'], { input: log })).stdout);
  t.equal(json.summary.denied, 2);
  t.ok(Date.parse(json.overrides[0].expires) > Date.now());

  const { stdout } = await graceguard(['report', '-o', 'overrides', '--expires', '2099-01-01'], { input: log });
  const policies = {
    'with no overrides': [POLICY_HEAD, 1],
    'with overrides, and no final newline': [`${POLICY_HEAD}overrides:\n- match: {}\nmode: enforce`, 2],
    'in JSON': ['{"apiVersion": "graceguard.dev/v1", "kind": "Policy", "overrides": [{"match": {}}]}', 2],
  };
  for (const [name, [policy, amount]] of Object.entries(policies))
    t.equal((await policyOf(policy + stdout)).file.overrides.length, amount, `its overrides follow a policy ${name}`);

  t.match(await graceguard(['report', '-o', 'markdown'], { input: 'x\n' }), {
    code: 0,
    stdout: 'No decision in 1 line',
  });
  t.match(await graceguard(['report', 'absent.log']), { code: 2, stderr: 'cannot read absent.log: no such file' });
  t.match(await graceguard(['report', '--expires', '2001-01-01']), { code: 2, stderr: 'has not passed' });
});
