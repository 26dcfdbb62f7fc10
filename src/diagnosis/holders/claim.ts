import type { Step } from '../../model/diagnosis.ts';
import { type Claim, controllerOf, isTerminating, nameOf, type Pod } from '../../model/kinds.ts';
import { isFinished } from '../../model/pod.ts';
import { count, kubectl, some } from '../../model/text.ts';
import { itemsIn } from '../../model/view.ts';
import { CLAIM_PROTECTION } from '../../model/volumes.ts';
import { gap } from '../phrases.ts';
import { podsHoldingClaim } from '../pods-of.ts';
import { about, chainOf, type Explainer, followAll, heldByFinalizers } from './holder.ts';

const MOST_STEPS = 5;

function release(pod: Pod): Step {
  const command = kubectl(pod.metadata.namespace, 'delete', 'pod', nameOf(pod));
  if (isFinished(pod))
    return { text: `Delete ${nameOf(pod)}: it has finished, but holds the claim for as long as it exists`, command };
  const owner = controllerOf(pod);
  return {
    text: `If the data is meant to go, ${owner ? `scale down ${owner.kind} ${owner.name}, or ` : ''}delete ${nameOf(pod)}, which still uses it`,
    command,
  };
}

export const explainClaim: Explainer<Claim> = async (claim, tracer) => {
  const { namespace, finalizers = [] } = claim.metadata;
  const users = await podsHoldingClaim(nameOf(claim), namespace, tracer.view);
  const holders = itemsIn(users).filter((pod) => isTerminating(claim) || isTerminating(pod));
  const unread = gap('the pods that may use it', users);
  if (holders.length > 0) {
    const summary = `It is held by ${count(holders.length, 'pod')}: ${some(holders.map(nameOf))}.`;
    const steps = holders
      .filter((pod) => !isTerminating(pod))
      .slice(0, MOST_STEPS)
      .map(release);
    const evidence = [
      about(claim, `${CLAIM_PROTECTION} keeps a claim until every pod that uses it is gone.`),
      ...unread,
    ];
    return chainOf(
      claim,
      { cause: 'held-by-pod', summary, evidence, steps, heldBy: await followAll(holders, tracer) },
      tracer,
    );
  }
  if (users.state === 'unknown' && isTerminating(claim) && finalizers.includes(CLAIM_PROTECTION)) {
    const steps = [
      { text: 'Find the pod under "Used By"', command: kubectl(namespace, 'describe', 'pvc', nameOf(claim)) },
    ];
    return chainOf(
      claim,
      {
        cause: 'held-by-pod',
        summary: `It has ${CLAIM_PROTECTION}, so a pod most likely still uses it.`,
        evidence: unread,
        steps,
      },
      tracer,
    );
  }
  const hold = heldByFinalizers(claim);
  return chainOf(claim, { ...hold, evidence: [...(hold.evidence ?? []), ...unread] }, tracer);
};
