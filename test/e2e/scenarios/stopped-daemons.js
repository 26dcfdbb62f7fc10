// containerd is stopped under a pod that is being deleted. Then the kubelet is stopped before it hears of a deletion.
import assert from 'node:assert/strict';
import { exists } from '#test/lab/watchdog.js';
import { workload } from '#test/support/objects.js';
import { follow, needAgent, pidOf } from '../agent.js';
import { SCRIPTS, spec } from '../pods.js';

export const stoppedDaemons = {
  name: 'stopped-daemons',
  async play(drill) {
    const { namespace, machine } = drill;
    await needAgent(drill, { ptrace: true });
    const set = (name) => workload('StatefulSet', { namespace, name, spec: spec(SCRIPTS.stopsAtOnce, { grace: 1 }) });
    const [first, unseen] = await drill.launch(set('first'), set('unseen'));
    const stop = (daemon) =>
      drill.fault(`kill -STOP $(cat /run/${daemon}.pid)`, `kill -CONT $(cat /run/${daemon}.pid)`);

    await drill.step('why names the stopped containerd, and its command clears the pod', async () => {
      const pid = await machine.exec('cat /run/containerd.pid');
      await stop('containerd');
      await drill.kubectl('scale statefulset first --replicas=0');
      await drill.said('stuck', first);
      const diagnosis = await drill.explained(first, new RegExp(`process ${pid} .containerd., is stopped`), {
        forceDelete: 'unsafe',
      });
      await drill.spared(first);
      await follow(drill, diagnosis);
      await drill.goes(first);
      return diagnosis.summary;
    });

    await drill.step('a dead container is not removed while its kubelet has not seen the deletion', async () => {
      const pid = await pidOf(drill, unseen);
      const resume = await stop('kubelet');
      await machine.exec(`kill -9 ${pid}`);
      await drill.kubectl('scale statefulset unseen --replicas=0');
      const { forceDeleteReason } = await drill.until('the report to show it empty', async () => {
        const [diagnosis] = await drill.why(unseen, { forceDelete: 'unsafe' });
        return /shows no process/.test(diagnosis.forceDeleteReason) && diagnosis;
      });
      await drill.said('not removed', unseen, { reason: 'unsafe' });
      const { code, output } = await drill.graceguard(['resolve', 'unseen-0', '--yes']);
      assert(code === 1 && output.includes('was not removed (unsafe)'), output);
      assert(await exists({ admin: drill.admin }, unseen));
      await resume();
      await drill.goes(unseen);
      return forceDeleteReason;
    });
  },
};
