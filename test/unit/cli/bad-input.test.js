import { readFileSync } from 'node:fs';
import t from 'tap';
import { graceguard, MAIN } from '#test/support/cli.js';
import { fileOf, POLICY_HEAD } from '#test/support/files.js';
import { pod, workload } from '#test/support/objects.js';
import { run } from '#test/support/process.js';
import { recorded } from '#test/support/reviews.js';

/** A hang fails the test that caused it. */
const PATIENCE = { timeout: 20_000, killSignal: 'SIGKILL' };
const jsonFile = (value) => fileOf(JSON.stringify(value), 'input.json');

t.test('aliases that expand without bound are refused', async (t) => {
  const tower = (base, wrap) =>
    Array.from({ length: 14 }, (_, n) => `a${n}: &a${n} ${n ? wrap(Array(9).fill(`*a${n - 1}`)) : base}\n`).join('');
  const lists = tower('[]', (aliases) => `[${aliases}]`);
  const texts = {
    'empty lists': lists,
    'empty maps': tower('{}', (aliases) => `{${aliases.map((alias, key) => `k${key}: ${alias}`)}}`),
    'merge keys': tower('{}', (aliases) => `{<<: [${aliases}]}`),
    'a long string': `a: &a ${'x'.repeat(100_000)}\nb: [${Array(5000).fill('*a')}]\n`,
    'many documents': `${lists.split('\n').slice(0, 6).join('\n')}\n---\n`.repeat(50),
  };
  const refused = { code: 2, stderr: /aliases expand to more than/ };
  for (const [name, text] of Object.entries(texts))
    t.match(await graceguard(['check', fileOf(text)], PATIENCE), refused, name);
  const serve = ['serve', '--port=0', '--metrics-port=0', '--policy', fileOf(POLICY_HEAD + lists)];
  t.match(await graceguard(serve, PATIENCE), refused, 'as a policy');
  t.match(await graceguard(['why', '--kubeconfig', fileOf(lists)], PATIENCE), refused, 'as a kubeconfig');
});

t.test('a time that cannot be read is an error that names the object and the field', async (t) => {
  const named = (kind, more) => ({ kind, metadata: { name: 'x' }, ...more });
  const ended = { state: { terminated: { finishedAt: '2026-06-01T11:00:00' } } };
  const cases = [
    ['metadata.deletionTimestamp', pod('shop', 'x', { metadata: { deletionTimestamp: '2026-06-01 11:50:30Z' } })],
    ['metadata.deletionTimestamp', pod('shop', 'x', { metadata: { deletionTimestamp: 1_780_000_000 } })],
    [
      'status.containerStatuses[0].state.terminated.finishedAt',
      pod('shop', 'x', { status: { containerStatuses: [ended] } }),
    ],
    ['spec.renewTime', named('Lease', { spec: { renewTime: '2026-02-30T00:00:00Z' } })],
    ['spec.taints[0].timeAdded', named('Node', { spec: { taints: [{ timeAdded: '' }] } })],
    [
      'status.conditions[0].lastHeartbeatTime',
      named('Node', { status: { conditions: [{ lastHeartbeatTime: 'now' }] } }),
    ],
    ['series.lastObservedTime', named('Event', { series: { lastObservedTime: '5m' } })],
    ['metadata.deletionTimestamp', { kind: 'Widget', metadata: { name: 'x', deletionTimestamp: 'Monday' } }],
  ];
  const why = (list) => graceguard(['why', '-A', '-f', jsonFile({ kind: 'List', ...list })]);
  for (const [field, object] of cases) {
    const { code, stderr } = await why({ items: [pod('shop', 'web'), object] });
    t.match({ code, stderr }, { code: 2, stderr: `x: ${field} must be an RFC 3339 time` }, `${object.kind} ${field}`);
  }
  t.match(await why({ capturedAt: 'noon', items: [pod('shop', 'web')] }), { code: 2, stderr: /capturedAt must be/ });
  const review = recorded('pod-delete-force', { oldObject: { metadata: { deletionTimestamp: 'noon' } } });
  for (const input of [review, cases[0][1]])
    t.match(await graceguard(['check', jsonFile(input)]), { code: 2, stderr: /deletionTimestamp must be/ }, input.kind);
  const fine = pod('shop', 'web', {
    metadata: { creationTimestamp: null },
    status: { startTime: '2028-02-29T23:00:00.5-02:00' },
  });
  t.match(await why({ items: [fine] }), { code: 0 }, 'null, a leap day and an offset are read');
});

t.test('a short write fails the command, and leaves the file as it was', async (t) => {
  const spec = { terminationGracePeriodSeconds: 999_999 };
  const manifest = jsonFile(workload('StatefulSet', { namespace: 'shop', name: 'db', spec }));
  const commands = [
    ['check', manifest, '-o', 'sarif'],
    ['webhook-config', '--service', 'a/b', '-o', 'json'],
    ['why', '--help'],
  ];
  for (const args of commands) {
    const env = { OUT: fileOf('earlier\n') };
    const result = await run('sh', ['-c', 'ulimit -f 1; exec "$@" >> "$OUT"', 'sh', process.execPath, MAIN, ...args], {
      env,
    });
    t.match(result, { code: 2, stderr: /could not write to standard output: .*EFBIG/ }, args[0]);
    t.equal(readFileSync(env.OUT, 'utf8'), 'earlier\n');
  }
});
