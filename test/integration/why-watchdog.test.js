// What the watchdog says of a stuck pod, and what `why` takes from that.
import t from 'tap';
import { missing } from '#test/lab/binaries.js';
import { Lab } from '#test/lab/control-plane.js';
import { stage } from '#test/lab/stage.js';
import { eagerPolicy, eventAbout, terminatingPod } from '#test/lab/watchdog.js';
import { graceguard } from '#test/support/cli.js';
import { claim, usingClaim } from '#test/support/objects.js';
import { until } from '#test/support/wait.js';

t.test('two pods on a dead node, each the last user of a deleted PVC', { skip: missing() }, async (t) => {
  const lab = await Lab.start({ controllers: false });
  t.teardown(() => lab.stop());
  await lab.grant('bob', [{ apiGroups: [''], resources: ['pods', 'events'], verbs: ['get', 'list'] }], 'default');

  await t.test('with a watchdog', async (t) => {
    const { nodes, receiver, watchdog } = await stage(t, lab);
    const pods = [];
    for (const name of ['a', 'b']) {
      const spec = {
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '1Gi' },
        persistentVolumeReclaimPolicy: 'Delete',
        csi: { driver: 'disk.example.com', volumeHandle: name },
      };
      await lab.admin.create({ kind: 'PersistentVolume', metadata: { name: `pv-${name}` }, spec });
      await lab.admin.delete(await lab.admin.create(claim('default', name, { spec: { volumeName: `pv-${name}` } })));
      pods.push(await terminatingPod(lab, { name, node: 'worker', grace: 3600 }, { spec: usingClaim(name) }));
    }
    await nodes[0].silence();
    await watchdog({ policy: eagerPolicy({ resolve: { enabled: false } }) });

    const { message } = await eventAbout(lab, pods[0].metadata.uid, 'StuckTerminating');
    t.match(
      message,
      /^node-unreachable.*--destroy default\/pvc\/a.*kubectl patch pv pv-a /,
      'the Event keeps the disk',
    );
    const { nextSteps } = await until('a notification of both pods', () =>
      receiver.messages.find(({ objects }) => objects.filter(({ kind }) => kind === 'Pod').length === 2),
    );
    t.match(nextSteps[0], { code: 'keep-data', command: /patch pv pv-[ab] pv-[ab] / }, 'and the notification both');
    t.notMatch(JSON.stringify(nextSteps), 'actions');

    const { code, stdout } = await graceguard(['why', 'a', '-ojson', '--kubeconfig', lab.kubeconfig('bob')]);
    t.match(
      { code, ...JSON.parse(stdout).diagnoses[0] },
      { code: 1, cause: 'node-unreachable', stuck: true, forceDelete: 'unsafe' },
      'a user with RBAC in one namespace gets the cause',
    );
  });
});
