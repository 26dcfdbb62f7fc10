import { fenceOf, stateOfNode } from '../../evidence/nodes/node-facts.ts';
import { type PodReport, podReportOf } from '../../evidence/nodes/node-report.ts';
import type { PodFacts } from '../../evidence/pods/gather.ts';
import { claimsToBeFromKubelet, eventsOf } from '../../evidence/pods/pod-events.ts';
import type { DiagnosisSettings } from '../../evidence/reader.ts';
import { type Occurrence, occurrenceOf } from '../../kube/event.ts';
import { type KubeObject, nameOf } from '../../kube/kinds.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import { OUT_OF_SERVICE, taintOf } from '../../kube/nodes/node.ts';
import { type Platform, platformOf } from '../../kube/nodes/platform.ts';
import { type Deletion, deletionOf, disruptionReason, isFinished } from '../../kube/pods/pod.ts';
import { earliest, MINUTE, parseDuration, parseTime } from '../../util/time.ts';
import { reportedEnd, unprovenExit } from './containers.ts';
import { type KillEvent, newestKill } from './kill-events.ts';

/** The facts, and what follows from them for more than one cause. */
export interface Situation extends PodFacts {
  readonly name: string;
  readonly nodeName: string;
  readonly platform: Platform;
  readonly deletion: Deletion | undefined;
  /** The pod's own, newest first. */
  readonly events: readonly Occurrence[];
  /** The newest kill Event, unless a later status or a reboot has overtaken it. */
  readonly kill: KillEvent | undefined;
  /** The Event of a reboot that came after the deletion began. */
  readonly reboot: Occurrence | undefined;
  readonly nodeState: ReturnType<typeof stateOfNode> | undefined;
  readonly podReport: PodReport | undefined;
  /** The taint that fences the node. */
  readonly fence: string | undefined;
  /** The phase is terminal, and PodGC did not make it so. */
  readonly finishedByKubelet: boolean;
  readonly stuckAt: number | undefined;
  readonly stuck: boolean;
}

/** An Event that is still being repeated is refreshed at least every five minutes. */
const STILL_REPEATING = 6 * MINUTE;

/** PodGC marks a pod Failed. It adds its condition if the Node is gone, but not if the Node is out of service. */
export function podGcMayHaveWritten({ pod, node }: PodFacts): boolean {
  const outOfService = node?.object && taintOf(node.object, OUT_OF_SERVICE);
  return pod.status?.phase === 'Failed' && (disruptionReason(pod) === 'DeletionByPodGC' || Boolean(outOfService));
}

function currentKill(
  kill: KillEvent | undefined,
  { pod, now }: PodFacts,
  finishedByKubelet: boolean,
): KillEvent | undefined {
  if (!kill || kill.blames === 'network' || unprovenExit(pod)) return kill;
  const exitedSince = kill.blames !== 'sandbox' && (reportedEnd(pod) ?? 0) >= kill.lastAt;
  // The kubelet publishes a terminal phase only after the kill has succeeded.
  const succeededSince =
    finishedByKubelet && ((reportedEnd(pod) ?? 0) >= kill.lastAt || now - kill.lastAt > STILL_REPEATING);
  return exitedSince || succeededSince ? undefined : kill;
}

/** The kubelet repeats this Event until its status write succeeds, so only the first one dates the boot. */
function rebootSince(began: number, { node, reboots }: PodFacts): Occurrence | undefined {
  const bootId = node?.object?.status?.nodeInfo?.bootID;
  if (!bootId || reboots.state !== 'found' || !node.health?.heartbeating) return undefined;
  const [first] = reboots.value
    .map(occurrenceOf)
    .filter((event) => event.message.includes(bootId) && claimsToBeFromKubelet(event, node.name))
    .sort((a, b) => a.firstAt - b.firstAt);
  return first && first.firstAt > began ? first : undefined;
}

/** A valid annotation on the pod overrides the policy. */
export function stuckAfterOf(pod: KubeObject, settings: DiagnosisSettings): number {
  return parseDuration(pod.metadata.annotations?.[ANNOTATIONS.stuckAfter]) ?? settings.stuckAfter;
}

function waitingSince(deletion: Deletion, { pod, node }: PodFacts, reboot: Occurrence | undefined): number {
  const nodeDown = node?.lookup.state === 'absent' ? 0 : node?.health?.downSince;
  const first = earliest([deletion.deadline, reportedEnd(pod), nodeDown, reboot?.firstAt]) ?? deletion.deadline;
  return Math.max(first, deletion.began);
}

export function situationOf(facts: PodFacts, settings: DiagnosisSettings): Situation {
  const { pod, now, node } = facts;
  const deletion = deletionOf(pod, now);
  const events = eventsOf(pod, facts.podEvents);
  const finishedByKubelet = isFinished(pod) && !podGcMayHaveWritten(facts);
  const dated = deletion && parseTime(pod.metadata.deletionTimestamp) !== undefined;
  const reboot = dated ? rebootSince(deletion.began, facts) : undefined;
  const kill = deletion && currentKill(newestKill(events, deletion.began), facts, finishedByKubelet);
  const stuckAt = deletion && waitingSince(deletion, facts, reboot) + stuckAfterOf(pod, settings);
  return {
    ...facts,
    name: nameOf(pod),
    nodeName: node?.name ?? '',
    platform: platformOf(node?.object),
    deletion,
    events,
    kill: reboot && kill && kill.lastAt < reboot.firstAt ? undefined : kill,
    reboot,
    nodeState: node && stateOfNode(node, settings.trustCloudShutdown),
    podReport: podReportOf(pod, facts.report, node?.object, now),
    fence: node && fenceOf(node, settings.trustCloudShutdown),
    finishedByKubelet,
    stuckAt: Number.isFinite(stuckAt) ? stuckAt : undefined,
    stuck: stuckAt !== undefined && now >= stuckAt,
  };
}
