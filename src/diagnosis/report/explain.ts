// Joins a node's report to what the API says of a pod.
import { bareId, REPORT_LIFETIME, type Sighting } from '../../evidence/nodes/node-report.ts';
import { nameOf } from '../../kube/kinds.ts';
import { isAlive, type ReportedPod } from '../../kube/nodes/node-report.ts';
import { containersOf, graceOf, isFinished, statusesOf } from '../../kube/pods/pod.ts';
import { hasFailed, objectIn } from '../../kube/view.ts';
import { formatDuration, SECOND } from '../../util/time.ts';
import { ago, gap } from '../phrases.ts';
import type { Explanation } from '../pods/cause.ts';
import type { Situation } from '../pods/situation.ts';
import type { Evidence, PodCause, Step } from '../types.ts';
import type { Finding, Scene } from './finding.ts';
import { daemonFaults, processFaults, runningHook, stillRunning } from './processes.ts';
import { showsNothingRunning } from './proof.ts';
import { mountFindings } from './storage.ts';

/** For these the API can only guess, and give a checklist. What the node shows replaces both. */
const GUESSES: readonly PodCause[] = ['kill-failed', 'kubelet-silent', 'volume-cleanup', 'not-reaped', 'within-grace'];
/** Between the node's clock and the API server's. */
const CLOCK_SLACK = 10 * SECOND;

/** On the host, a claim's folder has the name of its PersistentVolume. */
function volumeAt({ pod, claims }: Situation, path: string): string | undefined {
  const folder = /\/(?:volumes\/[^/]+|volume-subpaths)\/([^/]+)/.exec(
    path.split(`/pods/${pod.metadata.uid}`)[1] ?? '',
  )?.[1];
  const mounted = containersOf(pod.spec)
    .flatMap(({ volumeMounts = [] }) => volumeMounts)
    .find(({ mountPath }) => mountPath?.replace(/(?<=.)\/$/, '') === path);
  const bound = claims.find(({ volume }) => volume.state === 'found' && nameOf(volume.value) === folder);
  const volume = pod.spec?.volumes?.find(({ name, persistentVolumeClaim }) =>
    bound ? persistentVolumeClaim?.claimName === bound.name : name === (mounted?.name ?? folder),
  );
  const name = volume?.name ?? folder;
  const claim = volume?.persistentVolumeClaim?.claimName;
  return name && `volume ${name}${claim ? ` of claim ${claim}` : ''}`;
}

function sceneOf(situation: Situation, { status }: Sighting, pod: ReportedPod): Scene {
  return {
    node: situation.nodeName,
    platform: situation.platform,
    status,
    pod,
    containerName: (id) => statusesOf(situation.pod).find(({ containerID }) => id && bareId(containerID) === id)?.name,
    volumeAt: (path) => volumeAt(situation, path),
  };
}

function hookFindings({ pod, deletion }: Situation, scene: Scene, collectedAt: number): Finding[] {
  if (!deletion) return [];
  const hooked = containersOf(pod.spec).flatMap(({ name = '', lifecycle }) => (lifecycle?.preStop?.exec ? [name] : []));
  // A second delete, with less grace, hides when the first began.
  const hidden = Math.max(0, graceOf(pod.spec) - (pod.metadata.deletionGracePeriodSeconds ?? 0)) * SECOND;
  return runningHook(scene, hooked, collectedAt - deletion.began + hidden + CLOCK_SLACK);
}

/** Faults come first. */
function findingsOf(situation: Situation, sighting: Sighting, pod: ReportedPod): Finding[] {
  const scene = sceneOf(situation, sighting, pod);
  const unmounting = situation.deletion && isFinished(situation.pod) && showsNothingRunning(sighting);
  const specific = [
    ...processFaults(scene),
    ...daemonFaults(scene),
    ...hookFindings(situation, scene, sighting.collectedAt),
    ...(unmounting ? mountFindings(scene) : []),
  ];
  return specific.length > 0 ? specific.sort((a, b) => Number(b.isFault) - Number(a.isFault)) : stillRunning(scene);
}

