// Follows the advice of `why` on a real API server.
import { dirname } from 'node:path';
import t from 'tap';
import { findProgram, missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { FakeNode, markRunning, playKubelet, WITHOUT_NODE_CONTROLLERS } from '#test/lab/nodes.js';
import { LabProxy } from '#test/lab/proxy.js';
import { graceguard, writePolicy } from '#test/support/cli.js';
import { claim, pod, usingClaim, workload } from '#test/support/objects.js';
import { run, scratch } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

const CONTROLLERS = `${WITHOUT_NODE_CONTROLLERS},-persistentvolume-attach-detach-controller`;

t.test('advice', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: CONTROLLERS });
  const { admin } = lab;
  const proxy = await LabProxy.start(lab);
  const nodes = [];
  t.teardown(() => Promise.all([...nodes.map((node) => node.stop()), proxy.stop(), lab.stop()]));
  const policy = writePolicy({ watchdog: { stuckAfter: '0s' } });
  const env = { KUBECONFIG: proxy.kubeconfig() };
  const home = scratch();

  async function why(words, options = { env }) {
    const result = await graceguard(['why', ...words.split(' '), '--policy', policy, '-o', 'json'], options);
    const all = JSON.parse(result.stdout).diagnoses;
    return { ...result, steps: all[0].nextSteps, causes: all.map(({ name, cause }) => `${name} ${cause}`) };
  }
  /** Runs a printed command in a shell, as pasted. */
  async function paste(t, command) {
    const PATH = `${dirname(findProgram('kubectl'))}:${process.env.PATH}`;
    const options = { cwd: home, env: { KUBECONFIG: lab.kubeconfig(), HOME: home, PATH } };
    const { code, output } = await run('sh', ['-c', command], options);
    t.equal(code, 0, command, { output });
  }
  async function addNode(name, metadata) {
    nodes.push(await FakeNode.create(lab, name, metadata));
    await lab.namespace(name);
    return nodes.at(-1);
  }
  /** A running pod, in the namespace that has its node's name. */
  const runOn = async (nodeName, name, metadata = {}, spec = {}) =>
    markRunning(admin, await admin.create(pod(nodeName, name, { metadata, spec: { nodeName, ...spec } })));
  async function forbidEvictions(namespace, matchLabels) {
    const spec = { minAvailable: 1, selector: { matchLabels } };
    const metadata = { namespace, name: 'keep-one' };
    await admin.create({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata, spec });
    await until('the PDB', async () => (await admin.list('PodDisruptionBudget', namespace))[0].status.currentHealthy);
  }
  async function boundClaim(namespace, name) {
    const volumeName = `${namespace}-${name}`;
    await admin.create({
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: volumeName },
      spec: {
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '1Gi' },
        claimRef: { namespace, name },
        persistentVolumeReclaimPolicy: 'Delete',
        csi: { driver: 'disks.example', volumeHandle: volumeName },
      },
    });
    await admin.create(claim(namespace, name, { metadata: { labels: { team: 'db' } } }));
    return untilBound(namespace, name);
  }
  const untilBound = (namespace, name) =>
    until(`${name} to be bound`, async () => {
      const found = await admin.find('PersistentVolumeClaim', name, namespace);
      return found?.status.phase === 'Bound' && found;
    });

  await t.test('an ordered scale-down that hangs ends once the printed deletes are run', async (t) => {
    await addNode('quorum');
    const template = { namespace: 'quorum', name: 'db', replicas: 3, spec: { nodeName: 'quorum' } };
    const set = await admin.create(
      workload('StatefulSet', template, { spec: { podManagementPolicy: 'OrderedReady' } }),
    );
    for (const name of ['db-0', 'db-1', 'db-2'])
      await markRunning(admin, await until(name, () => admin.find('Pod', name, 'quorum')));
    for (const each of await admin.list('Pod', 'quorum'))
      await admin.setStatus(each, { conditions: [{ type: 'Ready', status: 'False' }] });
    await until('no Ready pod', async () => !(await admin.find('StatefulSet', 'db', 'quorum')).status.readyReplicas);
    await admin.patch(set, { spec: { replicas: 0 } });
    t.teardown(playKubelet(lab, ['quorum']));
    for (const name of ['db-2', 'db-1']) {
      const answer = await why('sts/db -n quorum');
      t.match(answer, { code: 1, causes: ['db held-by-pod'], steps: [{ code: 'delete', command: name }] });
      await paste(t, answer.steps[0].command);
      await until(`${name} to go`, async () => !(await admin.find('Pod', name, 'quorum')));
    }
    await until('the controller to finish', async () => (await admin.list('Pod', 'quorum')).length === 0);
  });

  /** Runs every step but the last ones, which are for data that is meant to go. */
  async function undoDeletion(t, claims) {
    const [{ metadata }] = claims;
    for (const each of claims) await admin.delete(each);
    const { steps } = await why(`pvc/${metadata.name} -n ${metadata.namespace}`);
    t.equal(steps[0].code, 'keep-data');
    for (const { command } of steps.slice(0, -1)) await paste(t, command);
    for (const old of claims) {
      const { metadata: made, spec } = await untilBound(old.metadata.namespace, old.metadata.name);
      t.not(made.uid, old.metadata.uid);
      t.same([spec.volumeName, made.deletionTimestamp, made.labels.team], [old.spec.volumeName, undefined, 'db']);
      const volume = await admin.find('PersistentVolume', spec.volumeName);
      t.match(volume.spec, { claimRef: { uid: made.uid }, persistentVolumeReclaimPolicy: 'Retain' });
    }
  }

  await t.test("a StatefulSet's PVCs that were deleted by mistake are bound to their PVs again", async (t) => {
    await addNode('oops');
    t.teardown(playKubelet(lab, ['oops']));
    const claims = await Promise.all([0, 1, 2, 3].map((ordinal) => boundClaim('oops', `data-db-${ordinal}`)));
    const spec = {
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim().spec }],
      persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' },
    };
    const template = { namespace: 'oops', name: 'db', replicas: 4, spec: { nodeName: 'oops' } };
    await admin.create(workload('StatefulSet', template, { spec }));
    const allReady = async () => (await admin.find('StatefulSet', 'db', 'oops')).status.readyReplicas === 4;
    await until('its pods', allReady);
    const first = await admin.find('Pod', 'db-0', 'oops');
    await undoDeletion(t, [claims[1], claims[2]]);
    await until('its pods again', allReady);
    const kept = await admin.find('PersistentVolumeClaim', 'data-db-3', 'oops');
    t.equal(kept.metadata.uid, claims[3].metadata.uid, 'the scale-down took no other PVC');
    t.equal((await admin.find('Pod', 'db-0', 'oops')).metadata.uid, first.metadata.uid, 'nor a lower pod');
  });

  await t.test("and so is a bare pod's", async (t) => {
    await addNode('bare');
    t.teardown(playKubelet(lab, ['bare']));
    const held = await boundClaim('bare', 'data');
    await runOn('bare', 'app', {}, usingClaim('data'));
    await undoDeletion(t, [held]);
  });

  await t.test("another group's DaemonSet blocks a drain, as it does kubectl's", async (t) => {
    await addNode('kruise');
    const kind = await defineKind(lab, 'DaemonSet', 'apps.kruise.io');
    const { apiVersion, metadata } = await admin.create(kind.make('kruise', 'agent'));
    const owner = { apiVersion, kind: 'DaemonSet', name: 'agent', uid: metadata.uid, controller: true };
    await runOn('kruise', 'agent-1', { labels: { app: 'agent' }, ownerReferences: [owner] });
    await forbidEvictions('kruise', { app: 'agent' });
    t.match(await lab.kubectl('drain kruise --ignore-daemonsets --timeout 1s'), { output: 'disruption budget' });
    t.same((await why('node/kruise')).causes, ['kruise drain-blocked', 'agent-1 eviction-blocked']);
  });

  await t.test("Cluster API's rules hold only while the Machine is being deleted", async (t) => {
    const annotations = { 'cluster.x-k8s.io/machine': 'm-1', 'cluster.x-k8s.io/cluster-namespace': 'capi' };
    const node = await addNode('capi', { annotations });
    const [machines, rules] = await Promise.all(
      ['Machine', 'MachineDrainRule'].map((kind) => defineKind(lab, kind, 'cluster.x-k8s.io')),
    );
    const machine = await admin.create(machines.make('capi', 'm-1', { metadata: { labels: { pool: 'db' } } }));
    const spec = {
      drain: { behavior: 'Skip' },
      machines: [{ selector: { matchLabels: { pool: 'db' } } }],
      pods: [{ selector: { matchLabels: { app: 'store' } }, namespaceSelector: {} }],
    };
    await admin.create(rules.make('capi', 'skip-store', { spec }));
    await runOn('capi', 'batch', { labels: { 'cluster.x-k8s.io/drain': 'Wait-Completed' } });
    await runOn('capi', 'store', { labels: { app: 'store' } });
    await forbidEvictions('capi', { app: 'store' });
    await admin.patch(node.object, { spec: { unschedulable: true } });
    t.same((await why('node/capi')).causes, ['capi drain-blocked', 'store eviction-blocked']);

    await admin.delete(machine);
    const answer = await why('node/capi');
    t.same(answer.causes, ['capi drain-blocked', 'batch eviction-blocked']);
    const dump = await graceguard(['dump', 'node/capi'], { env });
    t.same((await why('node/capi -f -', { input: dump.stdout })).causes, answer.causes, 'in a dump too');
    await paste(t, answer.steps[0].command);
    t.match(await why('node/capi'), { code: 0, causes: { length: 1 } });
  });

  /** A cordoned node, whose Machine is being deleted. */
  async function addLeavingNode(name, conditions = []) {
    const annotations = { 'cluster.x-k8s.io/machine': name, 'cluster.x-k8s.io/cluster-namespace': name };
    const node = await addNode(name, { annotations });
    await admin.patch(node.object, { spec: { unschedulable: true } });
    const metadata = { namespace: name, name, finalizers: ['machine.cluster.x-k8s.io'] };
    const status = { nodeRef: { kind: 'Node', name }, conditions };
    await admin.delete(await admin.create({ apiVersion: 'cluster.x-k8s.io/v1', kind: 'Machine', metadata, status }));
    return node;
  }

  await t.test('a shortened grace period leaves the pod of an unreachable node in the API', async (t) => {
    const node = await addLeavingNode('silent');
    const slow = await runOn('silent', 'slow', {}, { terminationGracePeriodSeconds: 3600 });
    await admin.delete(slow);
    await node.stop();
    await admin.setStatus(node.object, { conditions: [{ type: 'Ready', status: 'Unknown' }] });
    const [, shorten] = (await why('node/silent')).steps;
    t.match(shorten.text, 'make sure that it is off');
    await paste(t, shorten.command);
    const isOver = async () =>
      Date.parse((await admin.find('Pod', 'slow', 'silent')).metadata.deletionTimestamp) < Date.now();
    await until('the grace period to end', isOver);
    await paste(t, shorten.command);
    t.match((await admin.find('Pod', 'slow', 'silent')).metadata, {
      uid: slow.metadata.uid,
      deletionGracePeriodSeconds: 1,
    });
  });

  await t.test("a Machine's wait for the volume of a skipped pod is limited", async (t) => {
    await addLeavingNode('agents', [{ type: 'Deleting', status: 'True', reason: 'WaitingForVolumeDetach' }]);
    await boundClaim('agents', 'data');
    await runOn('agents', 'agent', { labels: { 'cluster.x-k8s.io/drain': 'skip' } }, usingClaim('data'));
    await admin.create({
      apiVersion: 'storage.k8s.io/v1',
      kind: 'VolumeAttachment',
      metadata: { name: 'agents' },
      spec: { attacher: 'disks.example.com', nodeName: 'agents', source: { persistentVolumeName: 'agents-data' } },
    });
    await paste(t, (await why('node/agents')).steps[0].command);
    const { spec } = await admin.must('GET', '/apis/cluster.x-k8s.io/v1/namespaces/agents/machines/agents');
    t.same(spec, { deletion: { nodeVolumeDetachTimeoutSeconds: 60 } });
  });

  await t.test("a NodeClaim's answer names the pod and the PDB that block its node", async (t) => {
    const finalizers = ['karpenter.sh/termination'];
    const node = await addNode('spot', { finalizers, labels: { 'karpenter.sh/nodepool': 'general' } });
    const kind = await defineKind(lab, 'NodeClaim', 'karpenter.sh');
    const status = { nodeName: 'spot' };
    const nodeClaim = await admin.create(kind.make('spot', 'general-1', { metadata: { finalizers }, status }));
    await runOn('spot', 'db', { labels: { app: 'db' } });
    await forbidEvictions('spot', { app: 'db' });
    await Promise.all([admin.delete(nodeClaim), admin.delete(node.object)]);
    const answer = await why('nodeclaim/general-1 -n spot');
    t.same(answer.causes.slice(1), ['spot drain-blocked', 'db eviction-blocked']);
    t.match(answer.stdout, 'spot/keep-one');
    t.match(answer.steps.at(-1).text, /future nodes.*terminationGracePeriod.*general/);
  });

  await t.test('a dead node is found before its pods are evicted, and a failed list is no good news', async (t) => {
    const node = await addNode('dead');
    await runOn('dead', 'web');
    t.equal((await why('node/dead --drain')).code, 0);
    for (const resource of ['pods', 'poddisruptionbudgets', 'volumeattachments']) {
      const restore = proxy.refuse(({ path }) => path.endsWith(`/${resource}`), 500);
      const answer = await why('node/dead --drain');
      restore();
      t.same([answer.code === 0, answer.causes], [false, ['dead cannot-tell']], resource);
    }
    await node.silence();
    t.match(await why('node/dead'), { code: 1, causes: ['dead node-unreachable'] });
    t.ok((await why('-A --all-kinds')).causes.includes('dead node-unreachable'));
  });
});
