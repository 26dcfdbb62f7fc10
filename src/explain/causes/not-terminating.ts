import type { Situation } from '../../diagnosis/pods/situation.ts';
import { noExecuteTaints } from '../../kube/nodes/node.ts';
import { secondsTolerated } from '../../kube/pods/pod.ts';
import { formatDuration, parseTime, SECOND } from '../../util/time.ts';
import { deleteStep } from '../delete-steps.ts';
import { step } from '../explanation.ts';
import { describeTrouble } from '../nodes/health.ts';
import { bringBackStep, fenceStep } from '../phrases.ts';
import { fromNode } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

function describeEviction({ pod, node, now }: Situation): string {
  const key = `node.kubernetes.io/${node?.health?.heartbeating ? 'not-ready' : 'unreachable'}`;
  const taint = noExecuteTaints(node?.object).find((each) => each.key === key);
  const tolerated = secondsTolerated(pod, taint ?? { key, effect: 'NoExecute' }) * SECOND;
  if (!Number.isFinite(tolerated)) return `The pod tolerates ${key} with no time limit, so it will never be evicted.`;
  const delay = formatDuration(tolerated);
  if (!taint) return `The pod will be evicted ${delay} after the node gets the taint ${key}:NoExecute.`;
  const left = (parseTime(taint.timeAdded) ?? now) + tolerated - now;
  return left > 0 ? `The pod will be evicted in ${formatDuration(left)}.` : "The pod's eviction is due.";
}

export const notTerminating: Explainer<'not-terminating'> = (situation, _, { proof }) => {
  const { pod, node, nodeName, now, fence } = situation;
  const state = node && describeTrouble(node, now);
  if (!state) return { summary: 'Nobody has deleted the pod.', evidence: [], steps: [] };
  const evidence = [fromNode(situation, `Node ${nodeName} ${state}.`)];
  if (fence && proof.kind) {
    const steps = [deleteStep('If the pod tolerates that taint, it is not evicted. Delete it', [pod])];
    return { summary: `Nobody has deleted the pod yet. Its node has the taint ${fence}.`, evidence, steps };
  }
  return {
    summary: 'Nobody has deleted the pod yet. Its node is NotReady, so a delete would hang.',
    evidence: [...evidence, describeEviction(situation)],
    steps: node.health?.heartbeating
      ? [step('repair', `Fix the kubelet or the container runtime on ${nodeName}.`)]
      : [bringBackStep(nodeName), fenceStep(nodeName)],
  };
};
