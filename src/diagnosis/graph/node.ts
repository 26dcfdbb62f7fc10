import pMap from 'p-map';
import { lookUpDrainer } from '../../evidence/nodes/drainer.ts';
import { describeTrouble, lookUpNode, type NodeFacts } from '../../evidence/nodes/node-facts.ts';
import { complaintsOf, failingConditions } from '../../evidence/objects/complaints.ts';
import { canMean, knownTypes } from '../../evidence/objects/references.ts';
import { podsOnNode } from '../../evidence/pods/pods-of.ts';
import { attachmentsOf, strayAmong } from '../../evidence/storage/attachments.ts';
import { targetOf } from '../../kube/admission/request.ts';
import { byName, fullName, isTerminating, type Node, nameOf, type Pod, resourceTypeOf } from '../../kube/kinds.ts';
import type { Drainer } from '../../kube/nodes/drain.ts';
import { isBeingDrained, mustMove } from '../../kube/nodes/eviction.ts';
import { drainCommand, OUT_OF_SERVICE, taintOf } from '../../kube/nodes/node.ts';
import { isVirtual } from '../../kube/nodes/platform.ts';
import { needsKubelet } from '../../kube/pods/pod.ts';
import { type ClusterView, hasFailed, itemsIn, type ListLookup, observed } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { plural, some } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import { drainActionOf } from '../nodes/drain.ts';
import { about, gap, liftStep, quoted, stepsForSilentNode } from '../phrases.ts';
import { forecast, type Hang } from '../pods/forecast.ts';
import { type Cause, type Chain, type Evidence, type Step, step } from '../types.ts';
import { aboutDrain, canBeDrained, type Drain, waitsForStuckPods } from './drain.ts';
import { holdOnEviction } from './eviction.ts';
import { holdByFinalizers } from './finalizers.ts';
import { type Hold, isPending, NOT_HELD, type Tracer, withEvidence } from './hold.ts';
import { podUnder } from './pod.ts';
import { cannotTell } from './unread.ts';

interface Residents {
  readonly heldBy: Chain[];
  /** Pods that a drain has yet to move, and can. */
  readonly movable: Pod[];
}

/** `drainer` is undefined for a node that is not being drained. */
async function residentsOf(
  node: Node,
  pods: readonly Pod[],
  drainer: Drainer | undefined,
  tracer: Tracer,
): Promise<Residents> {
  const isDrained = (pod: Pod): boolean =>
    drainer !== undefined && drainActionOf(pod, drainer, tracer.view.now()).does !== 'skip';
  // Karpenter lets a deleted Node go without the pods that it skips, even if they are stuck.
  const holders = drainer?.tool === 'Karpenter' && isTerminating(node) ? pods.filter(isDrained) : pods;
  const chains = await tracer.follow(holders.filter((pod) => isTerminating(pod) || needsKubelet(pod)));
  const chainsByName = new Map(chains.map((chain) => [`${chain.diagnosis.namespace}/${chain.diagnosis.name}`, chain]));
  const movable: Pod[] = [];
  const explain = async (pod: Pod): Promise<Chain | undefined> => {
    const chain = chainsByName.get(fullName(pod));
    // A pod that waits to start here is no business of this node's.
    const own = chain && isPending(chain) && chain.diagnosis.cause !== 'replacement-waits' ? chain : undefined;
    if (!chain || !drainer || isTerminating(pod) || !isDrained(pod) || own?.diagnosis.stuck) return own;
    const hold = await holdOnEviction(pod, node, drainer, tracer);
    if (!hold) movable.push(pod);
    return hold ? podUnder(pod, chain.diagnosis, hold, tracer) : own;
  };
  const heldBy = (await pMap(holders, explain, { concurrency: 8 })).filter((chain) => chain !== undefined);
  return { heldBy, movable: movable.sort(byName) };
}

