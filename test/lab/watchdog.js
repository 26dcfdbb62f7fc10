// Starts watchdogs, and arranges pods for them to find.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { startDaemon, writePolicy } from '#test/support/cli.js';
import { merged, pod } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';
import { markExited, markRunning } from './nodes.js';

/** Every step comes at once, and removal is on. `more` is merged into the watchdog's section. */
export function eagerPolicy(more = {}, rest = {}) {
  const watchdog = {
    stuckAfter: '0s',
    clusterName: 'lab',
    notify: { after: '0s' },
    resolve: { enabled: true, after: '0s', maxPerMinute: 6000 },
  };
  return { ...rest, watchdog: merged(watchdog, more) };
}

/** With a `receiver`, its URL is in PAGER_URL and the policy names that. */
export async function startWatchdog(
  lab,
  { policy = eagerPolicy(), kubeconfig = lab.kubeconfig(), receiver, args = [], env } = {},
) {
  const routed = (chosen) =>
    receiver ? merged(chosen, { watchdog: { notify: { urlFromEnv: 'PAGER_URL' } } }) : chosen;
  const policyFile = writePolicy(routed(policy));
  const flags = ['--metrics-port=0', '--recheck=300ms', '--lease-duration=6s', '--api-qps=500', ...args];
  const dog = await startDaemon(
    ['watchdog', '--kubeconfig', kubeconfig, '--policy', policyFile, ...flags],
    'watching',
    {
      env: { PAGER_URL: receiver?.url, ...env },
    },
  );
  const fits = (msg, fields) => (line) =>
    line.msg === msg && Object.entries(fields).every(([key, value]) => line[key] === value);
  return Object.assign(dog, {
    lines: (msg, fields = {}) => dog.logs.filter(fits(msg, fields)),
    /** Waits for a log line with this msg and these fields. */
    said: (msg, fields = {}, from = 0) =>
      dog.logged(`"${msg}" with ${JSON.stringify(fields)}`, fits(msg, fields), from),
    async setPolicy(next) {
      const from = dog.logs.length;
      writePolicy(routed(next), policyFile);
      await dog.said('policy reloaded', {}, from);
    },
  });
}

/** Takes notifications on loopback. `answer(response)` can be replaced; only what it answers with 200 is in `messages`. */
export async function startReceiver() {
  const receiver = { messages: [], attempts: [], answer: (response) => response.end('ok') };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    receiver.attempts.push({ url: request.url, headers: request.headers, body });
    receiver.answer(response);
    if (response.writableEnded && response.statusCode === 200) receiver.messages.push(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(receiver, {
    url: `http://127.0.0.1:${server.address().port}/hook/s3cret-path`,
    about: (incident) => receiver.messages.filter((message) => message.incident === incident),
    stop() {
      server.close().closeAllConnections();
    },
  });
}

/** A running pod on a node, deleted with one second of grace unless `grace` says otherwise. */
export async function terminatingPod(lab, { namespace = 'default', name, node, grace = 1 }, more = {}) {
  const created = await lab.admin.create(pod(namespace, name, merged({ spec: { nodeName: node } }, more)));
  await markRunning(lab.admin, created);
  return lab.admin.delete(created, { gracePeriodSeconds: grace });
}

/** A terminating pod whose kubelet has reported every exit, and never sends the final delete. */
export async function finishedPod(lab, where, more) {
  return markExited(lab.admin, await terminatingPod(lab, { grace: 3600, ...where }, more));
}

export async function exists(lab, { metadata: { name, namespace, uid } }) {
  return (await lab.admin.find('Pod', name, namespace))?.metadata.uid === uid;
}

export function gone(lab, object) {
  return until(`${object.metadata.name} to go`, async () => !(await exists(lab, object)));
}

/** Waits for an Event with this reason about the object that has this UID. */
export function eventAbout(lab, uid, reason) {
  const path = `/api/v1/events?fieldSelector=involvedObject.uid=${uid},reason=${reason}`;
  return until(`a ${reason} Event about ${uid}`, async () => (await lab.admin.must('GET', path)).items[0]);
}

/** Leaves no pod, node, Event or Lease of a test behind for the next. */
export async function tidy(lab, nodes = []) {
  await Promise.all(nodes.map((node) => node.stop()));
  const pods = await lab.admin.list('Pod');
  for (const held of pods.filter(({ metadata }) => metadata.finalizers))
    await lab.admin.patch(held, { metadata: { finalizers: null } });
  for (const namespace of new Set(pods.map(({ metadata }) => metadata.namespace)))
    await lab.admin.must('DELETE', `/api/v1/namespaces/${namespace}/pods`, { gracePeriodSeconds: 0 });
  const leases = ['default', 'kube-node-lease'].map((name) => `/apis/coordination.k8s.io/v1/namespaces/${name}/leases`);
  for (const path of ['/api/v1/nodes', '/api/v1/namespaces/default/events', ...leases])
    await lab.admin.must('DELETE', path);
}
