import { findProof, type Proof } from '../diagnosis/pods/proof.ts';
import { situationOf } from '../diagnosis/pods/situation.ts';
import { exclusivityOf } from '../evidence/pods/exclusivity.ts';
import { gatherForProof, type PodFacts } from '../evidence/pods/gather.ts';
import { describeExclusivity } from '../explain/pods/exclusivity.ts';
import { describeProof } from '../explain/pods/verdict.ts';
import { type Request, targetOf } from '../kube/admission/request.ts';
import { isTerminating } from '../kube/kinds.ts';
import { recoverCommand, whyCommand } from '../kube/kubectl.ts';
import { fenceCommand } from '../kube/nodes/node.ts';
import { graceOf, needsKubelet, runningContainers } from '../kube/pods/pod.ts';
import { emptyView, hasFailed } from '../kube/view.ts';
import type { Aside, Problem, Rule } from './rule.ts';
import { graceGiven, POD_REMOVALS, podRemovedBy } from './shared/deletes.ts';

/** Whether the proof might have been in something that could not be read. */
function proofMayBeHidden({ pod, node, exclusivity, podEvents, reboots }: PodFacts, { veto }: Proof): boolean {
  if (veto?.code === 'live-process') return false;
  if (exclusivity.answer === 'unknown' || !node || !(node.object || veto) || hasFailed(node.lease)) return true;
  return runningContainers(pod).length === 0 && (hasFailed(podEvents) || hasFailed(reboots));
}

/** `why` dry-runs the kubelet's final delete to find a webhook that blocks it. kubectl sends no UID precondition. */
function isProbe({ operation, dryRun, deleteOptions }: Request): boolean {
  return operation === 'DELETE' && dryRun && deleteOptions.preconditions?.uid !== undefined;
}

function fixFor({ namespace, name }: Request, { pod, node }: PodFacts, { veto }: Proof): string {
  if (veto?.code === 'alive-after-fence' || veto?.code === 'undated-fence')
    return `Remove the out-of-service taint, power off the node, then taint it again: ${whyCommand(namespace, name)}`;
  if (veto?.code === 'lease-outlives-node') return "Power off the node's machine first.";
  if (node && !node.health?.heartbeating) {
    const lead = node.health ? 'Its node is unreachable. Recover it, or' : 'If its node is dead,';
    return `${lead} power it off and run: ${fenceCommand(node.name)}`;
  }
  return isTerminating(pod)
    ? `See what blocks it: ${whyCommand(namespace, name)}`
    : 'Delete it with a grace period above 0, and without --force.';
}

function unreadPod(request: Request): Problem {
  return {
    message:
      `Evicting pod ${targetOf(request)} with a grace period of 0 is a force delete. ` +
      'The pod could not be read, so this may be unsafe.',
    fix: 'Use a grace period above 0.',
    onlyWarn: 'lookup',
  };
}

export const unsafeForceDelete: Rule = {
  id: 'unsafe-force-delete',
  summary: 'Force-deleting a stateful pod that may still be running can start a second copy of it.',
  action: 'deny',
  triggers: POD_REMOVALS,

  async check(request, { view, diagnosis, workloads }) {
    const asked = request.deleteOptions.gracePeriodSeconds;
    if ((asked !== undefined && asked !== 0) || isProbe(request)) return [];
    const lookup = await podRemovedBy(request, view);
    if (lookup.state !== 'found') return lookup.state === 'unknown' && asked === 0 ? [unreadPod(request)] : [];
    const pod = lookup.value;
    // One force delete calls a webhook up to three times. Denying the last call would strand the pod at grace 0.
    if (pod.metadata.deletionGracePeriodSeconds === 0 || graceGiven(request, pod) !== 0 || !needsKubelet(pod))
      return [];
    const atSight = await exclusivityOf(pod, emptyView(view.now), workloads);
    const exclusivity = atSight.answer === 'unknown' ? await exclusivityOf(pod, view, workloads) : atSight;
    if (exclusivity.answer === 'no') return [];

    const facts = await gatherForProof(pod, exclusivity, view);
    const situation = situationOf(facts, diagnosis);
    const proof = findProof(situation);
    if (proof.kind) return [];
    const doubt = describeProof(proof, situation);
    const message = (aside: Aside): string =>
      `A force delete could run two copies of pod ${targetOf(request)}: ` +
      `${describeExclusivity(facts.exclusivity)}${aside([doubt]) && `, and ${doubt}`}.`;
    // A plain delete of such a pod looks the same as a forced one.
    if (graceOf(pod.spec) === 0)
      return {
        message,
        fix: 'Its own grace period is 0. Set terminationGracePeriodSeconds above 0.',
        onlyWarn: 'rule',
      };
    const operation =
      facts.node?.health?.heartbeating === false
        ? `Or, once the node is powered off, move its pods safely: ${recoverCommand(facts.node.name)}`
        : undefined;
    const onlyWarn = proofMayBeHidden(facts, proof) ? 'lookup' : undefined;
    return { message, fix: fixFor(request, facts, proof), operation, onlyWarn };
  },
};
