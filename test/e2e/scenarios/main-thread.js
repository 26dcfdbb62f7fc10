// A container's main thread ends while another runs on, so the runtime never signals it. Beside it, a healthy slow shutdown.
import assert from 'node:assert/strict';
import { MAIN_THREAD_ENDS } from '#test/support/main-thread-ends.js';
import { pod } from '#test/support/objects.js';
import { follow, needAgent, pidOf } from '../agent.js';
import { SCRIPTS, spec } from '../pods.js';

const FOLDER = '/opt/main-thread';

export const mainThread = {
  name: 'main-thread',
  async play(drill) {
    const { namespace, machine } = drill;
    await needAgent(drill, { ptrace: false });
    await machine.exec(`mkdir -p ${FOLDER}`);
    const script = 'until [ -x /data/threads ]; do sleep 3; done; exec /data/threads';
    const [zombie, slow] = await drill.launch(
      pod(namespace, 'zombie', { spec: spec(script, { volume: { hostPath: { path: FOLDER } } }) }),
      pod(namespace, 'slow', { spec: spec(SCRIPTS.ignoresTerm, { grace: 3000 }) }),
    );
    const [pid, slowPid] = await Promise.all([zombie, slow].map((one) => pidOf(drill, one)));
    const endSlow = drill.undoable(() => machine.exec(`kill -9 ${slowPid}`));
    await drill.fault(
      `cd ${FOLDER} && base64 -d <<< ${MAIN_THREAD_ENDS.toString('base64')} > threads && chmod +x threads`,
      `kill -9 ${pid} || true`,
    );
    await drill.until('the main thread to end', async () => (await drill.processes(zombie)).includes('Z'));
    await drill.kubectl('delete pod zombie slow --wait=false');

    await drill.step('why names the process, and its command clears the pod', async () => {
      await drill.said('stuck', zombie);
      const diagnosis = await drill.explained(zombie, new RegExp(`main thread of process ${pid} `), {
        forceDelete: 'unsafe',
      });
      await follow(drill, diagnosis);
      return drill.goes(zombie);
    });

    await drill.step('the slow shutdown is in the report, and raises no alarm', async () => {
      await drill.until('its report', async () =>
        (await drill.agent.report()).pods.some(({ name }) => name === 'slow'),
      );
      const [{ nextSteps, evidence }] = await drill.why(slow, {
        stuck: false,
        cause: 'within-grace',
        forceDelete: 'unsafe',
      });
      assert.match(JSON.stringify(evidence), /Container app still runs/);
      assert.deepEqual(
        nextSteps.map(({ code }) => code),
        ['wait'],
      );
      assert.deepEqual(drill.logged('stuck', slow), []);
      await endSlow();
      return drill.goes(slow);
    });
  },
};
