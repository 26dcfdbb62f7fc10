// The time that graceguard adds to a pod creation on a real API server, beside two webhooks that do nothing.
import { webhookConfigurations } from '#src/admission/registration.js';
import { applyExport, WITH_MUTATING_POLICIES } from '#test/lab/admission-policies.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode } from '#test/lab/nodes.js';
import { pod } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';
import { median, printTable } from './support/figures.js';
import { startBare, startOurs } from './support/rivals.js';

const SAMPLES = 700;
const WARM_UP = 1300;
const CALLERS = { 'a controller': 'controllers', 'a person': 'alice' };

/** Registers a pair of webhooks for one namespace. Those of the bare server are for pods alone, with no match conditions. */
async function registerFor(lab, namespace, server, isBare) {
  for (const configuration of webhookConfigurations({
    endpoint: { url: server.url },
    caBundle: lab.ca,
    skipNamespaces: [],
  })) {
    const [webhook] = configuration.webhooks;
    configuration.metadata.name = namespace;
    webhook.namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
    const rules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }];
    if (isBare) Object.assign(webhook, { rules, matchConditions: [], reinvocationPolicy: undefined });
    await lab.admin.create(configuration);
  }
}

/** `admission-policy --mutating`, for one namespace. */
function exportFor(lab, namespace) {
  const change = (object) => {
    if (object.spec.matchConstraints)
      object.spec.matchConstraints.namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
    return object;
  };
  return applyExport(lab, { mode: 'enforce' }, { args: ['--mutating', 'v1beta1'], change });
}

/** A copy of the exported mutation that is never invoked again, which shows what the second pass costs. */
async function singlePassFor({ admin }, namespace) {
  const apiVersion = 'admissionregistration.k8s.io/v1beta1';
  const { spec } = await admin.must('GET', `/apis/${apiVersion}/mutatingadmissionpolicies/graceguard-pod-annotations`);
  spec.reinvocationPolicy = 'Never';
  spec.matchConstraints.namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
  const metadata = { name: namespace };
  await admin.create({ apiVersion, kind: 'MutatingAdmissionPolicy', metadata, spec });
  await admin.create({ apiVersion, kind: 'MutatingAdmissionPolicyBinding', metadata, spec: { policyName: namespace } });
}

async function reviewsFromHeartbeats(lab, ours) {
  const node = await FakeNode.create(lab, 'node1');
  await node.stop();
  const reviews = () => ours.metric('graceguard_review_duration_seconds_count');
  const before = await reviews();
  node.client = lab.client('node1');
  for (let beat = 0; beat < 100; beat++) await node.revive();
  await node.stop();
  return (await reviews()) - before;
}

export default async function apiServer() {
  const lab = await Lab.start({ controllers: false, apiServerFlags: WITH_MUTATING_POLICIES });
  await lab.grant('system:kube-controller-manager', 'cluster-admin');
  const [idle, patching, ours] = await Promise.all([
    startBare(lab),
    startBare(lab, ['--patch']),
    startOurs(lab, { mode: 'enforce' }),
  ]);
  const setups = { none: undefined, idle, patching, ours, exported: undefined, once: undefined };
  for (const [namespace, server] of Object.entries(setups)) {
    await lab.namespace(namespace);
    if (server) await registerFor(lab, namespace, server, server !== ours);
  }
  await exportFor(lab, 'exported');
  await singlePassFor(lab, 'once');
  const create = (client, namespace) =>
    client.must('POST', `/api/v1/namespaces/${namespace}/pods?dryRun=All`, pod(namespace, 'p'));
  for (const namespace of ['patching', 'ours', 'exported', 'once'])
    await until('a patch', async () => (await create(lab.admin, namespace)).metadata.annotations);

  const series = Object.entries(CALLERS).flatMap(([caller, user]) => {
    const client = lab.client(user);
    return Object.keys(setups).map((namespace) => ({ caller, client, namespace, times: [] }));
  });
  for (let sample = -WARM_UP; sample < SAMPLES; sample++) {
    for (const { client, namespace, times } of series) {
      const started = performance.now();
      await create(client, namespace);
      if (sample >= 0) times.push(performance.now() - started);
    }
  }
  const fromHeartbeats = await reviewsFromHeartbeats(lab, ours);
  await Promise.all([idle, patching, ours, lab].map((each) => each.stop()));

  printTable(
    [
      'Pod created by',
      'No webhook, ms',
      'Doing nothing adds',
      'A fixed patch adds',
      'graceguard adds',
      'The export adds',
      'The export with one pass adds',
      'graceguard, times doing nothing',
      'The export, times doing nothing',
    ],
    Object.keys(CALLERS).map((name) => {
      const [none, ...others] = series.filter(({ caller }) => caller === name).map(({ times }) => median(times));
      const added = others.map((time) => time - none);
      return [name, ...[none, ...added, added[2] / added[0], added[3] / added[0]].map((figure) => figure.toFixed(2))];
    }),
  );
  console.log(`\nReviews caused by 100 heartbeats, each a Lease renewal and a status update: ${fromHeartbeats}`);
}
