// How to tell an operator to leave its PVCs when its object is deleted, by the object's `kindKey`.

const STRIMZI = 'set deleteClaim: false in its storage';
const PERCONA = 'remove its finalizers that end in -pvc';

export const CLAIM_OPT_OUTS: ReadonlyMap<string, string> = new Map([
  ['Kafka.kafka.strimzi.io', STRIMZI],
  ['KafkaNodePool.kafka.strimzi.io', STRIMZI],
  ['Elasticsearch.elasticsearch.k8s.elastic.co', 'set spec.volumeClaimDeletePolicy: DeleteOnScaledownOnly'],
  ['PerconaXtraDBCluster.pxc.percona.com', PERCONA],
  ['PerconaServerMongoDB.psmdb.percona.com', PERCONA],
  ['PerconaPGCluster.pgv2.percona.com', PERCONA],
  ['Kustomization.kustomize.toolkit.fluxcd.io', 'set spec.suspend: true'],
  ['HelmRelease.helm.toolkit.fluxcd.io', 'set spec.suspend: true'],
  ['Application.argoproj.io', 'remove its finalizer resources-finalizer.argocd.argoproj.io'],
]);
