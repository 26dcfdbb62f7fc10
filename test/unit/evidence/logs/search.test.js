// Which logs are read, and which of their errors is the current one.
import t from 'tap';
import { FORBIDDEN } from '#src/kube/view.js';
import { deleted, findIn, minutesAgo, NOW, OPERATOR, operatorPod, searchIn } from '#test/support/logs.js';

const line = (minutes, level, msg, name = 'db') =>
  JSON.stringify({ level, ts: minutesAgo(minutes), msg, ...(name && { namespace: 'shop', name }) });
const general = (minutes, msg) => line(minutes, 'error', msg, null);
const WATCH = 'Failed to watch *v1.Secret: secrets is forbidden';

t.test('the current error', async (t) => {
  const cases = {
    'is the latest': [[line(30, 'error', 'old'), line(10, 'error', 'new'), line(1, 'error', 'no', 'web')], 'new'],
    'is not older than the deletion': [[line(61, 'error', 'before')], undefined],
    'is not followed by a success': [
      [line(30, 'error', 'quota'), line(20, 'info', 'Successfully reconciled')],
      undefined,
    ],
    'survives a success of the same attempt': [
      [line(9, 'error', 'quota'), line(9, 'info', 'Successfully synced')],
      'quota',
    ],
    'survives a success that also came before it': [
      [line(30, 'info', 'Successfully synced'), line(20, 'error', 'quota'), line(5, 'info', 'Successfully synced')],
      'quota',
    ],
    'gives way to a later wait': [
      [line(30, 'error', 'quota'), line(5, 'info', 'Waiting for 2 hooks')],
      'Waiting for 2 hooks',
    ],
    'is not a conflict, if there is another': [
      [line(9, 'error', 'quota'), line(8, 'error', 'the object has been modified; please apply your changes')],
      'quota',
    ],
    'is not a count of no errors': [
      [line(5, 'info', 'Synced with 0 errors'), line(4, 'info', 'done, failed=0')],
      undefined,
    ],
    'may be that the object is skipped': [[line(5, 'info', 'No class, skipping')], 'No class, skipping'],
    'may be a reason to keep it': [[line(5, 'info', 'It will not be deleted')], 'It will not be deleted'],
    'may be a failing watch': [[general(2, WATCH), general(1, 'timed out waiting for cache to be synced')], WATCH],
    'is not a watch that failed long ago': [[general(30, WATCH)], undefined],
    'is not a watch that failed before the object was worked on': [
      [general(3, WATCH), line(1, 'info', 'Hi')],
      undefined,
    ],
    'is not a watch that merely ended': [[general(1, 'Failed to watch *v1.Pod: too old resource version')], undefined],
    'is not any error that names nothing': [[general(1, 'could not send metrics')], undefined],
    "is the object's own before the controller's": [[line(9, 'error', 'quota'), general(1, WATCH)], 'quota'],
  };
  for (const [name, [lines, text]] of Object.entries(cases)) t.equal((await findIn(lines)).error?.text, text, name);
  t.match((await findIn([line(5, 'info', 'Waiting for a hook')])).error, { level: 'info', about: 'object' });
  t.match((await findIn([general(1, WATCH)])).error, { level: 'error', about: 'controller' });
});

t.test('silence is measured from the last mention, as far back as the log goes', async (t) => {
  const finding = await findIn([
    line(90, 'info', 'Starting', null),
    line(70, 'info', 'Created'),
    line(1, 'info', 'Hi', 'web'),
  ]);
  t.has(finding, { lastMention: 'Created', lastMentionAt: NOW - 70 * 60_000, reachesBackTo: NOW - 90 * 60_000 });
  t.equal((await findIn(['no time here'])).reachesBackTo, undefined);
});

