import t from 'tap';
import { parsePolicy } from '#src/policy/load.js';
import { customRule, on } from '#test/support/custom-rules.js';
import { POLICY_HEAD } from '#test/support/files.js';

const load = (...texts) =>
  parsePolicy(
    texts.map((text, n) => ({ file: `${n}.yaml`, text: POLICY_HEAD + text })),
    'policy',
  );

t.test('protect and customRules add up across files, and the limits of break glass merge key by key', async (t) => {
  const own = (id) =>
    `protect: [{match: {names: [${id}]}}]\ncustomRules: [${JSON.stringify(customRule(id, on('DELETE', 'pods'), 'true'))}]\n`;
  const policy = await load(
    `${own('a')}contact: First.\nbreakGlass: {maxDuration: 4h}\nrules: {b: {action: warn}}\n`,
    `${own('b')}contact: Second.\nbreakGlass: {requireReason: true}\n`,
    'protect:\ncustomRules:\n',
  );
  t.same(
    policy.protections.map(({ entry }) => entry.match.names),
    [['a'], ['b']],
  );
  t.same(
    policy.customRules.map((rule) => [rule.id, policy.base.rule(rule).action]),
    [
      ['a', 'deny'],
      ['b', 'warn'],
    ],
  );
  t.match(policy.base, { contact: 'Second.', breakGlass: { maxDuration: 4 * 3_600_000, requireReason: true } });
  t.equal(policy.under([{ breakGlass: false }]).breakGlass, false);
});

t.test('an entry of protect holds from the start of its first day to the end of its last', async (t) => {
  const match = '{kinds: [Namespace, Kafka.kafka.strimzi.io], namespaceSelector: {matchLabels: {env: prod}}}';
  const [entry] = (await load(`protect: [{match: ${match}, starts: 2027-12-20, expires: 2028-01-03}]`)).protections;
  const times = ['2027-12-19T23:59:59Z', '2027-12-20T00:00:00Z', '2028-01-03T23:59:59Z', '2028-01-04T00:00:00Z'];
  t.same(
    times.map((time) => entry.isActive(Date.parse(time))),
    [false, true, true, false],
  );
  const kafka = { kind: 'Kafka', group: 'kafka.strimzi.io', namespace: 'a', name: 'k', labels: {} };
  const prod = { env: 'prod' };
  t.equal(entry.covers({ ...kafka, namespaceLabels: prod }), true);
  t.equal(entry.covers({ ...kafka, group: 'example.com', namespaceLabels: prod }), false);
  t.equal(entry.covers(kafka), undefined, "the namespace's labels are not known");
  t.equal(entry.covers({ kind: 'Namespace', name: 'a', labels: prod }), true);
});

t.test('a mistake that would protect nothing is refused', async (t) => {
  const cases = {
    'protect: [{match: {kinds: [StatefullSet]}}]': 'did you mean "StatefulSet"?',
    'protect: [{match: {kinds: [PVC]}}]': 'protect[0].match.kinds[0]: must be a kind',
    'protect: [{match: {}, starts: soon}]': 'protect[0].starts: must be a date',
    'protect: [{match: {}, starts: 2028-01-04, expires: 2028-01-03}]': 'must be after starts',
    'protect: [{reason: Data.}]': 'needs the key "match"',
    'breakGlass: {maxDuration: 0s}': 'must be above 0',
    'breakGlass: 4h': 'must be a mapping, or true or false',
  };
  for (const [text, wanted] of Object.entries(cases)) {
    const message = await load(text).then(
      () => 'accepted',
      (error) => error.message,
    );
    t.ok(message.startsWith('0.yaml:3: ') && message.includes(wanted), message);
  }
});
