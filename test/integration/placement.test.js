// Follows the first step of `why` against the real scheduler, disruption controller and autoscaler.
import { dirname } from 'node:path';
import t from 'tap';
import { findProgram, missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode, markExited, markRunning, playKubelet } from '#test/lab/nodes.js';
import { graceguard, writePolicy } from '#test/support/cli.js';
import { claim, pod, usingClaim, workload } from '#test/support/objects.js';
import { run, scratch } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

const CONTROLLERS = '*,-node-lifecycle-controller,-taint-eviction-controller,-pod-garbage-collector-controller';

t.test('placement', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: CONTROLLERS, scheduler: true });
  const { admin } = lab;
  const nodes = [];
  const stopKubelet = playKubelet(lab, ['old', 'spare', 'edge']);
  t.teardown(() => Promise.all([stopKubelet(), ...nodes.map((node) => node.stop())]).then(() => lab.stop()));
  const policy = writePolicy({ watchdog: { stuckAfter: '0s' } });
  const PATH = `${dirname(findProgram('kubectl'))}:${process.env.PATH}`;
  const env = { KUBECONFIG: lab.kubeconfig(), HOME: scratch(), PATH };

  /** A node with room for one CPU, and a namespace, both of this name. */
  async function addNode(name) {
    const node = await FakeNode.create(lab, name, { labels: { pool: name } });
    await admin.setStatus(node.object, { allocatable: { cpu: '1', memory: '1Gi', pods: '20' } });
    await lab.namespace(name);
    nodes.push(node);
    return node;
  }
  async function why(words, input) {
    const args = ['why', ...words.split(' '), '--policy', policy, '-o', 'json', ...(input ? ['-f', '-'] : [])];
    const [first] = JSON.parse((await graceguard(args, { env, input })).stdout).diagnoses;
    return { ...first, step: first.nextSteps[0] };
  }
  async function paste(t, { command }) {
    const { code, output } = await run('sh', ['-c', command], { env });
    t.equal(code, 0, command, { output });
  }
  const isUnschedulable = ({ status }) => status.conditions?.some(({ reason }) => reason === 'Unschedulable');
  const podWhere = (namespace, test) => until('a pod', async () => (await admin.list('Pod', namespace)).find(test));
  const cordon = (node) => admin.patch(node.object, { spec: { unschedulable: true } });

  await t.test("a PDB is freed through its workload's autoscaler", async (t) => {
    const old = await addNode('old');
    await admin.create(workload('Deployment', { namespace: 'old', name: 'web' }));
    await podWhere('old', ({ status }) => status.phase === 'Running');
    await addNode('spare');
    const metadata = { namespace: 'old', name: 'web' };
    const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
    await admin.create({
      apiVersion: 'autoscaling/v2',
      kind: 'HorizontalPodAutoscaler',
      metadata,
      spec: { scaleTargetRef, maxReplicas: 2 },
    });
    await admin.create({
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata,
      spec: { minAvailable: '60%', selector: { matchLabels: { app: 'web' } } },
    });
    const status = async () => (await admin.find('PodDisruptionBudget', 'web', 'old')).status;
    await until('the PDB', async () => (await status()).currentHealthy === 1);
    await cordon(old);
    await paste(t, (await why('node/old')).step);
    await until('a spare pod', async () => (await status()).disruptionsAllowed === 1);
    t.equal((await status()).expectedPods, 3);
    t.equal((await why('node/old')).cause, 'not-terminating');
  });

  await t.test('a replacement that only a cordoned node fits', async (t) => {
    await admin.create(
      workload('Deployment', { namespace: 'old', name: 'pinned', spec: { nodeSelector: { pool: 'old' } } }),
    );
    const target = `pod/${(await podWhere('old', isUnschedulable)).metadata.name} -n old`;
    const [live, dump] = await Promise.all([why(target), graceguard(['dump', ...target.split(' ')], { env })]);
    t.same((await why(target, dump.stdout)).nextSteps, live.nextSteps, 'a dump gives the same steps');
    await paste(t, live.step);
    await podWhere('old', ({ metadata, spec }) => metadata.labels.app === 'pinned' && spec.nodeName === 'old');
  });

  await t.test('a surge that needs the host port of the old pod', async (t) => {
    await addNode('edge');
    const containers = (image) => [{ name: 'app', image, ports: [{ containerPort: 443, hostPort: 443 }] }];
    const spec = { nodeSelector: { pool: 'edge' }, containers: containers('proxy:1') };
    const updateStrategy = { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } };
    const set = await admin.create(
      workload('DaemonSet', { namespace: 'edge', name: 'proxy', spec }, { spec: { updateStrategy } }),
    );
    await podWhere('edge', ({ status }) => status.phase === 'Running');
    await admin.patch(set, { spec: { template: { spec: { containers: containers('proxy:2') } } } });
    await paste(t, (await why(`pod/${(await podWhere('edge', isUnschedulable)).metadata.name} -n edge`)).step);
    await podWhere('edge', ({ spec, status }) => spec.containers[0].image === 'proxy:2' && status.phase === 'Running');
  });

  await t.test('a pod whose PV is still reserved for an earlier PVC', async (t) => {
    await addNode('kept');
    await admin.create({
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: 'kept' },
      spec: {
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '1Gi' },
        nfs: { server: 'files.invalid', path: '/' },
        claimRef: { namespace: 'kept', name: 'data', uid: 'earlier' },
      },
    });
    await admin.create(claim('kept', 'data', { spec: { volumeName: 'kept' } }));
    await admin.create(pod('kept', 'user', { spec: usingClaim('data') }));
    await podWhere('kept', isUnschedulable);
    await paste(t, (await why('pod/user -n kept')).step);
    await until(
      'the PVC',
      async () => (await admin.find('PersistentVolumeClaim', 'data', 'kept')).status.phase === 'Bound',
    );
  });

  await t.test("a driver's pod that has no room on the node", async (t) => {
    await addNode('full');
    await admin.create({
      apiVersion: 'storage.k8s.io/v1',
      kind: 'CSINode',
      metadata: { name: 'full' },
      spec: { drivers: [] },
    });
    const containers = [{ name: 'app', image: 'busybox:lab', resources: { requests: { cpu: '800m' } } }];
    const volumes = [{ name: 'keys', csi: { driver: 'keys.example.com' } }];
    await markRunning(admin, await admin.create(pod('full', 'hog', { spec: { nodeName: 'full', containers } })));
    const user = await admin.create(pod('full', 'user', { spec: { nodeName: 'full', volumes } }));
    const socket = [{ name: 'socket', hostPath: { path: '/var/lib/kubelet/plugins/keys.example.com' } }];
    const spec = { nodeSelector: { pool: 'full' }, containers, volumes: socket };
    await admin.create(workload('DaemonSet', { namespace: 'full', name: 'agent', spec }));
    const driver = await podWhere('full', isUnschedulable);
    await admin.delete(user);
    await markExited(admin, user);
    t.match(await why('pod/user -n full'), {
      cause: 'plugin-missing',
      step: { text: `Make room on full for ${driver.metadata.name}` },
    });
  });
});
