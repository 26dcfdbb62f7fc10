// What programs and stored data rely on in release 0.1.0. The product is driven from outside, and only names, types
// and codes are compared: an addition passes, and a removal or a rename fails.
//
// That release wrote test/fixtures/released, by running this file with GRACEGUARD_RECORD=1. Never record to make a
// failure go away.
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { request } from 'node:https';
import { join } from 'node:path';
import { connect } from 'node:tls';
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { render } from '#test/lab/chart.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode } from '#test/lab/nodes.js';
import { eagerPolicy, finishedPod, gone, startReceiver, startWatchdog, terminatingPod } from '#test/lab/watchdog.js';
import { startWebhook } from '#test/lab/webhook.js';
import { graceguard, ROOT, startServe } from '#test/support/cli.js';
import { fileOf } from '#test/support/files.js';
import { claim, ownedBy, pod, usingClaim, workload } from '#test/support/objects.js';
import { freePorts, run } from '#test/support/process.js';
import { post, recorded } from '#test/support/reviews.js';
import { fieldsOf, flagsOf, keysOf, leavesOf, metricsOf, namesOf } from '#test/support/surface.js';
import { until } from '#test/support/wait.js';

const RECORDING = process.env.GRACEGUARD_RECORD === '1';
const pathOf = (name) => join(ROOT, 'test/fixtures/released', name);
const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const json = (value) => `${JSON.stringify(value, null, 1)}\n`;
const surface = RECORDING ? {} : JSON.parse(readFileSync(pathOf('surface.json'), 'utf8'));
const compared = new Set();

/** A file as the release wrote it. `write` is called only while recording. */
async function saved(name, write) {
  if (RECORDING) writeFileSync(pathOf(name), await write());
  return readFileSync(pathOf(name), 'utf8');
}

/** What has changed on purpose, each with its upgrade step in CHANGELOG.md: the old fact, and the one in its place. */
const CHANGED = {
  'audit -o json, with few rights': { 'exit 1': 'exit 2' },
  'audit -o sarif, with few rights': { 'exit 1': 'exit 2' },
};

function pin(t, section, facts) {
  const present = new Set(facts);
  if (RECORDING) surface[section] = [...present].sort();
  compared.add(section);
  const lost = surface[section].filter((fact) => !present.has(CHANGED[section]?.[fact] ?? fact));
  t.same(surface[section].length > 0 ? lost : ['nothing was recorded'], [], section);
}

/** Runs a command that prints JSON, and pins its exit code and its fields. */
async function pinJson(t, section, args, options) {
  const { code, stdout, stderr } = await graceguard(args, options);
  if (!stdout) throw new Error(`${section} printed nothing: ${stderr}`);
  pin(t, section, [`exit ${code}`, ...fieldsOf(JSON.parse(stdout))]);
  return JSON.parse(stdout);
}

async function exitsOf(cases) {
  const facts = [];
  for (const [name, args] of Object.entries(cases)) facts.push(`${name}: ${(await graceguard(args)).code}`);
  return facts;
}

const LONG_GRACE = { terminationGracePeriodSeconds: 999_999 };
const SCALE_FIRST = 'statefulset-scale-first';
const deleteOfStatefulSet = (annotations) =>
  recorded('statefulset-delete-replicas-3', annotations ? { oldObject: { metadata: { annotations } } } : {});

await t.test('the executable, its commands and their flags', async (t) => {
  const { bin } = JSON.parse(read('package.json'));
  pin(t, 'executables', leavesOf(bin).map(String));
  t.match(await run(process.execPath, [join(ROOT, 'dist/cli/main.js'), '--version']), { code: 0, stdout: /^\d+\.\d+/ });
  const values = {
    '--output': ['text', 'json', 'yaml', 'sarif', 'github', 'openreports', 'markdown', 'overrides'],
    '--mode': ['audit', 'warn', 'enforce'],
    '--log-level': ['debug', 'info', 'warn', 'error'],
  };
  pin(t, 'flags', flagsOf((await graceguard(['--help'])).stdout, values));
  for (const command of 'why dump resolve check audit report serve watchdog webhook-config doctor'.split(' '))
    pin(t, `flags of ${command}`, flagsOf((await graceguard([command, '--help'])).stdout, values));
});

