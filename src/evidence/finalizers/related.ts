// Sorts the objects around a Terminating object by how they relate to its finalizers. It reads nothing.

import {
  type CustomObject,
  groupOf,
  identityOf,
  isKind,
  isTerminating,
  type KubeObject,
  kindOf,
  nameOf,
  type ObjectReference,
  type Workload,
} from '../../kube/kinds.ts';
import { isBeingDrained } from '../../kube/nodes/eviction.ts';
import { readinessOf } from '../../kube/pods/workload.ts';
import { CLAIM_PROTECTION, VOLUME_PROTECTION } from '../../kube/storage/volumes.ts';
import { objectIn } from '../../kube/view.ts';
import { unique, uniqueBy } from '../../util/collections.ts';
import { parseTime } from '../../util/time.ts';
import { isBuiltInGroup } from '../controllers/clues.ts';
import { type ObjectIndex, parentsNamedBy } from '../objects/nearby.ts';
import { canMean, familyOf, pointsUp, type Referent } from '../objects/references.ts';
import { holdersOf, isHeldFor, isSelectedBy } from './namesake.ts';
import { isWait, type Said } from './said.ts';

export interface RelatedObjects {
  /** They are being deleted too, so each has its own cause. */
  readonly terminating: readonly KubeObject[];
  /** The same, but only a name or a label ties them to the object. */
  readonly guessed: readonly KubeObject[];
  /** They block the deletion while they exist, and nobody has deleted them. */
  readonly undeleted: readonly KubeObject[];
  /** Those of `undeleted` that the controller asks to have deleted. */
  readonly named: readonly KubeObject[];
  /** Those of `undeleted` that refer to the object, and whose kind is a custom one that does not suggest data or work. */
  readonly referring: readonly KubeObject[];
  /** Dependents that the garbage collector should have deleted. */
  readonly uncollected: readonly KubeObject[];
  /** Dependents that are newer than the deletion. */
  readonly recreated: readonly KubeObject[];
  /** Custom objects and workloads that it owns and that nobody has deleted. The garbage collector waits until it is gone. */
  readonly owned: readonly KubeObject[];
  /** The workloads with a ready pod that it owns, lists in its status, or is named in a label of. */
  readonly running: readonly KubeObject[];
  /** The Secrets that it owns. */
  readonly secrets: readonly KubeObject[];
  /** They refer to the object, and are known to need it no longer. */
  readonly finished: readonly KubeObject[];
  /** Nothing refers to the object, but an error suggests a user, and their kind, label or name fits. */
  readonly suspects: readonly KubeObject[];
  /** They refer to the object, but nothing shows that they block it. */
  readonly users: readonly KubeObject[];
}

interface Surroundings {
  readonly said: readonly Said[];
  readonly around: readonly ObjectIndex[];
  readonly pods: readonly KubeObject[];
  readonly referents: readonly Referent[];
  /** From `deletedFor`. */
  readonly kept: readonly KubeObject[];
  /** The controller reports no failure, so it may be waiting for something that it does not name. */
  readonly isQuiet: boolean;
}

/** Deleting one of these loses data, or work that would end by itself. */
const HOLDS_DATA = /Snapshot|Backup|Volume|Disk|Bucket|Database|Topic|(Cluster|Workload|Job|Run|Workflow)$/;
const MAX_OF_KIND = 100;
const PROTECTS = /(?<![a-z])(protect|in-?use|exists|usage|lock)/i;

/** Such a finalizer waits, without a word, for as long as anything uses the object. */
export function protectsWhileUsed(finalizer: string): boolean {
  return PROTECTS.test(finalizer) && finalizer !== CLAIM_PROTECTION && finalizer !== VOLUME_PROTECTION;
}

/** A snapshot needs its source only until it is ready, and a PVC needs its own only until it is bound. */
function isDoneWith(referrer: CustomObject, object: KubeObject): boolean {
  const isSource = object.metadata.finalizers?.some((each) => /source-protection$/.test(each));
  const isAtWork = referrer.status?.conditions?.some(({ type, status }) => type === 'Progressing' && status === 'True');
  if (isSource && /(?<!^Volume)(Snapshot|Backup)$/.test(`${referrer.kind}`))
    return !isAtWork && !referrer.errors?.length;
  // It is the snapshot that uses its content.
  if (referrer.kind === 'VolumeSnapshotContent') return true;
  if (referrer.kind === 'VolumeSnapshot') return isKind(object, 'PersistentVolumeClaim') && !referrer.errors?.length;
  const isCopied = object.kind === 'VolumeSnapshot' || isKind(object, 'PersistentVolumeClaim');
  return isKind(referrer, 'PersistentVolumeClaim') && isCopied && referrer.status?.phase === 'Bound';
}

