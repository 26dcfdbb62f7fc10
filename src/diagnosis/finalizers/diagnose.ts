// Why an object's finalizers are still there.
import type { RefusedWrite } from '../../evidence/admission/refusals.ts';
import type { Controller } from '../../evidence/controllers/controller.ts';
import type { Cleanup, FinalizerFacts } from '../../evidence/finalizers/facts.ts';
import { isTerminating } from '../../kube/kinds.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { type Blocker, type Edge, edgesTo, isPending, type WaitGraph } from '../blocker.ts';
import { decideRemoval, type Removal } from './removal.ts';

/** `down`: nothing helps until the controller is started or fixed. `irrelevant`: it has no part in the wait. */
type Role = 'down' | 'relevant' | 'irrelevant';

export interface FinalizerBlocker extends Blocker {
  readonly controllerRole?: Role;
  readonly deletionProtected?: boolean;
  /** Set if the finalizer itself is the root cause. */
  readonly removal?: Removal;
}

const DELETION_PROTECTION = /(delet|terminat)\w*[ _-]?protect/i;

export function edgesOfFinalizers({ object, protection, cleanup }: FinalizerFacts): Edge[] {
  if (protection) return edgesTo('finalizer', protection.waitsFor.filter(isTerminating));
  return (cleanup?.related.terminating ?? []).map((each) => ({
    kind: each.metadata.ownerReferences?.some(({ uid }) => uid === object.metadata.uid) ? 'owner' : 'reference',
    object: each,
  }));
}

function roleOf({ state, likely, start }: Controller, finalizer: string, waits: boolean): Role {
  const row = finalizerRowOf(finalizer);
  // The object that it waited for is gone, so the controller no longer looks at this one.
  if (row?.whileExists) return 'irrelevant';
  if (row?.runsAs === 'control-plane' && state !== 'failing') return waits ? 'irrelevant' : 'relevant';
  return state === 'gone' || (likely ?? state) === 'failing' || start !== undefined ? 'down' : 'relevant';
}

function diagnoseCleanup(
  { finalizer, errors }: FinalizerFacts,
  cleanup: Cleanup,
  heldBy: readonly WaitGraph[],
): FinalizerBlocker {
  const { controller, related, referents, dryRun } = cleanup;
  const needsAction = related.undeleted.length + related.recreated.length + related.uncollected.length > 0;
  const waits = needsAction || heldBy.length > 0;
  const deletionProtected = errors.some(({ message }) => DELETION_PROTECTION.test(message));
  const common = { controller, controllerRole: roleOf(controller, finalizer, waits), deletionProtected, heldBy };
  const refused = cleanup.refusedRemoval ?? cleanup.refusedWrite;
  if (refused) return { ...common, ...diagnoseAdmission(refused) };
  if (waits) return { ...common, cause: 'held-by-dependent', onlyWaits: !needsAction };

  const lost = referents.missing.filter((each) => each.inTerminatingNamespace).map(({ label }) => label);
  return { ...common, cause: 'content-finalizer', removal: decideRemoval(finalizer, controller, dryRun, lost) };
}

export function diagnoseFinalizers(facts: FinalizerFacts, holders: readonly WaitGraph[]): FinalizerBlocker {
  const { object, protection, cleanup } = facts;
  const heldBy = holders.filter(isPending);
  if (cleanup) return diagnoseCleanup(facts, cleanup, heldBy);
  if (!protection) return { cause: isTerminating(object) ? 'within-grace' : 'not-terminating' };
  const { length } = protection.waitsFor;
  if (length === 0) return { cause: 'content-finalizer' };
  return { cause: 'held-by-dependent', heldBy, onlyWaits: heldBy.length === length };
}

export function diagnoseAdmission({ by }: RefusedWrite): Blocker {
  return { cause: by === 'conversion' ? 'api-unavailable' : 'admission-blocked' };
}
