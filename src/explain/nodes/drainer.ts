// The program that drains a node fails, or has given up.

import { rootErrorOf } from '../../diagnosis/errors.ts';
import { cannotGetThrough, type FailedDrainer } from '../../diagnosis/nodes/drainer.ts';
import type { ReportedError } from '../../evidence/objects/reported-errors.ts';
import { classify } from '../../kube/errors/classify.ts';
import { type Node, nameOf } from '../../kube/kinds.ts';
import { errorCause, errorSteps } from '../errors.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { quoteErrors } from '../phrases.ts';

/** An error can be forged, so only what a drain needs is called a need of the drain. */
const DRAINED_WITH = /^((get|list) (pods|daemonsets|nodes)|delete pods|create pods\/eviction|(patch|update) nodes)$/;
export const KEEP_CORDON = step(
  'do-not',
  'Do not uncordon the node or edit its annotations to get past this. That skips the work that the drain was for.',
);
const OPTION = 'If the tool has no such setting, upgrade it.';

/** The errors of kubectl's drain, which most tools have built in, and of the locks around it. The first match wins. */
// biome-ignore format: a table reads best with each cause above its fix
const DRAIN_ERRORS: readonly (readonly [RegExp, cause: string, fix: string])[] = [
  [/unknown (shorthand )?flag|flag provided but not defined/i,
    'It passes a flag that its kubectl does not have.',
    "Correct the flag in the tool's settings, or upgrade the tool."],
  [/\b(daemonset|replicaset|statefulset|job|replicationcontroller)s(\.\w{1,12})? \W?[\w.-]{1,253}\W? not found|unknown controller kind/i,
    "It cannot look up a pod's owner.",
    'If the owner is gone and nobody needs the pod, delete the pod that the error names. If the owner exists, upgrade the tool.'],
  [/local storage|delete-(emptydir|local)-data|emptydir/i,
    'It refuses pods that have an emptyDir.',
    `If the emptyDir data of those pods may be lost, give the drain --delete-emptydir-data, or the tool's setting for it. ${OPTION}`],
  [/declare no controller|not managed by Replic|use --force|not replicated|unreplicated/i,
    'It refuses pods that no controller would recreate.',
    "Save what you need from the pods that the error names. Then delete them, or give the drain --force, or the tool's setting for it."],
  [/DaemonSet-managed|ignore-daemonsets/i,
    'It refuses the pods of DaemonSets.',
    `Give the drain --ignore-daemonsets, or the tool's setting for it. ${OPTION}`],
  [/could not find the requested resource|no matches for kind.{0,60}(policy|extensions|apps)\/v1beta|kind \W?Eviction|Eviction in version/i,
    'It uses an API version that the cluster does not serve.',
    "Upgrade the tool, or the kubectl in its image, to a version that supports the cluster's Kubernetes."],
  [/evict.{0,300}because it is being terminated/i,
    'It cannot evict a pod of a Terminating namespace.',
    'Run why on that namespace, and get its pods deleted. Or upgrade the tool: a newer one skips such pods.'],
  [/\block\b.{0,60}\b(held|taken|owned)|(acquir|wait|releas|obtain)\w{0,4} .{0,40}\b(lock|lease|semaphore)\b/i,
    'It cannot get or release the lock that lets one node go at a time.',
    "Find the node that holds the lock, and let it finish. Only if that node is gone or done, release the lock in the tool's own way."],
  [/\bpods? \W?[\w.-]{1,253}\W? not found/i,
    'It fails on a pod that is already gone.',
    'Restart the tool, so that it lists the pods again. Upgrade it too: a pod that is gone should count as evicted.'],
  [/client rate limiter|client-side throttling/i,
    'It runs out of time behind its own limit on API requests.',
    "Raise the tool's QPS and burst, or drain fewer nodes at once. If it has no such setting, upgrade it."],
  [/disruption ?budget|\bpdb\b|global timeout|(drain|evict|wait).{0,200}(timed? ?out|deadline exceeded|did not complete)|timed? ?out.{0,60}(drain|evict)/i,
    'It ran out of time, or had an eviction refused. Nothing was found to refuse one now.',
    "Raise the tool's drain timeout above the pods' grace periods and their waits for PDBs, and start the drain again. If it has no such setting, or never tries again, restart it and upgrade it."],
];

function drainErrorIn(text: string): (typeof DRAIN_ERRORS)[number] | [] {
  const classified = classify(text);
  const saysMore = classified.sign === 'panic' || cannotGetThrough(classified);
  return (!saysMore && DRAIN_ERRORS.find(([words]) => words.test(text))) || [];
}

/** For an error that may or may not be a drain's. */
export function drainErrorStep(text: string): Step | undefined {
  const isOfDrain = /drain|evict|cannot delete (pods|daemonset)/i.test(text);
  const [, cause, fix] = isOfDrain ? drainErrorIn(text) : [];
  return fix ? step('repair', `The controller's drain fails. ${cause} ${fix}`) : undefined;
}

export function readingOf(error: ReportedError, who: string): { cause: string; fixes: Step[] } {
  const root = rootErrorOf(error);
  const { rule } = root;
  const [, cause, fix] = drainErrorIn(error.message);
  if (cause && fix) return { cause, fixes: [step('repair', fix)] };
  // The error names one namespace and one rule. The next attempt would fail on the next.
  const grant =
    rule &&
    DRAINED_WITH.test(`${rule.verb} ${rule.resource}`) &&
    `If ${rule.user} is meant to drain nodes, add ${rule.verb} on ${rule.resource} to its ClusterRole. A drain needs ` +
      'get, list and delete on pods, create on pods/eviction, get on daemonsets, and get and patch on nodes.';
  // The usual words for these are about a resource that is being deleted.
  const isVague = /^(already-gone|ignored|in-use|hook|eviction)$/.test(root.sign);
  const fixes = grant ? [step('repair', grant)] : isVague ? [] : errorSteps(root, who);
  const otherwise = `Fix what the error names, if you can change it. If not, restart ${who}, and upgrade it or roll back its last change.`;
  return {
    cause: isVague ? '' : errorCause(root, 'It'),
    fixes: fixes.length > 0 ? fixes : [step('repair', otherwise)],
  };
}

export function explainFailedDrainer(
  { report: { who, isForNode, runner }, error }: FailedDrainer,
  last: readonly Step[],
): Explanation {
  const { cause, fixes } = readingOf(error, who);
  return {
    state: 'is held up by a tool that fails',
    summary: `${who.replace(/^the /, 'The ')} reports an error. ${cause}`.trim(),
    evidence: quoteErrors([error], 1),
    steps: [
      ...fixes,
      ...(isForNode && runner ? [step('repair', `Then run ${who} again, unless it retries by itself.`)] : []),
      ...last,
    ],
  };
}

export function explainGaveUp(node: Node, lastWord: ReportedError, isEmpty: boolean): Explanation {
  const fix =
    'Restart the controller that drains the node, so that it tries again. ' +
    'Upgrade it too: a newer version may keep trying after its time limit.';
  const left = isEmpty
    ? `Nothing is left to evict from ${nameOf(node)}`
    : 'Nothing was found that refuses an eviction now';
  return {
    state: 'is still cordoned after a failed drain',
    summary: `${left}. The tool that drains it failed earlier, and has probably given up.`,
    evidence: quoteErrors([lastWord], 1),
    steps: [...(isEmpty ? [] : readingOf(lastWord, 'the tool').fixes), step('repair', fix), KEEP_CORDON],
  };
}
