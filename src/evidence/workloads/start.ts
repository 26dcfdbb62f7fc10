import { type Attachment, isTerminating, nameOf, type Pod } from '../../kube/kinds.ts';
import { isActive, runningContainers, statusesOf } from '../../kube/pods/pod.ts';
import { singleWriterMode } from '../../kube/storage/volumes.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { lookUpNode, type NodeFacts, stateOfNode } from '../nodes/node-facts.ts';
import { failingConditions, type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import { podsHoldingClaim } from '../pods/pods-of.ts';
import { attachmentsOf, podsUsingAttachment } from '../storage/attachments.ts';
import { type ClaimLookup, lookUpClaims, pinnedNodeOf } from '../storage/storage.ts';

export interface ClaimUse extends ClaimLookup {
  /** The only node that can use the PV, if that node is down or gone. */
  readonly lostNode?: NodeFacts;
  /** Those that keep the PV from the pod's node. */
  readonly attachments?: readonly Attachment[];
  /** The pods that cannot use the PVC at the same time as this pod. */
  readonly rivals?: readonly { readonly pod: Pod; readonly node?: NodeFacts }[];
}

export interface StartFacts {
  readonly pod: Pod;
  readonly errors: readonly ReportedError[];
  readonly claims: readonly ClaimUse[];
  readonly now: number;
}

export async function gatherStartupErrors(pod: Pod, view: ClusterView): Promise<ReportedError[]> {
  const unscheduled = failingConditions(pod).filter(({ reason }) => reason === 'PodScheduled Unschedulable');
  const waiting = statusesOf(pod).flatMap(({ name, state }) => {
    const reason = state?.waiting?.reason;
    return reason ? { source: `Pod/${nameOf(pod)}`, reason, heading: `Container ${name}`, message: reason } : [];
  });
  return [...(await reportedErrorsOf(pod, view)), ...unscheduled, ...waiting];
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
  const lostNode = host && (await lookUpNode(host, view));
  if (lostNode && stateOfNode(lostNode, false) !== 'up') return { ...held, lostNode };
  const mode = singleWriterMode(claim);
  if (!claim.spec?.volumeName || !mode) return held;
  const attachments = itemsIn(await attachmentsOf('volume', claim.spec.volumeName, view)).filter(
    (each) => each.spec?.nodeName !== nodeName || isTerminating(each),
  );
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

export async function gatherStartFacts(pod: Pod, view: ClusterView): Promise<StartFacts> {
  const isPending = pod.status?.phase === 'Pending';
  const facts = { pod, errors: isPending ? await gatherStartupErrors(pod, view) : [], claims: [], now: view.now() };
  const held = isPending && runningContainers(pod).length === 0 ? await lookUpClaims(pod, view) : [];
  return { ...facts, claims: await Promise.all(held.map((each) => gatherUse(each, facts, view))) };
}
