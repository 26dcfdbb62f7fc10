// Load balancers, gateways, meshes and network plugins.
import type { Row } from './row.ts';

const UNPROTECT_BALANCER =
  'Only if you want to destroy the load balancer, set deletion_protection.enabled=false in the annotation that ends ' +
  'in load-balancer-attributes.';

export const NETWORKING: readonly Row[] = [
  {
    name: /^networking\.gke\.io\/neg-finalizer$/,
    owner: "GKE's NEG controller",
    runsAs: 'cloud',
    cost: 'leaks the network endpoint groups',
    wayOut:
      'Google Cloud does not delete a network endpoint group that a backend service uses. If one does, remove the ' +
      'group from its backends, which ends the traffic to those pods.',
  },
  {
    name: /^(networking\.gke\.io|gke\.networking\.io)\//,
    owner: "GKE's ingress controller",
    runsAs: 'cloud',
    cost: 'leaks parts of the cloud load balancer',
  },
  {
    name: /^group\.ingress\.k8s\.aws\//,
    owner: 'the AWS load balancer controller',
    runsAs: 'load-balancer-controller',
    cost: 'leaks the cloud load balancer and its security groups',
    loggedAsSuffix: true,
    hints: { protected: UNPROTECT_BALANCER },
  },
  {
    name: /^(service|ingress|elbv2)\.k8s\.aws\//,
    owner: 'the AWS load balancer controller',
    runsAs: 'load-balancer-controller',
    cost: 'leaks the cloud load balancer and its security groups',
    hints: { protected: UNPROTECT_BALANCER },
  },
  {
    name: /^tigera\.io\/cni-protector$/,
    owner: 'the Tigera operator',
    runsAs: 'tigera-operator',
    cost: 'removes RBAC that the network plugin needs to stop pods',
  },
  {
    name: /^gateway\.k8s\.aws\/(alb|nlb)$/,
    owner: 'the AWS load balancer controller',
    runsAs: 'load-balancer-controller',
    cost: 'leaks the cloud load balancer and its security groups',
  },
  {
    name: /^gateway\.k8s\.aws\//,
    owner: 'the AWS load balancer controller',
    runsAs: 'load-balancer-controller',
    cost: 'deletes settings that a Gateway or a route may still use',
  },
  {
    name: /^networking\.k8s\.aws\/resource-cleanup$/,
    owner: "EKS's VPC resource controller",
    runsAs: 'cloud',
    cost: "can leak the node's network interfaces",
  },
  {
    name: /^gateway-exists-finalizer\.gateway\.networking\.k8s\.io$/,
    owner: "the GatewayClass's controller",
    runsAs: '',
    cost: 'leaves its Gateways without a class',
    wayOut:
      'A GatewayClass stays while a Gateway in any namespace names it in spec.gatewayClassName. Move those ' +
      'Gateways to another class, or delete them, which ends their traffic.',
  },
  {
    name: /^gateway-operator\.konghq\.com\/wait-for-owner$/,
    owner: 'the Kong operator',
    runsAs: '',
    cost: "deletes a part of a DataPlane, which can end the DataPlane's traffic",
    wayOut:
      'It stays until the DataPlane that owns this object is deleted. Only if you want to end its traffic, delete ' +
      'the DataPlane, or the Gateway that owns it.',
  },
  {
    name: /^gateway\.konghq\.com\/konnect-cleanup$/,
    owner: 'the Kong operator',
    runsAs: '',
    cost: 'leaves the entity in Konnect',
  },
  {
    name: /^konnect\.konghq\.com\/konnectapiauth-in-use$/,
    owner: 'the Kong operator',
    runsAs: '',
    cost: 'takes away the credentials that other objects need to clean up in Konnect',
  },
  {
    name: /^finalizers\.consul\.hashicorp\.com$/,
    owner: 'Consul',
    runsAs: 'connect-injector',
    cost: 'leaves the config entry in force in Consul',
  },
  {
    name: /^tailscale\.com\/finalizer$/,
    owner: 'the Tailscale operator',
    runsAs: '',
    cost: "can leave a proxy running in the operator's namespace, and its device in the tailnet",
    hints: {
      permission:
        "To delete a proxy's device from the tailnet, the operator's OAuth client needs the scope devices:core.",
    },
  },
  {
    name: /^(kubeovn\.io\/)?kube-ovn-controller$/,
    owner: 'Kube-OVN',
    runsAs: 'kube-ovn-controller',
    cost: 'can leave addresses and rules in OVN, or delete a Subnet that pods still use',
    wayOut:
      'A Subnet stays while status.v4usingIPs or status.v6usingIPs counts addresses in use. Look in ips.kubeovn.io ' +
      'for the pods that hold them.',
  },
];
