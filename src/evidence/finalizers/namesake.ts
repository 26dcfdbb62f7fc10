// Finalizers that end in the name of another object, such as `acme.io/used-by-orders`. It reads nothing.

import { type CustomObject, groupOf, identityOf, isKind, type KubeObject, kindOf, nameOf } from '../../kube/kinds.ts';
import { selects } from '../../kube/selector.ts';
import { distinctiveWordsIn } from '../controllers/clues.ts';
import { type ObjectIndex, selectedKindOf } from '../objects/nearby.ts';
import { kindWordsIn, nameWordsIn, type Said } from './said.ts';

export interface Namesake {
  readonly finalizer: string;
  readonly name: string;
  /** The kind that the finalizer gives, in lower case. */
  readonly kind?: string;
  /** Undefined if only an error names it, and nothing of that name was found. */
  readonly object?: KubeObject;
  /** The field of a selector that chose this object once, and no longer does. */
  readonly deselectedBy?: string;
}

const FOR_ANOTHER = /\b(of|by|for|depend\w+|ref\w*)[./-]/;
const UID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** Longest first. A domain is no object's name, so a finalizer without a path must say that it is for another. */
function suffixesOf(finalizer: string): string[] {
  const path = finalizer.split('/')[1] ?? /\.(?:of|by|for)\.(.+)$/.exec(finalizer)?.[1] ?? '';
  const starts = [0, ...[...path.matchAll(/[._-]/g)].map(({ index }) => index + 1)];
  return starts.map((start) => path.slice(start)).filter((suffix) => distinctiveWordsIn(suffix).length > 0);
}

/** The selectors of `from` that are for objects of this kind, going by their field's name. */
function selectorsFor(object: KubeObject, from: CustomObject): NonNullable<CustomObject['selectors']> {
  return (from.selectors ?? []).filter((selector) => {
    const stem = selectedKindOf(selector);
    return stem ? object.kind?.toLowerCase().endsWith(stem) : !isKind(object, 'Namespace');
  });
}

/** Only a selector that names the kind counts, and an empty one chooses nothing in particular. */
export function isSelectedBy(object: KubeObject, from: CustomObject): boolean {
  const { labels, namespace } = object.metadata;
  if (namespace && from.metadata.namespace && from.metadata.namespace !== namespace) return false;
  return selectorsFor(object, from).some(
    (selector) => selectedKindOf(selector) !== '' && !selects(selector, {}) && selects(selector, labels),
  );
}

function withObject(object: KubeObject, finalizer: string, other: KubeObject): Namesake {
  const selectors = selectorsFor(object, other);
  // A dump has no labels of custom objects.
  const { labels } = object.metadata;
  const isDeselected = labels !== undefined && !selectors.some((selector) => selects(selector, labels));
  return {
    finalizer,
    name: nameOf(other),
    object: other,
    deselectedBy: isDeselected ? selectors[0]?.field : undefined,
  };
}

/**
 * Whether a finalizer of `held` starts with the kind of `holder`, and goes on with its name or else is on a dependent.
 * The controller of `holder` put it there, and removes it once `holder` has gone.
 */
export function isHeldFor(held: KubeObject, holder: KubeObject): boolean {
  const { finalizers = [], ownerReferences = [] } = held.metadata;
  const isOwner = ownerReferences.some(({ uid }) => uid === holder.metadata.uid);
  const kind = `${holder.kind}`.toLowerCase();
  // An API group may start with the name of a kind too.
  const parts = finalizers
    .flatMap((finalizer) => finalizer.toLowerCase().split('/'))
    .filter((part) => !groupOf(held.apiVersion ?? '').endsWith(part));
  return (
    held.kind !== holder.kind &&
    parts.some((part) => part === `${kind}-${nameOf(holder)}` || (isOwner && part.split('.')[0] === kind))
  );
}

/** The objects for which a finalizer keeps this one. */
export function holdersOf(object: KubeObject, around: readonly ObjectIndex[]): KubeObject[] {
  const { finalizers = [], ownerReferences = [], namespace } = object.metadata;
  const names = finalizers.flatMap((finalizer) => /(?:^|\/)\w+-([a-z0-9.-]+)$/.exec(finalizer)?.[1] ?? []);
  return around
    .flatMap(({ byUid, byName }) => [
      ...ownerReferences.flatMap(({ uid = '' }) => byUid.get(uid) ?? []),
      ...names.flatMap((name) => byName.get(name) ?? []),
    ])
    .filter((each) => (each.metadata.namespace ?? namespace) === namespace && isHeldFor(object, each));
}

function namesakeByUid(object: KubeObject, finalizer: string, around: readonly ObjectIndex[]): Namesake | undefined {
  const uid = UID.exec(finalizer)?.[0];
  if (!uid || uid === object.metadata.uid || !FOR_ANOTHER.test(finalizer) || isKind(object, 'Node')) return undefined;
  const [bearer] = around.flatMap(({ byUid }) => byUid.get(uid) ?? []);
  return bearer ? withObject(object, finalizer, bearer) : { finalizer, name: uid };
}

/** `waits` are the messages that say what the deletion waits for. `served` are the cluster's kinds. */
export function namesakeOf(
  object: KubeObject,
  around: readonly ObjectIndex[],
  waits: readonly Said[],
  served: ReadonlySet<string>,
): Namesake | undefined {
  const { finalizers = [], namespace } = object.metadata;
  const words = nameWordsIn(waits);
  const kinds = new Set(
    [...kindWordsIn(waits)]
      .filter((word) => word !== object.kind && served.has(word))
      .map((word) => word.toLowerCase()),
  );
  const named = (name: string): KubeObject[] => around.flatMap(({ byName }) => byName.get(name) ?? []);
  const isPeer = (other: KubeObject): boolean =>
    !kindOf(other) &&
    other.apiVersion !== 'v1' &&
    identityOf(other) !== identityOf(object) &&
    (!namespace || (other.metadata.namespace ?? namespace) === namespace);
  const byName = (finalizer: string): Namesake[] => {
    const suffixes = suffixesOf(finalizer);
    // As in `user.alice`, where the controller says that it waits for a User.
    const [, kind = '', tagged = ''] = /(?:^|\/)([a-z]+)[./]([a-z0-9-]+)$/.exec(finalizer) ?? [];
    const isTag = finalizers.length > 1 && tagged !== nameOf(object) && kinds.has(kind);
    const other = [...suffixes, ...(isTag ? [tagged] : [])].flatMap(named).find(isPeer);
    if (other) return [withObject(object, finalizer, other)];
    if (isTag) return [{ finalizer, name: tagged, kind }];
    // The controller's own finalizer has a fixed name, and a marker comes beside it.
    const isMarker = finalizers.length > 1 && FOR_ANOTHER.test(finalizer);
    const name = suffixes.find((suffix) => words.has(suffix));
    return isMarker && name && named(name).every((each) => !isPeer(each) && kindOf(each)) ? [{ finalizer, name }] : [];
  };
  return finalizers.flatMap((finalizer) => namesakeByUid(object, finalizer, around) ?? byName(finalizer))[0];
}
