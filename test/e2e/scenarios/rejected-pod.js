// A pod is bound to a node that fails its selector, deleted, and then rejected by the kubelet. 1.27 never removed it.
import { NODE } from '#test/lab/machine.js';
import { pod } from '#test/support/objects.js';
import { HELD, LOST, loseFinalDeletes, release, SCRIPTS, spec } from '../pods.js';
import { DEFAULT_TIMERS } from '../rig.js';

export const rejectedPod = {
  name: 'rejected-pod',
  async play(drill) {
    const { namespace } = drill;
    const misplaced = { ...spec(SCRIPTS.stopsAtOnce, { grace: 30 }), nodeName: NODE, nodeSelector: { pool: 'other' } };
    const drafts = [
      pod(namespace, 'today', { metadata: DEFAULT_TIMERS, spec: misplaced }),
      pod(namespace, 'lost', { metadata: { ...HELD, ...LOST }, spec: misplaced }),
    ];
    await loseFinalDeletes(drill);
    const startKubelet = await drill.fault('svc stop kubelet', 'svc start kubelet');

    await drill.step('the pods are warned by node-selector-mismatch', () =>
      Promise.all(drafts.map((draft) => drill.warned(['node-selector-mismatch'], 'create -f -', draft))),
    );

    const [today, lost] = await Promise.all(drafts.map((draft) => drill.admin.delete(draft)));
    await startKubelet();

    await drill.step("today's kubelet rejects the pod and removes it, with no false alarm and no removal", async () => {
      const seen = await drill.goesQuietly(today, ['node-unreachable', 'node-not-ready', 'kubelet-rejected']);
      await drill.until('the Event of its rejection', async () => {
        const events = await drill.admin.list('Event', namespace);
        return events.some(
          ({ reason, involvedObject }) => reason === 'NodeAffinity' && involvedObject.name === 'today',
        );
      });
      return seen;
    });

    await drill.step('where the final delete never comes, why says kubelet-rejected', async () => {
      await drill.said('stuck', lost, { cause: 'kubelet-rejected' });
      await drill.why(lost, { stuck: true, cause: 'kubelet-rejected', forceDelete: 'safe' });
    });

    await drill.step('and the watchdog removes the pod', async () => {
      await release(drill, lost);
      await drill.removed(lost, 'kubelet-rejected');
    });
  },
};
