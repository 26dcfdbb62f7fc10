// Whether it was the garbage collector, and not a person, that deleted a PVC or a PV.

import { isTerminating, type KubeObject, type OwnerReference, ownersOf } from '../../kube/kinds.ts';
import { type ClusterView, objectIn } from '../../kube/view.ts';
import { MINUTE, parseTime } from '../../util/time.ts';
import { lookUpAnyOwner } from '../objects/references.ts';

export interface LostOwner {
  readonly reference: OwnerReference;
  /** `replaced`: another object has its name. `stale`: it was probably gone before its dependent was created. */
  readonly how: 'replaced' | 'stale' | 'gone';
}

/** The garbage collector acts on a new object well within this. */
const FIRST_COLLECTION = 2 * MINUTE;

/** The garbage collector keeps an object for as long as any of its owners exists. */
export async function lostOwnerOf(object: KubeObject, view: ClusterView): Promise<LostOwner | undefined> {
  const owners = isTerminating(object) ? ownersOf(object) : [];
  const lookups = await Promise.all(owners.map((each) => lookUpAnyOwner(object, each, view)));
  const [reference] = owners;
  if (!reference || lookups.some(({ state }) => state !== 'absent')) return undefined;
  if (objectIn(await lookUpAnyOwner(object, { ...reference, uid: undefined }, view)))
    return { reference, how: 'replaced' };
  const { creationTimestamp, deletionTimestamp } = object.metadata;
  const lived = (parseTime(deletionTimestamp) ?? 0) - (parseTime(creationTimestamp) ?? 0);
  // A short-lived pod takes its ephemeral volume with it.
  if (lived <= FIRST_COLLECTION && reference.kind !== 'Pod') return { reference, how: 'stale' };
  return { reference, how: 'gone' };
}
