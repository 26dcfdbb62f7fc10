// The chart, installed by Helm, runs from the Dockerfile's image. Nothing of graceguard runs on the host but its commands.
import assert from 'node:assert/strict';
import { CHART, helm } from '#test/lab/chart.js';
import { IMAGE } from '#test/lab/image.js';
import { graceguard } from '#test/support/cli.js';
import { pod, workload } from '#test/support/objects.js';
import { SCRIPTS, spec } from '../pods.js';

const RELEASE = 'graceguard-system';
const VALUES = { image: IMAGE, mode: 'enforce', policy: { watchdog: { stuckAfter: '20s' } } };
const FINALIZER = 'example.com/never-removed';

export const chart = {
  name: 'chart',
  async play(drill) {
    const { namespace, lab, admin } = drill;
    const inRelease = ['--namespace', RELEASE, '--kubeconfig', lab.kubeconfig()];
    await drill.needImage();
    await drill.uninstall();
    const [, held] = await drill.launch(
      workload('StatefulSet', { namespace, name: 'db', spec: spec(SCRIPTS.stopsAtOnce) }),
      pod(namespace, 'held', { metadata: { finalizers: [FINALIZER] }, spec: spec(SCRIPTS.stopsAtOnce) }),
    );
    drill.undoable(() => admin.patch(held, { metadata: { finalizers: null } }));

    await drill.step('helm installs it, under the restricted Pod Security Standard, and it becomes ready', async () => {
      await lab.namespace(RELEASE, { 'pod-security.kubernetes.io/enforce': 'restricted' });
      // The replicas start in turn, since they share one emulated CPU.
      for (const replicas of [1, 2]) {
        const install = ['upgrade', '--install', 'graceguard', CHART, '--wait', '--timeout=10m', ...inRelease];
        const { code, output } = await helm(install, { ...VALUES, webhook: { replicas } });
        assert.equal(code, 0, output);
      }
    });
    const replicas = await admin.list('Pod', RELEASE);
    const logged = (container, wanted) =>
      drill.until(`the ${container} to log ${wanted}`, async () => {
        const logs = await Promise.all(replicas.map((replica) => drill.logOf(replica, container)));
        return logs.some((log) => wanted.test(log));
      });

    await drill.step('the API server reaches the webhook through its Service, and a delete is denied', async () => {
      const { webhooks } = await admin.must(
        'GET',
        '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/graceguard',
      );
      assert.equal(webhooks[0].clientConfig.service.namespace, RELEASE);
      const force = 'delete pod db-0 --force --grace-period=0';
      // The webhook fails open, and its first reviews are slow under emulation.
      await drill.until('a dry run to be denied', () =>
        drill.denied('unsafe-force-delete', `${force} --dry-run=server`).then(() => true),
      );
      await drill.denied('unsafe-force-delete', force);
      await logged('webhook', /unsafe-force-delete/);
      await drill.running('db');
    });

    await drill.step('the watchdog reports a stuck pod, in its log and in an Event', async () => {
      await drill.kubectl('delete pod held --wait=false');
      await logged('watchdog', new RegExp(`${held.metadata.uid}.*"cause":"finalizer".*"msg":"stuck"`));
      const { reason } = await drill.until('an Event', async () =>
        (await admin.list('Event', namespace)).find(
          ({ involvedObject, message }) => involvedObject.uid === held.metadata.uid && message.includes(FINALIZER),
        ),
      );
      return reason;
    });

    // Its dry run can reach a replica that has not served yet, and that takes longer than the webhook's timeout here.
    await drill.step('doctor passes', () =>
      drill.until('doctor to pass', async () => {
        const { code, stdout, output } = await graceguard([
          'doctor',
          '-o',
          'json',
          '--kubeconfig',
          lab.kubeconfig('alice'),
        ]);
        assert.equal(code, 0, output);
        const { checks } = JSON.parse(stdout);
        assert.deepEqual(
          checks.filter(({ status }) => status !== 'ok'),
          [],
        );
        return `${checks.length} checks`;
      }),
    );

    await drill.step('helm uninstalls it, and its pods end', async () => {
      const { code, output } = await helm(['uninstall', 'graceguard', ...inRelease]);
      assert.equal(code, 0, output);
      for (const replica of replicas) await drill.gone(replica);
    });
  },
};
