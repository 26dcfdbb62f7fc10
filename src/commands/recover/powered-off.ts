// The plan of `recover --powered-off`: from a dead node to a running service.
import pMap from 'p-map';
import { batched } from '../../cluster/views/batched.ts';
import { liveView } from '../../cluster/views/live.ts';
import { describeSilence, type NodeFacts } from '../../evidence/nodes/node-facts.ts';
import { lookUpClaims } from '../../evidence/storage/storage.ts';
import { dataRefusals } from '../../explain/data-loss.ts';
import { isAlive, outlivesKubelet } from '../../gate/fence.ts';
import { countNodes, isMassOutage } from '../../gate/outage.ts';
import { controllerOf, fullName, type KubeObject, type Node, nameOf, type Pod } from '../../kube/kinds.ts';
import { kubectl, recoverCommand } from '../../kube/kubectl.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import { drainCommand, OUT_OF_SERVICE, taintOf } from '../../kube/nodes/node.ts';
import { isVirtual } from '../../kube/nodes/platform.ts';
import type { Reason } from '../../kube/operation.ts';
import { isPinnedTo } from '../../kube/storage/pinned-volume.ts';
import { type ClusterView, hasFailed, objectIn } from '../../kube/view.ts';
import { UserError } from '../../util/errors.ts';
import { some } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
import type { Plan } from '../operation/plan.ts';
import { impactLeft, impactOfRemoving, podsThatGo, withNamespace } from './data.ts';
import { attachmentsOn, mustLeave, noteOnReport, readNode } from './departures.ts';
import { isReplaced, lossesOf } from './replacements.ts';
import { awaitSilence, detachStep, fenceStep, podsStep, type Recovery, replacementsStep } from './steps.ts';

async function aboutLocalDisks(pod: Pod, node: Node, view: ClusterView): Promise<string[]> {
  return (await lookUpClaims(pod, view)).flatMap(({ name, claim, volume }) => {
    const unread = [claim, volume].find(hasFailed);
    if (unread?.state === 'unknown')
      return `Could not check whether PVC ${name} of ${fullName(pod)} can move to another node (${unread.reason}).`;
    if (volume.state !== 'found' || !isPinnedTo(node, volume.value)) return [];
    return `PVC ${name} is on the node's own disk, so ${fullName(pod)} can start nowhere else.`;
  });
}

async function notesOn(
  { api }: Recovery,
  facts: NodeFacts,
  pods: readonly Pod[],
  view: ClusterView,
): Promise<string[]> {
  const { object: node, name } = facts;
  const counted = await countNodes(api);
  const count = objectIn(counted);
  const bare = pods.filter((pod) => !controllerOf(pod));
  return [
    node
      ? `Provider ID: ${node.spec?.providerID ?? 'none'}`
      : `The Node has been deleted, so there is nothing to fence.`,
    node && !isAlive(facts, view.now()) && `Node ${name} ${describeSilence(facts, view.now())}.`,
    'If the machine is only cut off, two copies of its pods will run, and can write to one disk.',
    node && isVirtual(node) && 'It is a virtual node: its pods must have been stopped at their provider.',
    count &&
      isMassOutage(count) &&
      `${count.notReady} of ${count.total} nodes are not Ready, so the fault may be in the network.`,
    counted.state === 'unknown' && `Could not list the nodes, so this may be a wider outage (${counted.reason}).`,
    ...(await noteOnReport(name, view)),
    bare.length > 0 && `Nothing will replace ${some(bare.map(fullName))}, which no controller owns.`,
    ...(node ? await pMap(pods, (pod) => aboutLocalDisks(pod, node, view), { concurrency: 8 }) : []).flat(),
  ].filter((note) => typeof note === 'string');
}

function refusalsOf(facts: NodeFacts, pods: readonly Pod[], poweredOff: boolean, now: number): Reason[] {
  const { name, health } = facts;
  if (isAlive(facts, now)) {
    if (facts.object && taintOf(facts.object, OUT_OF_SERVICE)) return [cameAlive(name, true)];
    const when =
      health?.lease === 'fresh' ? `, last ${formatDuration(Math.max(0, now - (health.renewedAt ?? now)))} ago` : '';
    const text = `Node ${name} is still heartbeating${when}. If you have just powered it off, try again in a minute. To move pods off a live node:`;
    return [{ code: 'node-alive', text, command: drainCommand(name) }];
  }
  const held = pods.filter(({ metadata }) => metadata.annotations?.[ANNOTATIONS.hold] !== undefined);
  const unsaid = `Make sure, at the cloud or the machine itself, that ${name} is powered off. Then say so:`;
  return [
    ...(poweredOff ? [] : [{ code: 'not-said-off', text: unsaid, command: recoverCommand(name) }]),
    ...held.map((pod) => ({
      code: 'held',
      text: `Pod ${fullName(pod)} has ${ANNOTATIONS.hold}, and Kubernetes removes the pods of a fenced node regardless. To let it go:`,
      command: kubectl(pod.metadata.namespace, 'annotate', 'pod', nameOf(pod), `${ANNOTATIONS.hold}-`),
    })),
  ];
}

