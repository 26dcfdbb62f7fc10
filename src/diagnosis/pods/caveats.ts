import { OUT_OF_SERVICE, taintOf } from '../../kube/nodes/node.ts';
import { graceOf, isActive } from '../../kube/pods/pod.ts';
import { hasFailed } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';
import { fromNode, fromPod, gap } from '../phrases.ts';
import type { Evidence } from '../types.ts';
import type { Situation } from './situation.ts';

function aboutDeadline(situation: Situation): Evidence[] {
  const { pod, deletion } = situation;
  const [given, wanted] = [pod.metadata.deletionGracePeriodSeconds ?? 0, graceOf(pod.spec)];
  if (deletion?.overflowed)
    return [
      fromPod(situation, 'Its grace period is so long that the deadline overflowed; deletionTimestamp means nothing.'),
    ];
  if (!deletion || !isActive(pod) || given === 0 || given >= wanted) return [];
  const text = `It was deleted with ${given}s of grace, not its own ${wanted}s. If that was a second delete, the kubelet may still be waiting out the first.`;
  return [fromPod(situation, text)];
}

function aboutNode(situation: Situation): Evidence[] {
  const { node, nodeName, pod, fence } = situation;
  if (!node?.object)
    return node ? gap(`Node ${nodeName}`, node.lookup, ', so a node that is down cannot be ruled out') : [];
  const notes: string[] = [];
  if (node.lease.state === 'absent')
    notes.push(`No Lease was found for ${nodeName}, so this goes by its Ready condition.`);
  if (node.health?.lease === 'ahead') notes.push(`The Lease of ${nodeName} is dated in the future: a clock is wrong.`);
  if (taintOf(node.object, OUT_OF_SERVICE) && !fence)
    notes.push(`${nodeName} has the out-of-service taint but shows signs of life, so it is not fenced.`);
  if (
    (parseTime(node.object.metadata.creationTimestamp) ?? 0) >
    (parseTime(pod.status?.startTime) ?? Number.POSITIVE_INFINITY)
  ) {
    notes.push(
      `Node ${nodeName} was registered after the pod started. It may be the same machine, so that proves nothing.`,
    );
  }
  return [
    ...notes.map((text) => fromNode(situation, text)),
    ...gap(`the Lease of ${nodeName}`, node.lease, ', so this goes by its Ready condition'),
  ];
}

function aboutLookups({ deletion, node, nodeName, podEvents, reboots, refusal, claims }: Situation): Evidence[] {
  // On a node that is down, no Event could change the answer.
  const eventsMatter = deletion && node && node.health?.heartbeating !== false && node.lookup.state !== 'absent';
  return [
    ...(eventsMatter ? gap("the pod's Events", podEvents, ', so a failed kill cannot be ruled out') : []),
    ...(eventsMatter && hasFailed(reboots)
      ? gap(`the Events of ${nodeName}`, reboots, ', so a reboot cannot be ruled out')
      : []),
    ...(hasFailed(refusal) ? gap('what admission would say to its final delete', refusal) : []),
    ...claims.flatMap(({ name, volume }) => (hasFailed(volume) ? gap(`the volume behind ${name}`, volume) : [])),
  ];
}

/** What a reader should know whatever the cause: oddities, and what could not be read. */
export function caveatsOf(situation: Situation): Evidence[] {
  const malformed = situation.pod.malformed
    ? [fromPod(situation, 'A field of the pod has the wrong type, so its status proves nothing.')]
    : [];
  return [...malformed, ...aboutDeadline(situation), ...aboutNode(situation), ...aboutLookups(situation)];
}