function referencesTo(object: KubeObject, referrer: CustomObject): ObjectReference[] {
  const { namespace } = object.metadata;
  return (referrer.references ?? []).filter(
    (each) =>
      each.name === nameOf(object) &&
      canMean(referrer, each, object) &&
      (!namespace || (each.namespace ?? referrer.metadata.namespace ?? namespace) === namespace),
  );
}

function namesKind(message: string, { kind = '' }: KubeObject): boolean {
  return new RegExp(`\\b${kind.replace(/\W/g, '')}`, 'i').test(message);
}

/**
 * The words that may be the names of objects. An operator often names its main object after its namespace, so a
 * namespace is left out, whether it stands before a slash or after the word.
 */
function namesIn(message: string, namespace: string | undefined): string[] {
  const words = message.replace(/\bnamespace\W{1,4}[a-z0-9-]+/gi, ' ').match(/[a-z0-9][a-z0-9.-]*[a-z0-9]\/?/g) ?? [];
  return unique(words.filter((word) => word !== `${namespace}/`).map((word) => word.replace('/', '')));
}

/** As in "pool a of cluster b is in use": b is where the trouble is, and holds far more than this object. */
function isPlaceIn(message: string, object: KubeObject): boolean {
  const name = nameOf(object).replace(/\W/g, '\\$&');
  const place = `\\b(?:in|of|on|from) (?:the )?(?:[\\w.]{1,99}[ /:]{1,2})?\\W{0,2}(?:[\\w-]{1,63}/)?${name}(?![\\w-])`;
  return new RegExp(place).test(message);
}

/** The objects that an error names. The error must also give the kind, unless the object is of the same project. */
function mentionedIn(waits: readonly Said[], object: KubeObject, around: readonly ObjectIndex[]): KubeObject[] {
  const isNear = ({ metadata: { namespace } }: KubeObject, message: string): boolean =>
    !namespace || !object.metadata.namespace || namespace === object.metadata.namespace || message.includes(namespace);
  return waits.flatMap(({ text: message }) =>
    namesIn(message, object.metadata.namespace)
      .flatMap((word) => around.flatMap(({ byName }) => byName.get(word) ?? []))
      .filter((each) => isNear(each, message))
      .filter(
        (each) =>
          namesKind(message, each) ||
          (familyOf(each.apiVersion) === familyOf(object.apiVersion) &&
            ![nameOf(object), object.metadata.namespace].includes(nameOf(each)) &&
            !kindOf(each)),
      ),
  );
}

/** Its neighbours from the same project, of a kind that an error says uses it. The error's subject is not that kind. */
function ofKindsIn(waits: readonly Said[], object: KubeObject, around: readonly ObjectIndex[]): KubeObject[] {
  const uses = waits.filter((each) => each.class === 'in-use' || /wait.{0,200}(delet|remov)/i.test(each.text));
  if (uses.length === 0 || kindOf(object)) return [];
  const parents = [nameOf(object), ...parentsNamedBy(object)];
  const words = new Set(uses.flatMap(({ text }) => text.match(/(?<=.)\b[A-Z]\w*\b(?! controller)/g) ?? []));
  return around
    .flatMap(({ byPlace }) =>
      [...words].flatMap((word) => {
        const byKind = byPlace.get(object.metadata.namespace ?? '');
        return (byKind?.get(word) ?? byKind?.get(word.replace(/s$/, '')))?.slice(0, MAX_OF_KIND) ?? [];
      }),
    )
    .filter(({ kind, apiVersion }) => kind !== object.kind && familyOf(apiVersion) === familyOf(object.apiVersion))
    .filter((each) => parentsNamedBy(each).every((name) => parents.includes(name)));
}

/** Those with a label such as `example.com/subnet: NAME`, for a Subnet. */
function labelledWith(object: KubeObject, around: readonly ObjectIndex[]): KubeObject[] {
  const key = `${object.kind?.toLowerCase()}/${nameOf(object)}`;
  return kindOf(object) ? [] : around.flatMap(({ byKindLabel }) => byKindLabel.get(key)?.slice(0, MAX_OF_KIND) ?? []);
}

