// The time that graceguard adds to a pod creation on a real API server, beside two webhooks that do nothing.
import { webhookConfigurations } from '#src/admission/registration.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode } from '#test/lab/nodes.js';
import { pod } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';
import { median, printTable } from './support/figures.js';
import { startBare, startOurs } from './support/rivals.js';

const SAMPLES = 1500;
const WARM_UP = 1500;

/** Registers a pair of webhooks for one namespace. Those that do nothing have no match conditions either. */
async function registerFor(lab, namespace, server, { plain }) {
  for (const configuration of webhookConfigurations({
    endpoint: { url: server.url },
    caBundle: lab.ca,
    skipNamespaces: [],
  })) {
    const [webhook] = configuration.webhooks;
    configuration.metadata.name = namespace;
    webhook.namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
    if (plain)
      Object.assign(webhook, {
        name: `${namespace}.${webhook.name}`,
        matchConditions: [],
        reinvocationPolicy: undefined,
      });
    if (plain) webhook.rules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }];
    await lab.admin.create(configuration);
  }
}

export default async function apiServer() {
  const lab = await Lab.start({ controllers: false });
  const [bare, ours] = await Promise.all([startBare(lab), startOurs(lab, { mode: 'enforce' })]);
  const times = { none: [], idle: [], ours: [] };
  for (const namespace of Object.keys(times)) await lab.namespace(namespace);
  await registerFor(lab, 'idle', bare, { plain: true });
  await registerFor(lab, 'ours', ours, { plain: false });
  const create = (namespace) =>
    lab.admin.must('POST', `/api/v1/namespaces/${namespace}/pods?dryRun=All`, pod(namespace, 'p'));
  await until('our webhook to be called', async () => (await create('ours')).metadata.annotations);

  for (let sample = -WARM_UP; sample < SAMPLES; sample++) {
    for (const namespace of Object.keys(times)) {
      const started = performance.now();
      await create(namespace);
      if (sample >= 0) times[namespace].push(performance.now() - started);
    }
  }

  const node = await FakeNode.create(lab, 'node1');
  await node.stop();
  const reviews = () => ours.metric('graceguard_review_duration_seconds_count');
  const before = await reviews();
  node.client = lab.client('node1');
  for (let beat = 0; beat < 100; beat++) await node.revive();
  await node.stop();
  const fromHeartbeats = (await reviews()) - before;
  await Promise.all([bare, ours, lab].map((each) => each.stop()));

  const [none, idle, guarded] = Object.values(times).map(median);
  printTable(
    ['Webhooks', 'Median, ms', 'Added, ms', 'Times doing nothing'],
    [
      ['none', none.toFixed(2), '', ''],
      ['two that do nothing', idle.toFixed(2), (idle - none).toFixed(2), '1.00'],
      ['graceguard', guarded.toFixed(2), (guarded - none).toFixed(2), ((guarded - none) / (idle - none)).toFixed(2)],
    ],
  );
  console.log(`\nReviews caused by 100 heartbeats, each a Lease renewal and a status update: ${fromHeartbeats}`);
}
