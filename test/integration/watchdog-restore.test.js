import pMap from 'p-map';
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { stage } from '#test/lab/stage.js';
import { eagerPolicy, eventAbout, terminatingPod } from '#test/lab/watchdog.js';
import { until } from '#test/support/wait.js';

const policy = eagerPolicy({ resolve: { enabled: false } });
const HELD = { finalizers: ['example.com/hold'] };

t.test('the watchdog after etcd is restored from a backup', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false });
  t.teardown(() => lab.stop());
  const stuckPod = (name) => terminatingPod(lab, { name, node: 'nowhere' });
  const version = async () => Number((await lab.admin.must('GET', '/api/v1/namespaces')).metadata.resourceVersion);
  const write = (amount) =>
    pMap(
      [...Array(amount).keys()],
      () => lab.admin.must('POST', '/api/v1/namespaces/default/configmaps', { metadata: { generateName: 'filler-' } }),
      { concurrency: 8 },
    );

  /** As behind a load balancer that holds calls while no server is up: the watchdog meets no failure to connect. */
  async function restoreUnseen(proxy, backup, meanwhile) {
    let resolve;
    const back = new Promise((release) => {
      resolve = release;
    });
    proxy.intercept(() => back);
    await lab.restore(backup);
    const result = await meanwhile();
    resolve();
    return result;
  }

  await t.test('every watch notices that the cluster is behind it, with no help from the Lease', async (t) => {
    const { proxy, watchdog } = await stage(t, lab, []);
    const dog = await watchdog({ policy, receiver: undefined, args: ['--lease-duration=1h'] });
    await dog.said('leading');
    const backup = lab.backUp();
    const stuckOfEachKind = async (name) => {
      const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
      const holders = [
        { apiVersion: 'v1', kind: 'Namespace', metadata: { name } },
        { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { namespace: 'default', name, ...HELD }, spec },
      ];
      for (const holder of holders) await lab.admin.delete(await lab.admin.create(holder), {});
      await stuckPod(name);
    };
    await write(300);
    await stuckOfEachKind('lost');
    await until('three reports', () => dog.lines('stuck', { name: 'lost' }).length === 3);
    const before = await version();

    await restoreUnseen(proxy, backup, () => stuckOfEachKind('new'));
    await until('three more reports', () => dog.lines('stuck', { name: 'new' }).length === 3);
    t.ok((await version()) < before, 'the cluster is still behind');
    t.equal(dog.lines('no longer stuck', { name: 'lost' }).length, 3, 'what the backup lacks is forgotten');
    await lab.admin.patch(await lab.admin.find('PersistentVolumeClaim', 'new', 'default'), {
      metadata: { finalizers: null },
    });
  });

  await t.test('a cluster that has overtaken the old version is noticed too, and lost Events come back', async (t) => {
    const { proxy, receiver, watchdog } = await stage(t, lab, []);
    const old = await terminatingPod(lab, { name: 'old', node: 'elsewhere' });
    const dog = await watchdog({ policy: { mode: 'audit' } });
    await dog.said('leading');
    const backup = lab.backUp();
    await dog.setPolicy(policy);
    await write(200);
    await stuckPod('lost');
    await dog.said('notified', { incident: 'node/elsewhere' });
    await dog.said('notified', { incident: 'node/nowhere' });
    await eventAbout(lab, old.metadata.uid, 'StuckTerminating');
    const before = await version();

    const stuck = await restoreUnseen(proxy, backup, async () => {
      const made = await terminatingPod(lab, { name: 'newer', node: 'third' });
      await write(400);
      return made;
    });
    t.ok(
      Number(stuck.metadata.resourceVersion) < before && before < (await version()),
      'a resumed watch would miss it',
    );
    t.ok(await eventAbout(lab, stuck.metadata.uid, 'StuckTerminating'));
    t.ok(
      await eventAbout(lab, old.metadata.uid, 'StuckTerminating'),
      'an Event that the backup lacks is written again',
    );
    await dog.said('notified', { incident: 'node/nowhere', kind: 'cleared' });
    t.equal(receiver.about('node/elsewhere').length, 1, 'an open incident is not announced again');
  });
});
