// The other objects that a finalizer waits for, and those that its controller needs.

import type { Complaint } from '../../evidence/objects/complaints.ts';
import { type Neighbours, neighboursOf } from '../../evidence/objects/neighbours.ts';
import {
  canMean,
  familyOf,
  knownTypes,
  lookUpReference,
  pointsUp,
  type Referent,
} from '../../evidence/objects/references.ts';
import { qualifiedResource } from '../../kube/discovery.ts';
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
import { type ClusterView, itemsIn, objectIn, omitted } from '../../kube/view.ts';
import { unique, uniqueBy } from '../../util/collections.ts';
import { some } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import { about } from '../phrases.ts';
import type { Evidence } from '../types.ts';

/** Something that the controller needs, and may not find. */
export interface Missing {
  /** `Kind namespace/name`. */
  readonly label: string;
  /** The controller or the API server says so. A file may only have left it out. */
  readonly certain: boolean;
  /** Its namespace is being deleted, and takes no new object. */
  readonly lost: boolean;
}

export interface Blockers {
  /** Being deleted themselves, so each has a cause of its own. */
  readonly ending: readonly KubeObject[];
  /** They keep the object for as long as they exist, and nobody has deleted them. */
  readonly standing: readonly KubeObject[];
  /** Dependents that the garbage collector should have deleted, and has not. */
  readonly uncollected: readonly KubeObject[];
  /** Dependents that are newer than the deletion. */
  readonly remade: readonly KubeObject[];
  /** They name the object, but nothing says that they keep it. */
  readonly users: readonly KubeObject[];
  readonly missing: readonly Missing[];
  readonly evidence: readonly Evidence[];
}

