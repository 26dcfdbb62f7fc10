// A node that has been on its way out for a while, with nothing in the way.

import { rootErrorOf } from '../../diagnosis/errors.ts';
import { waitsForStuckPods } from '../../diagnosis/nodes/drain.ts';
import { cannotGetThrough } from '../../diagnosis/nodes/drainer.ts';
import type { NodeBlocker } from '../../diagnosis/nodes/node.ts';
import { stateMarksOf } from '../../evidence/nodes/drainer.ts';
import type { DrainOutlook, NodeContents } from '../../evidence/nodes/node.ts';
import { isSilent, type Stall } from '../../evidence/nodes/stall.ts';
import type { ReportedError } from '../../evidence/objects/reported-errors.ts';
import { controllerOf, fullName, isTerminating, labelOfObject, type Node, nameOf, type Pod } from '../../kube/kinds.ts';
import { kubectl, pluginCommand } from '../../kube/kubectl.ts';
import { DO_NOT_DISRUPT, SAFE_TO_EVICT } from '../../kube/nodes/drain.ts';
import { readyCondition, uncordonCommand } from '../../kube/nodes/node.ts';
import { isVirtual } from '../../kube/nodes/platform.ts';
import { uniqueBy } from '../../util/collections.ts';
import { listNames } from '../../util/text.ts';
import { formatDuration, MINUTE, parseTime } from '../../util/time.ts';
import { inheritedSteps } from '../answer.ts';
import { deleteStep } from '../delete-steps.ts';
import { type Answer, type Evidence, type Explanation, type Step, step } from '../explanation.ts';
import { addEvidence } from '../finalizers/finalizers.ts';
import { evidenceAbout, quoteErrors } from '../phrases.ts';
import { explainFailedDrainer, explainGaveUp, KEEP_CORDON, readingOf } from './drainer.ts';

type Idle = NodeContents & Pick<DrainOutlook, 'movable'>;

/** A reboot or a short loss of the network is over by now. */
const LONG_SILENCE = 30 * MINUTE;

function reportEvidence({ reports }: Stall): Evidence[] {
  const all = uniqueBy(reports, ({ who }) => who).flatMap(({ who, down, errors, lastLine }) => {
    const text = down ? `${who} ${down}` : lastLine && `Last line of ${who}: ${lastLine}`;
    return errors.length === 0 && text ? [{ source: 'controller', text }] : quoteErrors(errors, 1);
  });
  return all.slice(0, 3);
}

function markEvidence(node: Node): Evidence[] {
  const marks = stateMarksOf(node).map((each) => each.join('='));
  return marks.length > 0 ? [evidenceAbout(node, `The Node is marked ${listNames(marks)}.`)] : [];
}

/** A tool may never look again at a node that it has marked as failed. */
function failedMarkSteps(node: Node): Step[] {
  const mark = stateMarksOf(node).find(([, value]) => /fail|error|degraded/i.test(value));
  const text =
    `A tool has recorded ${mark?.join('=')}, and may not try again by itself. Fix what it failed on. ` +
    'Then have it retry this node, as its documentation says, or upgrade it.';
  return mark ? [step('repair', text)] : [];
}

function explainChase({ pod, sign }: NonNullable<Stall['chased']>, name: string): Explanation {
  const fix =
    `Stop the drain, since ${name} is empty. Then upgrade the tool that drains, or report this to its provider: ` +
    "it must tell a pod from its replacement by the pod's UID or node.";
  return {
    state: 'is empty, but its drain probably goes on',
    summary:
      `Pod ${fullName(pod)} now runs on ${pod.spec?.nodeName}, and is still being evicted. ` +
      `The drain of ${name} probably goes by the name, and takes each replacement for the pod that it evicted.`,
    evidence: [{ source: `Pod/${nameOf(pod)}`, text: sign }],
    steps: [
      step('repair', fix),
      step('do-not', 'Do not delete that pod, its PDB or a webhook that protects it. The pod is where it should be.'),
    ],
  };
}

function explainRefill(pod: Pod, name: string): Explanation {
  const daemonSet = `DaemonSet ${pod.metadata.namespace}/${controllerOf(pod)?.name}`;
  const fix =
    "Have the tool that drains skip the pods of DaemonSets, as kubectl's --ignore-daemonsets does. If it should do so " +
    'already, upgrade it: it may look DaemonSets up in an API version that the cluster no longer serves.';
  return {
    state: 'is empty, but its drain probably goes on',
    summary:
      `Something keeps deleting the pods of ${daemonSet}, which come back at once. ` +
      `If that is the drain of ${name}, it never finishes.`,
    evidence: [
      evidenceAbout(pod, `Pod ${fullName(pod)} is newer than the cordon, and its DaemonSet reports no rollout.`),
    ],
    steps: [step('repair', fix), step('do-not', 'Do not delete the DaemonSet. Its pods are meant to stay.')],
  };
}

/** A drain that keeps evicting what it should leave alone. */
function explainEndless({ failedDrainer }: NodeBlocker, stall: Stall, name: string): Explanation | undefined {
  if (stall.chased) return explainChase(stall.chased, name);
  if (!stall.refilled || failedDrainer) return undefined;
  return addEvidence(explainRefill(stall.refilled, name), reportEvidence(stall));
}

