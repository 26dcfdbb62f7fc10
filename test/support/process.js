import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const children = new Set();
const folders = new Set();

process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

/** A folder that is removed when this process exits. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'graceguard-test-'));
  folders.add(folder);
  return folder;
}

/** Starts a program that is killed, at the latest, when this process exits. It gets no coverage and no cluster of the user's. */
export function start(program, args, { env, ...options } = {}) {
  const clean = {
    NODE_OPTIONS: '',
    NODE_V8_COVERAGE: '',
    // Tests trust only their own CAs, and reading the host's takes half of Node's start.
    NODE_EXTRA_CA_CERTS: undefined,
    KUBECONFIG: join(tmpdir(), 'graceguard-no-kubeconfig'),
    KUBERNETES_SERVICE_HOST: undefined,
  };
  const child = spawn(program, args, { env: { ...process.env, ...clean, ...env }, ...options });
  children.add(child);
  child.once('exit', () => children.delete(child));
  return child;
}

export async function stop(child, signal = 'SIGKILL') {
  if (child.exitCode === null && child.signalCode === null) {
    const exited = once(child, 'exit');
    child.kill(signal);
    await exited;
  }
  return child.exitCode;
}

/** Runs a program to its end. `output` is both streams together. */
export async function run(program, args, { input = '', ...options } = {}) {
  const child = start(program, args, options);
  const result = { stdout: '', stderr: '', output: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      result[name] += text;
      result.output += text;
    });
  }
  child.stdin.on('error', () => undefined).end(input);
  const [code] = await once(child, 'close');
  return { code, ...result };
}

/** Ports on loopback that were free a moment ago. They are below the range that the system gives to outgoing connections. */
export async function freePorts(amount) {
  const servers = [];
  while (servers.length < amount) {
    const server = createServer().listen(10_000 + Math.floor(Math.random() * 20_000), '127.0.0.1');
    await once(server, 'listening').then(
      () => servers.push(server),
      () => undefined,
    );
  }
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}
