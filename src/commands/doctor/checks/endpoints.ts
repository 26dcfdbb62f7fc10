import { readyEndpoints } from '../../../cluster/client/inspection.ts';
import { CONFIGURATION_RESOURCES } from '../../../cluster/client/webhook-configurations.ts';
import { kubectl } from '../../../kube/kubectl.ts';
import { CONFIGURATION_NAME } from '../../../kube/names.ts';
import { messageOf } from '../../../util/errors.ts';
import { type Check, fail, type Outcome, ok, REAPPLY, warn } from '../check.ts';
import type { Installation } from '../installation.ts';
import { peerAt } from './peer.ts';

async function byUrl(installation: Installation, url: string): Promise<Outcome> {
  const { host } = new URL(url);
  // The API server may reach an address that this machine cannot.
  if (await installation.receipt()) return ok(`A server answers at ${host}.`);
  return peerAt(url, undefined).then(
    () => ok(`A server answers at ${host}.`),
    (error) =>
      fail(`The server is down: nothing answers at ${host} (${messageOf(error)}).`, 'Start graceguard serve there.'),
  );
}

export const endpoints: Check = {
  id: 'endpoints',
  async run(installation) {
    const { api, view, service, url } = installation;
    if (!service) return byUrl(installation, url ?? '');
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
  },
};
