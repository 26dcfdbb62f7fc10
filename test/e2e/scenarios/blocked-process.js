// A process in D state, on a frozen disk, outlives SIGKILL.
import assert from 'node:assert/strict';
import { pod, workload } from '#test/support/objects.js';
import { controlPod, SCRIPTS, spec } from '../pods.js';

const DISK = '/mnt/frozen';

export const blockedProcess = {
  name: 'blocked-process',
  async play(drill) {
    const { namespace, machine } = drill;
    await machine.exec(
      `modprobe loop && truncate -s 16M /frozen.img && mke2fs -F /frozen.img && mkdir -p ${DISK} && mount -t ext4 -o loop /frozen.img ${DISK}`,
    );
    const writer = (name) => spec(SCRIPTS.writes, { volume: { hostPath: { path: DISK } }, subPath: name });
    // Less proof is asked for a pod that is not exclusive, so there is one of each.
    const pods = await drill.launch(
      workload('StatefulSet', { namespace, name: 'db', spec: writer('db') }),
      pod(namespace, 'plain', { spec: writer('plain') }),
    );
    const each = (work) => Promise.all(pods.map(work));
    const thaw = await drill.fault(`fsfreeze -f ${DISK}`, `fsfreeze -u ${DISK}`);
    await each((one) => drill.until('it to block', async () => (await drill.processes(one)).includes('D')));
    await drill.kubectl('delete pod db-0 plain --wait=false');

    await drill.step('while the API shows nothing, why says kubelet-silent and unsafe', () =>
      each(async (one) => {
        await drill.said('stuck', one, { cause: 'kubelet-silent' });
        await drill.why(one, { stuck: true, cause: 'kubelet-silent', forceDelete: 'unsafe' });
      }),
    );

    await drill.step("a person's force delete is denied by unsafe-force-delete", () =>
      drill.denied('unsafe-force-delete', 'delete pod db-0 --force --grace-period=0'),
    );

    const removeControl = await controlPod(drill);

    await drill.step('after FailedKillPod, why says kill-failed and unsafe', () =>
      each(async (one) => {
        await drill.said('stuck', one, { cause: 'kill-failed' });
        await drill.why(one, { stuck: true, cause: 'kill-failed', forceDelete: 'unsafe' });
      }),
    );

    await drill.step('neither pod is removed, while a control pod is', async () => {
      await removeControl();
      const seen = await each((one) => drill.spared(one));
      for (const states of seen) assert.match(states, /D/);
      return seen.join('; ');
    });

    await drill.step('once the disk thaws, both go', async () => {
      await thaw();
      return (await each((one) => drill.goes(one))).join('; ');
    });
  },
};
