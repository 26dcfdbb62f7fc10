import t from 'tap';
import { answer, lineOf } from '#src/admission/response.js';
import { Policy } from '#src/policy/policy.js';
import { RULES } from '#src/rules/index.js';
import { holds } from './cel.js';
import { judgeCase, TABLES } from './engine.js';

const LONG_NAMES = {
  shop: 'payments-production',
  db: 'postgres-primary',
  web: 'checkout-frontend',
  'worker-3': 'ip-10-120-142-37.eu-west-1.compute.internal',
  'pv-1': 'pvc-3f9a1c2e-7b4d-4e58-9a41-2b6d8e90c1aa',
};

function withLongNames(example) {
  const { request, cluster, gone, policy } = example;
  const names = new RegExp(`\\b(${Object.keys(LONG_NAMES).join('|')})\\b`, 'g');
  const text = JSON.stringify({ request, cluster, gone, policy }).replace(names, (name) => LONG_NAMES[name]);
  return { ...example, ...JSON.parse(text) };
}

/** Whether the API server would send this request for the rule's sake. */
function isSent({ triggers, alsoJudges }, request) {
  return (
    alsoJudges?.(request) ||
    triggers.some(
      ({ group, resources, operations, when }) =>
        group === request.group &&
        resources.includes(request.resource) &&
        operations.includes(request.operation) &&
        (!when || holds(when, request)),
    )
  );
}

async function checkWarning(t, id, example) {
  const long = withLongNames(example);
  const judgement = await judgeCase(id, { ...long, policy: { ...long.policy, mode: 'warn' } });
  const { warnings } = answer(judgement.request, {
    ...judgement,
    findings: [{ ...judgement.findings[0], operation: undefined }],
  }).response;
  const { fix } = judgement.findings[0];
  t.match(
    warnings.join('\n'),
    /^[ -~]{1,256}(\n[ -~]{1,256})?$/,
    'with long names, its warning is a short line or two',
  );
  t.match(warnings[0], TABLES.get(id).gist, 'that says what will go wrong');
  t.equal(warnings.at(-1).slice(-fix.length), fix, 'and ends with the whole fix');
}

async function checkCase(t, rule, example) {
  const { action, cluster, evident = !cluster, says = [], never } = example;
  const { request, findings } = await judgeCase(rule.id, example);
  t.strictSame(
    findings.map((finding) => finding.action),
    action ? [action] : [],
    'its action',
  );
  const blind = await judgeCase(rule.id, { ...example, failing: true });
  t.equal(
    blind.findings.some((finding) => finding.action === 'deny'),
    action === 'deny' && evident,
    'when every lookup fails, it denies only what the request shows',
  );
  // Evaluated for every case, since a condition that throws skips the webhook for the other rules too.
  const sent = isSent(
    new Policy(example.policy).rules.find(({ id }) => id === rule.id),
    request,
  );
  if (findings.length === 0) return;
  t.ok(sent, 'a trigger lets the request through to the webhook');
  for (const pattern of [says].flat()) t.match(lineOf(findings[0]), pattern, 'its message');
  if (never) t.notMatch(lineOf(findings[0]), never, 'what it must not say');
  if (action !== 'audit') await checkWarning(t, rule.id, example);
}

t.test('every rule has a table with a firing case and a passing case, and every table has a rule', async (t) => {
  t.strictSame([...TABLES.keys()].sort(), RULES.map(({ id }) => id).sort());
  for (const { id, action } of RULES) {
    const actions = TABLES.get(id)?.cases.map((example) => example.action) ?? [];
    t.ok(actions.includes(action), `${id} fires at its default action`);
    t.ok(actions.includes(undefined), `${id} passes something`);
  }
});

for (const rule of RULES) {
  const { cases = [] } = TABLES.get(rule.id) ?? {};
  t.test(rule.id, async (t) => {
    for (const example of cases) {
      const verb = { deny: 'denies', warn: 'warns of', audit: 'records' }[example.action] ?? 'passes';
      await t.test(`${verb} ${example.name}`, (t) => checkCase(t, rule, example));
    }
    await t.test('says nothing when it is off, or to the control plane and kubelets', async (t) => {
      const users = ['system:serviceaccount:kube-system:generic-garbage-collector', 'system:node:worker-3'];
      for (const change of [{ options: { action: 'off' } }, ...users.map((user) => ({ user }))])
        t.strictSame((await judgeCase(rule.id, { ...cases[0], ...change })).findings, []);
    });
  });
}