/** A server may refuse a delete for the sake of another entry, and say so in words that are all its own. */
function suspectsIn(said: readonly Said[], object: KubeObject, around: readonly ObjectIndex[]): KubeObject[] {
  const isNeighbour = (each: KubeObject): boolean =>
    !isTerminating(each) &&
    each.kind !== object.kind &&
    familyOf(each.apiVersion) === familyOf(object.apiVersion) &&
    (!object.metadata.namespace || each.metadata.namespace === object.metadata.namespace);
  const isRefused = said.some(
    ({ sign, text }) => /^(server-error|rejected)$/.test(sign) && text.includes(`"${nameOf(object)}"`),
  );
  const alike = [
    ...(said.some((each) => each.class === 'in-use' && !each.nearby) ? labelledWith(object, around) : []),
    ...(isRefused && !kindOf(object) ? around.flatMap(({ byName }) => byName.get(nameOf(object)) ?? []) : []),
  ];
  return [...ofKindsIn(said.filter(isWait), object, around), ...alike.filter(isNeighbour)];
}

/** Many controllers tie what they create by a label or a name alone, delete it themselves, and wait for it to go. */
function companionsOf(object: KubeObject, around: readonly ObjectIndex[]): KubeObject[] {
  const { namespace, deletionTimestamp = '' } = object.metadata;
  if (kindOf(object)) return [];
  return around
    .flatMap(({ terminatingByParent, byName }) => [
      ...[...(terminatingByParent.get(nameOf(object)) ?? []), ...labelledWith(object, around)].filter(
        (each) => each.kind !== object.kind && familyOf(each.apiVersion) === familyOf(object.apiVersion),
      ),
      ...(byName.get(nameOf(object)) ?? []).filter((each) => isKind(each, 'PersistentVolumeClaim')),
    ])
    .filter(
      ({ metadata }) =>
        (metadata.deletionTimestamp ?? '') >= deletionTimestamp && (!namespace || metadata.namespace === namespace),
    );
}

/** An operator that sets no owner references deletes its workloads itself, and finds them by a label. */
function workloadsLabelledFor(object: KubeObject, around: readonly ObjectIndex[]): KubeObject[] {
  const family = familyOf(object.apiVersion);
  const byKind = around[0]?.byPlace.get(object.metadata.namespace ?? '');
  return ['StatefulSet', 'Deployment']
    .flatMap((kind) => byKind?.get(kind)?.slice(0, MAX_OF_KIND) ?? [])
    .filter(({ metadata: { labels = {} } }) =>
      Object.entries(labels).some(
        ([key, value]) => value === nameOf(object) && key.includes('/') && familyOf(key) === family,
      ),
    );
}

function isRunning(object: KubeObject): boolean {
  return (
    groupOf(object.apiVersion ?? '') === 'apps' &&
    !isTerminating(object) &&
    Boolean(readinessOf(object as Workload)?.ready)
  );
}

function isWaitedFor(dependent: KubeObject): boolean {
  const group = groupOf(dependent.apiVersion ?? '');
  return group === 'apps'
    ? dependent.kind !== 'ControllerRevision'
    : !isBuiltInGroup(group) && !dependent.kind?.endsWith('Usage');
}

