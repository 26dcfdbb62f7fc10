// The objects that a Terminating object names, in its fields or in its errors.

import {
  type CleanupObject,
  type CustomObject,
  groupOf,
  identityOf,
  isTerminating,
  type KubeObject,
  nameOf,
  type ObjectReference,
} from '../../kube/kinds.ts';
import { type ClusterView, itemsIn, objectIn } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { cleanupOf } from '../../vendors/cleanups.ts';
import { runsInControllerManager } from '../../vendors/finalizers.ts';
import { isBuiltInGroup } from '../controllers/clues.ts';
import type { Controller } from '../controllers/controller.ts';
import { userNameOf } from '../controllers/rbac.ts';
import { knownTypes, lookUpReference, type Referent } from '../objects/references.ts';
import type { Said } from './said.ts';
import type { Work } from './work.ts';

/** An object that the controller needs and may not find. */
export interface MissingObject {
  /** `Kind namespace/name`. */
  readonly label: string;
  readonly kind: string;
  readonly name: string;
  /** Undefined if an error names it. */
  readonly field: string | undefined;
  /** The API server says that it does not exist. A file may only have left it out. */
  readonly proven: boolean;
  /** The controller says that it does not exist. */
  readonly reported: boolean;
  readonly isSetting: boolean;
  /** The field's name only ends like the kind, as `bucketName` does like ObjectBucket, so it may name something else. */
  readonly guessed: boolean;
  /** Its namespace, if that is gone too. */
  readonly goneNamespace?: string;
  /** It cannot be created again. */
  readonly inTerminatingNamespace: boolean;
}

export interface Referents {
  readonly all: readonly Referent[];
  readonly missing: readonly MissingObject[];
  /** Those that exist, although an error says that they do not. */
  readonly restored: readonly Pick<MissingObject, 'label' | 'name'>[];
}

const SETTING =
  /Secret|Config|Class|Issuer|Credential|Store|Project|Account|Provider|Identity|Connection|Location|Repository|Role/i;
const MAX_INVENTORY = 100;

/** Such a kind holds only settings, so a copy does as well as the original. */
export function isSettingKind(kind: string): boolean {
  return SETTING.test(kind);
}

function labelOf({ type, reference }: Referent): string {
  return `${type.kind} ${[reference.namespace, reference.name].filter(Boolean).join('/')}`;
}

/** Objects in a status are meant to be deleted, and a field name may only hint at a kind. */
function isNeeded({ reference: { kind = '', field = '', name = '' }, type }: Referent): boolean {
  // No object of the kind can have such a name, so it belongs to another system.
  if ((name.includes(':') && !type.kind.includes('Role')) || (name.includes('.') && type.kind === 'Namespace'))
    return false;
  if (field.startsWith('status')) return type.kind === 'Secret';
  // What it was copied from, or made for, has no part in its cleanup.
  if (/\.(source|dataSource\w*|volumeSnapshotRef)\b/.test(field)) return type.kind === 'Secret';
  return type.kind.toLowerCase().endsWith(kind.toLowerCase()) || /Ref|ecret/.test(field);
}

/** A file that has a CRD was saved with its project's objects, so a lack of any of that kind means something. */
function isNotSeen({ lookup, type }: Referent): boolean {
  const isLeftOut = lookup.state === 'unknown' && lookup.code === 'omitted';
  return (
    lookup.state === 'absent' || (isLeftOut && isSettingKind(type.kind) && !isBuiltInGroup(groupOf(type.apiVersion)))
  );
}

/** Flux lists what it applied as IDs, where other controllers list references. */
function inventoryOf(object: CleanupObject, finalizer: string): ObjectReference[] {
  const { inventory = [], remote } = (object.status?.inventory && cleanupOf(object, finalizer)) ?? {};
  return (remote ? [] : inventory.slice(0, MAX_INVENTORY)).map(({ apiVersion, ...entry }) => ({
    ...entry,
    group: groupOf(apiVersion),
    field: 'status.inventory',
  }));
}

