import { describeTrouble } from '../../evidence/nodes/node-facts.ts';
import { secondsTolerated } from '../../kube/pods/pod.ts';
import { formatDuration, parseTime, SECOND } from '../../util/time.ts';
import { deleteStep } from '../delete-steps.ts';
import { fenceStep, fromNode, fromPod } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import { proofOf } from '../pods/proof.ts';
import type { Situation } from '../pods/situation.ts';
import { type Evidence, step } from '../types.ts';

function eviction(situation: Situation): Evidence {
  const { pod, node, now } = situation;
  const key = `node.kubernetes.io/${node?.health?.heartbeating ? 'not-ready' : 'unreachable'}`;
  const taint = node?.object?.spec?.taints?.find((each) => each.key === key && each.effect === 'NoExecute');
  const tolerated = secondsTolerated(pod, taint ?? { key, effect: 'NoExecute' }) * SECOND;
  if (!Number.isFinite(tolerated))
    return fromPod(situation, `It tolerates ${key} for good, so it will never be evicted.`);
  if (!taint)
    return fromPod(
      situation,
      `It will be evicted ${formatDuration(tolerated)} after the node gets the ${key}:NoExecute taint, which it does not have yet.`,
    );
  const left = (parseTime(taint.timeAdded) ?? now) + tolerated - now;
  return fromPod(situation, left > 0 ? `It will be evicted in ${formatDuration(left)}.` : 'Its eviction is due.');
}

export const notTerminating: CauseRule = {
  id: 'not-terminating',
  explain(situation) {
    const { deletion, node, nodeName, now } = situation;
    if (deletion) return undefined;
    const state = node && describeTrouble(node, now);
    if (!state) return { summary: 'Nothing has asked for its deletion.', evidence: [], steps: [] };
    const evidence = [fromNode(situation, `Node ${nodeName} ${state}.`)];
    if (situation.fence && proofOf(situation).kind) {
      const steps = [deleteStep('Delete it, if it tolerates the fence and so is not evicted', [situation.pod])];
      return { summary: 'Nothing has asked for its deletion yet, and its node is fenced.', evidence, steps };
    }
    return {
      summary: 'Nothing has asked for its deletion yet, but one would hang: its node cannot finish with it.',
      evidence: [...evidence, eviction(situation)],
      steps: node.health?.heartbeating
        ? [step('repair', `Repair the kubelet or the container runtime on ${nodeName}.`)]
        : [step('repair', `Bring ${nodeName} back.`), fenceStep(nodeName)],
    };
  },
};
