// Projects that create machines and clusters, or manage many clusters.
import type { Row } from './row.ts';

export const CLUSTERS: readonly Row[] = [
  {
    name: /^aws\w+\.infrastructure\.cluster\.x-k8s\.io$/,
    owner: "Cluster API's AWS provider",
    runsAs: 'capa-controller',
    cost: 'leaks the cloud resource',
  },
  {
    name: /^kubeadm\.controlplane\.cluster\./,
    owner: "Cluster API's control plane provider",
    runsAs: 'kubeadm-control-plane',
    cost: 'deletes control plane machines in any order',
  },
  {
    name: /^machine\.cluster\.x-k8s\.io$/,
    owner: 'Cluster API',
    runsAs: 'capi-controller',
    cost: 'skips the drain, and leaks machines',
    wayOut:
      'If the drain is stuck, annotate the Machine with machine.cluster.x-k8s.io/exclude-node-draining, which ' +
      'ignores PDBs. If volumes do not detach, use machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach. ' +
      'The machine and its local data are then destroyed, even while pods write to them.',
    hints: {
      hook:
        'A hook is an annotation that its owner removes. Leave the one that ends in /kcp-cleanup to the control ' +
        'plane provider: removing it by hand can leave a dead etcd member.',
    },
  },
  {
    name: /^((cluster|machinepool)\.)?cluster\.x-k8s\.io/,
    owner: 'Cluster API',
    runsAs: 'capi-controller',
    cost: 'skips the drain, and leaks machines',
  },
  {
    name: /^baremetalhost\.metal3\.io$/,
    owner: "Metal3's Bare Metal Operator",
    runsAs: '',
    cost: 'leaves the host registered in Ironic, and perhaps running, with its disks not wiped',
    wayOut:
      'If cleaning fails, set spec.automatedCleaningMode: disabled, which leaves the data on the disks. If the BMC ' +
      'is unreachable, recent versions skip deprovisioning with the annotation baremetalhost.metal3.io/detached. ' +
      'The host then keeps running, so power it off yourself.',
  },
  {
    name: /^machine\.machine\.openshift\.io$/,
    owner: "OpenShift's Machine API",
    runsAs: 'machine-api-controllers',
    cost: 'skips the drain, and leaves the instance running',
    wayOut:
      'If the drain is stuck, annotate the Machine with machine.openshift.io/exclude-node-draining. That ignores ' +
      'PDBs, and destroys the instance with its pods and local data. An entry in spec.lifecycleHooks also blocks ' +
      'the deletion, until its owner removes it.',
  },
  {
    name: /^hive\.openshift\.io\/deprovision$/,
    owner: 'Hive',
    runsAs: 'hive-controllers',
    cost: "leaks the cluster's cloud resources",
    wayOut:
      'To give up the deprovision and finish, set spec.preserveOnDelete: true. Whatever is left of the cluster ' +
      'stays in the cloud, and you must delete it there.',
  },
  {
    name: /^hive\.openshift\.io\/dnszone$/,
    owner: 'Hive',
    runsAs: 'hive-controllers',
    cost: 'leaks the DNS zone',
    wayOut: 'To keep the zone at the DNS provider and finish, set spec.preserveOnDelete: true.',
  },
  {
    name: /^gardener$/,
    owner: 'Gardener',
    runsAs: '',
    cost: "skips Gardener's cleanup, which for a Shoot leaks its control plane and cloud resources",
    wayOut:
      'If a Shoot has an error code such as ERR_INFRA_DEPENDENCIES or ERR_INFRA_UNAUTHORIZED, annotate it with ' +
      'confirmation.gardener.cloud/force-deletion=true. Gardener then deletes its control plane, and leaves its ' +
      'cloud resources for you to delete.',
  },
  {
    name: /^machine\.sapcloud\.io\/machine-controller/,
    owner: "Gardener's machine controller manager",
    runsAs: 'machine-controller-manager',
    cost: 'can leave VMs running',
    wayOut:
      "If a Machine's drain is stuck, label the Machine with force-deletion=True. That deletes its pods in spite " +
      'of PDBs, and destroys the VM with its local data.',
  },
  {
    name: /^wrangler\.cattle\.io\/managed-etcd/,
    owner: 'the k3s or RKE2 server',
    runsAs: 'cloud',
    cost: 'leaves a dead etcd member',
  },
  { name: /controller\.cattle\.io\//, owner: 'Rancher', runsAs: 'rancher', cost: "skips Rancher's cleanup" },
  {
    name: /^azure\w+\.infrastructure\.cluster\.x-k8s\.io$/,
    owner: "Cluster API's Azure provider",
    runsAs: 'capz-controller',
    cost: 'leaks the cloud resource',
  },
  {
    name: /^gcp\w+\.infrastructure\.cluster\.x-k8s\.io$/,
    owner: "Cluster API's GCP provider",
    runsAs: 'capg-controller',
    cost: 'leaks the cloud resource',
  },
  {
    name: /^openstack\w+\.infrastructure\.cluster\.x-k8s\.io$/,
    owner: "Cluster API's OpenStack provider",
    runsAs: 'capo-controller',
    cost: 'leaks the cloud resource',
  },
  {
    name: /^vsphere\w+\.infrastructure\.cluster\.x-k8s\.io$/,
    owner: "Cluster API's vSphere provider",
    runsAs: 'capv-controller',
    cost: 'can leak VMs in vCenter',
  },
  {
    name: /^awsmanagedcontrolplane\.controlplane\.cluster\.x-k8s\.io$/,
    owner: "Cluster API's AWS provider",
    runsAs: 'capa-controller',
    cost: 'leaks the EKS cluster and its network',
  },
  {
    name: /^(machine(deployment|set)\.topology|addons)\.cluster\.x-k8s\.io$/,
    owner: 'Cluster API',
    runsAs: 'capi-controller',
    cost: 'leaves its templates or ClusterResourceSetBindings behind',
  },
  {
    name: /^hypershift\.openshift\.io\/finalizer$/,
    owner: 'HyperShift',
    runsAs: '',
    cost: "leaks the hosted cluster's machines and cloud resources",
    wayOut:
      "A HostedCluster or NodePool waits for its Cluster API Machines, so look at those in the control plane's " +
      'namespace. The annotation hypershift.openshift.io/destroy-grace-period also delays the end of a ' +
      "HostedCluster's deletion.",
  },
  {
    name: /^cluster\.open-cluster-management\.io\/resource-cleanup$/,
    owner: 'Open Cluster Management',
    runsAs: '',
    cost: "leaves the cluster's ManifestWorks and add-ons on the hub",
    wayOut:
      "The hub waits for the ManifestWorks and ManagedClusterAddOns in the cluster's namespace, which need the " +
      "cluster's agents. Only if that cluster is gone for good, remove their finalizers.",
  },
  {
    name: /^managedcluster-import-controller\.open-cluster-management\.io\//,
    owner: "Open Cluster Management's import controller",
    runsAs: 'managedcluster-import-controller',
    cost: 'can leave the klusterlet running on the managed cluster',
    wayOut:
      'To stop waiting for the managed cluster, set spec.hubAcceptsClient: false on its ManagedCluster. Its ' +
      'ManifestWorks are then deleted by force, and what they deployed may stay on that cluster.',
  },
  {
    name: /^karmada\.io\/cluster-controller$/,
    owner: 'Karmada',
    runsAs: 'karmada-controller-manager',
    cost: "can leave the cluster's Works behind",
    wayOut:
      'Karmada waits for the Works in the namespace karmada-es-CLUSTER, so look at those. In Pull mode, only the ' +
      'agent in the member cluster removes their finalizers.',
  },
  {
    name: /^wrangler\.cattle\.io\/machine-provision-remove$/,
    owner: 'Rancher',
    runsAs: 'rancher',
    cost: 'can leave the VM running at its provider',
    wayOut:
      'If the Job that deletes the VM has failed, annotate this object with ' +
      'provisioning.cattle.io/force-machine-remove=true. The VM may then keep running, so delete it at the ' +
      'provider first.',
  },
  {
    name: /^wrangler\.cattle\.io\/(provisioning-cluster|mgmt-cluster|rke-cluster|rke-control-plane)-remove$/,
    owner: 'Rancher',
    runsAs: 'rancher',
    cost: "can leave the downstream cluster's machines running",
  },
];
