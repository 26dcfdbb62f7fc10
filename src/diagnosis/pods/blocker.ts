// A pod in the wait graph: its own decision, and what the objects around it change.

import { isPluginDown } from '../../evidence/plugins/faulty.ts';
import type { ContextNeeds, PodContext } from '../../evidence/pods/context.ts';
import { isFromFile } from '../../evidence/pods/gather.ts';
import type { Helpers } from '../../evidence/pods/helpers.ts';
import type { Occurrence } from '../../kube/event.ts';
import { isTerminating } from '../../kube/kinds.ts';
import { mustMove, secondsToEviction } from '../../kube/nodes/eviction.ts';
import { noExecuteTaints } from '../../kube/nodes/node.ts';
import { needsKubelet, runningContainers } from '../../kube/pods/pod.ts';
import { isNfs } from '../../kube/storage/volumes.ts';
import { objectIn } from '../../kube/view.ts';
import { MINUTE } from '../../util/time.ts';
import { runsInControllerManager } from '../../vendors/finalizers.ts';
import { type Blocker, type Edge, edgesTo, type WaitGraph } from '../blocker.ts';
import { silenceOf } from '../causes/kubelet-silent.ts';
import { isRemovalRejected, prospectOfPod } from '../finalizers/grounds.ts';
import type { Prospect } from '../finalizers/prospect.ts';
import { decideRemoval, type Removal } from '../finalizers/removal.ts';
import type { PodCause } from '../types.ts';
import { reportedEnd } from './containers.ts';
import type { PodDecision } from './diagnose.ts';
import { type FinalizerLead, finalizerLeadOf, isAbandoned } from './finalizers.ts';
import type { QuorumProblem } from './shutdown.ts';
import type { Situation } from './situation.ts';

const NODE_IS_DOWN = ['node-unreachable', 'node-not-ready', 'node-fenced'] as const;
const NODE_CAUSES = [...NODE_IS_DOWN, 'node-gone', 'node-rebooted'] as const;
const MAY_HAVE_VOLUMES: readonly PodCause[] = [
  'volume-cleanup',
  'node-rebooted',
  'plugin-missing',
  'not-reaped',
  'kubelet-silent',
];
/** These are guesses about a pod whose kubelet may have only the final delete left to do. */
const MAY_BE_DONE: readonly PodCause[] = ['kubelet-silent', 'volume-cleanup'];

export interface PodBlocker extends Blocker {
  readonly own: PodDecision;
  readonly pod: PodDecision['pod'];
  readonly watchdog?: WatchdogEvent;
  /** Set if the context's refusal of this write takes the place of the pod's own cause. */
  readonly refusedWrite?: 'finalizer' | 'delete';
  /** These three are for the finalizer whose controller was looked up. */
  readonly prospect?: Prospect;
  readonly removal?: Removal;
  readonly lead?: FinalizerLead;
  /** The removal, if the person is given its command. That may be after a check of the pod's containers. */
  readonly offer?: Removal;
  readonly quorum?: QuorumProblem;
  /** The same, where the hook is a script that is not known to need a quorum. */
  readonly peers?: QuorumProblem;
}

/** There the final delete is PodGC's. A file has no list of Nodes once the last one is gone. */
function isNodeLost(cause: PodCause, { node }: Situation): boolean {
  return cause === 'node-gone' || cause === 'node-fenced' || (cause === 'kubelet-silent' && !node?.object);
}

export function contextNeededBy(own: PodDecision, { storagePods, plugin, logged = [] }: Helpers): ContextNeeds {
  const { pod, refusal, claims, stuck } = own.situation;
  const cause = watchdogEventOf(own)?.cause ?? own.cause;
  // An attachment is only a hint. It adds nothing where the culprit is known, and NFS has none.
  const isKnown = storagePods !== undefined || (plugin !== undefined && isPluginDown(plugin));
  const mayBeAttached = claims.some(({ volume }) => !isNfs(objectIn(volume)?.spec ?? {}));
  const mayAwaitDelete =
    MAY_BE_DONE.includes(cause) && reportedEnd(pod) !== undefined && !isKnown && logged.length === 0;
  const isFree = isFromFile(own.situation);
  const mayBeRefused = isFree && (mayAwaitDelete || (isNodeLost(cause, own.situation) && stuck));
  return {
    finalizer: cause === 'finalizer' || objectIn(refusal)?.step === 'finalizer',
    deadWebhook: (refusal.state === 'unknown' && cause === 'not-reaped') || mayBeRefused,
    deleteWebhooks: isFree && stuck && (mayBeRefused || cause === 'not-reaped'),
    statusWebhooks: isFree && cause === 'kubelet-silent' && silenceOf(own.situation).code === 'status-unwritten',
    attachments: MAY_HAVE_VOLUMES.includes(cause) && runningContainers(pod).length === 0 && mayBeAttached && !isKnown,
    node: NODE_IS_DOWN.some((each) => each === cause),
  };
}

