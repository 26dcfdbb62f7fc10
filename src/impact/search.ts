// Where the dependents of an object are looked for. Lists of every kind find them from above. Where a list fails or is
// not made, the walk up from each PVC finds those that lead to a disk, so only a failure on that way can hide one.

import {
  fullName,
  identityOf,
  isKind,
  isTerminating,
  type KubeObject,
  kindKey,
  kindOf,
  nameOf,
  namespacesOf,
  type TypeRef,
} from '../kube/kinds.ts';
import { claimNamesOf, VOLUME_SNAPSHOT, VOLUME_SNAPSHOT_CONTENT } from '../kube/storage/volumes.ts';
import { objectIn } from '../kube/view.ts';
import { DELETING_KINDS } from '../vendors/cleanups.ts';
import type { Hides, KindRef } from './catalog.ts';
import { refersTo } from './owners.ts';
import { type Going, IMPLICIT_OWNERS, implicitOwnerOf, keysAsOwner, ownerKeysOf, type Walk } from './walk.ts';

/** Events are many and hold nothing. The rest are computed on request, and cannot be deleted. */
export const NOT_LISTED =
  /^(Event|APIResource|ComponentStatus\.|\w+\.(metrics\.k8s\.io|packages\.operators\.coreos\.com))$/;

/** Past this many namespaces, one list for the whole cluster is cheaper than one for each. */
const MAX_LISTED_APART = 8;

/** A namespace or, where that is undefined, the whole cluster. */
interface Scope {
  readonly namespace: string | undefined;
  /** For what leads to a PVC. */
  readonly hides: Hides;
  /** For Flux's, Argo CD's and operators' objects, which are only ever owned by custom objects. */
  readonly hidesForOperators: Hides;
}

/** Kubernetes' own groups have no dot or end in `.k8s.io`, but so do those of two sets of CRDs. */
export function isCustomKind({ apiVersion = '' }: Pick<KubeObject, 'apiVersion'>): boolean {
  const [group = ''] = apiVersion.split('/');
  return group.includes('.') && !/^(?!gateway\.|snapshot\.)[a-z.]+\.k8s\.io$/.test(group);
}

function ownersOf(object: KubeObject, scope: Scope, walk: Walk): KubeObject[] {
  const { namespace, ownerReferences = [] } = object.metadata;
  return ownerReferences.concat(implicitOwnerOf(object) ?? []).flatMap((reference) => {
    const type = objectIn(walk.typeOf(reference));
    // A namespaced object never takes a cluster-scoped dependent.
    if (type && (type.namespaced ? !namespace : scope.namespace)) return [];
    const owner = objectIn(walk.find(reference, namespace, scope.hides));
    return owner && refersTo(object, reference, owner) ? owner : [];
  });
}

/** Reads the owners of an object, and theirs. Any of them that goes then takes its dependents. */
function climb(start: KubeObject, scope: Scope, walk: Walk): void {
  const path = [start];
  for (const object of path)
    if (!walk.goes(object) && walk.isFirst(`climb ${scope.namespace} ${scope.hides} ${identityOf(object)}`))
      path.push(...ownersOf(object, scope, walk));
}

/** For an object that leads to no disk, and that a smaller reach would not find. */
export function searchAbove(object: KubeObject, walk: Walk): void {
  walk.later(() => climb(walk.add(object), { namespace: undefined, hides: 'never', hidesForOperators: 'never' }, walk));
}

/** A Terminating PVC goes with the last pod that uses it. */
function usersOfTerminating(claims: readonly KubeObject[], { hides }: Scope, walk: Walk): KubeObject[] {
  const waiting = claims.filter((claim) => isTerminating(claim) && !walk.goes(claim));
  const names = new Set(waiting.map(fullName));
  return namespacesOf(waiting).flatMap((namespace) =>
    walk
      .list('Pod', { namespace }, hides)
      .filter((pod) => claimNamesOf(pod).some((name) => names.has(`${namespace}/${name}`))),
  );
}

function listIfServed(kind: KindRef, { namespace }: Scope, hides: Hides, walk: Walk): readonly KubeObject[] {
  const type = walk.typeOf(kind);
  walk.note(type, { resource: kindKey(kind).toLowerCase(), namespace }, hides);
  return type.state === 'found' ? walk.list(type.value, { namespace }, hides) : [];
}

/** Starts from every object whose deletion can destroy data by itself. */
function climbFromDisks(scope: Scope, walk: Walk): void {
  const { namespace, hides } = scope;
  const claims = walk.list('PersistentVolumeClaim', { namespace }, hides);
  const starts = [
    claims,
    usersOfTerminating(claims, scope, walk),
    // The StatefulSet controller soon marks these PVCs with an owner, so this list only covers that moment.
    (claims.length > 0 ? walk.list('StatefulSet', { namespace }, 'never') : []).filter(
      ({ spec }) => spec?.persistentVolumeClaimRetentionPolicy?.whenDeleted === 'Delete',
    ),
    ...DELETING_KINDS.map((kind) => listIfServed(kind, scope, scope.hidesForOperators, walk)),
    listIfServed(VOLUME_SNAPSHOT, scope, 'unless-forbidden', walk),
  ];
  for (const object of starts.flat()) climb(object, scope, walk);
}

