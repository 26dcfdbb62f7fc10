import { heartbeatAfterFence, isLeaseRenewed, mayBeOldFence, wasFullyRead } from '../../evidence/nodes/node-facts.ts';
import { claimsToBeFromKubelet } from '../../evidence/pods/pod-events.ts';
import type { ContainerStatus } from '../../kube/kinds.ts';
import { isAlive } from '../../kube/nodes/node-report.ts';
import { runningContainers, statusesOf } from '../../kube/pods/pod.ts';
import { hasFailed, itemsIn, objectIn } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';
import { type ReportDoubt, reportDoubtOf, showsNothingRunning } from '../report/proof.ts';
import { neverScheduled, sandboxOf, type UnprovenExit, unprovenExit } from './containers.ts';
import { podGcMayHaveWritten, type Situation } from './situation.ts';

export type ProofKind = 'never-scheduled' | 'node-deleted' | 'node-fenced' | 'reboot' | 'exits' | 'node-report';

type ProofGap =
  | UnprovenExit['code']
  | 'no-node'
  | 'node-unread'
  | 'node-not-in-file'
  | 'lease-unread'
  | 'no-heartbeat'
  | 'heartbeat-unread'
  | 'heartbeat-stale'
  | 'events-unread'
  | 'kill-unconfirmed'
  | 'deletion-unseen'
  | 'may-restart';

/** Whether the containers are proven to have stopped. They are only if `kind` is set. */
export interface Proof {
  readonly kind?: ProofKind;
  /** An Event is part of the proof, and anyone who can edit the namespace can write one. */
  readonly restsOnEvent?: boolean;
  readonly veto?: Veto;
  readonly gap?: ProofGap;
  readonly container?: ContainerStatus;
  /** The NodeReport shows nothing running, but `gap` or `reportDoubt` keeps that from being a proof. */
  readonly despiteReport?: boolean;
  readonly reportDoubt?: ReportDoubt;
}

function doubtAboutHeartbeat({ node }: Situation): ProofGap | undefined {
  if (!node) return 'no-node';
  if (!node.health) return 'node-unread';
  if (!node.health.heartbeating) return 'no-heartbeat';
  if (!wasFullyRead(node)) return 'heartbeat-unread';
  return node.health.current ? undefined : 'heartbeat-stale';
}

/** Why nothing that the kubelet reported can be relied on, if that is so. */
export function doubtAboutKubelet(situation: Situation): ProofGap | undefined {
  const { podEvents, kill } = situation;
  const doubt = doubtAboutHeartbeat(situation);
  if (doubt) return doubt;
  // A lookup that failed may hide the very Event that contradicts the status.
  if (hasFailed(podEvents) || itemsIn(podEvents).some((event) => event.malformed)) return 'events-unread';
  return kill?.blames === 'container' || kill?.blames === 'status' ? 'kill-unconfirmed' : undefined;
}

/** Whether a container started after the reboot or kill Event, which makes that Event out of date. */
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
  const unproven = unprovenExit(situation.pod);
  const gap = unproven?.code ?? doubtAboutKubelet(situation);
  if (gap) return { gap, container: unproven?.container };
  const seen = howKubeletSawDeletion(situation);
  if (!seen) return { gap: situation.deletion ? 'deletion-unseen' : 'may-restart' };
  return { kind: 'exits', restsOnEvent: seen === 'event' };
}

function byReboot(situation: Situation): Proof[] {
  const { pod, reboot } = situation;
  if (!reboot || pod.malformed || runningContainers(pod).length > 0 || doubtAboutKubelet(situation)) return [];
  return [{ kind: 'reboot', restsOnEvent: true }];
}

/** Undefined unless the NodeReport shows that nothing of the pod runs. */
function byReport(situation: Situation): Proof | undefined {
  const { podReport, deletion } = situation;
  if (!deletion || !showsNothingRunning(podReport)) return undefined;
  const gap = doubtAboutHeartbeat(situation);
  if (gap || howKubeletSawDeletion(situation) !== 'status')
    return { despiteReport: true, gap: gap ?? 'deletion-unseen' };
  const reportDoubt = reportDoubtOf(situation, podReport);
  return reportDoubt ? { despiteReport: true, reportDoubt } : { kind: 'node-report' };
}

