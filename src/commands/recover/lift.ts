// The plan of `recover --lift`: the fence comes off a node that is back, once nothing of its old pods remains.
import { batched } from '../../cluster/views/batched.ts';
import { liveView } from '../../cluster/views/live.ts';
import { describeTrouble, type NodeFacts } from '../../evidence/nodes/node-facts.ts';
import { findGhosts } from '../../evidence/pods/ghosts.ts';
import { lift } from '../../gate/fence.ts';
import { NO_IMPACT } from '../../impact/types.ts';
import { isTerminating, type Node } from '../../kube/kinds.ts';
import { kubectl, whyCommand } from '../../kube/kubectl.ts';
import { ANNOTATIONS } from '../../kube/names.ts';
import { liftCommand, OUT_OF_SERVICE, taintOf } from '../../kube/nodes/node.ts';
import type { Reason } from '../../kube/operation.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { UserError } from '../../util/errors.ts';
import { certainList, type OperationStep, type Pending, type Plan } from '../operation/plan.ts';
import { rightsTo } from '../operation/rights.ts';
import { refuseOn } from '../operation/step-run.ts';
import { DEPARTURE_RIGHTS, noteOnReport, podsToLeave, readNode, volumesToLeave } from './departures.ts';
import { type Recovery, toleratesFence } from './steps.ts';

/** The fence may have been lifted by hand, which leaves our record. */
function isMarked(node: Node): boolean {
  return Boolean(taintOf(node, OUT_OF_SERVICE) ?? node.metadata.annotations?.[ANNOTATIONS.recovery]);
}

function notBack(facts: NodeFacts, now: number): Reason | undefined {
  const trouble = describeTrouble(facts, now);
  if (!trouble) return undefined;
  const text = `Node ${facts.name} ${trouble}. The fence stays on until it is Ready.`;
  return { code: 'node-not-back', text, command: whyCommand(undefined, `node/${facts.name}`) };
}

/** A pod that tolerates the fence, and that nobody has deleted, has no second copy. */
async function remnantsOn(node: Node, nodeName: string, view: ClusterView): Promise<Pending[]> {
  const [pods, attachments, ghosts] = await Promise.all([
    podsToLeave(nodeName, view),
    volumesToLeave(nodeName, view),
    findGhosts(view, { fields: { 'metadata.name': nodeName } }),
  ]);
  // A missing permission for the reports is in the plan's notes.
  if (ghosts.state === 'unknown' && ghosts.code !== 'forbidden') certainList(ghosts, 'the NodeReports');
  return [
    ...pods
      .filter((pod) => isTerminating(pod) || !toleratesFence(pod))
      .map((object) => ({ object, text: 'is still on it' })),
    ...attachments.map((object) => ({ object, text: 'is still attached' })),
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
    title: `Lift the fence from node ${nodeName}`,
    notes: [],
    impact: NO_IMPACT,
  };
  if (!isMarked(node)) return { ...outline, refusals: [], steps: [], closing: `Node ${nodeName} is not fenced.` };

  const remnants = (): Promise<Pending[]> => remnantsOn(node, nodeName, batched(view));
  const clear: OperationStep = {
    code: 'await-clear',
    description: 'Wait until nothing of its old pods remains',
    commands: [kubectl(undefined, 'get', 'pods', '-A', '--field-selector', `spec.nodeName=${nodeName}`)],
    objects: (await remnants()).map(({ object }) => object),
    rights: DEPARTURE_RIGHTS,
    remaining: remnants,
  };
  let lifted = false;
  const unfence: OperationStep = {
    code: 'lift',
    description: 'Lift the fence',
    commands: [liftCommand(nodeName)],
    objects: [node],
    rights: rightsTo(['patch'], 'Node', { name: nodeName }),
    async remaining() {
      const { object } = await readNode(nodeName, view);
      if (!object || !isMarked(object)) return [];
      if (lifted) refuseOn({ code: 'put-back', text: `Something fenced ${nodeName} again, such as a remediator.` });
      return [{ object, text: 'is still fenced' }];
    },
    async write(current) {
      if (current.metadata.uid !== node.metadata.uid)
        return { state: 'left-alone', reason: { code: 'replaced', text: 'Another node has taken its name.' } };
      await lift(api, current as Node);
      lifted = true;
      return { state: 'written', text: 'lifted the fence from the node.' };
    },
  };
  const refusal = notBack(facts, view.now());
  const uncordon = `It is cordoned too. Afterwards, run: ${kubectl(undefined, 'uncordon', nodeName)}`;
  return {
    ...outline,
    notes: [...(await noteOnReport(nodeName, view)), ...(node.spec?.unschedulable ? [uncordon] : [])],
    refusals: refusal ? [refusal] : [],
    steps: [clear, unfence],
    invariant: async () => notBack(await readNode(nodeName, view), view.now()),
    closing: `Node ${nodeName} is no longer fenced.`,
  };
}
