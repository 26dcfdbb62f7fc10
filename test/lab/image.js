// Builds the Dockerfile with buildah. Its base is made of this machine's Node, npm and shell, so no image is pulled.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, realpathSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from '#test/support/cli.js';
import { run, scratch } from '#test/support/process.js';

/** vm-node sends pulls from this name to the lab's registry. */
export const IMAGE = { repository: 'images.test/graceguard', tag: 'lab' };
export const IMAGE_NAME = `${IMAGE.repository}:${IMAGE.tag}`;

const outputOf = (program, ...args) => execFileSync(program, args, { encoding: 'utf8' }).trim();
const pathOf = (program) => realpathSync(outputOf('which', program));

/** Copies a program to a place under `root`, with the libraries that it loads. */
export function copyProgram(program, root, place) {
  const copy = (from, to) => cpSync(from, join(root, to), { dereference: true });
  copy(program, place);
  for (const library of outputOf('ldd', program).match(/\/\S+/g)) copy(library, library);
}

/** The files are where the official image has them. */
function baseFiles() {
  const root = join(scratch(), 'base');
  mkdirSync(join(root, 'tmp'), { recursive: true });
  copyProgram(process.execPath, root, 'usr/local/bin/node');
  copyProgram(pathOf('env'), root, 'usr/bin/env');
  for (const program of ['sh', 'rm', 'ln', 'sleep']) copyProgram(pathOf(program), root, `bin/${program}`);
  cpSync(dirname(dirname(pathOf('npm'))), join(root, 'usr/local/lib/node_modules/npm'), { recursive: true });
  symlinkSync('../lib/node_modules/npm/bin/npm-cli.js', join(root, 'usr/local/bin/npm'));
  execFileSync('chmod', ['-R', 'a+rX', root]);
  return root;
}

/** Gives the folder of an OCI layout. Its layers are not compressed, which spares the emulated CPU. */
export async function buildImage() {
  const dir = scratch();
  const storage = ['--storage-driver=vfs', `--root=${dir}/storage`, `--runroot=${dir}/run`];
  const buildah = async (...args) => {
    const { code, output } = await run('buildah', [...storage, ...args], { env: { BUILDAH_ISOLATION: 'chroot' } });
    if (code !== 0) throw new Error(`buildah ${args[0]} failed:\n${output.slice(-2000)}`);
  };
  // The build installs as the host does: from its cache and its registry, with its CAs.
  const [cache, registry] = ['cache', 'registry'].map((key) => outputOf('npm', 'config', 'get', key));
  const env = [
    'PATH=/usr/local/bin:/usr/bin:/bin',
    'npm_config_cache=/cache',
    `npm_config_registry=${registry}`,
    'npm_config_cafile=/ca.crt',
  ];
  await buildah('from', '--name=base', 'scratch');
  await buildah('add', 'base', baseFiles(), '/');
  await buildah('config', ...[...env, 'npm_config_prefer_offline=true'].map((pair) => `--env=${pair}`), 'base');
  await buildah('commit', '--rm', 'base', 'base');
  await buildah(
    'bud',
    '--pull-never',
    '--build-arg=BASE=localhost/base',
    `--volume=${cache}:/cache`,
    '--volume=/etc/ssl/certs/ca-certificates.crt:/ca.crt:ro',
    '--tag=built',
    ROOT,
  );
  await buildah('push', '--disable-compression', 'built', `oci:${dir}/layout`);
  return join(dir, 'layout');
}
