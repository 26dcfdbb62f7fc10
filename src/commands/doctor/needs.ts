// Which features of kube/rbac.ts each process uses. A feature that is added there does not compile until it is here.
import { certificatePermissions, PERMISSIONS, type Permission } from '../../kube/rbac.ts';
import { REAPPLY } from './check.ts';
import type { Process } from './installation.ts';

export interface Setup {
  readonly serve: Process | undefined;
  readonly watchdog: Process | undefined;
  readonly agent: Pick<Process, 'account'> | undefined;
  /** Whether the watchdog's policy can make it delete a pod. */
  readonly removes: boolean;
}

export interface Need {
  readonly process: Pick<Process, 'account'>;
  readonly permissions: readonly Permission[];
  readonly fix: string;
}

type Feature = keyof typeof PERMISSIONS;
type Users = readonly (Pick<Process, 'account'> | undefined)[];

const ENABLE_REMOVAL =
  "The policy enables removal: set the chart's watchdog.removal to true. " +
  'To remove pods only where an override allows it, also set watchdog.resolve.enabled to false in the policy.';

/** The chart gives the webhook the same custom kinds as the watchdog. */
function customPermissions({ watchdog }: Setup, verbs: readonly string[]): Permission[] {
  const names = watchdog?.flag('--read-custom-resources')?.split(',').filter(Boolean) ?? [];
  return names.map((name) => {
    const [resource = '', ...group] = name.trim().split('.');
    return { scope: 'cluster', group: group.join('.'), resource, verbs };
  });
}

function usersOf({ serve, watchdog, agent, removes }: Setup): Record<Feature, Users> {
  return {
    webhook: [serve],
    certificates: serve?.has('--tls-secret') ? [serve] : [],
    watchdog: [watchdog],
    graph: [watchdog],
    controllers: watchdog?.has('--read-custom-resources') ? [serve, watchdog] : [],
    agent: [agent],
    reports: agent ? [serve, watchdog] : [],
    removal: removes ? [watchdog] : [],
    probe: watchdog?.has('--probe-admission') ? [watchdog] : [],
  };
}

export function needsOf(setup: Setup): Need[] {
  const { serve, watchdog } = setup;
  const need = (users: Users, permissions: readonly Permission[], fix = REAPPLY): Need[] =>
    users.flatMap((process) => (process && permissions.length > 0 ? [{ process, permissions, fix }] : []));
  const permissions = { ...PERMISSIONS, certificates: certificatePermissions(serve?.flag('--tls-secret') ?? '') };
  return [
    ...Object.entries(usersOf(setup)).flatMap(([feature, users]) =>
      need(users, permissions[feature as Feature], feature === 'removal' ? ENABLE_REMOVAL : REAPPLY),
    ),
    ...need([serve], customPermissions(setup, ['get', 'list'])),
    ...need([watchdog], customPermissions(setup, ['get', 'list', 'watch'])),
  ];
}
