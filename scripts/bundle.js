// Makes what the package, the image and the binary run: dist/cli/main.js and dist/bundle/. The rest of dist/ is for
// tests. Loaded as separate files, the program and its libraries would take most of a command's time.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const PROGRAM = 'dist/bundle/program.js';

/**
 * KubeConfig imports these for what we never ask of it: typed API calls, fetch, proxies, and refreshing an oidc token.
 * They are most of the client's weight.
 * @type {import('esbuild').Plugin}
 */
const withoutUnusedClient = {
  name: 'without-unused-client',
  setup(bundler) {
    const filter = /^(\.\/gen\/index\.js|node-fetch|hpagent|socks-proxy-agent|openid-client)$/;
    bundler.onResolve({ filter }, ({ importer }) =>
      /client-node[\\/]dist[\\/]/.test(importer) ? { path: 'unused', namespace: 'unused' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: 'module.exports = {};' }));
  },
};

/** @type {(folder: string) => string} */
const licenceOf = (folder) => {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|notice|copying)/i.test(file))
    .map((file) => readFileSync(join(folder, file), 'utf8').trim());
  return [`==== ${name} ${version} (${license})`, ...texts].join('\n\n');
};

/** @type {import('esbuild').BuildOptions} */
const COMMON = { bundle: true, platform: 'node', target: 'node20.19', logLevel: 'warning' };

/**
 * One function, as src/cli/launch/bundle.ts runs it. A module behind `import()` is evaluated only when it is asked for.
 * @type {import('esbuild').BuildOptions}
 */
const AS_FUNCTION = {
  ...COMMON,
  format: 'cjs',
  banner: { js: '(function (require, __bundleUrl) {' },
  footer: { js: '})' },
  define: { 'import.meta.url': '__bundleUrl' },
  supported: { 'dynamic-import': false },
};

rmSync('dist/bundle', { recursive: true, force: true });
const [{ metafile }] = await Promise.all([
  build({
    ...AS_FUNCTION,
    entryPoints: ['src/cli/program.ts'],
    outdir: 'dist/bundle',
    // Its main file is UMD, whose imports no bundler can follow.
    alias: { 'jsonc-parser': 'jsonc-parser/lib/esm/main.js' },
    // Names are kept, for stack traces.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    legalComments: 'none',
    plugins: [withoutUnusedClient],
    metafile: true,
  }),
  build({ ...COMMON, entryPoints: ['src/cli/main.ts'], outdir: 'dist/cli', format: 'esm' }),
  // The node collector starts this as a program of its own.
  build({ ...COMMON, entryPoints: ['src/node/child.ts'], outdir: 'dist/bundle', format: 'esm' }),
  // These two go only into the standalone binary.
  build({
    ...COMMON,
    entryPoints: ['src/cli/launch/standalone.ts'],
    outfile: 'dist/standalone/main.cjs',
    format: 'cjs',
  }),
  build({ ...AS_FUNCTION, entryPoints: ['src/node/child.ts'], outfile: 'dist/standalone/child.cjs' }),
]);

// esbuild leaves regular expressions as they are. With one character past ASCII, V8 would keep two bytes for each.
const escaped = (/** @type {string} */ letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, '0')}`;
writeFileSync(PROGRAM, readFileSync(PROGRAM, 'utf8').replace(/[\u0080-\uffff]/g, escaped));

// A package that was only resolved, with none of its code left in the bundle, is not shipped.
const folders = Object.entries(metafile.outputs[PROGRAM].inputs).flatMap(([file, { bytesInOutput }]) =>
  bytesInOutput > 0 ? (/^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []) : [],
);
const packages = [...new Set(folders)].sort();
writeFileSync('dist/bundled-packages.json', JSON.stringify(packages));
writeFileSync('dist/bundle/LICENSES.txt', `${packages.map(licenceOf).join('\n\n')}\n`);

// V8 takes a code cache only under the flags that made it.
execFileSync(process.execPath, ['scripts/code-cache.js'], { env: {}, stdio: ['ignore', 'ignore', 'inherit'] });
