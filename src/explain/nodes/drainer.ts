// The program that drains a node fails, or has given up.

import { rootErrorOf } from '../../diagnosis/errors.ts';
import type { FailedDrainer } from '../../evidence/nodes/drainer.ts';
import type { ReportedError } from '../../evidence/objects/reported-errors.ts';
import { controllerOf, type Node, nameOf } from '../../kube/kinds.ts';
import { errorCause, errorSteps } from '../errors.ts';
import { type Explanation, step } from '../explanation.ts';
import { quoteErrors } from '../phrases.ts';

const DRAINED_WITH = /^(pods|pods\/eviction|daemonsets|nodes)$/;
const KEEP_CORDON = step(
  'do-not',
  'Do not uncordon the node or edit its annotations to get past this. That skips the work that the drain was for.',
);

/** `flags` are the steps for the flags that kubectl needs on this node. */
export function explainFailedDrainer({ pod, error }: FailedDrainer, flags: Explanation['steps'] = []): Explanation {
  const owner = controllerOf(pod);
  const who = `${owner?.kind ?? 'Pod'} ${pod.metadata.namespace}/${owner?.name ?? nameOf(pod)}`;
  const root = rootErrorOf(error);
  const { rule } = root;
  // The error names one namespace and one rule. The next attempt would fail on the next.
  const grant =
    rule &&
    DRAINED_WITH.test(rule.resource) &&
    `If ${rule.user} is meant to drain nodes, add ${rule.verb} on ${rule.resource} to its ClusterRole. A drain needs ` +
      'get, list and delete on pods, create on pods/eviction, get on daemonsets, and get and patch on nodes.';
  const fixes = grant
    ? [step('repair', grant)]
    : [...(/--\w/.test(root.text) ? flags : []), ...errorSteps(root, 'the drain')];
  const again = `${fixes.length > 0 ? 'Then' : 'Fix the error above. Then'} run ${who} again, unless it retries by itself.`;
  return {
    state: 'has a drain that fails',
    summary: `${who} drains the node, and fails. ${errorCause(root, 'It')}`,
    evidence: quoteErrors([error], 1),
    steps: [...fixes, step('repair', again), KEEP_CORDON],
  };
}

export function explainGaveUp(node: Node, lastWord: ReportedError): Explanation {
  const fix =
    'Restart the controller that drains the node, so that it tries again. ' +
    'Upgrade it too: a newer version may keep trying after its time limit.';
  return {
    state: 'is still cordoned after a failed drain',
    summary: `Nothing is left to evict from ${nameOf(node)}. The tool that drains it failed earlier, and has probably given up.`,
    evidence: lastWord.lastAt === undefined ? quoteErrors([lastWord], 1) : [],
    steps: [step('repair', fix), KEEP_CORDON],
  };
}
