import { isTerminating } from '../../kube/kinds.ts';
import { autoscalerOf } from '../../kube/nodes/drain.ts';
import { CLOUD_SHUTDOWN, taintOf } from '../../kube/nodes/node.ts';
import { rebootMarkOf } from '../../kube/nodes/reboot-signals.ts';
import { describeLastHeartbeat } from '../nodes/health.ts';
import { unreachableNodeSteps } from '../phrases.ts';
import { fromNode } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const nodeUnreachable: Explainer<'node-unreachable'> = (situation, { node, object }) => {
  const { nodeName, now } = situation;
  const mark = rebootMarkOf(object);
  const purpose = isTerminating(object) || autoscalerOf(object) ? 'removal' : 'a reboot';
  const notes = [
    `Node ${nodeName} ${describeLastHeartbeat(node, now)}.`,
    node.health?.ready === 'True' && 'The Node still shows Ready. Kubernetes takes about 50 seconds to change that.',
    node.health?.lease === 'fresh' && 'The node is renewing its Lease, so it may be coming back.',
    mark?.strength === 'now' && `The node is marked for ${purpose} (${mark.source}).`,
    taintOf(object, CLOUD_SHUTDOWN) && 'The cloud reports the machine as shut down, but it may only be suspended.',
  ];
  return {
    summary: `Node ${nodeName} is unreachable. It may be off, or it may have lost its network and still run the pod.`,
    evidence: notes.map((text) => text && fromNode(situation, text)),
    steps: unreachableNodeSteps(object, 'Its kubelet then finishes the deletion.'),
    leaves: 'its containers running and its volumes attached, if the machine is still on',
  };
};