function unmatched({ spec }: Node): string {
  return spec?.providerID ? '' : ' The Node has no providerID, by which a cloud controller would find its machine.';
}

function machineStep(name: string): Step {
  return step(
    'inspect',
    `Check whether the machine of ${name} still exists. If it does, start it or its kubelet. Only if it is gone for good, ` +
      'delete the Node. A cloud controller should do that by itself, so if you run one, fix its errors or upgrade it.',
  );
}

/** For a node that has been silent for a while, and still has pods or volumes. Its own steps say how to recover it. */
export function withSilence(given: Explanation, { stall, heldBy = [] }: NodeBlocker, facts: NodeContents): Explanation {
  const { node, drainer, status, now } = facts;
  const isLong = now - (status.health?.downSince ?? now) > LONG_SILENCE;
  const isGoing = facts.leaving?.machine && isTerminating(facts.leaving.machine);
  if (!stall?.isSearched || !isSilent(facts) || !isLong || isVirtual(node) || isGoing) return given;
  const skip = step(
    'repair',
    `No kubelet confirms that the pods have stopped. If ${nameOf(node)} is to be removed, make sure that it is off, and let the ` +
      "drain skip them: use --skip-wait-for-delete-timeout or the tool's drain timeout, or upgrade the tool. " +
      'If it is to stay, start it or its kubelet.',
  );
  const unborn = step(
    'repair',
    `No kubelet has ever reported for ${nameOf(node)}, so none confirms a deletion. If its machine is not set up yet, its pods ` +
      'never ran. Let the drain skip them, with --skip-wait-for-delete-timeout or a newer tool, or finish joining the ' +
      'machine. Keep the Node if it is to join.',
  );
  const usual = drainer && waitsForStuckPods(drainer) ? skip : machineStep(nameOf(node));
  const [lead, { steps = [] }] = [
    drainer && readyCondition(node)?.reason === 'NodeStatusNeverUpdated' ? unborn : usual,
    given,
  ];
  const checks = steps.filter(({ code }) => code === 'inspect');
  // With steps of its own, the node no longer inherits those of its pods.
  const fence = inheritedSteps(heldBy as readonly Answer[]).filter(({ code }) => code === 'fence');
  const rest = steps.filter((each) => !checks.includes(each));
  return addEvidence({ ...given, steps: [...checks, lead, ...rest, ...fence] }, reportEvidence(stall));
}

/** Nothing asks for this node to go, so no step of the forecast may delete. */
function explainForecast(pod: Pod, { summary, evidence, steps = [] }: Explanation): Explanation {
  const lead = `It is not being deleted. Nothing needs a fix unless it should go: a drain or an autoscaler could not evict ${fullName(pod)}.`;
  const ask = pluginCommand(undefined, 'why', `node/${pod.spec?.nodeName}`, '--drain');
  const more = step('inspect', 'If the node should go, see all that would block its drain', ask);
  const deletes = steps.some(({ code }) => code === 'delete');
  return { summary: `${lead} ${summary}`, evidence, steps: deletes ? [more] : [...steps, more] };
}

/** `refused` is a pod that a drain could not evict, and `said` is an autoscaler's reason for keeping the node. */
export function withScaleDown(
  given: Explanation,
  said: ReportedError | undefined,
  refused: { readonly pod: Pod; readonly refusal: Explanation } | undefined,
): Explanation {
  const evidence = quoteErrors(said ? [said] : [], 1);
  if (said && !said.normal && cannotGetThrough(rootErrorOf(said))) {
    const { cause, fixes } = readingOf(said, 'the autoscaler');
    return { summary: `It is not being deleted. An autoscaler fails to remove it. ${cause}`, evidence, steps: fixes };
  }
  if (refused) return addEvidence(explainForecast(refused.pod, refused.refusal), evidence);
  const fix =
    'If the node should go, change what the autoscaler names. If that is a pod which may be interrupted and lose its ' +
    `local data, remove its ${DO_NOT_DISRUPT} annotation, or set ${SAFE_TO_EVICT} to "true" on it.`;
  return said
    ? { summary: 'It is not being deleted. An autoscaler keeps it.', evidence, steps: [step('repair', fix)] }
    : given;
}

/** `who` is the likeliest tool. */
function explainEmpty({ node, status, drainer }: NodeContents, hasReturned: boolean, who: string): Explanation {
  const name = nameOf(node);
  if (status.health?.ready === 'Unknown')
    return {
      summary: `The node does not report, and nothing has removed it.${unmatched(node)}`,
      steps: [machineStep(name), deleteStep('Once you know that the machine is gone', [node])],
    };
  if (drainer && drainer.tool !== 'kubectl drain') {
    const fix =
      "Check at the provider why the machine was not deleted, such as scale-in protection or its group's minimum size. " +
      `If nothing stops that, restart ${drainer.tool}, which then retries or removes its taint. If this recurs, upgrade it.`;
    return { summary: `${drainer.tool} should have removed the node by now.`, steps: [step('repair', fix)] };
  }
  const fix = hasReturned
    ? `Fix any error of ${who}, or restart it, so that it finishes with this node. If it leaves nodes cordoned again, upgrade it.`
    : `If ${who} still waits for this node, the drain is not the reason. Look in its log for what comes next, such as a ` +
      'lock, an approval, a hook or a reboot. If it still says that it drains, restart it, and upgrade it.';
  return {
    summary: hasReturned ? 'The node has come back since its cordon, and nothing has uncordoned it.' : '',
    steps: [step('repair', fix), uncordonOnceDone(name)],
  };
}

