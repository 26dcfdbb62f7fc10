import { readyCondition } from '../../kube/nodes/node.ts';
import { truncate } from '../../util/text.ts';
import { findBlockedProcesses, fromNode, onNode, restartRuntime } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import { step } from '../types.ts';

export const nodeNotReady: CauseRule = {
  id: 'node-not-ready',
  explain(situation) {
    const { node, nodeName } = situation;
    if (!node?.object || situation.nodeState !== 'not-ready') return undefined;
    const { message, reason } = readyCondition(node.object) ?? {};
    const said = message ?? reason ?? 'no reason given';
    const repair = [
      onNode(situation, 'check that the container runtime answers, and restart it if not', 'crictl --timeout 10s ps') ??
        restartRuntime(situation),
      findBlockedProcesses(situation),
    ];
    return {
      summary: `The kubelet on ${nodeName} is alive but not Ready, and cannot finish with the pod.`,
      evidence: [fromNode(situation, `Node ${nodeName} is not Ready: ${truncate(said, 300)}`)],
      steps: said.includes('shutting down')
        ? [step('wait', `Let ${nodeName} finish shutting down; the pod goes when it boots, or once it is fenced.`)]
        : repair,
      leaves: 'whatever the runtime still holds of the pod',
    };
  },
};
