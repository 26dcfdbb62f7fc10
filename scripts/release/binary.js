// Makes the standalone `kubectl-graceguard` out of the Node that runs this script, and so for this platform only.
import { deepStrictEqual } from 'node:assert';
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PROJECT } from './project.js';

const FUSE = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2';
const IS_MAC = process.platform === 'darwin';

/** @type {(program: string, args: string[]) => void} */
const run = (program, args) => void execFileSync(program, args, { stdio: 'pipe' });

/** The text covers V8, OpenSSL and Node's other parts. The places are those of its archives and its Linux packages. */
export function nodeLicence() {
  const places = ['../LICENSE', 'LICENSE', '../share/doc/nodejs/LICENSE'];
  const file = places.map((place) => join(dirname(process.execPath), place)).find((path) => existsSync(path));
  if (!file) throw new Error(`found no LICENSE near ${process.execPath}. Use a Node from nodejs.org.`);
  return `==== node ${process.versions.node} (MIT)\n\n${readFileSync(file, 'utf8')}`;
}

/** A person's NODE_OPTIONS is meant for their own Node. Node 20 has no setting to ignore it, so the name is changed. */
function nodeBinary() {
  const bytes = readFileSync(process.execPath);
  const variables = /** @type {Record<string, unknown>} */ (process.config.variables);
  if (variables.node_shared || variables.node_shared_openssl || !bytes.includes(FUSE))
    throw new Error(`${process.execPath} cannot be made standalone. Use a Node from nodejs.org.`);
  const at = bytes.indexOf('\0NODE_OPTIONS\0');
  if (process.version.startsWith('v20.') && at >= 0) bytes.write('\0NODE-OPTIONS', at);
  return bytes;
}

/** @type {(work: string) => string} */
function makeBlob(work) {
  const [output, config] = [join(work, 'blob'), join(work, 'sea.json')];
  const files = readdirSync('dist/bundle').filter((name) => /\.(js|cache)$/.test(name));
  const assets = Object.fromEntries(files.map((name) => [name, `dist/bundle/${name}`]));
  assets['child.js'] = 'dist/standalone/child.cjs';
  const settings = { disableExperimentalSEAWarning: true, execArgvExtension: 'none' };
  writeFileSync(config, JSON.stringify({ main: 'dist/standalone/main.cjs', output, assets, ...settings }));
  run(process.execPath, ['--experimental-sea-config', config]);
  return output;
}

/** This is the only run that most platforms get. @type {(binary: string) => void} */
function tryOut(binary) {
  const env = { PATH: '', NODE_OPTIONS: '--require=./no-such-file' };
  /** @type {(...args: string[]) => [number | null, string, string]} */
  const answer = (...args) => {
    const { status, stdout, stderr } = spawnSync(binary, args, { env, encoding: 'utf8' });
    return [status, stdout, stderr];
  };
  deepStrictEqual(answer('--version'), [0, `${PROJECT.version}\n`, '']);
  const [status, stdout, stderr] = answer('why', 'db-0', '-f', 'scripts/code-cache-sample.yaml');
  deepStrictEqual([status, stdout.includes('node-unreachable'), stderr], [1, true, '']);
}

/** @type {(binary: string) => void} */
export function buildBinary(binary) {
  writeFileSync(binary, nodeBinary(), { mode: 0o755 });
  if (IS_MAC) run('codesign', ['--remove-signature', binary]);
  const options = ['--sentinel-fuse', FUSE, ...(IS_MAC ? ['--macho-segment-name', 'NODE_SEA'] : [])];
  const blob = makeBlob(dirname(binary));
  run(process.execPath, ['node_modules/postject/dist/cli.js', binary, 'NODE_SEA_BLOB', blob, ...options]);
  // macOS runs nothing that is unsigned. This signature names nobody.
  if (IS_MAC) run('codesign', ['--sign', '-', binary]);
  tryOut(binary);
}
