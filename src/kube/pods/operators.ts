// Known custom kinds that own pods. Each is exclusive unless its source shows that two copies may overlap.
import type { WorkloadKind } from './workload-table.ts';

const TEMPLATE = 'spec.template';
const GRACE = 'terminationGracePeriodSeconds';

const OVERLAPPING = { exclusive: false, podTemplate: TEMPLATE };

/** Each of these projects names its resource by adding an s. */
function project(group: string, rows: Readonly<Record<string, Partial<WorkloadKind>>>): WorkloadKind[] {
  return Object.entries(rows).map(([kind, row]) => ({
    group,
    kind,
    resource: `${kind.toLowerCase()}s`,
    listed: false,
    exclusive: true,
    ...row,
  }));
}

export const OPERATORS: readonly WorkloadKind[] = [
  ...project('argoproj.io', {
    Rollout: OVERLAPPING,
    Workflow: { exclusive: false },
  }),
  ...project('apps.kruise.io', {
    CloneSet: OVERLAPPING,
    StatefulSet: { podTemplate: TEMPLATE },
    DaemonSet: OVERLAPPING,
    BroadcastJob: OVERLAPPING,
  }),
  ...project('apps.openshift.io', { DeploymentConfig: OVERLAPPING }),
  ...project('keda.sh', { ScaledJob: { exclusive: false, podTemplate: 'spec.jobTargetRef.template' } }),
  ...project('tekton.dev', { TaskRun: { exclusive: false } }),
  ...project('sparkoperator.k8s.io', {
    SparkApplication: { gracePeriod: `spec.driver.${GRACE}`, workers: { 'spark-role': 'executor' } },
  }),
  ...project('kubevirt.io', {
    VirtualMachine: { gracePeriod: `spec.template.spec.${GRACE}`, neverZero: true },
    VirtualMachineInstance: { gracePeriod: `spec.${GRACE}`, neverZero: true, immutable: true },
  }),
  ...project('core.strimzi.io', { StrimziPodSet: {} }),
  ...project('kafka.strimzi.io', {
    Kafka: { gracePeriod: `spec.kafka.template.pod.${GRACE}` },
    KafkaNodePool: { gracePeriod: `spec.template.pod.${GRACE}` },
    KafkaConnect: { gracePeriod: `spec.template.pod.${GRACE}` },
  }),
  ...project('postgresql.cnpg.io', { Cluster: { gracePeriod: 'spec.stopDelay', neverZero: true } }),
  ...project('rabbitmq.com', { RabbitmqCluster: { gracePeriod: `spec.${GRACE}` } }),
];
