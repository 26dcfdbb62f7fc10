// The protected objects that one request would take, found within the time and the reads of an admission review.
import { limitedForReview, lookUpImpact } from '../../evidence/impact/impact.ts';
import { deletedObjects } from '../../impact/consent.ts';
import { isCustomKind } from '../../impact/search.ts';
import type { Action, Gap } from '../../impact/types.ts';
import { typeIn } from '../../kube/discovery.ts';
import { guessType, isKind, type KubeObject, nameOf, type ResourceType, resourceTypeOf } from '../../kube/kinds.ts';
import { itemsIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import type { Protection } from '../rule.ts';
import {
  type Protected,
  type ProtectedObjects,
  type ProtectionContext,
  protectedAmong,
  searchProtected,
} from './protection.ts';

/** An inventory is read entry by entry, and may span many namespaces. The review's deadline is the real limit. */
const MAX_LOOKUPS = 1000;
/** Past this many namespaces, one list of each kind for the whole cluster is cheaper. */
const MAX_SEARCHED_APART = 3;

/** Workloads are deleted too often to search every kind under each. Apart from PVCs, they own only these in practice. */
const USUAL_DEPENDENTS: readonly ResourceType[] = [
  ...(['Pod', 'ReplicaSet', 'Job', 'Service'] as const).map(resourceTypeOf),
  ...['ConfigMap', 'Secret'].map((kind) => guessType({ kind, metadata: { namespace: 'any' } })),
];

/** Nothing of those kinds belongs to these, and even a list by label makes the API server scan the namespace's pods. */
const NOT_SEARCHED_UNDER = ['Pod', 'PersistentVolumeClaim', 'PersistentVolume'] as const;

/** Whether it may contain, own or list objects of any kind. */
function takesAnyKind(object: KubeObject): boolean {
  return isCustomKind(object) || isKind(object, 'Namespace') || isKind(object, 'CustomResourceDefinition');
}

/** The namespaces in which what goes may have dependents. Undefined for the whole cluster. */
function homesOf(going: readonly KubeObject[]): string[] | undefined {
  if (going.some((object) => isCustomKind(object) && !object.metadata.namespace)) return undefined;
  const homes = unique(
    going.flatMap((object) => (isKind(object, 'Namespace') ? nameOf(object) : object.metadata.namespace) ?? []),
  );
  return homes.length > MAX_SEARCHED_APART ? undefined : homes;
}

function evidentlyTakesClaims({ type, object }: Action): boolean {
  if (type === 'scale' || takesAnyKind(object)) return true;
  return isKind(object, 'StatefulSet') && object.spec?.persistentVolumeClaimRetentionPolicy?.whenDeleted === 'Delete';
}

/**
 * The chart grants no access to custom resources, and a file has only some kinds. Saying so on every delete would be
 * noise, so such a gap counts only where there is a reason to expect something protected in it.
 */
function matters(
  { code, resource, namespace, hidesDisk }: Gap,
  action: Action,
  active: readonly Protection[],
): boolean {
  if (code === 'failed' || code === 'cut-short') return hidesDisk || resource !== 'API discovery';
  if (code === 'other-cluster' || !hidesDisk) return false;
  const isOfClaims = resource === 'persistentvolumeclaims';
  const isOfInstances = resource === nameOf(action.object);
  if (code === 'forbidden') return active.length > 0 || isOfClaims || isOfInstances;
  const coversClaims = active.some((each) => each.mayCover(resourceTypeOf('PersistentVolumeClaim'), namespace));
  return isOfClaims && coversClaims && evidentlyTakesClaims(action);
}

/**
 * The impact model reads only what leads to a disk. Unless that already finds an object that `counts`, protected
 * objects of other kinds are listed, and the model walks up from each.
 */
export async function protectedTakenBy(
  action: Action,
  given: ProtectionContext,
  counts: (found: Protected) => boolean,
): Promise<ProtectedObjects> {
  const root = action.object;
  const context = { ...given, view: limitedForReview(given.view, MAX_LOOKUPS) };
  const active = context.protections.filter((each) => each.isActive(context.now));
  const reach = takesAnyKind(root) ? 'served' : 'built-in';
  const takings = async (sought: readonly KubeObject[]): Promise<ProtectedObjects & { going: KubeObject[] }> => {
    const impact = await lookUpImpact([action], context.view, reach, sought);
    const { found, gaps } = await protectedAmong(
      impact.objects.filter(({ link }) => link !== 'named'),
      context,
    );
    const unread = impact.gaps.filter((gap) => matters(gap, action, active));
    return { found, gaps: [...unread, ...gaps], going: deletedObjects(impact) };
  };

  const first = await takings([]);
  const keepsDependents = action.type !== 'delete' || (action.propagation === 'orphan' && !takesAnyKind(root));
  if (first.found.some(counts) || keepsDependents || NOT_SEARCHED_UNDER.some((kind) => isKind(root, kind)))
    return first;
  const types = takesAnyKind(root) ? itemsIn(await context.view.list('APIResource')).map(typeIn) : USUAL_DEPENDENTS;
  const others = types.filter(({ kind }) => kind !== 'PersistentVolumeClaim');
  const search = await searchProtected(others, homesOf(first.going), context);
  const { found, gaps } = search.found.length > 0 ? await takings(search.found.map(({ object }) => object)) : first;
  const unread = search.gaps.filter(({ code }) => code !== 'forbidden' || takesAnyKind(root));
  return { found, gaps: [...gaps, ...unread] };
}
