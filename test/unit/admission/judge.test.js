import t from 'tap';
import { judge } from '#src/admission/judge.js';
import { answer } from '#src/admission/response.js';
import { parseReview } from '#src/admission/review.js';
import { emptyView } from '#src/kube/view.js';
import { Policy } from '#src/policy/policy.js';
import { recorded } from '#test/support/reviews.js';
import { judgeCase, TABLES } from '../rules/engine.js';

const RULE = 'statefulset-scale-first';
const NOW = Date.parse('2027-01-01T12:00:00Z');
const by = (username, groups = []) => ({ userInfo: { username, groups } });
const annotated = (annotations) => ({ oldObject: { metadata: { annotations } } });
const allow = (more) => annotated({ 'graceguard.dev/allow': `other, ${RULE}`, ...more });

async function decide(more, policy, name = 'statefulset-delete-replicas-3') {
  const request = parseReview(recorded(name, more));
  const context = {
    policy: new Policy({ mode: 'enforce', ...policy }),
    view: emptyView(() => NOW),
    onRuleError: (_, error) => t.error(error),
  };
  const judgement = await judge(request, context);
  return { findings: judgement.findings, response: answer(request, judgement).response };
}

t.test("a finding's action starts as the rule's, and can only be lowered", async (t) => {
  const pipeline = by('system:serviceaccount:ci:deployer');
  const maybe = (layer) => ({ overrides: [{ match: { namespaceSelector: { matchLabels: { a: 'b' } } }, ...layer }] });
  const cases = [
    ['a person', {}, {}, 'deny'],
    ['a rule set to warn', {}, { rules: { [RULE]: { action: 'warn' } } }, 'warn'],
    ['a rule that is off', {}, { rules: { [RULE]: { action: 'off' } } }, undefined],
    [
      'the garbage collector',
      by('system:serviceaccount:kube-system:generic-garbage-collector'),
      { rules: { [RULE]: { denyAutomation: true } } },
      undefined,
    ],
    ["k3s's cloud controller", by('k3s-cloud-controller-manager'), {}, undefined],
    ['a kubelet', by('system:node:n1'), {}, undefined],
    ['another account in kube-system', by('system:serviceaccount:kube-system:argocd-manager'), {}, 'warn'],
    ['a service account', pipeline, {}, 'warn'],
    ['the same, with denyAutomation', pipeline, { rules: { [RULE]: { denyAutomation: true } } }, 'deny'],
    ["k3s's supervisor", by('system:k3s-supervisor'), {}, 'warn'],
    ["RKE2's supervisor", by('system:rke2-supervisor'), {}, 'warn'],
    ["a cloud's own user", by('eks:node-manager'), {}, 'warn'],
    ["k3s's administrator", by('system:admin', ['system:masters']), {}, 'deny'],
    ["the policy's automation", by('bot', ['robots']), { automation: { groups: ['robots'] } }, 'warn'],
    ['break glass', allow(), {}, 'audit'],
    ['break glass for another rule', annotated({ 'graceguard.dev/allow': 'volume-in-use' }), {}, 'deny'],
    ['break glass until today', allow({ 'graceguard.dev/allow-until': '2027-01-01' }), {}, 'audit'],
    ['break glass that has run out', allow({ 'graceguard.dev/allow-until': '2027-01-01T11:00:00Z' }), {}, 'deny'],
    ['break glass with an end that cannot be read', allow({ 'graceguard.dev/allow-until': 'tomorrow' }), {}, 'deny'],
    ['break glass turned off', allow(), { breakGlass: false }, 'deny'],
    ['warn mode', {}, { mode: 'warn' }, 'warn'],
    ['audit mode', {}, { mode: 'audit' }, 'audit'],
    ['an override whose labels could not be read', {}, maybe({ rules: { [RULE]: { action: 'off' } } }), 'warn'],
    ['the same, about another rule', {}, maybe({ rules: { 'volume-in-use': { action: 'off' } } }), 'deny'],
  ];
  for (const [title, request, policy, action] of cases)
    t.equal((await decide(request, policy)).findings[0]?.action, action, title);
});