function uncordonOnceDone(name: string): Step {
  return step(
    'repair',
    `Only once its maintenance is over, and ${name} is to stay, uncordon it`,
    uncordonCommand(name),
  );
}

function explainUntouched({ wrongRole }: Stall, who: string, flags: readonly Step[]): Explanation {
  const fix = step(
    'repair',
    `If ${who} should be draining the node, it has stopped asking for evictions. Check that it runs, that no lock, ` +
      'pause or pod filter holds it, and that its RBAC allows pods/eviction and get on daemonsets. If so, restart it, and upgrade it.',
  );
  if (wrongRole) {
    const text = `If the tool that drains uses ClusterRole ${nameOf(wrongRole)}, add a rule with apiGroups [""] that allows only create on pods/eviction`;
    return {
      summary: `ClusterRole ${nameOf(wrongRole)} grants pods/eviction in the wrong API group, so it allows no eviction.`,
      steps: [step('repair', text, kubectl(undefined, 'edit', labelOfObject(wrongRole))), ...flags, fix],
    };
  }
  return { summary: '', steps: [...flags, fix] };
}

/** A tool that runs on the node that it drains may evict itself. */
function downSteps({ reports }: Stall, name: string): Step[] {
  const { who, down } = reports.find((each) => each.down) ?? {};
  const itself = /unschedulable/.test(down ?? '')
    ? ` It may have evicted itself: give it another node, or uncordon ${name} so that it starts, and leave it out of the drain.`
    : '';
  return who ? [step('repair', `Get ${who} running again, if it is what drains the node.${itself}`)] : [];
}

function hasReturned({ node }: NodeContents, { since }: Stall): boolean {
  const ready = readyCondition(node);
  return since > 0 && ready?.status === 'True' && (parseTime(ready.lastTransitionTime) ?? 0) > since;
}

/** Where a tool has said what is wrong. `own` has what holds without that. */
function explainReported(
  { failedDrainer, gaveUp, error }: NodeBlocker,
  facts: Idle,
  own: Explanation,
  stall: Stall,
): Explanation | undefined {
  const isEmpty = facts.movable.length === 0;
  const isOver =
    isEmpty &&
    (hasReturned(facts, stall) || facts.status.health?.ready === 'Unknown' || !facts.node.spec?.unschedulable);
  const failed = failedDrainer && explainFailedDrainer(failedDrainer, (isOver && own.steps) || [KEEP_CORDON]);
  // An error that was not recognised has only a general step, which the state of the node improves on.
  if (failed)
    return isOver && /^(unknown|already-gone)$/.test(error?.sign ?? '') ? { ...failed, steps: own.steps } : failed;
  return gaveUp && !isOver ? explainGaveUp(facts.node, gaveUp, isEmpty) : undefined;
}

/** Adds to the words for a node that nothing blocks. `flags` are the steps for what kubectl would refuse here. */
export function withStall(given: Explanation, blocker: NodeBlocker, facts: Idle, flags: readonly Step[]): Explanation {
  const { stall } = blocker;
  if (!stall) return given;
  const { since, reports, isLate } = stall;
  const [name, isEmpty, evidence] = [nameOf(facts.node), facts.movable.length === 0, reportEvidence(stall)];
  const endless = explainEndless(blocker, stall, name);
  if (endless) return endless;
  const who = `the tool that cordoned it${reports[0] ? ` (perhaps ${reports[0].who})` : ''}`;
  const own = isEmpty ? explainEmpty(facts, hasReturned(facts, stall), who) : explainUntouched(stall, who, flags);
  const reported = explainReported(blocker, facts, own, stall);
  if (reported) return addEvidence(reported, evidence);
  if (!isLate) return given;
  const age = since > 0 ? `Its drain began ${formatDuration(facts.now - since)} ago.` : '';
  const rest = (given.steps ?? []).filter(({ code, text }) => code !== 'wait' && text !== flags[0]?.text);
  const down = downSteps(stall, name);
  const steps = isEmpty ? [rest, own.steps ?? []] : [own.steps ?? [], rest];
  return {
    ...given,
    state:
      down.length > 0 ? 'probably waits for a tool that is down' : (given.state ?? (facts.drainer && 'is drained')),
    summary: `${given.summary} ${own.summary || age}`.trim(),
    evidence: [...evidence, ...markEvidence(facts.node)],
    steps: [...down, ...failedMarkSteps(facts.node), ...steps.flat()],
  };
}
