// A pod that cannot start because of something that has not ended.

import { describeTrouble, lookUpNode } from '../../evidence/nodes/node-facts.ts';
import { pinnedNodeOf } from '../../evidence/nodes/pinned-node.ts';
import { type Complaint, complaintsOf, failingConditions } from '../../evidence/objects/complaints.ts';
import { podsHoldingClaim } from '../../evidence/pods/pods-of.ts';
import { attachmentsOf, podsUsingAttachment } from '../../evidence/storage/attachments.ts';
import { type HeldClaim, lookUpClaims } from '../../evidence/storage/storage.ts';
import { type Claim, controllerOf, isTerminating, type KubeObject, nameOf, type Pod } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { isActive, runningContainers, statusesOf } from '../../kube/pods/pod.ts';
import { singleWriterMode } from '../../kube/storage/volumes.ts';
import { type ClusterView, itemsIn, objectIn, objectsIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { some } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import { deleteStep } from '../delete-steps.ts';
import { about, quoted } from '../phrases.ts';
import { type Evidence, type Step, step } from '../types.ts';
import type { Hold, Tracer } from './hold.ts';

interface Obstacle {
  readonly text: string;
  readonly holders: readonly KubeObject[];
  readonly steps?: readonly Step[];
}

/** A pod that runs on by right never lets go, as in a rolling update of a workload with one disk. */
function byRunningPod(pod: Pod, other: Pod, claim: string): Obstacle {
  const sibling = controllerOf(pod)?.kind === 'ReplicaSet' && controllerOf(other)?.kind === 'ReplicaSet';
  const advice = sibling
    ? "If this is a rollout, set the Deployment's strategy to Recreate, so that the old pod stops first. Otherwise run one replica."
    : 'Run only one of the two, keep both on one node, or use a ReadWriteMany volume.';
  return {
    text: `claim ${claim} is in use by ${nameOf(other)} on ${other.spec?.nodeName}, which nobody has deleted`,
    holders: [],
    steps: [step('repair', advice)],
  };
}

/** A StatefulSet makes a claim when it makes a pod, so a pod made while the old claim was ending may be left with none. */
async function byVanishedClaim(pod: Pod, claim: string, view: ClusterView): Promise<Obstacle | undefined> {
  const isMissed = (await complaintsAtStart(pod, view)).some(({ message }) => message.includes(`"${claim}" not found`));
  if (controllerOf(pod)?.kind !== 'StatefulSet' || !isMissed) return undefined;
  return {
    text: `its claim ${claim} is gone`,
    holders: [],
    steps: [
      deleteStep(
        'Restore the claim. Or delete the pod, which never ran, and both are made anew, with an empty volume',
        [pod],
      ),
    ],
  };
}

/** A local volume keeps its pod to one node, even after that node has died. */
async function byPinnedVolume(
  pod: Pod,
  { name, claim, volume }: HeldClaim,
  view: ClusterView,
): Promise<Obstacle | undefined> {
  const host = !pod.spec?.nodeName && volume.state === 'found' && (await pinnedNodeOf(volume.value, view));
  if (!host) return undefined;
  const node = await lookUpNode(host, view);
  const { lookup } = node;
  const absence =
    lookup.state === 'absent' && (lookup.proven ? 'no longer exists' : 'is not among the nodes in the file');
  const trouble = absence || describeTrouble(node, view.now());
  if (!trouble) return undefined;
  return {
    text: `the volume of claim ${name} is on node ${host}, which ${trouble}`,
    holders: [],
    steps: [
      step('repair', `Bring ${host} back.`),
      deleteStep(
        'Or, only if that machine is off for good and its data can be rebuilt or given up, start again with an empty volume',
        [...objectsIn(claim), pod],
      ),
    ],
  };
}

async function obstacleIn(pod: Pod, held: HeldClaim, view: ClusterView): Promise<Obstacle | undefined> {
  const { name } = held;
  const claim = objectIn(held.claim);
  if (!claim) return (await byVanishedClaim(pod, name, view)) ?? byUnreadClaim(pod, name, view);
  if (isTerminating(claim)) return { text: `its claim ${name} is being deleted`, holders: [claim] };
  return (await byPinnedVolume(pod, held, view)) ?? byOtherUser(pod, claim, view);
}

/** The Event alone shows that the volume is held elsewhere. */
async function byUnreadClaim(pod: Pod, claim: string, view: ClusterView): Promise<Obstacle | undefined> {
  if (!(await complaintsOf(pod, view)).some(({ message }) => message.includes('Multi-Attach'))) return undefined;
  const holders = (await rivalsOf(pod, claim, view)).filter(
    (other) => nameOf(other) !== nameOf(pod) && isTerminating(other),
  );
  const look = step(
    'inspect',
    'See which node holds it, and ask why about that attachment',
    kubectl(undefined, 'get', 'volumeattachments'),
  );
  return {
    text: `a volume is attached elsewhere, and claim ${claim} could not be read`,
    holders,
    steps: holders.length > 0 ? [] : [look],
  };
}

async function byOtherUser(pod: Pod, claim: Claim, view: ClusterView): Promise<Obstacle | undefined> {
  const [name, mode] = [nameOf(claim), singleWriterMode(claim)];
  if (!claim.spec?.volumeName || !mode) return undefined;
  const { nodeName } = pod.spec ?? {};
  const elsewhere = (other: string | undefined): boolean => other !== nodeName;
  const attachments = itemsIn(await attachmentsOf('volume', claim.spec.volumeName, view));
  const blocking = attachments.filter((each) => elsewhere(each.spec?.nodeName) || isTerminating(each));
  // Without an attachment in sight, the other pods are looked for only where the API has complained of one.
  const users =
    blocking.length > 0
      ? (await Promise.all(blocking.map((each) => podsUsingAttachment(each, view)))).flat()
      : await rivalsOf(pod, name, view);
  const rivals = users.filter(
    (other) => nameOf(other) !== nameOf(pod) && (elsewhere(other.spec?.nodeName) || mode === 'ReadWriteOncePod'),
  );
  const states = await Promise.all(
    rivals.map(async (other) => describeTrouble(await lookUpNode(other.spec?.nodeName ?? '', view), view.now())),
  );
  const running = rivals.find((other, index) => !isTerminating(other) && !states[index]);
  if (running) return byRunningPod(pod, running, name);
  const holders = blocking.length > 0 ? blocking : rivals;
  const where = some(unique(holders.map(({ spec }) => spec?.nodeName ?? '')));
  return holders.length > 0 ? { text: `the volume of claim ${name} is still held on ${where}`, holders } : undefined;
}

async function rivalsOf(pod: Pod, claim: string, view: ClusterView): Promise<Pod[]> {
  const said = [...(await complaintsOf(pod, view)), ...failingConditions(pod)];
  if (!said.some(({ message }) => /Multi-Attach|ReadWriteOncePod/.test(message))) return [];
  return itemsIn(await podsHoldingClaim(claim, pod.metadata.namespace, view)).filter(
    (other) => isActive(other) || isTerminating(other),
  );
}

async function complaintsAtStart(pod: Pod, view: ClusterView): Promise<Complaint[]> {
  const unscheduled = failingConditions(pod).filter(({ reason }) => reason === 'PodScheduled Unschedulable');
  return [...(await complaintsOf(pod, view)), ...unscheduled];
}

/** Why the pod has not started, in the API's own words. */
export async function startupComplaints(pod: Pod, view: ClusterView): Promise<Evidence[]> {
  const waiting = statusesOf(pod).flatMap(({ name, state }) =>
    state?.waiting?.reason ? [about(pod, `Container ${name} is in ${state.waiting.reason}.`)] : [],
  );
  return [...(await complaintsAtStart(pod, view)).map((each) => quoted(each)), ...waiting];
}

/** Undefined where nothing that is ending keeps the pod from starting. */
export async function holdOnStart(pod: Pod, tracer: Tracer): Promise<Hold | undefined> {
  const { view } = tracer;
  if (pod.status?.phase !== 'Pending' || runningContainers(pod).length > 0) return undefined;
  const obstacles = (
    await Promise.all((await lookUpClaims(pod, view)).map((held) => obstacleIn(pod, held, view)))
  ).filter((each) => each !== undefined);
  if (obstacles.length === 0) return undefined;
  const heldBy = await tracer.follow(obstacles.flatMap(({ holders }) => holders));
  const steps = obstacles.flatMap((each) => each.steps ?? []);
  if (heldBy.length + steps.length === 0) return undefined;
  return {
    cause: 'replacement-waits',
    state: 'cannot start',
    summary: `It cannot start: ${obstacles.map(({ text }) => text).join('; ')}.`,
    since: parseTime(pod.metadata.creationTimestamp) ?? 0,
    evidence: (await startupComplaints(pod, view)).slice(0, 2),
    onlyWaits: steps.length === 0,
    steps,
    heldBy,
  };
}
