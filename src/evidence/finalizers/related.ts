// Sorts the objects around a Terminating object by how they relate to its finalizers. It reads nothing.
import {
  type CustomObject,
  identityOf,
  isKind,
  isTerminating,
  type KubeObject,
  kindOf,
  nameOf,
  type ObjectReference,
} from '../../kube/kinds.ts';
import { isBeingDrained } from '../../kube/nodes/eviction.ts';
import { CLAIM_PROTECTION, VOLUME_PROTECTION } from '../../kube/storage/volumes.ts';
import { objectIn } from '../../kube/view.ts';
import { unique, uniqueBy } from '../../util/collections.ts';
import { parseTime } from '../../util/time.ts';
import type { ObjectIndex } from '../objects/nearby.ts';
import { canMean, familyOf, pointsUp, type Referent } from '../objects/references.ts';

export interface RelatedObjects {
  /** They are being deleted too, so each has its own cause. */
  readonly terminating: readonly KubeObject[];
  /** They block the deletion while they exist, and nobody has deleted them. */
  readonly undeleted: readonly KubeObject[];
  /** Dependents that the garbage collector should have deleted. */
  readonly uncollected: readonly KubeObject[];
  /** Dependents that are newer than the deletion. */
  readonly recreated: readonly KubeObject[];
  /** They refer to the object, but nothing shows that they block it. */
  readonly users: readonly KubeObject[];
}

interface Surroundings {
  readonly messages: readonly string[];
  readonly around: readonly ObjectIndex[];
  readonly pods: readonly KubeObject[];
  readonly referents: readonly Referent[];
}

const PROTECTS = /protect|in-?use|exists|usage|lock/i;
const SAYS_WAITING = /depend|in use|used by|still|remain|wait|referenc|exist|until|block|consum|attached|not empty/i;

function referencesTo(object: KubeObject, referrer: CustomObject): ObjectReference[] {
  const { namespace } = object.metadata;
  return (referrer.references ?? []).filter(
    (each) =>
      each.name === nameOf(object) &&
      canMean(referrer, each, object) &&
      (!namespace || (each.namespace ?? referrer.metadata.namespace ?? namespace) === namespace),
  );
}

/** The objects that an error names. The error must also give the kind, unless the object is of the same project. */
function mentionedIn(messages: readonly string[], object: KubeObject, around: readonly ObjectIndex[]): KubeObject[] {
  return messages
    .filter((message) => SAYS_WAITING.test(message))
    .flatMap((message) =>
      unique(message.match(/[a-z0-9][a-z0-9.-]*[a-z0-9]/g) ?? [])
        .flatMap((word) => around.flatMap(({ byName }) => byName.get(word) ?? []))
        .filter(
          (each) =>
            new RegExp(`\\b${each.kind?.replace(/\W/g, '')}`, 'i').test(message) ||
            (familyOf(each.apiVersion) === familyOf(object.apiVersion) &&
              nameOf(each) !== nameOf(object) &&
              !kindOf(each)),
        ),
    );
}

export function relatedTo(object: KubeObject, { messages, around, pods, referents }: Surroundings): RelatedObjects {
  const { uid = '', finalizers = [], ownerReferences = [], deletionTimestamp } = object.metadata;
  const others = (objects: readonly KubeObject[]): KubeObject[] =>
    uniqueBy(objects, identityOf).filter((each) => identityOf(each) !== identityOf(object));
  const notOwner = ({ metadata }: KubeObject): boolean => !ownerReferences.some((owner) => owner.uid === metadata.uid);
  const dependents = others([...around.flatMap(({ byOwner }) => byOwner.get(uid) ?? []), ...pods]);
  const referrers = others(
    around
      .flatMap(({ byReferredName }) => byReferredName.get(nameOf(object)) ?? [])
      .filter((each) => referencesTo(object, each).length > 0),
  ).filter(notOwner);
  const mentioned = others(mentionedIn(messages, object, around)).filter(notOwner);
  const referred = referents.flatMap(({ lookup }) => objectIn(lookup) ?? []).filter(notOwner);

  const children = referents
    .flatMap(({ lookup, reference }) => (pointsUp(reference) ? [] : (objectIn(lookup) ?? [])))
    .filter((each) => notOwner(each) && !isKind(each, 'Namespace') && each.kind !== 'Secret');
  const members = referrers.filter((each) => referencesTo(object, each).some(pointsUp));

  const blocks = ({ metadata }: KubeObject): boolean =>
    Boolean(metadata.ownerReferences?.some((owner) => owner.uid === uid && owner.blockOwnerDeletion));
  const blocking = finalizers.includes('foregroundDeletion') ? dependents.filter(blocks) : [];
  const isProtected = finalizers.some(
    (name) => PROTECTS.test(name) && name !== CLAIM_PROTECTION && name !== VOLUME_PROTECTION,
  );
  const isNamedKind = ({ kind = '' }: KubeObject): boolean =>
    messages.some((message) => SAYS_WAITING.test(message) && message.toLowerCase().includes(kind.toLowerCase()));
  const holding = referrers.filter((each) => isProtected || isNamedKind(each));
  const recreated = blocking.filter(
    ({ metadata }) =>
      (parseTime(metadata.creationTimestamp) ?? 0) > (parseTime(deletionTimestamp) ?? Number.POSITIVE_INFINITY),
  );
  const isNeeded = (each: KubeObject): boolean => referred.some((other) => identityOf(other) === identityOf(each));
  return {
    terminating: others([
      ...[...dependents, ...holding, ...mentioned, ...members, ...children].filter(isTerminating),
      ...referred.filter((each) => isKind(each, 'Node') && isBeingDrained(each)),
    ]),
    undeleted: others([...holding, ...mentioned.filter((each) => !isNeeded(each))]).filter(
      (each) => !isTerminating(each) && !blocking.includes(each),
    ),
    uncollected: blocking.filter((each) => !isTerminating(each) && !recreated.includes(each)),
    recreated,
    users: members.filter((each) => !isTerminating(each) && !holding.includes(each) && !dependents.includes(each)),
  };
}
