// A real etcd, API server and controller manager on loopback. There is no kubelet: a pod bound to a Node stays
// terminating, and tests write its status.
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { cpSync, existsSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { issueCertificate } from '#src/tls/x509.js';
import { freePorts, run, scratch, start, stop } from '#test/support/process.js';
import { Fatal, until } from '#test/support/wait.js';
import { findProgram } from './binaries.js';
import { LabClient } from './client.js';

/** alice is an ordinary person, and bob has no rights until a test binds some. */
const USERS = {
  admin: ['admin', 'system:masters'],
  alice: ['alice', 'devs'],
  bob: ['bob', 'guests'],
  node1: ['system:node:node1', 'system:nodes'],
  controllers: ['system:kube-controller-manager', 'controllers'],
  scheduler: ['system:kube-scheduler', 'controllers'],
};

export class Lab {
  dir = scratch();
  #processes = new Map();
  #tokens = Object.fromEntries(Object.keys(USERS).map((user) => [user, randomBytes(16).toString('hex')]));

  /**
   * Options: `controllers` (false for none, or the value of --controllers), `scheduler`, `audit` (keep an audit log),
   * `apiServerFlags` and `controllerFlags`.
   */
  static async start(options = {}) {
    const lab = new Lab();
    await lab.#up(options);
    return lab;
  }

  async #up(options) {
    this.options = options;
    [this.port, this.etcdPort, this.peerPort] = await freePorts(3);
    this.url = `https://127.0.0.1:${this.port}`;
    await this.#writeCredentials();
    this.admin = this.client('admin');
    this.#startEtcd();
    await this.startApiServer();
    await this.grant('alice', 'cluster-admin');
    if (options.controllers !== false) await this.#startControllers(options);
    if (options.scheduler)
      this.#launch('kube-scheduler', [
        `--kubeconfig=${this.kubeconfig('scheduler')}`,
        '--secure-port=0',
        '--leader-elect=false',
      ]);
  }

  #startEtcd() {
    const [clients, peers] = [this.etcdPort, this.peerPort].map((port) => `http://127.0.0.1:${port}`);
    this.#launch('etcd', [
      '--data-dir=etcd',
      '--unsafe-no-fsync',
      `--listen-client-urls=${clients}`,
      `--advertise-client-urls=${clients}`,
      `--listen-peer-urls=${peers}`,
      `--initial-advertise-peer-urls=${peers}`,
      `--initial-cluster=default=${peers}`,
    ]);
  }

  async #writeCredentials() {
    const write = (name, text) => writeFileSync(join(this.dir, name), text, { mode: 0o600 });
    const { cert, key } = await issueCertificate({
      commonName: 'lab',
      hosts: ['127.0.0.1', 'localhost', 'kubernetes', '10.96.0.1'],
      now: Date.now(),
      lifetime: 86_400_000,
    });
    this.ca = cert;
    this.keyPair = { cert, key };
    write('apiserver.crt', cert);
    write('apiserver.key', key);
    write(
      'sa.key',
      generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs1', format: 'pem' }),
    );
    write(
      'tokens.csv',
      Object.entries(USERS)
        .map(([user, [name, group]], id) => `${this.#tokens[user]},${name},${id},${group}\n`)
        .join(''),
    );
    write(
      'audit.yaml',
      JSON.stringify({
        apiVersion: 'audit.k8s.io/v1',
        kind: 'Policy',
        omitStages: ['RequestReceived'],
        rules: [{ level: 'Metadata' }],
      }),
    );
  }

  #launch(program, args) {
    const log = openSync(join(this.dir, `${program}.log`), 'a');
    // With Go's default, a small heap is collected so often that it slows every test.
    const options = { cwd: this.dir, stdio: ['ignore', log, log], env: { GOGC: '400' } };
    this.#processes.set(program, start(findProgram(program), args, options));
  }

  /** Waits, but gives up at once with the log of any program that has exited. */
  #await(what, condition) {
    return until(what, () => {
      const [dead] = [...this.#processes].find(([, child]) => child.exitCode !== null) ?? [];
      if (dead) throw new Fatal(`${dead} exited:\n${readFileSync(join(this.dir, `${dead}.log`), 'utf8').slice(-2000)}`);
      return condition();
    });
  }

  async startApiServer() {
    this.#launch('kube-apiserver', [
      `--etcd-servers=http://127.0.0.1:${this.etcdPort}`,
      `--secure-port=${this.port}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      '--tls-cert-file=apiserver.crt',
      '--tls-private-key-file=apiserver.key',
      '--service-account-key-file=sa.key',
      '--service-account-signing-key-file=sa.key',
      '--service-account-issuer=https://kubernetes.default.svc',
      '--token-auth-file=tokens.csv',
      '--authorization-mode=Node,RBAC',
      // Service addresses are on loopback, so a webhook's Service can never lead the API server off this machine.
      '--service-cluster-ip-range=127.96.0.0/24',
      '--allow-privileged',
      // Without a controller manager, nothing would make the accounts that this plugin insists on.
      ...(this.options.controllers === false ? ['--disable-admission-plugins=ServiceAccount'] : []),
      ...(this.options.audit
        ? ['--audit-policy-file=audit.yaml', '--audit-log-path=audit.log', '--audit-log-maxsize=1000']
        : []),
      ...(this.options.apiServerFlags ?? []),
    ]);
    await this.#await('the API server', async () => (await this.admin.call('GET', '/readyz')).status === 200);
  }

  async stopApiServer() {
    await stop(this.#processes.get('kube-apiserver'));
    this.#processes.delete('kube-apiserver');
  }

  /** Copies etcd's data directory, with etcd paused so that the copy is of one moment. Gives the copy's path. */
  backUp() {
    const [etcd, copy] = [this.#processes.get('etcd'), scratch()];
    etcd.kill('SIGSTOP');
    try {
      cpSync(join(this.dir, 'etcd'), copy, { recursive: true });
    } finally {
      etcd.kill('SIGCONT');
    }
    return copy;
  }

  /** Stops the API server and etcd, and starts them again on a backup. */
  async restore(backup) {
    await this.stopApiServer();
    await stop(this.#processes.get('etcd'));
    rmSync(join(this.dir, 'etcd'), { recursive: true });
    cpSync(backup, join(this.dir, 'etcd'), { recursive: true });
    this.#startEtcd();
    await this.startApiServer();
  }

  async #startControllers({ controllers = '*', controllerFlags = [] }) {
    this.#launch('kube-controller-manager', [
      `--kubeconfig=${this.kubeconfig('controllers')}`,
      `--controllers=${controllers}`,
      '--secure-port=0',
      '--leader-elect=false',
      '--use-service-account-credentials',
      '--service-account-private-key-file=sa.key',
      '--root-ca-file=apiserver.crt',
      '--kube-api-qps=200',
      '--kube-api-burst=400',
      ...controllerFlags,
    ]);
    await this.#await('the controller manager', () => this.admin.find('ServiceAccount', 'default', 'default'));
  }

  /** The path of a kubeconfig for one of the lab's users. `user` and `server` replace its credentials and address. */
  kubeconfig(name = 'admin', { user = { token: this.#tokens[name] }, server = this.url, namespace } = {}) {
    const file = join(this.dir, `${name}-${randomBytes(4).toString('hex')}.kubeconfig`);
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'lab',
      clusters: [{ name: 'lab', cluster: { server, 'certificate-authority': join(this.dir, 'apiserver.crt') } }],
      users: [{ name: 'lab', user }],
      contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab', namespace } }],
    };
    writeFileSync(file, JSON.stringify(config), { mode: 0o600 });
    return file;
  }

  token(name) {
    return this.#tokens[name];
  }

  client(name) {
    return new LabClient(this.url, this.ca, this.#tokens[name]);
  }

  /** Runs the real kubectl. `args` is a list, or a string that is split at spaces. */
  kubectl(args, { as = 'alice', input } = {}) {
    const words = Array.isArray(args) ? args : args.split(' ');
    const stdin = typeof input === 'object' ? JSON.stringify(input) : input;
    return run(
      findProgram('kubectl'),
      [`--kubeconfig=${this.kubeconfig(as)}`, `--cache-dir=${join(this.dir, 'kubectl')}`, ...words],
      { input: stdin },
    );
  }

  /** Binds a ClusterRole, given by name or by its rules, to a user: in one namespace, or everywhere. */
  async grant(user, role, namespace) {
    const name = `${user}-${randomBytes(4).toString('hex')}`;
    const apiGroup = 'rbac.authorization.k8s.io';
    if (typeof role !== 'string')
      await this.admin.create({ apiVersion: `${apiGroup}/v1`, kind: 'ClusterRole', metadata: { name }, rules: role });
    return this.admin.create({
      apiVersion: `${apiGroup}/v1`,
      kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
      metadata: { name, namespace },
      roleRef: { apiGroup, kind: 'ClusterRole', name: typeof role === 'string' ? role : name },
      subjects: [{ apiGroup, kind: 'User', name: user }],
    });
  }

  /** Creates a namespace in which pods can be made at once. */
  async namespace(name, labels) {
    await this.admin.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
    if (this.options.controllers !== false)
      await until(`the default account of ${name}`, () => this.admin.find('ServiceAccount', 'default', name));
    return name;
  }

  /** The API server's own record of every request, if the lab was started with `audit`. */
  auditLog() {
    const file = join(this.dir, 'audit.log');
    const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line));
  }

  async stop() {
    await Promise.all([...this.#processes.values()].map((child) => stop(child)));
  }
}
