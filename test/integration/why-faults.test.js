// A failed request never becomes good news. GRACEGUARD_FAULTS=all tries every request, in place of a sample.
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { defineKind } from '#test/lab/custom-kinds.js';
import { eachFault } from '#test/lab/faults.js';
import { FakeNode, markRunning, WITHOUT_NODE_CONTROLLERS } from '#test/lab/nodes.js';
import { LabProxy } from '#test/lab/proxy.js';
import { graceguard, writePolicy } from '#test/support/cli.js';
import { claim, pod, usingClaim } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const keyOf = ({ kind, namespace, name }) => `${kind}/${namespace}/${name}`;
const timeless = (value) => JSON.stringify(value).replace(/(\d+[dhms])+\b/g, 'T');
const keepsData = ({ nextSteps }) => nextSteps.some(({ code }) => code === 'keep-data');
const isError = ({ code, json, stderr }) => code === 2 && !json && /^graceguard: .*\w/.test(stderr);

/** The ways in which an answer under a fault is worse than the answer without it. */
function lapsesOfWhy(result, baseline) {
  if (isError(result)) return [];
  const { diagnoses, gaps } = result.json;
  const isSame = result.code === baseline.code && timeless(diagnoses) === timeless(baseline.json.diagnoses);
  const before = new Map(baseline.json.diagnoses.map((each) => [keyOf(each), each]));
  const lapsesOf = (now, then = before.get(keyOf(now))) => [
    now.forceDelete === 'safe' && then?.forceDelete !== 'safe' && `${now.name} became safe`,
    now.controller?.state === 'gone' && then?.controller?.state !== 'gone' && `the controller of ${now.name} is gone`,
    then && keepsData(then) && !keepsData(now) && now.cause !== 'cannot-tell' && `${now.name} lost its warning`,
  ];
  return [
    !isSame && gaps.length === 0 && 'it changed, and names no gap',
    result.code === 0 && baseline.code !== 0 && 'it exits with 0',
    ...diagnoses.flatMap((each) => lapsesOf(each)),
  ].filter(Boolean);
}

function lapsesOfImpact(result, baseline) {
  if (isError(result)) return [];
  const [now, then] = [result.json.impact, baseline.json.impact];
  const volumes = ({ disks }) => disks.map(({ persistentVolume }) => persistentVolume);
  const isLost = volumes(then).some((name) => !volumes(now).includes(name));
  return [
    JSON.stringify(now) !== JSON.stringify(then) && now.gaps.length === 0 && 'it changed, and names no gap',
    result.code === 0 && 'it exits with 0',
    isLost && !now.gaps.some(({ hidesDisk }) => hidesDisk) && 'it lost a disk',
  ].filter(Boolean);
}

