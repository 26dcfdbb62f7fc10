// Each way of reaching a cluster is tried with the real kubectl and with graceguard, which must agree.
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, dirname, join } from 'node:path';
import t from 'tap';
import { peerAt } from '#src/commands/doctor/checks/peer.js';
import { findProgram, missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { NO_PROXIES, REMOTE, startForwardProxy } from '#test/lab/forward-proxy.js';
import { LabProxy } from '#test/lab/proxy.js';
import { underIntermediate } from '#test/support/chain.js';
import { graceguard, MAIN } from '#test/support/cli.js';
import { fileOf, folderOf, SAVINGS } from '#test/support/files.js';
import { pod } from '#test/support/objects.js';
import { run, scratch } from '#test/support/process.js';

const EXEC = { apiVersion: 'client.authentication.k8s.io/v1', interactiveMode: 'IfAvailable' };
const jwt = (claims) =>
  [{}, claims, {}].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');

t.test('connecting', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false });
  t.teardown(() => lab.stop());
  await lab.admin.create(pod('default', 'web'));
  const [token, cache] = [lab.token('alice'), scratch()];
  const caFile = fileOf(lab.ca, 'ca.crt');

  /** `--kubeconfig=FILE`, for a context with these changes. `more` has further entries for each list. */
  function config({ cluster, user = { token }, more = {}, folder } = {}) {
    const content = {
      'current-context': 'lab',
      clusters: [
        { name: 'lab', cluster: { server: lab.url, 'certificate-authority-data': btoa(lab.ca), ...cluster } },
        ...(more.clusters ?? []),
      ],
      users: [{ name: 'me', user }, ...(more.users ?? [])],
      contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'me' } }, ...(more.contexts ?? [])],
    };
    return `--kubeconfig=${join(folderOf({ config: JSON.stringify(content) }, folder), 'config')}`;
  }
  const kubectl = (flags, env) =>
    run(findProgram('kubectl'), ['get', 'pod/web', `--cache-dir=${cache}`, ...flags], {
      env: { ...NO_PROXIES, ...env },
    });
  const why = (flags, env) => graceguard(['why', 'web', ...flags], { env: { ...NO_PROXIES, ...env } });

  /** Both read the pod or, with `refusal`, neither does and ours says that. `effect` is taken after each, and compared. */
  async function agree(t, name, flags, { env, refusal, effect = () => undefined } = {}) {
    const theirs = await kubectl(flags, env);
    const theirEffect = effect(theirs);
    const ours = await why(flags, env);
    t.match(
      { kubectl: theirs.code, ...ours },
      refusal ? { kubectl: 1, code: 2, stderr: refusal } : { kubectl: 0, code: 0 },
      name,
    );
    if (theirEffect !== undefined) t.same(effect(ours), theirEffect, `${name}, in the same way`);
    return theirEffect;
  }
  async function front(t, keyPair = lab.keyPair) {
    const proxy = await LabProxy.start({ url: lab.url, ca: lab.ca, keyPair });
    t.teardown(() => proxy.stop());
    return proxy;
  }

  await t.test('trust', async (t) => {
    const { ca, keyPair } = await underIntermediate(['127.0.0.1']);
    const { url: server } = await front(t, keyPair);
    await agree(t, 'an intermediate CA', [config({ cluster: { server, 'certificate-authority-data': btoa(ca) } })]);
    await agree(t, 'but not another CA', [config({ cluster: { server } })], { refusal: /certificate/ });
    t.equal((await peerAt(server, ca)).distrust, undefined, 'doctor accepts the intermediate');
    t.ok((await peerAt(server, lab.ca)).distrust, 'and no other');
    const bare = [config({ cluster: { 'certificate-authority-data': undefined } })];
    await agree(t, "the system's bundle", bare, { env: { SSL_CERT_FILE: caFile } });
    await agree(t, "the system's folder", bare, { env: { SSL_CERT_DIR: dirname(caFile) } });
    await agree(t, 'a CA that the system lacks', bare, { refusal: /certificate/ });
    const pinned = [config({ cluster: { 'certificate-authority-data': btoa(ca) } })];
    await agree(t, "a given CA replaces the system's", pinned, {
      env: { SSL_CERT_FILE: caFile },
      refusal: /certificate/,
    });
  });

  await t.test('only the context in use has to be whole', async (t) => {
    const more = {
      clusters: [{ name: 'old', cluster: { server: '' } }],
      users: [{ name: 'old', user: { tokenFile: 'gone' } }],
      contexts: [{ name: 'old', context: { cluster: '', user: 'old' } }],
    };
    await agree(t, 'broken entries elsewhere', [config({ more })]);
    t.match(await why([config({ more }), '--context=old']), { code: 2, stderr: 'context "old" has no cluster' });
    await agree(t, 'a misspelt context', [config(), '--context=lba'], { refusal: 'did you mean "lab"' });
  });

  await t.test('proxies', async (t) => {
    const proxy = await startForwardProxy(t);
    const remote = { server: `https://${REMOTE}:${lab.port}`, 'tls-server-name': 'kubernetes' };
    const effect = () => proxy.seen.splice(0).length > 0;
    const cases = [
      ['HTTPS_PROXY', remote, { HTTPS_PROXY: proxy.url }, true],
      ['in lower case, with no scheme', remote, { https_proxy: new URL(proxy.url).host }, true],
      ['SOCKS', remote, { HTTPS_PROXY: proxy.socksUrl }, true],
      ['NO_PROXY with a range', remote, { HTTPS_PROXY: proxy.url, NO_PROXY: `.svc, ${REMOTE}/8` }, false],
      ['NO_PROXY with another port', remote, { HTTPS_PROXY: proxy.url, NO_PROXY: `${REMOTE}:1` }, true],
      ['loopback', {}, { HTTPS_PROXY: proxy.url }, false],
      ['proxy-url beats NO_PROXY', { 'proxy-url': proxy.url }, { NO_PROXY: '*' }, true],
    ];
    for (const [name, cluster, env, used] of cases)
      t.equal(
        await agree(t, name, [config({ cluster })], { env, effect }),
        used,
        `${name}: ${used ? 'proxied' : 'direct'}`,
      );
    const unnamed = [config({ cluster: { server: remote.server } })];
    await agree(t, "the server's own name is checked", unnamed, {
      env: { HTTPS_PROXY: proxy.url },
      refusal: /altnames/,
    });

    proxy.password = 'p@ss';
    const [flags, as] = [
      [config({ cluster: remote })],
      (secret) => ({ HTTPS_PROXY: proxy.url.replace('//', `//me:${secret}@`) }),
    ];
    await agree(t, 'with a password', flags, { env: as('p%40ss') });
    const refusal = /through the proxy 127.0.0.1:\d+: the proxy answered 403\n$/;
    await agree(t, 'with a wrong one', flags, { env: as('wrong'), refusal });
    proxy.silent = true;
    t.match(await why([...flags, '--request-timeout=200ms'], as('')), { code: 2, stderr: 'did not answer in time' });
  });

  await t.test('credential plugins', async (t) => {
    const credential = JSON.stringify({ apiVersion: EXEC.apiVersion, kind: 'ExecCredential', status: { token } });
    const folder = folderOf({
      'bin/login': `#!/bin/sh\necho "Enter the code $CODE" >&2\necho "$KUBERNETES_EXEC_INFO" > "$0.info"\nsleep "\${1:-0}"\necho '${credential}'\n`,
      'bin/fail': '#!/bin/sh\necho "Your session has ended" >&2\nexit 3\n',
    });
    for (const name of ['login', 'fail']) chmodSync(join(folder, 'bin', name), 0o755);
    const using = (exec, cluster) => config({ folder, cluster, user: { exec: { ...EXEC, ...exec } } });
    const login = { command: './bin/login', env: [{ name: 'CODE', value: 'WDJB' }] };
    const told = () => JSON.parse(readFileSync(join(folder, 'bin/login.info'), 'utf8'));

    const prompt = await agree(t, 'a relative command', [using(login)], { effect: ({ stderr }) => [stderr, told()] });
    t.equal(prompt[0], 'Enter the code WDJB\n', 'its prompt is shown, once');
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'lab' } }];
    const informed = using({ ...login, provideClusterInfo: true }, { extensions, 'tls-server-name': 'kubernetes' });
    t.match(await agree(t, 'provideClusterInfo', [informed], { effect: told }), {
      spec: { cluster: { server: lab.url } },
    });
    t.match(
      await why([using({ ...login, args: ['4'] }), '--request-timeout=3s']),
      { code: 0 },
      'a login may take long',
    );
    await agree(t, 'a failure', [using({ command: 'bin/fail' })], { refusal: /session has ended.*exit code 3/s });
    await agree(t, '--token in its place', [using({ command: 'bin/fail' }), '--token', token]);
    const absent = using({ command: 'graceguard-no-such-plugin', installHint: 'Ask the platform team.' });
    await agree(t, 'one that is not installed', [absent], { refusal: /not found.*Ask the platform team/s });
    await agree(t, 'one that needs a terminal', [using({ ...login, interactiveMode: 'Always' })], {
      refusal: 'needs a terminal',
    });
  });

  // The lab's kubectl is older than this policy, so these cases come from kubectl's source.
  await t.test("kuberc's policy for credential plugins", async (t) => {
    const credential = JSON.stringify({ apiVersion: EXEC.apiVersion, kind: 'ExecCredential', status: { token } });
    const script = `#!/bin/sh\n: > "$0.ran"\necho '${credential}'\n`;
    const folder = folderOf({ 'bin/login': script, 'other/login': script });
    const [login, other] = ['bin', 'other'].map((name) => join(folder, name, 'login'));
    for (const file of [login, other]) chmodSync(file, 0o755);
    const head = 'apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n';
    const denyAll = `${head}credentialPluginPolicy: DenyAll`;
    const allow = (entry) => `${head}credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [${entry}]`;
    const otherPath = { command: 'login', env: [{ name: 'PATH', value: dirname(other) }] };
    const cases = [
      ['DenyAll', denyAll, { refusal: /not allowed.*DenyAll/ }],
      ['DenyAll in UTF-16', SAVINGS['UTF-16 from PowerShell'](denyAll), { refusal: 'DenyAll' }],
      ['the file in KUBERC', head, { env: { KUBERC: fileOf(denyAll) }, refusal: 'DenyAll' }],
      ['a KUBERC that is missing', head, { env: { KUBERC: join(folder, 'gone') }, refusal: 'kuberc' }],
      ['KUBERC=off', denyAll, { env: { KUBERC: 'off' } }],
      ['KUBECTL_KUBERC=false', denyAll, { env: { KUBECTL_KUBERC: 'false' } }],
      ['no policy', head, {}],
      ['allowed by its path', allow(`{command: ${login}}`), {}],
      ['allowed by its name, as it was first spelt', allow('{name: login}'), { exec: { command: login } }],
      ['the same name elsewhere', allow('{command: login}'), { exec: { command: other }, refusal: 'allowlist' }],
      ["the kubeconfig's PATH is not searched", allow('{command: login}'), { exec: otherPath }],
      ['an empty allowlist', allow(''), { refusal: 'at least one entry' }],
      ['a misspelt policy', `${head}credentialPluginPolicy: denyall`, { refusal: 'must be' }],
      ['a broken file with a policy', `${denyAll}\n[`, { refusal: 'kuberc' }],
    ];
    for (const [name, kuberc, { env, exec = { command: 'login' }, refusal }] of cases) {
      const home = { HOME: folderOf({ '.kube/kuberc': kuberc }), PATH: dirname(login) + delimiter + process.env.PATH };
      const result = await why([config({ user: { exec: { ...EXEC, ...exec } } })], { ...home, ...env });
      t.match(result, refusal ? { code: 2, stderr: refusal } : { code: 0 }, name);
      t.same([existsSync(`${login}.ran`), existsSync(`${other}.ran`)], [!refusal, false], 'what ran');
      rmSync(`${login}.ran`, { force: true });
    }
  });

  await t.test('token files', async (t) => {
    await agree(t, 'token stands in for a missing file', [config({ user: { token, tokenFile: 'gone' } })]);
    await agree(t, 'and for an empty one', [config({ user: { token, tokenFile: fileOf('') } })]);
    await agree(t, 'the file wins', [config({ user: { token: 'old', tokenFile: fileOf(`${token}\n`) } })]);
    await agree(t, 'with neither', [config({ user: { tokenFile: 'gone' } })], { refusal: /ENOENT.*gone/ });
  });

  await t.test('https to a plain HTTP port', async (t) => {
    const plain = createServer().listen(0, '127.0.0.1');
    t.teardown(() => plain.close());
    await once(plain, 'listening');
    const server = `https://127.0.0.1:${plain.address().port}`;
    await agree(t, 'names the cause', [config({ cluster: { server } })], { refusal: /plain HTTP[^:]*http:[^:]*$/ });
  });

  await t.test('oidc', async (t) => {
    const proxy = await front(t);
    proxy.refuse(() => true, 401);
    const expiringIn = (seconds) => {
      const id = jwt({ exp: Math.floor(Date.now() / 1000) + seconds });
      const settings = { 'id-token': id, 'refresh-token': 'once', 'client-id': 'lab', 'idp-issuer-url': proxy.url };
      return [
        id,
        config({ cluster: { server: proxy.url }, user: { 'auth-provider': { name: 'oidc', config: settings } } }),
      ];
    };
    t.match(await why([expiringIn(-60)[1]]), { code: 2, stderr: /has expired.*kubectl/ });
    t.same(proxy.requests, [], 'the refresh token is left for kubectl');
    const [id, flag] = expiringIn(3600);
    const effect = () => proxy.requests.splice(0)[0].token;
    t.equal(await agree(t, 'a current token is sent', [flag], { refusal: 'credentials', effect }), id);
  });

  await t.test("kubectl's flags", async (t) => {
    await agree(t, 'with no kubeconfig', ['--server', lab.url, '--token', token, '--certificate-authority', caFile]);
    await agree(t, 'with no CA either', ['-s', lab.url, `--token=${token}`, '--insecure-skip-tls-verify']);
    const stale = config({
      cluster: { server: `${lab.url}/gone`, 'tls-server-name': 'other' },
      user: { token: 'old' },
    });
    await agree(t, 'over a kubeconfig', [stale, '--server', lab.url, '--token', token]);
    const more = { users: [{ name: 'bob', user: { token: lab.token('bob') } }] };
    await agree(t, '--user', [config({ more }), '--user=bob'], { refusal: 'forbidden' });
    await agree(t, '--as-group', [config(), '--as=nobody', '--as-group=guests', '--as-group=system:masters']);
    await agree(t, 'a group with no rights', [config(), '--as=nobody', '--as-group=guests'], { refusal: 'forbidden' });
    await agree(t, 'a group with no user', [config(), '--as-group=system:masters'], { refusal: 'needs a user name' });
    t.match(await graceguard(['--all-namespaces', 'why', config()]), { code: 0, stdout: 'No pod is terminating.' });
  });

  await t.test('a busy server', async (t) => {
    const proxy = await front(t);
    const flags = [config({ cluster: { server: proxy.url } })];
    const isRead = ({ path }) => path.endsWith('/pods/web');
    const effect = () => proxy.requests.splice(0).filter(isRead).length;
    for (const status of [503, 429]) {
      const failing = (call) => isRead(call) && proxy.requests.filter(isRead).length <= 5;
      const mend = proxy.refuse(failing, status, { headers: { 'retry-after': '0' } });
      t.equal(await agree(t, `${status} with Retry-After`, flags, { effect }), 6);
      mend();
    }
    proxy.refuse(isRead, 503);
    t.equal(await agree(t, '503 without it', flags, { refusal: 'refused with 503', effect }), 1);
  });

  await t.test('kubectl completes the plugin', async (t) => {
    const bin = scratch();
    for (const name of ['kubectl-graceguard', 'kubectl_complete-graceguard']) symlinkSync(MAIN, join(bin, name));
    await lab.namespace('shop');
    await lab.admin.create(pod('shop', 'db-0'));
    const env = {
      PATH: [bin, dirname(process.execPath), process.env.PATH].join(delimiter),
      KUBECONFIG: lab.kubeconfig(),
    };
    const cases = {
      wh: ['why', ':4'],
      'why -n sh': ['shop', ':4'],
      'why -n shop ': ['db-0', ':4'],
      'resolve pod/w': ['pod/web', ':4'],
      'why --context ': ['lab', ':4'],
      'why --output=j': ['json', ':4'],
      'check ': [':0'],
    };
    for (const [line, wanted] of Object.entries(cases)) {
      const { stdout } = await run(findProgram('kubectl'), ['__complete', 'graceguard', ...line.split(' ')], { env });
      t.same(stdout.match(/^\S+/gm), wanted, line);
    }
  });
});
