// The objects that an operator would make from a manifest, if a rule looks them up.
import { groupOf, type KubeObject } from '../../kube/kinds.ts';
import { valueAt, type WorkloadTable } from '../../kube/pods/workload-table.ts';

/** KEDA's ScaledObject makes an autoscaler, and a workload such as a Rollout makes ReplicaSets. */
export function standInsFor(
  value: Record<string, unknown>,
  defaultNamespace: string,
  workloads: WorkloadTable,
): KubeObject[] {
  const { apiVersion, kind } = value;
  const at = (path: string): unknown => valueAt(value, path);
  const [name, namespace] = [String(at('metadata.name')), String(at('metadata.namespace') ?? defaultNamespace)];
  if (kind === 'ScaledObject' && groupOf(String(apiVersion)) === 'keda.sh') {
    const scaleTargetRef = {
      kind: at('spec.scaleTargetRef.kind') ?? 'Deployment',
      name: at('spec.scaleTargetRef.name'),
    };
    const spec = { scaleTargetRef, minReplicas: Math.max(1, Number(at('spec.minReplicaCount')) || 1) };
    return [{ kind: 'HorizontalPodAutoscaler', metadata: { name: `keda-hpa-${name}`, namespace }, spec } as KubeObject];
  }
  const row = workloads.of(value);
  if (!row?.podTemplate || !at('spec.selector') || /DaemonSet$/.test(row.kind)) return [];
  // A Rollout may take its template from a Deployment, but its pods still have its selector's labels.
  const labels = at(`${row.podTemplate}.metadata.labels`) ?? at('spec.selector.matchLabels');
  const metadata = {
    name: `${name}-${row.resource}`,
    namespace,
    labels,
    ownerReferences: [{ kind: row.kind, name, controller: true }],
  };
  const spec = { replicas: at('spec.replicas') ?? 1, template: { metadata: { labels } } };
  return [{ kind: 'ReplicaSet', metadata, spec } as KubeObject];
}
