// Which objects are protected, by the label or by the policy's `protect`.
import pMap from 'p-map';
import { NOT_LISTED } from '../../impact/search.ts';
import type { Gap, Taken } from '../../impact/types.ts';
import type { User } from '../../kube/admission/request.ts';
import { qualifiedResource } from '../../kube/discovery.ts';
import {
  controllerOf,
  fullName,
  groupOf,
  isKind,
  isTerminating,
  type KubeObject,
  kindKey,
  kindOf,
  nameOf,
  type ResourceType,
} from '../../kube/kinds.ts';
import { type ClusterView, hasFailed, itemsIn, objectIn, omitted, type Unknown } from '../../kube/view.ts';
import { flatMapAsync } from '../../util/concurrent.ts';
import { sanitize, truncate } from '../../util/text.ts';
import type { Protection } from '../rule.ts';

export const PROTECT_LABEL = 'graceguard.dev/protect';

export interface ProtectionContext {
  readonly view: ClusterView;
  readonly now: number;
  readonly protections: readonly Protection[];
  /** Undefined outside admission, where an entry that names callers does not apply. */
  readonly user?: User | undefined;
}

export interface Protected extends Taken {
  /** The object that has the protection. For a PV, that may be its PVC. */
  readonly holder: KubeObject;
  /** Undefined for the label. */
  readonly entry: Protection['entry'] | undefined;
}

export interface ProtectedObjects {
  readonly found: readonly Protected[];
  /** The reads that failed, and could hide one more. */
  readonly gaps: readonly Gap[];
}

export function hasProtectLabel(object: KubeObject | undefined): boolean {
  return object?.metadata.labels?.[PROTECT_LABEL] === 'true';
}

export function gapOf({ code, reason }: Unknown<unknown>, resource: string, namespace?: string, name?: string): Gap {
  return { resource, namespace, name, code, reason, hidesDisk: true };
}

/** Its namespace is read only if an entry selects on that namespace's labels. */
async function ownProtectionOf(
  object: KubeObject,
  { view, now, protections, user }: ProtectionContext,
  gaps: Gap[],
): Promise<Pick<Protected, 'holder' | 'entry'> | undefined> {
  const { namespace, labels = {} } = object.metadata;
  const subject = {
    kind: object.kind ?? '',
    group: groupOf(object.apiVersion ?? ''),
    namespace,
    name: nameOf(object),
    labels,
    user,
  };
  const possible = protections.filter((each) => each.isActive(now) && each.covers(subject) !== false);
  const certain = possible.find((each) => each.covers(subject));
  // An entry comes first, since removing the label would not lift it.
  if (certain || possible.length === 0)
    return certain || hasProtectLabel(object) ? { holder: object, entry: certain?.entry } : undefined;
  const home = await view.get('Namespace', namespace ?? '');
  const namespaceLabels = objectIn(home)?.metadata.labels ?? {};
  const chosen =
    home.state === 'found' ? possible.find((each) => each.covers({ ...subject, namespaceLabels })) : undefined;
  if (chosen || hasProtectLabel(object)) return { holder: object, entry: chosen?.entry };
  if (home.state !== 'found')
    gaps.push(gapOf(home.state === 'unknown' ? home : omitted('not found'), 'namespaces', undefined, namespace));
  return undefined;
}

/** Deleting a PV takes the disk from under its PVC. */
async function claimOn({ object, link }: Taken, view: ClusterView, gaps: Gap[]): Promise<KubeObject | undefined> {
  if (!isKind(object, 'PersistentVolume') || link === 'reclaim') return undefined;
  const { namespace, name, uid } = object.spec?.claimRef ?? {};
  if (!name || object.status?.phase === 'Released') return undefined;
  const lookup = await view.get('PersistentVolumeClaim', name, namespace);
  if (lookup.state === 'unknown' && hasFailed(lookup))
    gaps.push(gapOf(lookup, 'persistentvolumeclaims', namespace, name));
  const claim = objectIn(lookup);
  return uid && claim?.metadata.uid && uid !== claim.metadata.uid ? undefined : claim;
}

