// The answer for an object of any kind that may be blocked by its finalizers.
import type { FinalizerBlocker } from '../../diagnosis/finalizers/diagnose.ts';
import type { Controller } from '../../evidence/controllers/controller.ts';
import type { Cleanup, FinalizerFacts } from '../../evidence/finalizers/facts.ts';
import { failingConditions } from '../../evidence/objects/reported-errors.ts';
import { isKind, type KubeObject, labelOfObject } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { hasFailed } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { listNames } from '../../util/text.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { NOT_TERMINATING } from '../answer.ts';
import { type Evidence, type Explanation, type Step, step } from '../explanation.ts';
import { errorEvidence, evidenceAbout } from '../phrases.ts';
import { explainAdmission, FINALIZER_REMOVAL, namesOfWebhooks } from './admission.ts';
import { controllerEvidence, controllerSteps } from './controller.ts';
import { explainDependents, explainProtection, finalizersOf, labelsOf } from './dependents.ts';
import { removalStep } from './removal.ts';

const MAX_ERRORS = 5;

function errorsOf({ object, errors, owner }: FinalizerFacts): Evidence[] {
  const own = uniqueBy(errors, ({ heading, message }) => message || heading).slice(0, MAX_ERRORS);
  const inherited = (owner?.errors ?? [])
    .filter(({ message }) => !errors.some((each) => each.message === message))
    .slice(0, own.length > 0 ? 1 : 2);
  const itsOwner = `Its owner, ${owner?.reference.kind} ${owner?.reference.name},`;
  return [
    ...own.map((each) => errorEvidence(each)),
    ...inherited.map((each) => errorEvidence(each, `${itsOwner} has `)),
    ...(owner?.gone ? [evidenceAbout(object, `${itsOwner} no longer exists.`)] : []),
  ];
}

function cleanupEvidence(
  blocker: FinalizerBlocker,
  { object, finalizer }: FinalizerFacts,
  cleanup: Cleanup,
): Evidence[] {
  const { referents, related, unread, untried, controller } = cleanup;
  const evidence = [
    ...(object.holds?.length ? [`This object has ${listNames(object.holds)}.`] : []),
    ...referents.restored.map((label) => `The error says that ${label} is missing, but it exists now.`),
    ...referents.missing.map(
      ({ label, field = 'the error', proven }) =>
        `${label}, named in ${field}, ${proven ? 'does not exist' : 'was not seen'}.`,
    ),
  ].map((text) => evidenceAbout(object, text));
  if (unread.length > 0)
    evidence.push({
      source: 'lookup',
      text: `Could not list ${listNames(unread)}. One of them may block the deletion.`,
    });
  if (related.users.length > 0)
    evidence.push(evidenceAbout(object, `This object is still referenced by ${labelsOf(related.users)}.`));
  if (blocker.removal && untried[0]) {
    const text = `Updates pass through webhook ${namesOfWebhooks(untried)}. It may refuse ${FINALIZER_REMOVAL}.`;
    evidence.push(evidenceAbout(untried[0].configuration, text));
  }
  if (blocker.controllerRole !== 'irrelevant') evidence.push(controllerEvidence(finalizer, controller));
  return evidence;
}

function unprotectStep(object: KubeObject): Step {
  const [resource, place] =
    isKind(object, 'Service') || object.kind === 'Ingress'
      ? ['its load balancer', 'annotations']
      : ['the resource that it manages', 'spec or annotations'];
  const text =
    `This object has deletion protection. Only if you want to destroy ${resource}, turn the protection off. ` +
    `Look for the setting at your cloud provider, and in the object's ${place}`;
  return step('repair', text, kubectl(object.metadata.namespace, 'edit', labelOfObject(object)));
}

