// A preStop hook never ends. A second delete moves the deadline, but the kubelet goes on waiting for the hook.
import assert from 'node:assert/strict';
import { workload } from '#test/support/objects.js';
import { SCRIPTS, spec } from '../pods.js';

const HOOK = ['sleep', '31536000'];
const FIND_HOOK = `pgrep -xf '${HOOK.join(' ')}'`;

export const hungHook = {
  name: 'hung-hook',
  async play(drill) {
    const { namespace, machine } = drill;
    const container = { lifecycle: { preStop: { exec: { command: HOOK } } } };
    const [db] = await drill.launch(
      workload('StatefulSet', { namespace, name: 'db', spec: spec(SCRIPTS.stopsAtOnce, { grace: 1800, container }) }),
    );
    await drill.kubectl('scale statefulset db --replicas=0');
    const hook = await drill.until('the hook to start', () => machine.exec(FIND_HOOK));
    const endHook = drill.undoable(() => machine.exec(`kill ${hook}`));

    await drill.step('within its grace, why names the hook, and there is no alarm', async () => {
      const [{ summary }] = await drill.why(db, { stuck: false, cause: 'within-grace', forceDelete: 'unsafe' });
      assert.match(summary, /preStop hook of app/);
      await drill.examined(db);
      assert.deepEqual(drill.logged('stuck', db), []);
    });

    await drill.step(
      'after a second delete it is overdue, and why says that the first grace may still run',
      async () => {
        await drill.kubectl('delete pod db-0 --grace-period=1 --wait=false');
        await drill.said('stuck', db);
        const [{ evidence }] = await drill.why(db, { stuck: true, cause: 'kubelet-silent', forceDelete: 'unsafe' });
        assert.match(JSON.stringify(evidence), /The kubelet began to stop the pod.*second delete/);
      },
    );

    await drill.step('it is not removed, and the hook still runs', async () => {
      const seen = await drill.spared(db);
      assert.equal(await machine.exec(FIND_HOOK), hook);
      return seen;
    });

    await drill.step('once the hook ends, it goes', async () => {
      await endHook();
      return drill.goes(db);
    });
  },
};