t.test('a denial shows the break-glass command only where that would work', async (t) => {
  t.match(
    (await decide({}, {})).response.status.message,
    `kubectl -n sts annotate --overwrite statefulset db graceguard.dev/allow=${RULE}`,
  );
  t.notMatch((await decide({}, { breakGlass: false })).response.status.message, 'annotate');
  const until = (await decide(allow({ 'graceguard.dev/allow-until': '2020-01-01' }), {})).response.status.message;
  t.match(
    until,
    `graceguard.dev/allow=${RULE} graceguard.dev/allow-until=2027-01-01T13:00:00Z`,
    'it sets an end, an hour ahead',
  );
  const later = annotated({ 'graceguard.dev/allow': 'other', 'graceguard.dev/allow-until': '2027-03-01T00:00:00Z' });
  t.match(
    (await decide(later, {})).response.status.message,
    'allow-until=2027-03-01T00:00:00Z',
    'or keeps a later one',
  );
  t.match(
    (await decide(annotated({ 'graceguard.dev/allow': 'other' }), {})).response.status.message,
    `allow=other,${RULE}`,
    'and keeps other exceptions',
  );
});

t.test('a denial offers the operation that does the job, and its warning stays one line', async (t) => {
  t.match(
    (await decide({}, {})).response.status.message,
    /\nOr delete in a safe order: kubectl graceguard teardown statefulset\/db -n sts\n/,
  );
  t.equal((await decide({}, { mode: 'warn' })).response.warnings.length, 1);
});

t.test('all denials go in one 403', async (t) => {
  const object = {
    spec: {
      template: {
        spec: {
          terminationGracePeriodSeconds: 99999,
          containers: [{ name: 'a', lifecycle: { preStop: { sleep: { seconds: 99999 } } } }],
        },
      },
    },
  };
  const { response } = await decide(
    { object },
    { rules: { 'prestop-outlasts-grace': { action: 'deny' } } },
    'statefulset-create',
  );
  t.match(response.status, {
    code: 403,
    message: /^\[grace-period-limits\] .*\n\[prestop-outlasts-grace\] .*\nTo go ahead anyway, add the annotation/,
  });
});

t.test('a warning is one line of at most 256 characters, and never holds half a command', async (t) => {
  for (const name of ['db', 'x'.repeat(60), 'x'.repeat(253), 'a\nb\u001b[0m']) {
    const [warning] = (await decide({ name, namespace: 'n'.repeat(40) }, { mode: 'warn' })).response.warnings;
    t.match(warning, /^\[statefulset-scale-first\] [ -~]{1,230}$/);
    t.equal(warning.includes('kubectl'), warning.endsWith('--replicas=0'));
  }
});

t.test('audit says what would have happened, and nothing else', async (t) => {
  const { response } = await decide({}, { mode: 'audit' });
  t.same(Object.keys(response), ['uid', 'allowed', 'auditAnnotations']);
  t.match(response, { allowed: true, auditAnnotations: { [RULE]: 'audit (under enforce: deny)' } });
});

t.test('a fix says "now" only where the delete is carried out', async (t) => {
  for (const id of ['delete-destroys-data', 'volume-in-use']) {
    const example = TABLES.get(id).cases.find(({ says }) => /To keep the data|Retain/.test(says));
    const fixOf = async (more) => (await judgeCase(id, { ...example, ...more })).findings[0].fix;
    t.match(await fixOf({}), /^To keep the data, run now: /, id);
    for (const [title, more] of [
      ['denied by another rule', { policy: { protect: [{ match: { kinds: [example.request.oldObject.kind] } }] } }],
      ['denied by this rule', { options: { action: 'deny' } }],
      ['a dry run', { request: { ...example.request, dryRun: true } }],
    ])
      t.match(await fixOf(more), /^To keep the data, first run: /, title);
  }
});