t.test('a crash', async (t) => {
  const panic = [
    'panic: runtime error: nil map',
    '',
    'goroutine 1 [running]:',
    'main.drop(0x1)',
    '\t/src/main.go:9 +0x1d',
  ];
  const ended = (minutes) => ({ terminated: { exitCode: 2, finishedAt: minutesAgo(minutes) } });
  const after = async (status, current, previous) => {
    const textOf = (log) => (log.previous ? previous : current)?.join('\n');
    const { ask, asked } = searchIn(textOf, [operatorPod('operator-5d9-a', { status })]);
    return { ...(await ask()).error, asked: asked.length };
  };
  const looping = { state: { waiting: { reason: 'CrashLoopBackOff' } }, lastState: ended(2) };
  const text = 'panic: runtime error: nil map';
  t.has(await after(looping, panic), { text, about: 'controller', at: NOW - 120_000, asked: 1 }, 'is in the plain log');
  t.has(await after(looping, [line(2, 'info', 'Reconciling'), ...panic]), { text, about: 'object' }, 'is blamed');
  t.has(await after(looping, undefined, panic), { text }, 'is in the previous log of a bundle');
  const started = [line(1, 'info', 'Starting', null)];
  t.has(await after({ lastState: ended(2) }, started, panic), { text, log: { previous: true } }, 'after a restart');
  t.same(await after({ lastState: ended(300) }, started, panic), { asked: 1 }, 'is not read once it is history');
  t.equal((await after({ lastState: ended(2) }, [line(1, 'error', 'quota')], panic)).asked, 1, 'nor when not needed');
  const killed = { ...looping, lastState: { terminated: { exitCode: 137 } } };
  t.same(await after(killed, [general(2, 'could not send metrics')]), { asked: 1 }, 'has no last words after SIGKILL');
  t.same(await after(looping, [line(2, 'error', 'quota', 'web')]), { asked: 1 }, "is not another object's error");
  const uncaught = [
    'node:internal/deps/undici/undici:13502',
    '      Error.captureStackTrace(err);',
    '',
    'TypeError: fetch failed',
    '    at async main (file:///app/main.js:3:1) {',
    '  [cause]: Error: connect ENETUNREACH 10.0.0.1:443',
    '}',
    '',
    'Node.js v22.1.0',
  ];
  t.match((await after(looping, uncaught)).text, /fetch failed: .*ENETUNREACH 10.0.0.1:443$/, 'has its cause');
  const slow = [general(3, WATCH), general(2, 'problem running manager: timed out waiting for cache to be synced')];
  t.has(await after(looping, slow), { text: WATCH }, 'is traced to the watch behind it');
});

t.test('the leader is read first, and a standby only if the leader has not named the object', async (t) => {
  const lease = (holderIdentity, minutes = 0) => ({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { namespace: 'ops', name: 'lock' },
    spec: { holderIdentity, renewTime: minutesAgo(minutes) },
  });
  const pods = ['a', 'ab', 'c'].map((name) =>
    operatorPod(`operator-5d9-${name}`, { nodeName: name, hostNetwork: true }),
  );
  const readWith = async (held, text = line(1, 'error', 'quota')) => {
    const { ask, asked } = searchIn(() => text, [...pods, held]);
    await ask();
    return asked.map((log) => log.slice('operator-5d9-'.length, -'/manager'.length));
  };
  t.same(await readWith(lease('operator-5d9-ab_0f3c')), ['ab']);
  t.same(await readWith(lease('operator-5d9-a')), ['a'], 'a bare host name');
  t.same(await readWith(lease('c_0f3c')), ['c'], "the node's name, with hostNetwork");
  t.same(await readWith(lease('operator-5d9-c_0f3c', 10)), ['a', 'ab', 'c'], 'a lapsed Lease');
  t.same(await readWith(lease('operator-5d9-c_0f3c'), 'hello'), ['c', 'a', 'ab']);
});

t.test("another project's log adds its errors, but not its waits, to a controller that names the object", async (t) => {
  const other = operatorPod('parent-0');
  other.metadata.namespace = 'parent';
  const errorWith = async (theirs) => {
    const { ask } = searchIn(({ pod }) => (pod === 'parent-0' ? theirs : line(2, 'info', 'Reconciling')));
    return (await ask({ writers: [operatorPod(), other] })).error?.text;
  };
  t.equal(await errorWith(line(1, 'info', 'Waiting for descendants')), undefined);
  t.equal(await errorWith(line(1, 'error', 'quota')), 'quota');
});

