import type { Hang } from '../../diagnosis/hangs.ts';
import { waitsForStuckPods } from '../../diagnosis/nodes/drain.ts';
import type { NodeBlocker } from '../../diagnosis/nodes/node.ts';
import type { DrainOutlook, NodeContents } from '../../evidence/nodes/node.ts';
import { targetOf } from '../../kube/admission/request.ts';
import { fullName, type Node, nameOf } from '../../kube/kinds.ts';
import { pluginCommand } from '../../kube/kubectl.ts';
import { mustMove } from '../../kube/nodes/eviction.ts';
import { drainCommand, OUT_OF_SERVICE } from '../../kube/nodes/node.ts';
import { isVirtual } from '../../kube/nodes/platform.ts';
import { itemsIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { plural, some } from '../../util/text.ts';
import { NOT_TERMINATING } from '../answer.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { describeHang } from '../hangs.ts';
import { evidenceAbout, liftFenceStep, unreachableNodeSteps } from '../phrases.ts';
import { explainUnread } from '../unread.ts';

function countPods(names: readonly string[]): string {
  return `${plural(names.length, 'pod')} (${some(names)})`;
}

/** Once a Node is gone, PodGC force-deletes its pods, even if the machine still runs them. */
export function explainNodeFinalizers(
  { finalizers }: NodeBlocker,
  { node, pods }: NodeContents,
  { summary, evidence = [], steps = [] }: Explanation,
): Explanation {
  const name = nameOf(node);
  const running = itemsIn(pods).filter(mustMove).map(fullName);
  const danger =
    'Without its finalizers, the Node is deleted at once. ' +
    `Kubernetes then starts a second copy of ${running.length > 0 ? countPods(running) : 'any pod'} that it still runs.`;
  const keep = `Leave the finalizers on, because ${name} is still heartbeating. Move its pods, and then power it off`;
  const remove = `Only once ${name} is powered off, and if the controller is gone for good, remove the finalizer`;
  const guard = (each: Step): Step =>
    finalizers === 'keep' ? step('repair', keep, drainCommand(name)) : { ...each, text: remove };
  return {
    summary,
    evidence: steps.length > 0 ? [...evidence, evidenceAbout(node, danger)] : evidence,
    steps: steps.map((each) => (each.code === 'remove-finalizer' ? guard(each) : each)),
  };
}

function repairSteps(node: Node, hang: Hang): Step[] {
  if (hang.cause !== 'node-unreachable') return [step('repair', describeHang(hang).fix)];
  const bringBack = step('repair', `Bring ${nameOf(node)} back online.`);
  return unreachableNodeSteps(node).map((each) => (each.code === 'repair' && !isVirtual(node) ? bringBack : each));
}

function explainHangs({ cause, hangs = [] }: NodeBlocker, node: Node): Explanation {
  const pods = countPods(unique(hangs.flatMap((hang) => hang.pods.map(fullName))));
  const steps = hangs.flatMap((hang) => repairSteps(node, hang));
  if (cause === 'drain-blocked')
    return { state: 'cannot be drained', summary: `A drain would wait forever for ${pods}.`, steps };
  const state = cause === 'node-unreachable' ? 'is unreachable' : 'is NotReady';
  return { state, summary: `The node ${state}, so ${pods} will stay Terminating once evicted.`, steps };
}

function explainHolders({ cause, heldBy = [] }: NodeBlocker, { node, drainer }: NodeContents): Explanation {
  const names = heldBy
    .filter(({ diagnosis }) => {
      if (cause === 'held-by-pod') return diagnosis.kind === 'Pod';
      return diagnosis.cause === (cause === 'drain-blocked' ? 'eviction-blocked' : cause);
    })
    .map(({ diagnosis }) => targetOf(diagnosis));
  if (cause === 'drain-blocked')
    return { state: 'cannot be drained', summary: `A drain cannot evict ${countPods(names)}.` };
  if (cause === 'volume-attached') {
    const summary = `All pods have left ${nameOf(node)}, but ${plural(names.length, 'PV')} must still be detached.`;
    return { state: 'waits for a detach', summary };
  }
  const drain = drainer && waitsForStuckPods(drainer) ? ' A drain waits for that.' : '';
  return { summary: `${countPods(names)} must still leave ${nameOf(node)}.${drain}` };
}

function explainUnblocked({ node, drainer, leaving, pods }: NodeContents, { movable }: DrainOutlook): Explanation {
  const name = nameOf(node);
  if (!drainer || movable.length === 0)
    return leaving && pods.state === 'found'
      ? { summary: `All pods and volumes that must leave ${name} have left.` }
      : NOT_TERMINATING;
  const wait = pluginCommand(undefined, 'why', `node/${name}`, '--wait');
  return {
    state: 'can be drained',
    summary: `Nothing was found that blocks the eviction of the pods on ${name}.`,
    steps: [
      drainer.tool === 'kubectl drain'
        ? step('repair', 'To move the pods', drainCommand(name))
        : step('wait', `${drainer.tool} evicts the pods. To wait for that`, wait),
    ],
  };
}

export function explainNode(blocker: NodeBlocker, facts: NodeContents, outlook: DrainOutlook): Explanation {
  const { cause, heldBy = [], hangs, unread = [] } = blocker;
  if (hangs) return explainHangs(blocker, facts.node);
  if (cause === 'cannot-tell') return explainUnread(unread);
  if (cause === 'not-terminating') return explainUnblocked(facts, outlook);
  if (cause !== 'fence-left-on') return explainHolders(blocker, facts);
  const text =
    heldBy.length > 0
      ? "Clear the node's old pods, because a remediator may wait for them. Then remove the taint"
      : 'Remove the taint';
  return {
    state: 'is healthy, but still has the out-of-service taint',
    summary:
      `The taint ${OUT_OF_SERVICE} keeps pods off the node. ` +
      'If the node becomes unreachable again, Kubernetes will treat it as powered off.',
    steps: [liftFenceStep(nameOf(facts.node), text)],
  };
}
