// Evidence that is given whatever the cause: warnings, oddities, and what could not be read.

import type { PodDecision } from '../../diagnosis/pods/diagnose.ts';
import type { Situation } from '../../diagnosis/pods/situation.ts';
import { OUT_OF_SERVICE, problemsOfNode, taintOf } from '../../kube/nodes/node.ts';
import { containersOf, graceOf, isActive, isMirror, runningContainers } from '../../kube/pods/pod.ts';
import { hasFailed } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { listNames } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import type { Evidence } from '../explanation.ts';
import { gapEvidence } from '../phrases.ts';
import { describeExclusivity } from './exclusivity.ts';
import { fromNode, type Note } from './phrases.ts';

const MAX_EVENTS = 3;
/** Annotations that make a service mesh's sidecar wait before it exits. */
const DRAIN_KEYS = 'terminationDrainDuration|EXIT_ON_ZERO_ACTIVE_CONNECTIONS|proxy-wait-before-exit-seconds';
const DRAIN_SETTINGS = new RegExp(`(${DRAIN_KEYS}|shutdown-grace-period)["']?: *["']?([\\w.]+)`, 'g');

function warningEvents({ events }: Situation, shown: readonly Evidence[]): Note[] {
  const warnings = events.filter(({ warning, component }) => warning && component !== 'graceguard');
  return uniqueBy(warnings, ({ reason }) => reason)
    .filter(({ reason }) => !shown.some(({ source }) => source === `Event/${reason}`))
    .slice(0, MAX_EVENTS);
}

function containerNotes({ pod, platform, nodeName }: Situation): Note[] {
  const [running, { runtimeClassName }] = [runningContainers(pod), pod.spec ?? {}];
  const hooked = containersOf(pod.spec).flatMap(({ name = '', lifecycle }) =>
    lifecycle?.preStop && running.includes(name) ? name : [],
  );
  const annotations = Object.entries(pod.metadata.annotations ?? {}).filter(([key]) => /istio|linkerd/.test(key));
  const drains = annotations.flatMap((entry) =>
    [...entry.join(': ').matchAll(DRAIN_SETTINGS)].map(([, key, value]) => `${key}=${value}`),
  );
  const someEnded = pod.status?.containerStatuses?.some(({ state }) => state?.terminated);
  return [
    running.length > 0 && someEnded && `Some containers have exited. Still reported as running: ${listNames(running)}.`,
    hooked.length > 0 &&
      `The pod has a grace period of ${graceOf(pod.spec)}s, and a preStop hook on ${listNames(hooked)}.`,
    running.length > 0 && drains.length > 0 && `The sidecar is set to wait before it exits: ${listNames(drains)}.`,
    runtimeClassName && `The pod uses RuntimeClass ${runtimeClassName}, which has its own shim process.`,
    platform.note && `Node ${nodeName} ${platform.note}.`,
  ];
}

function gracePeriodNote({ pod, deletion }: Situation): string | undefined {
  const [given, wanted] = [pod.metadata.deletionGracePeriodSeconds ?? 0, graceOf(pod.spec)];
  if (deletion?.overflowed) return 'The grace period is so long that deletionTimestamp overflowed. Ignore that date.';
  if (!deletion || !isActive(pod) || given === 0 || given >= wanted) return undefined;
  return (
    `The delete set a grace period of ${given}s, not the pod's own ${wanted}s. ` +
    'If this was a second delete, the kubelet may still use the first grace period.'
  );
}

function nodeNotes(situation: Situation): Note[] {
  const { node, nodeName, pod, fence } = situation;
  if (!node) return [];
  if (!node.object) return gapEvidence(`Node ${nodeName}`, node.lookup, ', so the node may be down');
  const registeredAt = parseTime(node.object.metadata.creationTimestamp) ?? 0;
  const fallback = ", so this answer uses the Node's Ready condition";
  const problems = situation.stuck ? problemsOfNode(node.object) : [];
  const notes = [
    problems.length > 0 && `Node ${nodeName} has the condition ${listNames(problems)}.`,
    node.lease.state === 'absent' && `No Lease was found for ${nodeName}${fallback}.`,
    node.health?.lease === 'ahead' && `The Lease of ${nodeName} is dated in the future: a clock is wrong.`,
    taintOf(node.object, OUT_OF_SERVICE) &&
      !fence &&
      `${nodeName} has the out-of-service taint, but the node is still alive, so the pod may still run.`,
    registeredAt > (parseTime(pod.status?.startTime) ?? Number.POSITIVE_INFINITY) &&
      `Node ${nodeName} was registered after the pod started. It may still be the same machine, running the pod.`,
  ];
  return [
    ...notes.map((text) => text && fromNode(situation, text)),
    ...gapEvidence(`the Lease of ${nodeName}`, node.lease, fallback),
  ];
}

function failedReads(situation: Situation): Evidence[] {
  const { deletion, node, nodeName, podEvents, reboots, refusal, claims } = situation;
  // On a node that is down, no Event could change the answer.
  const eventsMatter =
    deletion &&
    !isMirror(situation.pod) &&
    node &&
    node.health?.heartbeating !== false &&
    node.lookup.state !== 'absent';
  return [
    ...(eventsMatter ? gapEvidence("the pod's Events", podEvents, ', so a failed kill would not show here') : []),
    ...(eventsMatter && hasFailed(reboots)
      ? gapEvidence(`the Events of ${nodeName}`, reboots, ', so a reboot would not show here')
      : []),
    ...(hasFailed(refusal) ? gapEvidence("the result of a dry run of the pod's final delete", refusal) : []),
    ...claims.flatMap(({ name, volume }) => (hasFailed(volume) ? gapEvidence(`the PV of PVC ${name}`, volume) : [])),
  ];
}

/** `shown` is what the cause has quoted already. */
export function notesOnPod({ situation, proof }: PodDecision, shown: readonly Evidence[]): Note[] {
  const { pod, deletion, exclusivity } = situation;
  const overlap = exclusivity.answer === 'yes' ? 'must not run' : 'may be unsafe';
  return [
    ...(deletion ? [...warningEvents(situation, shown), ...containerNotes(situation)] : []),
    exclusivity.answer !== 'no' &&
      (isActive(pod) || !proof.kind) &&
      `Two copies of this pod ${overlap}: ${describeExclusivity(exclusivity)}.`,
    pod.malformed && 'A field of the pod has the wrong type, so its status cannot be trusted.',
    gracePeriodNote(situation),
    ...nodeNotes(situation),
    ...failedReads(situation),
  ];
}
