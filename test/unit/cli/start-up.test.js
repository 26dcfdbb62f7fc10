// Most of a command's time goes into loading code, so what `why` loads is held to a list.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { VERSION } from '#src/cli/version.js';
import { ROOT } from '#test/support/cli.js';
import { run } from '#test/support/process.js';

/** What `why POD` starts from, and what it asks for with `import()` on the way to a cluster. */
const WHY = ['cli/program', 'cli/inquiries/why', 'cluster/kubeconfig/kubeconfig', 'files/parse', 'policy/policy'];

const LIBRARIES = [
  '@exodus/bytes',
  '@kubernetes/client-node',
  'commander',
  'fastest-levenshtein',
  'js-yaml',
  'jsonc-parser',
  'lru-cache',
  'p-limit',
  'p-map',
];

function loadedBy(entries) {
  const files = new Set(entries.map((entry) => `${entry}.js`));
  const libraries = new Set();
  // A Set's loop also visits what is added during it.
  for (const file of files) {
    const text = readFileSync(join(ROOT, 'dist', file), 'utf8');
    for (const [, path] of text.matchAll(/^(?:import|export)\b[^;'"=(]*["']([^'"]+)["'];/gm)) {
      if (path.startsWith('.')) files.add(join(dirname(file), path));
      else if (!path.startsWith('node:')) libraries.add(/^(@[^/]+\/)?[^/]+/.exec(path)[0]);
    }
  }
  return { files: [...files], libraries: [...libraries].sort() };
}

t.test('why loads only what it needs. Put anything else behind import()', async (t) => {
  const { files, libraries } = loadedBy(WHY);
  t.ok(files.includes('walker/walk.js'), 'the imports were followed');
  t.same(libraries, LIBRARIES);
  t.same(
    files.filter((file) => /^(webhook|watchdog|agent|daemon|tls|admission\/export)\/|^commands\/(?!why\/)/.test(file)),
    [],
  );
});

t.test('the build leaves a code cache that this Node accepts', async (t) => {
  const script = `
    import { bundleIn } from '#src/cli/launch/bundle.js';
    const bundle = bundleIn(new URL('dist/bundle/', import.meta.url));
    process.argv = ['node', 'graceguard', '--version'];
    bundle.run('program');
    console.error(bundle.scripts.get('program').cachedDataRejected);`;
  t.match(await run(process.execPath, ['--input-type=module', '-e', script], { cwd: ROOT }), { stderr: /^false\n$/ });
});

t.test('a daemon does without the code cache', async (t) => {
  const script = `
    import { Bundle } from '#src/cli/launch/bundle.js';
    for (const command of ['why', 'serve', 'watchdog', 'agent']) {
      process.argv = ['node', 'graceguard', command];
      const read = (name) => (name.endsWith('.cache') ? console.log(command) : Buffer.from('() => {}'));
      new Bundle(new URL(import.meta.url), read).run('program');
    }`;
  t.match(await run(process.execPath, ['--input-type=module', '-e', script], { cwd: ROOT }), { stdout: /^why\n$/ });
});

t.test('the program, the package and the chart have one version', async (t) => {
  const read = (file) => readFileSync(join(ROOT, file), 'utf8');
  t.equal(JSON.parse(read('package.json')).version, VERSION);
  t.match(read('deploy/chart/Chart.yaml'), `\nversion: ${VERSION}\nappVersion: ${VERSION}\n`);
  t.ok(read('CHANGELOG.md').includes(`\n## ${VERSION}`), 'the changelog has its section');
});
