// What the garbage collector deletes: each dependent that has no living owner left.

import { identityOf, isTerminating, type KubeObject, type OwnerReference, ownersOf } from '../kube/kinds.ts';
import { objectIn } from '../kube/view.ts';
import { NOT_READ } from './catalog.ts';
import { type Going, keysAsOwner, type Walk } from './walk.ts';

/** A namespaced owner counts only for dependents in its own namespace. */
export function refersTo(dependent: KubeObject, reference: OwnerReference, owner: KubeObject): boolean {
  const { namespace, uid, name } = owner.metadata;
  if (namespace && namespace !== dependent.metadata.namespace) return false;
  return uid && reference.uid ? uid === reference.uid : reference.kind === owner.kind && reference.name === name;
}

/** An owner that is Terminating, or that could not be read, is not known to keep its dependent. */
function isLiving(dependent: KubeObject, reference: OwnerReference, walk: Walk): boolean {
  const { namespace } = dependent.metadata;
  // The garbage collector cannot look up a namespaced owner of a cluster-scoped object, and never deletes that object.
  if (!namespace && objectIn(walk.typeOf(reference))?.namespaced) return true;
  const lookup = walk.find(reference, namespace, 'never');
  if (lookup.state !== 'found') return lookup === NOT_READ;
  return refersTo(dependent, reference, lookup.value) && !walk.goes(lookup.value) && !isTerminating(lookup.value);
}

/** Whether an owner other than this one keeps the object. */
export function hasOtherOwner(dependent: KubeObject, owner: KubeObject, walk: Walk): boolean {
  return ownersOf(dependent).some(
    (reference) => !refersTo(dependent, reference, owner) && isLiving(dependent, reference, walk),
  );
}

function collect(dependent: KubeObject, { object: owner, propagation }: Going, walk: Walk): void {
  const isOwned = ownersOf(dependent).some((reference) => refersTo(dependent, reference, owner));
  if (!isOwned || identityOf(dependent) === identityOf(owner)) return;
  if (!hasOtherOwner(dependent, owner, walk)) {
    walk.take(dependent, owner, 'owner', propagation === 'foreground' ? propagation : undefined);
    return;
  }
  // The other owner may yet go with its dependents orphaned, which would not bring this dependent up again.
  walk.later(() => {
    if (!hasOtherOwner(dependent, owner, walk)) walk.take(dependent, owner, 'owner');
  });
}

export function takeDependents(going: Going, walk: Walk): void {
  walk.watch(`made for ${identityOf(going.object)}`, (made) => walk.take(made, going.object, 'cleanup'));
  if (going.propagation === 'orphan') return;
  for (const key of keysAsOwner(going.object)) walk.watch(key, (dependent) => collect(dependent, going, walk));
}
