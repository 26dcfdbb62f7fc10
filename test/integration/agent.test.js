import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { inspectorPod } from '#src/commands/why/inspect-node.js';
import { nodeReport, REPORTS_PATH } from '#src/kube/nodes/node-report.js';
import { agentToken, startAgent } from '#test/lab/agent.js';
import { CONTROL_PLANE, missing } from '#test/lab/binaries.js';
import { actAs, CHART, helm, render } from '#test/lab/chart.js';
import { LabClient } from '#test/lab/client.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode, markRunning } from '#test/lab/nodes.js';
import { eagerPolicy, exists, gone, startReceiver, startWatchdog } from '#test/lab/watchdog.js';
import { graceguard, writePolicy } from '#test/support/cli.js';
import { BOOT_ID, FakeMachine, idOf } from '#test/support/fake-machine.js';
import { containerStatus, ownedBy, pod } from '#test/support/objects.js';
import { scratch } from '#test/support/process.js';
import { until } from '#test/support/wait.js';

const OWN = 'guard';
const AGENT = `system:serviceaccount:${OWN}:graceguard-agent`;
const POLICY = eagerPolicy({ resolve: { causes: ['runtime-stale'] } });

t.test('the node agent on a real API server', { skip: missing([...CONTROL_PLANE, 'helm']) }, async (t) => {
  const lab = await Lab.start({ controllers: false, audit: true });
  const { admin } = lab;
  const nodes = await Promise.all(['worker', 'other'].map((name) => FakeNode.create(lab, name)));
  t.teardown(() => Promise.all(nodes.map((node) => node.stop())).then(() => lab.stop()));
  await admin.setStatus(nodes[0].object, { nodeInfo: { bootID: BOOT_ID } });
  await lab.namespace(OWN);

  const kubeconfig = lab.kubeconfig('alice');
  const policyFile = writePolicy(POLICY);
  const cli = (...args) => graceguard([...args, '--kubeconfig', kubeconfig]);
  const why = async (...args) =>
    JSON.parse((await cli('why', ...args, '--policy', policyFile, '-o', 'json')).stdout).diagnoses;
  const onLab = ['-n', OWN, '--kubeconfig', kubeconfig];
  const upgrade = (agent) =>
    helm(['upgrade', '--install', 'graceguard', CHART, ...onLab], { agent, watchdog: { removal: true } });
  const report = async () => (await admin.call('GET', `${REPORTS_PATH}/worker`)).body;
  const writes = () =>
    lab.auditLog().filter(({ user, verb }) => user.username === AGENT && !/get|list|watch/.test(verb));
  const doctor = async () =>
    JSON.parse((await cli('doctor', '-o', 'json')).stdout).checks.find(({ check }) => check === 'agents');
  const machine = new FakeMachine();

  /** A StatefulSet's pod that the API shows as running, with these processes on the machine. */
  async function running(name, processes, node = 'worker') {
    const created = await admin.create(
      pod('default', name, { metadata: ownedBy('StatefulSet', 'db'), spec: { nodeName: node } }),
    );
    const { uid } = created.metadata;
    const status = containerStatus('app', { running: { startedAt: '2020-01-01T00:00:00Z' } });
    await markRunning(admin, created);
    await admin.setStatus(created, {
      containerStatuses: [{ ...status, containerID: `containerd://${idOf(uid, 'app')}` }],
    });
    return { ...created, pids: node === 'worker' && machine.pod(uid, { app: processes }).app };
  }
  const sawDeletion = ({ metadata }) =>
    admin.setStatus({ kind: 'Pod', metadata }, { observedGeneration: metadata.generation });
  const remove = (one) => admin.delete(one, { gracePeriodSeconds: 1 });

  await t.test('an upgrade brings the CRD', async (t) => {
    t.has(await upgrade({}), { code: 0 });
    t.equal(await doctor(), undefined);
    t.equal((await admin.call('GET', REPORTS_PATH)).status, 404);
    t.has(await upgrade({ enabled: true }), { code: 0 });
    const dryRun = () => admin.call('POST', `${REPORTS_PATH}?dryRun=All`, nodeReport('worker', {}));
    await until('the policy to be in force', async () => (await dryRun()).status === 403);
    t.match(await doctor(), { status: 'fail', message: /No agent is running/ });
    const daemonSet = await admin.find('DaemonSet', 'graceguard-agent', OWN);
    await admin.setStatus(daemonSet, { desiredNumberScheduled: 2, numberReady: 2 });
    t.has(await doctor(), { status: 'ok' });
  });

  const token = await agentToken(lab, OWN, 'worker');
  const as = (bearer) => new LabClient(lab.url, lab.ca, bearer);

  await t.test("only a node's own agent writes its report, and only a current one proves", async (t) => {
    const dead = await remove(await running('dead', []));
    await sawDeletion(dead);
    const inspected = await graceguard(['inspect', '--root', machine.root, '--node=worker', '-o', 'json']);
    const began = Date.parse(dead.metadata.deletionTimestamp);
    await until('the deletion to be two seconds old', () => Date.now() > began + 1000);
    const proving = (more) =>
      nodeReport('worker', { ...JSON.parse(inspected.stdout).status, collectedAt: new Date().toISOString(), ...more });
    const strangers = {
      "another node's agent": as(await agentToken(lab, OWN, 'other')),
      'its account, with a token for no node': (await actAs(lab, OWN, 'graceguard-agent')).client,
      'a person': lab.client('alice'),
      'system:masters': admin,
    };
    for (const [who, client] of Object.entries(strangers))
      t.match(await client.call('POST', REPORTS_PATH, proving()), { status: 403, body: { message: /may write/ } }, who);
    t.has(await why('dead'), [{ forceDelete: 'unsafe' }]);

    const own = as(token);
    await own.must('POST', REPORTS_PATH, proving({ bootID: 'an-earlier-boot' }));
    t.has(await why('dead'), [{ forceDelete: 'unsafe' }], 'from an earlier boot');
    await own.must(
      'PATCH',
      `${REPORTS_PATH}/worker`,
      proving({ collectedAt: new Date(Date.now() - 3_600_000).toISOString() }),
    );
    t.has(await why('dead'), [{ forceDelete: 'unsafe' }], 'from long ago');
    t.match(await doctor(), { status: 'warn', message: /stopped reporting on worker/ });
    for (const [who, client] of Object.entries(strangers))
      t.has(
        await client.call('PATCH', `${REPORTS_PATH}/worker`, proving()),
        { status: 403 },
        `nor can ${who} renew it`,
      );
    t.has(await own.call('DELETE', `${REPORTS_PATH}/worker`), { status: 403 });
    await own.must('PATCH', `${REPORTS_PATH}/worker`, proving());
    t.has(await why('dead'), [{ forceDelete: 'safe', cause: 'runtime-stale' }], 'the same report, current');

    const file = join(scratch(), 'dump.json');
    writeFileSync(file, (await cli('dump', 'dead')).stdout);
    const fromDump = await graceguard(['why', 'dead', '-f', file, '--policy', policyFile, '-o', 'json']);
    t.has(JSON.parse(fromDump.stdout).diagnoses, [{ forceDelete: 'safe', cause: 'runtime-stale' }], 'and in a dump');
    await admin.delete(dead, { gracePeriodSeconds: 0 });
    await admin.must('DELETE', `${REPORTS_PATH}/worker`);
  });

  const healthy = await running('healthy', [{}]);
  const before = writes().length;
  const agent = startAgent(lab, {
    token,
    node: 'worker',
    root: machine.root,
    args: ['--interval=1s', '--timeout=24s'],
  });
  t.teardown(() => agent.stop());
  const reported = (name) =>
    until(`${name} in the report`, async () => (await report()).status.pods.find((one) => one.name === name));

  await t.test('with the agent, the watchdog removes a dead pod and spares the others', async (t) => {
    await until('its first look', () => agent.logs.some(({ msg }) => msg === 'looked at the node'));
    const [dead, alive, unseen] = [await running('db-0', []), await running('db-1', [{}]), await running('db-2', [])];
    t.equal(writes().length, before, 'nothing is written for healthy pods');
    for (const one of [dead, alive]) await sawDeletion(await remove(one));
    await remove(unseen);
    await reported('db-2');
    t.match(await report(), { metadata: { ownerReferences: [{ kind: 'Node', uid: nodes[0].object.metadata.uid }] } });
    const receiver = await startReceiver();
    t.teardown(() => receiver.stop());
    const dog = await startWatchdog(lab, {
      receiver,
      policy: POLICY,
      kubeconfig: (await actAs(lab, OWN, 'graceguard')).kubeconfig,
    });
    t.teardown(() => dog.stop());
    await gone(lab, dead);
    t.has(await dog.said('removed'), { name: 'db-0', cause: 'runtime-stale', proof: 'node-report' });
    for (const one of [alive, unseen]) {
      await dog.said('not removed', { uid: one.metadata.uid, reason: 'unsafe' });
      t.ok(await exists(lab, one));
    }
    await admin.delete(unseen, { gracePeriodSeconds: 0 });

    await admin.delete(alive, { gracePeriodSeconds: 0 });
    await until('a ghost', async () => (await reported('db-1')).ghost);
    t.same(
      (await report()).status.pods.map(({ name }) => name),
      ['db-1'],
      'a pause process alone is no ghost',
    );
    await dog.said('ghost', { name: 'db-1', twin: false });
    t.equal(await dog.metric('graceguard_ghost_pods', { namespace: 'default', node: 'worker' }), 1);
    t.same(receiver.about('ghost/worker'), [], 'one copy pages nobody');
    await running('db-1', [], 'other');
    const page = await until('a notification', () => receiver.about('ghost/worker')[0]);
    t.match(page, { title: /Two copies/, summary: /new pod is on other/, objects: [{ uid: alive.metadata.uid }] });
    t.match(await why('--all-kinds'), [
      { cause: 'ghost', name: 'db-1', nextSteps: [{ command: `kill -9 ${alive.pids[0]}` }] },
    ]);
    machine.pod(alive.metadata.uid, { app: [] });
    await until('it to clear', () => receiver.about('ghost/worker')[1]?.status === 'cleared');
    await until('the report to be emptied', async () => (await report()).status.pods.length === 0);
  });

  await t.test('a read that hangs does not stop it', async (t) => {
    const status = `proc/${healthy.pids[0]}/status`;
    machine.remove(status);
    execFileSync('mkfifo', [join(machine.root, status)]);
    await remove(healthy);
    await reported('healthy');
    t.match(JSON.stringify(await why('healthy')), `a read of /${status} hung`);
    t.equal(await agent.stop(), 0);
  });

  await t.test('why --inspect-node runs a pod, uses its report and removes it', async (t) => {
    const zombie = await running('zombie', [{ state: 'Z', threads: 2 }]);
    await remove(zombie);
    const inspectors = () => admin.list('Pod', 'kube-system');
    const asking = cli('why', 'zombie', '--inspect-node', '--policy', policyFile);
    const inspector = await until('its pod', async () => (await inspectors())[0]);
    const file = join(scratch(), 'message');
    await graceguard([...inspector.spec.containers[0].args, `--root=${machine.root}`, `--termination-log=${file}`]);
    const terminated = { exitCode: 0, message: readFileSync(file, 'utf8') };
    await admin.setStatus(inspector, { containerStatuses: [containerStatus('inspect', { terminated })] });
    t.match(await asking, {
      stderr: /root on the node, with the image graceguard:/,
      stdout: `main thread of process ${zombie.pids[0]}`,
    });
    t.same(await inspectors(), []);
    t.match(await cli('why', 'zombie', '--inspect-node', '--inspect-timeout=1s', '--policy', policyFile), {
      code: 1,
      stderr: /Could not inspect worker: its pod had not finished/,
    });
    t.same(await inspectors(), [], 'even if it never started');
  });

  await t.test("the inspector's pod has the privileges of the agent with ptrace, and no more", async (t) => {
    const { spec } = (await render({ agent: { enabled: true, ptrace: true } })).find('DaemonSet', 'graceguard-agent')
      .spec.template;
    const own = inspectorPod('worker', [], 'image', 1000).spec;
    const privileges = ({ securityContext, volumes, containers: [first] }) => [
      securityContext,
      volumes,
      first.securityContext,
      first.volumeMounts,
    ];
    t.same(privileges(own), privileges(spec));
  });

  await t.test('an uninstall leaves nothing', async (t) => {
    t.has(await helm(['uninstall', 'graceguard', ...onLab]), { code: 0 });
    const kinds =
      'crd,validatingadmissionpolicies,validatingadmissionpolicybindings,clusterroles,clusterrolebindings,ds,sa';
    await until('the CRD to go', async () => (await admin.call('GET', REPORTS_PATH)).status === 404);
    await until(
      'all else to go',
      async () => !/graceguard/.test((await lab.kubectl(`get ${kinds} -A -o name`)).stdout),
    );
  });
});
