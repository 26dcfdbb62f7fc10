// Holds the source to what docs/development/architecture.md and docs/reference/metrics.md say of it.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import t from 'tap';
import { createRegistry } from '#src/daemon/ops-server.js';
import { PolicyStore } from '#src/policy/store.js';
import { WatchdogMetrics } from '#src/watchdog/metrics.js';
import { WebhookMetrics } from '#src/webhook/metrics.js';
import { ROOT } from '#test/support/cli.js';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const sources = readdirSync(join(ROOT, 'src'), { recursive: true }).filter((file) => file.endsWith('.ts'));
const matching = (pattern) => sources.filter((file) => pattern.test(read(`src/${file}`))).sort();
const importsOf = (file) =>
  [...read(`src/${file}`).matchAll(/(?:from |import\()'(\.[^']+)'/g)].map(([, path]) =>
    relative('.', join(dirname(file), path)),
  );

t.test('a folder imports only from those above it in the architecture table', async (t) => {
  const rows = [...read('docs/development/architecture.md').matchAll(/^\| (`.*?`) \|/gm)].map(([, cell]) =>
    cell.match(/\w+/g),
  );
  const rank = (file) => rows.findIndex((folders) => folders.includes(file.split('/')[0]));
  t.same(
    sources.filter((file) => rank(file) < 0),
    [],
    'every folder is in the table',
  );
  t.same(
    sources.flatMap((file) =>
      importsOf(file)
        .filter((target) => rank(target) > rank(file))
        .map((target) => `${file} imports ${target}`),
    ),
    [],
  );
});

t.test('rules and causes see the cluster only through a view, and only the gate deletes', async (t) => {
  const importers = (prefix) => sources.filter((file) => importsOf(file).some((target) => target.startsWith(prefix)));
  t.same(
    importers('cluster/').filter((file) => /^(rules|diagnosis|policy|admission)\//.test(file)),
    [],
  );
  t.same(importers('gate/write').sort(), [
    'gate/fence.ts',
    'gate/finalizer.ts',
    'gate/gate.ts',
    'gate/restore.ts',
    'gate/teardown.ts',
  ]);
  t.same(matching(/Api\.delete\(|'DELETE', path/), ['cluster/client/api.ts', 'gate/own-pod.ts', 'gate/write.ts']);
});

t.test('the diagnosis and the impact model are pure', async (t) => {
  const impure = /\b(async|await|Promise|ClusterView|Reader|Probe)\b|from 'node:(?!util|net')/;
  const codeOf = (file) => read(`src/${file}`).replace(/\/\*[\s\S]*?\*\/|^\s*\/\/.*/gm, '');
  const pure = sources.filter((file) => /^(diagnosis|impact)\//.test(file));
  t.ok(pure.length > 0);
  t.same(
    pure.filter((file) => impure.test(codeOf(file))),
    [],
  );
});

t.test('no folder but rules and causes has over 15 files', async (t) => {
  const folders = sources.map(dirname).filter((folder) => !/(^|\/)(rules|causes)$/.test(folder));
  t.same(
    [...new Set(folders)].filter((folder) => folders.filter((each) => each === folder).length > 15),
    [],
  );
});

t.test('there is one clock', async (t) => {
  t.same(matching(/\b(Date|performance)\.now\b|new Date\(\)/), ['util/clock.ts']);
});

t.test('the metrics page lists exactly what is exported, with its labels', async (t) => {
  const registry = createRegistry(await PolicyStore.open({}, console));
  new WebhookMetrics(registry);
  new WatchdogMetrics(registry, () => undefined);
  const exported = registry.getMetricsAsArray().filter(({ name }) => name.startsWith('graceguard_'));
  const documented = [...read('docs/reference/metrics.md').matchAll(/^\| `(graceguard_\w+)` \|(.*?)\|/gm)];
  t.same(
    documented.map(([, name, labels]) => [name, ...(labels.match(/\w+/g) ?? [])].join(' ')).sort(),
    exported.map(({ name, labelNames }) => [name, ...labelNames].join(' ')).sort(),
  );
});
