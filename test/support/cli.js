// Runs the built command line, as a user would.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { run, scratch, start, stop } from './process.js';
import { Fatal, until } from './wait.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const MAIN = join(ROOT, 'dist/cli/main.js');

export function graceguard(args, options) {
  return run(process.execPath, [MAIN, ...args], options);
}

/** Writes a policy, given without its apiVersion and kind, and returns the path. */
export function writePolicy(policy, file = join(scratch(), 'policy.yaml')) {
  writeFileSync(file, JSON.stringify({ apiVersion: 'graceguard.dev/v1', kind: 'Policy', ...policy }));
  return file;
}

/** Starts `serve` or `watchdog`, and waits for the log line whose msg is `readyMessage`, which must give `metricsPort`. */
export async function startDaemon(args, readyMessage, options) {
  const child = start(process.execPath, [MAIN, ...args], options);
  const daemon = { child, logs: [], stderr: '', stop: (signal) => stop(child, signal) };
  createInterface({ input: child.stdout }).on('line', (line) => daemon.logs.push(JSON.parse(line)));
  child.stderr.on('data', (text) => {
    daemon.stderr += text;
  });
  daemon.logged = (what, test, from = 0) =>
    until(what, () => {
      const line = daemon.logs.slice(from).find(test);
      if (!line && child.exitCode !== null && child.stdout.readableEnded)
        throw new Fatal(`${args[0]} exited: ${daemon.stderr}`);
      return line;
    });
  daemon.ready = await daemon.logged(`${args[0]} to start`, ({ msg }) => msg === readyMessage);
  daemon.get = (path) => fetch(`http://127.0.0.1:${daemon.ready.metricsPort}${path}`);
  daemon.metrics = async () => (await daemon.get('/metrics')).text();
  /** The sum of a metric's samples that have these labels. */
  daemon.metric = async (name, labels = {}) => sumOf(await daemon.metrics(), name, labels);
  return daemon;
}

export function sumOf(metrics, name, labels = {}) {
  const wanted = Object.entries(labels).map(([key, value]) => `${key}="${value}"`);
  return metrics
    .split('\n')
    .filter(
      (line) =>
        (line.startsWith(`${name}{`) || line.startsWith(`${name} `)) && wanted.every((pair) => line.includes(pair)),
    )
    .reduce((total, line) => total + Number(line.slice(line.lastIndexOf(' '))), 0);
}

/** Starts `serve` on free ports. `setPolicy` rewrites its policy file and waits until that is in force. */
export async function startServe({ policy = {}, args = [], env } = {}) {
  const policyFile = writePolicy(policy);
  const server = await startDaemon(
    ['serve', '--port', '0', '--metrics-port', '0', '--policy', policyFile, ...args],
    'serving',
    { env },
  );
  let written = JSON.stringify(policy);
  return Object.assign(server, {
    policyFile,
    url: `https://127.0.0.1:${server.ready.port}`,
    caFile: server.ready.caFile,
    decisions: (from = 0) => server.logs.slice(from).filter(({ msg }) => msg === 'decision'),
    async setPolicy(next) {
      if (JSON.stringify(next) === written) return;
      written = JSON.stringify(next);
      const from = server.logs.length;
      writePolicy(next, policyFile);
      await server.logged('the policy to reload', ({ msg }) => msg === 'policy reloaded', from);
    },
  });
}
