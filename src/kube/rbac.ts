// The RBAC that each feature needs. The chart's roles are generated from this, and `doctor` checks against it.
import { groupOf, KINDS, type Kind } from './kinds.ts';
import { CONFIGURATION_NAME, HISTORY_CONFIG_MAP, WATCHDOG_LEASE } from './names.ts';

export interface Permission {
  /** `own` is the namespace that graceguard runs in. */
  readonly scope: 'cluster' | 'own' | 'kube-node-lease';
  readonly group: string;
  readonly resource: string;
  readonly verbs: readonly string[];
  readonly name?: string;
}

function on(kinds: readonly Kind[], verbs: readonly string[], scope: Permission['scope'] = 'cluster'): Permission[] {
  return kinds.map((kind) => ({
    scope,
    group: groupOf(KINDS[kind].apiVersion),
    resource: KINDS[kind].resource,
    verbs,
  }));
}

/** Many gets of one kind become one list, so the two go together. */
const READ = ['get', 'list'];

const DIAGNOSIS = [
  ...on(['Pod', 'Node', 'Namespace', 'PersistentVolumeClaim', 'PersistentVolume', 'CSINode', 'ResourceClaim'], READ),
  ...on(['ReplicationController', 'StatefulSet', 'Deployment', 'ReplicaSet', 'DaemonSet', 'Job', 'CronJob'], READ),
  ...on(['ResourceSlice'], ['list']),
  ...on(['Event'], ['list', 'create', 'patch']),
  ...on(['Lease'], READ, 'kube-node-lease'),
];

export function certificatePermissions(secret: string): Permission[] {
  const verbs = ['get', 'patch'];
  const configuration = { scope: 'cluster', group: 'admissionregistration.k8s.io', name: CONFIGURATION_NAME } as const;
  return [
    { scope: 'own', group: '', resource: 'secrets', name: secret, verbs },
    { ...configuration, resource: 'validatingwebhookconfigurations', verbs },
    { ...configuration, resource: 'mutatingwebhookconfigurations', verbs },
  ];
}

export const PERMISSIONS = {
  webhook: [
    ...DIAGNOSIS,
    ...on(['PodDisruptionBudget', 'HorizontalPodAutoscaler'], ['list']),
    ...on(['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration'], ['list']),
  ],
  certificates: certificatePermissions('graceguard-tls'),
  history: [
    { scope: 'own', group: '', resource: 'configmaps', name: HISTORY_CONFIG_MAP, verbs: ['get', 'create', 'patch'] },
  ],
  watchdog: [
    ...DIAGNOSIS,
    ...on(['Pod', 'PersistentVolumeClaim', 'Namespace'], ['watch']),
    ...on(['APIService'], READ),
    // RBAC cannot limit a create to one name.
    ...on(['Lease'], ['create'], 'own'),
    ...on(['Lease'], ['get', 'update'], 'own').map((rule) => ({ ...rule, name: WATCHDOG_LEASE })),
  ],
  /** What the watchdog reports beyond pods, PVCs and namespaces, and explains them with. It works without these. */
  graph: [
    ...on(['Node', 'PersistentVolume', 'VolumeAttachment', 'CustomResourceDefinition'], [...READ, 'watch']),
    ...on(['PodDisruptionBudget', 'Service', 'EndpointSlice'], READ),
    ...on(['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration'], ['list']),
  ],
  /** To find the controller of a custom object's finalizer. The chart grants it with `readCustomResources`. */
  controllers: on(['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding', 'Lease'], ['list']),
  agent: [
    ...on(['Pod'], ['list', 'watch']),
    ...on(['Node'], ['get']),
    ...on(['NodeReport'], ['get', 'create', 'patch']),
  ],
  reports: on(['NodeReport'], READ),
  removal: on(['Pod'], ['delete']),
  // RBAC has no verb for a dry run.
  probe: on(['Pod'], ['delete', 'patch']),
} satisfies Record<string, readonly Permission[]>;