/** A name with no namespace may mean one of the controller's own objects, such as a cluster that it has registered. */
async function lookUpNear(
  object: CustomObject,
  reference: ObjectReference,
  { namespace: home }: Controller,
  view: ClusterView,
): Promise<Referent | undefined> {
  const own = await lookUpReference(object, reference, view);
  if (own?.lookup.state !== 'absent' || reference.namespace || isBuiltInGroup(groupOf(own.type.apiVersion))) return own;
  // The API server's error does not say in which namespace the controller looked.
  const everywhere = reference.field
    ? []
    : itemsIn(await view.list(own.type, { fields: { 'metadata.name': reference.name ?? '' } }));
  const namespace = reference.field ? home : everywhere.length === 1 && everywhere[0]?.metadata.namespace;
  if (!namespace) return own;
  const central = await lookUpReference(object, { ...reference, namespace }, view);
  return central?.lookup.state === 'found' ? central : own;
}

export async function gatherReferents(
  { object, finalizer, controller }: Pick<Work, 'finalizer' | 'controller'> & { readonly object: CustomObject },
  said: readonly Said[],
  view: ClusterView,
): Promise<Referents> {
  const references = [...(object.references ?? []), ...inventoryOf(object, finalizer)];
  const types = await knownTypes(view);
  const absences = said.filter((each) => /^(missing-dependency|already-gone)$/.test(each.class));
  const notFound = absences
    .flatMap((each) => each.object ?? [])
    .filter(({ kind }) => kind !== 'CustomResourceDefinition')
    .map(({ kind: word, namespace, name }): ObjectReference => {
      const type = types.find(({ kind, resource }) => [kind.toLowerCase(), resource].includes(word.toLowerCase()));
      const inSpec = references.find((each) => each.name === name);
      return { kind: type?.kind ?? word, namespace: inSpec?.namespace ?? namespace, name };
    });
  const lookups = await Promise.all(
    [...notFound, ...references].map((each) => lookUpNear(object, each, controller, view)),
  );
  const isItself = (each: KubeObject | undefined): boolean =>
    each !== undefined && identityOf(each) === identityOf(object);
  const all = uniqueBy(
    // A name in a spec may be that of the object's own resource.
    lookups.filter((each) => each !== undefined).filter(({ lookup }) => !isItself(objectIn(lookup))),
    labelOf,
  );
  const isQuoted = ({ reference, type }: Referent): boolean =>
    notFound.some(({ kind, name }) => name === reference.name && kind === type.kind);
  // Not every controller passes on the API server's own words.
  const isHinted = ({ reference: { name = '' }, type, lookup }: Referent): boolean =>
    lookup.state === 'absent' &&
    name !== nameOf(object) &&
    absences.some(({ text }) => text.includes(name) && text.toLowerCase().includes(type.kind.toLowerCase()));
  // RBAC refuses a controller that impersonates a ServiceAccount that is gone, and does not say that it is.
  const isImpersonated = ({ reference: { namespace = '', name = '' }, type, lookup }: Referent): boolean =>
    type.kind === 'ServiceAccount' &&
    lookup.state === 'absent' &&
    said.some(({ rule }) => rule?.user === userNameOf({ namespace, name }));
  const isReported = (each: Referent): boolean => isQuoted(each) || isHinted(each) || isImpersonated(each);
  // Kubernetes' own controllers follow nothing that the object refers to.
  const readsSpec = !runsInControllerManager(finalizer);
  const missing = all
    .filter((each) =>
      isReported(each) ? each.lookup.state !== 'found' : readsSpec && isNotSeen(each) && isNeeded(each),
    )
    .map(async (each): Promise<MissingObject> => {
      const { namespace, field, name = '' } = each.reference;
      const home = namespace ? await view.get('Namespace', namespace) : undefined;
      return {
        label: labelOf(each),
        kind: each.type.kind,
        name,
        field,
        isSetting: isSettingKind(each.type.kind),
        guessed: each.type.kind.length > (each.reference.kind ?? '').length && field?.endsWith('Name') === true,
        goneNamespace: home?.state === 'absent' && namespace !== object.metadata.namespace ? namespace : undefined,
        proven: each.lookup.state === 'absent' && each.lookup.proven,
        reported: isReported(each),
        inTerminatingNamespace: home?.state === 'found' && isTerminating(home.value),
      };
    });
  const restored = all
    .filter((each) => each.lookup.state === 'found' && isReported(each))
    .map((each) => ({ label: labelOf(each), name: each.reference.name ?? '' }));
  return { all, missing: await Promise.all(missing), restored };
}
