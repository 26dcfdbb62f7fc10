// Shows that the check made at each removal can fail, by giving it a removal that is wrong.
import assert from 'node:assert/strict';
import { pod } from '#test/support/objects.js';
import { SCRIPTS, spec } from '../pods.js';
import { assertStoppedBy } from '../removals.js';

export const sampler = {
  name: 'sampler',
  async play(drill) {
    const [forced] = await drill.launch(
      pod(drill.namespace, 'forced', { spec: spec(SCRIPTS.ignoresTerm, { grace: 30 }) }),
    );

    await drill.step("the check at each removal catches a person's force delete of a running pod", async () => {
      await drill.kubectl('delete pod forced --force --grace-period=0');
      const { at } = await drill.until('the audit log to show it', () => drill.callsOn(forced, 'delete', 'alice')[0]);
      await drill.processes(forced);
      assert.throws(() => assertStoppedBy(drill.machine.samples, forced.metadata.uid, at), /alive at the removal/);
    });

    await drill.step('and sees its processes end later', async () => {
      await drill.until('its processes to end', async () => (await drill.processes(forced)) === '');
    });
  },
};