export function relatedTo(
  object: KubeObject,
  { said, around, pods, referents, kept, isQuiet }: Surroundings,
): RelatedObjects {
  const waits = said.filter(isWait);
  const { uid = '', finalizers = [], ownerReferences = [], deletionTimestamp } = object.metadata;
  const others = (objects: readonly KubeObject[]): KubeObject[] =>
    uniqueBy(objects, identityOf).filter((each) => identityOf(each) !== identityOf(object));
  const notOwner = ({ metadata }: KubeObject): boolean => !ownerReferences.some((owner) => owner.uid === metadata.uid);
  // A VolumeSnapshot waits for its content, and never the reverse.
  const isBoundTo = (each: KubeObject): boolean =>
    referencesTo(object, each).some(({ field }) => field?.startsWith('status.bound'));
  const dependents = others([...around.flatMap(({ byOwner }) => byOwner.get(uid) ?? []), ...pods]);
  const referrers = others(
    around
      .flatMap(({ byReferredName }) => byReferredName.get(nameOf(object)) ?? [])
      .filter((each) => referencesTo(object, each).length > 0),
  ).filter((each) => notOwner(each) && !isBoundTo(each));
  const mentioned = others(mentionedIn(waits, object, around)).filter(notOwner);
  const referred = referents.flatMap(({ lookup }) => objectIn(lookup) ?? []).filter(notOwner);

  const deployed = referents.flatMap(({ lookup, reference }) =>
    reference.field?.startsWith('status') ? (objectIn(lookup) ?? []) : [],
  );
  const children = referents
    .flatMap(({ lookup, reference }) => (pointsUp(reference) ? [] : (objectIn(lookup) ?? [])))
    .filter(
      (each) =>
        notOwner(each) && !isBoundTo(each) && !isKind(each, 'Namespace') && !/(Secret|Class)$/.test(`${each.kind}`),
    );
  const selecting = around
    .flatMap(({ bySelectedKind }) => bySelectedKind.get(object.kind?.toLowerCase() ?? '') ?? [])
    .filter((each) => isSelectedBy(object, each));
  const members = [
    ...referrers.filter((each) => referencesTo(object, each).some(pointsUp) || isDoneWith(each, object)),
    ...selecting,
  ];

  const blocks = ({ metadata }: KubeObject): boolean =>
    Boolean(metadata.ownerReferences?.some((owner) => owner.uid === uid && owner.blockOwnerDeletion));
  const blocking = finalizers.includes('foregroundDeletion') ? dependents.filter(blocks) : [];
  const holders = holdersOf(object, around);
  const isNamedKind = (each: KubeObject): boolean => waits.some(({ text }) => namesKind(text, each));
  // A kind's controller may put a finalizer with its own name on what its objects use.
  const guardsFor = ({ kind = '' }: KubeObject): boolean =>
    kind !== object.kind && finalizers.some((each) => each.endsWith(`/${kind.toLowerCase()}`));
  const using = others([...referrers, ...dependents.filter((each) => !kindOf(each) && guardsFor(each))]).filter(
    (each) => (finalizers.some(protectsWhileUsed) || isNamedKind(each) || guardsFor(each)) && !isDoneWith(each, object),
  );
  // A reference in a spec is a wish. One in a status shows what the controller has really handed out.
  const admitted = using.filter((each) => referencesTo(object, each).some(({ field }) => field?.startsWith('status')));
  const holding = admitted.length > 0 ? admitted : using;
  const recreated = blocking.filter(
    ({ metadata }) =>
      (parseTime(metadata.creationTimestamp) ?? 0) > (parseTime(deletionTimestamp) ?? Number.POSITIVE_INFINITY),
  );
  const isNeeded = (each: KubeObject): boolean => referred.some((other) => identityOf(other) === identityOf(each));
  const undeleted = others([...holding, ...mentioned.filter((each) => !isNeeded(each))]).filter(
    (each) => !isTerminating(each) && !blocking.includes(each),
  );
  // A name alone may be a coincidence, which is too little to print a delete for.
  const asked = waits
    .filter((wait) => wait.class === 'in-use')
    .flatMap((wait) =>
      mentionedIn([wait], object, around).filter(
        (each) => referrers.includes(each) || (namesKind(wait.text, each) && !isPlaceIn(wait.text, each)),
      ),
    )
    .map(identityOf);
  const terminating = others([
    ...[...dependents, ...holding, ...mentioned, ...members, ...children].filter(
      (each) => isTerminating(each) && (blocking.includes(each) || !isHeldFor(each, object)),
    ),
    ...holders.filter(isTerminating),
    ...referred.filter((each) => isKind(each, 'Node') && isBeingDrained(each)),
  ]);
  const isApart = (each: KubeObject): boolean => notOwner(each) && !isNeeded(each);
  return {
    terminating,
    guessed:
      terminating.length > 0 || !isQuiet ? [] : others([...kept, ...companionsOf(object, around).filter(isApart)]),
    undeleted,
    // Kubernetes' own kinds are pods, disks and the like, which are in use for as long as they exist.
    named: undeleted.filter((each) => asked.includes(identityOf(each)) && !kindOf(each) && each.apiVersion !== 'v1'),
    referring: undeleted.filter((each) => holding.includes(each) && !kindOf(each) && !HOLDS_DATA.test(`${each.kind}`)),
    uncollected: blocking.filter((each) => !isTerminating(each) && !recreated.includes(each)),
    recreated,
    owned: dependents.filter((each) => !isTerminating(each) && isWaitedFor(each)),
    running: others([...dependents, ...deployed, ...workloadsLabelledFor(object, around)]).filter(isRunning),
    secrets: dependents.filter(({ kind, apiVersion }) => kind === 'Secret' && apiVersion === 'v1'),
    finished: referrers.filter((each) => isDoneWith(each, object) && each.kind !== 'VolumeSnapshotContent'),
    suspects: referrers.length > 0 ? [] : others(suspectsIn(said, object, around)).filter(isApart),
    users: others([...members, ...holders.filter(notOwner)]).filter(
      (each) =>
        !isTerminating(each) && !using.includes(each) && !dependents.includes(each) && !isDoneWith(each, object),
    ),
  };
}
