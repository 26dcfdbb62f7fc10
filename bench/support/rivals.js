// The servers that graceguard is measured beside. All use the lab's certificate.
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findProgram } from '#test/lab/binaries.js';
import { startServe } from '#test/support/cli.js';
import { freePorts, start, stop } from '#test/support/process.js';
import { post, recorded } from '#test/support/reviews.js';
import { until } from '#test/support/wait.js';

const here = (name) => fileURLToPath(new URL(name, import.meta.url));
const keyPairOf = (lab) => ['apiserver.crt', 'apiserver.key'].map((name) => join(lab.dir, name));

async function answering(lab, child, port) {
  const server = { child, url: `https://127.0.0.1:${port}`, ca: lab.ca, stop: () => stop(child) };
  await until(
    'a server to answer',
    async () => (await post(server, '/', recorded('pod-create-by-statefulset'))).body.response.allowed,
  );
  return server;
}

export async function startBare(lab, flags = []) {
  const [port] = await freePorts(1);
  return answering(
    lab,
    start(process.execPath, [here('bare-server.js'), ...keyPairOf(lab), port, ...flags], { stdio: 'ignore' }),
    port,
  );
}

/** With its request log and its check for new versions off. */
export async function startOpa(lab) {
  const [[port], [cert, key]] = [await freePorts(1), keyPairOf(lab)];
  const flags = [
    `--addr=127.0.0.1:${port}`,
    `--tls-cert-file=${cert}`,
    `--tls-private-key-file=${key}`,
    '--log-level=error',
    '--skip-version-check',
  ];
  return answering(
    lab,
    start(findProgram('opa'), ['run', '--server', ...flags, here('grace.rego')], { stdio: 'ignore' }),
    port,
  );
}

/** With a cluster attached and default logging. */
export async function startOurs(lab, policy) {
  const [cert, key] = keyPairOf(lab);
  const server = await startServe({
    policy,
    args: ['--kubeconfig', lab.kubeconfig('admin'), '--tls-cert', cert, '--tls-key', key],
  });
  return Object.assign(server, { ca: lab.ca, caFile: cert });
}
