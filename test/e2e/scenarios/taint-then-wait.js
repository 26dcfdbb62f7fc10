// The taint incident, avoided: the power is cut only once `why --wait` has returned.
import assert from 'node:assert/strict';
import { NODE } from '#test/lab/machine.js';
import { pod, workload } from '#test/support/objects.js';
import { SCRIPTS, spec } from '../pods.js';
import { assertStoppedBy } from '../removals.js';
import { DEFAULT_TIMERS } from '../rig.js';

export const taintThenWait = {
  name: 'taint-then-wait',
  async play(drill) {
    const { namespace, machine, admin } = drill;
    const slow = spec(SCRIPTS.ignoresTerm, { grace: 20 });
    const pods = await drill.launch(
      pod(namespace, 'slow', { metadata: DEFAULT_TIMERS, spec: slow }),
      workload(
        'StatefulSet',
        { namespace, name: 'db', spec: slow },
        { spec: { template: { metadata: DEFAULT_TIMERS } } },
      ),
    );
    drill.undoable(() => drill.untaint());

    await drill.step(
      'why --wait returns only when the evicted pods have ended, and the power cut strands none',
      async () => {
        await drill.kubectl(`taint node ${NODE} maintenance=now:NoExecute`);
        const { code, output } = await drill.graceguard(['why', `node/${NODE}`, '--wait', '--timeout=8m']);
        const returned = Date.now();
        assert.equal(code, 0, output);
        const left = (await admin.list('Pod', namespace)).filter((one) => one.spec.nodeName);
        await machine.exec('sync');
        await machine.powerOff();
        assert.deepEqual(left, []);
        return pods.map(({ metadata }) => assertStoppedBy(machine.samples, metadata.uid, returned)).join('; ');
      },
    );
  },
};
