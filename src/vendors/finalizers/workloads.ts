// Projects that schedule, scale or run workloads and virtual machines.
import type { Row } from './row.ts';

export const WORKLOADS: readonly Row[] = [
  {
    name: /^finalizer\.keda\.sh$/,
    owner: 'KEDA',
    runsAs: 'keda-operator',
    cost: "skips restoring the target's replica count",
  },
  {
    name: /^kueue\.x-k8s\.io\/managed$/,
    owner: 'Kueue',
    runsAs: 'kueue',
    cost: 'may make Kueue miscount its quota',
    byDesign:
      'Kueue keeps a pod of a group until the group finishes, or the pod is replaced. Only if you want to end ' +
      "every pod of the group, delete the group's Workload.",
  },
  {
    name: /^kueue\.x-k8s\.io\//,
    owner: 'Kueue',
    runsAs: 'kueue',
    cost: 'may make Kueue miscount its quota',
    hints: {
      'in-use': "To evict a queue's workloads instead, set its spec.stopPolicy to HoldAndDrain.",
    },
  },
  {
    name: /foregroundDeleteVirtualMachine$/,
    owner: 'KubeVirt',
    runsAs: 'virt-controller',
    cost: 'can let a second guest start while this one runs',
  },
  {
    name: /^ray\.io\/gcs-ft-redis-cleanup-finalizer$/,
    owner: 'KubeRay',
    runsAs: 'kuberay-operator',
    cost: "leaves the RayCluster's keys in Redis",
    wayOut:
      "KubeRay waits for a Job that deletes the RayCluster's keys, so Redis must be reachable. Recent versions " +
      'give up after 5 minutes, or the seconds in the annotation ray.io/gcs-ft-deletion-timeout, and leave the ' +
      'keys.',
  },
  {
    name: /^chaos-mesh\/records$/,
    owner: 'Chaos Mesh',
    runsAs: 'chaos-controller-manager',
    cost: 'can leave the injected fault active',
    wayOut:
      'To finish without recovering the targets, add the annotation ' +
      'chaos-mesh.chaos-mesh.org/cleanFinalizer=forced. The fault may stay active in them, so restart the target ' +
      'pods afterwards.',
  },
  {
    name: /^kubevirt\.io\/virtualMachineControllerFinalize$/,
    owner: 'KubeVirt',
    runsAs: 'virt-controller',
    cost: 'can delete the VirtualMachine while its guest still runs',
  },
  {
    name: /foregroundDeleteKubeVirt$/,
    owner: "KubeVirt's operator",
    runsAs: 'virt-operator',
    cost: "leaves KubeVirt's webhooks and APIServices behind, which can block the deletion of namespaces",
  },
  {
    name: /^snapshot\.kubevirt\.io\/snapshot-source-protection$/,
    owner: 'KubeVirt',
    runsAs: 'virt-controller',
    cost: 'deletes the source of a snapshot in progress',
    wayOut:
      'A VirtualMachine stays while a VirtualMachineSnapshot of it is in progress. Wait for that snapshot, or ' +
      'delete it, which loses the snapshot.',
  },
  {
    name: /^operator\.cdi\.kubevirt\.io$/,
    owner: "the Containerized Data Importer's operator",
    runsAs: 'cdi-operator',
    cost: "can leave the importer's webhooks and APIServices behind",
  },
  {
    name: /^ray\.io\/rayjob-finalizer$/,
    owner: 'KubeRay',
    runsAs: 'kuberay-operator',
    cost: 'can leave the job running in its RayCluster',
  },
  {
    name: /^inferenceservice\.finalizers$/,
    owner: 'KServe',
    runsAs: 'kserve-controller',
    cost: 'leaves its TrainedModels behind',
  },
  {
    name: /^clean-metrics-in-db$/,
    owner: 'Katib',
    runsAs: 'katib-controller',
    cost: "leaves the Trial's metrics in Katib's database",
    wayOut:
      "Katib deletes a Trial's metrics through katib-db-manager, so that Deployment and its database must be " +
      'running.',
  },
  {
    name: /^domainmappings\.serving\.knative\.dev$/,
    owner: 'Knative Serving',
    runsAs: '',
    cost: 'can leave the ClusterDomainClaim, so no other namespace can use the domain',
  },
  {
    name: /^routes\.serving\.knative\.dev$/,
    owner: 'Knative Serving',
    runsAs: '',
    cost: 'leaves Revisions marked as routed, so they are not garbage collected',
  },
];
