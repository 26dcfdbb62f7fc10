// Whether to offer the removal of a finalizer by hand.
import type { Controller } from '../../evidence/controllers/controller.ts';
import { hasFailed, type Lookup } from '../../kube/view.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import type { Hopeless } from './prospect.ts';

/** Why the objects around it show that the controller cannot finish. */
type Stranded =
  | 'needs-lost-object'
  | 'parent-gone'
  | 'checked'
  | 'twin'
  | 'retained'
  | 'no-load-balancer'
  | 'collected'
  | 'deselected'
  | 'marker'
  | 'unused'
  | 'duplicate';

/** Why a controller that exists is not going to remove the finalizer. */
export interface Grounds {
  readonly reason: Hopeless | Stranded;
  /** The objects that the reason is about. */
  readonly about?: readonly string[];
  /** The finalizer to remove, if it is not the leading one. */
  readonly finalizer?: string;
}

/** The evidence shows what to repair instead, or something that the removal would harm. */
export type Objection = 'repairable' | 'still-needed';

export type Removal =
  | ({ readonly offered: true } & (Grounds | { readonly reason: 'no-controller' | 'left-over' }))
  | { readonly offered: false; readonly reason: 'never' | 'rejected' | 'still-needed' | 'controller-can-finish' }
  | { readonly offered: false; readonly reason: 'dry-run-failed'; readonly error: string };

export function decideRemoval(
  finalizer: string,
  { state, name, hosted, start }: Controller,
  dryRun: Lookup<unknown>,
  grounds?: Grounds | Objection,
): Removal {
  const { never, whileExists, runsAs } = finalizerRowOf(finalizer) ?? {};
  const offer = (removal: Removal): Removal =>
    dryRun.state === 'unknown' && hasFailed(dryRun)
      ? { offered: false, reason: 'dry-run-failed', error: dryRun.reason }
      : removal;
  if (never) return { offered: false, reason: 'never' };
  if (whileExists) return offer({ offered: true, reason: 'left-over' });
  const isMissing = name === undefined && (state === 'gone' || state === 'unknown');
  // A provider may hide its own controllers and the control plane, so grounds say more there than their absence does.
  const mayBeHidden = hosted || (runsAs === 'control-plane' && typeof grounds === 'object');
  if (isMissing && !(mayBeHidden && grounds)) return offer({ offered: true, reason: 'no-controller' });
  if (grounds === 'still-needed') return { offered: false, reason: grounds };
  // The errors of a controller that was scaled to 0 are from before that.
  if (!grounds || grounds === 'repairable' || (start && grounds.reason !== 'needs-lost-object'))
    return { offered: false, reason: 'controller-can-finish' };
  return offer({ offered: true, ...grounds });
}
