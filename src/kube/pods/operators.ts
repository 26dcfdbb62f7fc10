// Known custom kinds that own pods. Each is exclusive unless its source shows that two copies may overlap.
import type { WorkloadKind } from './workload-table.ts';

const TEMPLATE = 'spec.template';
const GRACE = 'terminationGracePeriodSeconds';

type Row = Omit<WorkloadKind, 'group' | 'kind' | 'resource' | 'listed'>;

/** Each of these projects names its resource by adding an s. */
function project(group: string, rows: Readonly<Record<string, Row>>): WorkloadKind[] {
  return Object.entries(rows).map(([kind, row]) => ({
    group,
    kind,
    resource: `${kind.toLowerCase()}s`,
    listed: false,
    ...row,
  }));
}

export const OPERATORS: readonly WorkloadKind[] = [
  ...project('argoproj.io', {
    Rollout: { exclusive: false, podTemplate: TEMPLATE },
    Workflow: { exclusive: false },
  }),
  ...project('apps.kruise.io', {
    CloneSet: { exclusive: false, podTemplate: TEMPLATE },
    StatefulSet: { exclusive: true, podTemplate: TEMPLATE },
    DaemonSet: { exclusive: false, podTemplate: TEMPLATE },
    BroadcastJob: { exclusive: false, podTemplate: TEMPLATE },
  }),
  ...project('apps.openshift.io', { DeploymentConfig: { exclusive: false, podTemplate: TEMPLATE } }),
  ...project('keda.sh', { ScaledJob: { exclusive: false, podTemplate: 'spec.jobTargetRef.template' } }),
  ...project('tekton.dev', { TaskRun: { exclusive: false } }),
  ...project('sparkoperator.k8s.io', {
    SparkApplication: { exclusive: true, gracePeriod: `spec.driver.${GRACE}`, workers: { 'spark-role': 'executor' } },
  }),
  ...project('kubevirt.io', {
    VirtualMachine: { exclusive: true, gracePeriod: `spec.template.spec.${GRACE}`, neverZero: true },
    VirtualMachineInstance: { exclusive: true, gracePeriod: `spec.${GRACE}`, neverZero: true, immutable: true },
  }),
  ...project('core.strimzi.io', { StrimziPodSet: { exclusive: true } }),
  ...project('kafka.strimzi.io', {
    Kafka: { exclusive: true, gracePeriod: `spec.kafka.template.pod.${GRACE}` },
    KafkaNodePool: { exclusive: true, gracePeriod: `spec.template.pod.${GRACE}` },
    KafkaConnect: { exclusive: true, gracePeriod: `spec.template.pod.${GRACE}` },
  }),
  ...project('postgresql.cnpg.io', { Cluster: { exclusive: true, gracePeriod: 'spec.stopDelay', neverZero: true } }),
  ...project('rabbitmq.com', { RabbitmqCluster: { exclusive: true, gracePeriod: `spec.${GRACE}` } }),
];
