import type { PodDecision } from '../../diagnosis/pods/diagnose.ts';
import type { Situation } from '../../diagnosis/pods/situation.ts';
import { controllerOf } from '../../kube/kinds.ts';
import { hasFailed } from '../../kube/view.ts';
import { listNames } from '../../util/text.ts';
import { ownerOfFinalizer } from '../../vendors/finalizers.ts';
import { type Evidence, step } from '../explanation.ts';
import { removeFinalizer } from '../finalizers/patch.ts';
import { fromPod, listContainers } from '../pods/phrases.ts';
import type { CauseExplanation, Explainer } from './index.ts';

function ownerEvidence({ pod, owner }: Situation): Evidence[] {
  const { kind, name } = controllerOf(pod) ?? {};
  // Most kinds of owner are not looked up here.
  if (!kind || (owner.state === 'unknown' && !hasFailed(owner))) return [];
  const isProven = owner.state === 'absent' && owner.proven;
  const state = {
    found: 'still exists',
    absent: isProven ? 'no longer exists' : 'is not in the file, and may no longer exist',
    unknown: 'could not be read',
  }[owner.state];
  return [{ source: `${kind}/${name}`, text: `The pod's owner, ${kind} ${name}, ${state}.` }];
}

/**
 * `researched` is a finalizer whose controller was looked up, and is described elsewhere.
 * `action` is how to remove it, if that need not wait until the controller is gone.
 */
export function explainPodFinalizers(
  { situation, proof, risksTwoCopies }: PodDecision,
  researched?: string,
  action?: string,
): CauseExplanation {
  const { pod, name, node } = situation;
  const { finalizers = [] } = pod.metadata;
  const [first = ''] = finalizers;
  const check = `Check that ${ownerOfFinalizer(first)} is running, and read its log. It must remove ${first}.`;
  // Anyone's force delete also leaves grace 0, and then the last finalizer is all that keeps the name taken.
  const condition = proof.kind ? 'If' : 'Only if no process of the pod runs, and';
  const isLost = node?.lookup.state === 'absent';
  const gone = isLost ? 'that controller ran on the lost node or is gone too' : 'that controller is permanently gone';
  const removal = action
    ? `Only if no process of the pod runs, ${action}`
    : `${condition} ${gone}, remove the finalizer. This skips its cleanup`;
  const until = isLost
    ? 'you know that the machine is off or gone'
    : 'the node has rebooted, or is off and has the out-of-service taint';
  const warning = `Do not remove the finalizer until ${until}.`;
  return {
    summary: `The pod is blocked only by its finalizers: ${listNames(finalizers)}.`,
    evidence: [
      ...finalizers
        .filter((each) => each !== researched)
        .map((each) => fromPod(situation, `Finalizer ${each} belongs to ${ownerOfFinalizer(each)}.`)),
      ...ownerEvidence(situation),
    ],
    steps: [
      researched === undefined ? step('inspect', check) : undefined,
      node && !proof.kind ? listContainers(situation) : undefined,
      risksTwoCopies
        ? step('do-not', `${warning} A second ${name} could start while this one still runs.`)
        : removeFinalizer(pod, researched ?? first, removal),
    ],
  };
}

export const finalizer: Explainer<'finalizer'> = (_situation, _count, decision) => explainPodFinalizers(decision);