/** A Machine or NodeClaim often says best why its node does not drain. */
async function aboutMachine(node: Node, view: ClusterView): Promise<Evidence[]> {
  const types = (await knownTypes(view)).filter(({ kind }) => kind === 'Machine' || kind === 'NodeClaim');
  const machines = (await Promise.all(types.map((type) => view.list(type)))).flatMap(itemsIn);
  const own = machines.find(({ references }) =>
    references?.some((each) => each.name === nameOf(node) && canMean(node, each, node)),
  );
  const holds = own?.holds?.length ? [about(own, `${own.kind} ${nameOf(own)} has ${some(own.holds)}.`)] : [];
  return own
    ? [
        ...failingConditions(own)
          .slice(0, 1)
          .map((each) => quoted(each, `${own.kind} ${nameOf(own)} has `)),
        ...holds,
      ]
    : [];
}

/** Once its Node is gone, PodGC force-deletes a node's pods, whether or not the machine still runs them. */
async function byFinalizers(node: Node, facts: NodeFacts, pods: readonly Pod[], tracer: Tracer): Promise<Hold> {
  const hold = await holdByFinalizers(node, tracer);
  const name = nameOf(node);
  const running = pods.filter(mustMove);
  const which = running.length > 0 ? `${plural(running.length, 'pod')} (${some(running.map(fullName))})` : 'any pod';
  const danger = about(
    node,
    `Without its finalizers the Node goes at once, and PodGC starts a second copy of ${which} on it.`,
  );
  const guarded = (each: Step): Step => {
    if (each.code !== 'remove-finalizer') return each;
    if (!facts.health?.heartbeating)
      return {
        ...each,
        text: `Only once ${name} is powered off, and if that controller is gone for good, remove the finalizer`,
      };
    return step(
      'repair',
      `${name} is still heartbeating, so leave its finalizers on. Move its pods, and then power it off`,
      drainCommand(name),
    );
  };
  const { signature: _signature, ...own } = hold;
  return withEvidence({ ...own, steps: hold.steps?.map(guarded) ?? [] }, hold.steps?.length ? [danger] : []);
}

function byFence(node: Node, facts: NodeFacts, heldBy: readonly Chain[]): Hold | undefined {
  const fence = taintOf(node, OUT_OF_SERVICE);
  if (!fence || facts.health?.ready !== 'True' || !facts.health.heartbeating) return undefined;
  return {
    cause: 'fence-left-on',
    state: 'is healthy, but still fenced',
    summary: `It has the taint ${OUT_OF_SERVICE}, so it takes no pods, and the next time that it goes silent it counts as powered off.`,
    since: parseTime(fence.timeAdded) ?? 0,
    steps: [
      liftStep(
        nameOf(node),
        `${heldBy.length > 0 ? 'Clear its old pods, which a remediator may be waiting for, and lift' : 'Lift'} the fence`,
      ),
    ],
    heldBy,
  };
}

function byResidents(heldBy: readonly Chain[], drainWaits: boolean): Hold | undefined {
  const names = (...causes: Cause[]): string[] =>
    heldBy.filter(({ diagnosis }) => causes.includes(diagnosis.cause)).map(({ diagnosis }) => targetOf(diagnosis));
  const [blocked, attached] = [names('eviction-blocked'), names('volume-attached')];
  const pods = heldBy.filter(({ diagnosis }) => diagnosis.kind === 'Pod').map(({ diagnosis }) => targetOf(diagnosis));
  const hold = { heldBy, onlyWaits: true };
  if (blocked.length > 0)
    return {
      ...hold,
      cause: 'drain-blocked',
      state: 'cannot be drained',
      summary: `A drain cannot evict ${plural(blocked.length, 'pod')}: ${some(blocked)}.`,
    };
  if (pods.length > 0)
    return {
      ...hold,
      cause: 'held-by-pod',
      summary: `${plural(pods.length, 'pod')} must still leave it${drainWaits ? ', which a drain waits for' : ''}: ${some(pods)}.`,
    };
  return attached.length > 0
    ? {
        ...hold,
        cause: 'volume-attached',
        state: 'waits for a detach',
        summary: `Its pods have gone, but ${plural(attached.length, 'volume')} must still be detached.`,
      }
    : undefined;
}

