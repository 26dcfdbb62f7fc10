import t from 'tap';
import { auditNote, parseAuditNote } from '#src/admission/audit-note.js';
import { decisionOf, rulesBypassedIn } from '#src/admission/decision.js';
import { judge } from '#src/admission/judge.js';
import { answer } from '#src/admission/response.js';
import { parseReview } from '#src/admission/review.js';
import { emptyView } from '#src/kube/view.js';
import { findingJson, findingText } from '#src/output/findings/findings.js';
import { githubAnnotation } from '#src/output/findings/github.js';
import { Policy } from '#src/policy/policy.js';
import { recorded } from '#test/support/reviews.js';

const RULE = 'statefulset-scale-first';
const NOW = Date.parse('2027-01-01T12:00:00Z');
const STRICT = { breakGlass: { maxDuration: '4h', requireReason: true } };
const at = (time) => `2027-01-01T${time}Z`;
const glass = (until, reason, allow = RULE) => ({
  'graceguard.dev/allow': allow,
  ...(until && { 'graceguard.dev/allow-until': until }),
  ...(reason !== undefined && { 'graceguard.dev/allow-reason': reason }),
});

async function decide(annotations, policy, { now = NOW, ...more } = {}) {
  const review = recorded('statefulset-delete-replicas-3', { oldObject: { metadata: { annotations } }, ...more });
  const request = parseReview(review);
  const context = { policy: new Policy({ mode: 'enforce', ...policy }), view: emptyView(() => now) };
  const judgement = await judge(request, { ...context, onRuleError: (_, error) => t.error(error) });
  const { response } = answer(request, judgement);
  const finding = judgement.findings.find(({ rule }) => rule === RULE);
  return { finding, response, message: response.status?.message, decision: decisionOf(request, judgement) };
}

/** What the printed command does to the annotations. */
function annotated(annotations, message) {
  const words = /: kubectl .*annotate (.*)/.exec(message)[1].match(/'[^']*'|\S+/g);
  const changes = words.map((word) => word.replaceAll("'", '')).filter((word) => word.startsWith('graceguard.dev/'));
  const next = { ...annotations, ...Object.fromEntries(changes.map((change) => change.split('='))) };
  return Object.fromEntries(Object.entries(next).filter(([key, value]) => value && !changes.includes(`${key}-`)));
}

t.test('an exception counts only within the limits of the policy', async (t) => {
  const lifted = { ...STRICT, overrides: [{ match: {}, breakGlass: true }] };
  const longer = { ...STRICT, overrides: [{ match: {}, breakGlass: { maxDuration: '12h' } }] };
  const unread = {
    ...STRICT,
    overrides: [{ match: { namespaceSelector: { matchLabels: { a: 'b' } } }, breakGlass: true }],
  };
  const cases = [
    ['within both', glass(at('13:00:00'), 'INC-1'), STRICT, 'audit'],
    ['at the limit', glass(at('16:00:00'), 'INC-1'), STRICT, 'audit'],
    ['a second past the limit', glass(at('16:00:01'), 'INC-1'), STRICT, 'deny', /at most 4h ahead\.$/],
    ['with no end', glass(undefined, 'INC-1'), STRICT, 'deny', /allow-until, at most 4h ahead/],
    ['through a day that has 12 hours left', glass('2027-01-01', 'INC-1'), STRICT, 'deny', /at most 4h/],
    ['with no reason', glass(at('13:00:00')), STRICT, 'deny', /needs graceguard.dev\/allow-reason\.$/],
    ['with a blank reason', glass(at('13:00:00'), ' \n\u200b'), STRICT, 'deny', /allow-reason/],
    ['with the placeholder', glass(at('13:00:00'), 'YOUR REASON '), STRICT, 'deny', /in place of YOUR REASON\.$/],
    ['with neither', glass(), STRICT, 'deny', /ahead, and graceguard.dev\/allow-reason/],
    ['expired', glass(at('11:00:00'), 'INC-1'), STRICT, 'deny'],
    ['with no limits', glass(), { breakGlass: {} }, 'audit'],
    ['where an override lifts the limits', glass(), lifted, 'audit'],
    ['where one may, by labels that could not be read', glass(), unread, 'warn', /allow-reason/],
    ['which is no help with no exception', {}, unread, 'deny'],
    ['where an override raises one', glass('2027-01-01', 'INC-1'), longer, 'audit'],
    ['which keeps the other', glass('2027-01-01'), longer, 'deny', /allow-reason/],
  ];
  for (const [title, annotations, policy, action, lack] of cases) {
    const { finding } = await decide(annotations, policy);
    t.equal(finding.action, action, title);
    if (lack) t.match(finding.message, lack, 'and the denial says what is missing');
    else t.notMatch(finding.message, 'is ignored');
  }
});

