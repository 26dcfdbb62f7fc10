// A pod that has outlived its owner.

import type { OwnerFate, Uncollected } from '../../evidence/pods/owner.ts';
import { controllerOf, isKind, nameOf, type Pod } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { explainAdmission, namesOfWebhooks } from '../finalizers/admission.ts';
import { editCommand } from './policies.ts';

const FATES = {
  gone: 'no longer exists',
  unlisted: 'is not in the file, so it may have been deleted',
  waiting: 'is being deleted, and waits for its pods',
};

export function describeFate(pod: Pod, fate: OwnerFate): string {
  const { kind, name } = controllerOf(pod) ?? {};
  return `Its owner, ${kind} ${name}, ${FATES[fate]}.`;
}

function refusalSteps(pod: Pod, { webhooks }: Uncollected): Step[] {
  const [first] = webhooks;
  const command = kubectl(pod.metadata.namespace, 'delete', 'pod', nameOf(pod), '--dry-run=server');
  const check = step('inspect', 'Try the delete as a dry run. If admission refuses it, the error says why', command);
  const collector = step(
    'inspect',
    "If the dry run passes, look for the garbage collector's errors in kube-controller-manager's log.",
  );
  const why =
    first && isKind(first.configuration, 'ValidatingWebhookConfiguration')
      ? ''
      : ' The API server refuses a delete that a webhook answers with a patch, whatever its failurePolicy.';
  const fix =
    `If the error names ${first?.name ?? 'a webhook'}, do what it asks, ` +
    `or take the DELETE of pods out of that webhook's rules.${why}`;
  return [check, first ? step('repair', `${fix} To edit them`, editCommand(first)) : step('repair', fix), collector];
}

export function explainUncollected(given: Explanation, pod: Pod, uncollected: Uncollected): Explanation {
  const { fate, refused, webhooks } = uncollected;
  const lead = `The pod is not marked for deletion. ${describeFate(pod, fate)}`;
  if (refused) {
    const { summary, evidence = [], steps } = explainAdmission(refused, "the garbage collector's delete of the pod");
    return { ...given, summary: `${lead} ${summary}`, evidence: [...evidence, ...(given.evidence ?? [])], steps };
  }
  const suspect =
    webhooks.length > 0 ? `webhook ${namesOfWebhooks(webhooks)} probably refuses that` : 'that is refused or stalled';
  return {
    ...given,
    summary: `${lead} The garbage collector deletes such a pod within seconds. If the pod stays, ${suspect}.`,
    steps: [...refusalSteps(pod, uncollected), ...(given.steps ?? [])],
  };
}
