// Whether the webhook and the watchdog run, and whether requests reach the webhook.

import { ROUTES } from '../../../admission/receipt.ts';
import { readyEndpoints } from '../../../cluster/client/inspection.ts';
import { CONFIGURATION_RESOURCES } from '../../../cluster/client/webhook-configurations.ts';
import { kubectl } from '../../../kube/kubectl.ts';
import { CONFIGURATION_NAME, WATCHDOG_LEASE } from '../../../kube/names.ts';
import { objectIn } from '../../../kube/view.ts';
import { messageOf } from '../../../util/errors.ts';
import { formatDuration, parseTime, SECOND } from '../../../util/time.ts';
import { type Check, fail, ok, REAPPLY, skip, warn } from '../check.ts';
import { peerAt } from './peer.ts';

const byUrl: Check = async (installation) => {
  const { url } = installation;
  const { host } = new URL(url);
  // The API server may reach an address that this machine cannot.
  const error = !(await installation.receipt()) && (await peerAt(url, undefined).then(() => false, messageOf));
  return error
    ? fail(`The server is down: nothing answers at ${host} (${error}).`, 'Start graceguard serve there.')
    : ok(`A server answers at ${host}.`);
};

export const endpoints: Check = async (installation) => {
  const { api, view, service } = installation;
  if (!service) return byUrl(installation);
  const { namespace, name } = service;
  const unregister = kubectl(undefined, 'delete', CONFIGURATION_RESOURCES.join(), CONFIGURATION_NAME);
  if ((await view.get('Service', name, namespace)).state === 'absent')
    return fail(
      `The webhooks call Service ${namespace}/${name}, which does not exist.`,
      `${REAPPLY} If you uninstalled graceguard, run: ${unregister}`,
    );
  const ready = await readyEndpoints(api, service);
  const describe = `Run: ${kubectl(namespace, 'describe', 'pods', '-l', 'app.kubernetes.io/name=graceguard')}`;
  if (ready === 0) return fail(`The server is down: no pod behind Service ${namespace}/${name} is ready.`, describe);
  if (ready === 1)
    return warn(
      'Only one replica is ready, so requests pass unchecked while it restarts.',
      `Use two replicas. ${describe}`,
    );
  return ok(`${ready} replicas are ready.`);
};

export const reach: Check = async (installation) => {
  const { namespace, receipts, refusal } = await installation.delivery();
  const unanswered = ROUTES.filter((route) => !receipts.some((receipt) => receipt.route === route));
  if (unanswered.length === 0) return ok(`A dry run in namespace ${namespace} reached both webhooks.`);
  if (refusal) throw new Error(`a dry run in namespace ${namespace} was refused; try another with -n: ${refusal}`);
  return fail(
    `A dry run in namespace ${namespace} got no answer from /${unanswered.join(' or /')}: requests pass unchecked.`,
    'Fix any failure above. If there is none, check that firewalls and NetworkPolicies ' +
      "let the control plane reach the pods' webhook port.",
  );
};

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
