import { isLegible } from '../../evidence/nodes/node-facts.ts';
import { claimsToBeFromKubelet } from '../../evidence/pods/pod-events.ts';
import { runningContainers, statusesOf } from '../../kube/pods/pod.ts';
import { hasFailed, itemsIn, objectIn } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';
import { doubtAboutReport, showsNothingRunning } from '../report/proof.ts';
import { neverScheduled, unaccountedContainers } from './containers.ts';
import { podGcMayHaveWritten, type Situation } from './situation.ts';
import { isAboutNode, liveProcess, type Veto, vetoOf } from './vetoes.ts';

export type ProofKind = 'never-scheduled' | 'node-deleted' | 'node-fenced' | 'reboot' | 'exits' | 'node-report';

/** Whether the containers are proven to have stopped. `text` is the proof, or what is missing from it. */
export interface Proof {
  readonly kind: ProofKind | undefined;
  readonly text: string;
  /** An Event is part of the proof, and any editor can write one. */
  readonly restsOnEvent?: boolean;
  /** What overruled the proof that there would have been. */
  readonly veto?: Veto;
}

function none(text: string): Proof {
  return { kind: undefined, text };
}

function doubtAboutHeartbeat({ node, nodeName }: Situation): string | undefined {
  if (!node) return 'the pod names no node';
  if (!node.health) return `node ${nodeName} could not be read`;
  if (!node.health.heartbeating) return `node ${nodeName} is not heartbeating, so its last report may be out of date`;
  if (!isLegible(node)) return `the heartbeat of node ${nodeName} could not be read`;
  return node.health.current ? undefined : `the heartbeat of node ${nodeName} is stale, or its clock is wrong`;
}

/** Why nothing that the kubelet reported can be relied on, if that is so. */
export function doubtAboutKubelet(situation: Situation): string | undefined {
  const { podEvents, kill } = situation;
  const silent = doubtAboutHeartbeat(situation);
  if (silent) return silent;
  // A lookup that failed may hide the very Event that contradicts the status.
  if (hasFailed(podEvents) || itemsIn(podEvents).some((event) => event.malformed))
    return 'its Events could not be read';
  return kill?.blames === 'container' || kill?.blames === 'status'
    ? 'the runtime could not confirm that its containers stopped'
    : undefined;
}

/** A container that started after the Event that speaks of its end shows that Event to be out of date. */
export function startedSince({ pod, reboot, reboots, kill, deletion }: Situation): boolean {
  // A reboot that could not be read may have come at any time since the deletion began.
  const unseen = hasFailed(reboots) ? deletion?.began : undefined;
  const since = reboot?.firstAt ?? unseen ?? kill?.lastAt ?? Number.POSITIVE_INFINITY;
  return statusesOf(pod).some(({ state }) => (parseTime(state?.running?.startedAt) ?? 0) >= since);
}

/** Until the kubelet has seen the deletion it restarts containers, so an old crash may hide a new start. */
export function howKubeletSawDeletion(situation: Situation): 'status' | 'event' | undefined {
  const { pod, deletion, events, finishedByKubelet, nodeName } = situation;
  if (!deletion) return finishedByKubelet ? 'status' : undefined;
  const [observed, generation] = [pod.status?.observedGeneration, pod.metadata.generation];
  if (observed && generation && !podGcMayHaveWritten(situation)) return observed >= generation ? 'status' : undefined;
  if (finishedByKubelet) return 'status';
  const stopping = events.some(
    (event) =>
      event.about.uid &&
      event.lastAt >= deletion.began &&
      claimsToBeFromKubelet(event, nodeName) &&
      (/^Failed(KillPod|Sync)$/.test(event.reason) ||
        (event.reason === 'Killing' && !/restart|re-created|probe/i.test(event.message))),
  );
  return stopping ? 'event' : undefined;
}

function byExits(situation: Situation): Proof {
  const doubt = unaccountedContainers(situation.pod)[0] ?? doubtAboutKubelet(situation);
  if (doubt) return none(doubt);
  const seen = howKubeletSawDeletion(situation);
  if (!seen)
    return none(
      situation.deletion
        ? 'nothing shows that the kubelet has seen the deletion'
        : 'the kubelet may restart its containers',
    );
  return {
    kind: 'exits',
    text: 'the kubelet saw every container exit, and will not restart any',
    restsOnEvent: seen === 'event',
  };
}

function byReboot(situation: Situation): Proof[] {
  const { pod, reboot, nodeName } = situation;
  if (!reboot || pod.malformed || runningContainers(pod).length > 0 || doubtAboutKubelet(situation)) return [];
  const text = `node ${nodeName} has rebooted since, and reports no container running`;
  return [{ kind: 'reboot', text, restsOnEvent: true }];
}

/** Undefined unless the node's report shows that nothing of the pod runs. */
function byReport(situation: Situation): Proof | undefined {
  const { sighting, nodeName, deletion } = situation;
  if (!deletion || !showsNothingRunning(sighting)) return undefined;
  const shown = `the report of node ${nodeName} shows no process in any of its containers`;
  const doubt =
    doubtAboutHeartbeat(situation) ??
    (howKubeletSawDeletion(situation) === 'status'
      ? doubtAboutReport(situation, sighting)
      : "the pod's status does not show that the kubelet has seen the deletion, so it may start them again");
  if (doubt) return none(`${shown}, but ${doubt}`);
  return { kind: 'node-report', text: `${shown}, and the kubelet will not restart any` };
}

/** The proofs that could apply, the strongest first. Where there is one only, it may say what is missing. */
function candidates(situation: Situation): [Proof, ...Proof[]] {
  const { pod, node, nodeName, fence } = situation;
  const unreadLease = none(`the Lease of node ${nodeName} could not be read, so the node may be alive`);
  if (neverScheduled(pod)) return [{ kind: 'never-scheduled', text: 'the pod was never given to a node' }];
  if (node?.lookup.state === 'absent') {
    if (!node.lookup.proven) return [none(`the file may simply leave node ${nodeName} out`)];
    if (hasFailed(node.lease) || objectIn(node.lease)?.malformed) return [unreadLease];
    return [{ kind: 'node-deleted', text: `node ${nodeName} has been deleted from the cluster` }];
  }
  if (node && fence) {
    if (!isLegible(node)) return [unreadLease];
    return [{ kind: 'node-fenced', text: `node ${nodeName} is silent, and is marked as powered off` }];
  }
  return [byExits(situation), ...byReboot(situation)];
}

/** The containers have stopped if there is one proof with no veto against it. */
export function proofOf(situation: Situation): Proof {
  const weigh = (proof: Proof): Proof => {
    const veto = proof.kind && vetoOf(proof.kind, situation);
    return veto ? { ...none(veto.text), veto } : proof;
  };
  const [first, ...others] = candidates(situation);
  const strongest = weigh(first);
  if (strongest.veto && isAboutNode(strongest.veto)) return strongest;
  const alive = liveProcess(situation);
  if (alive) return { ...none(alive.text), veto: alive };
  const reported = byReport(situation);
  const proven = [strongest, ...others.map(weigh), reported].find((proof) => proof?.kind);
  return proven ?? (strongest.veto ? strongest : (reported ?? strongest));
}
