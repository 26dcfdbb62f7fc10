import pMap from 'p-map';
import { type Access, accountMay, describeAccess } from '../../../cluster/client/inspection.ts';
import { certificatePermissions, PERMISSIONS, type Permission } from '../../../kube/rbac.ts';
import { lookupPermissions } from '../../../rules/custom/lookups.ts';
import { groupBy, unique, uniqueBy } from '../../../util/collections.ts';
import { type Check, fail, ok, REAPPLY, skip } from '../check.ts';
import type { Installation, Process } from '../installation.ts';
import { removes } from './removal.ts';

const AT_ONCE = 8;
const ENABLE_REMOVAL =
  "The policy enables removal: set the chart's watchdog.removal to true. " +
  'To remove pods only where an override allows it, also set watchdog.resolve.enabled to false in the policy.';
const GRANT_LOOKUPS =
  "A custom rule's lookup needs that. List the rule in the chart's policy.customRules or webhook.customRules.";

type Feature = keyof typeof PERMISSIONS;
type Users = readonly (Pick<Process, 'account'> | undefined)[];

interface Need {
  readonly account: Process['account'];
  readonly access: Access;
  readonly fix: string;
}

function needed(users: Users, permissions: readonly Permission[], fix = REAPPLY): Need[] {
  return users
    .flatMap((user) => user?.account ?? [])
    .flatMap((account) =>
      permissions.flatMap(({ scope, group, resource, name, verbs }) => {
        const namespace = { cluster: undefined, own: account.namespace, 'kube-node-lease': scope }[scope];
        return verbs.map((verb) => ({ account, access: { namespace, group, resource, name, verb }, fix }));
      }),
    );
}

async function needsOf(installation: Installation): Promise<Need[]> {
  const [serve, watchdog] = await Promise.all([installation.process('serve'), installation.process('watchdog')]);
  // The policy check and the agents check each report what they cannot read.
  const policy = watchdog && (await installation.policyOf(watchdog).catch(() => undefined));
  const servedPolicy = serve && (await installation.policyOf(serve).catch(() => undefined));
  const agent = await installation.agent().catch(() => undefined);
  const [secret, customKinds] = [serve?.flag('--tls-secret'), watchdog?.flag('--read-custom-resources')];
  // A feature that is added to kube/rbac.ts does not compile until it is here.
  const users: Record<Feature, Users> = {
    webhook: [serve],
    certificates: secret ? [serve] : [],
    history: serve?.has('--history-namespace') ? [serve] : [],
    watchdog: [watchdog],
    graph: [watchdog],
    controllers: customKinds ? [serve, watchdog] : [],
    agent: [agent],
    reports: agent ? [serve, watchdog] : [],
    removal: policy && removes(policy, installation.view.now()) ? [watchdog] : [],
    probe: watchdog?.has('--probe-admission') ? [watchdog] : [],
  };
  // The chart gives the webhook the same custom kinds as the watchdog.
  const custom = (...verbs: string[]): Permission[] =>
    (customKinds?.split(',') ?? []).map((name) => {
      const [resource = '', ...group] = name.trim().split('.');
      return { scope: 'cluster', group: group.join('.'), resource, verbs };
    });
  return [
    ...Object.entries({ ...PERMISSIONS, certificates: certificatePermissions(secret ?? '') }).flatMap(
      ([feature, permissions]) =>
        needed(users[feature as Feature], permissions, feature === 'removal' ? ENABLE_REMOVAL : REAPPLY),
    ),
    ...needed([serve], custom('get', 'list')),
    ...needed([serve], servedPolicy ? lookupPermissions(servedPolicy.file.customRules) : [], GRANT_LOOKUPS),
    ...needed([watchdog], custom('get', 'list', 'watch')),
  ];
}

/** Adds the group of a custom resource. */
function describe(access: Access): string {
  const isCustom = access.group.includes('.') && !access.group.endsWith('.k8s.io');
  return describeAccess(isCustom ? { ...access, resource: `${access.resource}.${access.group}` } : access);
}

export const rights: Check = async (installation) => {
  const asked = uniqueBy(await needsOf(installation), ({ account, access }) => JSON.stringify([account.name, access]));
  if (asked.length === 0) return skip('No Deployment of graceguard names a ServiceAccount.');
  const allowed = await pMap(asked, ({ account, access }) => accountMay(installation.api, account, access), {
    concurrency: AT_ONCE,
  });
  const lacking = asked.filter((_, index) => !allowed[index]);
  if (lacking.length === 0) return ok('The ServiceAccounts have all the RBAC permissions that they need.');
  const lines = [...groupBy(lacking, ({ account }) => account.name)].map(
    ([name, own]) => `ServiceAccount ${name} cannot ${unique(own.map(({ access }) => describe(access))).join(', ')}.`,
  );
  return fail(lines.join(' '), unique(lacking.map(({ fix }) => fix)).join(' '));
};
