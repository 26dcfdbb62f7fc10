// The NFS server stops under a pod that writes and one that is idle. The agent has no capability.
import { pod } from '#test/support/objects.js';
import { needAgent, pidOf } from '../agent.js';
import { SCRIPTS, spec } from '../pods.js';

const volume = { nfs: { server: '10.0.2.15', path: '/' } };
const SERVER = 'volume data, on NFS server 10.0.2.15, which is not answering';

export const deadNfsServer = {
  name: 'dead-nfs-server',
  async play(drill) {
    const { namespace, machine } = drill;
    await needAgent(drill, { ptrace: false });
    await machine.exec('rm -f /srv/nfs/log; nfs-server start');
    const [writer, idle] = await drill.launch(
      pod(namespace, 'writer', { spec: spec(SCRIPTS.writes, { volume }) }),
      pod(namespace, 'idle', { spec: spec(SCRIPTS.stopsAtOnce, { volume }) }),
    );
    await drill.until('the first write', () => machine.exec('cat /srv/nfs/log'));
    const pid = await pidOf(drill, writer);
    const restore = await drill.fault('nfs-server stop', 'nfs-server start');
    await drill.until('the writer to block', async () => (await drill.processes(writer)).includes('D'));
    await drill.kubectl('delete pod writer idle --wait=false');

    await drill.step('why names the writing process, its volume and the server', async () => {
      await drill.said('stuck', writer);
      const pattern = new RegExp(`^Process ${pid} .sh. was sent SIGKILL and cannot exit.*${SERVER}`);
      return (await drill.explained(writer, pattern, { forceDelete: 'unsafe' })).summary;
    });

    await drill.step("why names the idle pod's mount and the server", async () => {
      return (await drill.explained(idle, new RegExp(`cannot unmount ${SERVER}`), { cause: 'volume-cleanup' })).summary;
    });

    await drill.step('once the server is back, both go', async () => {
      await restore();
      return (await Promise.all([writer, idle].map((one) => drill.goes(one)))).join('; ');
    });
  },
};
