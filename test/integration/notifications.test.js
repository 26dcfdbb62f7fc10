import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { deliver } from '#src/watchdog/notify/deliver.js';
import { clearedMessage } from '#src/watchdog/notify/message.js';
import { findProgram, missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { stage } from '#test/lab/stage.js';
import { eagerPolicy, eventAbout, finishedPod, gone, startReceiver, terminatingPod } from '#test/lab/watchdog.js';
import { freePorts, scratch, start, stop } from '#test/support/process.js';
import { Fatal, until } from '#test/support/wait.js';

async function startAlertmanager(t) {
  const [folder, [port]] = [scratch(), await freePorts(1)];
  const config = join(folder, 'config.yaml');
  writeFileSync(config, JSON.stringify({ route: { receiver: 'nobody' }, receivers: [{ name: 'nobody' }] }));
  const flags = [`--config.file=${config}`, `--storage.path=${folder}`, `--web.listen-address=127.0.0.1:${port}`];
  const child = start(findProgram('alertmanager'), [...flags, '--cluster.listen-address='], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const log = text(child.stderr);
  t.teardown(() => stop(child));
  const url = `http://127.0.0.1:${port}`;
  const alerts = async () => (await fetch(`${url}/api/v2/alerts`)).json();
  await until('Alertmanager', async () => {
    if (child.exitCode !== null) throw new Fatal(`Alertmanager exited: ${await log}`);
    return alerts();
  });
  return { url, alerts };
}

t.test('an alert clears although our clock is ahead', { skip: missing(['alertmanager']) }, async (t) => {
  const alertmanager = await startAlertmanager(t);
  process.env.TEST_NOTIFY_URL = alertmanager.url;
  const destination = { urlFromEnv: 'TEST_NOTIFY_URL', format: 'alertmanager' };
  for (const [ahead, age] of [
    [3000, 0],
    [3000, 3_600_000],
    [120_000, 0],
  ]) {
    const now = Date.now() + ahead;
    const cleared = clearedMessage({ subject: `node/${ahead}-${age}`, cluster: 'lab', openedAt: now - age });
    for (const [message, firing] of [
      [{ ...cleared, status: 'stuck' }, 1],
      [cleared, 0],
    ])
      t.same([await deliver(destination, message, now), (await alertmanager.alerts()).length], [undefined, firing]);
  }
});

t.test('notifications', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false });
  t.teardown(() => lab.stop());
  const stuckOn = (node, name = `on-${node}`, more = {}) => terminatingPod(lab, { name, node }, more);
  const remove = (pod) => lab.admin.delete(pod, { gracePeriodSeconds: 0 });

  await t.test(
    'a real Alertmanager keeps one alert firing across a failover, and ends it',
    { skip: missing(['alertmanager']) },
    async (t) => {
      const [{ watchdog }, alertmanager] = await Promise.all([stage(t, lab), startAlertmanager(t)]);
      const options = { receiver: alertmanager, policy: eagerPolicy({ notify: { format: 'alertmanager' } }) };
      const stuck = await stuckOn('worker', 'web');
      const first = await watchdog(options);
      await first.said('notified');
      const [alert] = await alertmanager.alerts();
      t.same(alert.labels, {
        alertname: 'GraceguardStuckTerminating',
        severity: 'warning',
        cluster: 'lab',
        incident: 'node/worker',
      });
      t.match(alert, {
        status: { state: 'active' },
        annotations: { summary: /1 pod stuck/, description: /default\/web/ },
      });
      const extended = (past) =>
        until('the alert to be sent again', async () =>
          (await alertmanager.alerts()).find(({ endsAt }) => endsAt > past.endsAt),
        );
      await extended(alert);
      await first.stop('SIGTERM');
      const [last] = await alertmanager.alerts();
      const second = await watchdog(options);
      t.match(await extended(last), { fingerprint: alert.fingerprint, startsAt: alert.startsAt });
      t.equal(await second.metric('graceguard_notifications_total'), 0, 'a repeat is not counted as a message');
      await remove(stuck);
      await until('the alert to end', async () => (await alertmanager.alerts()).length === 0);
      t.equal(await second.metric('graceguard_notification_failures_total'), 0);
    },
  );

  await t.test("Slack gets the cluster's text as text", async (t) => {
    const { receiver, watchdog } = await stage(t, lab);
    const hold = '<!channel> *see* <https://example.com|this> & \u001b[31mthat\nFAKE LINE';
    await stuckOn('worker', 'web', { metadata: { annotations: { 'graceguard.dev/hold': hold } } });
    await (await watchdog({ policy: eagerPolicy({ notify: { format: 'slack' } }) })).said('notified');
    const [{ text, mrkdwn }] = receiver.messages;
    t.match(text, '&lt;!channel&gt; *see* &lt;https://example.com|this&gt; &amp; that FAKE LINE');
    t.notMatch(text, /[<>]/);
    t.equal(mrkdwn, false);
  });

  await t.test('a message says that removal is due only where the account may delete', async (t) => {
    const { receiver, watchdog } = await stage(t, lab, ['worker', 'other']);
    const verbs = ['get', 'list', 'watch', 'create', 'update', 'patch'];
    await lab.grant('bob', [{ apiGroups: ['*'], resources: ['*'], verbs }]);
    await lab.grant('bob', 'cluster-admin', await lab.namespace('granted'));
    await finishedPod(lab, { name: 'job', node: 'worker' });
    await finishedPod(lab, { namespace: 'granted', name: 'job', node: 'other' });
    const overrides = [{ match: { kinds: ['Pod'] }, mode: 'enforce' }];
    const policy = eagerPolicy({ resolve: { maxPerMinute: 1 } }, { mode: 'audit', overrides });
    await watchdog({ policy, kubeconfig: lab.kubeconfig('bob') });
    await until('two messages', () => receiver.messages.length === 2);
    t.match(receiver.about('node/worker')[0].removal, /^Not removed \(forbidden\).*watchdog\.removal/);
    t.equal(receiver.about('node/other')[0].removal, 'Automatic removal is due.');
  });

  await t.test('a receiver that hangs delays no report, removal or other receiver', async (t) => {
    const { receiver, watchdog } = await stage(t, lab);
    const team = await startReceiver();
    t.teardown(() => team.stop());
    receiver.answer = () => undefined;
    const overrides = [
      { match: { objectSelector: { matchLabels: { team: 'db' } } }, watchdog: { notify: { urlFromEnv: 'TEAM_URL' } } },
    ];
    await stuckOn('worker', 'first');
    const dog = await watchdog({ policy: eagerPolicy({}, { overrides }), env: { TEAM_URL: team.url } });
    await until('a message to be under way', () => receiver.attempts.length > 0);
    const theirs = await stuckOn('worker', 'db-0', { metadata: { labels: { team: 'db' } } });
    await Promise.all([
      gone(lab, await finishedPod(lab, { name: 'job', node: 'worker' })),
      eventAbout(lab, theirs.metadata.uid, 'StuckTerminating'),
    ]);
    await dog.said('notified', { urlFromEnv: 'TEAM_URL' });
    t.match(team.messages, [{ count: 1, objects: [{ name: 'db-0' }] }]);
    t.same(receiver.messages, []);
  });

  await t.test('a failure is tried again, a refusal is not, and the URL is never shown', async (t) => {
    const { receiver, watchdog } = await stage(t, lab, ['worker', 'other']);
    const answers = [503, 429, 200, 404];
    receiver.answer = (response) => response.writeHead(answers.shift() ?? 200).end(`about ${receiver.url}`);
    await stuckOn('worker');
    const dog = await watchdog({ args: ['--log-level=debug'] });
    await dog.said('notified');
    await stuckOn('other');
    await dog.said('notification given up', { incident: 'node/other', attempt: 1 });
    t.same([receiver.attempts.length, receiver.messages.length], [4, 1]);
    t.equal(await dog.metric('graceguard_notification_failures_total'), 3);
    const lease = await lab.admin.find('Lease', 'graceguard-watchdog', 'default');
    t.notMatch(JSON.stringify([dog.logs, dog.stderr, await dog.metrics(), lease]), /s3cret/);
    t.match(JSON.parse(lease.metadata.annotations['graceguard.dev/incidents']), {
      version: 1,
      incidents: { length: 1, 0: { subject: 'node/worker' } },
    });
  });

  await t.test('a message is held back while its node reboots, but not for ever', async (t) => {
    const { nodes, receiver, watchdog } = await stage(t, lab, ['rebooting', 'worker']);
    await lab.admin.patch(nodes[0].object, { metadata: { labels: { 'example.com/patching': 'yes' } } });
    const rules = { 'noexecute-before-reboot': { signals: [{ label: 'example.com/patching' }] } };
    await stuckOn('rebooting');
    await stuckOn('worker');
    const dog = await watchdog({ policy: eagerPolicy({}, { rules }) });
    await Promise.all([dog.said('stuck', { node: 'rebooting' }), dog.said('notified', { incident: 'node/worker' })]);
    t.same(receiver.about('node/rebooting'), []);
    await dog.setPolicy(eagerPolicy({ notify: { rebootHold: '1s' } }, { rules }));
    await dog.said('notified', { incident: 'node/rebooting' });
  });

  await t.test('a spell in audit sends nothing, and silences no later incident', async (t) => {
    const { receiver, watchdog } = await stage(t, lab);
    const first = await stuckOn('worker', 'first');
    const dog = await watchdog();
    await dog.said('notified');
    await dog.setPolicy(eagerPolicy({}, { mode: 'audit' }));
    await dog.said('would notify', { kind: 'stuck' });
    await remove(first);
    await dog.said('would notify', { kind: 'cleared' });
    await stuckOn('worker', 'second');
    await until('the second dry run', () => dog.lines('would notify', { kind: 'stuck' }).length === 2);
    t.equal(receiver.attempts.length, 1);
    await dog.setPolicy(eagerPolicy());
    await until('a real message', () => receiver.messages.length === 2);
    t.match(receiver.messages[1], { status: 'stuck', objects: [{ name: 'second' }] });
  });

  await t.test('a team can be paged while admission is in audit', async (t) => {
    const { receiver, watchdog } = await stage(t, lab);
    await stuckOn('worker');
    await (await watchdog({ policy: eagerPolicy({ dryRun: false }, { mode: 'audit' }) })).said('notified');
    t.equal(receiver.messages.length, 1);
  });

  await t.test('an incident that began while no watchdog ran is not taken for the last one', async (t) => {
    const { receiver, watchdog } = await stage(t, lab);
    const old = await stuckOn('worker', 'old');
    const first = await watchdog();
    await first.said('notified');
    await first.stop('SIGTERM');
    await remove(old);
    const { spec } = await lab.admin.find('Lease', 'graceguard-watchdog', 'default');
    await until('a later second', () => Date.now() > Date.parse(spec.renewTime) + 1000);
    await stuckOn('worker', 'new');
    await (await watchdog()).said('notified', { kind: 'stuck' });
    t.same(
      receiver.messages.map(({ status }) => status),
      ['stuck', 'cleared', 'stuck'],
    );
  });
});