const PROTECTS = /protect|in-?use|exists|usage|lock/i;
const NOT_FOUND =
  /([A-Za-z]+)(?:\.[\w.-]+)? \\*["'](?:([a-z0-9-]+)\/)?([a-z0-9][a-z0-9.-]*)\\*["'] (?:is |was )?not found/g;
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

/** Objects whose name, and kind or project, a controller's complaint gives. */
function mentionedIn(messages: readonly string[], object: KubeObject, around: readonly Neighbours[]): KubeObject[] {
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

async function referentsOf(
  object: CustomObject,
  messages: readonly string[],
  view: ClusterView,
): Promise<{ referents: Referent[]; missing: Missing[]; evidence: Evidence[] }> {
  const types = await knownTypes(view);
  const reported = messages
    .flatMap((message) => [...message.matchAll(NOT_FOUND)])
    .map(([, word = '', namespace, name]): ObjectReference => {
      const type = types.find(({ kind, resource }) => [kind.toLowerCase(), resource].includes(word.toLowerCase()));
      const inSpec = object.references?.find((each) => each.name === name);
      return { field: 'its error', kind: type?.kind ?? word, namespace: namespace ?? inSpec?.namespace, name };
    });
  const looked = await Promise.all(
    [...reported, ...(object.references ?? [])].map((each) => lookUpReference(object, each, view)),
  );
  const label = ({ type, reference }: Referent): string =>
    `${type.kind} ${[reference.namespace, reference.name].filter(Boolean).join('/')}`;
  const referents = uniqueBy(
    looked.filter((each) => each !== undefined),
    label,
  );
  const isReported = ({ reference }: Referent): boolean => reported.some(({ name }) => name === reference.name);
  // What a status lists is meant to go, and a field's name may only hint at a kind.
  const isNeeded = ({ reference: { kind = '', field = '' }, type }: Referent): boolean =>
    field.startsWith('status')
      ? type.kind === 'Secret'
      : type.kind.toLowerCase().endsWith(kind.toLowerCase()) || /Ref|ecret/.test(field);
  const isMissing = (each: Referent): boolean =>
    each.lookup.state === 'absent'
      ? isReported(each) || isNeeded(each)
      : each.lookup.state === 'unknown' && isReported(each);
  const evidence = referents.flatMap((each) => {
    if (each.lookup.state === 'found')
      return isReported(each) ? [about(object, `${label(each)}, which its error calls missing, exists now.`)] : [];
    const absence = each.lookup.state === 'absent' && each.lookup.proven ? 'does not exist' : 'was not seen';
    return isMissing(each) ? [about(object, `${label(each)}, named in ${each.reference.field}, ${absence}.`)] : [];
  });
  const missing = referents.filter(isMissing).map(async (each) => {
    const { namespace } = each.reference;
    const home = namespace ? objectIn(await view.get('Namespace', namespace)) : undefined;
    const certain = isReported(each) || (each.lookup.state === 'absent' && each.lookup.proven);
    return { label: label(each), certain, lost: home !== undefined && isTerminating(home) };
  });
  return { referents, missing: await Promise.all(missing), evidence };
}

export async function blockersOf(
  object: KubeObject,
  complaints: readonly Complaint[],
  view: ClusterView,
): Promise<Blockers> {
  const { uid = '', namespace, finalizers = [], ownerReferences = [], deletionTimestamp } = object.metadata;
  const messages = complaints.map(({ message }) => message);
  const [around, pods, { referents, missing, evidence }] = await Promise.all([
    neighboursOf(object, view),
    uid && (namespace || finalizers.includes('foregroundDeletion'))
      ? view.list('Pod', { namespace, ownedBy: uid })
      : omitted('not needed'),
    referentsOf(object, messages, view),
  ]);
  const others = (objects: readonly KubeObject[]): KubeObject[] =>
    uniqueBy(objects, identityOf).filter((each) => identityOf(each) !== identityOf(object));
  const notOwner = ({ metadata }: KubeObject): boolean => !ownerReferences.some((owner) => owner.uid === metadata.uid);
  const dependents = others([...around.flatMap(({ byOwner }) => byOwner.get(uid) ?? []), ...itemsIn(pods)]);
  const referrers = others(
    around
      .flatMap(({ byReferredName }) => byReferredName.get(nameOf(object)) ?? [])
      .filter((each) => referencesTo(object, each).length > 0),
  ).filter(notOwner);
  const mentioned = others(mentionedIn(messages, object, around)).filter(notOwner);
  const referred = referents.flatMap(({ lookup }) => objectIn(lookup) ?? []).filter(notOwner);

  const made = referents
    .flatMap(({ lookup, reference }) => (pointsUp(reference) ? [] : (objectIn(lookup) ?? [])))
    .filter(notOwner);
  const members = referrers.filter((each) => referencesTo(object, each).some(pointsUp));

  const blocks = ({ metadata }: KubeObject): boolean =>
    Boolean(metadata.ownerReferences?.some((owner) => owner.uid === uid && owner.blockOwnerDeletion));
  const blocking = finalizers.includes('foregroundDeletion') ? dependents.filter(blocks) : [];
  const isProtected = finalizers.some(
    (name) => PROTECTS.test(name) && name !== CLAIM_PROTECTION && name !== VOLUME_PROTECTION,
  );
  const isNamedKind = ({ kind = '' }: KubeObject): boolean =>
    messages.some((message) => SAYS_WAITING.test(message) && message.toLowerCase().includes(kind.toLowerCase()));
  const keeping = referrers.filter((each) => isProtected || isNamedKind(each));
  const remade = blocking.filter(
    ({ metadata }) =>
      (parseTime(metadata.creationTimestamp) ?? 0) > (parseTime(deletionTimestamp) ?? Number.POSITIVE_INFINITY),
  );
  const isNeeded = (each: KubeObject): boolean => referred.some((other) => identityOf(other) === identityOf(each));
  const unread = around.flatMap((each) => each.unread).map(({ type }) => qualifiedResource(type));
  return {
    ending: others(
      [
        ...dependents,
        ...keeping,
        ...mentioned,
        ...members,
        ...made.filter((each) => !isKind(each, 'Namespace') && each.kind !== 'Secret'),
      ]
        .filter(isTerminating)
        .concat(referred.filter((each) => isKind(each, 'Node') && isBeingDrained(each))),
    ),
    standing: others([...keeping, ...mentioned.filter((each) => !isNeeded(each))]).filter(
      (each) => !isTerminating(each) && !blocking.includes(each),
    ),
    uncollected: blocking.filter((each) => !isTerminating(each) && !remade.includes(each)),
    remade,
    users: members.filter((each) => !isTerminating(each) && !keeping.includes(each) && !dependents.includes(each)),
    missing,
    evidence: [
      ...evidence,
      ...(unread.length > 0
        ? [{ source: 'lookup', text: `Could not list ${some(unique(unread))}, so something there may hold it.` }]
        : []),
    ],
  };
}
