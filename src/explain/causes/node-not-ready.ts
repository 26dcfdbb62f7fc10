import { lacksNetwork, readyCondition } from '../../kube/nodes/node.ts';
import { truncate } from '../../util/text.ts';
import { step } from '../explanation.ts';
import { findBlockedProcesses, fromNode, listNodePods, onNode, restartRuntime, runtimeOf } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const nodeNotReady: Explainer<'node-not-ready'> = (situation, node) => {
  const { nodeName } = situation;
  const { reason = 'no reason given', message = reason } = readyCondition(node) ?? {};
  const checkRuntime = onNode(
    situation,
    `restart ${runtimeOf(situation)} only if this check gets no answer. If that recurs, upgrade it or roll it back`,
    'crictl --timeout 10s ps',
  );
  const outlook = 'The pod is removed when the node boots, or when you add the out-of-service taint.';
  const network =
    `Get the network (CNI) plugin running on ${nodeName} again. The kubelet needs it to stop a pod. ` +
    'Look for its pod';
  const repairs = lacksNetwork(node)
    ? [listNodePods(situation, network)]
    : [checkRuntime ?? restartRuntime(situation), findBlockedProcesses(situation)];
  return {
    summary: `Node ${nodeName} is NotReady. Its kubelet is running, but cannot finish the deletion.`,
    evidence: [fromNode(situation, `The kubelet reports: ${truncate(message, 300)}`)],
    steps: message.includes('shutting down')
      ? [step('wait', `Let ${nodeName} finish shutting down. ${outlook}`)]
      : repairs,
    leaves: "the pod's remaining containers on the node",
  };
};
