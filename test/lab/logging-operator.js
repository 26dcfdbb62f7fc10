// An operator for Widgets that exists only as a Deployment, its pods, its RBAC and its log.
import { ownedBy, pod, workload } from '#test/support/objects.js';
import { defineKind } from './custom-kinds.js';
import { KubeletLogs } from './kubelet-logs.js';
import { markRunning } from './nodes.js';

const GROUP = 'widgetry.example';
const [NAMESPACE, NAME] = ['ops', 'widget-operator'];

/** A line as controller-runtime writes it. */
export function reconcilerError({ metadata: { namespace, name } }, error) {
  return JSON.stringify({ level: 'error', msg: 'Reconciler error', controllerKind: 'Widget', namespace, name, error });
}

/** For a lab with no controller manager. Of its two pods, `leader` holds the Lease. Their container is `manager`. */
export async function installLoggingOperator(lab) {
  const { admin } = lab;
  const [widgets, kubelet] = await Promise.all([
    defineKind(lab, 'Widget', GROUP),
    KubeletLogs.start(lab, 'w1'),
    lab.namespace(NAMESPACE),
  ]);
  await lab.grant(`system:serviceaccount:${NAMESPACE}:${NAME}`, [
    { apiGroups: [GROUP], resources: ['widgets'], verbs: ['list', 'watch', 'patch', 'update'] },
  ]);
  const containers = ['kube-rbac-proxy', 'manager'].map((name) => ({ name, image: 'never-pulled:1' }));
  const spec = { serviceAccountName: NAME, nodeName: 'w1', containers };
  const deployment = await admin.create(
    workload('Deployment', { namespace: NAMESPACE, name: NAME, replicas: 2, spec }),
  );
  await admin.setStatus(deployment, { replicas: 2, readyReplicas: 2 });
  const metadata = { labels: deployment.spec.selector.matchLabels, ...ownedBy('ReplicaSet', `${NAME}-5d9`) };
  const [standby, leader] = await Promise.all(
    ['aaaaa', 'bbbbb'].map(async (suffix) =>
      markRunning(admin, await admin.create(pod(NAMESPACE, `${NAME}-5d9-${suffix}`, { metadata, spec }))),
    ),
  );
  await admin.create({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { namespace: NAMESPACE, name: `4f2a.${GROUP}` },
    // It stays held for as long as any test runs.
    spec: {
      holderIdentity: `${leader.metadata.name}_0f3c`,
      renewTime: new Date(Date.now() + 3_600_000).toISOString().replace('Z', '000Z'),
    },
  });
  return { widgets, kubelet, deployment, leader, standby };
}
