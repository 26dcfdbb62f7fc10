import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse } from 'yaml';
import { ATTACHES, attachedTo, csiVolume, playAttacher } from '#test/lab/attacher.js';
import { missing } from '#test/lab/binaries.js';
import { CHART } from '#test/lab/chart.js';
import { Lab } from '#test/lab/control-plane.js';
import { FakeNode, markRunning, playKubelet } from '#test/lab/nodes.js';
import { journal, killedAfterEachWrite, operate, watchWrites } from '#test/lab/operations.js';
import { LabProxy } from '#test/lab/proxy.js';
import { startWebhook } from '#test/lab/webhook.js';
import { claim, usingClaim, workload } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

const FENCE = 'node.kubernetes.io/out-of-service';

t.test('recover, with the webhook enforcing', { skip: missing() }, async (t) => {
  // A test sets a node's condition by hand. Taint eviction, PodGC and the attach and detach controller are real.
  const lab = await Lab.start({ controllers: '*,-node-lifecycle-controller', scheduler: true, audit: true });
  const { admin } = lab;
  const server = await startWebhook(lab, { policy: { mode: 'enforce' } });
  const proxy = await LabProxy.start(lab);
  const stopAttacher = await playAttacher(admin);
  const stopKubelet = playKubelet(lab, ['spare']);
  const nodes = [];
  t.teardown(async () => {
    await Promise.all([
      stopKubelet(),
      stopAttacher(),
      server.stop(),
      proxy.stop(),
      ...nodes.map((node) => node.stop()),
    ]);
    await lab.stop();
  });
  const recover = (args, options) => operate(lab, ['recover', ...args], options);
  const fenceOn = async (name) => (await admin.find('Node', name)).spec.taints?.find(({ key }) => key === FENCE);

  async function addNode(name) {
    const node = await FakeNode.create(lab, name, { ...ATTACHES, labels: { pool: name } });
    await admin.setStatus(node.object, { allocatable: { pods: '10' } });
    await admin.patch(node.object, { spec: { providerID: `lab:///${name}` } });
    nodes.push(node);
    return node;
  }
  const spare = await addNode('spare');
  const cordonSpare = (unschedulable) => admin.patch(spare.object, { spec: { unschedulable } });

  /** A node with a StatefulSet's pod, in a namespace of the same name. The pod can also run on the spare. */
  async function nodeWithDatabase(name, spec = {}) {
    const node = await addNode(name);
    await lab.namespace(name);
    await admin.create(csiVolume(name));
    await admin.create(claim(name, 'data', { spec: { volumeName: name } }));
    const nodeSelectorTerms = [{ matchExpressions: [{ key: 'pool', operator: 'In', values: [name, 'spare'] }] }];
    const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
    await until(
      'the claim to bind',
      async () => (await admin.find('PersistentVolumeClaim', 'data', name)).status.phase === 'Bound',
    );
    await cordonSpare(true);
    await admin.create(
      workload('StatefulSet', { namespace: name, name: 'db', spec: { affinity, ...usingClaim('data'), ...spec } }),
    );
    await until('its volume to attach', async () => (await attachedTo(admin)).includes(name));
    await markRunning(admin, await admin.find('Pod', 'db-0', name));
    // With this, the controller waits six minutes for the kubelet's unmount, unless the node is fenced.
    await admin.setStatus(node.object, { volumesInUse: [`kubernetes.io/csi/disk.lab.example.com^${name}`] });
    await cordonSpare(false);
    return node;
  }

  async function assertMoved(t, name) {
    const { spec, status } = await admin.find('Pod', 'db-0', name);
    t.same([spec.nodeName, status.conditions[0].status], ['spare', 'True'], 'the replacement is Ready elsewhere');
    t.notOk((await attachedTo(admin)).includes(name), 'the volume has left');
  }

  await t.test(
    'takes a StatefulSet with an attached volume to a Ready replacement, and --lift frees the node',
    async (t) => {
      const node = await nodeWithDatabase('first');
      const writes = watchWrites(lab);
      t.match(await recover(['first', '--powered-off', '--yes']), {
        code: 1,
        stdout: /Refused.*still heartbeating.*kubectl drain first/s,
      });
      await node.silence();
      t.match(await recover(['first', '--yes']), {
        code: 1,
        stdout: /Provider ID: lab:\/\/\/first.*Refused.*recover first --powered-off/s,
      });
      const dry = await recover(['node/first', '--powered-off', '--dry-run', '-ojson']);
      t.same(
        [dry.code, dry.json.steps.map(({ code, objects }) => `${code} ${objects.map(({ kind }) => kind)}`)],
        [0, ['fence Node', 'remove-pods Pod', 'detach VolumeAttachment', 'replace StatefulSet']],
      );
      t.same(writes(), []);

      t.match(await recover(['first', '--powered-off', '--yes']), {
        code: 0,
        stdout: /replacements are Ready.*recover first --lift/,
      });
      await assertMoved(t, 'first');
      t.match(await fenceOn('first'), { effect: 'NoExecute', timeAdded: /Z$/ });
      t.same(writes({ events: false }), ['patch nodes first'], 'Kubernetes did the rest');
      t.match(await journal(lab, 'NodeRecovery'), [
        /^graceguard recover, run by alice, added the taint node.kubernetes.io\/out-of-service/,
      ]);

      t.match(await recover(['first', '--lift', '--yes']), {
        code: 1,
        stdout: /The out-of-service taint stays until the node is Ready/,
      });
      await node.revive();
      t.match(await recover(['first', '--lift', '--dry-run']), { code: 0 });
      t.ok(await fenceOn('first'));
      t.match(await killedAfterEachWrite(lab, ['recover', 'first', '--lift', '--yes']), { code: 0, kills: 1 });
      t.notOk(await fenceOn('first'));
      t.notOk((await admin.find('Node', 'first')).metadata.annotations['graceguard.dev/recovery']);
    },
  );

  await t.test(
    'killed after each write, it still removes a pod that tolerates the fence, and waits for its replacement',
    async (t) => {
      const node = await nodeWithDatabase('tolerant', { tolerations: [{ operator: 'Exists', effect: 'NoExecute' }] });
      await node.silence();
      const args = ['recover', 'tolerant', '--powered-off', '--yes'];
      await cordonSpare(true);
      t.match(
        await operate(lab, args),
        { code: 1, stdout: /Stopped in step 4.*tolerant\/db-0 was put on tolerant again/s },
        'a pod that returns is named',
      );
      await node.setTaints([{ key: 'node.kubernetes.io/unreachable', effect: 'NoSchedule' }]);
      const { code, kills, output } = await killedAfterEachWrite(lab, [...args, '--timeout=8s']);
      t.ok(kills >= 2, `${kills} kills`);
      t.match(
        { code, output },
        { code: 1, output: /Timed out in step 4.*pod tolerant\/db-0 cannot be scheduled/s },
        'the Node remembers what is owed',
      );
      await cordonSpare(false);
      t.match(await operate(lab, args), { code: 0 });
      await assertMoved(t, 'tolerant');
    },
  );

  await t.test('stops if the node heartbeats midway', async (t) => {
    const node = await nodeWithDatabase('flaky', { tolerations: [{ operator: 'Exists', effect: 'NoExecute' }] });
    const { metadata } = await admin.find('Pod', 'db-0', 'flaky');
    const args = ['flaky', '--powered-off', '--yes', '-ojson'];
    const options = { kubeconfig: proxy.kubeconfig('alice') };
    for (const [moment, fenced] of [
      [/selfsubjectaccessreviews$/, false],
      [/events$/, true],
    ]) {
      await node.silence();
      const revived = proxy.before(
        ({ path }) => moment.test(path),
        () => node.revive(),
      );
      const { code, json } = await recover(args, options);
      await revived;
      t.match({ code, ...json }, { code: 1, result: 'refused', reasons: [{ code: 'node-alive' }] });
      t.equal(Boolean(await fenceOn('flaky')), fenced);
      const now = (await admin.find('Pod', 'db-0', 'flaky')).metadata;
      t.same([now.uid, now.deletionTimestamp], [metadata.uid, undefined], 'its pod was not touched');
    }

    await admin.delete({ kind: 'Pod', metadata });
    t.match(await recover(['flaky', '--lift', '--yes', '--timeout=1s']), {
      code: 1,
      stdout: /pod flaky\/db-0 is still on the node/,
    });
    t.ok(await fenceOn('flaky'), 'the fence stays while an old pod does');
  });

  await t.test('a fence from before the last heartbeat is made anew, and a held pod stops it', async (t) => {
    const node = await addNode('refenced');
    await node.silence();
    const timeAdded = new Date(Date.now() - 3_600_000).toISOString();
    await node.setTaints([
      { key: 'other', effect: 'NoSchedule' },
      { key: FENCE, effect: 'NoExecute', timeAdded },
    ]);
    const held = await admin.create({
      kind: 'Pod',
      metadata: { namespace: 'default', name: 'held', annotations: { 'graceguard.dev/hold': 'evidence' } },
      spec: {
        nodeName: 'refenced',
        tolerations: [{ operator: 'Exists' }],
        containers: [{ name: 'app', image: 'none' }],
      },
    });
    const args = ['refenced', '--powered-off', '--yes'];
    t.match(await recover(args), {
      code: 1,
      stdout: /Nothing will replace these pods.*default\/held.*graceguard.dev\/hold protects pod default\/held/s,
    });
    await admin.patch(held, { metadata: { annotations: null } });
    t.match(await recover(args), { code: 0 });
    t.ok(Date.parse((await fenceOn('refenced')).timeAdded) > Date.parse(timeAdded) + 3_000_000);
    t.equal((await admin.find('Node', 'refenced')).spec.taints[0].key, 'other');
  });

  await t.test('a machine whose agent still reports is on, though its kubelet is silent', async (t) => {
    await (await addNode('reporting')).silence();
    const crd = await admin.create(parse(readFileSync(join(CHART, 'files/node-report.yaml'), 'utf8')));
    const report = { apiVersion: 'graceguard.dev/v1alpha1', kind: 'NodeReport', metadata: { name: 'reporting' } };
    const collected = (secondsAgo) => ({
      status: { collectedAt: new Date(Date.now() - secondsAgo * 1000).toISOString() },
    });
    await until('reports to be served', () => admin.create({ ...report, ...collected(5) }));
    const args = ['reporting', '--powered-off', '--yes'];
    t.match(await recover(args), { code: 1, stdout: /The agent on reporting reported after the kubelet stopped/ });
    t.notOk(await fenceOn('reporting'));
    await admin.patch(report, collected(150));
    t.match(await recover(args), { code: 0 });
    await admin.delete(crd);
  });

  await t.test('a missing right and bad input are found before the first write', async (t) => {
    await (await nodeWithDatabase('guarded', { tolerations: [{ operator: 'Exists', effect: 'NoExecute' }] })).silence();
    await lab.grant('bob', [
      { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] },
      { apiGroups: [''], resources: ['nodes', 'events'], verbs: ['patch', 'create'] },
    ]);
    const result = await recover(['guarded', '--powered-off', '--yes'], { kubeconfig: lab.kubeconfig('bob') });
    t.match(result, { code: 2, stderr: /RBAC does not let you delete pods\/db-0 in guarded/ });
    t.notOk(await fenceOn('guarded'));
    t.match(await recover(['nowhere', '--powered-off', '--yes']), { code: 2, stderr: /node\/nowhere was not found/ });
    t.match(await recover(['pod/db-0', '--powered-off']), { code: 2, stderr: /recover takes a node/ });
    t.match(await recover(['guarded', '--powered-off', '--lift']), { code: 2, stderr: /cannot be used with/ });
  });
});
