// What was already being deleted, and waited only for something that now goes.

import { apiResourceIn, qualifiedResource, typeIn } from '../kube/discovery.ts';
import { type Claim, isKind, isTerminating, type KubeObject, nameOf, ownersOf, type Pod } from '../kube/kinds.ts';
import { claimNamesOf } from '../kube/storage/volumes.ts';
import { objectIn } from '../kube/view.ts';
import { indexBy } from '../util/collections.ts';
import { refersTo } from './owners.ts';
import { isCustomKind } from './search.ts';
import { type Going, keysAsOwner, type Walk } from './walk.ts';

export function isNamespaceTerminating(name: string | undefined, walk: Walk): boolean {
  const namespace = name ? objectIn(walk.get('Namespace', name, undefined, 'never')) : undefined;
  return namespace !== undefined && isTerminating(namespace);
}

/** A pod that is Terminating may go at any moment, so it is not counted on to keep a PVC. */
function isKeptByPod(claim: Claim, walk: Walk): boolean {
  const { namespace } = claim.metadata;
  const users = walk.once(`users ${namespace}`, () => indexBy(walk.list('Pod', { namespace }, 'never'), claimNamesOf));
  return (users.get(nameOf(claim)) ?? []).some((pod) => pod.spec?.nodeName && !isTerminating(pod) && !walk.goes(pod));
}

function releaseClaims(pod: Pod, walk: Walk): void {
  const { namespace } = pod.metadata;
  for (const name of claimNamesOf(pod)) {
    const claim = objectIn(walk.get('PersistentVolumeClaim', name, namespace, 'always'));
    if (!claim || walk.goes(claim)) continue;
    // A namespace deletes its PVCs only after its pods, so they may not be Terminating yet.
    const isDeleted = isTerminating(claim) || (isTerminating(pod) && isNamespaceTerminating(namespace, walk));
    if (isDeleted && !isKeptByPod(claim, walk)) walk.take(claim, pod, 'released');
  }
}

/** Its dependents are being deleted already, so it takes none of them. */
function releaseForegroundOwners(object: KubeObject, walk: Walk): void {
  for (const reference of ownersOf(object)) {
    if (!reference.blockOwnerDeletion) continue;
    const owner = objectIn(walk.find(reference, object.metadata.namespace, 'never'));
    if (!owner || !isTerminating(owner) || `${walk.finalizersOf(owner)}` !== 'foregroundDeletion') continue;
    const blocks = (each: KubeObject): boolean =>
      ownersOf(each).some((own) => own.blockOwnerDeletion && refersTo(each, own, owner));
    if (!walk.isFirst(`foreground ${keysAsOwner(owner)}`)) continue;
    const isBlocked = keysAsOwner(owner).some((key) =>
      walk.indexed(key).some((each) => blocks(each) && !walk.goes(each)),
    );
    if (!isBlocked) walk.take(owner, object, 'released', 'orphan');
  }
}

function releaseNamespace(last: KubeObject, name: string, walk: Walk): void {
  if (!walk.isFirst(`release ${name}`) || !isNamespaceTerminating(name, walk)) return;
  const staying = walk.indexed(`namespace ${name}`).filter((each) => !walk.goes(each));
  if (staying.some((each) => isKind(each, 'Pod'))) return;
  // Once its pods are gone, a namespace deletes the rest.
  for (const each of staying) if (!isTerminating(each)) walk.take(each, last, 'released', 'background');
  const namespace = objectIn(walk.get('Namespace', name, undefined, 'never'));
  if (namespace) walk.later(() => staying.every((each) => walk.goes(each)) && walk.take(namespace, last, 'released'));
}

function releaseDefinition(instance: KubeObject, walk: Walk): void {
  const type = objectIn(walk.typeOf(instance));
  const name = type && qualifiedResource(type);
  if (!name || !walk.isFirst(`release crd ${name}`)) return;
  const crd = objectIn(walk.get('CustomResourceDefinition', name, undefined, 'unless-forbidden'));
  const resource = crd && isTerminating(crd) && apiResourceIn(crd);
  if (resource && walk.list(typeIn(resource), {}, 'unless-forbidden').every((each) => walk.goes(each)))
    walk.take(crd, instance, 'released');
}

export function takeReleased({ object, link }: Going, walk: Walk): void {
  if (isKind(object, 'Pod')) releaseClaims(object, walk);
  const wasWaitedFor = isTerminating(object) && (link === 'named' || link === 'released');
  if (!wasWaitedFor || walk.reach !== 'everything') return;
  // These ask what is left, so they run once all that the actions take directly is known.
  walk.later(() => {
    const { namespace } = object.metadata;
    releaseForegroundOwners(object, walk);
    if (namespace) releaseNamespace(object, namespace, walk);
    if (isCustomKind(object)) releaseDefinition(object, walk);
  });
}
