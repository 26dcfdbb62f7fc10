// The cause, where nothing but its own finalizer blocks an object.
import type { FinalizerBlocker } from '../../diagnosis/finalizers/diagnose.ts';
import { isHint } from '../../diagnosis/finalizers/leads.ts';
import type { Removal } from '../../diagnosis/finalizers/removal.ts';
import { type Controller, foundNoController, hasNoAccess } from '../../evidence/controllers/controller.ts';
import type { Cleanup } from '../../evidence/finalizers/facts.ts';
import type { Work } from '../../evidence/finalizers/work.ts';
import type { CustomObject } from '../../kube/kinds.ts';
import { listNames } from '../../util/text.ts';
import { formatDuration, MINUTE, parseTime } from '../../util/time.ts';
import { finalizerRowOf, runsInControllerManager } from '../../vendors/finalizers.ts';
import { errorCause } from '../errors.ts';
import { isBusy, isUnconfirmed, type Outlook } from './checks.ts';
import { explainCleanupJob } from './jobs.ts';
import { describeLead } from './leads.ts';

/** The finalizer itself is at fault, and its controller has nothing to repair. */
const LEFT_OVER: Partial<Record<Removal['reason'], string>> = {
  marker: 'It waits for an object that was not found.',
  collected: 'No dependent was found, so the garbage collector should have removed it.',
  duplicate: 'It is listed twice, and a controller may wait until only one copy is left.',
  unused:
    'The finalizer protects this object while other objects use it. None was found, ' +
    'so its controller may not have noticed that the last one finished.',
};

const NOT_FOUND =
  'No controller was found for it. The controller may have been uninstalled, or an upgrade may have dropped the finalizer.';

const UNINSTALLED =
  'Its CRD is Terminating too, and nothing works on this object, so its controller was probably uninstalled.';

/** A controller that logs its work on an object logs its deletion too, and at once. */
function hasMissedDeletion({ object, log, now }: Work): boolean {
  const deletedAt = parseTime(object.metadata.deletionTimestamp) ?? now;
  return (log?.lastMentionAt ?? now) < deletedAt && now - deletedAt > 2 * MINUTE;
}

function guessInSilence(work: Work): string {
  if (isUnconfirmed(work)) {
    const went = work.closedNamespace
      ? ' It may also have lost its pod, RBAC or watch when the namespace was deleted.'
      : '';
    return `It may no longer handle this finalizer. Or the finalizer may belong to a component that was uninstalled.${went}`;
  }
  if (hasMissedDeletion(work)) return 'It has not logged the deletion, so it has missed it, or ignores it.';
  return 'It probably ended its work without removing the finalizer, or no longer handles that one.';
}

function describeEarlyWait(work: Work): string {
  if (isBusy(work)) return 'Its controller may still be in a run that began before the deletion.';
  return hasMissedDeletion(work) ? 'Its controller has not logged this deletion, so it may have missed it.' : '';
}

function describeSilence(silentFor: number, lead: Outlook['lead'], work: Work): string {
  const where = work.log?.read.length ? 'has said nothing' : 'has written no Event';
  const silence = `is running, but ${where} about this object for ${formatDuration(silentFor)}, so it may never finish.`;
  const isExplained =
    (lead && !isHint(lead)) || runsInControllerManager(work.finalizer) || finalizerRowOf(work.finalizer)?.byDesign;
  if (isExplained) return `Its controller ${silence}`;
  return `${isUnconfirmed(work) ? 'The likeliest' : 'Its'} controller ${silence} ${guessInSilence(work)}`;
}

/** One sentence, or nothing if the controller has shown neither an error nor a long silence. */
export function describeProspect({ error, mended, silentFor, lostNode, hopeless, lead }: Outlook, work: Work): string {
  if (lostNode) return `Its controller runs on each node, and node ${lostNode} no longer exists.`;
  if (mended) return 'The cause of its last error has been fixed.';
  if (error) return errorCause(error, 'its controller');
  if (work.watchesOnly) return `Its controller watches only ${listNames(work.watchesOnly)}, and not this namespace.`;
  if (hopeless === 'gave-up')
    return 'Its controller lost an update conflict, and did not try again. It may have finished all but its last write.';
  if (hopeless === 'looping')
    return 'Its controller keeps working on this object, but reports no error and does not finish. It may be in a loop.';
  return silentFor === undefined ? describeEarlyWait(work) : describeSilence(silentFor, lead, work);
}

