// A pod in the wait graph: its own decision, and what the objects around it change.
import type { ContextNeeds, PodContext } from '../../evidence/pods/context.ts';
import { mustMove, secondsToEviction } from '../../kube/nodes/eviction.ts';
import { needsKubelet, runningContainers } from '../../kube/pods/pod.ts';
import { objectIn } from '../../kube/view.ts';
import type { Blocker } from '../blocker.ts';
import { decideRemoval, type Removal } from '../finalizers/removal.ts';
import type { PodCause } from '../types.ts';
import type { PodDecision } from './diagnose.ts';
import type { Situation } from './situation.ts';
import { type WatchdogEvent, watchdogEventOf } from './watchdog-event.ts';

const NODE_IS_DOWN: readonly PodCause[] = ['node-unreachable', 'node-not-ready', 'node-fenced'];
const MAY_HAVE_VOLUMES: readonly PodCause[] = [
  'volume-cleanup',
  'node-rebooted',
  'plugin-missing',
  'not-reaped',
  'kubelet-silent',
];

export interface PodBlocker extends Blocker {
  readonly own: PodDecision;
  readonly pod: PodDecision['pod'];
  /** Set if the cause comes from the watchdog's Event. */
  readonly watchdog?: WatchdogEvent;
  /** Set if the context's refusal of this write takes the place of the pod's own cause. */
  readonly refusedWrite?: 'finalizer' | 'delete';
  /** For the finalizer whose controller was looked up. */
  readonly removal?: Removal | undefined;
}

export function contextNeededBy(own: PodDecision): ContextNeeds {
  const { pod, refusal } = own.situation;
  const cause = watchdogEventOf(own)?.cause ?? own.cause;
  return {
    finalizer: cause === 'finalizer' || objectIn(refusal)?.step === 'finalizer',
    deadWebhook: cause === 'not-reaped' && refusal.state === 'unknown',
    attachments: MAY_HAVE_VOLUMES.includes(cause) && runningContainers(pod).length === 0,
    node: NODE_IS_DOWN.includes(cause),
  };
}

export function diagnoseTerminatingPod(own: PodDecision, { finalizer, refused }: PodContext): PodBlocker {
  const { cause, pod, situation } = own;
  const blocker = { cause, pod, own, controller: finalizer?.controller, pending: true };
  const watchdog = watchdogEventOf(own);
  if (watchdog) {
    const stuckAt = Math.min(pod.stuckAt ?? Number.POSITIVE_INFINITY, watchdog.event.firstAt);
    return { ...blocker, cause: watchdog.cause, pod: { ...pod, stuck: true, stuckAt }, watchdog };
  }
  if (finalizer && refused) return { ...blocker, cause: 'admission-blocked', refusedWrite: 'finalizer' };
  if (finalizer) {
    const removal = decideRemoval(finalizer.name, finalizer.controller, situation.refusal);
    // If the pod may still run, `risksTwoCopies` decides whether the removal is offered.
    return { ...blocker, removal: removal.offered && !pod.containersStopped ? undefined : removal };
  }
  if (!refused || cause === 'admission-blocked') return blocker;
  return { ...blocker, cause: 'admission-blocked', pod: { ...pod, forceDelete: 'useless' }, refusedWrite: 'delete' };
}

/** A pod that tolerates the taints of its dead node is never evicted, so nothing replaces it. */
export function diagnoseNeverEvicted({ pod, node, now }: Situation): Blocker | undefined {
  const isTainted = node?.object?.spec?.taints?.some(({ effect }) => effect === 'NoExecute');
  if (!node?.object || node.health?.heartbeating || !isTainted || !mustMove(pod)) return undefined;
  if (Number.isFinite(secondsToEviction(pod, node.object, now))) return undefined;
  return { cause: 'never-evicted', since: node.health?.downSince ?? 0 };
}

export function willBeEvicted({ pod, node, now }: Situation): boolean {
  return node?.object !== undefined && needsKubelet(pod) && Number.isFinite(secondsToEviction(pod, node.object, now));
}
