import { findHangs } from '../../diagnosis/hangs.ts';
import { autoscalerMarkOf, drainActionOf, waitsForStuckPods } from '../../diagnosis/nodes/drain.ts';
import type { NodeBlocker } from '../../diagnosis/nodes/node.ts';
import type { DrainOutlook, NodeContents } from '../../evidence/nodes/node.ts';
import { failingConditions } from '../../evidence/objects/reported-errors.ts';
import { targetOf } from '../../kube/admission/request.ts';
import {
  type CustomObject,
  controllerOf,
  fullName,
  isTerminating,
  type Node,
  nameOf,
  type Pod,
} from '../../kube/kinds.ts';
import { pluginCommand } from '../../kube/kubectl.ts';
import type { Drainer } from '../../kube/nodes/drain.ts';
import { mustMove } from '../../kube/nodes/eviction.ts';
import { CORDON, drainCommand, OUT_OF_SERVICE, readyCondition } from '../../kube/nodes/node.ts';
import { graceOf, secondsTolerated } from '../../kube/pods/pod.ts';
import { hasFailed, itemsIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { listNames, plural, truncate } from '../../util/text.ts';
import { formatDuration, SECOND } from '../../util/time.ts';
import { costOfRemoving } from '../../vendors/finalizers.ts';
import { NOT_TERMINATING } from '../answer.ts';
import { type Evidence, type Explanation, type Step, step } from '../explanation.ts';
import { whyCommandFor } from '../objects.ts';
import {
  evidenceAbout,
  explainUnread,
  gapEvidence,
  liftFenceStep,
  quoteErrors,
  unreachableNodeSteps,
} from '../phrases.ts';
import { describeMark } from './eviction.ts';
import { describeHang, describeTrouble } from './health.ts';
import { withSilence, withStall } from './idle.ts';
import { explainMachineWait } from './machine.ts';
import { longerGraceSteps, lostEtcdSteps } from './stalled.ts';

function describeDuration({ movable, ofMovable }: DrainOutlook): string[] {
  const hangs = findHangs(ofMovable).map(
    (hang) =>
      `Once evicted, ${listNames(hang.pods.map(fullName))} would stay Terminating: ${describeHang(hang).because}.`,
  );
  const [slowest] = movable.toSorted((a, b) => graceOf(b.spec) - graceOf(a.spec));
  if (hangs.length > 0 || !slowest) return hangs;
  const time = formatDuration(graceOf(slowest.spec) * SECOND);
  return [
    `A drain can evict ${plural(movable.length, 'pod')}. This takes up to ${time}, the grace period of ` +
      `${fullName(slowest)}, or longer if a PDB makes pods take turns.`,
  ];
}

function describeReplacements({ movable, pinned }: DrainOutlook): (string | false)[] {
  const tolerant = movable.filter((pod) => controllerOf(pod) && secondsTolerated(pod, CORDON) > 0).map(fullName);
  return [
    pinned.length > 0 &&
      `${listNames(pinned.map(fullName))} has a PV on this node, so it stays down until the node is uncordoned.`,
    tolerant.length > 0 &&
      `${listNames(tolerant)} tolerates the cordon, so its replacement may come back to this node.`,
  ];
}

function hasScratch({ spec }: Pod): boolean {
  return spec?.volumes?.some(({ emptyDir }) => emptyDir) ?? false;
}

function describeKubectl(movable: readonly Pod[], now: number): (string | false)[] {
  const bare = movable.filter((pod) => !controllerOf(pod)).map(fullName);
  const scratch = movable.filter(hasScratch).map(fullName);
  const marked = movable.flatMap((pod) => {
    const mark = autoscalerMarkOf(pod, now);
    return mark ? `${fullName(pod)} (${describeMark(mark)})` : [];
  });
  return [
    bare.length > 0 &&
      `kubectl drain refuses ${listNames(bare)} without --force, because no controller would recreate it.`,
    scratch.length > 0 &&
      `kubectl drain refuses ${listNames(scratch)} without --delete-emptydir-data, which destroys its emptyDir.`,
    marked.length > 0 && `An autoscaler would not evict ${listNames(marked)}, but kubectl drain does.`,
  ];
}

/** Without the Machine, only the pods' own labels show what Cluster API would do. */
function describeUnseenMachine({ unseenMachine, pods, now }: NodeContents): string {
  const clusterApi: Drainer = { tool: 'Cluster API', rules: [], namespaceLabels: new Map(), nodeIsUnreachable: false };
  const awaited = itemsIn(pods).flatMap((pod) => {
    const action = drainActionOf(pod, clusterApi, now);
    return action.does === 'wait' ? `${fullName(pod)} (${describeMark(action.mark)})` : [];
  });
  const effect = awaited.length > 0 ? `waits for ${listNames(awaited)} to complete` : 'may skip or wait for some pods';
  return (
    `Machine ${unseenMachine} was not found. Check the management cluster. ` +
    `If the Machine is being deleted, Cluster API ${effect}.`
  );
}

function describeDrain(facts: NodeContents, outlook: DrainOutlook): (string | false)[] {
  const { drainer, pods, unseenMachine, now } = facts;
  if (!drainer) return [];
  const ignored = itemsIn(pods).filter((pod) => isTerminating(pod) && drainActionOf(pod, drainer, now).does === 'skip');
  return [
    ...describeDuration(outlook),
    ...describeReplacements(outlook),
    ...(drainer.tool === 'kubectl drain' ? describeKubectl(outlook.movable, now) : []),
    ignored.length > 0 && `${drainer.tool} does not wait for Terminating ${listNames(ignored.map(fullName))}.`,
    unseenMachine !== undefined && describeUnseenMachine(facts),
  ];
}

function machineEvidence(machine: CustomObject): Evidence[] {
  const lead = `${machine.kind} ${nameOf(machine)} has `;

  return [
    ...quoteErrors(failingConditions(machine), 1, lead),
    ...(machine.holds?.length ? [evidenceAbout(machine, `${lead}${listNames(machine.holds)}.`)] : []),
  ];
}

export function nodeEvidence(facts: NodeContents, outlook: DrainOutlook): Evidence[] {
  const { node, status, pods, now } = facts;
  const { machine, errors = [], attachments } = facts.leaving ?? {};
  const trouble = describeTrouble(status, now);
  const reason = status.health?.ready === 'False' && readyCondition(node)?.message;
  const lines = [
    trouble && `Node ${nameOf(node)} ${trouble}${reason ? `: ${truncate(reason, 300)}` : '.'}`,
    ...describeDrain(facts, outlook),
  ];
  return [
    ...lines.flatMap((text) => (text ? evidenceAbout(node, text) : [])),
    ...(machine ? machineEvidence(machine) : []),
    ...outlook.budgets.flatMap((list) =>
      gapEvidence('the PodDisruptionBudgets', list, ', so one may refuse an eviction'),
    ),
    ...quoteErrors(errors, 2),
    ...(attachments && hasFailed(attachments) ? gapEvidence("the node's VolumeAttachments", attachments) : []),
    ...gapEvidence("the node's pods", pods),
  ];
}

function countPods(names: readonly string[]): string {
  return `${plural(names.length, 'pod')} (${listNames(names)})`;
}

/** Once a Node is gone, PodGC force-deletes its pods, even if the machine still runs them. */
export function explainNodeFinalizers(
  { finalizers }: NodeBlocker,
  { node, pods }: NodeContents,
  { summary, evidence = [], steps = [] }: Explanation,
): Explanation {
  const name = nameOf(node);
  const running = itemsIn(pods).filter(mustMove).map(fullName);
  const copied = running.length > 0 ? countPods(running) : 'any pod';
  const danger =
    'Without its finalizers, the Node is deleted at once. ' +
    `Kubernetes then starts a second copy of ${copied} that it still runs.`;
  const keep =
    `Leave the finalizers on for now, because ${name} is still heartbeating. If the controller will not come back, ` +
    'drain the node and power it off. Then run this graceguard command again, to get the command that removes them. To drain it';
  const remove = `Only once ${name} is powered off, and if the controller can never finish, remove the finalizer`;
  const guard = (each: Step): Step =>
    finalizers === 'keep'
      ? step('repair', keep, drainCommand(name))
      : { ...each, text: `${remove}. That ${costOfRemoving(each.removal?.finalizer ?? '')}` };
  return {
    summary,
    evidence: steps.length > 0 ? [...evidence, evidenceAbout(node, danger)] : evidence,
    steps: steps.map((each) => (each.code === 'remove-finalizer' ? guard(each) : each)),
  };
}

function explainHangs({ cause, hangs = [] }: NodeBlocker, node: Node): Explanation {
  const pods = countPods(unique(hangs.flatMap((hang) => hang.pods.map(fullName))));
  const steps = hangs.flatMap((hang) =>
    hang.cause === 'node-unreachable' ? unreachableNodeSteps(node) : step('repair', describeHang(hang).fix),
  );
  if (cause === 'drain-blocked')
    return { state: 'cannot be drained', summary: `A drain would wait forever for ${pods}.`, steps };
  const state = cause === 'node-unreachable' ? 'is unreachable' : 'is NotReady';
  return { state, summary: `The node ${state}, so ${pods} will stay Terminating once evicted.`, steps };
}

function explainHolders({ cause, heldBy = [] }: NodeBlocker, facts: NodeContents): Explanation {
  const { node, drainer } = facts;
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
  return {
    summary: `${countPods(names)} must still leave ${nameOf(node)}.${drain}`,
    steps: [
      ...lostEtcdSteps(facts),
      ...(heldBy.some(({ diagnosis }) => diagnosis.stuck) ? [] : longerGraceSteps(facts)),
    ],
  };
}

/** kubectl checks every pod before it evicts any, so one such pod stops the whole drain. */
function flagSteps(movable: readonly Pod[]): Step[] {
  const needs = [
    movable.some(hasScratch) && '--delete-emptydir-data, if the emptyDir data named above may be lost',
    !movable.every(controllerOf) && '--force, if you have saved the pods that no controller would recreate',
  ].filter((each) => each !== false);
  const text = `kubectl drain evicts nothing here without more flags. Give it, or the tool that runs it, ${needs.join(', and ')}.`;
  return needs.length > 0 ? [step('repair', text)] : [];
}

/** A Machine in a management cluster may wait for the volumes of the pods that stay. */
function unseenMachineSteps({ unseenMachine, leaving }: NodeContents): Step[] {
  const names = listNames(leaving?.volumeUsers.map(fullName) ?? []);
  const text =
    `The drain skips ${names}, whose volume stays attached. If Machine ${unseenMachine} waits for that, ` +
    'set its nodeVolumeDetachTimeout in the management cluster, or take the pod off the node.';
  return unseenMachine && names ? [step('repair', text)] : [];
}

function explainUnblocked(facts: NodeContents, { movable }: DrainOutlook): Explanation {
  const { node, drainer, leaving, pods } = facts;
  const name = nameOf(node);
  const machine = leaving?.machine && isTerminating(leaving.machine) ? [leaving.machine] : [];
  const steps = machine.map((each) =>
    step('inspect', `Its ${each.kind} is still Terminating. See what blocks that`, whyCommandFor(each)),
  );
  if (!drainer || movable.length === 0)
    return leaving && pods.state === 'found'
      ? {
          summary: `All pods and volumes that must leave ${name} have left.`,
          steps: [...steps, ...unseenMachineSteps(facts)],
        }
      : NOT_TERMINATING;
  const wait = pluginCommand(undefined, 'why', `node/${name}`, '--wait');
  return {
    state: 'can be drained',
    summary: `Nothing was found that blocks the eviction of the pods on ${name}.`,
    steps:
      drainer.tool === 'kubectl drain'
        ? [...flagSteps(movable), step('repair', 'To move the pods', drainCommand(name))]
        : [step('wait', `${drainer.tool} evicts the pods. To wait for that`, wait)],
  };
}

export function explainNode(blocker: NodeBlocker, facts: NodeContents, outlook: DrainOutlook): Explanation {
  const { cause, heldBy = [], hangs, unread = [] } = blocker;
  if (blocker.machineWait) return explainMachineWait(blocker.machineWait);
  if (blocker.stall && (cause === 'not-terminating' || blocker.failedDrainer)) {
    const flags = facts.drainer?.tool === 'kubectl drain' ? flagSteps(outlook.movable) : [];
    return withStall(explainUnblocked(facts, outlook), blocker, { ...facts, movable: outlook.movable }, flags);
  }
  if (hangs) return withSilence(explainHangs(blocker, facts.node), blocker, facts);
  if (cause === 'cannot-tell') return explainUnread(unread);
  if (cause === 'not-terminating') return explainUnblocked(facts, outlook);
  if (cause !== 'fence-left-on') return withSilence(explainHolders(blocker, facts), blocker, facts);
  const text =
    heldBy.length > 0
      ? "First follow the steps for the node's Terminating pods. If a tool added the taint, it may wait for them. " +
        'When those pods are gone, remove the taint'
      : 'Remove the taint';
  return {
    state: 'is healthy, but still has the out-of-service taint',
    summary:
      `The taint ${OUT_OF_SERVICE} keeps pods off the node. ` +
      'If the node becomes unreachable again, Kubernetes will treat it as powered off.',
    steps: [liftFenceStep(nameOf(facts.node), text)],
  };
}
