// Finalizers that wait for other objects.

import type { Blocker } from '../../diagnosis/blocker.ts';
import type { Protection } from '../../evidence/controllers/protection.ts';
import type { Cleanup, FinalizerFacts } from '../../evidence/finalizers/facts.ts';
import { fullName, isKind, type KubeObject, kindOf, labelOfObject, nameOf, typeNameOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { listNames } from '../../util/text.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { deleteFewStep, deleteStep } from '../delete-steps.ts';
import { errorSteps } from '../errors.ts';
import { type Explanation, type Step, step } from '../explanation.ts';
import { errorEvidence, evidenceAbout } from '../phrases.ts';
import { describeBackend, explainAdmission } from './admission.ts';
import { removeFinalizer } from './patch.ts';
import { doNotRemoveStep } from './removal.ts';

const MAX_NAMED = 5;

export function labelsOf(objects: readonly KubeObject[]): string {
  return listNames(objects.map(labelOfObject));
}

/** Such as `finalizer a` or `finalizers a and b`. */
export function finalizersOf({ metadata: { finalizers = [] } }: KubeObject): string {
  return `finalizer${finalizers.length > 1 ? 's' : ''} ${listNames(finalizers)}`;
}

/** A delete is not an update, so it takes the finalizer off without passing through a webhook for updates. */
export function backgroundStep(lead: string, object: KubeObject): Step {
  const text = `${lead} Or delete ${labelOfObject(object)} again in the background, which needs no update. It then goes before its dependents`;
  return deleteStep(text, [object], '--cascade=background');
}

function explainCollector(
  { error }: Blocker,
  { related: { uncollected }, collector }: Cleanup,
): Omit<Explanation, 'summary'> {
  if (!uncollected[0]) return {};
  const late = evidenceAbout(uncollected[0], `The garbage collector has not deleted ${labelsOf(uncollected)} yet.`);
  if (collector.refused?.configuration) {
    const { summary, evidence = [], steps = [] } = explainAdmission(collector.refused, 'that deletion');
    return { evidence: [late, evidenceAbout(collector.refused.configuration, summary), ...evidence], steps };
  }
  const stalls = collector.unlistable.map(({ crd, backend, involved }) => {
    const effect = involved
      ? 'That can stall the garbage collector for this kind.'
      : 'Before Kubernetes 1.32, that can stall the garbage collector for every kind.';
    return evidenceAbout(
      crd,
      `The conversion webhook of ${nameOf(crd)} is down. ${effect} ${describeBackend(backend)}`,
    );
  });
  const [logged] = error?.source.startsWith('Log/') ? errorSteps(error, 'kube-controller-manager') : [];
  const fix =
    stalls.length > 0
      ? step('repair', 'Start that conversion webhook again. The garbage collector then continues.')
      : (logged ?? step('inspect', "Look for the garbage collector's errors in kube-controller-manager's log."));
  const byHand = deleteFewStep(
    'Or delete the dependents yourself. If the API server refuses, it says why',
    uncollected,
  );
  return { evidence: [late, ...stalls], steps: [fix, byHand] };
}

export function undoSteps(finalizer: string): Step[] {
  const { undo } = finalizerRowOf(finalizer) ?? {};
  return undo ? [step('repair', `If this deletion was a mistake, delete nothing more. ${undo}`)] : [];
}

function ifMistaken(object: KubeObject, { related, finalizer }: Cleanup): string {
  if (finalizerRowOf(finalizer)?.undo) return 'Only go on if you want to destroy this object and its data.';
  // A class holds nothing but settings.
  return object.kind?.endsWith('Class') && related.owned.length === 0
    ? 'If this deletion was a mistake, leave its users alone: save its manifest, take it out of the ownerReferences of any object, remove the finalizer, and create it again at once.'
    : `If this deletion was a mistake, copy your data out of ${labelOfObject(object)} first: a deletion cannot be cancelled.`;
}

/** A user is offered for deletion only if it serves nothing, or if the controller asks for that. */
function userSteps(object: KubeObject, cleanup: Cleanup): Step[] {
  const { related, leftOver, finalizer } = cleanup;
  const named = related.named.filter((each) => !leftOver.includes(each));
  const rest = related.undeleted.filter((each) => !leftOver.includes(each) && !named.includes(each));
  const own = rest.filter((each) => related.owned.includes(each) && !kindOf(each));
  const live = rest.filter((each) => !own.includes(each));
  const hint = finalizerRowOf(finalizer)?.hints?.['in-use'];
  const mistake = ifMistaken(object, cleanup);
  const steps: Step[] = [];
  if (leftOver.length > 0) {
    const why =
      leftOver[0]?.kind === 'VolumeSnapshot' ? 'has failed, and is not ready' : 'is for a pod that was not found';
    steps.push(deleteFewStep(`${mistake} ${labelsOf(leftOver)} ${why}. Check that, and then delete it`, leftOver));
  }
  if (named.length > 0) {
    const text = `To let it finish, change ${labelsOf(named)} to use something else. Or, once nothing needs it, run`;
    steps.push(deleteFewStep(`${mistake} ${text}`, named));
  }
  if (own.length > 0) {
    const text =
      `This object owns ${labelsOf(own)}, and Kubernetes deletes a dependent only after its owner, so each waits for the other. ` +
      'Upgrade the controller. Or, if you want that deleted too, run';
    steps.push(deleteFewStep(text, own));
  }
  if (live.length > 0) {
    const them = live.length > 1 ? 'them' : 'it';
    const release = live.every((each) => related.referring.includes(each))
      ? `Delete ${labelsOf(live)} once nothing needs ${them}, change ${them} to use something else, or let ${them} finish.`
      : `Let ${labelsOf(live)} finish, or change ${them} to use something else. If that never ends by itself, delete it once nothing needs it.`;
    const text = `${release} What an operator made for a feature stays until that feature is turned off, or the operator is upgraded.`;
    steps.push(step('repair', [text, hint, steps.length === 0 && mistake].filter(Boolean).join(' ')));
  }
  return steps;
}

export function explainDependents(blocker: Blocker, object: KubeObject, cleanup: Cleanup): Explanation {
  const { heldBy = [] } = blocker;
  const { undeleted, recreated, uncollected } = cleanup.related;
  const names = [
    ...heldBy.map(({ diagnosis }) => `${typeNameOf(diagnosis)}/${diagnosis.name}`),
    ...[...undeleted, ...recreated, ...uncollected].map(labelOfObject),
  ];
  const evidence = undeleted.flatMap((each, index) => {
    const error = cleanup.relatedErrors[index]?.[0];
    return error ? errorEvidence(error, `${labelOfObject(each)} has `) : [];
  });
  const steps: Step[] = [];
  if (recreated.length > 0) {
    evidence.unshift(evidenceAbout(object, `A controller created ${labelsOf(recreated)} after the deletion began.`));
    const background = 'Or switch to a background deletion. That ends the loop, and the dependents are still deleted';
    steps.push(
      step('repair', 'Stop the controller that recreates the dependents, or upgrade it to a version that does not.'),
      removeFinalizer(object, 'foregroundDeletion', background),
    );
  }
  if (undeleted.length > 0) steps.push(...undoSteps(cleanup.finalizer), ...userSteps(object, cleanup));
  const collector = explainCollector(blocker, cleanup);
  return {
    summary: `The deletion waits for ${listNames(names, MAX_NAMED)}, because of ${finalizersOf(object)}.`,
    evidence: [...evidence, ...(collector.evidence ?? [])],
    steps: [...steps, ...(collector.steps ?? [])],
  };
}

function describeUser(user: KubeObject): string {
  if (isKind(user, 'PersistentVolumeClaim')) return `PVC ${fullName(user)}`;
  if (!isKind(user, 'IPAddress')) return labelOfObject(user);
  const { namespace, name } = user.spec?.parentRef ?? {};
  return `IPAddress ${nameOf(user)}${name ? ` (Service ${namespace}/${name})` : ''}`;
}

function releaseStep({ object, finalizer }: FinalizerFacts): Step {
  const kind = finalizerRowOf(finalizer)?.whileExists?.kind;
  if (kind) {
    const text = `Leave this object as it is. It stays usable until the ${kind} is deleted. To see the ${kind}`;
    return step('wait', text, kubectl(object.metadata.namespace, 'get', kind.toLowerCase()));
  }
  if (!isKind(object, 'ServiceCIDR'))
    return step('repair', 'Set spec.volumeAttributesClassName of those PVCs and PVs to another class.');
  const text = 'Create another ServiceCIDR that covers those addresses, or create the Services again. To list them';
  return step('repair', text, kubectl(undefined, 'get', 'ipaddresses'));
}

/** The controller is not the problem, so it is not mentioned. */
export function explainProtection(
  { onlyWaits }: Blocker,
  facts: FinalizerFacts,
  { waitsFor, unread }: Protection,
): Explanation {
  const names = listNames(waitsFor.map(describeUser), MAX_NAMED);
  return {
    summary: `Finalizer ${facts.finalizer} ${names ? `waits for ${names}` : 'stays while the object is in use'}.`,
    evidence: unread ? [{ source: 'lookup', text: `Could not list ${unread}. The finalizer may wait for them.` }] : [],
    steps: onlyWaits ? [] : [releaseStep(facts), doNotRemoveStep(facts.finalizer)],
  };
}
