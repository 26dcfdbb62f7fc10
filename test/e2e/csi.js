// A CSI driver: a real node plugin in the guest, and a stand-in for its attacher on the host.
import { execFileSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { DRIVER, playAttacher } from '#test/lab/attacher.js';
import { copyProgram } from '#test/lab/image.js';
import { NODE } from '#test/lab/machine.js';
import { ROOT } from '#test/support/cli.js';
import { scratch } from '#test/support/process.js';

/** For the guest, where the plugin's disk is /dev/vdb. */
const CSI_PLUGIN = [
  'mkdir -p /mnt/csi',
  'mount -t ext4 -o ro /dev/vdb /mnt/csi',
  'LD_LIBRARY_PATH=/mnt/csi/lib/x86_64-linux-gnu setsid /mnt/csi/node /mnt/csi/csi-node.mjs',
].join(' && ');

export function buildPluginDisk(disk) {
  const files = scratch();
  copyProgram(process.execPath, files, 'node');
  cpSync(join(ROOT, 'test/lab/csi-node.js'), join(files, 'csi-node.mjs'));
  execFileSync('mke2fs', ['-q', '-t', 'ext4', '-O', '^has_journal', '-d', files, disk, '256M']);
}

/** The plugin does not outlive a power cut. */
export async function startPlugin(drill) {
  const registrations = () =>
    drill.machine.exec(`grep -c 'Register new plugin with name: ${DRIVER}' /var/log/kubelet.log; true`);
  const before = await registrations();
  await drill.machine.exec(`${CSI_PLUGIN} ${DRIVER} ${NODE} > /var/log/csi.log 2>&1 &`);
  await drill.until('the plugin to register', async () => (await registrations()) !== before);
}

export async function installDriver(drill) {
  drill.undoable(await playAttacher(drill.admin));
  await startPlugin(drill);
}
