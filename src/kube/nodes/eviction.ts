import { parseTime, SECOND } from '../../util/time.ts';
import { controllerOf, isTerminating, type Node, type Pod } from '../kinds.ts';
import { needsKubelet, secondsTolerated } from '../pods/pod.ts';
import { autoscalerOf } from './drain.ts';
import { isReady, noExecuteTaints, OUT_OF_SERVICE, taintOf } from './node.ts';

export function isBeingDrained(node: Node): boolean {
  return isTerminating(node) || node.spec?.unschedulable === true || autoscalerOf(node) !== undefined;
}

/** The pods of any kind of DaemonSet, and mirror pods, belong to their node. A drain has rules of its own. */
export function mustMove(pod: Pod): boolean {
  return needsKubelet(pod) && controllerOf(pod)?.kind !== 'DaemonSet';
}

/** Seconds from now to the pod's eviction by a NoExecute taint of its node. Infinity if none will evict it. */
export function secondsToEviction(pod: Pod, node: Node, now: number): number {
  return Math.min(
    ...noExecuteTaints(node).map(
      (taint) => secondsTolerated(pod, taint) - (now - (parseTime(taint.timeAdded) ?? now)) / SECOND,
    ),
  );
}

/** Its pods are meant to leave it, so it can be stuck though nobody has deleted it. */
export function mustBeEmptied(node: Node): boolean {
  return isBeingDrained(node) || !isReady(node) || taintOf(node, OUT_OF_SERVICE) !== undefined;
}
