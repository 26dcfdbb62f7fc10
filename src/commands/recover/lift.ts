// The plan of `recover --lift`: remove the out-of-service taint from a node that is back, once its old pods are gone.
import { liveView } from '../../cluster/views/live.ts';
import { findGhosts } from '../../evidence/pods/ghosts.ts';
import { hasFence, nodeReplaced, refusalOfLift } from '../../gate/decisions/fence.ts';
import { lift } from '../../gate/fence.ts';
import { isTerminating, type Node } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import { liftCommand } from '../../kube/nodes/node.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import type { Pending } from '../../output/operation.ts';
import { UserError } from '../../util/errors.ts';
import { freshView } from '../operation/current.ts';
import { certainList, type OperationStep, type Plan, pending, refuseOn } from '../operation/plan.ts';
import { rbacFor } from '../operation/rbac.ts';
import { LIST_RBAC, mustLeave, noteOnReport, podsOn, readNode, toleratesFence, unusedAttachments } from './on-node.ts';
import type { Recovery } from './steps.ts';

/** Someone may have removed the taint by hand, which leaves our annotation. */
function isMarked(node: Node): boolean {
  return hasFence(node) || Boolean(node.metadata.annotations?.[ANNOTATIONS.recovery]);
}

/** A pod that tolerates the taint and is not Terminating has no second copy. */
async function leftOn(node: Node, nodeName: string, view: ClusterView): Promise<Pending[]> {
  const [pods, attachments, ghosts] = await Promise.all([
    podsOn(nodeName, view),
    unusedAttachments(nodeName, view),
    findGhosts(view, { fields: { 'metadata.name': nodeName } }),
  ]);
  // A missing permission for the reports is in the plan's notes.
  if (ghosts.state === 'unknown' && ghosts.code !== 'forbidden') certainList(ghosts, 'the NodeReports');
  return [
    ...pending(
      pods.filter((pod) => mustLeave(pod) && (isTerminating(pod) || !toleratesFence(pod))),
      'is still on the node',
    ),
    ...pending(attachments, 'is still attached'),
    ...itemsIn(ghosts).map(({ pod }) => ({
      object: node,
      text: `still runs a process of the deleted pod ${pod.name ?? pod.uid}`,
    })),
  ];
}

export async function planLift({ api, nodeName }: Recovery): Promise<Plan> {
  const view = liveView(api);
  const facts = await readNode(nodeName, view);
  const { object: node } = facts;
  if (!node) throw new UserError(`node/${nodeName} was not found.`);
  const outline = {
    operation: 'recover',
    eventReason: 'NodeRecovery',
    title: `Remove the out-of-service taint from node ${nodeName}`,
    notes: [],
  };
  if (!isMarked(node))
    return { ...outline, refusals: [], steps: [], closing: `Node ${nodeName} has no out-of-service taint.` };

  const left = (): Promise<Pending[]> => leftOn(node, nodeName, freshView(api));
  const clear: OperationStep = {
    code: 'await-clear',
    description: 'Wait until the old pods and their volumes have left the node',
    commands: [kubectl(undefined, 'get', 'pods', '-A', '--field-selector', `spec.nodeName=${nodeName}`)],
    objects: (await left()).map(({ object }) => object),
    rbac: LIST_RBAC,
    remaining: left,
  };
  let lifted = false;
  const unfence: OperationStep = {
    code: 'lift',
    description: 'Remove the taint',
    commands: [liftCommand(nodeName)],
    objects: [node],
    rbac: rbacFor(['patch'], 'Node', { name: nodeName }),
    async remaining() {
      const { object } = await readNode(nodeName, view);
      if (!object || !isMarked(object)) return [];
      if (lifted) refuseOn({ code: 'put-back', text: `Something, such as a remediator, tainted ${nodeName} again.` });
      return [{ object, text: 'still has the taint' }];
    },
    async write(current) {
      if (current.metadata.uid !== node.metadata.uid) return { state: 'left-alone', reason: nodeReplaced(nodeName) };
      await lift(api, current as Node);
      lifted = true;
      return { state: 'written', text: 'removed the out-of-service taint.' };
    },
  };
  const refusal = refusalOfLift(facts, view.now());
  const uncordon = `The node is also cordoned. Afterwards, run: ${kubectl(undefined, 'uncordon', nodeName)}`;
  return {
    ...outline,
    notes: [...(await noteOnReport(nodeName, view)), ...(node.spec?.unschedulable ? [uncordon] : [])],
    refusals: refusal ? [refusal] : [],
    steps: [clear, unfence],
    invariant: async () => refusalOfLift(await readNode(nodeName, view), view.now()),
    closing: `Node ${nodeName} no longer has the out-of-service taint.`,
  };
}
