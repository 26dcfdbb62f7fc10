// Whether it was the garbage collector, and not a person, that deleted a PVC or a PV.

import { isTerminating, type KubeObject, type OwnerReference, ownersOf } from '../../kube/kinds.ts';
import { type ClusterView, hasFailed, objectIn } from '../../kube/view.ts';
import { MINUTE, parseTime } from '../../util/time.ts';
import { lookUpAnyOwner } from '../objects/references.ts';

export interface LostOwner {
  readonly reference: OwnerReference;
  /**
   * `replaced`: another object has its name. `stale`: it was probably gone before its dependent was created.
   * `unread`: the timing suggests `stale`, but an owner could not be looked up, as in a file without its kind.
   */
  readonly how: 'replaced' | 'stale' | 'unread' | 'gone';
}

/** The garbage collector acts on a new object well within this. */
const FIRST_COLLECTION = 2 * MINUTE;

/** The garbage collector keeps an object for as long as any of its owners exists. */
export async function lostOwnerOf(object: KubeObject, view: ClusterView): Promise<LostOwner | undefined> {
  const owners = isTerminating(object) ? ownersOf(object) : [];
  const lookups = await Promise.all(owners.map((each) => lookUpAnyOwner(object, each, view)));
  const [reference] = owners;
  if (!reference || lookups.some((each) => each.state === 'found' || hasFailed(each))) return undefined;
  const areGone = lookups.every(({ state }) => state === 'absent');
  if (areGone && objectIn(await lookUpAnyOwner(object, { ...reference, uid: undefined }, view)))
    return { reference, how: 'replaced' };
  const { creationTimestamp, deletionTimestamp } = object.metadata;
  const lived = (parseTime(deletionTimestamp) ?? 0) - (parseTime(creationTimestamp) ?? 0);
  // A short-lived pod takes its ephemeral volume with it.
  if (lived <= FIRST_COLLECTION && reference.kind !== 'Pod') return { reference, how: areGone ? 'stale' : 'unread' };
  return areGone ? { reference, how: 'gone' } : undefined;
}