await t.test('commands that need no cluster', async (t) => {
  const db = fileOf(json(workload('StatefulSet', { namespace: 'shop', name: 'db', spec: LONG_GRACE })));
  const broken = fileOf('{"kind": ');
  await pinJson(t, 'check -o json', ['check', db, broken, '-o', 'json']);
  await pinJson(t, 'check -o sarif', ['check', db, broken, '-o', 'sarif']);
  await pinJson(t, 'webhook-config -o json', ['webhook-config', '--service', 'guard/graceguard', '-o', 'json']);
  t.match((await graceguard(['check', db, '-o', 'github'])).stdout, /^::warning /);
  const exits = await exitsOf({
    'a warning': ['check', db],
    'a warning as an error': ['check', db, '--warnings-as-errors'],
    'a denial': ['check', '--delete', db, '--mode', 'enforce'],
    'an unknown flag': ['check', '--no-such-flag'],
    'no cluster': ['why'],
  });
  pin(t, 'exit codes without a cluster', exits);
  pin(t, 'policy keys', keysOf(JSON.parse(read('policies/policy.schema.json'))));
});

await t.test('the chart', { skip: missing(['helm']) }, async (t) => {
  pin(t, 'chart values', keysOf(JSON.parse(read('deploy/chart/values.schema.json'))));
  const resources = (memory) => ({ limits: { memory } });
  const peers = (app) => [{ podSelector: { matchLabels: { app } } }];
  const installs = {
    defaults: await saved('values.yaml', () => read('deploy/chart/values.yaml')),
    everything: {
      image: { repository: 'my-image', tag: 'my-tag', pullPolicy: 'Never' },
      imagePullSecrets: [{ name: 'my-pull' }],
      mode: 'enforce',
      policy: { watchdog: { clusterName: 'my-cluster' } },
      logLevel: 'debug',
      webhook: {
        ...{ replicas: 71, port: 7101, metricsPort: 7102, servicePort: 7103, resources: resources('701Mi') },
        ...{ skipNamespaces: ['my-skip'], annotations: { a: 'my-note' }, hostNetwork: true },
      },
      watchdog: {
        ...{ separate: true, removal: true, probeAdmission: true, replicas: 72, metricsPort: 7104, apiQps: 7105 },
        ...{ heapMiB: 706, resources: resources('907Mi'), notifySecret: { name: 'my-pager', key: 'my-key' } },
        env: [{ name: 'MY_NAME', value: 'my-value' }],
      },
      tls: { overlap: '73m' },
      priorityClassName: 'my-priority',
      nodeSelector: { a: 'my-node' },
      tolerations: [{ key: 'my-taint' }],
      affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'my-affinity' }] } },
      topologySpreadConstraints: [{ topologyKey: 'my-zone' }],
      podLabels: { a: 'my-label' },
      podAnnotations: { a: 'my-annotation' },
      podSecurityContext: { runAsUser: 7108 },
      networkPolicy: { enabled: true, webhookFrom: peers('my-caller'), metricsFrom: peers('my-scraper') },
      monitoring: { serviceMonitor: true, alerts: true, dashboard: true, labels: { a: 'my-team' }, docsUrl: 'my-docs' },
    },
    'cert-manager': { tls: { source: 'cert-manager', issuerRef: { kind: 'ClusterIssuer', name: 'my-issuer' } } },
    existing: {
      image: { digest: `sha256:${'7'.repeat(64)}` },
      existingPolicyConfigMap: 'my-policy',
      watchdog: { enabled: false },
      tls: { source: 'existing', secretName: 'my-tls', caBundle: '-----BEGIN CERTIFICATE-----\n' },
    },
  };
  for (const [name, values] of Object.entries(installs)) {
    const { code, stdout, stderr, objects } = await render(values);
    t.equal(code, 0, `${name} renders`, { stderr });
    const used = leavesOf(values).filter(([path, value]) => path && value !== true && stdout.includes(value));
    const selectors = objects.flatMap(({ kind, metadata, spec }) =>
      leavesOf(spec?.selector ?? {}).map((leaf) => `${kind}/${metadata.name} selects ${leaf}`),
    );
    pin(t, `chart: ${name}`, [...objects.flatMap(namesOf), ...selectors, ...used.map(([path]) => `uses ${path}`)]);
  }
});

