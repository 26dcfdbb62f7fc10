// A process on the host has a file open in a pod's volume, so the kubelet cannot unmount it.
import assert from 'node:assert/strict';
import { IMAGE_NAME } from '#test/lab/image.js';
import { pod } from '#test/support/objects.js';
import { follow, needAgent } from '../agent.js';
import { HELD, SCRIPTS, spec } from '../pods.js';

export const busyMount = {
  name: 'busy-mount',
  async play(drill) {
    const { namespace, machine } = drill;
    await needAgent(drill, { ptrace: true });
    const volume = { emptyDir: { medium: 'Memory' } };
    const [busy] = await drill.launch(
      pod(namespace, 'busy', { metadata: HELD, spec: spec(SCRIPTS.stopsAtOnce, { volume }) }),
    );
    const file = `/var/lib/kubelet/pods/${busy.metadata.uid}/volumes/kubernetes.io~empty-dir/data/file`;
    const holder = await machine.exec(`sleep 86400 7> ${file} & echo $!`);
    drill.undoable(() => machine.exec(`kill ${holder} || true`));
    await drill.kubectl('delete pod busy --wait=false');
    const pattern = new RegExp(`volume data .* is busy .* process ${holder} .sleep. has a file open`);

    await drill.step('why names the holder', async () => {
      await drill.said('stuck', busy);
      return (await drill.explained(busy, pattern)).summary;
    });

    await drill.step(
      'so does why --inspect-node, whose pod is gone afterwards; its command clears the pod',
      async () => {
        const flags = ['--inspect-node', `--inspect-image=${IMAGE_NAME}`];
        const { stdout, stderr } = await drill.graceguard(['why', 'busy', '-o', 'json', ...flags]);
        assert.match(stderr, /Inspected node1/);
        const [diagnosis] = JSON.parse(stdout).diagnoses;
        assert.match(diagnosis.summary, pattern);
        assert.deepEqual(await drill.admin.list('Pod', 'kube-system'), []);
        await follow(drill, diagnosis);
        return drill.goes(busy);
      },
    );
  },
};
