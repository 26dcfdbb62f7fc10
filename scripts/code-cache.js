// Saves V8's compiled code beside the bundle. V8 compiles a function at its first call, so this first runs the commands
// that people wait for.
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { dump, loadAll } from 'js-yaml';

/** It is not built yet when the scripts are type-checked. @type {typeof import('../src/cli/launch/bundle.js')} */
const { bundleIn, codeCacheOf } = await import(pathToFileURL('dist/cli/launch/bundle.js').href);

const SAMPLE = 'scripts/code-cache-sample.yaml';
const OBJECTS = /** @type {{ kind: string, metadata: { name: string } }[]} */ (loadAll(readFileSync(SAMPLE, 'utf8')));

/**
 * Just enough of an API server to lead `why` through the code that reads one.
 * @type {import('node:http').RequestListener}
 */
function serveSample({ url = '' }, response) {
  const [path = '', query = ''] = url.split('?');
  const items = OBJECTS.filter(({ kind }) => path.includes(`/${kind.toLowerCase()}s`));
  const name = path.split('/').at(-1);
  const found = query.includes('limit=') ? { metadata: {}, items } : items.find((item) => item.metadata.name === name);
  const body = path === '/version' ? {} : found;
  response.setHeader('date', new Date('2026-06-01T12:00:00Z').toUTCString());
  response.writeHead(body ? 200 : 404).end(JSON.stringify(body ?? { message: `"${name}" not found` }));
}

const server = createServer(serveSample).on('connection', (socket) => socket.unref());
await once(server.listen(0, '127.0.0.1'), 'listening');
const { port } = /** @type {import('node:net').AddressInfo} */ (server.unref().address());

const folder = mkdtempSync(join(tmpdir(), 'graceguard-build-'));
process.once('exit', () => rmSync(folder, { recursive: true }));
const kubeconfig = join(folder, 'config');
writeFileSync(
  kubeconfig,
  dump({
    'current-context': 'it',
    contexts: [{ name: 'it', context: { cluster: 'it', user: 'it', namespace: 'shop' } }],
    clusters: [{ name: 'it', cluster: { server: `http://127.0.0.1:${port}` } }],
    users: [{ name: 'it', user: { token: 'it' } }],
  }),
);

const WHY_LIVE = ['why', 'db-0', '--kubeconfig', kubeconfig];
/** Each with its exit code. */
const COMMANDS = new Map([
  [['why', 'db-0', '-f', SAMPLE], 1],
  [['check', SAMPLE, '--policy', 'scripts/code-cache-policy.yaml'], 0],
  [WHY_LIVE, 1],
  // Credentials are read only for https. The handshake then fails.
  [[...WHY_LIVE, '--server', `https://127.0.0.1:${port}`, '--insecure-skip-tls-verify'], 2],
]);

// A command that has failed ends the process a moment later, which on a busy machine is before the cache is saved.
Object.assign(process, { exit: () => undefined });

const bundle = bundleIn(pathToFileURL('dist/bundle/'));
for (const [args, wanted] of COMMANDS) {
  process.argv.splice(2, Number.POSITIVE_INFINITY, ...args);
  bundle.run('program');
  // Node says `beforeExit` again only if there has been something to wait for.
  await setImmediate();
  await once(process, 'beforeExit');
  if (process.exitCode !== wanted) throw new Error(`graceguard ${args.join(' ')} exited with ${process.exitCode}`);
  process.exitCode = 0;
}
for (const [name, script] of bundle.scripts)
  writeFileSync(`dist/bundle/${codeCacheOf(name)}`, script.createCachedData());
