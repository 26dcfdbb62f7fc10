import { appendFileSync } from 'node:fs';
import pMap from 'p-map';
import t from 'tap';
import { stringify } from 'yaml';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode, markRunning } from '#test/lab/nodes.js';
import { startWebhook } from '#test/lab/webhook.js';
import { graceguard, writePolicy } from '#test/support/cli.js';
import { fileOf } from '#test/support/files.js';
import { claim, ownedBy, pod, podSpec, usingClaim, workload } from '#test/support/objects.js';
import { post, RECORDED, recorded } from '#test/support/reviews.js';
import { until } from '#test/support/wait.js';

const WEEK = 604800;
const graced = (seconds, more) => ({ terminationGracePeriodSeconds: seconds, ...more });
const sleeping = (preStop) => ({ containers: [{ name: 'app', image: 'busybox:lab', lifecycle: { preStop } }] });
const STATE = 'get -A -o json pods,nodes,leases,events,pvc,pv,namespaces,statefulsets,deployments,replicasets,csinodes';

/** A finding without the times in its message, which move on between two judgements. */
const gist = ({ rule, action, message }) => `${action} ${rule} ${message.replaceAll(/\d\w* ago/g, 'ago')}`;

t.test('the commands on a real API server', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: 'serviceaccount,statefulset,deployment,replicaset', audit: true });
  const [live, dead] = await Promise.all(['live', 'dead'].map((name) => FakeNode.create(lab, name)));
  t.teardown(() => Promise.all([live.stop(), dead.stop(), lab.stop()]));

  const podsIn = (namespace, amount) =>
    until(`${amount} pods in ${namespace}`, async () => {
      const pods = await lab.admin.list('Pod', namespace);
      return pods.length === amount && pods;
    });

  await lab.namespace('shop');
  await lab.namespace('excused', { slow: 'ok' });
  await lab.admin.create(claim('shop', 'data'));
  const db = workload('StatefulSet', { namespace: 'shop', name: 'db', replicas: 2, spec: { nodeName: 'dead' } });
  const files = pod('shop', 'files', { spec: { nodeName: 'live', ...usingClaim('data') } });
  await Promise.all([db, files].map((object) => lab.admin.create(object)));
  for (const each of await podsIn('shop', 3)) await markRunning(lab.admin, each);
  await dead.silence();

  await t.test('audit', async (t) => {
    const namespace = await lab.namespace('apps');
    const slow = workload('Deployment', { namespace, name: 'slow', replicas: 2, spec: graced(WEEK) });
    const hook = sleeping({ exec: { command: ['sleep', '99'] } });
    const operated = (name) =>
      pod(namespace, name, { metadata: ownedBy('Cluster', 'pg', 'example.com/v1'), spec: graced(WEEK) });
    const stuck = pod(namespace, 'stuck', { spec: { nodeName: 'dead' }, metadata: { finalizers: ['example.com/x'] } });
    const done = pod(namespace, 'done', { spec: graced(WEEK) });
    for (const object of [slow, operated('pg-1'), operated('pg-2'), stuck, done]) await lab.admin.create(object);
    const unset = workload('StatefulSet', { namespace, name: 'unset', replicas: 0, spec: graced(undefined) });
    await lab.kubectl('apply -f -', { input: unset });
    await lab.admin.setStatus(done, { phase: 'Succeeded' });
    await lab.admin.delete(stuck);
    // The pod with the hook is on the second page.
    const names = Array.from({ length: 500 }, (_, index) => `fill-${index}`);
    await lab.namespace('many');
    await pMap(names, (name) => lab.admin.create(pod('many', name, { spec: { nodeName: 'live' } })), {
      concurrency: 8,
    });
    await lab.admin.create(pod('many', 'last', { spec: hook }));
    await podsIn(namespace, 6);

    const policy = writePolicy({ watchdog: { stuckAfter: '0s' } });
    const audit = (user, ...args) =>
      graceguard(['audit', '--kubeconfig', lab.kubeconfig(user), '--policy', policy, ...args]);
    const brief = ({ findings }) => findings.map(({ kind, name, rule }) => `${kind}/${name} ${rule}`).sort();
    const callsBy = (name) =>
      lab.auditLog().filter(({ user, userAgent }) => user.username === name && userAgent === 'graceguard');

    const all = await audit('alice', '-A', '-o', 'json');
    const outcome = JSON.parse(all.stdout);
    t.same(
      brief(outcome),
      [
        'Deployment/slow grace-period-limits',
        'Pod/db-0 delete-will-hang',
        'Pod/db-1 delete-will-hang',
        'Pod/last prestop-outlasts-grace',
        'Pod/pg-1 grace-period-limits',
        'StatefulSet/unset grace-period-missing',
      ],
      'judges each workload once, and says what would hang',
    );
    t.same(
      outcome.stuck.map(({ name, cause }) => `${name} ${cause}`),
      ['stuck node-unreachable', 'dead held-by-pod'],
    );
    t.same(outcome.unread, []);
    t.equal(all.code, 1, 'something stuck is something to act on');
    const calls = callsBy('alice');
    t.same([...new Set(calls.map(({ verb }) => verb))].sort(), ['get', 'list'], 'it only reads');
    // Discovery, and one list of each kind, are most of them.
    t.ok(calls.length < 170, `${calls.length} calls for over 500 pods`);
    t.ok(calls.every(({ verb, requestURI }) => verb === 'get' || requestURI.includes('limit=')));

    t.match(await audit('alice', '-n', 'shop'), {
      code: 0,
      stdout: /^warn \[delete-will-hang\] Pod shop\/db-0 [\s\S]*4 objects in namespace shop: 2 warnings\.\n$/,
    });
    const sarif = JSON.parse((await audit('alice', '-n', 'apps', '-o', 'sarif', '--mode', 'enforce')).stdout);
    t.same(
      sarif.runs[0].results.map(({ ruleId, level }) => `${ruleId} ${level}`),
      [
        'grace-period-missing warning',
        'grace-period-limits error',
        'grace-period-limits warning',
        'stuck-terminating error',
      ],
    );
    const [report] = JSON.parse((await audit('alice', '-n', 'shop', '-o', 'openreports')).stdout).items;
    t.match(report, { kind: 'Report', summary: { warn: 2 }, results: [{ resources: [{ name: 'db-0', uid: /-/ }] }] });
    t.match(await audit('alice', '-n', 'shpo'), { code: 2, stderr: 'there is no namespace shpo' });

    t.match(await audit('bob', '-A'), { code: 2, stdout: /^$/, stderr: 'could not list pods or any workload' });
    await lab.grant('bob', [{ apiGroups: ['', 'apps'], resources: ['pods', 'replicasets'], verbs: ['list'] }], 'apps');
    const limited = await until('the role to take effect', async () => {
      const result = await audit('bob', '-n', 'apps', '-o', 'json');
      return result.stdout.includes('ReplicaSet') && result;
    });
    t.match(limited.stderr, /could not read deployments: forbidden[\s\S]*could not read nodes: forbidden/);
    t.match(
      brief(JSON.parse(limited.stdout)),
      { length: 2, 1: /^ReplicaSet\/slow-\w+ grace-period-limits$/ },
      'a workload that cannot be read is judged through what it made',
    );
  });

  const rules = { 'grace-period-limits': { action: 'off' } };
  const overrides = [
    { match: { namespaceSelector: { matchLabels: { slow: 'ok' } } }, rules },
    { match: { objectSelector: { matchLabels: { batch: 'long' } } }, rules },
    { match: { names: ['clamped'] }, rules: { 'grace-period-limits': { clamp: true, maxSeconds: 60 } } },
    { match: { namespaces: ['shop'] }, expires: '2020-01-01', mode: 'audit' },
  ];
  const server = await startWebhook(lab, { policy: { mode: 'enforce', overrides } });
  t.teardown(() => server.stop());

  /** What the webhook logs for whatever `send` does. A marker request shows that the log has caught up. */
  async function logged(send) {
    const from = server.logs.length;
    await send();
    await post(server, '/validate', recorded('statefulset-delete-replicas-3', { uid: 'marker', dryRun: true }));
    await server.logged('the marker', ({ uid }) => uid === 'marker', from);
    return server.decisions(from).filter(({ uid }) => uid !== 'marker');
  }

  await t.test('the webhook and check --state give the same findings', async (t) => {
    // The cluster can prove a Node absent and a file cannot, so the one that a recorded force delete names must exist.
    const { nodeName } = recorded('pod-delete-force-statefulset-terminating').request.oldObject.spec;
    await (await FakeNode.create(lab, nodeName)).silence();
    const state = fileOf((await lab.kubectl(STATE)).stdout, 'state.json');
    async function same(name, objects, flags, send) {
      const file = fileOf(objects.map((object) => stringify(object, { version: '1.1' })).join('---\n'));
      const served = (await logged(() => send(file))).flatMap(({ findings }) => findings.map(gist));
      const args = ['check', file, '--state', state, '--policy', server.policyFile, '-o', 'json', ...flags];
      const checked = JSON.parse((await graceguard(args)).stdout).findings.map(gist);
      t.same([...new Set(checked)].sort(), [...new Set(served)].sort(), name);
      return [...new Set(checked.map((line) => line.split(' ', 2).join(' ')))].sort();
    }
    const kubectl = (words) => (file) => lab.kubectl([...words.split(' '), '--dry-run=server', '-f', file]);

    const template = {
      metadata: { labels: { batch: 'long' } },
      spec: podSpec(graced(WEEK, { restartPolicy: 'Never' })),
    };
    const nfs = { volumes: [{ name: 'share', nfs: { server: 'nfs.invalid', path: '/' } }] };
    const manifests = [
      pod(undefined, 'nowhere', { spec: graced(WEEK) }),
      pod('shop', 'negative', { spec: graced(-5, usingClaim('data')) }),
      pod('shop', 'hasty', { spec: graced(0, usingClaim('data')) }),
      pod('shop', 'clamped', { spec: graced(WEEK, sleeping({ sleep: { seconds: 500 } })) }),
      pod('shop', 'misplaced', { spec: { nodeName: 'live', nodeSelector: { disk: 'ssd' } } }),
      pod('excused', 'slow', { spec: graced(WEEK) }),
      workload('StatefulSet', { namespace: 'shop', name: 'unset', spec: graced(undefined) }),
      workload('StatefulSet', { namespace: 'shop', name: 'negative', spec: graced(-1) }),
      workload(
        'Deployment',
        { namespace: 'shop', name: 'nfs', spec: nfs },
        { spec: { strategy: { type: 'Recreate' } } },
      ),
      { apiVersion: 'batch/v1', kind: 'Job', metadata: { namespace: 'shop', name: 'labelled' }, spec: { template } },
    ];
    t.same(await same('for creates', manifests, [], kubectl('apply')), [
      'deny grace-period-limits',
      'warn grace-period-limits',
      'warn grace-period-missing',
      'warn node-selector-mismatch',
      'warn prestop-outlasts-grace',
      'warn recreate-on-network-mount',
    ]);

    const named = (kind, name, namespace) => ({ apiVersion: 'v1', kind, metadata: { name, namespace } });
    const pods = [named('Pod', 'db-0', 'shop'), files];
    const doomed = [...pods, db, claim('shop', 'data'), named('Node', 'live'), named('Namespace', 'shop')];
    t.same(await same('for deletes', doomed, ['--delete'], kubectl('delete')), [
      'deny live-node-removal',
      'deny statefulset-scale-first',
      'warn delete-will-hang',
      'warn namespace-has-stateful-pods',
      'warn volume-in-use',
    ]);
    t.same(await same('for force deletes', pods, ['--delete', '--force'], kubectl('delete --force')), [
      'deny unsafe-force-delete',
    ]);

    const reviews = RECORDED.map((name) => recorded(name));
    const replay = () => pMap(reviews, (review) => post(server, '/validate', review), { concurrency: 1 });
    t.ok((await same('for recorded reviews', reviews, [], replay)).length > 3);
  });

  await t.test("report's overrides let the logged requests pass under enforce, except a force delete", async (t) => {
    const strict = { rules: { 'noexecute-taint': { action: 'deny' } }, overrides };
    await server.setPolicy({ mode: 'audit', ...strict });
    const namespace = await lab.namespace('trial');
    async function arrange(name) {
      await lab.admin.create(workload('StatefulSet', { namespace, name, spec: { nodeName: 'live' } }));
      const annotations = { 'graceguard.dev/reboot-planned': 'true' };
      await lab.admin.call('POST', '/api/v1/nodes', { metadata: { name, annotations } });
      await lab.admin.patch({ kind: 'Node', metadata: { name } }, { spec: { taints: null } });
      await until('its pod', () => lab.admin.find('Pod', `${name}-0`, namespace));
    }
    async function send(name, as = 'alice', dryRun = []) {
      const input = pod(namespace, undefined, { metadata: { generateName: `${name}-` }, spec: graced(WEEK) });
      const commands = [
        `-n trial delete pod ${name}-0 --force`,
        `-n trial delete statefulset ${name}`,
        `taint node ${name} maintenance=now:NoExecute`,
        'create -f -',
      ];
      const run = (command) => lab.kubectl([...command.split(' '), ...dryRun], { as, input });
      return (await pMap(commands, run, { concurrency: 1 })).map(({ code }) => code);
    }
    const tryOut = (name, as) => send(name, as, ['--dry-run=server']);

    await arrange('one');
    await arrange('two');
    const from = server.logs.length;
    await logged(async () => [await tryOut('two'), await send('one')]);
    const lines = server.logs
      .slice(from)
      .map((line) => `[pod/graceguard-0/webhook] ${line.time} ${JSON.stringify(line)}`);
    const report = (format) => graceguard(['report', '-o', format], { input: lines.join('\n') });
    t.equal(JSON.parse((await report('json')).stdout).summary.denied, 4, 'each request counts once, and no dry run');

    await arrange('one');
    await server.setPolicy({ mode: 'enforce', ...strict });
    t.same(await tryOut('one'), [1, 1, 1, 1], 'enforce denies them');

    const { stdout } = await report('overrides');
    const before = server.logs.length;
    appendFileSync(server.policyFile, stdout);
    await server.logged('the overrides', ({ msg }) => msg === 'policy reloaded', before);
    t.same(await tryOut('two'), [1, 1, 1, 1], 'with the overrides, other objects are still denied');
    t.same(await tryOut('one', 'admin'), [1, 1, 1, 1], 'and so are other users');
    t.same(await send('one'), [1, 0, 0, 0], 'but the same requests pass, except the unsafe force delete');
  });
});
