// The hung-runtime incident as it happened: the container ends at once, the runtime never notices, and the kill times out.
import assert from 'node:assert/strict';
import { workload } from '#test/support/objects.js';
import { needAgent, pidOf } from '../agent.js';
import { release, SCRIPTS, spec } from '../pods.js';

export const staleRuntime = {
  name: 'stale-runtime',
  async play(drill) {
    const { namespace, machine } = drill;
    await needAgent(drill, { ptrace: false });
    const recreate = (name) =>
      workload(
        'Deployment',
        { namespace, name, spec: spec(SCRIPTS.stopsAtOnce) },
        { spec: { strategy: { type: 'Recreate' } } },
      );
    const [dead, alive] = await drill.launch(recreate('dead'), recreate('alive'));
    const [deadPid, alivePid] = await Promise.all([dead, alive].map((pod) => pidOf(drill, pod)));
    const shims = (await machine.exec(`ps -o ppid= -p ${deadPid},${alivePid}`)).replace(/\s+/g, ' ');
    await drill.kubectl(`annotate pod ${dead.metadata.name} graceguard.dev/hold=until-the-kill-times-out`);
    const resume = await drill.fault(`kill -STOP ${shims}`, `kill -CONT ${shims}`);
    await drill.kubectl('rollout restart deployment dead alive');
    // The signal that the shim would have passed on.
    await machine.exec(`kill -TERM ${deadPid}`);

    await drill.step('why tells the dead container from the live one, and names the stopped shim', async () => {
      await drill.said('stuck', alive);
      await drill.explained(dead, /has exited, but the container runtime/, {
        cause: 'runtime-stale',
        forceDelete: 'safe',
        exclusive: true,
      });
      const { forceDeleteReason } = await drill.explained(alive, /shim .* is stopped/, { forceDelete: 'unsafe' });
      assert.match(forceDeleteReason, new RegExp(`process ${alivePid} `));
    });

    await drill.step(
      'once the kill has timed out, the watchdog removes the dead pod, and its successor starts',
      async () => {
        await drill.until('FailedKillPod', async () =>
          (await drill.admin.list('Event', namespace)).some(
            ({ reason, involvedObject }) => reason === 'FailedKillPod' && involvedObject.uid === dead.metadata.uid,
          ),
        );
        await release(drill, dead);
        await drill.removed(dead, 'runtime-stale');
        await drill.running('dead');
      },
    );

    await drill.step('the pod whose container is alive is not removed', () => drill.spared(alive));

    await drill.step('once the runtime recovers, it goes', async () => {
      await resume();
      return drill.goes(alive);
    });
  },
};
