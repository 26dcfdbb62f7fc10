import { once } from 'node:events';
import { createServer } from 'node:http';
import { request } from 'node:https';
import t from 'tap';
import { findProgram, missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode } from '#test/lab/nodes.js';
import { exists, finishedPod } from '#test/lab/watchdog.js';
import { graceguard } from '#test/support/cli.js';
import { fileOf, folderOf } from '#test/support/files.js';
import { freePorts, start, stop } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

/** Preloaded, so that a process finds its service account in a folder of the test's. */
const MOUNT = `
const fs = require('node:fs');
const moved = (path) => typeof path === 'string' ? path.replace('/var/run/secrets/kubernetes.io/serviceaccount', __dirname) : path;
for (const name of ['existsSync', 'readFileSync']) {
  const real = fs[name];
  fs[name] = (path, ...rest) => real(moved(path), ...rest);
}
require('node:module').syncBuiltinESMExports();
`;

function plainKubeconfig(port, user) {
  const cluster = { server: `http://127.0.0.1:${port}`, 'insecure-skip-tls-verify': true };
  const config = {
    'current-context': 'proxy',
    clusters: [{ name: 'proxy', cluster }],
    users: user ? [{ name: 'me', user }] : [],
    contexts: [{ name: 'proxy', context: { cluster: 'proxy', user: user && 'me' } }],
  };
  return fileOf(JSON.stringify(config));
}

t.test('impersonation', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false, audit: true });
  const node = await FakeNode.create(lab, 'worker');
  const [port] = await freePorts(1);
  const flags = [`--kubeconfig=${lab.kubeconfig()}`, '--address=127.0.0.1', `--port=${port}`];
  const proxy = start(findProgram('kubectl'), ['proxy', ...flags], { stdio: 'ignore' });
  t.teardown(() => Promise.all([node.stop(), stop(proxy), lab.stop()]));
  await until('kubectl proxy', async () => (await fetch(`http://127.0.0.1:${port}/version`)).ok);
  const token = lab.token('admin');
  let pods = 0;

  /** Runs `resolve` on a pod that the administrator could remove. */
  async function resolve(args, env) {
    const name = `pod-${pods++}`;
    const metadata = { annotations: { 'graceguard.dev/stuck-after': '0s' } };
    const target = await finishedPod(lab, { name, node: 'worker' }, { metadata });
    const { code, stderr } = await graceguard(['resolve', name, '--yes', ...args], { env });
    return { code, stderr, name, kept: await exists(lab, target) };
  }
  const forbidden = { code: 2, kept: true, stderr: /forbidden/ };

  await t.test('--as reaches the server', async (t) => {
    const account = folderOf({ token, 'ca.crt': lab.ca, namespace: 'default', 'mount.cjs': MOUNT });
    const inPod = {
      KUBERNETES_SERVICE_HOST: '127.0.0.1',
      KUBERNETES_SERVICE_PORT: String(lab.port),
      NODE_OPTIONS: `--require "${account}/mount.cjs"`,
    };
    const setUps = {
      'over TLS': [['--kubeconfig', lab.kubeconfig()]],
      'through kubectl proxy, with no user': [['--kubeconfig', plainKubeconfig(port)]],
      'inside a pod': [[], inPod],
    };
    for (const [name, [args, env]] of Object.entries(setUps)) {
      t.match(await resolve([...args, '--as', 'nobody'], env), forbidden, name);
      t.match(await resolve([...args, '--as', 'alice'], env), { code: 0, kept: false }, `${name}, with the right`);
    }
  });

  await t.test("so does all of a kubeconfig's impersonation", async (t) => {
    const [username, extra] = ['zoë-李', { 'example.com/scope': ['a', 'b'] }];
    const user = { as: username, 'as-uid': '42', 'as-groups': ['one', 'system:masters'], 'as-user-extra': extra };
    for (const kubeconfig of [lab.kubeconfig('admin', { user: { token, ...user } }), plainKubeconfig(port, user)]) {
      const { name, code } = await resolve(['--kubeconfig', kubeconfig]);
      t.equal(code, 0);
      if (code !== 0) continue;
      const calls = await until('the audit log', () => {
        const ours = lab.auditLog().filter((call) => call.userAgent === 'graceguard' && call.objectRef?.name === name);
        return ours.some(({ verb }) => verb === 'delete') && ours;
      });
      const wanted = { username, uid: '42', groups: [...user['as-groups'], 'system:authenticated'], extra };
      t.same(
        calls.map((call) => call.impersonatedUser),
        calls.map(() => wanted),
      );
    }
  });

  await t.test('or the command refuses', async (t) => {
    const nameless = { code: 2, kept: true, stderr: /needs a user name/ };
    t.match(await resolve(['--kubeconfig', lab.kubeconfig(), '--as', '']), nameless, 'an empty name');
    const groupsOnly = lab.kubeconfig('admin', { user: { token, 'as-groups': ['guests'] } });
    t.match(await resolve(['--kubeconfig', groupsOnly]), nameless, 'groups with no user');

    const dropper = createServer((incoming, outgoing) => {
      const { 'impersonate-user': _dropped, ...kept } = incoming.headers;
      const options = { method: incoming.method, headers: { ...kept, authorization: `Bearer ${token}` }, ca: lab.ca };
      const relay = (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
      incoming.pipe(request(lab.url + incoming.url, options, relay).on('error', () => outgoing.destroy()));
    });
    await once(dropper.listen(0, '127.0.0.1'), 'listening');
    t.teardown(() => dropper.close().closeAllConnections());
    const dropped = await resolve(['--kubeconfig', plainKubeconfig(dropper.address().port), '--as', 'nobody']);
    t.match(dropped, { code: 2, kept: true, stderr: /did not reach/ }, 'a proxy that drops the header');
  });
});
