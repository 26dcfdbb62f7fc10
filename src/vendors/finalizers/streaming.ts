// Message brokers and stream processors.
import type { Row } from './row.ts';

const UNMANAGE_TOPIC = 'To keep the topic in Kafka and finish, add the annotation strimzi.io/managed: "false".';

export const STREAMING: readonly Row[] = [
  {
    name: /^strimzi\.io\/topic-operator$/,
    owner: "Strimzi's topic operator",
    runsAs: 'entity-operator',
    cost: 'leaves the topic in Kafka',
    apart: true,
    hints: {
      network: UNMANAGE_TOPIC,
      permission: UNMANAGE_TOPIC,
      disabled:
        "Kafka has delete.topic.enable=false. Only if you want to destroy the topic's messages, set it to true in " +
        "the Kafka's spec.kafka.config. To keep them and finish, annotate the KafkaTopic with " +
        'strimzi.io/managed=false.',
    },
  },
  {
    name: /^deletion\.finalizers\.rabbitmqclusters\.rabbitmq\.com$/,
    owner: 'the RabbitMQ cluster operator',
    runsAs: 'rabbitmq-cluster-operator',
    cost: 'can leave the pods Terminating in their preStop checks, unless you label them skipPreStopChecks=true',
  },
  {
    name: /^deletion\.finalizers\.(queues|vhosts|shovels|federations)\.rabbitmq\.com$/,
    owner: 'the RabbitMQ messaging topology operator',
    runsAs: 'messaging-topology-operator',
    cost: 'leaves the queue, vhost, shovel or federation in RabbitMQ',
    wayOut:
      'To keep it in RabbitMQ and finish, set spec.deletionPolicy: retain. The operator still needs its ' +
      'credentials. A Queue with spec.deleteIfEmpty or spec.deleteIfUnused waits until it has no messages or no ' +
      'consumers.',
  },
  {
    name: /^deletion\.finalizers\.\w+\.rabbitmq\.com$/,
    owner: 'the RabbitMQ messaging topology operator',
    runsAs: 'messaging-topology-operator',
    cost: 'leaves what this object declared in RabbitMQ',
  },
  {
    name: /^cloud\.streamnative\.io\/finalizer$/,
    owner: 'the Pulsar resources operator',
    runsAs: '',
    cost: 'leaves the tenant, namespace or topic in Pulsar',
    wayOut:
      'To keep a tenant, namespace or topic in Pulsar and finish, set spec.lifecyclePolicy: KeepAfterDeletion. ' +
      'Keep its PulsarConnection until then.',
  },
  {
    name: /^flinkdeployments\.flink\.apache\.org\/finalizer$/,
    owner: 'the Flink operator',
    runsAs: 'flink-kubernetes-operator',
    cost: 'skips any last savepoint, and can leave high availability data behind',
    wayOut:
      'A session cluster waits for its FlinkSessionJobs and other running jobs. If a last savepoint fails, set ' +
      'kubernetes.operator.job.savepoint-on-deletion: "false" in spec.flinkConfiguration, which loses the state ' +
      'since the previous savepoint.',
  },
  {
    name: /^flinksessionjobs\.flink\.apache\.org\/finalizer$/,
    owner: 'the Flink operator',
    runsAs: 'flink-kubernetes-operator',
    cost: 'can leave the job running in its session cluster',
    wayOut:
      'The operator cancels the job through its session cluster, which must be reachable. If a last savepoint ' +
      'fails, set kubernetes.operator.job.savepoint-on-deletion: "false" in spec.flinkConfiguration, which loses ' +
      'the state since the previous savepoint.',
  },
  {
    name: /^operator\.redpanda\.com\/finalizer$/,
    owner: 'the Redpanda operator',
    runsAs: '',
    cost: "can leave a topic, user or schema in Redpanda, or a cluster's resources in Kubernetes",
  },
  {
    name: /^kafka\.(namespaced\.)?triggers\.eventing\.knative\.dev$/,
    owner: "Knative's Kafka broker",
    runsAs: '',
    cost: "can leave the Trigger's consumer running",
  },
];