function repairOf(node: Node, { cause, fix }: Hang): Step[] {
  if (cause !== 'node-unreachable') return [step('repair', fix)];
  const bringBack = step('repair', `Bring ${nameOf(node)} back.`);
  return stepsForSilentNode(node).map((each) => (each.code === 'repair' && !isVirtual(node) ? bringBack : each));
}

function byHangs(node: Node, hangs: readonly Hang[]): Hold {
  const names = unique(hangs.flatMap(({ pods }) => pods.map(fullName)));
  return {
    cause: 'drain-blocked',
    state: 'cannot be drained',
    summary: `A drain would wait for ${plural(names.length, 'pod')} that would stay Terminating: ${some(names)}.`,
    since: 0,
    steps: hangs.flatMap((hang) => repairOf(node, hang)),
  };
}

/** Its pods are down from the start, though their eviction comes minutes later, or never in a mass outage. */
function byDownNode(node: Node, facts: NodeFacts, hang: Hang, stuckAfter: number): Hold {
  const names = hang.pods.map(fullName);
  return {
    cause: hang.cause,
    state: hang.cause === 'node-unreachable' ? 'is unreachable' : 'is NotReady',
    summary: `It has ${plural(names.length, 'pod')} that will hang in Terminating once evicted: ${some(names)}.`,
    since: Math.max(0, (facts.health?.downSince ?? 0) - stuckAfter),
    steps: repairOf(node, hang),
  };
}

/** What is known of a node whose pods are meant to leave it. */
interface Departure extends Residents {
  readonly drain?: Drain | undefined;
  /** Set where the node is down, and has pods that are not Terminating yet. */
  readonly stranded?: Hang | undefined;
  readonly evidence: readonly Evidence[];
  /** The resources that could not be read, and that the answer rests on. */
  readonly unread: readonly string[];
}

/** A Node's Ready condition stands in for its Lease, and a Machine that discovery misses is reported as not found. */
const NOT_ESSENTIAL: readonly unknown[] = ['Lease', 'APIResource'];

async function aboutBudgets(movable: readonly Pod[], view: ClusterView): Promise<Evidence[]> {
  const namespaces = unique(movable.map(({ metadata }) => metadata.namespace));
  const lists = await Promise.all(namespaces.map((namespace) => view.list('PodDisruptionBudget', { namespace })));
  return lists.flatMap((list) => gap('the PodDisruptionBudgets', list, ', and one of them may refuse'));
}

async function departureFrom(node: Node, list: ListLookup<Pod>, draining: boolean, tracer: Tracer): Promise<Departure> {
  const pods = itemsIn(list);
  const unread: string[] = [];
  const view = observed(tracer.view, (answer, { type }) => {
    if (hasFailed(answer) && !NOT_ESSENTIAL.includes(type)) unread.push(resourceTypeOf(type).resource);
  });
  const [diagnosis, drainFacts, attachments, complaints] = await Promise.all([
    tracer.settingsFor(node),
    draining ? lookUpDrainer(node, pods, view) : undefined,
    attachmentsOf('node', nameOf(node), tracer.view),
    complaintsOf(node, tracer.view),
  ]);
  // Without the pods, every attachment would seem to have been left behind.
  const left = hasFailed(list) ? [] : await strayAmong(itemsIn(attachments), tracer.view);
  const [{ heldBy, movable }, attached] = await Promise.all([
    residentsOf(node, pods, drainFacts?.drainer, tracer),
    tracer.follow(left),
  ]);
  const staying = pods.filter((pod) => mustMove(pod) && !isTerminating(pod));
  const [hangs, [stranded], budgets] = await Promise.all([
    forecast(movable, { view, diagnosis }),
    forecast(staying, { view, diagnosis, onlyNodes: true }),
    aboutBudgets(movable, view),
  ]);
  const drain = drainFacts && { ...drainFacts, pods, movable, hangs };
  return {
    heldBy: [...heldBy, ...attached],
    movable,
    drain,
    stranded,
    evidence: [
      ...(drain ? [...aboutDrain(node, drain, view.now()), ...(await aboutMachine(node, tracer.view))] : []),
      ...budgets,
      ...complaints.slice(0, 2).map((each) => quoted(each)),
      ...(hasFailed(attachments) ? gap('its attachments', attachments) : []),
    ],
    unread: [...(movable.length > 0 ? unread : []), ...(hasFailed(attachments) ? ['volumeattachments'] : [])],
  };
}