/**
 * What goes all the time in a healthy cluster: a pod that its controller replaces or no longer wants, and the generic
 * ephemeral volume of a pod. Protecting those would stop every drain.
 */
function isRoutine({ object, via, link }: Taken, podsMove: boolean): boolean {
  if (isKind(object, 'Pod'))
    return (
      controllerOf(object) !== undefined && (podsMove || isTerminating(object) || link === 'scale' || link === 'node')
    );
  if (!isKind(object, 'PersistentVolumeClaim') || !isKind(via, 'Pod')) return false;
  return Boolean(
    via.spec?.volumes?.some(({ name, ephemeral }) => ephemeral && `${nameOf(via)}-${name}` === nameOf(object)),
  );
}

/** `podsMove` is for an eviction or a recovery, whose pods start again elsewhere. */
export async function protectedAmong(
  objects: readonly Taken[],
  context: ProtectionContext,
  podsMove = false,
): Promise<ProtectedObjects> {
  const gaps: Gap[] = [];
  const routine = new Set(objects.filter((each) => isRoutine(each, podsMove)).map(({ object }) => object));
  const look = async (taken: Taken): Promise<Protected[]> => {
    if (routine.has(taken.object) || (taken.link === 'reclaim' && taken.via && routine.has(taken.via))) return [];
    const own = await ownProtectionOf(taken.object, context, gaps);
    const claim = own ? undefined : await claimOn(taken, context.view, gaps);
    const protection = own ?? (claim && (await ownProtectionOf(claim, context, gaps)));
    return protection ? [{ ...taken, ...protection }] : [];
  };
  return { found: await flatMapAsync(objects, look), gaps };
}

export function asNamed(object: KubeObject): Taken {
  return { object, via: undefined, link: 'named' };
}

/** Few at a time, since the webhook's other rules wait in the same queue. */
const LISTS_AT_ONCE = 4;

/**
 * The protected objects of these types, in these namespaces or, with none given, in the whole cluster. RBAC seldom
 * allows every type, so a refusal is a gap only for a type that `protect` covers.
 */
export async function searchProtected(
  types: readonly ResourceType[],
  namespaces: readonly string[] | undefined,
  context: ProtectionContext,
): Promise<ProtectedObjects> {
  const { view, now, protections } = context;
  const gaps: Gap[] = [];
  const places = types
    .filter((type) => !NOT_LISTED.test(kindKey(type)) && (type.namespaced || !namespaces))
    .flatMap((type) => (namespaces ?? [undefined]).map((namespace) => ({ type, namespace })));
  const list = async ({ type, namespace }: (typeof places)[number]): Promise<readonly KubeObject[]> => {
    const isListed = protections.some((each) => each.isActive(now) && each.mayCover(type, namespace));
    const lookup = await view.list(
      kindOf(type) ?? type,
      isListed ? { namespace } : { namespace, labels: { [PROTECT_LABEL]: 'true' } },
    );
    if (
      lookup.state === 'unknown' &&
      (isListed ? hasFailed(lookup) : lookup.code === 'failed' || lookup.code === 'cut-short')
    )
      gaps.push(gapOf(lookup, qualifiedResource(type), namespace));
    return itemsIn(lookup);
  };
  const candidates = (await pMap(places, list, { concurrency: LISTS_AT_ONCE })).flat();
  const among = await protectedAmong(candidates.map(asNamed), context);
  return { found: among.found, gaps: [...gaps, ...among.gaps] };
}

export function describeSource(entry: Protected['entry']): string {
  if (!entry) return `by the label ${PROTECT_LABEL}.`;
  const until = entry.expires ? ` until ${entry.expires}` : '';
  const reason = entry.reason ? `: ${truncate(sanitize(entry.reason), 200).replace(/[.!]$/, '')}` : '';
  return `by the policy${until}${reason}.`;
}

/** Directly follows "X is protected". */
export function describeProtection({ object, holder, entry }: Protected): string {
  return `${holder === object ? '' : `, like its PVC ${fullName(holder)},`} ${describeSource(entry)}`;
}