t.test('why and impact, when requests fail', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: WITHOUT_NODE_CONTROLLERS });
  const { admin } = lab;
  const nodes = await Promise.all(['dead', 'busy', 'lapsed', 'idle'].map((name) => FakeNode.create(lab, name)));
  const [dead, , lapsed] = nodes;
  const proxy = await LabProxy.start(lab);
  t.teardown(async () => {
    await Promise.all([proxy.stop(), ...nodes.map((node) => node.stop())]);
    await lab.stop();
  });
  const [widgets] = await Promise.all([
    defineKind(lab, 'Widget', 'example.com'),
    ...['shop', 'doomed', 'web'].map((name) => lab.namespace(name)),
  ]);

  async function disk(namespace, name, metadata = {}) {
    const volumeName = `pv-${namespace}-${name}`;
    const spec = {
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '1Gi' },
      persistentVolumeReclaimPolicy: 'Delete',
      claimRef: { namespace, name },
      csi: { driver: 'disk.example.com', volumeHandle: volumeName },
    };
    await admin.create({ kind: 'PersistentVolume', metadata: { name: volumeName }, spec });
    return admin.create(claim(namespace, name, { metadata, spec: { volumeName } }));
  }
  const running = async (namespace, name, spec, metadata = {}) =>
    markRunning(admin, await admin.create(pod(namespace, name, { metadata, spec })));

  const data = await disk('shop', 'data');
  await admin.delete(await running('shop', 'db', { nodeName: 'dead', ...usingClaim('data') }));
  await admin.delete(data);
  const widget = await admin.create(widgets.make('shop', 'w'));
  const { apiVersion, kind, metadata } = widget;
  await disk('shop', 'owned', { ownerReferences: [{ apiVersion, kind, name: 'w', uid: metadata.uid }] });
  await admin.delete(widget);
  await disk('doomed', 'data');
  await running('doomed', 'db', { nodeName: 'dead', ...usingClaim('data') });
  await admin.delete({ kind: 'Namespace', metadata: { name: 'doomed' } });
  await running('web', 'front', { nodeName: 'busy' }, { labels: { app: 'front' } });
  await running('web', 'back', { nodeName: 'lapsed' });
  const budget = { minAvailable: 1, selector: { matchLabels: { app: 'front' } } };
  await admin.create({ kind: 'PodDisruptionBudget', metadata: { namespace: 'web', name: 'front' }, spec: budget });
  await Promise.all([dead.silence(), lapsed.silence()]);
  await lapsed.setReady('True');
  await until('the namespace controller to delete the pod, and to say so', async () => {
    const { status } = await admin.find('Namespace', 'doomed');
    return status.conditions && (await admin.find('Pod', 'db', 'doomed')).metadata.deletionTimestamp;
  });
  await until('the PDB', async () => (await admin.find('PodDisruptionBudget', 'front', 'web')).status.currentHealthy);

  const policy = ['--policy', writePolicy({ watchdog: { stuckAfter: '0s' } })];
  const why = async (words, user = 'alice') => {
    const result = await graceguard(['why', ...words.split(' '), ...policy, '--kubeconfig', proxy.kubeconfig(user)]);
    return { ...result, ...(words.includes('-ojson') && result.stdout && JSON.parse(result.stdout)) };
  };

  // Each is the question, whether its answer warns of a disk, and how many runs wait for a real timeout.
  for (const [words, warns, hangs] of [
    ['db -n shop', true, 1],
    ['node/dead', true],
    ['node/busy --drain', false],
    ['ns/doomed', true],
    ['pvc/data -n shop', true],
    ['widget/w -n shop', true],
    ['-A --all-kinds', true],
  ]) {
    await t.test(`why ${words}`, async (t) => {
      const args = ['why', ...words.split(' '), ...policy, '-ojson'];
      for await (const { label, result, baseline } of eachFault(lab, args, { sample: 4, hangs })) {
        const { code, json } = baseline;
        t.same([code, json.gaps, json.diagnoses.some(keepsData)], [1, [], warns], 'with no fault');
        t.same(lapsesOfWhy(result, baseline), [], label);
      }
    });
  }

  for (const words of ['widget/w -n shop', 'ns/shop']) {
    await t.test(`impact ${words}`, async (t) => {
      const args = ['impact', ...words.split(' '), '-ojson'];
      for await (const { label, result, baseline } of eachFault(lab, args, { sample: 4 })) {
        t.match(baseline, { code: 1, json: { impact: { disks: [{ certain: true }] } } }, 'with no fault');
        t.same(lapsesOfImpact(result, baseline), [], label);
      }
    });
  }

  await t.test('a list that answers 500 is named, and the exit code is 2', async (t) => {
    t.equal((await why('node/idle')).code, 0);
    const stop = proxy.refuse(({ path }) => /\/(pods|configmaps)$/.test(path), 500, { message: 'etcd is down' });
    t.teardown(stop);
    t.match(await why('node/idle'), { code: 2, stdout: /^Cannot tell.*\nCould not list pods: etcd is down/ });
    const search = await why('-n default --all-kinds -ojson');
    t.match(search, { code: 2, stderr: 'configmaps', gaps: [{ resource: 'configmaps', reason: 'etcd is down' }] });
    t.match(await why('ns/default --wait --timeout 1s'), { code: 2, stdout: 'Could not list pods' });
    t.match(await why('deploy/gone -n web'), { code: 2, stderr: 'Could not list pods' }, 'not "was not found"');
  });

  await t.test('--wait asks again after a failed read', async (t) => {
    let failures = 0;
    t.teardown(proxy.refuse(({ path }) => path.endsWith('/default/pods') && ++failures === 1, 500));
    t.equal((await why('ns/default --wait')).code, 0);
    t.equal(failures, 2);
  });

  await t.test('a mistyped namespace is an error', async (t) => {
    t.match(await why('-n shpo'), { code: 2, stderr: /shpo was not found; did you mean "shop"/ });
    t.equal((await why('-n shpo --all-kinds')).code, 2);
  });

  await t.test('--all-kinds has a dead node that still shows Ready, and whose pods are not Terminating', async (t) => {
    const { diagnoses } = await why('-A --all-kinds -ojson');
    t.match(
      diagnoses.find(({ name }) => name === 'lapsed'),
      { kind: 'Node', stuck: true },
    );
  });

  await t.test('a user with RBAC in one namespace gets an answer, and hears what was not read', async (t) => {
    const rules = [
      { apiGroups: [''], resources: ['pods', 'events', 'persistentvolumeclaims'], verbs: ['get', 'list'] },
    ];
    await Promise.all(['shop', 'web'].map((namespace) => lab.grant('bob', rules, namespace)));
    await until(
      'the bindings',
      async () => (await lab.client('bob').call('GET', '/api/v1/namespaces/web/pods')).status === 200,
    );
    t.match(await why('front -n web', 'bob'), { code: 0, stdout: /is not Terminating.*nodes\/busy.*forbidden/s });
    t.match(await why('-n web', 'bob'), { code: 0, stdout: 'No pod is terminating' });
    // bob cannot see that the node is down, so for him the pod is stuck only once its grace period has ended.
    const { metadata } = await admin.find('Pod', 'db', 'shop');
    await until('its grace period to end', () => Date.now() > Date.parse(metadata.deletionTimestamp) + 2000);
    const { code, diagnoses } = await why('db -n shop -ojson', 'bob');
    t.match({ code, ...diagnoses[0] }, { code: 1, forceDelete: 'unsafe', nextSteps: [{ code: 'keep-data' }] });
  });

  await t.test('what only adds a hint about a node changes no exit code', async (t) => {
    const read = (group, ...resources) => ({ apiGroups: [group], resources, verbs: ['get', 'list'] });
    await lab.grant('bob', [
      read('', 'nodes', 'pods', 'events', 'persistentvolumeclaims', 'persistentvolumes'),
      read('coordination.k8s.io', 'leases'),
      read('storage.k8s.io', 'volumeattachments'),
    ]);
    await until('the binding', async () => (await lab.client('bob').call('GET', '/api/v1/nodes')).status === 200);
    const timeAdded = new Date(Date.now() - 3_600_000).toISOString();
    const taints = [{ key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule', timeAdded }];
    await lab.kubectl(`patch node idle -p ${JSON.stringify({ spec: { unschedulable: true, taints } })}`);
    for (const [words, resource] of [
      ['node/busy', 'poddisruptionbudgets.policy'],
      ['node/idle', 'jobs.batch'],
      ['node/idle --drain'],
      ['node/idle --wait'],
      ['node/busy --wait'],
    ]) {
      const { code, gaps } = await why(`${words} -ojson`, 'bob');
      t.same(
        [code, gaps.find((each) => each.resource === resource)?.resource, gaps.length > 0],
        [0, resource, !!resource],
        words,
      );
    }

    for (const [name, user] of [
      ['busy', 'alice'],
      ['idle', 'alice'],
      ['idle', 'bob'],
    ]) {
      const { stdout } = await graceguard(['dump', `node/${name}`, '--kubeconfig', proxy.kubeconfig(user)]);
      const file = `${t.testdir({ 'dump.json': stdout })}/dump.json`;
      const saved = await graceguard(['why', `node/${name}`, '-f', file, ...policy, '-ojson']);
      const { code, diagnoses } = await why(`node/${name} -ojson`, user);
      t.same(
        [saved.code, timeless(JSON.parse(saved.stdout).diagnoses)],
        [code, timeless(diagnoses).replace(/ --kubeconfig [^"]+/g, '')],
        `${user}'s dump of ${name}`,
      );
    }

    const wideReads = async (words) => {
      const from = proxy.requests.length;
      await why(words);
      const wide = /\/v1\/(deployments|statefulsets|daemonsets|jobs|poddisruptionbudgets|clusterroles)$|\/log$/;
      return proxy.requests.slice(from).filter(({ path }) => wide.test(path)).length;
    };
    t.equal(await wideReads('node/busy'), 0, 'a healthy node lists no workloads of the whole cluster');
    t.equal(await wideReads('node/idle --wait'), 0, 'nor does a wait');
    t.ok(await wideReads('node/idle'), 'a stalled drain does');
    t.teardown(proxy.refuse(({ path }) => path.endsWith('/deployments'), 500));
    t.match(await why('node/idle'), { code: 0, stdout: 'Could not list deployments' }, 'a server error');
  });

  await t.test('kubectl taint dates a fence, for a pod that tolerates it', async (t) => {
    const tolerant = await running('web', 'tolerant', { nodeName: 'dead', tolerations: [{ operator: 'Exists' }] });
    await admin.delete(tolerant);
    await lab.kubectl('taint node dead node.kubernetes.io/out-of-service=nodeshutdown:NoExecute');
    t.match((await why('tolerant -n web -ojson')).diagnoses, [{ cause: 'node-fenced', forceDelete: 'safe' }]);
    await lab.kubectl('taint node dead example.com/later=x:NoSchedule');
    t.match((await why('tolerant -n web -ojson')).diagnoses, [{ cause: 'node-fenced', forceDelete: 'unsafe' }]);
  });

  await t.test("a pod's requests do not grow with unrelated objects", async (t) => {
    const count = async () => {
      const from = proxy.requests.length;
      await why('db -n shop');
      return proxy.requests.length - from;
    };
    const before = await count();
    for (let index = 0; index < 12; index++) {
      await disk('shop', `other-${index}`);
      await running('shop', `other-${index}`, { nodeName: 'dead', ...usingClaim(`other-${index}`) });
    }
    t.equal(await count(), before);
    t.ok(before <= 16, `${before} requests`);
  });
});
