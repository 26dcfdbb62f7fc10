// A CSI driver: a real node plugin in the guest, and a stand-in for its attacher on the host.
import { DRIVER, playAttacher } from '#test/lab/attacher.js';
import { CSI_PLUGIN } from '#test/lab/image.js';
import { NODE } from '#test/lab/machine.js';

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
