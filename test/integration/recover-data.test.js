import t from 'tap';
import { csiVolume } from '#test/lab/attacher.js';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { eachFault } from '#test/lab/faults.js';
import { FakeNode, markExited, markRunning } from '#test/lab/nodes.js';
import { operate, watchWrites } from '#test/lab/operations.js';
import { LabProxy } from '#test/lab/proxy.js';
import { claim, ownedBy, pod, usingClaim } from '#test/support/objects.js';

const FENCE = 'node.kubernetes.io/out-of-service';
const codesOf = ({ json }) => json.reasons.map(({ code }) => code);

t.test('recover, and the disks that go with pods', { skip: missing() }, async (t) => {
  // Nothing evicts or collects here, so an object changes only if recover changes it.
  const lab = await Lab.start({ controllers: false, audit: true });
  const { admin } = lab;
  const proxy = await LabProxy.start(lab);
  t.teardown(() => Promise.all([proxy.stop(), lab.stop()]));
  const argsFor = (name, ...more) => ['recover', name, '--powered-off', '--yes', '-ojson', ...more];
  const recover = (...words) => operate(lab, argsFor(...words));
  const isFenced = async (name) =>
    Boolean((await admin.find('Node', name)).spec.taints?.some(({ key }) => key === FENCE));
  const deleteClaim = (namespace) => admin.delete(claim(namespace, 'data'));

  async function addPod(namespace, nodeName, more = {}) {
    await lab.namespace(namespace);
    await admin.create(csiVolume(namespace, { persistentVolumeReclaimPolicy: 'Delete' }));
    await admin.create(claim(namespace, 'data', { spec: { volumeName: namespace } }));
    const spec = { nodeName, tolerations: [{ operator: 'Exists' }], ...usingClaim('data'), ...more.spec };
    return markRunning(admin, await admin.create(pod(namespace, 'app', { metadata: more.metadata ?? {}, spec })));
  }

  /** A dead node with one pod that tolerates the fence. Its namespace and PV have the node's name. */
  async function deadNode(name, more) {
    await (await FakeNode.create(lab, name)).silence();
    return addPod(name, name, more);
  }

  await t.test('the last user of a Terminating PVC is removed only once that PVC is named', async (t) => {
    await deadNode('last');
    await deleteClaim('last');
    const writes = watchWrites(lab);
    const refused = await recover('last');
    t.same([refused.code, codesOf(refused)], [1, ['claims-not-named']]);
    t.match(refused.json.reasons[0], { text: '--destroy last/pvc/data', command: /^kubectl patch pv last .*Retain/ });
    t.match(refused.json.impact.disks, [{ persistentVolume: 'last', claim: { namespace: 'last', name: 'data' } }]);
    t.same(codesOf(await recover('last', '--destroy', 'other/pvc/data')), ['claims-not-named']);
    t.match(await recover('last', '--destroy', 'pvc/data', '--dry-run'), { code: 0 });

    await addPod('second', 'last');
    await deleteClaim('second');
    t.match(await recover('last', '--destroy', 'pvc/data'), { code: 2, stderr: /ambiguous.*last, second/ });
    t.same(writes(), []);
    await admin.patch(csiVolume('second'), { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
    t.match(await recover('last', '--destroy', 'last/pvc/data'), { code: 0, json: { result: 'done' } });
    t.notOk(await admin.find('Pod', 'app', 'last'));
  });

  await t.test('pods that Kubernetes removes count too', async (t) => {
    const metadata = ownedBy('DaemonSet', 'agent');
    await deadNode('daemon', { metadata, spec: { tolerations: [] } });
    await markExited(admin, await addPod('finished', 'daemon', { spec: { tolerations: [] } }));
    await addPod('tolerant', 'daemon', { metadata });
    await addPod('moving', 'daemon');
    for (const namespace of ['daemon', 'finished', 'tolerant']) await deleteClaim(namespace);
    const doomed = async () => {
      const result = await recover('daemon');
      t.same(codesOf(result), ['claims-not-named']);
      return result.json.impact.disks.map(({ persistentVolume }) => persistentVolume).sort();
    };
    t.same(await doomed(), ['daemon', 'finished'], 'the taint evicts what does not tolerate it');
    await admin.delete(await admin.find('Node', 'daemon'));
    t.same(await doomed(), ['daemon', 'finished', 'tolerant'], 'with no Node, every pod goes');
  });

  await t.test('a PVC that is deleted after the plan was shown stops it, before or after the fence', async (t) => {
    for (const [name, moment, fenced] of [
      ['early', /selfsubjectaccessreviews$/, false],
      ['late', /events$/, true],
    ]) {
      await deadNode(name);
      const deleted = proxy.before(
        ({ path }) => moment.test(path),
        () => deleteClaim(name),
      );
      const result = await operate(lab, argsFor(name), { kubeconfig: proxy.kubeconfig('alice') });
      await deleted;
      t.same([result.code, codesOf(result), await isFenced(name)], [1, ['plan-changed'], fenced]);
      t.notOk((await admin.find('Pod', 'app', name)).metadata.deletionTimestamp);
    }
  });

  await t.test('it refuses if it cannot read the PVCs', async (t) => {
    await deadNode('blind');
    t.teardown(proxy.refuse(({ path }) => path.includes('/persistentvolumeclaims'), 403));
    const result = await operate(lab, argsFor('blind'), { kubeconfig: proxy.kubeconfig('alice') });
    t.same([result.code, codesOf(result), await isFenced('blind')], [1, ['cannot-see'], false]);
  });

  await t.test('with any request failing, an unnamed disk is never put at risk', async (t) => {
    await deadNode('doomed');
    await deleteClaim('doomed');
    const writes = watchWrites(lab);
    for await (const { label, result } of eachFault(lab, argsFor('doomed'), { sample: 5 })) {
      if (result.json)
        t.ok(result.code === 1 && codesOf(result).some((code) => /claims-not|cannot-see/.test(code)), label);
      else t.match(result, { code: 2, stderr: /forbidden|Internal error|Timeout|answer/ }, label);
    }
    const only = ({ path }) => path === '/apis/graceguard.dev/v1alpha1';
    for await (const { result } of eachFault(lab, argsFor('doomed'), { only }))
      t.match(result, { code: 2, stderr: /NodeReport.*(forbidden|Internal error|Timeout)/ }, 'discovery is named');
    t.same(writes(), []);
  });

  await t.test('with any request failing, it ends as it would have or names the failure', async (t) => {
    const arrange = async (name) => {
      await deadNode(name);
      return { args: argsFor(name, '--timeout=10s') };
    };
    for await (const { label, result, scene } of eachFault(lab, arrange, { sample: 4, repeats: 2 })) {
      const [fenced, left] = [await isFenced(scene.id), await admin.find('Pod', 'app', scene.id)];
      if (result.code === 0) t.ok(fenced && !left, label);
      else t.match(result.output, /forbidden|Internal error|Timeout|answer/, label);
      t.ok(fenced || !left.metadata.deletionTimestamp, `${label}: no pod is removed without the fence`);
    }
  });
});
