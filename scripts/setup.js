// Installs dependencies and compiles, skipping whichever is already up to date.
// It runs before anything is installed, so it is JavaScript and uses only Node's own modules.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

/** @type {(folder: string, ending: string) => string[]} */
const filesIn = (folder, ending) =>
  (existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }) : [])
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name))
    .sort();

/** @type {(files: string[]) => string} */
const digest = (files) =>
  files.reduce((hash, file) => hash.update(file).update(readFileSync(file)), createHash('sha256')).digest('hex');

/** @type {(command: string, args: string[]) => void} */
const run = (command, args) => {
  const shell = command === 'npm' && process.platform === 'win32';
  // Standard output stays free for whatever runs next, such as `npm pack --json`.
  const { status, error } = spawnSync(command, args, { stdio: ['ignore', 2, 2], shell });
  if (error) console.error(`cannot run ${command}: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
};

/** @type {(stamp: string, wanted: string, work: () => void) => void} */
const whenChanged = (stamp, wanted, work) => {
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === wanted) return;
  rmSync(stamp, { force: true });
  work();
  writeFileSync(stamp, wanted);
};

// For `npm install --global GIT_URL`, npm prepares its temporary clone with a second global install. That replaces the
// half-installed package with a link to the clone, and what is left in the end does not run.
const { _PACOTE_NO_PREPARE_: preparingClone, npm_config_global, npm_config_install_links } = process.env;
if (preparingClone && npm_config_global === 'true' && npm_config_install_links !== 'true') {
  console.error('To install graceguard globally from a git URL, add --install-links.');
  process.exit(1);
}

const compiler = 'node_modules/typescript/bin/tsc';
if (!existsSync(compiler)) rmSync('node_modules/.installed', { force: true });

whenChanged('node_modules/.installed', digest(['package-lock.json']), () => {
  // `--installed` comes from npm's prepare hook, which has usually just done this.
  if (process.argv.includes('--installed') && existsSync(compiler)) return;
  console.error('Installing dependencies...');
  run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--global=false']);
});

const inputs = [
  'package-lock.json',
  'tsconfig.json',
  'scripts/bundle.js',
  'scripts/code-cache.js',
  ...filesIn('src', '.ts'),
];
// The build has a code cache, which fits only the Node that made it.
whenChanged('dist/.built', `${digest(inputs)} ${process.version}`, () => {
  console.error('Building...');
  for (const built of filesIn('dist', '.js')) {
    const source = built.replace(/^dist/, 'src').replace(/\.js$/, '.ts');
    if (!existsSync(source)) rmSync(built);
  }
  run(process.execPath, [compiler]);
  run(process.execPath, ['scripts/bundle.js']);
  chmodSync('dist/cli/main.js', 0o755);
});
