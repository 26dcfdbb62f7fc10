import {
  type Attachment,
  type Claim,
  controllerOf,
  isTerminating,
  nameOf,
  type Pod,
  type Workload,
} from '../../kube/kinds.ts';
import { isActive, runningContainers, statusesOf } from '../../kube/pods/pod.ts';
import { revisionOf, unschedulableOf } from '../../kube/pods/scheduling.ts';
import { isAttachOverdue, isUnbound, provisionerOf, singleWriterMode } from '../../kube/storage/volumes.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { lookUpNode, type NodeFacts, stateOfNode } from '../nodes/node-facts.ts';
import { eventsAbout, failingConditions, type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import { gatherPlacement, type Placement } from '../pods/placement.ts';
import { eventsOf } from '../pods/pod-events.ts';
import { podsHoldingClaim, workloadOf } from '../pods/pods-of.ts';
import type { Reader } from '../reader.ts';
import { attachmentsOf, podsUsingAttachment } from '../storage/attachments.ts';
import { type ClaimLookup, lookUpClaims, pinnedNodeOf } from '../storage/storage.ts';
import { gatherSetup, type Setup, setupFailureIn } from './setup.ts';

export interface ClaimUse extends ClaimLookup {
  /** The only node that can use the PV, if that node is down or gone. */
  readonly lostNode?: NodeFacts;
  /** The only node that can use the PV, if that node is cordoned. */
  readonly cordonedNode?: string;
  /** Those that keep the PV from the pod's node. */
  readonly attachments?: readonly Attachment[];
  /** The attachment to the pod's own node, if the driver fails to make it. */
  readonly failing?: Attachment;
  /** The pods that cannot use the PVC at the same time as this pod. */
  readonly rivals?: readonly { readonly pod: Pod; readonly node?: NodeFacts }[];
}

export interface StartFacts {
  readonly pod: Pod;
  readonly errors: readonly ReportedError[];
  readonly claims: readonly ClaimUse[];
  readonly placement?: Placement;
  /** Its StatefulSet, if the pod keeps failing and may be of an older revision. */
  readonly set?: Workload;
  readonly unbound?: readonly Claim[];
  readonly setup?: Setup;
  readonly now: number;
}

function schedulingErrorsOf(pod: Pod): ReportedError[] {
  return failingConditions(pod).filter(({ reason }) => /^PodScheduled (Unschedulable|SchedulerError)$/.test(reason));
}

export async function gatherStartupErrors(pod: Pod, view: ClusterView): Promise<ReportedError[]> {
  const waiting = statusesOf(pod).flatMap(({ name, state }) => {
    const reason = state?.waiting?.reason;
    return reason ? { source: `Pod/${nameOf(pod)}`, reason, heading: `Container ${name}`, message: reason } : [];
  });
  return [...(await reportedErrorsOf(pod, view)), ...schedulingErrorsOf(pod), ...waiting];
}

/** This lists a whole namespace, so it runs only if an error says that the PVC is in use. */
async function otherUsersOf(claim: string, { pod, errors }: StartFacts, view: ClusterView): Promise<Pod[]> {
  if (!errors.some(({ message }) => /Multi-Attach|ReadWriteOncePod/.test(message))) return [];
  const users = itemsIn(await podsHoldingClaim(claim, pod.metadata.namespace, view));
  return users.filter((other) => nameOf(other) !== nameOf(pod) && (isActive(other) || isTerminating(other)));
}

async function gatherUse(held: ClaimLookup, facts: StartFacts, view: ClusterView): Promise<ClaimUse> {
  const [claim, volume, nodeName] = [objectIn(held.claim), objectIn(held.volume), facts.pod.spec?.nodeName];
  if (!claim) return { ...held, rivals: (await otherUsersOf(held.name, facts, view)).map((pod) => ({ pod })) };
  if (isTerminating(claim)) return held;
  const host = !nodeName && volume && (await pinnedNodeOf(volume, view));
  const pinned = host ? await lookUpNode(host, view) : undefined;
  if (pinned && stateOfNode(pinned, false) !== 'up') return { ...held, lostNode: pinned };
  if (pinned?.object?.spec?.unschedulable) return { ...held, cordonedNode: pinned.name };
  const mode = singleWriterMode(claim);
  const failsToAttach = facts.errors.some(({ reason }) => reason === 'FailedAttachVolume');
  // The scheduler does not look at attachments.
  const isRefused = unschedulableOf(facts.pod) && !facts.errors.some(({ message }) => /ReadWriteOncePod/.test(message));
  if (!claim.spec?.volumeName || !(mode || failsToAttach) || isRefused) return held;
  const all = itemsIn(await attachmentsOf('volume', claim.spec.volumeName, view));
  const attachments = all.filter((each) => mode && (each.spec?.nodeName !== nodeName || isTerminating(each)));
  const failing = all.find((each) => each.spec?.nodeName === nodeName && isAttachOverdue(each, facts.now));
  if (!mode || (failing && attachments.length === 0)) return { ...held, failing };
  const users =
    attachments.length > 0
      ? (await Promise.all(attachments.map((each) => podsUsingAttachment(each, view)))).flat()
      : await otherUsersOf(held.name, facts, view);
  const rivals = users
    .filter((pod) => nameOf(pod) !== nameOf(facts.pod))
    .filter(({ spec }) => spec?.nodeName !== nodeName || mode === 'ReadWriteOncePod')
    .map(async (pod) => ({ pod, node: await lookUpNode(pod.spec?.nodeName ?? '', view) }));
  return { ...held, attachments, rivals: await Promise.all(rivals) };
}

/** The PVCs that have no PV although they should have one by now. A PVC may also wait for its pod to get a node. */
function unboundAmong(claims: readonly ClaimLookup[], pod: Pod): Claim[] {
  const isNamed = unschedulableOf(pod)?.reasons[0] === 'unbound';
  return claims
    .flatMap(({ claim }) => objectIn(claim) ?? [])
    .filter((claim) => isUnbound(claim) && (isNamed || claim.status?.phase === 'Lost' || provisionerOf(claim)));
}

function isBlocked({ lostNode, cordonedNode, failing, attachments = [], rivals = [] }: ClaimUse): boolean {
  return Boolean(lostNode ?? cordonedNode ?? failing) || attachments.length + rivals.length > 0;
}

/** Whether a newer template could fix the pod. */
function mayBeOutdated(pod: Pod): boolean {
  const problem = unschedulableOf(pod);
  const isFailing = problem
    ? problem.reasons[0] !== 'cordon' && problem.reasons[0] !== 'unbound'
    : statusesOf(pod).some(({ state }) => /BackOff|Err|Invalid/.test(state?.waiting?.reason ?? ''));
  return isFailing && revisionOf(pod) !== undefined && controllerOf(pod)?.kind === 'StatefulSet';
}

export async function gatherStartFacts(pod: Pod, reader: Reader): Promise<StartFacts> {
  const { view } = reader;
  const isPending = pod.status?.phase === 'Pending';
  const set = mayBeOutdated(pod) ? await workloadOf(pod, view) : undefined;
  // The scheduler's Events only repeat its condition.
  const isRefused = !pod.spec?.nodeName && schedulingErrorsOf(pod).length > 0;
  const errors = isPending && !isRefused ? await gatherStartupErrors(pod, view) : schedulingErrorsOf(pod);
  const facts = { pod, set, errors, claims: [], now: view.now() };
  if (!isPending || runningContainers(pod).length > 0) return facts;
  const events = pod.spec?.nodeName ? eventsOf(pod, await eventsAbout(pod, view)) : [];
  const held = await lookUpClaims(pod, view);
  const failure = setupFailureIn(events, facts.now);
  // An answer of the driver or the runtime on the node shows that the volumes are attached.
  const isAttached = failure && failure.stage !== 'attach' && !/attach/i.test(failure.event?.message ?? '');
  const claims = isAttached ? held : await Promise.all(held.map((each) => gatherUse(each, facts, view)));
  if (claims.some(isBlocked)) return { ...facts, claims };
  if (pod.spec?.nodeName) return { ...facts, claims, setup: await gatherSetup(pod, events, claims, reader) };
  return { ...facts, claims, placement: await gatherPlacement(pod, view), unbound: unboundAmong(claims, pod) };
}
