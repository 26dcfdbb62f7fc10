import type { Pod } from '../../kube/kinds.ts';
import { truncate } from '../../util/text.ts';
import { fromPod, listContainers, restartKubelet } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import { step } from '../types.ts';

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
const MESSAGE =
  /^Pod (was rejected|Predicate |The node had condition|The node was low on resource: \[|Node didn't have enough|Node is in progress of shutting)/;

function wasRejected({ status }: Pod): boolean {
  const { phase, reason = '', message = '' } = status ?? {};
  return phase === 'Failed' && (REASONS.has(reason) || reason.startsWith('OutOf') || MESSAGE.test(message));
}

export const kubeletRejected: CauseRule = {
  id: 'kubelet-rejected',
  kubeletsWord: true,
  explain(situation) {
    const { pod, nodeName } = situation;
    if (!wasRejected(pod)) return undefined;
    return {
      summary: `The kubelet on ${nodeName} refused the pod at its own admission, and never confirmed the deletion.`,
      evidence: [
        fromPod(
          situation,
          `${pod.status?.reason ?? 'Rejected'}: ${truncate(pod.status?.message ?? 'no message', 300)}`,
        ),
      ],
      steps: [
        step(
          'repair',
          "Correct what the kubelet objects to in the pod's template, or its replacement will be refused too.",
        ),
        listContainers(situation),
        restartKubelet(situation),
      ],
      leaves: 'nothing, unless a restarted kubelet refused a pod that it was already running',
    };
  },
};
