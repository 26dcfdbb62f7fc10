// The StatefulSet incident, on a CSI volume with an attachment: `recover` brings the service back, and `teardown` removes it.
import assert from 'node:assert/strict';
import { ATTACHES, attachedTo, csiVolume } from '#test/lab/attacher.js';
import { NODE } from '#test/lab/machine.js';
import { FakeNode, playKubelet } from '#test/lab/nodes.js';
import { claim, workload } from '#test/support/objects.js';
import { installDriver, startPlugin } from '../csi.js';
import { SCRIPTS, spec } from '../pods.js';
import { assertStoppedBy } from '../removals.js';
import { DEFAULT_TIMERS } from '../rig.js';

const SPARE = 'node2';
const PATIENTLY = ['--yes', '--timeout=8m'];

async function createApplication(drill) {
  const { admin, namespace } = drill;
  const metadata = { namespace, name: 'db' };
  await admin.create(csiVolume('db'));
  await admin.create(claim(namespace, 'data', { spec: { volumeName: 'db' } }));
  await admin.create({ kind: 'Secret', metadata, stringData: { password: 'lab' } });
  await admin.create({ kind: 'Service', metadata, spec: { clusterIP: 'None', selector: { app: 'db' } } });
  const podSpec = spec(SCRIPTS.writes, {
    volume: { persistentVolumeClaim: { claimName: 'data' } },
    container: { envFrom: [{ secretRef: { name: 'db' } }] },
  });
  const template = { metadata: DEFAULT_TIMERS };
  const [db] = await drill.launch(workload('StatefulSet', { ...metadata, spec: podSpec }, { spec: { template } }));
  return db;
}

/** A second node, with no machine behind it. */
async function addSpareNode(drill) {
  const { lab, admin } = drill;
  const node = await FakeNode.create(lab, SPARE, ATTACHES);
  await admin.setStatus(node.object, { allocatable: { pods: '10' } });
  const stopKubelet = playKubelet(lab, [SPARE]);
  drill.undoable(async () => {
    await Promise.all([stopKubelet(), node.stop()]);
    await admin.delete(node.object);
  });
}

async function exits(drill, wanted, args) {
  const { code, output } = await drill.graceguard(args);
  assert.equal(code, wanted, output);
  return output;
}

export const recovery = {
  name: 'recovery',
  async play(drill) {
    const { namespace, machine, admin, lab } = drill;
    const recover = ['recover', NODE, '--powered-off', ...PATIENTLY];
    const teardown = ['teardown', `namespace/${namespace}`, ...PATIENTLY];
    const written = async () => Number(await machine.exec('sync; wc -l < /srv/csi/db/log'));
    const firstDelete = (resource) =>
      lab
        .auditLog()
        .filter(({ verb, objectRef }) => verb === 'delete' && objectRef?.namespace === namespace)
        .filter(({ requestURI }) => !requestURI.includes('dryRun=All'))
        .filter(({ objectRef }) => objectRef.resource === resource)
        .map(({ requestReceivedTimestamp }) => Date.parse(requestReceivedTimestamp))[0];
    const attachedOnlyTo = (...nodes) =>
      drill.until(`the volume to be attached to [${nodes}]`, async () => `${await attachedTo(admin)}` === `${nodes}`);

    await installDriver(drill);
    drill.undoable(() => drill.untaint());
    const first = await createApplication(drill);
    await attachedOnlyTo(NODE);
    await addSpareNode(drill);

    await drill.step('recover refuses the node while it heartbeats', async () => {
      await exits(drill, 1, recover);
      assert.equal((await admin.find('Node', NODE)).spec.taints, undefined);
    });

    const before = await drill.until('a write to the volume', written);
    await machine.powerOff();
    await drill.nodeIsSilent();

    await drill.step('with the node dead, teardown deletes nothing, and points to recover', async () => {
      assert.match(await exits(drill, 1, teardown), /graceguard recover node1/);
      assert.equal((await admin.find('StatefulSet', 'db', namespace)).spec.replicas, 1);
      assert.deepEqual(['secrets', 'services', 'persistentvolumeclaims'].filter(firstDelete), []);
    });

    await drill.step('recover moves the pod and its volume to another node', async () => {
      await exits(drill, 0, recover);
      const { metadata, spec, status } = await admin.find('Pod', 'db-0', namespace);
      assert.deepEqual([spec.nodeName, status.phase], [SPARE, 'Running']);
      assert(!(await attachedTo(admin)).includes(NODE));
      await attachedOnlyTo(SPARE);
      return assertStoppedBy(machine.samples, first.metadata.uid, Date.parse(metadata.creationTimestamp));
    });

    await drill.step('--lift refuses while the node is down, and frees it once it is back', async () => {
      await exits(drill, 1, ['recover', NODE, '--lift', '--yes', '--timeout=20s']);
      await machine.powerOn();
      await startPlugin(drill);
      await exits(drill, 0, ['recover', NODE, '--lift', ...PATIENTLY]);
      await drill.until('no taint to be left', async () => !(await admin.find('Node', NODE)).spec.taints);
    });

    await drill.kubectl(`cordon ${SPARE}`);
    await drill.kubectl('delete pod db-0');
    const last = await drill.running('db');

    await drill.step('the pod runs on the lifted node again, and adds to its old data', async () => {
      await attachedOnlyTo(NODE);
      await drill.until('another write', async () => (await written()) > before + 1);
    });

    await drill.step('teardown removes the application, and its Secret outlives its processes', async () => {
      await exits(drill, 0, teardown);
      assert.equal(await admin.find('Namespace', namespace), undefined);
      await attachedOnlyTo();
      await machine.exec('! grep kubernetes.io~csi /proc/mounts');
      return assertStoppedBy(machine.samples, last.metadata.uid, firstDelete('secrets') ?? firstDelete('namespaces'));
    });
  },
};
