// Why an object's finalizers are still there.

import type { RefusedWrite } from '../../evidence/admission/refusals.ts';
import { type Controller, isDown } from '../../evidence/controllers/controller.ts';
import type { Cleanup, FinalizerFacts } from '../../evidence/finalizers/facts.ts';
import { isTerminating } from '../../kube/kinds.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { type Blocker, type Edge, edgesTo, isPending, type WaitGraph } from '../blocker.ts';
import { rootErrorOf } from '../errors.ts';
import { type CheckedProspect, checkedProspectOf, groundsOf } from './grounds.ts';
import type { Prospect } from './prospect.ts';
import { decideRemoval, type Removal } from './removal.ts';

/** `down`: nothing helps until the controller is started or fixed. `irrelevant`: it has no part in the wait. */
type Role = 'down' | 'relevant' | 'irrelevant';

export interface FinalizerBlocker extends Blocker, Partial<CheckedProspect> {
  readonly controllerRole?: Role;
  readonly deletionProtected?: boolean;
  /** The write that admission or a conversion webhook refuses. */
  readonly refused?: RefusedWrite;
  /** Set if the finalizer itself is the root cause. */
  readonly removal?: Removal;
}

export function edgesOfFinalizers({ object, protection, cleanup }: FinalizerFacts): Edge[] {
  if (protection) return edgesTo('finalizer', protection.waitsFor.filter(isTerminating));
  if (cleanup?.related.guessed.length) return edgesTo('name', cleanup.related.guessed);
  return (cleanup?.related.terminating ?? []).map((each) => ({
    kind: each.metadata.ownerReferences?.some(({ uid }) => uid === object.metadata.uid) ? 'owner' : 'reference',
    object: each,
  }));
}

function roleOf(controller: Controller, finalizer: string, waits: boolean): Role {
  const row = finalizerRowOf(finalizer);
  // The object that it waited for is gone, so the controller no longer looks at this one.
  if (row?.whileExists) return 'irrelevant';
  if (row?.runsAs === 'control-plane' && controller.state !== 'failing') return waits ? 'irrelevant' : 'relevant';
  return isDown(controller) ? 'down' : 'relevant';
}

/** An error of these classes is the controller's own trouble, whatever else it waits for. */
export function blocksAnyway({ error, mended }: Prospect): boolean {
  return (
    !mended &&
    error !== undefined &&
    !error.general &&
    /^(forbidden|denied|missing-dependency|unreachable|permanent)$/.test(error.class)
  );
}

function diagnoseCleanup(cleanup: Cleanup, heldBy: readonly WaitGraph[]): FinalizerBlocker {
  const { finalizer, controller, related, dryRun, refusedRemoval, refusedWrite, job } = cleanup;
  const prospect = checkedProspectOf(cleanup);
  const { error } = prospect;
  const needsAction = related.undeleted.length + related.recreated.length + related.uncollected.length > 0;
  const waits = needsAction || heldBy.length > 0;
  const deletionProtected = error?.sign === 'protected';
  const common = {
    ...prospect,
    controller,
    controllerRole: roleOf(controller, finalizer, waits),
    deletionProtected,
    heldBy,
  };
  const grounds = groundsOf(prospect, cleanup);
  // An older error may name a webhook that has been fixed since.
  const isCurrent = !error || error.sign === 'admission' || error.sign === 'conversion';
  const refused = refusedRemoval ?? (isCurrent && related.uncollected.length === 0 ? refusedWrite : undefined);
  if (refused) {
    const removal =
      !refusedRemoval && typeof grounds === 'object'
        ? decideRemoval(finalizer, controller, dryRun, grounds)
        : undefined;
    const tried = refused.message && rootErrorOf({ source: `Admission/${refused.name}`, message: refused.message });
    return { ...common, ...diagnoseAdmission(refused), error: tried || error, refused, removal };
  }
  const needed = prospect.needed.filter(({ reported, isSetting }) => reported || isSetting);
  if (waits)
    return { ...common, needed, cause: 'held-by-dependent', onlyWaits: !needsAction && !blocksAnyway(prospect) };
  // A Job that is still at work explains a silence.
  const isAtWork = job !== undefined && typeof grounds === 'object' && grounds.reason === 'silent';
  const removal = decideRemoval(finalizer, controller, dryRun, isAtWork ? { reason: 'keeps-failing' } : grounds);
  return { ...common, cause: 'content-finalizer', removal };
}

export function diagnoseFinalizers(facts: FinalizerFacts, holders: readonly WaitGraph[]): FinalizerBlocker {
  const { object, protection, cleanup } = facts;
  const heldBy = holders.filter(isPending);
  if (cleanup?.isStranded)
    return {
      cause: 'content-finalizer',
      controller: cleanup.controller,
      removal: { offered: false, reason: 'rejected' },
    };
  if (cleanup) return diagnoseCleanup(cleanup, heldBy);
  if (!protection) return { cause: isTerminating(object) ? 'within-grace' : 'not-terminating' };
  const { length } = protection.waitsFor;
  if (length === 0) return { cause: 'content-finalizer' };
  return { cause: 'held-by-dependent', heldBy, onlyWaits: heldBy.length === length };
}

export function diagnoseAdmission({ by }: RefusedWrite): Blocker {
  return { cause: by === 'conversion' ? 'api-unavailable' : 'admission-blocked' };
}