t.test('every container but a proxy is read, unless some are named', async (t) => {
  const pod = operatorPod('operator-5d9-a', { containers: ['istio-proxy', 'driver', 'csi-attacher'] });
  const readFor = async (question) => {
    const { ask, asked } = searchIn(() => 'draining 3 active connections', [pod]);
    const { error } = await ask(question);
    return [...asked.map((log) => log.split('/')[1]), error?.level];
  };
  t.same(await readFor({}), ['driver', 'csi-attacher', undefined]);
  t.same(await readFor({ containers: ['driver'] }), ['driver', undefined]);
  t.same(await readFor({ object: pod, writers: [pod] }), ['istio-proxy', 'driver', 'csi-attacher', 'info'], 'its own');
});

t.test('a log is read once for any number of objects, and a run reads only so many', async (t) => {
  const names = Array.from({ length: 300 }, (_, index) => `db-${index}`);
  const { ask, asked } = searchIn(() => names.map((name) => line(1, 'error', `quota of ${name}`, name)).join('\n'));
  const findings = await Promise.all(names.map((name) => ask({ object: deleted('Widget', name) })));
  t.same(
    findings.map(({ error }) => error.text),
    names.map((name) => `quota of ${name}`),
  );
  t.equal(asked.length, 1);

  const many = searchIn(() => 'hello');
  const each = await Promise.all(names.map((name) => many.ask({ writers: [operatorPod(name)] })));
  t.ok(many.asked.length < 110, `${many.asked.length} logs`);
  t.match(each.at(-1).unread[0].reason, /at most 100 logs/);
});

t.test('a log that cannot be read proves no silence', async (t) => {
  const unread = (reason) => [{ namespace: 'ops', pod: 'operator-5d9-aaaaa', reason }];
  t.has(await searchIn(() => FORBIDDEN).ask(), { read: [], unread: unread('forbidden'), reachesBackTo: undefined });
  const gone = 'unable to retrieve container logs for containerd://ab';
  t.same((await findIn(gone)).unread, unread(gone));
  t.same(
    (await searchIn(() => undefined).ask({ writers: [OPERATOR] })).unread,
    [],
    'a file without logs is no failure',
  );
  const busy = `${line(1, 'info', 'x'.repeat(1000), 'web')}\n`.repeat(6000);
  t.same((await findIn(busy)).unread, unread('it is too large, and only its last 1m was searched'));
  t.has(await findIn(`${busy}${line(0, 'error', 'quota')}`), { error: { text: 'quota' }, unread: { length: 0 } });
});

t.test('hostile text', async (t) => {
  const quoted = async (msg) => (await findIn([line(1, 'error', msg)])).error.text;
  t.equal(await quoted('no\x1b[2J\x1b]0;title\x07 way\r\n\u202eout\0'), 'no way out');
  t.equal(
    await quoted('dial postgres://app:s3cretpw@db:5432 with token=abc123def456'),
    'dial postgres://***@db:5432 with token=***',
  );
  const long = await quoted(`start ${'word '.repeat(48)}password=${'Z9'.repeat(300)} ${'more '.repeat(200)}the cause`);
  t.match(long, /^start .*\.\.\..*the cause$/);
  t.ok(long.length <= 600 && !long.includes('Z9'), 'masked before it is shortened');

  let seed = 1;
  const random = () => {
    seed = (seed * 48271) % 2147483647;
    return seed;
  };
  const noise = Buffer.from(Array.from({ length: 200_000 }, random));
  const floods = ['"', '\\', '{', '[', ' ', 'a.', 'a=', '="', '\x1b[', 'db ', 'A', '\n\t', '1', 'a::', 'a{'].map(
    (unit) => Buffer.from(`E0310 11:00:00.000000 1 a.go:1] shop/db ${unit.repeat(40_000)}`),
  );
  const frames = Buffer.from(`${'a.'.repeat(8000)}!\n`.repeat(200));
  for (const bytes of [noise, frames, Buffer.alloc(20 * 2 ** 20, 'x'), ...floods]) {
    const finding = await findIn(Buffer.concat([bytes, Buffer.from(`\n${line(1, 'error', 'quota')}\n`)]));
    t.equal(finding.error?.text, 'quota', `after ${JSON.stringify(bytes.toString('latin1', 40, 46))}`);
  }
});