t.test('the printed command gets past the denial, under every policy and from every start', async (t) => {
  const policies = [true, STRICT.breakGlass, { requireReason: true }, { maxDuration: '1h' }, { maxDuration: '30s' }];
  const starts = [{}, glass('2099-01-01', 'old', 'other'), glass('2020-01-01', 'old'), glass(undefined, '', 'other')];
  for (const breakGlass of policies)
    for (const start of starts) {
      const next = annotated(start, (await decide(start, { breakGlass })).message.replace('YOUR REASON', 'INC-1'));
      // The next replica's clock is a second behind.
      const { response } = await decide(next, { breakGlass }, { now: NOW - 1000 });
      t.ok(response.allowed, JSON.stringify([breakGlass, start]));
    }
  const after = async (start, policy) => annotated(start, (await decide(start, policy)).message);
  t.same(await after(glass('2020-01-01', 'old'), {}), glass(at('13:00:00')), 'an old reason is not used again');
  t.same(
    await after(glass('2099-01-01', 'old', 'other'), STRICT),
    glass(at('13:00:00'), 'YOUR REASON'),
    'an exception that was ignored is not revived',
  );
  const pasted = await after(glass(at('14:00:00'), 'INC-1', 'other'), STRICT);
  t.same(
    await after(pasted, STRICT),
    glass(at('14:00:00'), 'YOUR REASON', `other,${RULE}`),
    'nor is an active one lost',
  );
});

t.test('a use is a request that was carried out', async (t) => {
  const usesOf = async (...args) => rulesBypassedIn((await decide(...args)).decision);
  t.same(await usesOf(glass(), {}), [RULE]);
  t.same(await usesOf(glass(), { mode: 'audit' }), [RULE]);
  t.same(await usesOf(glass(), {}, { dryRun: true }), []);
  t.same(await usesOf(glass(), STRICT), []);
  const { decision } = await decide(glass(), {});
  t.same(rulesBypassedIn({ ...decision, findings: [...decision.findings, { rule: 'other', action: 'deny' }] }), []);
  t.same(rulesBypassedIn({ ...decision, route: 'mutate' }), []);
});

t.test('a reason is one short line, with no secret in it', async (t) => {
  const reasonOf = async (reason) => (await decide(glass(undefined, reason), {})).decision.allowReason;
  t.equal(await reasonOf('a\n\x1b[31mb password=hunter2secret'), 'a b password=***');
  t.equal((await reasonOf('x'.repeat(250_000))).length, 200);
  t.equal((await decide({ 'graceguard.dev/allow-reason': 'unused' }, {})).decision.allowReason, undefined);
});

t.test('an audit note gives back the finding, the dry run and the reason', async (t) => {
  const reason = 'deny (under enforce: deny): dry run';
  const { finding, response } = await decide(glass(undefined, reason), {});
  t.match(parseAuditNote(RULE, response.auditAnnotations[RULE]), {
    dryRun: false,
    allowReason: reason,
    findings: { length: 1, 0: { rule: RULE, action: 'audit', enforced: 'audit', loweredBy: ['break-glass'] } },
  });
  t.equal(parseAuditNote(RULE, auditNote([finding], true)).dryRun, true);
  t.match(
    parseAuditNote(RULE, 'warn: [x] y\nunder enforce: deny\nbreak glass: a\ndry run\ndeny: b'),
    { dryRun: false, findings: { length: 1, 0: { action: 'warn', enforced: 'deny' } } },
    "an exported policy's reason can have several lines, and none is taken for a mark",
  );
  t.equal(parseAuditNote('would-patch', '[{"op":"add"}]'), undefined);
});

t.test('loweredBy names an override that made the action milder', async (t) => {
  const loweredBy = async (action, override, more) => {
    const policy = { rules: { [RULE]: { action } }, overrides: [{ match: {}, ...override }], ...more };
    return (await decide({}, policy)).finding.loweredBy;
  };
  const setting = (action) => ({ rules: { [RULE]: { action } } });
  t.same(await loweredBy('deny', setting('warn')), ['override']);
  t.same(await loweredBy('deny', setting('warn'), { mode: 'audit' }), ['override', 'mode']);
  t.same(await loweredBy('warn', setting('deny')), []);
  t.same(await loweredBy('warn', { events: false }), []);
  t.same(await loweredBy('deny', { mode: 'warn' }), ['mode']);
});

t.test('the contact ends every denial, and nothing else', async (t) => {
  const contact = 'Ask in #platform.';
  const { message, finding } = await decide({}, { contact: 'Ask in\n#platform.\n' });
  t.match(message, /annotate .*Z\nAsk in #platform\.$/, 'on a line of its own, after the command');
  t.match(findingText(finding), /\n {2}Ask in #platform\.\n$/);
  t.match(githubAnnotation(finding), /Ask in #platform\.\n$/);
  t.equal(findingJson(finding).contact, contact);
  t.match((await decide({}, { contact, breakGlass: false })).message, /\nAsk in #platform\.$/);
  const team = { contact, overrides: [{ match: { kinds: ['StatefulSet'] }, contact: 'Page the DBA.' }] };
  t.match((await decide({}, team)).message, /\nPage the DBA\.$/);
  t.notMatch(JSON.stringify((await decide({}, { contact, mode: 'warn' })).response), 'platform');
});
