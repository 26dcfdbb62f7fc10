// Webhooks and policy engines that stop the updates of a pod.

import type { Situation } from '../../diagnosis/pods/situation.ts';
import type { RegisteredWebhook } from '../../evidence/admission/webhooks.ts';
import type { PodContext } from '../../evidence/pods/context.ts';
import type { Denial, Engine } from '../../evidence/pods/policies.ts';
import { labelOfObject, nameOf, type Pod, typeNameOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { listNames, truncate } from '../../util/text.ts';
import type { CauseExplanation } from '../causes/index.ts';
import { type Evidence, type Step, step } from '../explanation.ts';
import { explainMutations, namesOfWebhooks } from '../finalizers/admission.ts';
import { evidenceAbout } from '../phrases.ts';

export interface Words {
  readonly evidence: readonly Evidence[];
  readonly steps: readonly Step[];
}

export function editCommand({ configuration }: RegisteredWebhook): string {
  return kubectl(undefined, 'edit', typeNameOf(configuration), nameOf(configuration));
}

/** `said` is the denial, which may name the policy. `lead` ends with the subject of "skip". */
export function policyStep({ name, newer }: Engine, lead: string, said = ''): Step {
  const named = newer.filter((each) => said.includes(nameOf(each)));
  const [only, ...others] = named.length > 0 ? named : newer;
  const names = listNames([only ?? [], others].flat().map((each) => `${each.kind} ${nameOf(each)}`));
  const isNamed = only && lead.includes(nameOf(only));
  const hint = only && !isNamed ? ` Look first at ${names}, created after the pod.` : '';
  const text =
    `${lead} skip pods that are being deleted, or limit it to CREATE.${hint} ` +
    `Do not edit ${name}'s webhook, which serves all its policies`;
  return only && others.length === 0
    ? step('repair', text, kubectl(only.metadata.namespace, 'edit', labelOfObject(only)))
    : step('repair', `${text}.`);
}

export function explainDenial({ webhook, source, text, policy }: Denial, engine: Engine | undefined): Words {
  const which = policy ? `${engine?.name} policy ${policy}` : `the ${engine?.name} policy that denies the update`;
  const fix = `Make ${webhook.name} skip pods that are being deleted, with a match condition, or upgrade it`;
  return {
    evidence: [{ source, text: `${webhook.name} reports: ${truncate(text, 300)}` }],
    steps: [engine ? policyStep(engine, `Make ${which}`, policy ?? text) : step('repair', fix, editCommand(webhook))],
  };
}

export function explainMutating({ mutating = [], engine }: PodContext): Words {
  const words = explainMutations(mutating);
  if (!engine || mutating.length === 0) return words;
  const policy = policyStep(engine, `If a ${engine.name} policy changes pods on UPDATE, make that policy`);
  const [, ...others] = mutating;
  return { ...words, steps: [policy, ...explainMutations(others).steps] };
}

/** Nothing shows that they deny anything, so the step begins with the check. */
export function explainValidating(pod: Pod, { validating = [], mutating = [], engine }: PodContext): Words {
  const [first] = validating;
  if (!first) return { evidence: [], steps: [] };
  const names = namesOfWebhooks(validating);
  const what = engine && mutating.length === 0 ? `the ${engine.name} policy` : 'the webhook';
  const text =
    `Try an update of the pod as a dry run. If that is denied, make ${what} that the denial names ` +
    'skip pods that are being deleted';
  const update = ['annotate', 'pod', nameOf(pod), 'dry-run=1', '--overwrite', '--dry-run=server'];
  return {
    evidence: [evidenceAbout(first.configuration, `Webhook ${names} can deny updates of this pod.`)],
    steps: [step('inspect', text, kubectl(pod.metadata.namespace, ...update))],
  };
}

/** The kubelet deletes a pod only after it has written the pod's last status. */
export function withStatusWebhooks(given: CauseExplanation, webhooks: readonly RegisteredWebhook[]): CauseExplanation {
  const [first] = webhooks;
  if (!first) return given;
  const names = listNames([...new Set(webhooks.map(({ name = '' }) => name))]);
  const fix =
    `Look for a denial by ${names} in the kubelet's log. If there is one, upgrade that webhook, ` +
    'or make it skip pods/status and pods that are being deleted';
  return {
    ...given,
    summary:
      "The kubelet began to stop the pod, but the pod's status has not changed. " +
      `Webhook ${names} receives updates of that status, and may deny them.`,
    steps: [step('repair', fix, editCommand(first)), ...given.steps.slice(0, -1)],
  };
}

/** The kubelet's last step is a delete, and so is that of the pod garbage collector. Neither reports a denial. */
export function withDeleteWebhooks(
  given: CauseExplanation,
  { pod, claims, node }: Situation,
  { onDelete = [], denial }: PodContext,
): CauseExplanation {
  const [first] = onDelete;
  if (!first) return given;
  if (denial) {
    const summary = `Webhook ${denial.webhook.name} denies requests for the pod, and so probably its final delete.`;
    return { ...given, summary, ...explainDenial(denial, undefined) };
  }
  const text =
    'Try the delete as a dry run. If a webhook denies it, do what that asks, or make it skip pods that are being ' +
    'deleted. A force delete is denied too. If the dry run passes, go on';
  const check = step(
    'inspect',
    text,
    kubectl(pod.metadata.namespace, 'delete', 'pod', nameOf(pod), '--dry-run=server'),
  );
  const fact = `Webhook ${namesOfWebhooks(onDelete)} receives the final delete of the pod, and may deny it.`;
  // A volume or a machine is the likelier cause.
  const place = claims.length > 0 || !node?.health?.heartbeating ? 1 : 0;
  return {
    ...given,
    summary: `${given.summary} ${fact}`,
    steps: given.steps.filter(Boolean).toSpliced(place, 0, check),
  };
}