t.test('a recurring error that does not name the object', async (t) => {
  const twice = (msg, first = 59) => [general(first, msg), general(3, msg)];
  const start = line(90, 'info', 'Starting', null);
  const waits = (logger) =>
    [59, 3].map((minutes) => JSON.stringify({ ts: minutesAgo(minutes), logger, msg: 'Waiting for Site' }));
  const ofOwner = (msg) => [59, 3].map((minutes) => line(minutes, 'error', msg, 'east'));
  const closed = (namespace) => ofOwner(`unable to create new content in namespace ${namespace} now`);
  const object = deleted();
  const dependent = { ...object, metadata: { ...object.metadata, ownerReferences: [{ kind: 'Site', name: 'east' }] } };
  // biome-ignore format: a table reads best with one row to a line
  const rows = [
    ['began with the deletion', [start, ...twice('i-0a1: exit code 3')], true],
    ['began before it', [start, ...twice('i-0a1: exit code 3', 80)], false],
    ['began long after it', [start, ...twice('i-0a1: exit code 3', 30)], false],
    ['came once', [start, general(3, 'cannot delete i-0a1')], false],
    ['has stopped', [start, general(59, 'AccessDenied'), general(40, 'AccessDenied')], false],
    ['is older than the log, and about a delete', twice('cannot delete i-0a1', 20), true],
    ['is older than the log, and about anything else', twice('cannot send metrics', 20), false],
    ['names another object', [start, ...twice('cannot delete mail/web')], false],
    ["comes from its kind's logger", waits('widget-controller'), true],
    ["comes from another kind's logger", waits('plant-controller'), false],
    ['is about its Terminating namespace', closed('shop'), true],
    ['is about another one', closed('shop-2'), false],
    ['is about its owner', ofOwner('AccessDenied'), true, dependent],
    ["is its owner's wait", ofOwner('failed: still has dependents'), false, dependent],
    ['has the name of its resource', twice('db.example.com: 404', 20), true, { ...object, references: [{ field: 'spec.dnsName', name: 'db.example.com' }] }],
    ['locks the controller out', twice('login: x509: certificate has expired', 20), true],
    ['locks out only a side job', twice('metrics: x509: certificate has expired', 20), false],
    ['is about a stranger', ofOwner('AccessDenied'), false],
  ];
  for (const [title, lines, counts, subject = object] of rows)
    t.equal(
      (await findIn(lines, { object: subject, orNearby: true })).error?.about,
      counts ? 'nearby' : undefined,
      title,
    );
  t.equal((await findIn(rows[0][1])).error, undefined, 'only if the question allows it');
});

t.test('the gist is the longest line of the last attempt', async (t) => {
  const lines = [
    line(30, 'info', 'An earlier and much longer line'),
    line(9, 'info', 'Found no zone'),
    line(9, 'info', 'Done'),
  ];
  t.match(await findIn(lines), { lastMention: 'Done', gist: 'Found no zone' });
});

t.test('a line may hold the whole object', async (t) => {
  const whole = (key) =>
    JSON.stringify({
      level: 'error',
      ts: minutesAgo(1),
      msg: 'failed',
      [key]: { metadata: { name: 'db', namespace: 'shop' } },
    });
  t.equal((await findIn([whole('widget')])).error?.text, 'failed');
  t.equal((await findIn([whole('plant')])).error, undefined);
});

t.test("an owner's wait for the object is not the object's error", async (t) => {
  const lines = [general(1, 'Still waiting for shop/db to be deleted')];
  const { metadata, ...rest } = deleted();
  const object = { ...rest, metadata: { ...metadata, ownerReferences: [{ kind: 'Site', name: 'east' }] } };
  t.equal((await findIn(lines, { object })).error, undefined);
  t.equal((await findIn(lines)).error?.about, 'object', 'with no owner, it may be about its resource');
});

t.test('a controller whose only pod is a standby is reported', async (t) => {
  const standby = line(90, 'info', 'attempting to acquire leader lease ops/a...', null);
  t.match((await findIn([standby])).error, { about: 'controller', text: 'leader lease' });
  t.equal((await findIn([standby, line(89, 'info', 'successfully acquired lease ops/a', null)])).error, undefined);
});
