// Makes what the package, the image and the binary run: dist/cli/main.js and dist/bundle/. The rest of dist/ is for
// tests. Loaded as separate files, the program and its libraries would take most of a command's time.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

/** Each is a script of its own, so that a command that does not use it does not read it. */
const LARGE_LIBRARIES = [
  '@marcbachmann/cel-js',
  '@peculiar/x509',
  'ajv',
  'fastify',
  'prom-client',
  're2js',
  'socks-proxy-agent',
  'tar-stream',
  'yaml',
];

/** @type {(library: string) => string} */
const scriptOf = (library) => library.replace(/^@.*\//, '');

/** @type {import('esbuild').Plugin} */
const withoutLargeLibraries = {
  name: 'without-large-libraries',
  setup(bundler) {
    const filter = new RegExp(`^(${LARGE_LIBRARIES.join('|')})$`);
    bundler.onResolve({ filter }, ({ path }) => ({ path: scriptOf(path), external: true }));
  },
};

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

/**
 * Only the old gcp and azure auth providers use this, and it is slow to set up.
 * @type {import('esbuild').Plugin}
 */
const withLazyJsonPath = {
  name: 'with-lazy-json-path',
  setup(bundler) {
    bundler.onResolve({ filter: /^jsonpath-plus$/, namespace: 'file' }, ({ path }) => ({ path, namespace: 'lazy' }));
    bundler.onLoad({ filter: /./, namespace: 'lazy' }, () => ({
      contents: "export const JSONPath = (options) => require('jsonpath-plus').JSONPath(options);",
      resolveDir: '.',
    }));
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
 * @type {import('esbuild').BuildOptions & { write: false }}
 */
const AS_FUNCTION = {
  ...COMMON,
  format: 'cjs',
  banner: { js: '(function (require, module, exports, __bundleUrl) {' },
  footer: { js: '})' },
  define: { 'import.meta.url': '__bundleUrl' },
  supported: { 'dynamic-import': false },
  // Its main file is UMD, whose imports no bundler can follow.
  alias: { 'jsonc-parser': 'jsonc-parser/lib/esm/main.js' },
  // Names are kept, for stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: 'none',
  metafile: true,
  write: false,
};

/** @type {(letter: string) => string} */
const escaped = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, '0')}`;

/**
 * Returns the files that have code in it.
 * @type {(entry: string, outfile: string, plugins?: import('esbuild').Plugin[]) => Promise<string[]>}
 */
async function buildScript(entry, outfile, plugins = []) {
  const { outputFiles, metafile } = await build({ ...AS_FUNCTION, entryPoints: [entry], outfile, plugins });
  // esbuild leaves regular expressions as they are. With one character past ASCII, V8 would keep two bytes for each.
  writeFileSync(outfile, outputFiles[0].text.replace(/[\u0080-\uffff]/g, escaped));
  const inputs = Object.entries(metafile?.outputs[outfile].inputs ?? {});
  return inputs.flatMap(([file, { bytesInOutput }]) => (bytesInOutput > 0 ? file : []));
}

rmSync('dist/bundle', { recursive: true, force: true });
await Promise.all([
  build({ ...COMMON, entryPoints: ['src/cli/main.ts'], outdir: 'dist/cli', format: 'esm' }),
  // The node collector starts this as a program of its own.
  build({ ...COMMON, entryPoints: ['src/node/child.ts'], outdir: 'dist/bundle', format: 'esm' }),
  build({ ...COMMON, entryPoints: ['src/cli/launch/standalone.ts'], outfile: 'dist/standalone/main.cjs' }),
]);
const bundled = await Promise.all([
  buildScript('src/cli/program.ts', 'dist/bundle/program.js', [
    withoutUnusedClient,
    withLazyJsonPath,
    withoutLargeLibraries,
  ]),
  buildScript('src/node/child.ts', 'dist/standalone/child.cjs'),
  ...LARGE_LIBRARIES.map((library) => buildScript(library, `dist/bundle/${scriptOf(library)}.js`)),
]);

const folders = bundled.flat().flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
const packages = [...new Set(folders)].sort();
writeFileSync('dist/bundled-packages.json', JSON.stringify(packages));
writeFileSync('dist/bundle/LICENSES.txt', `${packages.map(licenceOf).join('\n\n')}\n`);

// V8 takes a code cache only under the flags that made it.
execFileSync(process.execPath, ['scripts/code-cache.js'], { env: {}, stdio: 'pipe' });