/** Changes to the object, or to the objects around it, that let the controller finish. */
function objectRepairs(blocker: FinalizerBlocker, facts: FinalizerFacts, { referents, related }: Cleanup): Step[] {
  const { holds = [], metadata } = facts.object;
  const { wayOut, clusterScopedWayOut } = finalizerRowOf(facts.finalizer) ?? {};
  const missing = referents.missing.filter((each) => !each.inTerminatingNamespace);
  const labels = listNames(missing.map(({ label }) => label));
  const restore = missing.every(({ proven, reported }) => proven || reported)
    ? `Restore ${labels} until the deletion is done. The controller may need it for the cleanup.`
    : `Check that ${labels} exists. If not, restore it until the deletion is done.`;
  const { users } = related;
  const repairs = [
    holds.length > 0 &&
      `The controller does not finish while ${listNames(holds)} is set. To delete the object, clear that.`,
    blocker.deletionProtected && unprotectStep(facts.object),
    missing.length > 0 && restore,
    users.length > 0 &&
      `If the controller waits for ${labelsOf(users)}, point ${users.length > 1 ? 'them' : 'it'} at something else.`,
    [wayOut, !metadata.namespace && clusterScopedWayOut].filter(Boolean).join(' '),
  ];
  return repairs.flatMap((each) => each || []).map((each) => (typeof each === 'string' ? step('repair', each) : each));
}

function describeDownController({ state, start }: Controller): string {
  if (state !== 'unknown') return `The controller is ${state}.`;
  return `The likely controller is ${start ? 'scaled to 0' : 'failing'}.`;
}

function explainRootCause(
  blocker: FinalizerBlocker,
  facts: FinalizerFacts,
  cleanup: Cleanup,
  removal: Step,
): Explanation {
  const { object, finalizer, errors } = facts;
  const { controller, dryRun } = cleanup;
  const alike = [object.metadata.namespace, object.metadata.finalizers];
  const blocked = `The deletion is blocked by ${finalizersOf(object)}.`;
  const { owner, whileExists } = finalizerRowOf(finalizer) ?? {};
  if (whileExists) {
    const summary = `${blocked} No ${whileExists.kind} is left, so ${owner} will not remove it.`;
    return { summary, steps: [removal], signature: JSON.stringify(alike) };
  }
  const repairs = objectRepairs(blocker, facts, cleanup);
  const revive = controllerSteps(finalizer, controller);
  const texts = repairs.map(({ text }) => text);
  const reasons = errors.map(({ reason }) => reason);
  const signature = JSON.stringify([...alike, controller.state, controller.name, texts, reasons, hasFailed(dryRun)]);
  return blocker.controllerRole === 'down'
    ? {
        summary: `${blocked} ${describeDownController(controller)}`,
        steps: [...revive, ...repairs, removal],
        signature,
      }
    : { summary: blocked, steps: [...repairs, ...revive, removal], signature };
}

function explainCleanup(blocker: FinalizerBlocker, facts: FinalizerFacts, cleanup: Cleanup): Explanation {
  const { object, finalizer } = facts;
  const { controller, referents, refusedRemoval, refusedWrite } = cleanup;
  if (blocker.removal)
    return explainRootCause(blocker, facts, cleanup, removalStep(object, finalizer, blocker.removal, controller));
  const isDown = blocker.controllerRole === 'down';
  const refused = refusedRemoval ?? refusedWrite;
  if (refused) {
    const explanation = explainAdmission(
      refused,
      refusedRemoval ? FINALIZER_REMOVAL : 'a write that the controller needs',
    );
    const again = isDown ? [step('inspect', 'Then check this object again, because its controller is down too.')] : [];
    return { ...explanation, steps: [...(explanation.steps ?? []), ...again] };
  }
  const explanation = explainDependents(blocker, object, cleanup);
  const repairs = object.holds?.length || referents.missing.length > 0 ? objectRepairs(blocker, facts, cleanup) : [];
  const revive = isDown && !blocker.onlyWaits ? controllerSteps(finalizer, controller) : [];
  return { ...explanation, steps: [...repairs, ...revive, ...(explanation.steps ?? [])] };
}

export function explainFinalizers(blocker: FinalizerBlocker, facts: FinalizerFacts): Explanation {
  const { object, protection, cleanup } = facts;
  if (cleanup) {
    const evidence = [...errorsOf(facts), ...cleanupEvidence(blocker, facts, cleanup)];
    return addEvidence(explainCleanup(blocker, facts, cleanup), evidence);
  }
  if (protection) return addEvidence(explainProtection(blocker, facts, protection), errorsOf(facts));
  if (blocker.cause === 'within-grace') return { summary: 'The object has no finalizers, so it will be gone soon.' };
  const [condition] = failingConditions(object);
  return addEvidence(NOT_TERMINATING, condition ? [errorEvidence(condition)] : []);
}

export function addEvidence(explanation: Explanation, more: readonly Evidence[]): Explanation {
  return { ...explanation, evidence: [...(explanation.evidence ?? []), ...more] };
}
