// A drain that no PDB blocks, and that stalls because of the tool that runs it.

import type { FinalizerBlocker } from '../../diagnosis/finalizers/diagnose.ts';
import type { DrainOutlook, NodeContents } from '../../evidence/nodes/node.ts';
import type { Stall } from '../../evidence/nodes/stall.ts';
import type { ReportedError } from '../../evidence/objects/reported-errors.ts';
import { controllerOf, fullName, isTerminating, nameOf, type Pod } from '../../kube/kinds.ts';
import { MACHINE_NAME } from '../../kube/nodes/drain.ts';
import { mustMove } from '../../kube/nodes/eviction.ts';
import { graceOf } from '../../kube/pods/pod.ts';
import { itemsIn } from '../../kube/view.ts';
import { formatDuration, MINUTE, parseTime, SECOND } from '../../util/time.ts';
import { deleteStep } from '../delete-steps.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { addEvidence } from '../finalizers/finalizers.ts';
import { quoteErrors } from '../phrases.ts';
import { drainErrorStep, readingOf } from './drainer.ts';

const A_WHILE = 10 * MINUTE;

function drainFix({ node, pods, drainer, leaving, now }: NodeContents, { movable }: DrainOutlook): Step | undefined {
  // A recent error shows that the tool still runs.
  const error = leaving?.errors.find(({ reason, lastAt = 0 }) => /drain/i.test(reason) && now - lastAt < A_WHILE);
  if (!error || !drainer) return undefined;
  const words = error.message.split(/[\s,;"]+/);
  const bare = itemsIn(pods).find((pod) => !controllerOf(pod) && !isTerminating(pod) && words.includes(fullName(pod)));
  if (bare && /owner|controller|not replicated/i.test(error.message))
    return deleteStep(
      `The drain refuses pod ${fullName(bare)}, because no controller would recreate it. If nobody needs it, delete it`,
      [bare],
    );
  const isLate = now - (parseTime(node.metadata.deletionTimestamp) ?? now) > A_WHILE;
  const isWaiting = isLate && /waiting to be evicted/.test(error.message);
  const isNew = (pod: Pod): boolean =>
    mustMove(pod) && now - (parseTime(pod.metadata.creationTimestamp) ?? 0) < A_WHILE;
  const tolerant = isWaiting && movable.length === 0 && itemsIn(pods).find(isNew);
  if (tolerant)
    return step(
      'repair',
      `Pod ${fullName(tolerant)} is new, so it probably tolerates the node's taint and comes back after each eviction. ` +
        `Narrow its tolerations, or upgrade ${drainer.tool}: a newer one skips such pods.`,
    );
  const awaitsEviction = isWaiting && movable.length > 0;
  const text =
    `Restart the controller of ${drainer.tool}. It waits for evictions that nothing was found to refuse, ` +
    'so it has probably stopped asking for them. If that happens again, upgrade it.';
  return awaitsEviction && drainer.tool === 'Karpenter' ? step('repair', text) : undefined;
}

/** A provider answers like this about a machine that no longer exists. A policy may allow only tagged machines. */
const MAY_MEAN_GONE = /^(permission|unknown|rejected|bad-state|wrong-state|waiting|eviction|ignored)$/;

/** A controller that runs often fails, or never acts, on a node whose machine went first. */
function goneMachineStep(
  { node, status, now }: NodeContents,
  cleanup: FinalizerBlocker,
  steps: readonly Step[],
): Step | undefined {
  const { controller, controllerRole, error, refused, heldBy = [] } = cleanup;
  const silence = now - (status.health?.downSince ?? now);
  const isElsewhere = controllerRole === 'down' || refused || heldBy.length > 0;
  if (status.health?.heartbeating || silence < A_WHILE || isElsewhere) return undefined;
  if (error && (error.general || !MAY_MEAN_GONE.test(error.sign))) return undefined;
  if (node.metadata.finalizers?.some((each) => each.includes('etcd')))
    return step(
      'inspect',
      `Look for ${nameOf(node)} in "etcdctl member list", on another server. If it is listed and will not come back, remove ` +
        `that member first. Once it is not, and the machine is off, remove the finalizer as below, and upgrade the distribution.`,
    );
  const who = (!controller?.guessed && controller?.name) || "the finalizer's controller";
  const orRemove = steps.some(({ command }) => command?.includes('finalizer'))
    ? ', or remove the finalizer as below'
    : '';
  const denied = error?.sign === 'permission' ? ' Do not grant more: a policy may deny what no longer exists.' : '';
  return step(
    'inspect',
    `${nameOf(node)} has been silent for ${formatDuration(silence)}, so check whether its machine still exists. ` +
      `If it is gone or off for good, ${who} probably does not handle that: upgrade it${orRemove}.` +
      `${denied} Otherwise take the next step.`,
  );
}

/** For a Node whose finalizer waits for a drain, or for its machine. */
export function withDrainFix(
  given: Explanation,
  facts: NodeContents,
  outlook: DrainOutlook,
  { cleanup, stall }: { readonly cleanup: FinalizerBlocker; readonly stall: Stall },
): Explanation {
  // The controller may log a refused eviction under the name of the pod, and not of the node.
  const isOfEviction = ({ normal, general, message }: ReportedError): boolean =>
    !normal && !general && /evict/i.test(message);
  const report = stall.reports.find(({ errors }) => errors.some(isOfEviction));
  const error = report?.errors.find(isOfEviction);
  if (report && error && error.message !== cleanup.error?.text)
    return addEvidence(
      { ...given, steps: [...readingOf(error, report.who).fixes, ...(given.steps ?? [])] },
      quoteErrors([error], 1),
    );
  const fix =
    drainFix(facts, outlook) ??
    goneMachineStep(facts, cleanup, given.steps ?? []) ??
    drainErrorStep(cleanup.error?.text ?? '');
  return fix ? { ...given, steps: [fix, ...(given.steps ?? [])] } : given;
}

/** A drain may replace each pod's grace period with its own. */
export function longerGraceSteps({ pods, drainer, status }: NodeContents): Step[] {
  const pod = itemsIn(pods).find(({ metadata, spec }) => (metadata.deletionGracePeriodSeconds ?? 0) > graceOf(spec));
  if (!pod || !drainer || !status.health?.heartbeating) return [];
  const [given, own] = [pod.metadata.deletionGracePeriodSeconds ?? 0, graceOf(pod.spec)];
  const text =
    `The drain gave ${fullName(pod)} a grace period of ${formatDuration(given * SECOND)}, though the pod asks for ` +
    `${formatDuration(own * SECOND)}. Set the drain's grace period to -1, so that each pod gets its own. ` +
    'If the tool has no such setting, upgrade it.';
  return [step('repair', text)];
}

/** The kubelet of a control plane node may use only its own API server, which stops with its etcd member. */
export function lostEtcdSteps({ node, status: { health }, leaving }: NodeContents): Step[] {
  const { labels = {}, annotations = {} } = node.metadata;
  const runsEtcd = ['etcd', 'control-plane'].some((role) => `node-role.kubernetes.io/${role}` in labels);
  const gap = Math.abs((health?.downSince ?? Infinity) - (leaving?.cordonedAt ?? 0));
  if (!runsEtcd || !annotations[MACHINE_NAME] || health?.ready !== 'Unknown' || gap > 5 * MINUTE) return [];
  const text =
    `This control plane node went silent within ${formatDuration(gap)} of its cordon. Look for ${nameOf(node)} in ` +
    '"etcdctl member list". If it is missing, its etcd member was removed before the drain, which cut off its kubelet. ' +
    "The machine then still runs: power it off as below, and upgrade Cluster API's control plane provider.";
  return [step('inspect', text)];
}
