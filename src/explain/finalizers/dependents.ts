// Finalizers that wait for other objects.

import type { Blocker } from '../../diagnosis/blocker.ts';
import type { Protection } from '../../evidence/controllers/protection.ts';
import type { Cleanup, FinalizerFacts } from '../../evidence/finalizers/facts.ts';
import { fullName, isKind, type KubeObject, labelOfObject, nameOf, typeNameOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { listNames } from '../../util/text.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { deleteFewStep } from '../delete-steps.ts';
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

function explainCollector({ related: { uncollected }, collector }: Cleanup): Omit<Explanation, 'summary'> {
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
  const fix =
    stalls.length > 0
      ? step('repair', 'Start that conversion webhook again. The garbage collector then continues.')
      : step('inspect', "Look for the garbage collector's errors in kube-controller-manager's log.");
  const byHand = deleteFewStep(
    'Or delete the dependents yourself. If the API server refuses, it says why',
    uncollected,
  );
  return { evidence: [late, ...stalls], steps: [fix, byHand] };
}

export function explainDependents({ heldBy = [] }: Blocker, object: KubeObject, cleanup: Cleanup): Explanation {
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
  if (undeleted.length > 0) {
    const users = labelsOf(undeleted);
    const text =
      `If this deletion was a mistake, copy your data out of ${labelsOf([object])} first: a deletion cannot be ` +
      `cancelled. To let it finish, change ${users} to use something else. Or save what you need from there, and run`;
    steps.push(deleteFewStep(text, undeleted));
  }
  const collector = explainCollector(cleanup);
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
