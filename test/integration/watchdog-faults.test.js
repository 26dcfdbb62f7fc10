import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import t from 'tap';
import { Api } from '#src/cluster/client/api.js';
import { TerminatingWatch } from '#src/cluster/client/watch.js';
import { serviceConfig } from '#src/cluster/kubeconfig/kubeconfig.js';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { stage } from '#test/lab/stage.js';
import { eagerPolicy, eventAbout, exists, finishedPod, gone, terminatingPod } from '#test/lab/watchdog.js';
import { ownedBy, pod } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const MINUTE = 60_000;
const STATEFUL = { metadata: ownedBy('StatefulSet', 'db') };

const isPodWatch = ({ watch, path }) => watch && path === '/api/v1/pods';
const isPodList = ({ watch, path }) => !watch && path === '/api/v1/pods';
const isOwnLease = ({ path }) => path.includes('/namespaces/default/leases');
const isDelete = ({ method }) => method === 'DELETE';

/** The environment of a process whose clock is this far ahead. */
function clockOff(milliseconds) {
  const code = `const Real = Date; const now = () => Real.now() + ${milliseconds};
    globalThis.Date = class extends Real { constructor(...given) { super(...(given.length ? given : [now()])); } static now() { return now(); } };`;
  return { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(code)}` };
}

t.test('the watchdog under faults', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false });
  t.teardown(() => lab.stop());
  const running = (name, more) => terminatingPod(lab, { name, node: 'worker' }, more);
  const finished = (name, node = 'worker') => finishedPod(lab, { name, node });
  const lease = () => lab.admin.find('Lease', 'graceguard-watchdog', 'default');

  await t.test('of two replicas one acts, and the other takes over with no second message and no burst', async (t) => {
    const { receiver, watchdog } = await stage(t, lab);
    const policy = eagerPolicy({ resolve: { maxPerMinute: 30 } });
    const stuck = await running('db-0', STATEFUL);
    const first = await watchdog({ policy });
    await first.said('notified', { incident: 'node/worker' });
    const second = await watchdog({ policy });
    await gone(lab, await finished('by-first'));
    t.same(await Promise.all([first, second].map((dog) => dog.metric('graceguard_watchdog_leader'))), [1, 0]);
    t.same([second.lines('stuck'), await second.metric('graceguard_stuck_pods')], [[], 0], 'the standby does nothing');

    await first.stop('SIGKILL');
    const backlog = await Promise.all(['a', 'b', 'c'].map((name) => finished(name)));
    for (const each of backlog) await gone(lab, each);
    await second.said('not removed', { reason: 'budget' });
    await until('three removals', () => second.lines('removed').length === 3);
    const began = Date.parse(second.lines('leading')[0].time);
    const earned = second.lines('removed').map(({ time }) => Math.floor((Date.parse(time) - began) / 2000));
    t.ok(
      earned.every((tokens, index) => tokens > index),
      `each removal waited for budget earned since the takeover: ${earned}`,
    );
    t.equal(receiver.messages.length, 1, 'the incident is not announced again');
    await lab.admin.delete(stuck, { gracePeriodSeconds: 0 });
    await second.said('notified', { kind: 'cleared' });
    t.same(
      receiver.messages.map(({ status }) => status),
      ['stuck', 'cleared'],
      'and the new leader clears it',
    );
  });

  await t.test('the Lease is released on shutdown, so nobody waits it out', async (t) => {
    const { watchdog } = await stage(t, lab);
    const first = await watchdog({ args: ['--lease-duration=1h'] });
    await first.said('leading');
    const second = await watchdog();
    t.equal(await first.stop('SIGTERM'), 0);
    const { identity } = await second.said('leading');
    t.match((await lease()).spec, { holderIdentity: identity, leaseTransitions: 1 });
  });

  await t.test('a leader that is cut off from its Lease in the gate does not delete', async (t) => {
    const { proxy, watchdog } = await stage(t, lab);
    const stuck = await finished('job');
    const first = await watchdog({ policy: eagerPolicy({ resolve: { enabled: false } }) });
    await first.said('stuck');
    const second = await watchdog({ kubeconfig: lab.kubeconfig(), policy: { mode: 'audit' } });
    let stillLeading;
    // The pod has not changed since its diagnosis, so only the gate reads it again.
    const partition = proxy.before(
      ({ path }) => path.endsWith('/pods/job'),
      async () => {
        proxy.refuse(isOwnLease, 503);
        await second.said('leading');
        stillLeading = await first.metric('graceguard_watchdog_leader');
      },
    );
    await Promise.all([first.setPolicy(eagerPolicy()), partition]);
    t.equal(stillLeading, 0, 'it had stopped by the time that the other started');
    await first.said('not removed', { reason: 'not-leader' });
    t.ok(await exists(lab, stuck));
    t.notOk(proxy.requests.some(isDelete));
  });

  await t.test('the Lease is renewed while other calls queue behind the rate limit', async (t) => {
    const { proxy, watchdog } = await stage(t, lab);
    await pMap([...Array(60).keys()], (index) => running(`web-${index}`), { concurrency: 8 });
    const dog = await watchdog({ args: ['--api-qps=5'] });
    await until(
      'five renewals',
      () => proxy.requests.filter((call) => isOwnLease(call) && call.method === 'PUT').length >= 5,
    );
    const limited = proxy.requests.filter((call) => !isOwnLease(call)).length;
    const seconds = (Date.now() - Date.parse(dog.ready.time)) / 1000 + 1;
    t.ok(limited <= 10 + 5 * seconds, `${limited} other calls are within the limit`);
    t.equal(await dog.metric('graceguard_watchdog_leader'), 1);
  });

  await t.test('a slow API server delays reports, and evidence that came slowly is not acted on', async (t) => {
    const { nodes, proxy, watchdog } = await stage(t, lab);
    await Promise.all([nodes[0].silence(), nodes[0].fence()]);
    const stuck = await running('db-0', STATEFUL);
    let gateReads = 0;
    proxy.intercept(() => sleep(200));
    // The gate's last look at the node: the Lease is answered at once, and is old by the time that the Node is.
    const recover = proxy.intercept(({ path }) => path.endsWith('/nodes/worker') && ++gateReads === 3 && sleep(5500));
    const dog = await watchdog({ args: ['--recheck=1h'] });
    await eventAbout(lab, stuck.metadata.uid, 'StuckTerminating');
    await dog.said('not removed', { reason: 'stale-evidence' });
    t.ok(await exists(lab, stuck));
    recover();
    await gone(lab, await running('db-1', STATEFUL));
  });

  await t.test('it waits out 429s, and loses nothing', async (t) => {
    const { proxy, receiver, watchdog } = await stage(t, lab);
    const [stays, goes] = [await running('web'), await finished('job')];
    // Every kind of call is refused twice.
    const refused = new Map();
    const busy = ({ method, path, watch }) => {
      const key = [method, path, watch].join();
      refused.set(key, (refused.get(key) ?? 0) + 1);
      return refused.get(key) <= 2;
    };
    proxy.refuse(busy, 429, { headers: { 'retry-after': '1' } });
    await watchdog({ args: ['--recheck=200ms'] });
    await Promise.all([eventAbout(lab, stays.metadata.uid, 'StuckTerminating'), gone(lab, goes)]);
    t.match(await eventAbout(lab, goes.metadata.uid, 'StuckPodRemoved'), { message: /not-reaped/ });
    t.same(
      proxy.requests.filter(isDelete).map(({ status }) => status),
      [429, 429, 200],
    );
    await until('the message', () => receiver.messages.length > 0);
    t.equal(receiver.messages.length, 1);
  });

  await t.test('the record of a removal outlasts a busy API server', async (t) => {
    const { proxy, watchdog } = await stage(t, lab);
    let tries = 0;
    proxy.refuse(({ body }) => body?.reason === 'StuckPodRemoved' && ++tries <= 2, 429);
    const [stuck] = await Promise.all([finished('job'), watchdog()]);
    t.ok(await eventAbout(lab, stuck.metadata.uid, 'StuckPodRemoved'));
  });

  await t.test('a node that cannot be read for a while does not clear its incident', async (t) => {
    const { nodes, proxy, receiver, watchdog } = await stage(t, lab);
    await terminatingPod(lab, { name: 'db-0', node: 'worker', grace: 3600 }, STATEFUL);
    await nodes[0].silence();
    const dog = await watchdog();
    await dog.said('notified');
    proxy.refuse(({ path }) => path.endsWith('/worker'), 500);
    await until('several failed looks', () => proxy.requests.filter(({ status }) => status === 500).length >= 8);
    t.equal(await dog.metric('graceguard_stuck_pods', { cause: 'node-unreachable' }), 1);
    t.equal(receiver.messages.length, 1);
  });

  await t.test('a watch that is cut off or has expired loses and repeats nothing', async (t) => {
    const { proxy, receiver, watchdog } = await stage(t, lab);
    const [stays, leaves] = [await running('stays'), await running('leaves')];
    const dog = await watchdog();
    await until('two reports', () => dog.lines('stuck').length === 2);

    const missed = proxy.before(isPodWatch, () => running('during-cut'));
    t.equal(proxy.cut(isPodWatch, '{"type":"MODIFIED","object":{"meta'), 1);
    await Promise.all([missed, dog.said('stuck', { name: 'during-cut' })]);
    t.equal(proxy.requests.filter(isPodList).length, 1, 'after a cut it goes on from where it was');

    const relisted = proxy.before(isPodList, async () => {
      await lab.admin.delete(leaves, { gracePeriodSeconds: 0 });
      await running('during-expiry');
    });
    proxy.cut(isPodWatch, `${JSON.stringify({ type: 'ERROR', object: { kind: 'Status', code: 410 } })}\n`);
    await Promise.all([
      relisted,
      dog.said('stuck', { name: 'during-expiry' }),
      dog.said('no longer stuck', { name: 'leaves' }),
    ]);
    t.same(
      dog
        .lines('stuck')
        .map(({ name }) => name)
        .sort(),
      ['during-cut', 'during-expiry', 'leaves', 'stays'],
    );
    t.equal(proxy.requests.filter(({ body }) => body?.involvedObject?.uid === stays.metadata.uid).length, 1);
    t.equal(receiver.messages.length, 1);
  });

  await t.test('a watch that goes silent is replaced, and a list that expires halfway starts again', async (t) => {
    const { proxy } = await stage(t, lab);
    await pMap([...Array(260).keys()], (index) => lab.admin.create(pod('default', `healthy-${index}`)), {
      concurrency: 8,
    });
    await running('a-first-page');
    let pages = 0;
    proxy.refuse(({ query }) => query.continue && ++pages === 1, 410);
    const api = await Api.open(serviceConfig({ kubeconfig: proxy.kubeconfig() }));
    const quiet = () => undefined;
    const watch = new TerminatingWatch(api, 'Pod', { debug: quiet, warn: quiet }, { idleTimeout: 1000 });
    const stop = new AbortController();
    const done = watch.run(stop.signal);
    const held = () => [...watch.tracked.values()].map(({ object }) => object.metadata.name).sort();
    await until('a watch to freeze', () => proxy.freeze(isPodWatch));
    await running('z-unseen');
    await until('the pod that the watch missed', () => held().length === 2);
    t.same(held(), ['a-first-page', 'z-unseen'], 'and no healthy pod is kept');
    t.match(proxy.requests.find(isPodWatch).query, { allowWatchBookmarks: 'true', resourceVersion: /^\d+$/ });
    stop.abort();
    await done;
    api.close();
  });

  await t.test('a watch of a kind in which nothing changes is not taken for a dead one', async (t) => {
    const { proxy } = await stage(t, lab);
    const api = await Api.open(serviceConfig({ kubeconfig: proxy.kubeconfig() }));
    const warnings = [];
    const log = { debug: () => undefined, warn: (fields) => warnings.push(fields) };
    const stop = new AbortController();
    const done = new TerminatingWatch(api, 'PersistentVolumeClaim', log, { idleTimeout: 4000 }).run(stop.signal);
    await until('a third watch', () => proxy.requests.filter(({ watch }) => watch).length >= 3);
    t.same([warnings, proxy.requests.filter(({ watch, query }) => !watch && !query.fieldSelector).length], [[], 1]);
    stop.abort();
    await done;
    api.close();
  });

  await t.test('a rotated service account token is picked up', async (t) => {
    const { proxy, watchdog } = await stage(t, lab);
    await lab.admin.create({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { namespace: 'default', name: 'dog' },
    });
    await lab.grant('system:serviceaccount:default:dog', 'cluster-admin');
    const tokenFile = join(lab.dir, 'rotating-token');
    const rotate = async () => {
      const { status } = await lab.admin.must('POST', '/api/v1/namespaces/default/serviceaccounts/dog/token', {
        spec: {},
      });
      writeFileSync(tokenFile, status.token);
      return status.token;
    };
    const old = await rotate();
    const dog = await watchdog({ kubeconfig: proxy.kubeconfig('admin', { user: { tokenFile } }) });
    await gone(lab, await finished('before'));
    const fresh = await rotate();
    // No token can be issued for under ten minutes, so the proxy plays its expiry.
    proxy.refuse(({ token }) => token === old, 401);
    proxy.cut(({ watch }) => watch);
    await gone(lab, await finished('after'));
    t.same(
      proxy.requests.filter(isDelete).map(({ token }) => token),
      [old, fresh],
    );
    t.same([dog.lines('leading').length, dog.logs.filter(({ level }) => level === 'error')], [1, []]);
  });

  for (const [side, offset] of [
    ['ahead', 10 * MINUTE],
    ['behind', -10 * MINUTE],
  ]) {
    await t.test(`our own clock, ten minutes ${side}, changes no verdict`, async (t) => {
      const { nodes, watchdog } = await stage(t, lab, ['worker', 'alive', 'dead']);
      // By a clock that is ahead, this node's Lease has lapsed and so it is fenced.
      await Promise.all([nodes[1].setReady('Unknown'), nodes[1].fence()]);
      // By a clock that is behind, this one has just renewed its Lease.
      await nodes[2].silence();
      await nodes[2].setReady('True');
      const pods = [
        await terminatingPod(lab, { name: 'db-0', node: 'alive' }, STATEFUL),
        await finished('db-1', 'dead'),
        await finishedPod(
          lab,
          { name: 'early', node: 'worker' },
          { metadata: { annotations: { 'graceguard.dev/stuck-after': '5m' } } },
        ),
      ];
      const dog = await watchdog({ env: clockOff(offset) });
      t.ok(Math.abs(Date.parse(dog.ready.time) - Date.now() - offset) < 2 * MINUTE, 'its clock is off');
      await gone(lab, await finished('control'));
      for (const name of ['db-0', 'db-1']) await dog.said('not removed', { name, reason: 'unsafe' });
      for (const each of pods) t.ok(await exists(lab, each), `${each.metadata.name} stays`);
      t.same(dog.lines('stuck', { name: 'early' }), []);
      t.ok(
        Math.abs(Date.parse((await lease()).spec.renewTime) - Date.now()) < 2 * MINUTE,
        "its Lease bears the cluster's time",
      );
    });
  }

  await t.test("a node's clock, ten minutes off, makes no removal look safe", async (t) => {
    const { nodes, watchdog } = await stage(t, lab, ['behind', 'fenced-behind', 'ahead']);
    for (const [node, offset] of [
      [nodes[0], -10],
      [nodes[1], -10],
      [nodes[2], 10],
    ]) {
      await node.stop();
      const renewTime = new Date(Date.now() + offset * MINUTE).toISOString().replace('Z', '000Z');
      await lab.admin.patch(node.lease, { spec: { renewTime } });
    }
    await Promise.all([nodes[1].setReady('False'), nodes[1].fence()]);
    const pods = [
      [await terminatingPod(lab, { name: 'web', node: 'behind' }), 'doubt'],
      [await terminatingPod(lab, { name: 'db-0', node: 'fenced-behind' }, STATEFUL), 'doubt'],
      [await finished('db-1', 'ahead'), 'unsafe'],
    ];
    const dog = await watchdog({ policy: eagerPolicy({ resolve: { replaceablePods: true } }) });
    for (const [each, reason] of pods) {
      await dog.said('not removed', { name: each.metadata.name, reason });
      t.ok(await exists(lab, each), `${each.metadata.name} stays`);
    }
  });

  await t.test('after the API server restarts, a pod that got stuck meanwhile is reported', async (t) => {
    const { proxy, receiver, watchdog } = await stage(t, lab);
    await running('before');
    const dog = await watchdog();
    await dog.said('notified');
    await lab.stopApiServer();
    await dog.said('watch interrupted', { kind: 'Pod' });
    t.equal((await dog.get('/readyz')).status, 200, 'it stays ready, since it shares a pod with the webhook');
    await until('it to stop leading', async () => (await dog.metric('graceguard_watchdog_leader')) === 0);
    t.ok((await dog.metric('graceguard_watch_staleness_seconds')) > 1);
    const reconnect = proxy.refuse(() => true, 503);
    await lab.startApiServer();
    const stuck = await running('meanwhile');
    reconnect();
    await eventAbout(lab, stuck.metadata.uid, 'StuckTerminating');
    t.same(
      dog.lines('stuck').map(({ name }) => name),
      ['before', 'meanwhile'],
    );
    t.equal(receiver.messages.length, 1, 'the open incident is neither cleared nor announced again');
  });
});
