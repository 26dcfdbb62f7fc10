import { type Attachment, controllerOf, isTerminating, nameOf, type Pod, type Workload } from '../../kube/kinds.ts';
import { isActive, runningContainers, statusesOf } from '../../kube/pods/pod.ts';
import { revisionOf, unschedulableOf } from '../../kube/pods/scheduling.ts';
import { failsToAttachNow, singleWriterMode } from '../../kube/storage/volumes.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { lookUpNode, type NodeFacts, stateOfNode } from '../nodes/node-facts.ts';
import { failingConditions, type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import { gatherPlugin, type PluginFacts } from '../plugins/node-plugin.ts';
import { gatherPlacement, type Placement } from '../pods/placement.ts';
import { podsHoldingClaim, workloadOf } from '../pods/pods-of.ts';
import type { Reader } from '../reader.ts';
import { attachmentsOf, podsUsingAttachment } from '../storage/attachments.ts';
import { type ClaimLookup, driversNamedIn, lookUpClaims, pinnedNodeOf } from '../storage/storage.ts';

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
  /** The error of a CSI driver that cannot mount one of its volumes, and that driver's node plugin. */
  readonly mount?: { readonly error: ReportedError; readonly plugin: PluginFacts };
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
  const pinned = host ? await lookUpNode(host, view) : undefined;
  if (pinned && stateOfNode(pinned, false) !== 'up') return { ...held, lostNode: pinned };
  if (pinned?.object?.spec?.unschedulable) return { ...held, cordonedNode: pinned.name };
  const mode = singleWriterMode(claim);
  const failsToAttach = facts.errors.some(({ reason }) => reason === 'FailedAttachVolume');
  if (!claim.spec?.volumeName || !(mode || failsToAttach)) return held;
  const all = itemsIn(await attachmentsOf('volume', claim.spec.volumeName, view));
  const attachments = all.filter((each) => mode && (each.spec?.nodeName !== nodeName || isTerminating(each)));
  const failing = all.find((each) => each.spec?.nodeName === nodeName && failsToAttachNow(each));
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

/** The kubelet's own timeouts say nothing. An answer of the driver, or its absence, does. */
const DRIVER_ERROR = /rpc error|not found in the list of registered CSI drivers/;

async function gatherMount(
  { pod, errors }: StartFacts,
  claims: readonly ClaimLookup[],
  reader: Reader,
): Promise<StartFacts['mount']> {
  const error = errors.find(
    ({ reason, message }) => /^Failed(Mount|MapVolume)$/.test(reason) && DRIVER_ERROR.test(message),
  );
  const [driver] = error ? driversNamedIn(error.message, pod, claims) : [];
  return error && driver
    ? { error, plugin: await gatherPlugin({ type: 'CSI', name: driver }, pod, reader.view) }
    : undefined;
}

export async function gatherStartFacts(pod: Pod, reader: Reader): Promise<StartFacts> {
  const { view } = reader;
  const isPending = pod.status?.phase === 'Pending';
  const isFailing =
    statusesOf(pod).some(({ state }) => /BackOff|Err|Invalid/.test(state?.waiting?.reason ?? '')) ||
    unschedulableOf(pod);
  const set =
    isFailing && revisionOf(pod) && controllerOf(pod)?.kind === 'StatefulSet' ? await workloadOf(pod, view) : undefined;
  const facts = {
    pod,
    set,
    errors: isPending ? await gatherStartupErrors(pod, view) : [],
    claims: [],
    now: view.now(),
  };
  if (!isPending || runningContainers(pod).length > 0) return facts;
  const claims = await Promise.all((await lookUpClaims(pod, view)).map((each) => gatherUse(each, facts, view)));
  const isPinned = claims.some(({ lostNode, cordonedNode }) => lostNode ?? cordonedNode);
  const placement = isPinned ? undefined : await gatherPlacement(pod, view);
  return { ...facts, claims, placement, mount: await gatherMount(facts, claims, reader) };
}
