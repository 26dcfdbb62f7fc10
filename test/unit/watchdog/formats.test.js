import t from 'tap';
import { FORMATS } from '#src/watchdog/notify/formats.js';
import { clearedMessage } from '#src/watchdog/notify/message.js';

const CLEARED = clearedMessage({ subject: 'node/a', cluster: 'lab', openedAt: 0 });
const STUCK = {
  ...CLEARED,
  status: 'stuck',
  title: 'title',
  summary: 'Node a is NotReady.',
  nextSteps: [
    { code: 'do-not', text: 'Do not force delete the pod.' },
    { code: 'repair', text: 'Restart the node' },
    { code: 'inspect', text: 'See the evidence', command: 'kubectl get node a' },
  ],
};

t.test('text has the cause, the numbered fix, and then what to avoid', async (t) => {
  const lines = [
    'Cause: Node a is NotReady.',
    'Fix:',
    '1. Restart the node',
    '2. See the evidence: kubectl get node a',
    'Avoid: Do not force delete the pod.',
  ];
  t.same(FORMATS.slack.body(STUCK, 0).text.split('\n'), ['title', ...lines]);
  t.same(FORMATS.alertmanager.body(STUCK, 0)[0].annotations.description.split('\n'), lines);
});

t.test('a cleared incident has no cause and no fix', async (t) => {
  t.equal(FORMATS.slack.body(CLEARED, 0).text, `${CLEARED.title}\n${CLEARED.summary}`);
});

t.test('JSON keeps every step in its order', async (t) => {
  t.same(FORMATS.json.body(STUCK, 0).nextSteps, STUCK.nextSteps);
});
