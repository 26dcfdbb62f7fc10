// A preStop hook never ends. Someone forces the pod, which runs on as a ghost beside its successor.
import assert from 'node:assert/strict';
import { workload } from '#test/support/objects.js';
import { needAgent, pidOf } from '../agent.js';
import { SCRIPTS, spec } from '../pods.js';

/** Only the first copy hangs. */
const HOOK = ['sh', '-c', 'mkdir /data/once && exec sleep 31535999; true'];

export const ghost = {
  name: 'ghost',
  async play(drill) {
    const { namespace, machine } = drill;
    await needAgent(drill, { ptrace: false });
    const options = {
      grace: 1800,
      volume: { hostPath: { path: '/opt/ghost', type: 'DirectoryOrCreate' } },
      container: { lifecycle: { preStop: { exec: { command: HOOK } } } },
    };
    const [db] = await drill.launch(
      workload('StatefulSet', { namespace, name: 'db', spec: spec(SCRIPTS.stopsAtOnce, options) }),
    );
    const pid = await pidOf(drill, db);
    await drill.kubectl('delete pod db-0 --wait=false');
    const hook = await drill.until('the hook to start', () => machine.exec("pgrep -xf 'sleep 31535999'"));
    const endHook = drill.undoable(() => machine.exec(`kill ${hook}`));

    await drill.step("why names the hook's process", async () => {
      await drill.kubectl('delete pod db-0 --grace-period=1 --wait=false');
      await drill.said('stuck', db);
      const pattern = new RegExp(`preStop hook of app is still running, as process ${hook} `);
      return (await drill.explained(db, pattern, { forceDelete: 'unsafe' })).summary;
    });

    await drill.step('after a force delete, the watchdog notifies of two copies', async () => {
      await drill.kubectl('annotate pod db-0 graceguard.dev/allow=unsafe-force-delete');
      await drill.kubectl('delete pod db-0 --force --grace-period=0');
      await drill.running('db');
      await drill.until('a notification', () => drill.pages().some((page) => /Two copies/.test(JSON.stringify(page))));
    });

    await drill.step('why --all-kinds names the ghost, its process and its successor', async () => {
      const { code, stdout } = await drill.graceguard(['why', '--all-kinds', '-o', 'json']);
      const found = JSON.parse(stdout).diagnoses.find(({ cause }) => cause === 'ghost');
      assert.deepEqual([code, found?.name, found?.uid], [1, 'db-0', db.metadata.uid], stdout);
      assert.match(JSON.stringify(found), new RegExp(`${pid} .sh.`));
      assert.match(found.summary, /Two copies/);
      return found.summary;
    });

    await drill.step('once it ends, the report drops it', async () => {
      await endHook();
      await drill.until('the ghost to go', async () => !(await drill.agent.report()).pods.some((one) => one.ghost));
    });
  },
};