function describeDownController({ error }: FinalizerBlocker, { state, start, missingRule }: Controller): string {
  if (state === 'failing' && error && !missingRule)
    return `The controller is failing${error.sign === 'unknown' ? ' with an error.' : `. ${errorCause(error, 'It')}`}`;
  if (state !== 'unknown') return `The controller is ${state}.`;
  return `The likely controller is ${start ? 'scaled to 0' : 'failing'}.`;
}

/** What the objects show, where the controller says nothing more exact. */
function causeInObjects({ needed = [], removal }: FinalizerBlocker, cleanup: Cleanup): string | undefined {
  const { object, job, unapproved, pausedBy } = cleanup;
  if ((object as CustomObject).holds?.length || pausedBy) return 'A setting holds its controller back.';
  if (job) return explainCleanupJob(job).summary;
  if (unapproved.length > 0) return 'Its controller waits for a person to approve the deletion.';
  if (needed.length > 0)
    return `Its controller may need ${listNames(needed.map(({ label }) => label))}, which was not found.`;
  return removal?.reason === 'deselected' ? 'Its controller no longer looks at this object.' : undefined;
}

function wasSearchedFor({ finalizer, controller }: Cleanup): boolean {
  return !controller.hosted && !controller.candidates && finalizerRowOf(finalizer)?.runsAs !== 'control-plane';
}

/** An uninstall deletes the CRD with the controller, and may leave a sibling running that only looks like it. */
export function isUninstalled({ hopeless }: FinalizerBlocker, cleanup: Cleanup): boolean {
  const isAbsent = foundNoController(cleanup.controller) || (hopeless === 'silent' && isUnconfirmed(cleanup));
  return Boolean(cleanup.crdIsGoing) && isAbsent;
}

/** Undefined if the controller runs, or may run. */
function describeAbsence(blocker: FinalizerBlocker, cleanup: Cleanup): string | undefined {
  const { error, controllerRole } = blocker;
  const { controller } = cleanup;
  if (controller.ranIn) return 'Its controller was deleted with the namespace.';
  if (controller.moved)
    return 'Its project has moved this kind to another API group, and no longer handles this object.';
  if (!error && hasNoAccess(controller))
    return 'No workload that fits has RBAC for this object. Its controller has been removed, or has lost its role.';
  if (controllerRole === 'down') return describeDownController(blocker, controller);
  return !error && isUninstalled(blocker, cleanup) ? UNINSTALLED : undefined;
}

function describeShownCause(blocker: FinalizerBlocker, cleanup: Cleanup): string {
  const { error, removal, vanished } = blocker;
  const absence = describeAbsence(blocker, cleanup);
  if (absence) return absence;
  const leftOver = removal && LEFT_OVER[removal.reason];
  if (leftOver && !blocker.lead) return leftOver;
  if (vanished) return `Its controller may never finish, because ${vanished} was not found.`;
  if (blocker.unprovisioned)
    return 'The provisioner fails to delete the disk. It did not create this PV, so it may never be able to.';
  if (blocker.wasLongMissing)
    return `${describeProspect(blocker, cleanup)} That has been so since before the deletion, so it may never have existed.`;
  const isVague = !error || ['hook', 'waiting', 'ignored', 'unknown'].includes(error.sign);
  if (isVague && removal?.reason === 'no-controller' && wasSearchedFor(cleanup)) return NOT_FOUND;
  return (isVague ? causeInObjects(blocker, cleanup) : undefined) ?? describeProspect(blocker, cleanup);
}

/** A few sentences, or nothing if no cause shows. */
export function describeCause(blocker: FinalizerBlocker, cleanup: Cleanup): string {
  const lead = blocker.lead && !isUninstalled(blocker, cleanup) ? describeLead(blocker.lead, cleanup.object) : '';
  return `${describeShownCause(blocker, cleanup)} ${lead}`.trim();
}
