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
  const { never, whileExists } = finalizerRowOf(finalizer) ?? {};
  const offer = (removal: Removal): Removal =>
    dryRun.state === 'unknown' && hasFailed(dryRun)
      ? { offered: false, reason: 'dry-run-failed', error: dryRun.reason }
      : removal;
  if (never) return { offered: false, reason: 'never' };
  if (whileExists) return offer({ offered: true, reason: 'left-over' });
  if (name === undefined && (state === 'gone' || state === 'unknown'))
    return offer({ offered: true, reason: 'no-controller' });
  if (lost.length === 0) return { offered: false, reason: 'controller-can-finish' };
  return offer({ offered: true, reason: 'needs-lost-object', lost });
}
