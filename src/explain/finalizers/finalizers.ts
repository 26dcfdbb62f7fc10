// The answer for an object of any kind that may be blocked by its finalizers.

import { leadingError } from '../../diagnosis/errors.ts';
import { blocksAnyway, type FinalizerBlocker } from '../../diagnosis/finalizers/diagnose.ts';
import { refusesCreation } from '../../diagnosis/finalizers/prospect.ts';
import type { RefusedWrite } from '../../evidence/admission/refusals.ts';
import { foundNoController } from '../../evidence/controllers/controller.ts';
import type { Cleanup, FinalizerFacts } from '../../evidence/finalizers/facts.ts';
import type { Namesake } from '../../evidence/finalizers/namesake.ts';
import { failingConditions } from '../../evidence/objects/reported-errors.ts';
import { kindOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { hasFailed } from '../../kube/view.ts';
import { listNames } from '../../util/text.ts';
import { finalizerRowOf, runsInControllerManager } from '../../vendors/finalizers.ts';
import { NOT_TERMINATING } from '../answer.ts';
import { type Evidence, type Explanation, step } from '../explanation.ts';
import { errorEvidence, evidenceAbout, quoteErrors } from '../phrases.ts';
import { explainAdmission, FINALIZER_REMOVAL, namesOfWebhooks } from './admission.ts';
import { describeCause } from './cause.ts';
import { controllerEvidence, nameOfController } from './controller.ts';
import { backgroundStep, explainDependents, explainProtection, finalizersOf, labelsOf } from './dependents.ts';
import { explainCleanupJob } from './jobs.ts';
import { keepSteps } from './keep.ts';
import { removalStep } from './removal.ts';
import { objectRepairs } from './repairs.ts';
import { repairSteps } from './root-cause.ts';
import { upstreamEvidence } from './upstream.ts';
import { workEvidence, workSteps } from './work.ts';

const ORPHANED =
  'Check whether its controller was uninstalled. If so, the finalizer stays even once nothing uses this object. ' +
  'Install the controller again. Or, if you are uninstalling all of it, remove the finalizer by hand, ' +
  'which deletes this object while it is still in use.';

function ownerEvidence({ object, errors, owner }: FinalizerFacts): Evidence[] {
  const inherited = (owner?.errors ?? []).filter(({ message }) => !errors.some((each) => each.message === message));
  const itsOwner = `Its owner, ${owner?.reference.kind} ${owner?.reference.name},`;
  return [
    ...quoteErrors(inherited, errors.length > 0 ? 1 : 2, `${itsOwner} has `),
    ...(owner?.absent?.proven ? [evidenceAbout(object, `${itsOwner} no longer exists.`)] : []),
  ];
}

function describeNamesake({ finalizer, name, object, deselectedBy }: Namesake): string {
  if (!object) return `Finalizer ${finalizer} is for ${name}, which was not found.`;
  const selector = deselectedBy
    ? ` Its ${deselectedBy} no longer selects this object, so its controller ignores this object.`
    : '';
  return `Finalizer ${finalizer} is named after ${object.kind} ${name}.${selector}`;
}

function cleanupEvidence(
  blocker: FinalizerBlocker,
  { object, finalizer }: FinalizerFacts,
  cleanup: Cleanup,
): Evidence[] {
  const { referents, related, unread, untried, controller, namesake } = cleanup;
  const evidence = [
    ...(object.holds?.length ? [`This object has ${listNames(object.holds)}.`] : []),
    ...referents.restored.map(({ label }) => `The error says that ${label} is missing, but it exists now.`),
    ...(namesake ? [describeNamesake(namesake)] : []),
    ...(blocker.needed ?? []).map(
      ({ label, field = 'the error', proven }) =>
        `${label}, named in ${field}, ${proven ? 'does not exist' : 'was not seen'}.`,
    ),
  ].map((text) => evidenceAbout(object, text));
  if (unread.length > 0)
    evidence.push({
      source: 'lookup',
      text: `Could not list ${listNames(unread)}. One of them may block the deletion.`,
    });
  const { users } = related;
  if (users.length > 0) evidence.push(evidenceAbout(object, `This object is still referenced by ${labelsOf(users)}.`));
  if (related.suspects.length > 0 && !namesake)
    evidence.push(
      evidenceAbout(object, `The error does not name what uses this object. It may be ${labelsOf(related.suspects)}.`),
    );
  if (blocker.removal && untried[0]) {
    const text = `Updates pass through webhook ${namesOfWebhooks(untried)}. It may refuse ${FINALIZER_REMOVAL}.`;
    evidence.push(evidenceAbout(untried[0].configuration, text));
  }
  if (blocker.controllerRole !== 'irrelevant') evidence.push(controllerEvidence(finalizer, controller));
  return evidence;
}

function explainRootCause(blocker: FinalizerBlocker, facts: FinalizerFacts, cleanup: Cleanup): Explanation {
  const { object, finalizer, errors } = facts;
  const { controller, dryRun, job } = cleanup;
  const alike = [object.metadata.namespace, object.metadata.finalizers];
  const blocked = `The deletion is blocked by ${finalizersOf(object)}.`;
  const { owner, whileExists } = finalizerRowOf(finalizer) ?? {};
  if (whileExists) {
    const summary = `${blocked} No ${whileExists.kind} is left, so ${owner} will not remove it.`;
    return { summary, signature: JSON.stringify(alike) };
  }
  const repairs = repairSteps(blocker, facts, cleanup);
  // A command that names this object is no use for the others, so it keeps the object apart.
  const advice = repairs.map(({ text, command }) => [text.replace(/ for \d\w+\./, ''), command]);
  const reasons = [blocker.error?.sign, blocker.removal?.reason, ...errors.map(({ reason }) => reason)];
  return {
    summary: `${blocked} ${describeCause(blocker, cleanup)}`.trim(),
    evidence: job && explainCleanupJob(job).evidence,
    steps: repairs,
    signature: JSON.stringify([...alike, controller.state, controller.name, advice, reasons, hasFailed(dryRun)]),
  };
}

function explainRefused(blocker: FinalizerBlocker, cleanup: Cleanup, refused: RefusedWrite): Explanation {
  const isRemoval =
    cleanup.refusedRemoval ||
    runsInControllerManager(cleanup.finalizer) ||
    /\bfinalizers?\b/i.test(blocker.error?.text ?? '');
  const closed = cleanup.object.kind === 'Namespace' ? cleanup.object.metadata.name : cleanup.closedNamespace;
  const write = isRemoval ? FINALIZER_REMOVAL : 'a write that the controller needs';
  const explanation = explainAdmission(refused, write, closed);
  const { controller } = cleanup;
  // An operator usually serves its own webhook, so one fault stops both.
  if (
    controller.state === 'failing' &&
    refused.backend?.state === 'down' &&
    refused.backend.service?.namespace === controller.namespace
  )
    return {
      ...explanation,
      summary: `${explanation.summary} It runs with the finalizer's controller. ${describeCause(blocker, cleanup)}`,
      steps: workSteps({ ...blocker, removal: undefined, error: leadingError(cleanup.errors) }, cleanup),
    };
  const isMissing = blocker.controllerRole === 'down' || foundNoController(cleanup.controller);
  const again = isMissing
    ? [step('inspect', 'Then check this object again, because its controller may be down or missing too.')]
    : [];
  // The webhook works, and objects to what the controller asks for.
  const objects =
    refusesCreation(cleanup) && !cleanup.refusedRemoval && /denied the request/.test(blocker.error?.text ?? '');
  const who = nameOfController(cleanup.finalizer, cleanup.controller);
  const comply = step(
    'repair',
    `Configure or upgrade ${who} so that it creates what ${refused.name} accepts, or exempt that object.`,
  );
  return { ...explanation, steps: [...(objects ? [comply] : (explanation.steps ?? [])), ...again] };
}

function explainStranded({ object }: Cleanup): Explanation {
  const { namespace = '' } = object.metadata;
  const create =
    'Create the namespace again, and then check this object again. Everything else that was left in it comes back too';
  return {
    summary: `The deletion is blocked by ${finalizersOf(object)}. Namespace ${namespace} was not found, so the API server refuses every update of this object, even the removal of a finalizer.`,
    steps: [step('repair', create, kubectl(undefined, 'create', 'namespace', namespace))],
    signature: namespace,
  };
}

/** What it waits for has its own steps. These are for what else stops its controller. */
function explainWait(blocker: FinalizerBlocker, facts: FinalizerFacts, cleanup: Cleanup): Explanation {
  const { onlyWaits, controllerRole, needed = [] } = blocker;
  const explanation = explainDependents(blocker, facts.object, cleanup);
  const repairs = objectRepairs(blocker, facts, cleanup);
  const isRepairable = repairs.length === 0 && !needed.some(({ inTerminatingNamespace }) => inTerminatingNamespace);
  const isTroubled = controllerRole === 'down' || (blocksAnyway(blocker) && isRepairable);
  const revive = isTroubled && !onlyWaits ? workSteps(blocksAnyway(blocker) ? blocker : {}, cleanup) : [];
  const isOrphaned = !onlyWaits && !kindOf(facts.object) && foundNoController(cleanup.controller);
  const orphaned = isOrphaned ? [step('inspect', ORPHANED)] : [];
  return { ...explanation, steps: [...repairs, ...revive, ...orphaned, ...(explanation.steps ?? [])] };
}

function explainCleanup(blocker: FinalizerBlocker, facts: FinalizerFacts, cleanup: Cleanup): Explanation {
  const { object, finalizer } = facts;
  const { refused, removal } = blocker;
  if (cleanup.isStranded) return explainStranded(cleanup);
  if (!refused && !removal) return explainWait(blocker, facts, cleanup);
  const explanation = refused ? explainRefused(blocker, cleanup, refused) : explainRootCause(blocker, facts, cleanup);
  const isCollector = cleanup.refusedRemoval && finalizer === 'foregroundDeletion';
  const steps = [
    ...keepSteps(blocker, cleanup),
    ...(explanation.steps ?? []),
    ...(isCollector ? [backgroundStep('The garbage collector goes on once the update is allowed.', object)] : []),
    ...(removal ? [removalStep(object, finalizer, removal, cleanup.controller)] : []),
  ];
  return { ...explanation, steps };
}

export function explainFinalizers(blocker: FinalizerBlocker, facts: FinalizerFacts): Explanation {
  const { object, protection, cleanup } = facts;
  if (cleanup) {
    const evidence = [
      ...workEvidence(blocker, cleanup),
      ...upstreamEvidence(blocker, cleanup),
      ...ownerEvidence(facts),
      ...cleanupEvidence(blocker, facts, cleanup),
    ];
    return addEvidence(explainCleanup(blocker, facts, cleanup), evidence);
  }
  if (protection)
    return addEvidence(explainProtection(blocker, facts, protection), [
      ...quoteErrors(facts.errors, 3),
      ...ownerEvidence(facts),
    ]);
  if (blocker.cause === 'within-grace') return { summary: 'The object has no finalizers, so it will be gone soon.' };
  const [condition] = failingConditions(object);
  return addEvidence(NOT_TERMINATING, condition ? [errorEvidence(condition)] : []);
}

export function addEvidence(explanation: Explanation, more: readonly Evidence[]): Explanation {
  return { ...explanation, evidence: [...(explanation.evidence ?? []), ...more] };
}
