import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import t from 'tap';
import { parseAllDocuments } from 'yaml';
import { issueCertificate } from '#src/tls/x509.js';
import { graceguard, startServe, writePolicy } from '#test/support/cli.js';
import { run, scratch } from '#test/support/process.js';
import { beginPost, post, RECORDED, recorded } from '#test/support/reviews.js';
import { until } from '#test/support/wait.js';

const DENIED = recorded('statefulset-delete-replicas-3');
const newPair = (days = 1) =>
  issueCertificate({ commonName: 'test', hosts: ['127.0.0.1'], now: Date.now(), lifetime: days * 86_400_000 });

t.test('with no cluster', async (t) => {
  const server = await startServe({ policy: { mode: 'enforce' } });
  t.teardown(() => server.stop());

  await t.test(
    'each recorded review gets a valid answer, and none from the control plane or a kubelet is denied',
    async (t) => {
      const denied = [];
      for (const name of RECORDED) {
        const { request } = recorded(name);
        for (const route of ['/validate?timeout=5s', '/mutate']) {
          const { status, body } = await post(server, route, recorded(name));
          t.match(
            [status, body],
            [
              200,
              {
                apiVersion: 'admission.k8s.io/v1',
                kind: 'AdmissionReview',
                response: { uid: request.uid, allowed: Boolean },
              },
            ],
            `${name} on ${route}`,
          );
          const createsPod = route === '/mutate' && request.operation === 'CREATE' && request.kind.kind === 'Pod';
          t.equal(body.response.patchType, createsPod ? 'JSONPatch' : undefined, 'only a new pod is patched');
          if (!body.response.allowed) denied.push(`${name} by ${request.userInfo.username}`);
        }
      }
      t.same(denied, ['namespace-finalize by alice', 'statefulset-delete-replicas-3 by alice']);
    },
  );

  await t.test('it speaks HTTP/2 as well', async (t) => {
    const session = connect(server.url, { ca: readFileSync(server.caFile) });
    const stream = session
      .request({ ':method': 'POST', ':path': '/validate', 'content-type': 'application/json' })
      .end(JSON.stringify(DENIED));
    t.match(await json(stream), { response: { allowed: false, status: { code: 403, reason: 'Forbidden' } } });
    session.close();
  });

  await t.test('the command that it prints on start-up works', async (t) => {
    const command = /^ {2}(curl [\s\S]*')$/m.exec(server.stderr)[1];
    t.match(
      (await run('sh', ['-c', command], { env: { NO_PROXY: '*', no_proxy: '*' } })).stdout,
      '[statefulset-scale-first] StatefulSet shop/db still has 3 replicas',
    );
  });

  await t.test('a request with findings logs one line with no content, and a clean one logs none', async (t) => {
    const containers = [
      {
        name: 'app',
        env: [{ name: 'KEY', value: 'hunter2' }],
        lifecycle: { preStop: { exec: { command: ['sh', '-c', 'login hunter2; sleep 999999'] } } },
      },
    ];
    await post(
      server,
      '/validate',
      recorded('pod-create-by-statefulset', { uid: 'clean', userInfo: { username: 'alice' } }),
    );
    await post(
      server,
      '/validate',
      recorded('pod-create-by-statefulset', {
        uid: 'bad',
        userInfo: { username: 'alice' },
        object: { spec: { terminationGracePeriodSeconds: 604800, containers } },
      }),
    );
    const line = await server.logged('the decision', ({ uid }) => uid === 'bad');
    t.match(line, {
      msg: 'decision',
      user: 'alice',
      kind: 'Pod',
      namespace: 'sts',
      findings: [{ rule: 'grace-period-limits' }, { rule: 'prestop-outlasts-grace' }],
    });
    t.equal(server.logs.filter(({ uid }) => uid === 'clean' || uid === 'bad').length, 1);
    t.notMatch(JSON.stringify(server.logs), 'hunter2');
  });

  await t.test('metrics carry no name from a request', async (t) => {
    t.ok(
      await server.metric('graceguard_decisions_total', {
        rule: 'statefulset-scale-first',
        action: 'deny',
        mode: 'enforce',
      }),
    );
    t.equal(await server.metric('graceguard_policy_mode', { mode: 'enforce' }), 1);
    t.notMatch(await server.metrics(), /alice|"sts"|"shop"/);
  });

  await t.test('a bad policy leaves the last good one in force', async (t) => {
    writeFileSync(server.policyFile, 'apiVersion: graceguard.dev/v1\nkind: Policy\nmdoe: audit\n');
    t.match(
      (await server.logged('the rejection', ({ level }) => level === 'error')).error,
      /policy.yaml:3: .*did you mean "mode"/,
    );
    t.equal((await post(server, '/validate', DENIED)).body.response.allowed, false);
    t.equal(await server.metric('graceguard_policy_valid'), 0);
    await server.setPolicy({ mode: 'warn' });
    t.match((await post(server, '/validate', DENIED)).body.response, {
      allowed: true,
      warnings: [/^\[statefulset-scale-first\] .* --replicas=0$/],
    });
    t.equal(await server.metric('graceguard_policy_valid'), 1);
  });

  await t.test('it does not start on a bad policy, half a key pair or a port in use', async (t) => {
    t.match(await graceguard(['serve', '--policy', writePolicy({ mode: 'enforec' })]), {
      code: 2,
      stderr: /policy.yaml:1: mode: .*did you mean "enforce"/,
    });
    t.match(await graceguard(['serve', '--tls-cert', server.caFile]), { code: 2, stderr: 'must be used together' });
    t.match(await graceguard(['serve', '--port', '0', '--metrics-port', `${server.ready.port}`]), {
      code: 2,
      stderr: 'the port is in use. Choose another with --metrics-port',
    });
  });

  await t.test('webhook-config fails open, and covers subresources', async (t) => {
    const { stdout } = await graceguard(['webhook-config', '--service', 'guard/hook', '--ca-file', server.caFile]);
    const [validating, mutating] = parseAllDocuments(stdout).map((document) => document.toJS().webhooks[0]);
    const common = {
      failurePolicy: 'Ignore',
      sideEffects: 'NoneOnDryRun',
      namespaceSelector: { matchExpressions: [{ operator: 'NotIn', values: ['guard'] }] },
    };
    t.match(validating, {
      ...common,
      clientConfig: {
        service: { namespace: 'guard', name: 'hook', path: '/validate' },
        caBundle: btoa(readFileSync(server.caFile, 'utf8')),
      },
    });
    t.match(mutating, { ...common, rules: [{ operations: ['CREATE'], resources: ['pods'] }] });
    const resources = validating.rules.flatMap((rule) => rule.resources);
    for (const wanted of [
      'pods/eviction',
      'statefulsets/scale',
      'namespaces/finalize',
      'persistentvolumeclaims/status',
    ])
      t.ok(resources.includes(wanted), wanted);
    for (const unwanted of ['pods/status', 'leases']) t.notOk(resources.includes(unwanted), `not ${unwanted}`);
    t.match(
      validating.matchConditions.map(({ expression }) => expression).join(' '),
      /!request\.userInfo\.username\.startsWith\('system:node:'\)/,
      'no write by a kubelet is sent',
    );
    t.match(await graceguard(['webhook-config', '--url', 'http://localhost']), {
      code: 2,
      stderr: 'must be an https URL',
    });
    t.match(await graceguard(['webhook-config', '--url', server.url, '--ca-file', server.policyFile]), {
      code: 2,
      stderr: 'has no PEM certificate',
    });
  });
});

t.test('a certificate reloads without a restart, and a half-written one is not taken', async (t) => {
  const [first, second] = await Promise.all([newPair(1), newPair(30)]);
  const [certFile, keyFile] = ['tls.crt', 'tls.key'].map((name) => join(scratch(), name));
  writeFileSync(certFile, first.cert);
  writeFileSync(keyFile, first.key);
  const server = await startServe({ args: ['--tls-cert', certFile, '--tls-key', keyFile] });
  t.teardown(() => server.stop());
  const answers = async ({ cert }) => (await post({ url: server.url, ca: cert }, '/validate', DENIED)).status === 200;

  for (const [what, text] of Object.entries({
    empty: '',
    'cut short': second.cert.slice(0, 200),
    'without its key': second.cert,
  })) {
    const from = server.logs.length;
    writeFileSync(certFile, text);
    await server.logged(
      `a certificate that is ${what} to be rejected`,
      ({ msg }) => msg.startsWith('certificate rejected'),
      from,
    );
    t.ok(await answers(first), `${what}: the old one stays in service`);
  }
  t.equal(await server.metric('graceguard_certificate_valid'), 0);
  writeFileSync(keyFile, second.key);
  t.ok(await until('the new certificate', () => answers(second)));
  t.ok((await server.metric('graceguard_certificate_expiry_timestamp_seconds')) > Date.now() / 1000 + 29 * 86_400);
});

t.test('on SIGTERM it fails readiness, finishes what is under way, and exits', async (t) => {
  const server = await startServe();
  const idle = connect(server.url, { ca: readFileSync(server.caFile) }).on('error', () => undefined);
  await once(idle, 'connect');
  t.same([(await server.get('/healthz')).status, (await server.get('/readyz')).status], [200, 200]);

  const body = JSON.stringify(DENIED);
  const { upload, answer } = beginPost(server, '/validate', { 'content-length': body.length, expect: '100-continue' });
  await once(upload, 'continue');
  const exited = server.stop('SIGTERM');
  await until('readiness to fail', async () => (await server.get('/readyz')).status === 503);
  upload.end(body);
  t.equal((await answer).status, 200);
  t.equal(await exited, 0, 'an idle HTTP/2 session does not hold it up');
});