function listNamespace(namespace: string, walk: Walk): void {
  if (walk.reach !== 'everything' || !walk.isFirst(`list ${namespace}`)) return;
  const isMany = ++walk.namespacesListed > MAX_LISTED_APART;
  for (const type of walk.types) {
    if (!type.namespaced || NOT_LISTED.test(kindKey(type))) continue;
    if (!isMany || !walk.listEverywhere(type)) walk.list(type, { namespace }, 'never');
  }
}

export function searchNamespace(namespace: string, hidesForOperators: Hides, walk: Walk): void {
  listNamespace(namespace, walk);
  if (walk.isFirst(`search ${namespace} ${hidesForOperators}`))
    walk.later(() => climbFromDisks({ namespace, hides: 'always', hidesForOperators }, walk));
}

/** Lists only metadata, and keeps only what has such an owner. An object is read whole once that owner goes. */
function scanOwned(
  type: TypeRef,
  ownerKinds: readonly string[] | 'any',
  hides: Hides,
  walk: Walk,
): readonly KubeObject[] {
  const owned = walk.list(type, { ownerKinds }, hides);
  if (walk.isFirst(`scan ${kindKey(type)}`))
    for (const object of owned)
      walk.index(
        object,
        (object.metadata.ownerReferences ?? []).flatMap(ownerKeysOf).map((key) => `scanned ${key}`),
      );
  return owned;
}

/** Says whether every kind was read. */
function scanEveryKind(walk: Walk): boolean {
  const { types } = walk;
  const clusterScoped = types.filter(({ namespaced }) => !namespaced).map(kindKey);
  for (const type of types)
    if (!NOT_LISTED.test(kindKey(type))) scanOwned(type, type.namespaced ? clusterScoped : 'any', 'never', walk);
  // A file's discovery has only the kinds that it holds, and may lack PVCs.
  const hasClaims = types.some(({ kind }) => kind === 'PersistentVolumeClaim');
  return walk.isWaiting || (hasClaims && walk.gaps.length === 0);
}

function climbInCluster(hides: Hides, walk: Walk): void {
  const scope = { namespace: undefined, hides, hidesForOperators: hides };
  const contents = objectIn(walk.typeOf(VOLUME_SNAPSHOT_CONTENT));
  const owned = [
    ...(['PersistentVolume', 'Namespace', 'CustomResourceDefinition'] as const).map((kind) =>
      scanOwned(kind, 'any', hides, walk),
    ),
    contents ? scanOwned(contents, 'any', 'unless-forbidden', walk) : [],
  ];
  for (const object of owned.flat()) climb(object, scope, walk);
  climbFromDisks(scope, walk);
}

/** `always` also walks up from the PVCs when every list succeeded, for what is not found by its owner. */
export function searchCluster(hides: Hides, walk: Walk, climbs: 'always' | 'if-needed' = 'always'): void {
  if (walk.isFirst(`search cluster ${hides} ${climbs}`))
    walk.later(() => (climbs === 'if-needed' && scanEveryKind(walk)) || climbInCluster(hides, walk));
}

function searchUnderClusterScoped({ object, link }: Going, walk: Walk): void {
  const { reach } = walk;
  // Nobody named these, and a person with RBAC in one namespace must still be able to delete a PVC.
  const isIndirect = link === 'reclaim' || link === 'released';
  if (reach !== 'everything' && isIndirect) return;
  if ((reach === 'built-in' || reach === 'served') && kindOf(object)) return;
  for (const key of keysAsOwner(object))
    walk.watch(`scanned ${key}`, (dependent) =>
      walk.find({ ...dependent, name: nameOf(dependent) }, dependent.metadata.namespace, 'always'),
    );
  const scansAll = reach === 'everything' && link !== 'reclaim';
  searchCluster(isIndirect ? 'unless-forbidden' : 'always', walk, scansAll ? 'if-needed' : 'always');
}

/** Makes the reads that find this object's dependents. */
export function searchUnder(going: Going, walk: Walk): void {
  const { object, propagation } = going;
  const { namespace } = object.metadata;
  if (propagation === 'orphan' && !IMPLICIT_OWNERS.some(({ owner }) => owner === object.kind)) return;
  if (!namespace) searchUnderClusterScoped(going, walk);
  else if (walk.reach === 'built-in' && isKind(object, 'Pod'))
    walk.list('PersistentVolumeClaim', { namespace }, 'always');
  else searchNamespace(namespace, isCustomKind(object) ? 'always' : 'unless-forbidden', walk);
}
