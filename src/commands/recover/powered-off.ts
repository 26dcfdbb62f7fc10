// The plan of `recover --powered-off`: from a dead node to a running service.

import type { NodeFacts } from '../../evidence/nodes/node-facts.ts';
import { lookUpClaims } from '../../evidence/storage/storage.ts';
import { dataRefusals } from '../../explain/data-loss.ts';
import { describeLastHeartbeat } from '../../explain/nodes/health.ts';
import { hasFence, isAlive, refusalByNodeChange, refusalsOfFence } from '../../gate/decisions/fence.ts';
import { isMassOutage } from '../../gate/decisions/outage.ts';
import { checkNodeReport } from '../../gate/fence.ts';
import { impactOfRemoving } from '../../gate/gate.ts';
import { countNodes } from '../../gate/node-count.ts';
import { deletedObjects } from '../../impact/consent.ts';
import type { Impact } from '../../impact/types.ts';
import { controllerOf, fullName, type KubeObject, type Node, nameOf, type Pod, uidsOf } from '../../kube/kinds.ts';
import { recoverCommand } from '../../kube/kubectl.ts';
import { OUT_OF_SERVICE, taintOf } from '../../kube/nodes/node.ts';
import { isVirtual } from '../../kube/nodes/platform.ts';
import type { Refusal } from '../../kube/refusal.ts';
import { isPinnedTo } from '../../kube/storage/pinned-volume.ts';
import { type ClusterView, hasFailed, objectIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { flatMapAsync } from '../../util/concurrent.ts';
import { UserError } from '../../util/errors.ts';
import { listNames } from '../../util/text.ts';
import { freshView } from '../operation/current.ts';
import { certain, type Plan } from '../operation/plan.ts';
import { attachmentsOn, mustLeave, noteOnReport, podsToBeRemoved, readNode } from './on-node.ts';
import { isReplaced, lossesOf } from './replacements.ts';
import { awaitNotReadyStep, detachStep, fenceStep, podsStep, type Recovery, replacementsStep } from './steps.ts';

async function localDiskNotes(pod: Pod, node: Node, view: ClusterView): Promise<string[]> {
  return (await lookUpClaims(pod, view)).flatMap(({ name, claim, volume }) => {
    const unread = [claim, volume].find(hasFailed);
    if (unread?.state === 'unknown')
      return `Could not check whether PVC ${name} of ${fullName(pod)} can move to another node (${unread.reason}).`;
    if (volume.state !== 'found' || !isPinnedTo(node, volume.value)) return [];
    return `PVC ${name} is on the node's own disk, so ${fullName(pod)} cannot start on another node.`;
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
      : 'The Node has been deleted, so there is nothing to taint.',
    node && !isAlive(facts, view.now()) && `Node ${name} ${describeLastHeartbeat(facts, view.now())}.`,
    'If the machine is still running, two copies of its pods will run, and both can write to one disk.',
    node && isVirtual(node) && 'This is a virtual node. Check at its provider that the pods have stopped.',
    count &&
      isMassOutage(count) &&
      `${count.notReady} of ${count.total} nodes are not Ready, so the fault may be in the network.`,
    counted.state === 'unknown' && `Could not list the nodes, so this may be a wider outage (${counted.reason}).`,
    ...(await noteOnReport(name, view)),
    bare.length > 0 &&
      `Nothing will replace these pods, because they have no controller: ${listNames(bare.map(fullName))}.`,
    ...(node ? await flatMapAsync(pods, (pod) => localDiskNotes(pod, node, view)) : []),
  ].filter((note) => typeof note === 'string');
}

/** Returns a check, for every poll, that the node is still off. */
function watchForHeartbeat({ api, nodeName }: Recovery, first: NodeFacts): () => Promise<Refusal | undefined> {
  let wasFenced = false;
  return async () => {
    const view = freshView(api);
    const facts = await readNode(nodeName, view);
    const refusal = refusalByNodeChange(first, facts, wasFenced, api.clock.now());
    if (refusal) return refusal;
    wasFenced = hasFence(facts.object);
    await noteOnReport(nodeName, view);
    return checkNodeReport(facts, view);
  };
}

/** A pod that arrives after the taint must tolerate it, and this run does not remove that pod. */
async function impactLeft(nodeName: string, planned: readonly Pod[], view: ClusterView): Promise<Impact> {
  const node = certain(await view.get('Node', nodeName), `node ${nodeName}`);
  const isFenced = !node || taintOf(node, OUT_OF_SERVICE)?.effect === 'NoExecute';
  const uids = uidsOf(planned);
  const pods = await podsToBeRemoved(nodeName, node, view);
  return impactOfRemoving(isFenced ? pods.filter(({ metadata }) => uids.has(metadata.uid)) : pods, view, 'disks');
}

/** A node has no namespace, so a name without one means the only match in the plan. */
function withNamespace(given: KubeObject, impact: Impact): KubeObject {
  if (given.metadata.namespace !== '') return given;
  const matches = deletedObjects(impact).filter((each) => each.kind === given.kind && nameOf(each) === nameOf(given));
  const namespaces = unique(matches.map(({ metadata }) => metadata.namespace));
  if (namespaces.length > 1) {
    const problem = `--destroy is ambiguous: ${nameOf(given)} is in the namespaces ${namespaces.join(', ')}.`;
    throw new UserError(`${problem} Put the namespace first, as in NAMESPACE/pvc/NAME.`);
  }
  return { ...given, metadata: { name: nameOf(given), namespace: namespaces[0] } };
}

interface RecoveryFlags {
  readonly poweredOff: boolean;
  /** What `--destroy` names. The namespace is empty where none was given. */
  readonly destroy: readonly KubeObject[];
}

export async function planRecovery(recovery: Recovery, { poweredOff, destroy }: RecoveryFlags): Promise<Plan> {
  const { api, policy, nodeName } = recovery;
  const view = freshView(api);
  const facts = await readNode(nodeName, view);
  const { object: node, health } = facts;
  const [going, attachments] = await Promise.all([
    podsToBeRemoved(nodeName, node, view),
    attachmentsOn(nodeName, view),
  ]);
  const pods = going.filter(mustLeave);
  if (!node && pods.length + attachments.length === 0)
    throw new UserError(`node/${nodeName} was not found, and no pod or volume is left on it.`);
  const replaced = pods.filter((pod) => isReplaced(pod, policy.workloads));
  const losses = await lossesOf(replaced, node ?? ({ kind: 'Node', metadata: { name: nodeName } } as const), view);
  // The pods can be in every namespace, so this reads only what leads to a disk.
  const impact = await impactOfRemoving(going, view, 'disks');
  const named = destroy.map((given) => withNamespace(given, impact));
  const ready = losses.length > 0 ? ', and their replacements are Ready' : '';
  const whenBack = ` When the node is back, run: ${recoverCommand(nodeName, '--lift')}`;
  return {
    operation: 'recover',
    eventReason: 'NodeRecovery',
    title: `Recover the pods of node ${nodeName}`,
    notes: await notesOn(recovery, facts, pods, view),
    impact,
    impactNow: (fresh) => impactLeft(nodeName, going, fresh),
    refusals: [
      ...[(await checkNodeReport(facts, view)) ?? []].flat(),
      ...refusalsOfFence(facts, going, poweredOff, view.now()),
      ...dataRefusals(impact, { named, namespace: undefined, flag: '--destroy' }),
    ],
    steps: [
      ...(node && health?.ready !== 'Unknown' && !isAlive(facts, view.now())
        ? [awaitNotReadyStep(recovery, node)]
        : []),
      ...(node ? [fenceStep(recovery, node, losses)] : []),
      podsStep(recovery, pods, node, named),
      detachStep(recovery, attachments),
      replacementsStep(recovery, losses),
    ],
    invariant: watchForHeartbeat(recovery, facts),
    closing: `All pods have left ${nodeName}${ready}.${node ? whenBack : ''}`,
  };
}
