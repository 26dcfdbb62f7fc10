// A process writes to a frozen filesystem. With ptrace, the agent sees what it waits on.
import { workload } from '#test/support/objects.js';
import { follow, needAgent, pidOf } from '../agent.js';
import { SCRIPTS, spec } from '../pods.js';

const DISK = '/mnt/thawed';

export const frozenFilesystem = {
  name: 'frozen-filesystem',
  async play(drill) {
    const { namespace, machine } = drill;
    await needAgent(drill, { ptrace: true });
    await machine.exec(
      `modprobe loop && truncate -s 16M /thawed.img && mke2fs -F /thawed.img && mkdir -p ${DISK} && mount -t ext4 -o loop /thawed.img ${DISK}`,
    );
    const [db] = await drill.launch(
      workload('StatefulSet', {
        namespace,
        name: 'db',
        spec: spec(SCRIPTS.writes, { volume: { hostPath: { path: DISK } } }),
      }),
    );
    const pid = await pidOf(drill, db);
    await drill.fault(`fsfreeze -f ${DISK}`, `fsfreeze -u ${DISK} || true`);
    await drill.until('it to block', async () => (await drill.processes(db)).includes('D'));
    await drill.kubectl('scale statefulset db --replicas=0');

    await drill.step('why names the process and its frozen volume, and its command clears the pod', async () => {
      await drill.said('stuck', db);
      const pattern = new RegExp(
        `^Process ${pid} .* cannot exit: it is writing to volume data .* filesystem is frozen`,
      );
      const diagnosis = await drill.explained(db, pattern, { forceDelete: 'unsafe' });
      await drill.spared(db);
      await follow(drill, diagnosis);
      await drill.goes(db);
      return diagnosis.summary;
    });
  },
};
