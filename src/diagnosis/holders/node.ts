import { fullName, isTerminating, type Node, nameOf } from '../../model/kinds.ts';
import { count, some } from '../../model/text.ts';
import { itemsIn } from '../../model/view.ts';
import { describeTrouble, lookUpNode } from '../node-facts.ts';
import { gap } from '../phrases.ts';
import { podsOnNode } from '../pods-of.ts';
import { about, chainOf, type Explainer, followAll, heldByFinalizers } from './holder.ts';

export const explainNode: Explainer<Node> = async (node, tracer) => {
  const { view } = tracer;
  const [facts, pods] = await Promise.all([lookUpNode(nameOf(node), view), podsOnNode(nameOf(node), view)]);
  const trouble = describeTrouble(facts, view.now());
  const evidence = [...(trouble ? [about(node, `Node ${nameOf(node)} ${trouble}.`)] : []), ...gap('its pods', pods)];
  const holders = itemsIn(pods).filter(isTerminating);
  if (holders.length === 0) {
    const hold = heldByFinalizers(node);
    return chainOf(node, { ...hold, evidence: [...(hold.evidence ?? []), ...evidence] }, tracer);
  }
  const summary = `It has ${count(holders.length, 'terminating pod')}, which a drain waits for: ${some(holders.map(fullName))}.`;
  return chainOf(node, { cause: 'held-by-pod', summary, evidence, heldBy: await followAll(holders, tracer) }, tracer);
};
