// Whether to offer the removal of a finalizer by hand.
import type { Controller } from '../../evidence/controllers/controller.ts';
import { hasFailed, type Lookup } from '../../kube/view.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';

export type Removal =
  | { readonly offered: true; readonly reason: 'no-controller' | 'left-over' }
  | { readonly offered: true; readonly reason: 'needs-lost-object'; readonly lost: readonly string[] }
  | { readonly offered: false; readonly reason: 'never' | 'controller-can-finish' }
  | { readonly offered: false; readonly reason: 'dry-run-failed'; readonly error: string };

/** `lost` names the objects that the controller needs and that cannot be created again. */
export function decideRemoval(
  finalizer: string,
  { state, name }: Controller,
  dryRun: Lookup<unknown>,
  lost: readonly string[] = [],
): Removal {
  if (finalizerRowOf(finalizer)?.never) return { offered: false, reason: 'never' };
  if (name === undefined && (state === 'gone' || state === 'unknown'))
    return unlessFailed(dryRun, { offered: true, reason: 'no-controller' });
  if (lost.length === 0) return { offered: false, reason: 'controller-can-finish' };
  return unlessFailed(dryRun, { offered: true, reason: 'needs-lost-object', lost });
}

/** No removal is offered if our dry run of it failed. */
export function unlessFailed(dryRun: Lookup<unknown>, removal: Removal): Removal {
  if (dryRun.state !== 'unknown' || !hasFailed(dryRun)) return removal;
  return { offered: false, reason: 'dry-run-failed', error: dryRun.reason };
}
