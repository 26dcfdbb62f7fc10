import type { ClaimProblem, StartBlocker } from '../../diagnosis/workloads/start.ts';
import type { NodeFacts } from '../../evidence/nodes/node-facts.ts';
import type { ClaimUse, StartFacts } from '../../evidence/workloads/start.ts';
import { controllerOf, nameOf, type Pod } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { objectsIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { listNames } from '../../util/text.ts';
import { deleteStep } from '../delete-steps.ts';
import { type Explanation, step } from '../explanation.ts';
import { describeTrouble } from '../nodes/health.ts';
import { bringBackStep, quoteErrors } from '../phrases.ts';
import { explainPlacement, uncordonStep } from './placement.ts';
import { explainSetup } from './setup.ts';
import { explainOutdated } from './workload.ts';

function describeLostNode(node: NodeFacts, now: number): string | undefined {
  if (node.lookup.state !== 'absent') return describeTrouble(node, now);
  return node.lookup.proven ? 'no longer exists' : 'is not among the nodes in the file';
}

function explainInUse(name: string, pod: Pod, other: Pod): Explanation {
  const advice = [pod, other].every((each) => controllerOf(each)?.kind === 'ReplicaSet')
    ? "If this is a rollout, set the Deployment's strategy to Recreate, so that the old pod stops first. " +
      'Otherwise run one replica.'
    : 'Run only one of the two pods, keep both on one node, or use a ReadWriteMany PVC.';
  return {
    summary: `PVC ${name} is in use by pod ${nameOf(other)} on ${other.spec?.nodeName}, which is not being deleted.`,
    steps: [step('repair', advice)],
  };
}

function explainLostNode(
  { name, claim }: ClaimUse,
  node: NodeFacts,
  { pod, now }: Pick<StartFacts, 'pod' | 'now'>,
): Explanation {
  const text =
    'Or, only if that machine is gone for good and you can rebuild or lose its data, ' +
    'delete the PVC and the pod to start with an empty PV';
  const rejoin = `Bring ${node.name} back with its disk, under the same name. The PV cannot move to another node.`;
  return {
    summary: `The PV of PVC ${name} is on node ${node.name}, which ${describeLostNode(node, now)}.`,
    steps: [
      node.object ? bringBackStep(node.name) : step('repair', rejoin),
      deleteStep(text, [...objectsIn(claim), pod]),
    ],
  };
}

function explainProblem({ use, code, waitsFor = [], usedBy }: ClaimProblem, { pod, now }: StartFacts): Explanation {
  const { name, claim, lostNode, cordonedNode } = use;
  if (usedBy) return explainInUse(name, pod, usedBy);
  if (lostNode) return explainLostNode(use, lostNode, { pod, now });
  if (cordonedNode)
    return {
      summary: `The PV of PVC ${name} is on node ${cordonedNode}, which is cordoned. The pod can run nowhere else.`,
      steps: [
        uncordonStep([cordonedNode], 'Finish the maintenance, and uncordon', ''),
        step(
          'repair',
          `If ${cordonedNode} is to go for good, first copy or replicate the data to a PV on another node.`,
        ),
      ],
    };
  if (code === 'attach-failed')
    return { summary: `The PV of PVC ${name} cannot be attached to ${pod.spec?.nodeName}.` };
  if (code === 'gone') {
    const text =
      'To keep the data, restore the PVC from a backup or from its Released PV. ' +
      'Only if you do not need the data, delete the pod. Its StatefulSet then creates an empty PVC';
    const state = claim.state === 'absent' && claim.proven ? 'no longer exists' : 'seems to be gone';
    return { summary: `PVC ${name} ${state}.`, steps: [deleteStep(text, [pod])] };
  }
  if (code === 'unread') {
    const list = kubectl(undefined, 'get', 'volumeattachments');
    const find = 'Find the VolumeAttachment of the PV in the Event above. Then run "why" on that VolumeAttachment';
    return {
      summary: `One of the pod's PVs is attached to another node. graceguard could not read the PVC named ${name}.`,
      steps: waitsFor.length > 0 ? [] : [step('inspect', find, list)],
    };
  }
  if (code === 'terminating') return { summary: `PVC ${name} is Terminating.` };
  const nodes = unique(waitsFor.map(({ spec }) => (spec && 'nodeName' in spec && spec.nodeName) || ''));
  return { summary: `The PV of PVC ${name} is still attached to ${listNames(nodes)}.` };
}

export function explainStart(
  { problems, error, isOutdated, unbound = [] }: StartBlocker,
  facts: StartFacts,
): Explanation {
  const { pod, placement, setup } = facts;
  if (isOutdated)
    return { state: 'is never replaced', ...explainOutdated(pod), evidence: quoteErrors(facts.errors, 1) };
  if (unbound.length > 0) return { state: 'cannot start', summary: `PVC ${listNames(unbound)} has no PV.` };
  if (problems.length === 0 && placement) return { state: 'cannot start', ...explainPlacement(placement) };
  if (problems.length === 0 && setup) return { state: 'cannot start', ...explainSetup(setup, pod, error) };
  // The attachment has the driver's error, which the pod's Event only repeats.
  const errors = problems.every(({ code }) => code === 'attach-failed') ? [] : facts.errors;
  const parts = problems.map((problem) => explainProblem(problem, facts));
  return {
    state: 'cannot start',
    summary: parts.map(({ summary }) => summary).join(' '),
    evidence: quoteErrors(errors, 2),
    steps: parts.flatMap(({ steps = [] }) => steps),
  };
}
