// Whether to offer the removal of a finalizer by hand.

import { onceFor } from '../../evidence/cache.ts';
import type { Controller } from '../../evidence/controllers/controller.ts';
import { isKind, type KubeObject, kindKey } from '../../kube/kinds.ts';
import { type AdmissionRefusal, hasFailed, type Lookup, omitted } from '../../kube/view.ts';
import { some } from '../../util/text.ts';
import { costOfRemoving, finalizerRowOf } from '../../vendors/finalizers.ts';
import { patched, removeFinalizer, resolveCommand } from '../finalizer-patch.ts';
import { type Step, step } from '../types.ts';
import type { Tracer } from './hold.ts';

/** Alike objects have alike webhooks, so a few dry runs speak for thousands. */
const MAX_PROBED = 25;

export interface RemovalFacts {
  readonly controller: Controller;
  readonly refusal: Lookup<AdmissionRefusal>;
}

/** `lead` completes "..., remove the finalizer". No removal is offered if our dry run of it failed. */
export function offerRemoval(object: KubeObject, finalizer: string, lead: string, facts: RemovalFacts): Step {
  const { controller, refusal } = facts;
  const cost = costOfRemoving(finalizer);
  if (refusal.state === 'unknown' && hasFailed(refusal))
    return step('do-not', `Removing ${finalizer} ${cost}. A dry run of that failed for you: ${refusal.reason}.`);
  const removal = removeFinalizer(object, finalizer, `${lead}, remove the finalizer, which ${cost}`);
  return { ...removal, operation: resolveCommand(patched(object), finalizer, [controller]) };
}

/** Comes last, and is not offered while the controller has a workload that can still finish. */
export function removalSteps(
  object: KubeObject,
  finalizer: string,
  facts: RemovalFacts,
  lost: readonly string[] = [],
): Step[] {
  const { state, name } = facts.controller;
  const cost = costOfRemoving(finalizer);
  if (finalizerRowOf(finalizer)?.never) return [step('do-not', `Do not remove ${finalizer} by hand: that ${cost}.`)];
  if (name === undefined && (state === 'gone' || state === 'unknown'))
    return [offerRemoval(object, finalizer, 'Only if that controller is gone for good', facts)];
  if (lost.length > 0) {
    const lead = `Only if its log shows that it needs ${some(lost)}, which cannot be created again in a Terminating namespace`;
    return [offerRemoval(object, finalizer, lead, facts)];
  }
  const text = `Do not remove ${finalizer} by hand while its controller can still finish: that ${cost}.`;
  if (state !== 'running') return [step('do-not', text)];
  const command = resolveCommand(patched(object), finalizer, [facts.controller]);
  return [step('do-not', `${text} Only if it never can, skip its cleanup, after a backup`, command)];
}

export async function probeRemoval(
  object: KubeObject,
  finalizer: string,
  { probe, view }: Tracer,
): Promise<Lookup<AdmissionRefusal>> {
  // Our own webhook would refuse these first.
  if (!probe || finalizerRowOf(finalizer)?.never || isKind(object, 'Node')) return omitted('not asked');
  const asked = onceFor(view, `probes ${kindKey(object)} ${finalizer}`, (): Promise<Lookup<AdmissionRefusal>>[] => []);
  if (asked.length < MAX_PROBED) asked.push(probe(object));
  return asked.at(-1) as Promise<Lookup<AdmissionRefusal>>;
}
