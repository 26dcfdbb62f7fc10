import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Registry } from 'prom-client';
import t from 'tap';
import { parse } from 'yaml';
import { createRegistry } from '#src/daemon/ops-server.js';
import { POD_CAUSES } from '#src/diagnosis/types.js';
import { PolicyStore } from '#src/policy/store.js';
import { WatchdogMetrics } from '#src/watchdog/metrics.js';
import { WebhookMetrics } from '#src/webhook/metrics.js';
import { findProgram, missing } from '#test/lab/binaries.js';
import { CHART, render } from '#test/lab/chart.js';
import { ROOT } from '#test/support/cli.js';
import { run, scratch } from '#test/support/process.js';

const alerts = parse(readFileSync(join(CHART, 'files/alerts.yaml'), 'utf8')).groups.flatMap(({ rules }) => rules);
const dashboard = JSON.parse(readFileSync(join(CHART, 'files/dashboard.json'), 'utf8'));
const queries = dashboard.panels.flatMap(({ targets }) =>
  targets.map(({ expr }) => expr.replaceAll('$__rate_interval', '5m')),
);

t.test('the alerts fire when they should, and every query parses', { skip: missing(['promtool']) }, async (t) => {
  const promtool = (...args) => run(findProgram('promtool'), args);
  t.match(await promtool('test', 'rules', join(ROOT, 'test/integration/deploy/alerts.yaml')), {
    code: 0,
    output: /SUCCESS/,
  });
  const file = join(scratch(), 'dashboard.yaml');
  const rules = queries.map((expr, index) => ({ record: `panel:${index}`, expr }));
  writeFileSync(file, JSON.stringify({ groups: [{ name: 'dashboard', rules }] }));
  t.match(await promtool('check', 'rules', file), { code: 0, output: `${queries.length} rules found` });
});

t.test('every metric and label that the alerts and the dashboard name is exported', async (t) => {
  const [shared, watchdog] = [createRegistry(await PolicyStore.open({}, {})), new Registry()];
  new WebhookMetrics(shared);
  new WatchdogMetrics(watchdog, () => undefined);
  // The chart's test on a real API server holds this one against what that exports.
  const exported = new Map([['apiserver_admission_webhook_fail_open_count', ['name']]]);
  for (const { name, type, labelNames } of [shared, watchdog].flatMap((registry) => registry.getMetricsAsArray())) {
    if (type !== 'histogram') exported.set(name, labelNames);
    else exported.set(`${name}_count`, labelNames).set(`${name}_bucket`, [...labelNames, 'le']);
  }
  for (const query of [...alerts.map(({ expr }) => expr), ...queries]) {
    const metrics = query.match(/\b(graceguard|apiserver)_\w+/g);
    const grouped = [...query.matchAll(/by \(([^)]*)\)/g)].flatMap(([, list]) => list.split(', '));
    const labels = [...grouped, ...(query.match(/\w+(?=(=~?|!=)")/g) ?? [])];
    const unknown = [
      ...metrics.filter((metric) => !exported.has(metric)),
      ...labels.filter((label) => !metrics.some((metric) => exported.get(metric)?.includes(label))),
    ];
    t.same(unknown, [], query);
  }
});

t.test('every alert links to a runbook that exists', async (t) => {
  const headingsOf = (file) =>
    [...readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) => title.toLowerCase().replaceAll(' ', '-'));
  const links = alerts.flatMap(({ annotations }) =>
    POD_CAUSES.map((cause) => annotations.runbook_url.replace('{{ $labels.cause }}', cause)),
  );
  const broken = [...new Set(links)].filter((link) => {
    const [file, heading] = join(ROOT, link).split('#');
    return !existsSync(file) || (heading && !headingsOf(file).includes(heading));
  });
  t.same(broken, []);
});

t.test('the chart carries them', { skip: missing(['helm']) }, async (t) => {
  const monitoring = {
    serviceMonitor: true,
    alerts: true,
    dashboard: true,
    docsUrl: 'https://docs.example.com/guard/',
  };
  const { find } = await render({ monitoring });
  const rules = find('PrometheusRule').spec.groups.flatMap((group) => group.rules);
  t.same(
    rules.map(({ expr }) => expr),
    alerts.map(({ expr }) => expr),
  );
  t.ok(rules.every(({ annotations }) => /^https:\/\/docs.example.com\/guard\/\w/.test(annotations.runbook_url)));
  t.same(JSON.parse(find('ConfigMap', 'graceguard-dashboard').data['graceguard.json']), dashboard);

  const [{ spec }, service] = [find('ServiceMonitor'), find('Service', 'graceguard-metrics')];
  t.has(service.metadata.labels, spec.selector.matchLabels);
  t.same(
    spec.endpoints.map(({ port }) => port),
    service.spec.ports.map(({ name }) => name),
  );
  const ports = find('Deployment').spec.template.spec.containers.flatMap((container) => container.ports);
  t.ok(service.spec.ports.every(({ targetPort }) => ports.some(({ name }) => name === targetPort)));

  const without = await render({ monitoring, watchdog: { enabled: false } });
  t.notMatch(JSON.stringify(without.find('PrometheusRule')), /watchdog/, 'with no watchdog, no alert waits for one');
});
