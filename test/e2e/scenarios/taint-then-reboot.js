// A NoExecute taint, and the power cut before the slow pods have ended. 1.27 left them there after the node came back.
import { NODE } from '#test/lab/machine.js';
import { pod, workload } from '#test/support/objects.js';
import { HELD, LOST, loseFinalDeletes, release, SCRIPTS, spec } from '../pods.js';
import { DEFAULT_TIMERS } from '../rig.js';

const TAINT = `taint node ${NODE} maintenance=now:NoExecute`;
const MARK = `annotate node ${NODE} graceguard.dev/reboot-planned`;
const UNMARKED = { metadata: { annotations: { 'graceguard.dev/reboot-planned': null } }, spec: { taints: [] } };

export const taintThenReboot = {
  name: 'taint-then-reboot',
  async play(drill) {
    const { namespace, machine } = drill;
    const slow = spec(SCRIPTS.ignoresTerm, { grace: 600 });
    await loseFinalDeletes(drill);
    const pods = await drill.launch(
      pod(namespace, 'today', { metadata: DEFAULT_TIMERS, spec: slow }),
      pod(namespace, 'lost', { metadata: { ...HELD, ...LOST }, spec: slow }),
      workload('StatefulSet', { namespace, name: 'db', spec: slow }, { spec: { template: { metadata: LOST } } }),
    );
    const [, lost, db] = pods;
    drill.undoable(() => drill.admin.patch({ kind: 'Node', metadata: { name: NODE } }, UNMARKED));

    await drill.step('on a node marked for reboot, the taint is denied by noexecute-before-reboot', async () => {
      await drill.kubectl(`${MARK}=true`);
      await drill.denied('noexecute-before-reboot', TAINT);
      await drill.kubectl(`${MARK}-`);
    });

    await drill.step('on an unmarked node, it is warned by noexecute-taint', () =>
      drill.warned(['noexecute-taint'], TAINT),
    );

    await drill.until('the evictions', async () => {
      const events = await drill.admin.list('Event', namespace);
      return events.filter(({ reason }) => reason === 'Killing').length >= pods.length;
    });
    const today = await drill.admin.find('Pod', 'today', namespace);
    // Without this the guest would lose its own files, which is a different fault.
    await machine.exec('sync');
    await machine.powerOff();

    await drill.step('with the power off, why says node-unreachable, and the watchdog removes nothing', async () => {
      for (const one of [lost, db]) await drill.said('stuck', one, { cause: 'node-unreachable' });
      await drill.why(db, { stuck: true, cause: 'node-unreachable', forceDelete: 'unsafe' });
      await drill.said('not removed', db, { cause: 'node-unreachable', reason: 'unsafe' });
    });

    await machine.powerOn();

    await drill.step("after the reboot, today's kubelet removes the pod itself, with no false alarm", () =>
      drill.goesQuietly(today, ['node-unreachable', 'node-rebooted']),
    );

    await drill.step('where the final delete never comes, why says node-rebooted', async () => {
      await drill.said('stuck', lost, { cause: 'node-rebooted', forceDelete: 'safe' });
      await drill.why(lost, { stuck: true, cause: 'node-rebooted', forceDelete: 'safe' });
    });

    await drill.step('and the watchdog removes such pods, an exclusive one too', async () => {
      await release(drill, lost);
      for (const one of [lost, db]) await drill.removed(one, 'node-rebooted');
    });
  },
};