await t.test('on a cluster', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false });
  t.teardown(() => lab.stop());
  const as = (user) => ['--kubeconfig', lab.kubeconfig(user)];
  const admin = as('admin');
  const leaseIn = (namespace) => lab.admin.find('Lease', 'graceguard-watchdog', namespace);
  const routesOf = (daemon) =>
    Promise.all(['/healthz', '/readyz', '/metrics'].map(async (path) => `${path} ${(await daemon.get(path)).status}`));

  const nodes = await Promise.all(['dead', 'a', 'b', 'c', 'd'].map((name) => FakeNode.create(lab, name)));
  t.teardown(() => Promise.all(nodes.map((node) => node.stop())));
  await nodes[0].silence();
  for (const name of ['shop', 'slack', 'alertmanager', 'guard']) await lab.namespace(name);
  await lab.grant('bob', [{ apiGroups: [''], resources: ['pods'], verbs: ['get', 'list'] }]);
  await lab.admin.create(workload('StatefulSet', { namespace: 'shop', name: 'db', spec: LONG_GRACE }));
  await lab.admin.create(claim('shop', 'data'));
  const blocker = await lab.admin.create({
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'blocker' },
    webhooks: [
      {
        name: 'blocker.example.com',
        clientConfig: { url: `https://127.0.0.1:${(await freePorts(1))[0]}` },
        objectSelector: { matchLabels: { blocked: 'yes' } },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['DELETE'] }],
        ...{ sideEffects: 'None', admissionReviewVersions: ['v1'] },
      },
    ],
  });
  const inShop = (name, node) => ({ namespace: 'shop', name, node, grace: 1 });
  const timer = { 'graceguard.dev/stuck-after': '0s' };
  const stateful = { metadata: { annotations: timer, ...ownedBy('StatefulSet', 'db') }, spec: usingClaim('data') };
  const stuck = [
    await terminatingPod(lab, inShop('db-0', 'dead'), stateful),
    await terminatingPod(lab, inShop('orphan', 'deleted'), { metadata: { annotations: timer } }),
    await finishedPod(lab, inShop('blocked', 'a'), { metadata: { annotations: timer } }),
    await finishedPod(lab, inShop('held', 'b'), {
      metadata: { annotations: { ...timer, 'graceguard.dev/hold': 'x' } },
    }),
    await terminatingPod(lab, { namespace: 'slack', name: 'web', node: 'dead' }),
    await terminatingPod(lab, { namespace: 'alertmanager', name: 'web', node: 'dead' }),
  ];
  await lab.admin.patch(stuck[2], { metadata: { labels: { blocked: 'yes' } } });
  await until('the pods to be stuck', async () => {
    const { stdout } = await graceguard(['why', '-n', 'shop', '-o', 'json', ...admin]);
    const { diagnoses } = JSON.parse(stdout);
    return diagnoses.every((each) => each.stuck) && diagnoses.some(({ cause }) => cause === 'admission-blocked');
  });

  await t.test('why, audit, dump and resolve', async (t) => {
    await pinJson(t, 'why -o json', ['why', '-n', 'shop', '-o', 'json', ...admin]);
    for (const format of ['json', 'sarif', 'openreports'])
      await pinJson(t, `audit -o ${format}`, ['audit', '-A', '-o', format, ...admin]);
    for (const format of ['json', 'sarif'])
      await pinJson(t, `audit -o ${format}, with few rights`, ['audit', '-A', '-o', format, ...as('bob')]);
    const dump = await pinJson(t, 'dump', ['dump', '-n', 'shop', ...admin]);
    await pinJson(t, 'dump, with few rights', ['dump', 'db-0', '-n', 'shop', ...as('bob')]);
    await saved('dump.json', () => json(dump));
    await finishedPod(lab, inShop('done', 'c'), { metadata: { annotations: timer } });
    await until('it to be stuck', async () => (await graceguard(['why', 'done', '-n', 'shop', ...admin])).code === 1);
    const exits = await exitsOf({
      'why, with nothing stuck': ['why', '-n', 'guard', ...admin],
      'audit, with nothing found': ['audit', '-n', 'guard', ...admin],
      'resolve, with graceguard.dev/hold': ['resolve', 'held', '-n', 'shop', '-y', ...admin],
      'resolve, with proof': ['resolve', 'done', '-n', 'shop', '-y', ...admin],
    });
    pin(t, 'exit codes on a cluster', exits);
  });

  await t.test('the watchdog, and its incident ledger', async (t) => {
    const receiver = await startReceiver();
    t.teardown(() => receiver.stop());
    const overrides = ['slack', 'alertmanager'].map((format) => ({
      match: { namespaces: [format] },
      watchdog: { notify: { format } },
    }));
    const policy = eagerPolicy({ resolve: { causes: ['not-reaped'] } }, { overrides });
    const annotations = { 'graceguard.dev/risks': 'noted', 'graceguard.dev/hold': 'x' };
    stuck.push(await finishedPod(lab, inShop('risky', 'd'), { metadata: { annotations } }));
    await lab.admin.delete(blocker);
    const dog = await startWatchdog(lab, { policy, receiver });
    t.teardown(() => dog.stop());
    await gone(lab, stuck[2]);
    const shapes = {
      json: (body) => body.objects?.some(({ risks }) => risks.includes('noted')),
      slack: (body) => body.text,
    };
    for (const [format, fits] of Object.entries({ ...shapes, alertmanager: Array.isArray }))
      pin(
        t,
        `notification: ${format}`,
        fieldsOf(await until(format, () => receiver.messages.find(fits))).filter(
          (field) => !field.startsWith('.causes.'),
        ),
      );
    await until('the counters', async () => /^graceguard_removals_total\{/m.test(await dog.metrics()));
    pin(t, 'metrics of watchdog', metricsOf(await dog.metrics()));
    pin(t, 'routes of watchdog', await routesOf(dog));
    const lease = await until('the ledger', async () => {
      const found = await leaseIn('default');
      return (
        ['json', 'slack', 'alertmanager'].every((format) => json(found.metadata).includes(`"${format}\\"`)) && found
      );
    });
    pin(t, 'the Lease', namesOf(lease));
    await until('an Event', async () => (await lab.admin.list('Event')).some((e) => e.reason === 'StuckTerminating'));
    const reasons = (await lab.admin.list('Event')).map(({ type, reason }) => `${type} ${reason}`);
    pin(t, 'Events', reasons);
    await dog.stop();

    const ledger = await saved('ledger.json', () => lease.metadata.annotations['graceguard.dev/incidents']);
    for (const each of stuck.filter((_, index) => index !== 2)) await lab.admin.delete(each, { gracePeriodSeconds: 0 });
    const metadata = { name: 'graceguard-watchdog', namespace: 'guard' };
    await lab.admin.create({
      kind: 'Lease',
      metadata: { ...metadata, annotations: { 'graceguard.dev/incidents': ledger } },
    });
    receiver.messages.length = 0;
    const heir = await startWatchdog(lab, { policy, receiver, args: ['--namespace=guard'] });
    t.teardown(() => heir.stop());
    const { incidents } = JSON.parse(ledger);
    await until('every incident to be cleared', () => receiver.messages.length >= incidents.length, {
      timeout: 60_000,
    });
    for (const { subject: incident, cluster, format, openedAt } of incidents) {
      const clears = {
        json: (body) => body.status === 'cleared' && body.incident === incident && body.openedAt === openedAt,
        slack: (body) => body.text?.includes(cluster),
        alertmanager: ([alert]) => alert?.labels.incident === incident && alert.startsAt === openedAt,
      };
      const bodies = receiver.messages.filter((body) => Array.isArray(body) === (format === 'alertmanager'));
      t.ok(bodies.some(clears[format]), `the released ledger's ${incident} is cleared, as ${format}`);
    }
    pin(t, 'notification: cleared', fieldsOf(receiver.messages.find(({ status }) => status === 'cleared')));
  });

  await t.test('serve, doctor and report', async (t) => {
    await pinJson(t, 'doctor -o json, with nothing installed', ['doctor', '-o', 'json', ...admin]);
    const server = await startWebhook(lab, { policy: { mode: 'enforce' } });
    t.teardown(() => server.stop());
    const validate = async (review) => (await post(server, '/validate', review)).body;
    const denial = await validate(deleteOfStatefulSet());
    pin(t, 'a denial', [...fieldsOf(denial), `code ${denial.response.status.code}`]);
    const allow = { 'graceguard.dev/allow': SCALE_FIRST };
    t.match(await validate(deleteOfStatefulSet(allow)), { response: { allowed: true } }, 'break glass');
    const ranOut = deleteOfStatefulSet({ ...allow, 'graceguard.dev/allow-until': '2001-01-01' });
    t.match(await validate(ranOut), { response: { allowed: false } }, 'break glass that has run out');

    const risky = pod('shop', 'new', { spec: { volumes: [{ name: 'data', nfs: { server: 'nas', path: '/' } }] } });
    const create = (object) => lab.admin.call('POST', '/api/v1/namespaces/shop/pods?dryRun=All', object);
    pin(t, 'a new pod', namesOf((await create(risky)).body));
    const asking = await create(
      pod('shop', 'new', { metadata: { annotations: { 'graceguard.dev/receipt': 'true' } } }),
    );
    const receipts = asking.warnings.flatMap((text) => /\{.*\}/.exec(text.replaceAll('\\"', '"')) ?? []);
    pin(t, 'a receipt', fieldsOf(receipts.map((text) => JSON.parse(text))));

    await nodes[1].stop();
    await lab.admin.create(pod('shop', 'tenant', { spec: { nodeName: 'a' } }));
    await lab.admin.patch(nodes[1].object, { metadata: { annotations: { 'graceguard.dev/reboot-planned': 'true' } } });
    const taints = [{ key: 'drain', effect: 'NoExecute' }];
    await lab.client('alice').call('PATCH', '/api/v1/nodes/a?dryRun=All', { spec: { taints } });
    await server.logged('graceguard.dev/reboot-planned to count', ({ findings }) =>
      findings?.some(({ rule }) => rule === 'noexecute-before-reboot'),
    );

    const doctor = await pinJson(t, 'doctor -o json', ['doctor', '-o', 'json', ...admin]);
    pin(
      t,
      'checks of doctor',
      doctor.checks.map(({ check }) => check),
    );

    await validate(
      recorded('statefulset-create', { object: { spec: { template: { spec: { containers: 1, volumes: 1 } } } } }),
    );
    await server.setPolicy({ mode: 'audit' });
    const mutation = await post(server, '/mutate', recorded('pod-create-generate-name-mutating'));
    pin(t, 'a patch in audit mode', fieldsOf(mutation.body));
    const refused = await post(server, '/validate', {});
    pin(t, 'routes of serve', [
      ...(await routesOf(server)),
      `/mutate ${mutation.status}`,
      `no review ${refused.status}`,
    ]);
    await until('an Event', async () => /^graceguard_finding_events_total\{/m.test(await server.metrics()));
    pin(t, 'metrics of serve', metricsOf(await server.metrics()));

    const decisions = server.decisions().filter(({ kind, allowed }) => kind === 'StatefulSet' && !allowed);
    pin(t, 'a decision in the log', fieldsOf(decisions));
    await saved('decisions.log', () => decisions.map((line) => `${JSON.stringify(line)}\n`).join(''));
  });

  await t.test('the certificate Secret', async (t) => {
    // Certificates are judged by the API server's clock. Here that stands in the past, so the saved ones never age.
    const proxy = createServer((incoming, outgoing) => {
      const options = { method: incoming.method, headers: { ...incoming.headers }, ca: lab.ca };
      options.headers.authorization = `Bearer ${lab.token('admin')}`;
      const forwarded = request(lab.url + incoming.url, options, (answer) => {
        answer.pipe(
          outgoing.writeHead(answer.statusCode, { ...answer.headers, date: 'Wed, 01 Jan 2020 00:00:00 GMT' }),
        );
      });
      incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    t.teardown(() => proxy.close().closeAllConnections());
    const kubeconfig = fileOf(
      json({
        'current-context': 'past',
        clusters: [
          {
            name: 'past',
            cluster: { server: `http://127.0.0.1:${proxy.address().port}`, 'insecure-skip-tls-verify': true },
          },
        ],
        contexts: [{ name: 'past', context: { cluster: 'past' } }],
      }),
    );
    const config = await graceguard(['webhook-config', '--service', 'guard/graceguard', '-o', 'json']);
    const { items } = JSON.parse(config.stdout);
    const serveWith = async ({ metadata: { name, annotations }, data }, overlap) => {
      for (const item of items) {
        await lab.admin.delete(item);
        await lab.admin.create(item);
      }
      await lab.admin.create({ kind: 'Secret', metadata: { name, namespace: 'guard', annotations }, data });
      const flags = [`--tls-secret=${name}`, '--service=guard/graceguard', `--tls-overlap=${overlap}`];
      const server = await startServe({ args: ['--kubeconfig', kubeconfig, ...flags] });
      t.teardown(() => server.stop());
      return server;
    };
    const secretNamed = (name) => lab.admin.find('Secret', name, 'guard');
    const decoded = (text) => Buffer.from(text, 'base64').toString();

    const writer = await serveWith(
      { metadata: { name: 'new', annotations: { 'graceguard.dev/rotate': 'now' } } },
      '2s',
    );
    const stages = {};
    for (const stage of ['next-ca', 'previous-ca']) {
      const { metadata, data } = await until(stage, async () => {
        const secret = await secretNamed('new');
        return secret.data[`${stage}.crt`] && secret;
      });
      stages[stage] = { metadata: { name: stage, annotations: metadata.annotations }, data };
    }
    await writer.stop();
    pin(t, 'the Secret', fieldsOf(stages));

    for (const secret of Object.values(JSON.parse(await saved('secrets.json', () => json(stages))))) {
      const { name } = secret.metadata;
      const server = await serveWith(secret, '10m');
      const socket = connect({ host: '127.0.0.1', port: server.ready.port, rejectUnauthorized: false });
      await once(socket, 'secureConnect');
      const leaf = new X509Certificate(decoded(secret.data['tls.crt']));
      t.equal(socket.getPeerCertificate().fingerprint256, leaf.fingerprint256, `${name}: its leaf is served`);
      socket.destroy();
      t.has((await secretNamed(name)).data, secret.data, `${name}: every entry is kept`);
      const { webhooks } = await lab.admin.find('ValidatingWebhookConfiguration', 'graceguard');
      for (const entry of ['ca.crt', `${name}.crt`])
        t.ok(decoded(webhooks[0].clientConfig.caBundle).includes(decoded(secret.data[entry])), `${entry} is trusted`);
      await server.stop();
    }
  });
});

await t.test('a released dump, log and policy open whole', async (t) => {
  const why = await graceguard(['why', '-n', 'shop', '-f', pathOf('dump.json'), '-o', 'json']);
  const { judgedAt, diagnoses } = JSON.parse(why.stdout);
  const read = diagnoses.map(({ name, uid, node, cause, stuck, exclusive }) => [
    name,
    uid,
    node,
    cause,
    stuck,
    exclusive,
  ]);
  pin(t, 'the saved dump', [judgedAt, ...read.map(String)]);

  const report = ['report', pathOf('decisions.log'), '--expires', '2999-01-01', '-o'];
  const { summary } = await pinJson(t, 'report -o json', [...report, 'json']);
  t.match(summary, { decisions: 2, denied: 2, damaged: 0 });

  const strict = await saved('strict.yaml', () => readFileSync(join(ROOT, 'policies/strict.yaml'), 'utf8'));
  await saved('policy.yaml', async () => strict + (await graceguard([...report, 'overrides'])).stdout);
  const db = workload('StatefulSet', { namespace: 'shop', name: 'db', spec: { terminationGracePeriodSeconds: 3601 } });
  const inputs = [deleteOfStatefulSet(), db].map((input) => fileOf(json(input)));
  for (const name of ['strict.yaml', 'policy.yaml']) {
    const { stdout } = await graceguard(['check', ...inputs, '--policy', pathOf(name), '-o', 'json']);
    pin(
      t,
      `the saved ${name}`,
      JSON.parse(stdout).findings.map(({ rule, action }) => `${rule} ${action}`),
    );
  }
});

if (RECORDING) writeFileSync(pathOf('surface.json'), json(surface));
t.same(
  Object.keys(surface).filter((section) => !compared.has(section)),
  [],
  'every recorded section was compared',
  { skip: missing() ?? missing(['helm']) },
);
