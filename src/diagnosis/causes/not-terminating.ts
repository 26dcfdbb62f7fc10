import type { Evidence } from '../../model/diagnosis.ts';
import { fenceCommand } from '../../model/node.ts';
import { secondsTolerated } from '../../model/pod.ts';
import { formatDuration, parseTime, SECOND } from '../../model/time.ts';
import type { CauseRule } from '../cause.ts';
import { describeTrouble } from '../node-facts.ts';
import { fromNode, fromPod } from '../phrases.ts';
import type { Situation } from '../situation.ts';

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
    return {
      summary: 'Nothing has asked for its deletion yet, but its node is down, so a deletion would hang.',
      evidence: [fromNode(situation, `Node ${nodeName} ${state}.`), eviction(situation)],
      steps: [
        { text: `Bring ${nodeName} back.` },
        { text: 'Or power it off, make sure that it is off, and then fence it', command: fenceCommand(nodeName) },
      ],
    };
  },
};
