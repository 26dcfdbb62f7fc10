// Plays the kubelet's part for Nodes that have no machine behind them.
import { containerStatus } from '#test/support/objects.js';

const microTime = (time) => new Date(time).toISOString().replace('Z', '000Z');

/** For `Lab.start`: the node and pod collectors stay out of a test that sets a node's state by hand. */
export const WITHOUT_NODE_CONTROLLERS =
  '*,-node-lifecycle-controller,-taint-eviction-controller,-pod-garbage-collector-controller';

export class FakeNode {
  #timer;

  /** A Ready node whose Lease is renewed until `silence` or `stop`. */
  static async create(lab, name, metadata = {}) {
    const node = Object.assign(new FakeNode(), { name, client: lab.admin });
    node.object = await lab.admin.create({ apiVersion: 'v1', kind: 'Node', metadata: { name, ...metadata } });
    const spec = { holderIdentity: name, leaseDurationSeconds: 40, renewTime: microTime(Date.now()) };
    node.lease = await lab.admin.create({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name, namespace: 'kube-node-lease' },
      spec,
    });
    await node.revive();
    await node.setTaints([]);
    return node;
  }

  #renew(time = Date.now()) {
    return this.client.patch(this.lease, { spec: { renewTime: microTime(time) } });
  }

  setReady(status, { since = Date.now(), message } = {}) {
    const [lastTransitionTime, lastHeartbeatTime] = [since, Date.now()].map((time) => new Date(time).toISOString());
    return this.client.setStatus(this.object, {
      conditions: [{ type: 'Ready', status, message, lastTransitionTime, lastHeartbeatTime }],
    });
  }

  setTaints(taints) {
    return this.client.patch(this.object, { spec: { taints } });
  }

  async revive() {
    await this.stop();
    await this.#renew();
    await this.setReady('True');
    this.#timer = setInterval(() => {
      this.renewal = this.#renew().catch(() => undefined);
    }, 5000).unref();
  }

  /** As if the power went ten minutes ago. */
  async silence() {
    await this.stop();
    await this.#renew(Date.now() - 600_000);
    await this.setReady('Unknown', { since: Date.now() - 550_000 });
  }

  fence() {
    return this.setTaints([{ key: 'node.kubernetes.io/out-of-service', value: 'nodeshutdown', effect: 'NoExecute' }]);
  }

  async stop() {
    clearInterval(this.#timer);
    await this.renewal;
  }
}

async function report(client, pod, phase, state) {
  const { metadata, spec } = await client.find('Pod', pod.metadata.name, pod.metadata.namespace);
  const containerStatuses = spec.containers.map(({ name }) =>
    containerStatus(name, { running: null, terminated: null, ...state }),
  );
  return client.setStatus(pod, {
    phase,
    observedGeneration: metadata.generation,
    containerStatuses,
    conditions: [{ type: 'Ready', status: state.running ? 'True' : 'False' }],
  });
}

export function markRunning(client, pod) {
  return report(client, pod, 'Running', { running: { startedAt: new Date().toISOString() } });
}

/** Reports that every container has exited, and that the kubelet has seen the pod as it now is. */
export function markExited(client, pod, phase = 'Succeeded') {
  const exit = phase === 'Failed' ? { exitCode: 1, reason: 'Error' } : { exitCode: 0, reason: 'Completed' };
  return report(client, pod, phase, { terminated: { ...exit, finishedAt: new Date().toISOString() } });
}

/**
 * Sent as the node, like a kubelet's. The API server may first show a webhook its cached copy of the pod, in which the
 * containers still run, so from anyone else this delete would now and then be judged a force delete.
 */
function finalDelete(lab, pod) {
  const kubelet = lab.admin.as(`system:node:${pod.spec.nodeName}`, 'system:nodes');
  return kubelet.delete(pod, { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } });
}

/** Sends the final delete for each terminating pod on these nodes, and starts new ones, until the function that it returns is called. */
export function playKubelet(lab, nodeNames) {
  const settle = (pod) => {
    if (pod.metadata.deletionTimestamp) return finalDelete(lab, pod);
    return pod.status.phase === 'Pending' && markRunning(lab.admin, pod);
  };
  const finish = async (pod) => {
    if (pod.metadata.deletionTimestamp && pod.status.phase !== 'Succeeded') await markExited(lab.admin, pod);
    await settle(pod);
  };
  let round = Promise.resolve();
  let busy = false;
  const timer = setInterval(() => {
    if (busy) return;
    busy = true;
    round = lab.admin
      .list('Pod')
      .then((pods) => Promise.allSettled(pods.filter(({ spec }) => nodeNames.includes(spec.nodeName)).map(finish)))
      .catch(() => undefined)
      .finally(() => {
        busy = false;
      });
  }, 200).unref();
  return () => {
    clearInterval(timer);
    return round;
  };
}
