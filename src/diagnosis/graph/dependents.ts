// An object whose finalizers wait for other objects.

import { complaintsOf } from '../../evidence/objects/complaints.ts';
import { type KubeObject, labelOfObject, typeNameOf } from '../../kube/kinds.ts';
import { some } from '../../util/text.ts';
import { deleteFewStep } from '../delete-steps.ts';
import { removeFinalizer } from '../finalizer-patch.ts';
import { about, quoted } from '../phrases.ts';
import { type Step, step } from '../types.ts';
import type { Blockers } from './blockers.ts';
import { aboutCollector } from './collector.ts';
import { type Hold, isPending, type Tracer } from './hold.ts';

function deleteSteps(standing: readonly KubeObject[]): Step[] {
  if (standing.length === 0) return [];
  const text = `Move what still needs it to something else. Or, if ${standing.length > 1 ? 'these and their' : 'this and its'} data are meant to go too, delete first`;
  return [deleteFewStep(text, standing)];
}

/** A hold by other objects, where there is one. */
export async function byBlockers(
  object: KubeObject,
  { ending, standing, remade, uncollected }: Blockers,
  tracer: Tracer,
): Promise<Hold | undefined> {
  const heldBy = (await tracer.follow(ending)).filter(isPending);
  const names = [
    ...heldBy.map(({ diagnosis }) => `${typeNameOf(diagnosis)}/${diagnosis.name}`),
    ...[...standing, ...remade, ...uncollected].map(labelOfObject),
  ];
  if (names.length === 0) return undefined;
  const complaints = await Promise.all(
    standing
      .slice(0, 2)
      .map(async (each) =>
        (await complaintsOf(each, tracer.view)).slice(0, 1).map((said) => quoted(said, `${labelOfObject(each)} has `)),
      ),
  );
  const { evidence = [], steps = [] } = await aboutCollector(uncollected, tracer.view);
  const loop = [
    step(
      'repair',
      'Stop the controller that makes them again, or upgrade it to one that leaves a deleted object alone.',
    ),
    removeFinalizer(
      object,
      'foregroundDeletion',
      'Or make this a background deletion, which ends the loop. Its dependents are still deleted',
    ),
  ];
  const remadeNote = about(
    object,
    `${some(remade.map(labelOfObject))} ${remade.length > 1 ? 'were' : 'was'} made after its deletion: something keeps making its dependents again.`,
  );
  return {
    cause: 'held-by-dependent',
    summary: `Its finalizers (${some(object.metadata.finalizers ?? [])}) wait for ${some(names, 5)}.`,
    evidence: [...(remade.length > 0 ? [remadeNote] : []), ...complaints.flat(), ...evidence],
    steps: [...(remade.length > 0 ? loop : []), ...deleteSteps(standing), ...steps],
    onlyWaits: standing.length + remade.length + uncollected.length === 0,
    heldBy,
  };
}
