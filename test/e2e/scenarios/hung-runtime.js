// A one-replica Recreate Deployment writes to an NFS subPath. The server stops, the kill times out, and no new pod starts.
import assert from 'node:assert/strict';
import { workload } from '#test/support/objects.js';
import { controlPod, SCRIPTS, spec } from '../pods.js';

const volume = { nfs: { server: '10.0.2.15', path: '/' } };

export const hungRuntime = {
  name: 'hung-runtime',
  async play(drill) {
    const { namespace, machine } = drill;
    await machine.exec('nfs-server start');

    await drill.step('the Deployment is warned by recreate-on-network-mount', () => {
      const app = { namespace, name: 'app', spec: spec(SCRIPTS.writes, { volume, subPath: 'app' }) };
      const deployment = workload('Deployment', app, { spec: { strategy: { type: 'Recreate' } } });
      return drill.warned(['recreate-on-network-mount'], 'create -f -', deployment);
    });

    const writer = await drill.running('app');
    await drill.until('the first write', () => machine.exec('cat /srv/nfs/app/log'));
    const restoreServer = await drill.fault('nfs-server stop', 'nfs-server start');
    await drill.until('the writer to block', async () => (await drill.processes(writer)).includes('D'));
    await drill.kubectl('rollout restart deployment app');

    await drill.step('the watchdog notifies that the old pod is stuck', async () => {
      const { objects } = await drill.paged(writer);
      assert.equal(objects[0].forceDelete, 'unsafe');
    });

    const removeControl = await controlPod(drill);

    await drill.step('why says kill-failed, and that a force delete is unsafe', async () => {
      await drill.said('stuck', writer, { cause: 'kill-failed' });
      await drill.why(writer, { stuck: true, cause: 'kill-failed', forceDelete: 'unsafe', exclusive: true });
    });

    await drill.step('the watchdog never forces it, while it does remove a control pod', async () => {
      await removeControl();
      const names = (await drill.admin.list('Pod', namespace)).map(({ metadata }) => metadata.name);
      assert.deepEqual(names, [writer.metadata.name], 'no second copy has been made');
      return drill.spared(writer);
    });

    await drill.step('once the server is back, the pod goes and the new one starts', async () => {
      await restoreServer();
      const how = await drill.goes(writer);
      await drill.running('app');
      return how;
    });
  },
};