/** A node that cannot finish with its pods is itself the root, until one of them is stuck. */
async function byNodeItself(
  node: Node,
  facts: NodeFacts,
  { heldBy, drain, stranded }: Departure,
  tracer: Tracer,
): Promise<Hold | undefined> {
  if (heldBy.some(({ diagnosis }) => diagnosis.stuck)) return undefined;
  const { view, settingsFor } = tracer;
  if (isTerminating(node) && (heldBy.length === 0 || describeTrouble(facts, view.now())))
    return byFinalizers(node, facts, itemsIn(await podsOnNode(nameOf(node), view)), tracer);
  if (drain?.hangs.length && waitsForStuckPods(drain.drainer)) return byHangs(node, drain.hangs);
  return stranded && { ...byDownNode(node, facts, stranded, (await settingsFor(node)).stuckAfter), heldBy };
}

/** For a node that nothing was seen to hold. `departure` is undefined where its pods are meant to stay. */
function outlookOf(node: Node, list: ListLookup<Pod>, departure: Departure | undefined): Hold {
  const unread = [...(hasFailed(list) ? ['pods'] : []), ...(departure?.unread ?? [])];
  if (unread.length > 0) return cannotTell(unread);
  if (departure?.drain && departure.movable.length > 0) return canBeDrained(node, departure.drain.drainer);
  return departure && list.state === 'found'
    ? { ...NOT_HELD, summary: 'All pods and volumes that must leave it have left.' }
    : NOT_HELD;
}

export async function holdOnNode(node: Node, tracer: Tracer): Promise<Hold> {
  const { view } = tracer;
  const [facts, list] = await Promise.all([lookUpNode(nameOf(node), view), podsOnNode(nameOf(node), view)]);
  const draining = Boolean(tracer.drain) || isBeingDrained(node);
  const trouble = describeTrouble(facts, view.now());
  const leaving = draining || trouble || node.spec?.taints?.some(({ effect }) => effect === 'NoExecute');
  const departure = leaving ? await departureFrom(node, list, draining, tracer) : undefined;
  const { heldBy, movable } =
    departure ?? (await residentsOf(node, itemsIn(list).filter(isTerminating), undefined, tracer));
  const hold =
    byFence(node, facts, heldBy) ??
    (departure && (await byNodeItself(node, facts, departure, tracer))) ??
    byResidents(heldBy, departure?.drain !== undefined && waitsForStuckPods(departure.drain.drainer)) ??
    outlookOf(node, list, departure);
  const evidence = [
    ...(trouble ? [about(node, `Node ${nameOf(node)} ${trouble}.`)] : []),
    ...(departure?.evidence ?? []),
    ...gap('its pods', list),
  ];
  // What could not be read may still be there, and `--wait` must not say that the power may go.
  const unread = hasFailed(list) || Boolean(departure?.unread.length);
  const pending = heldBy.length > 0 || unread || isTerminating(node) || (isBeingDrained(node) && movable.length > 0);
  return withEvidence(hold.cause === 'fence-left-on' || pending ? { ...hold, pending } : hold, evidence);
}
