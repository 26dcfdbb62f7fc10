// The shapes of audit events that the lab's API server does not write. test/integration/history.test.js reads a real log.
import t from 'tap';
import { reportOf } from '#src/commands/report/report.js';
import { Tally } from '#src/commands/report/tally.js';

const KEY = 'validate.graceguard.dev/statefulset-scale-first';
const event = (more) => ({
  kind: 'Event',
  apiVersion: 'audit.k8s.io/v1',
  stage: 'ResponseComplete',
  requestURI: '/apis/apps/v1/namespaces/shop/statefulsets/db',
  verb: 'delete',
  user: { username: 'alice' },
  objectRef: { resource: 'statefulsets', namespace: 'shop', name: 'db', apiGroup: 'apps' },
  requestReceivedTimestamp: '2027-01-05T10:00:00.123456Z',
  annotations: { 'authorization.k8s.io/decision': 'allow', [KEY]: 'audit (under enforce: deny): It has 3 replicas.' },
  ...more,
});

function report(lines, since) {
  const tally = new Tally(since);
  for (const line of lines) tally.addLine(typeof line === 'string' ? line : JSON.stringify(line));
  return reportOf(tally, '2099-01-01');
}

t.test('an event is read through whatever surrounds it', async (t) => {
  const plain = report([event()]);
  t.match(plain.denials, [{ rule: 'statefulset-scale-first', user: 'alice', kind: 'StatefulSet', names: ['db'] }]);
  const text = JSON.stringify(event());
  const wrappings = {
    CloudWatch: { timestamp: 1, message: text },
    'Azure Monitor': { category: 'kube-audit', properties: { log: text } },
    'an audit webhook': {
      kind: 'EventList',
      apiVersion: 'audit.k8s.io/v1',
      items: [event({ annotations: {} }), event()],
    },
    'a writer that escapes slashes': text.replaceAll('/', '\\/'),
  };
  for (const [name, line] of Object.entries(wrappings)) t.strictSame(report([line]), plain, name);
  t.has(report([text.slice(0, -10)]).summary, { damaged: 1, decisions: 0 });
});

t.test('a request counts once, and only if it is ours', async (t) => {
  const exported = { 'graceguard-statefulset-scale-first-warn/statefulset-scale-first': 'deny: [x] y' };
  const others = [
    event({ stage: 'ResponseStarted' }),
    event({ annotations: { 'validate.example.com/rule': 'deny (under enforce: deny): no' } }),
    event({ annotations: { 'mutate.graceguard.dev/would-patch': '[]' } }),
  ];
  const both = event({ annotations: { ...exported, ...event().annotations } });
  t.has(report([...others, both]).summary, { decisions: 1, denied: 1, alreadyDenied: 0, damaged: 0 });
  const annotations = { 'protect.graceguard.dev/deletion-protection': 'deny (under enforce: deny): It is protected.' };
  t.match(
    report([event({ annotations })]).unsafeToAllow,
    [{ rule: 'deletion-protection' }],
    'from any webhook of ours',
  );
  t.has(report([event({ requestURI: '/x?dryRun=All' })]).summary, { dryRuns: 1, denied: 0 });
  t.equal(report([event()], Date.parse('2027-01-05T10:00:01Z')).summary.decisions, 0, '--since');
});

t.test('what an event lacks is worked out', async (t) => {
  const objectRef = { resource: 'kafkas', apiGroup: 'kafka.strimzi.io', namespace: 'shop' };
  t.match(report([event({ objectRef, impersonatedUser: { username: 'bob' } })]).denials, [
    { kind: 'kafkas.kafka.strimzi.io', user: 'bob', names: null },
  ]);
  const message = 'warn (under enforce: deny): Pod shop/db has 604800s (7d) of grace, above the limit of 86400s.';
  const { overrides } = report([event({ annotations: { 'validate.graceguard.dev/grace-period-limits': message } })]);
  t.same(overrides[0].rules, { 'grace-period-limits': { maxSeconds: 604800 } });
});
