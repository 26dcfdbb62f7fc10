// The cause, where nothing but its own finalizer blocks an object.
import type { FinalizerBlocker } from '../../diagnosis/finalizers/diagnose.ts';
import type { Removal } from '../../diagnosis/finalizers/removal.ts';
import { type Controller, foundNoController } from '../../evidence/controllers/controller.ts';
import type { Cleanup } from '../../evidence/finalizers/facts.ts';
import type { CustomObject } from '../../kube/kinds.ts';
import { listNames } from '../../util/text.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { errorCause } from '../errors.ts';
import { isUnconfirmed } from './checks.ts';
import { explainCleanupJob } from './jobs.ts';
import { describeLead } from './leads.ts';
import { describeProspect } from './work.ts';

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

function describeShownCause(blocker: FinalizerBlocker, cleanup: Cleanup): string {
  const { error, controllerRole, removal, vanished } = blocker;
  if (cleanup.controller.ranIn) return 'Its controller was deleted with the namespace.';
  if (controllerRole === 'down') return describeDownController(blocker, cleanup.controller);
  if (!error && isUninstalled(blocker, cleanup)) return UNINSTALLED;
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
