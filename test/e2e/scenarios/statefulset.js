// A node is cut off while its StatefulSets run on. They stick on scale-down and delete, and hold claims and the namespace.
import assert from 'node:assert/strict';
import { NODE } from '#test/lab/machine.js';
import { claim, pod, workload } from '#test/support/objects.js';
import { SCRIPTS, spec } from '../pods.js';

const FENCE = `taint node ${NODE} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute`;
const TO_API_SERVER = 'OUTPUT -d 10.0.2.100 -j DROP';

/** Creates a ReadWriteOnce volume and its claim, and gives a StatefulSet that writes to it. */
async function statefulSetOn({ admin, namespace }, name) {
  const claimName = `data-${name}`;
  await admin.create({
    kind: 'PersistentVolume',
    metadata: { name: claimName },
    spec: {
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '1Gi' },
      hostPath: { path: `/srv/${name}`, type: 'DirectoryOrCreate' },
    },
  });
  await admin.create(claim(namespace, claimName, { spec: { volumeName: claimName } }));
  const volume = { persistentVolumeClaim: { claimName } };
  return workload('StatefulSet', { namespace, name, spec: spec(SCRIPTS.writes, { volume }) });
}

export const statefulSet = {
  name: 'statefulset',
  async play(drill) {
    const { namespace, machine, admin } = drill;
    const pods = await drill.launch(
      await statefulSetOn(drill, 'db'),
      await statefulSetOn(drill, 'queue'),
      pod(namespace, 'plain', { spec: spec(SCRIPTS.stopsAtOnce) }),
    );
    const [db] = pods;
    drill.undoable(() => drill.untaint());

    await drill.step('deleting a StatefulSet that has replicas is denied by statefulset-scale-first', () =>
      drill.denied('statefulset-scale-first', 'delete statefulset db'),
    );

    await drill.step('fencing the node while it heartbeats is denied by live-node-removal', () =>
      drill.denied('live-node-removal', FENCE),
    );

    await drill.fault(`iptables -I ${TO_API_SERVER}`, `iptables -D ${TO_API_SERVER}`);
    await drill.nodeIsSilent();

    await drill.step('with the node cut off, scaling to 0 is warned by delete-will-hang', () =>
      drill.warned(['delete-will-hang'], 'scale statefulset db --replicas=0'),
    );

    await drill.step('why says node-unreachable, and that a force delete is unsafe', async () => {
      await drill.said('stuck', db);
      await drill.why(db, { stuck: true, cause: 'node-unreachable', forceDelete: 'unsafe', exclusive: true });
    });

    await drill.step('the watchdog notifies, with the fencing steps', async () => {
      const { nextSteps } = await drill.paged(db);
      assert.equal(nextSteps.find(({ text }) => /power \S+ off/.test(text))?.command, `kubectl ${FENCE}`);
    });

    await drill.step("a person's force delete is denied by unsafe-force-delete", () =>
      drill.denied('unsafe-force-delete', 'delete pod db-0 --force --grace-period=0'),
    );

    await drill.step('deleting the claim is warned by volume-in-use', () =>
      drill.warned(['volume-in-use'], 'delete pvc data-db --wait=false'),
    );

    await drill.step('deleting the namespace is warned by namespace-has-stateful-pods and delete-will-hang', () =>
      drill.warned(['namespace-has-stateful-pods', 'delete-will-hang'], `delete namespace ${namespace} --wait=false`),
    );

    await drill.step('no pod of the cut-off node is removed, and db-0 is still writing', async () => {
      const seen = await Promise.all(pods.map((one) => drill.spared(one)));
      const size = () => machine.exec('wc -c < /srv/db/log');
      const before = await size();
      await drill.until('another write', async () => (await size()) !== before);
      return seen.join('; ');
    });

    await drill.step('why traces the claim and the namespace to the pod', async () => {
      for (const holder of ['pvc/data-db', `namespace/${namespace}`]) {
        const chain = await drill.why(holder, { stuck: true, cause: 'held-by-pod' });
        assert.equal(chain.find(({ name }) => name === 'db-0')?.cause, 'node-unreachable');
      }
    });

    await drill.step('once the node is powered off and fenced, the watchdog removes its pods', async () => {
      await machine.powerOff();
      await drill.warned(['live-node-removal'], FENCE);
      for (const one of pods) await drill.removed(one, 'node-fenced');
    });

    await drill.step('and the claims and the namespace go', () =>
      drill.until('the namespace to go', async () => !(await admin.find('Namespace', namespace))),
    );
  },
};