/** The proofs that could apply, the strongest first. The first may be a gap instead. */
function candidates(situation: Situation): [Proof, ...Proof[]] {
  const { pod, node, fence } = situation;
  if (neverScheduled(pod)) return [{ kind: 'never-scheduled' }];
  if (node?.lookup.state === 'absent') {
    if (!node.lookup.proven) return [{ gap: 'node-not-in-file' }];
    return [
      hasFailed(node.lease) || objectIn(node.lease)?.malformed ? { gap: 'lease-unread' } : { kind: 'node-deleted' },
    ];
  }
  if (node && fence) return [wasFullyRead(node) ? { kind: 'node-fenced' } : { gap: 'lease-unread' }];
  return [byExits(situation), ...byReboot(situation)];
}

/** The containers have stopped if there is one proof with no veto against it. */
export function findProof(situation: Situation): Proof {
  const weigh = (proof: Proof): Proof => {
    const veto = proof.kind && vetoOf(proof.kind, situation);
    return veto ? { veto } : proof;
  };
  const [first, ...others] = candidates(situation);
  const strongest = weigh(first);
  if (strongest.veto && isAboutNode(strongest.veto)) return strongest;
  if (situation.podReport?.pod && isAlive(situation.podReport.pod)) return { veto: { code: 'live-process' } };
  const reported = byReport(situation);
  const proven = [strongest, ...others.map(weigh), reported].find((proof) => proof?.kind);
  return proven ?? (strongest.veto ? strongest : (reported ?? strongest));
}

/** Evidence that overrules a proof. docs/safety.md gives the reasons. */
export interface Veto {
  readonly code:
    | 'made-up-exit'
    | 'host-pid'
    | 'sandbox-not-gone'
    | 'alive-after-fence'
    | 'undated-fence'
    | 'lease-outlives-node'
    | 'live-process';
  readonly container?: ContainerStatus;
  /** Milliseconds from the fence to the last heartbeat. */
  readonly late?: number;
}

/** The machine may be on although it is fenced or its Node is deleted. */
export function isAboutNode({ code }: Veto): boolean {
  return code === 'alive-after-fence' || code === 'undated-fence' || code === 'lease-outlives-node';
}

/** CRI-O and containerd report 255 when they cannot ask the runtime. virtual-kubelet reports -137 and NotFound. */
function hasMadeUpExit({ state }: ContainerStatus): boolean {
  const { exitCode = 0, reason } = state?.terminated ?? {};
  return exitCode === 255 || exitCode < 0 || reason === 'NotFound';
}

function vetoOfExits({ pod }: Situation): Veto | undefined {
  const container = statusesOf(pod).find(hasMadeUpExit);
  if (container) return { code: 'made-up-exit', container };
  // The kernel kills a whole PID namespace when its first process exits. In a shared one, processes can survive.
  if (pod.spec?.hostPID) return { code: 'host-pid' };
  const livesInSandbox = pod.spec?.shareProcessNamespace || pod.spec?.runtimeClassName;
  return livesInSandbox && sandboxOf(pod) !== 'gone' ? { code: 'sandbox-not-gone' } : undefined;
}

export function vetoOfFence({ node, fence, pod }: Situation): Veto | undefined {
  if (!node || !fence) return undefined;
  const late = heartbeatAfterFence(node, fence);
  if (late !== undefined) return { code: 'alive-after-fence', late };
  return mayBeOldFence(node, fence, pod) ? { code: 'undated-fence' } : undefined;
}

function vetoOf(proof: ProofKind, situation: Situation): Veto | undefined {
  const { node, now, exclusivity } = situation;
  if (proof === 'node-deleted') return node && isLeaseRenewed(node, now) ? { code: 'lease-outlives-node' } : undefined;
  if (proof === 'node-fenced') return vetoOfFence(situation);
  return proof === 'exits' && exclusivity.answer !== 'no' ? vetoOfExits(situation) : undefined;
}
