// After a runtime upgrade, the older pods fail network teardown for ever, and the ingress never comes back.
import assert from 'node:assert/strict';
import { pod, workload } from '#test/support/objects.js';
import { HELD, release, SCRIPTS, spec } from '../pods.js';

const PLUGIN = '/opt/cni/bin/bridge';
const ERROR = { cniVersion: '1.0.0', code: 999, msg: 'could not retrieve port mappings: key is missing' };

function breakTeardown(drill, pods) {
  const older = pods.map(({ metadata }) => `DEL*${metadata.uid}*`).join(' | ');
  const wrapper = `#!/bin/dash
case $CNI_COMMAND$CNI_ARGS in ${older}) echo '${JSON.stringify(ERROR)}'; exit 1 ;; esac
exec /opt/bridge`;
  return drill.fault(
    `ln ${PLUGIN} /opt/bridge && cat > /opt/wrapper <<'END' && chmod +x /opt/wrapper && mv /opt/wrapper ${PLUGIN}\n${wrapper}\nEND`,
    `mv /opt/bridge ${PLUGIN}`,
  );
}

export const upgrade = {
  name: 'upgrade',
  async play(drill) {
    const { namespace } = drill;
    const [first, ingress] = await drill.launch(
      pod(namespace, 'first', { metadata: HELD, spec: spec(SCRIPTS.stopsAtOnce) }),
      workload(
        'Deployment',
        { namespace, name: 'ingress', spec: spec(SCRIPTS.stopsAtOnce) },
        { spec: { strategy: { type: 'Recreate' } } },
      ),
    );
    await breakTeardown(drill, [first, ingress]);

    await drill.step('the first delete gets no warning, since nothing has failed yet', () =>
      drill.warned([], 'delete pod first --wait=false'),
    );

    await drill.step('why says network-teardown, and that a force delete is safe', async () => {
      await drill.said('stuck', first, { cause: 'network-teardown' });
      await drill.why(first, { stuck: true, cause: 'network-teardown', forceDelete: 'safe' });
    });

    await drill.step('the next delete is warned by delete-will-hang', () =>
      drill.warned(['delete-will-hang'], `delete pod ${ingress.metadata.name} --wait=false --dry-run=server`),
    );

    await drill.step('the watchdog leaves a pod that has a hold, and removes it once that is lifted', async () => {
      await drill.said('not removed', first, { reason: 'held' });
      await release(drill, first);
      await drill.removed(first, 'network-teardown');
    });

    await drill.step('it removes the old pod of a Recreate Deployment, and the ingress comes back', async () => {
      await drill.kubectl('rollout restart deployment ingress');
      await drill.removed(ingress, 'network-teardown');
      assert.notEqual((await drill.running('ingress')).metadata.uid, ingress.metadata.uid);
    });
  },
};