function notesOn({ now, nodeName }: Situation, sighting: Sighting, findings: readonly Finding[]): string[] {
  const { status, collectedAt } = sighting;
  const when =
    collectedAt > now + SECOND ? `${formatDuration(collectedAt - now)} after the rest` : ago(collectedAt, now);
  const empty = showsNothingRunning(sighting) ? ', and found no process in any of its containers' : '';
  const matters = findings.length > 0 || !sighting.pod?.complete;
  const unseen = (matters ? (status.gaps ?? []) : []).slice(0, 3).map(({ code, detail }) => {
    const remedy = code === 'ptrace' ? ". Set the chart's agent.ptrace, or run why with --inspect-node" : '';
    return `Not seen from the node: ${detail}${remedy}.`;
  });
  return sighting.pod ? [`Node ${nodeName} was inspected ${when}${empty}.`, ...unseen] : unseen;
}

/** A fence, or a Node's deletion, says that the machine is off. The report says that it was not. */
function machineIsOn({ nodeName, now }: Situation, { collectedAt }: Sighting): Step {
  const left = formatDuration(collectedAt + REPORT_LIFETIME - now);
  return { code: 'repair', text: `Power ${nodeName} off. If you just have, wait ${left} for its report to expire.` };
}

function said({ nodeName }: Situation, findings: readonly Finding[]): Evidence[] {
  return findings.map(({ text }) => ({ source: `NodeReport/${nodeName}`, text }));
}

/** The first finding takes the place of a guess. */
function replacing(situation: Situation, given: Explanation, first: Finding, others: readonly Finding[]): Explanation {
  const { stuck, sighting } = situation;
  const alive = isAliveIn(sighting);
  const steps = [first, ...others].flatMap((finding) => (finding.isFault || stuck ? finding.steps : []));
  const stillGuessing = steps.length === 0 || (alive && !first.isFault);
  // What the cause says of the API's blindness is no longer true, but its Events are still evidence.
  const kept = given.evidence.filter(({ source }) => !stuck || source.startsWith('Event/'));
  return {
    ...given,
    summary: first.text,
    evidence: [...said(situation, others), ...kept],
    steps: stillGuessing ? [...steps, ...given.steps] : steps,
    leaves: alive ? given.leaves : 'its mounts on the node, and its volumes attached to it',
  };
}

function join(situation: Situation, cause: PodCause, given: Explanation, findings: readonly Finding[]): Explanation {
  const { stuck, deletion, now, sighting } = situation;
  const [first, ...others] = findings;
  const overdue = stuck || (deletion !== undefined && now > deletion.deadline);
  if (first && GUESSES.includes(cause) && (first.isFault || overdue)) return replacing(situation, given, first, others);
  const evidence = [...given.evidence, ...said(situation, findings)];
  if (sighting && isAliveIn(sighting) && (cause === 'node-fenced' || cause === 'node-gone'))
    return { ...given, evidence, steps: [machineIsOn(situation, sighting)] };
  const faults = deletion ? findings.filter(({ isFault }) => isFault) : [];
  return { ...given, evidence, steps: [...faults.flatMap((finding) => finding.steps), ...given.steps] };
}

function isAliveIn(sighting: Sighting | undefined): boolean {
  return sighting?.pod !== undefined && isAlive(sighting.pod);
}

/** A cause's explanation, with what the node's report adds. With no current report it is unchanged. */
export function withReport(situation: Situation, cause: PodCause, given: Explanation): Explanation {
  const { sighting, report, nodeName, node, deletion } = situation;
  if (deletion && hasFailed(report) && node && objectIn(node.lookup))
    return { ...given, evidence: [...given.evidence, ...gap(`the NodeReport of ${nodeName}`, report)] };
  if (!sighting || (!deletion && !sighting.pod)) return given;
  const findings = sighting.pod ? findingsOf(situation, sighting, sighting.pod) : [];
  const joined = join(situation, cause, given, findings);
  const notes = notesOn(situation, sighting, findings).map((text) => ({ source: `NodeReport/${nodeName}`, text }));
  return { ...joined, evidence: [...joined.evidence, ...notes] };
}
