import pMap from 'p-map';
import { type Access, accountMay, describeAccess } from '../../../cluster/client/inspection.ts';
import { groupBy, unique, uniqueBy } from '../../../util/collections.ts';
import { type Check, fail, ok, skip } from '../check.ts';
import type { Installation } from '../installation.ts';
import { type Need, needsOf, type Setup } from '../needs.ts';
import { removes } from './removal.ts';

const AT_ONCE = 8;

async function setupOf(installation: Installation): Promise<Setup> {
  const [serve, watchdog] = await Promise.all([installation.process('serve'), installation.process('watchdog')]);
  // The policy check and the agents check each report what they cannot read.
  const policy = watchdog && (await installation.policyOf(watchdog).catch(() => undefined));
  const agent = await installation.agent().catch(() => undefined);
  return { serve, watchdog, agent, removes: policy !== undefined && removes(policy, installation.view.now()) };
}

function accessesOf({ process, permissions }: Need): Access[] {
  const namespaces = { cluster: undefined, own: process.account.namespace, 'kube-node-lease': 'kube-node-lease' };
  return permissions.flatMap(({ scope, group, resource: path, name, verbs }) => {
    const [resource = '', subresource] = path.split('/');
    return verbs.map((verb) => ({ namespace: namespaces[scope], group, resource, subresource, name, verb }));
  });
}

/** Adds the group of a custom resource. */
function describe(access: Access): string {
  const isCustom = access.group.includes('.') && !access.group.endsWith('.k8s.io');
  return describeAccess(isCustom ? { ...access, resource: `${access.resource}.${access.group}` } : access);
}

export const rights: Check = {
  id: 'rights',
  async run(installation) {
    const needs = needsOf(await setupOf(installation));
    if (needs.length === 0) return skip('No Deployment of graceguard names a ServiceAccount.');
    const asked = uniqueBy(
      needs.flatMap((need) => accessesOf(need).map((access) => ({ ...need, access }))),
      ({ process, access }) => JSON.stringify([process.account.name, access]),
    );
    const allowed = await pMap(asked, ({ process, access }) => accountMay(installation.api, process.account, access), {
      concurrency: AT_ONCE,
    });
    const lacking = asked.filter((_, index) => !allowed[index]);
    if (lacking.length === 0) return ok('The ServiceAccounts have all the RBAC permissions that they need.');
    const lines = [...groupBy(lacking, ({ process }) => process.account.name)].map(
      ([name, own]) => `ServiceAccount ${name} cannot ${unique(own.map(({ access }) => describe(access))).join(', ')}.`,
    );
    return fail(lines.join(' '), unique(lacking.map(({ fix }) => fix)).join(' '));
  },
};