async function byReport(facts: NodeFacts, view: ClusterView): Promise<Reason[]> {
  const text = `The agent on ${facts.name} has reported since its kubelet fell silent, so the machine is on. After a power-off, that report counts for two minutes more.`;
  return (await outlivesKubelet(facts, view)) ? [{ code: 'node-alive', text }] : [];
}

function cameAlive(nodeName: string, fenced: boolean): Reason {
  const text = `Node ${nodeName} sent a heartbeat, so it is not off.`;
  if (!fenced) return { code: 'node-alive', text };
  const danger = 'It is fenced, and its pods may now run twice. Power it off and run this again, or lift the fence:';
  return { code: 'node-alive', text: `${text} ${danger}`, command: recoverCommand(nodeName, '--lift') };
}

/** Watches for what must stop a recovery at any step. Any renewal counts, whatever time it bears. */
function vigilOver({ api, nodeName }: Recovery, first: NodeFacts): () => Promise<Reason | undefined> {
  const renewalIn = ({ lease }: NodeFacts): string | undefined => objectIn(lease)?.spec?.renewTime;
  let wasFenced = false;
  return async () => {
    const facts = await readNode(nodeName, liveView(api));
    const { object: node } = facts;
    if (node && node.metadata.uid !== first.object?.metadata.uid)
      return { code: 'replaced', text: `Another node has taken the name ${nodeName}. It was left alone.` };
    const fenced = node !== undefined && taintOf(node, OUT_OF_SERVICE) !== undefined;
    if (isAlive(facts, api.clock.now()) || (renewalIn(facts) ?? renewalIn(first)) !== renewalIn(first))
      return cameAlive(nodeName, fenced);
    if (node && wasFenced && !fenced)
      return { code: 'put-back', text: `Something took the fence off ${nodeName}. Find what manages its taints.` };
    wasFenced = fenced;
    const view = batched(liveView(api));
    await noteOnReport(nodeName, view);
    return (await byReport(facts, view))[0];
  };
}

/** What the person has said on the command line. */
export interface Consent {
  readonly poweredOff: boolean;
  /** What `--destroy` names. The namespace is empty where none was given. */
  readonly destroy: readonly KubeObject[];
}

export async function planRecovery(recovery: Recovery, { poweredOff, destroy }: Consent): Promise<Plan> {
  const { api, policy, nodeName } = recovery;
  const view = batched(liveView(api));
  const facts = await readNode(nodeName, view);
  const { object: node, health } = facts;
  const [going, attachments] = await Promise.all([podsThatGo(nodeName, node, view), attachmentsOn(nodeName, view)]);
  const pods = going.filter(mustLeave);
  if (!node && pods.length + attachments.length === 0)
    throw new UserError(`node/${nodeName} was not found, and no pod or volume is left on it.`);
  const replaced = pods.filter((pod) => isReplaced(pod, policy.workloads));
  const losses = await lossesOf(replaced, node ?? ({ kind: 'Node', metadata: { name: nodeName } } as const), view);
  const impact = await impactOfRemoving(going, view);
  const named = destroy.map((given) => withNamespace(given, impact));
  return {
    operation: 'recover',
    eventReason: 'NodeRecovery',
    title: `Recover the pods of node ${nodeName}`,
    notes: await notesOn(recovery, facts, pods, view),
    impact,
    impactNow: (fresh) => impactLeft(nodeName, going, fresh),
    refusals: [
      ...(await byReport(facts, view)),
      ...refusalsOf(facts, going, poweredOff, view.now()),
      ...dataRefusals(impact, { named, namespace: undefined, flag: '--destroy' }),
    ],
    steps: [
      ...(node && health?.ready !== 'Unknown' && !isAlive(facts, view.now()) ? [awaitSilence(recovery, node)] : []),
      ...(node ? [fenceStep(recovery, node, losses)] : []),
      podsStep(recovery, pods, node, named),
      detachStep(recovery, attachments),
      replacementsStep(recovery, losses),
    ],
    invariant: vigilOver(recovery, facts),
    closing: `Its pods have left ${nodeName}${losses.length > 0 ? ', and their replacements are Ready' : ''}.${node ? ` When it is back, run: ${recoverCommand(nodeName, '--lift')}` : ''}`,
  };
}
