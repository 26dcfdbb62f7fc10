import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { CHART, helm, render } from '#test/lab/chart.js';
import { chartWithValues, RELEASED_VALUES } from '#test/lab/released-charts.js';

const skip = missing(['helm']);
const TEMPLATES = join(CHART, 'templates');
const EVERY_PART = {
  agent: { enabled: true },
  watchdog: { separate: true, removal: true, probeAdmission: true, notifySecret: { name: 'pager' } },
  networkPolicy: { enabled: true },
  monitoring: { serviceMonitor: true, alerts: true, dashboard: true },
  tls: { source: 'cert-manager' },
};

const template = (chart, args, values) =>
  helm(['template', 'graceguard', chart, '--kube-version=1.34.0', ...args], values);

t.test("an earlier release's values get today's default for every key that they lack", { skip }, async (t) => {
  for (const { name, file } of RELEASED_VALUES)
    for (const values of [{ mode: 'audit' }, EVERY_PART]) {
      const reused = await template(chartWithValues(file), [], values);
      const merged = await template(CHART, ['--values', file], values);
      t.same([reused.code, reused.stderr], [0, ''], name);
      t.equal(reused.stdout, merged.stdout, name);
    }
});

t.test('every template fills in the defaults first, since Helm promises no order', async (t) => {
  for (const file of readdirSync(TEMPLATES).filter((name) => !name.startsWith('_')))
    t.match(readFileSync(join(TEMPLATES, file), 'utf8'), /^\{\{- include "graceguard.defaults" \. -\}\}\n/, file);
});

t.test('a default that is switched off, or removed with null, stays that way', { skip }, async (t) => {
  const { find } = await render({
    podSecurityContext: { runAsUser: null, runAsGroup: null },
    nodeSelector: null,
    priorityClassName: null,
    webhook: { replicas: null, resources: { limits: null } },
    watchdog: { enabled: false },
    agent: { enabled: true, nodeSelector: null },
  });
  t.notOk(find('DaemonSet', 'graceguard-agent').spec.template.spec.nodeSelector);
  const { replicas, template } = find('Deployment').spec;
  const { securityContext, nodeSelector, priorityClassName, containers } = template.spec;
  t.same(Object.keys(securityContext), ['runAsNonRoot', 'seccompProfile']);
  t.strictSame([replicas, nodeSelector, priorityClassName], [null, undefined, undefined]);
  t.same(
    containers.map(({ name, resources }) => [name, Object.keys(resources)]),
    [['webhook', ['requests']]],
  );
});

t.test('the caBundle policy comes with the right that it limits, where its API is served', { skip }, async (t) => {
  const has = async (kinds, values) => {
    const args = kinds.map((kind) => `--api-versions=admissionregistration.k8s.io/v1/${kind}`);
    return (await template(CHART, args, values)).stdout.includes('graceguard-ca-bundle');
  };
  t.ok(await has([]), 'with no cluster to ask');
  t.ok(await has(['ValidatingWebhookConfiguration', 'ValidatingAdmissionPolicy']));
  t.notOk(await has(['ValidatingWebhookConfiguration']));
  t.notOk(await has([], { tls: { source: 'cert-manager' } }));
});
