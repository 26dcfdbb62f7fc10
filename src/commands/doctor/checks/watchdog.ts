import { WATCHDOG_LEASE } from '../../../kube/names.ts';
import { objectIn } from '../../../kube/view.ts';
import { formatDuration, parseTime, SECOND } from '../../../util/time.ts';
import { type Check, fail, ok, skip } from '../check.ts';

export const watchdog: Check = async (installation) => {
  const { view } = installation;
  const process = await installation.process('watchdog');
  if (!process) return skip('No watchdog is deployed, so stuck pods are not reported.');
  const lookup = await view.get('Lease', WATCHDOG_LEASE, process.flag('--namespace') ?? process.account.namespace);
  if (lookup.state === 'unknown') throw new Error(`Lease ${WATCHDOG_LEASE}: ${lookup.reason}`);
  const { holderIdentity, renewTime, leaseDurationSeconds = 0 } = objectIn(lookup)?.spec ?? {};
  const age = view.now() - (parseTime(renewTime) ?? 0);
  if (holderIdentity && age <= leaseDurationSeconds * SECOND) return ok(`${holderIdentity} holds the Lease.`);
  const state = holderIdentity ? `was last renewed ${formatDuration(age)} ago` : 'has no holder';
  return fail(`No watchdog is active: Lease ${WATCHDOG_LEASE} ${state}.`, `Run: ${process.logs}`);
};