/** A dependent that is being deleted too has its own cause. */
export function edgesOfPod({ dependents = [] }: PodContext): Edge[] {
  return edgesTo('owner', dependents.filter(isTerminating));
}

function diagnoseFinalizer({ situation, pod, risksTwoCopies }: PodDecision, context: PodContext): Partial<PodBlocker> {
  const { finalizer, mutating, lostItsAgent } = context;
  if (!finalizer) return {};
  const { prospect = {}, grounds } = finalizer.work ? prospectOfPod(finalizer.work, situation, lostItsAgent) : {};
  const lead = finalizerLeadOf(situation, context, prospect);
  const isMutated = Boolean(mutating?.length) || runsInControllerManager(finalizer.name);
  const isRejected = lead?.code === 'denied' || isRemovalRejected(prospect.error, situation.pod, isMutated);
  const isStranded = isAbandoned(lead) || lead?.code === 'recreated' || lead?.code === 'ownerless';
  const removal: Removal = isRejected
    ? { offered: false, reason: 'rejected' }
    : decideRemoval(
        finalizer.name,
        finalizer.controller,
        situation.refusal,
        isStranded ? { reason: 'silent' } : grounds,
      );
  // If the pod may still run, `risksTwoCopies` decides whether the removal is offered.
  return {
    prospect,
    lead,
    error: prospect.error,
    removal: removal.offered && !pod.containersStopped ? undefined : removal,
    offer: removal.offered && !risksTwoCopies ? removal : undefined,
  };
}

export function diagnoseTerminatingPod(
  own: PodDecision,
  context: PodContext,
  heldBy: readonly WaitGraph[],
): PodBlocker {
  const { finalizer, refused } = context;
  const { cause, pod } = own;
  const blocker = { cause, pod, own, controller: finalizer?.controller, pending: true };
  const watchdog = watchdogEventOf(own);
  if (watchdog) {
    const stuckAt = Math.min(pod.stuckAt ?? Number.POSITIVE_INFINITY, watchdog.event.firstAt);
    return { ...blocker, cause: watchdog.cause, pod: { ...pod, stuck: true, stuckAt }, watchdog };
  }
  if (finalizer && refused) return { ...blocker, cause: 'admission-blocked', refusedWrite: 'finalizer' };
  if (finalizer) return { ...blocker, ...diagnoseFinalizer(own, context), heldBy };
  if (!refused || cause === 'admission-blocked') return blocker;
  return { ...blocker, cause: 'admission-blocked', pod: { ...pod, forceDelete: 'useless' }, refusedWrite: 'delete' };
}

/** A pod that tolerates the taints of its dead node is never evicted, so nothing replaces it. */
export function diagnoseNeverEvicted(situation: Situation): Blocker | undefined {
  const { pod, node } = situation;
  if (!node || node.health?.heartbeating || noExecuteTaints(node.object).length === 0 || !mustMove(pod))
    return undefined;
  return willBeEvicted(situation) ? undefined : { cause: 'never-evicted', since: node.health?.downSince ?? 0 };
}

export function willBeEvicted({ pod, node, now }: Situation): boolean {
  return node?.object !== undefined && needsKubelet(pod) && Number.isFinite(secondsToEviction(pod, node.object, now));
}

// A user with RBAC in one namespace cannot read Nodes. The watchdog can, and writes the cause in an Event on the pod.

/** The watchdog repeats its Event every 30 minutes while the pod is stuck. */
const EVENT_LIFETIME = 35 * MINUTE;

/** These come before the node's causes, so the Node could not change them. */
const DECIDED_WITHOUT_NODE: readonly PodCause[] = ['mirror-pod', 'admission-blocked', 'finalizer'];

export interface WatchdogEvent {
  readonly cause: (typeof NODE_CAUSES)[number];
  readonly event: Occurrence;
}

/** Users can write such an Event too. So it names the cause, but never makes a force delete safe. */
function watchdogEventOf({ situation, cause: own }: PodDecision): WatchdogEvent | undefined {
  const { node, deletion, events, now } = situation;
  if (node?.lookup.state !== 'unknown' || !deletion || DECIDED_WITHOUT_NODE.includes(own)) return undefined;
  const event = events.find(({ reason, component }) => reason === 'StuckTerminating' && component === 'graceguard');
  const cause = NODE_CAUSES.find((each) => event?.message.startsWith(`${each}:`));
  if (!event || !cause || event.lastAt < deletion.began || now - event.lastAt > EVENT_LIFETIME) return undefined;
  // A later Event from the kubelet shows that an unreachable node is back.
  const isBack = events.some(({ component, lastAt }) => component === 'kubelet' && lastAt > event.lastAt);
  return isBack && cause !== 'node-not-ready' && cause !== 'node-rebooted' ? undefined : { cause, event };
}
