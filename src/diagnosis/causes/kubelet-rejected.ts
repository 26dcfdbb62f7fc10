import type { Situation } from '../pods/situation.ts';

const REASONS = new Set([
  'AppArmor',
  'HostPortConflict',
  'InitContainerRestartPolicyForbidden',
  'InvalidNodeInfo',
  'MatchNodeSelector',
  'NodeAffinity',
  'NodeName',
  'NodePorts',
  'NodeSelectorMismatching',
  'NodeShutdown',
  'PodFeatureUnsupported',
  'PodFitsHostPorts',
  'PodLevelResourcesNotSupported',
  'PodOSNotSupported',
  'PodOSSelectorNodeLabelDoesNotMatch',
  'SMTAlignmentError',
  'SupplementalGroupsPolicyNotSupported',
  'SysctlForbidden',
  'TaintToleration',
  'TopologyAffinityError',
  'UnexpectedAdmissionError',
  'VolumeAttachmentLimitExceeded',
]);

/** Older kubelets put only "Pod " before the message, which some evictions of running pods also start with. */
const MESSAGES = [
  /^Pod (was rejected|Predicate |The node had condition|The node was low on resource: \[)/,
  /^Pod Node (didn't have enough|is in progress of shutting)/,
];

export function wasRejected({ pod }: Situation): boolean {
  const { phase, reason = '', message = '' } = pod.status ?? {};
  return (
    phase === 'Failed' &&
    (REASONS.has(reason) || reason.startsWith('OutOf') || MESSAGES.some((each) => each.test(message)))
  );
}
