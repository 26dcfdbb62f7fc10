// A namespace, which goes after its content.

import type { NamespaceBlocker, NamespacePart } from '../../diagnosis/finalizers/containers.ts';
import type { NamespaceFacts } from '../../evidence/finalizers/containers.ts';
import { qualifiedResource } from '../../kube/discovery.ts';
import { type KubeObject, labelOfObject, type Namespace, nameOf, typeNameOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { namespaceConditionMessage, remainingResources } from '../../kube/namespace.ts';
import { groupBy } from '../../util/collections.ts';
import { listNames, plural, truncate } from '../../util/text.ts';
import { ownerOfFinalizer } from '../../vendors/finalizers.ts';
import { NOT_TERMINATING } from '../answer.ts';
import { errorSteps } from '../errors.ts';
import { type Evidence, type Explanation, type Step, step } from '../explanation.ts';
import { explainAdmission, namesOfWebhooks } from '../finalizers/admission.ts';
import { addEvidence, explainFinalizers } from '../finalizers/finalizers.ts';
import { errorEvidence, evidenceAbout, gapEvidence } from '../phrases.ts';
import { apiEvidence, apiSteps } from './unavailable-api.ts';

function quote(namespace: Namespace, message: string | undefined): Evidence[] {
  return message ? [evidenceAbout(namespace, truncate(message, 500))] : [];
}

function quoteConditions(namespace: Namespace, ...types: readonly string[]): Evidence[] {
  return types.flatMap((type) => quote(namespace, namespaceConditionMessage(namespace, type)));
}

function explainPods({ namespace, pods, pvcs }: NamespaceFacts, objects: readonly KubeObject[]): Explanation {
  if (objects.length > 0) {
    const summary = `The namespace waits for ${plural(objects.length, 'pod')}: ${listNames(objects.map(nameOf))}.`;
    return { summary, evidence: gapEvidence('its PVCs', pvcs) };
  }
  const steps = [step('inspect', 'Check those pods', kubectl(undefined, 'graceguard', 'why', '-n', nameOf(namespace)))];
  return { summary: 'The namespace still has pods.', evidence: gapEvidence('its pods', pods), steps };
}

function explainContent({ namespace, unread = [] }: NamespaceFacts, objects: readonly KubeObject[]): Explanation {
  const resources = remainingResources(namespace).filter((resource) => resource !== 'pods');
  const gaps = unread
    .filter(({ type }) => resources.length === 0 || resources.includes(qualifiedResource(type)))
    .slice(0, 2)
    .flatMap(({ type, failure }) => gapEvidence(qualifiedResource(type), failure));
  if (objects.length === 0) {
    const columns = 'custom-columns=KIND:.kind,NAME:.metadata.name,FINALIZERS:.metadata.finalizers';
    const list = kubectl(nameOf(namespace), 'get', resources.join(',') || 'all', '-o', columns);
    return {
      summary: 'Objects in the namespace still have finalizers.',
      evidence: [...quoteConditions(namespace, 'NamespaceFinalizersRemaining', 'NamespaceContentRemaining'), ...gaps],
      steps: [step('inspect', 'Find those objects', list)],
    };
  }
  const describe = (each: KubeObject): string =>
    `${labelOfObject(each)} (${listNames(each.metadata.finalizers ?? [])})`;
  const amounts = [...groupBy(objects, typeNameOf)].map(([type, alike]) => plural(alike.length, `${type} object`));
  const what = objects.length <= 2 ? listNames(objects.map(describe)) : listNames(amounts, 12);
  return { summary: `Finalizers block the deletion of ${what}.`, evidence: gaps };
}

function explainDiscovery({ namespace, discoveryError, apiNames = [], apis = [] }: NamespaceFacts): Explanation {
  const who = apis.length > 0 ? `APIService ${listNames(apiNames)}` : 'An API';
  const find = step('inspect', 'Find the APIService that is not available', kubectl(undefined, 'get', 'apiservices'));
  return {
    summary: `${who} does not answer, so Kubernetes cannot check that the namespace is empty.`,
    evidence: [...quote(namespace, discoveryError), ...apis.flatMap(apiEvidence)],
    steps: apis.length > 0 ? apis.flatMap(apiSteps) : [find],
  };
}

function contentErrorStep(error = ''): Step {
  if (!error.includes('error resolving resource'))
    return step('repair', 'Fix the error above. The controller tries again by itself.');
  const text =
    'The API server cannot serve one of the CRDs, usually because the caBundle of its conversion webhook is not a ' +
    'certificate. Correct or remove that caBundle. To list the CRDs that have one';
  const names = '{range .items[?(@.spec.conversion.webhook.clientConfig.caBundle)]}{.metadata.name} {end}';
  return step('repair', text, kubectl(undefined, 'get', 'crds', '-o', `jsonpath=${names}`));
}

function explainDelete(
  { error }: NamespacePart,
  { namespace, deleteError, refusedDelete }: NamespaceFacts,
): Explanation {
  const repairs =
    error?.class === 'forbidden' || error?.class === 'unreachable'
      ? errorSteps(error, 'the API server or kube-controller-manager')
      : [];
  const explanation: Explanation = refusedDelete
    ? explainAdmission(refusedDelete, 'the deletion of objects in the namespace', nameOf(namespace))
    : {
        summary: 'The namespace controller cannot delete some objects in the namespace.',
        steps: repairs.length > 0 ? repairs : [contentErrorStep(deleteError)],
      };
  return { ...explanation, evidence: [...quote(namespace, deleteError), ...(explanation.evidence ?? [])] };
}

function specFinalizerSteps({ namespace, logged, suspects = [] }: NamespaceFacts, foreign: string | undefined): Step[] {
  if (foreign) {
    const text =
      `Only ${ownerOfFinalizer(foreign)} removes ${foreign}, so check that it runs, and read its log. If it was uninstalled, ` +
      "take only that entry out of spec.finalizers, through the namespace's finalize subresource.";
    return [step('inspect', text)];
  }
  if (logged) return [step('repair', 'Fix the error above.')];
  const log = `Check that kube-controller-manager is running, and search its log for ${nameOf(namespace)}. If it logs nothing, restart it.`;
  const webhook =
    `Webhook ${namesOfWebhooks(suspects)} may deny the namespace controller's updates or deletes, even if the namespace is empty. ` +
    "If its log or kube-controller-manager's shows that, leave this namespace out of its selector, or upgrade it.";
  return [...(suspects.length > 0 ? [step('inspect', webhook)] : []), step('inspect', log)];
}

function explainSpecFinalizers(facts: NamespaceFacts): Explanation {
  const { namespace, logged, refusedFinalize } = facts;
  const quoted = logged ? [errorEvidence(logged)] : [];
  if (refusedFinalize)
    return addEvidence(explainAdmission(refusedFinalize, "the removal of the namespace's own finalizer"), quoted);
  const finalizers = namespace.spec?.finalizers ?? ['kubernetes'];
  const foreign = finalizers.find((name) => name !== 'kubernetes');
  return {
    summary: `The namespace waits for its own finalizer: ${listNames(finalizers)}.`,
    evidence: [...quoted, ...quoteConditions(namespace, 'NamespaceContentRemaining')],
    steps: specFinalizerSteps(facts, foreign),
  };
}

function explainPart(part: NamespacePart, facts: NamespaceFacts): Explanation {
  const { reason, objects = [] } = part;
  if (reason === 'pods') return explainPods(facts, objects);
  if (reason === 'content') return explainContent(facts, objects);
  if (reason === 'discovery') return explainDiscovery(facts);
  if (reason === 'delete') return explainDelete(part, facts);
  return facts.own ? explainFinalizers(part, facts.own) : explainSpecFinalizers(facts);
}

export function explainNamespace({ parts }: NamespaceBlocker, facts: NamespaceFacts): Explanation {
  const all = parts.map((part) => explainPart(part, facts));
  if (!all[0]) return NOT_TERMINATING;
  return {
    ...all[0],
    summary: all.map(({ summary }) => summary).join(' '),
    evidence: all.flatMap(({ evidence = [] }) => evidence),
    steps: all.flatMap(({ steps = [] }) => steps),
  };
}
