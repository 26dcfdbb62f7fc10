// Operators that manage resources in a cloud.
import type { Row } from './row.ts';

const EKS_AUTO_MODE = { label: 'eks.amazonaws.com/compute-type', value: 'auto', service: 'EKS Auto Mode' };

export const CLOUDS: readonly Row[] = [
  {
    name: /^karpenter\.sh\/termination$/,
    owner: 'Karpenter',
    runsAs: 'karpenter',
    cost: 'skips the drain and the termination, so the machine may keep running',
    hosted: EKS_AUTO_MODE,
  },
  {
    name: /^finalizer\.managedresource\.crossplane\.io$/,
    owner: "the kind's Crossplane provider",
    runsAs: '',
    cost: 'leaks the external resource',
    wayOut:
      'To keep the external resource and finish, set spec.managementPolicies to ["Observe"], with no Delete or *.',
    clusterScopedWayOut: 'On this kind, spec.deletionPolicy: Orphan does the same.',
  },
  { name: /^in-use\.crossplane\.io$/, owner: 'Crossplane', runsAs: '', cost: 'breaks the resources that use this one' },
  {
    name: /\.services\.k8s\.aws\//,
    owner: 'the ACK controller',
    runsAs: '',
    cost: 'leaks the cloud resource',
    wayOut: 'To keep the AWS resource and finish, add the annotation services.k8s.aws/deletion-policy: retain.',
  },
  {
    name: /^cnrm\.cloud\.google\.com\/finalizer$/,
    owner: 'Config Connector',
    runsAs: 'cnrm-controller',
    cost: 'leaks the cloud resource',
    wayOut: 'To keep the cloud resource and finish, add the annotation cnrm.cloud.google.com/deletion-policy: abandon.',
  },
  {
    name: /^cnrm\..*\/deletion-defender$/,
    owner: 'Config Connector',
    runsAs: 'deletiondefender',
    cost: 'can let the cloud resource be destroyed',
  },
  {
    name: /^serviceoperator\.azure\.com\//,
    owner: 'Azure Service Operator',
    runsAs: 'azureserviceoperator',
    cost: 'leaks the cloud resource',
    wayOut:
      'To keep the Azure resource and finish, add the annotation serviceoperator.azure.com/reconcile-policy: ' +
      'detach-on-delete.',
  },
  {
    name: /^finalizers\.tf\.contrib\.fluxcd\.io$/,
    owner: 'Tofu Controller',
    runsAs: '',
    cost: 'leaves the infrastructure running, unmanaged',
    wayOut:
      'To keep the infrastructure and skip the destroy, set spec.destroyResourcesOnDeletion: false. Back up the ' +
      'Terraform state first. The controller does nothing while spec.suspend is true.',
    hints: {
      locked:
        'If the state is locked and no run is in progress, set spec.tfstate.forceUnlock: "yes", and ' +
        'spec.tfstate.lockIdentifier to the ID of the lock. Unlocking during a run can corrupt the state.',
    },
  },
  {
    name: /^tf\.dependency\.of\./,
    owner: 'Tofu Controller',
    runsAs: '',
    cost: 'can destroy infrastructure that another Terraform object depends on',
    byDesign:
      'It stays until the Terraform object named at the end of the finalizer is deleted, because that one depends ' +
      'on this one. Deleting that object destroys its infrastructure if it has spec.destroyResourcesOnDeletion: ' +
      'true.',
  },
  {
    name: /^workspace\.app\.terraform\.io\/finalizer$/,
    owner: 'the HCP Terraform operator',
    runsAs: '',
    cost: 'leaves the workspace and its infrastructure, unmanaged',
    wayOut:
      'To keep the workspace and its infrastructure and finish, set spec.deletionPolicy: retain. With soft, the ' +
      'operator waits until the workspace manages no resources. With destroy, it waits for a destroy run to ' +
      'succeed.',
  },
  {
    name: /^module\.app\.terraform\.io\/finalizer$/,
    owner: 'the HCP Terraform operator',
    runsAs: '',
    cost: "leaves the module's infrastructure running, unmanaged",
    wayOut:
      'To keep the infrastructure and finish, set both spec.deletionPolicy: retain and spec.destroyOnDeletion: ' +
      'false. This does not cancel a destroy run that has started.',
  },
  {
    name: /^(project|agentpool|agenttoken)\.app\.terraform\.io\/finalizer$/,
    owner: 'the HCP Terraform operator',
    runsAs: '',
    cost: 'leaves the project, agent pool or tokens in HCP Terraform',
    wayOut: 'To keep it in HCP Terraform and finish, set spec.deletionPolicy: retain. Agent tokens then stay valid.',
  },
  {
    name: /^finalizer\.stack\.pulumi\.com$/,
    owner: 'the Pulumi operator',
    runsAs: '',
    cost: "leaves the stack's resources running, unmanaged",
    wayOut:
      "To keep the stack's resources and finish, set spec.destroyOnFinalize: false. A destroy runs in a workspace " +
      'pod, which cannot be created in a Terminating namespace.',
  },
  {
    name: /^karpenter\.k8s\.aws\/termination$/,
    owner: 'Karpenter',
    runsAs: 'karpenter',
    cost: 'leaks the instance profile and launch templates, and leaves NodeClaims without their class',
    wayOut:
      'An EC2NodeClass stays while NodeClaims use it. Point their NodePools at another class, and Karpenter ' +
      'replaces the nodes. That evicts their pods, and destroys their local data.',
  },
  {
    name: /^finalizer\.apiextensions\.crossplane\.io$/,
    owner: 'Crossplane',
    runsAs: '',
    cost: "can leave the claim's composite resource behind",
    wayOut:
      'With spec.compositeDeletePolicy: Foreground, a claim waits until all its composed resources are gone, so ' +
      'look for the one that is stuck.',
  },
  {
    name: /^(defined|offered)\.apiextensions\.crossplane\.io$/,
    owner: 'Crossplane',
    runsAs: '',
    cost: 'can leave composite resources and claims with no controller to finish their deletion',
    wayOut:
      'Crossplane deletes every composite resource and claim of this definition, and waits until they are gone. ' +
      'Look for those that are left, in all namespaces.',
  },
  {
    name: /^usage\.apiextensions\.crossplane\.io$/,
    owner: 'Crossplane',
    runsAs: '',
    cost: 'ends the protection of a resource that may still be in use',
    wayOut:
      'A Usage that is part of a composition stays until the resource in its spec.by is gone, so look at that one ' +
      'first.',
  },
];
