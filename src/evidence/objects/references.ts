// Looks up the objects that a spec, an owner reference or an error message names.

import { typeIn } from '../../kube/discovery.ts';
import {
  groupOf,
  guessType,
  type KubeObject,
  kindKey,
  kindOf,
  type ObjectReference,
  type OwnerReference,
  type ResourceType,
  resourceTypeOf,
} from '../../kube/kinds.ts';
import { ABSENT, type ClusterView, itemsIn, type Lookup, objectIn, omitted } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { onceFor } from '../cache.ts';

const SECRET: ResourceType = { apiVersion: 'v1', kind: 'Secret', resource: 'secrets', namespaced: true };
const ALWAYS_SERVED = [SECRET, { ...SECRET, kind: 'ConfigMap', resource: 'configmaps' }, resourceTypeOf('Node')];

export function knownTypes(view: ClusterView): Promise<ResourceType[]> {
  return onceFor(view, 'types', async () =>
    uniqueBy([...itemsIn(await view.list('APIResource')).map(typeIn), ...ALWAYS_SERVED], kindKey),
  );
}

export function servedKinds(view: ClusterView): Promise<ReadonlySet<string>> {
  return onceFor(view, 'kinds', async () => new Set((await knownTypes(view)).map(({ kind }) => kind)));
}

/** The served type with this `kindKey`. */
export function servedType(key: string, view: ClusterView): Promise<ResourceType | undefined> {
  return onceFor(view, `type ${key}`, async () => (await knownTypes(view)).find((type) => kindKey(type) === key));
}

/** Built-in kinds need no discovery. */
export async function resourceTypeFor(object: KubeObject, view: ClusterView): Promise<ResourceType> {
  return (kindOf(object) ? undefined : await servedType(kindKey(object), view)) ?? guessType(object);
}

/** The part of an API group that names its project, such as `cattle.io` of `management.cattle.io`. */
export function familyOf(apiVersion: string | undefined): string {
  const labels = groupOf(apiVersion ?? '').split('.');
  return labels.slice(/^(x-)?k8s$/.test(labels.at(-2) ?? '') ? -3 : -2).join('.');
}

/**
 * Whether a reference can mean this kind. A field name may end in the kind (`credentialsSecret`).
 * Within one project, the kind may also end in the field name (`project` for AppProject).
 */
export function canMean(
  from: KubeObject,
  { kind = '', group }: ObjectReference,
  type: Pick<KubeObject, 'apiVersion' | 'kind'>,
): boolean {
  if (group !== undefined && group !== groupOf(type.apiVersion ?? '')) return false;
  const actual = type.kind ?? '';
  if (/^[A-Z]/.test(kind)) return kind === actual;
  const project = familyOf(from.apiVersion);
  return (
    kind.toLowerCase() === actual.toLowerCase() ||
    kind.endsWith(actual) ||
    (project !== '' &&
      project === familyOf(type.apiVersion) &&
      actual !== from.kind &&
      actual.toLowerCase().endsWith(kind.toLowerCase())) ||
    (/^(claim|pvc)$/i.test(kind) && actual === 'PersistentVolumeClaim')
  );
}

/** A name in a spec with no kind beside it points up, to a parent. Any other may point down, to a child. */
export function pointsUp({ kind = '', field = '' }: ObjectReference): boolean {
  return /^[a-z]/.test(kind) && !field.startsWith('status');
}

export interface Referent {
  readonly reference: ObjectReference;
  readonly type: ResourceType;
  readonly lookup: Lookup<KubeObject>;
}

/**
 * Undefined if no kind fits, as for `hostName`.
 * A field name alone can only mean a built-in kind, or a kind of the same project.
 */
export async function lookUpReference(
  from: KubeObject,
  reference: ObjectReference,
  view: ClusterView,
): Promise<Referent | undefined> {
  const near = (type: ResourceType): boolean => familyOf(type.apiVersion) === familyOf(from.apiVersion);
  const plausible = (type: ResourceType): boolean =>
    /^[A-Z]/.test(reference.kind ?? '') || near(type) || /^(v1|[^/]*\.k8s\.io\/.*)$/.test(type.apiVersion);
  const isExact = ({ kind }: ResourceType): boolean => kind.toLowerCase() === reference.kind?.toLowerCase();
  const [type] = (await knownTypes(view))
    .filter((each) => canMean(from, reference, each) && plausible(each))
    .sort(
      (a, b) =>
        Number(isExact(b)) - Number(isExact(a)) || b.kind.length - a.kind.length || Number(near(b)) - Number(near(a)),
    );
  const namespace = type?.namespaced ? (reference.namespace ?? from.metadata.namespace) : undefined;
  if (!type || (type.namespaced && !namespace)) return undefined;
  return {
    reference: { ...reference, namespace },
    type,
    lookup: await view.get(type, reference.name ?? '', namespace),
  };
}

/** An owner of any kind, and not another object that has since taken its name. */
export async function lookUpAnyOwner(
  object: KubeObject,
  owner: OwnerReference,
  view: ClusterView,
): Promise<Lookup<KubeObject>> {
  const known = kindOf(owner);
  const type = known ? resourceTypeOf(known) : await servedType(kindKey(owner), view);
  if (!type) return omitted('its kind is not known');
  const lookup = await view.get(type, owner.name ?? '', type.namespaced ? object.metadata.namespace : undefined);
  const uid = objectIn(lookup)?.metadata.uid;
  return uid && owner.uid && uid !== owner.uid ? ABSENT : lookup;
}
