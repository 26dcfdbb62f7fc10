// What the cluster has now, where a backup is about to be restored. Every failed read throws.

import pMap from 'p-map';
import { type Api, statusOf } from '../cluster/client/api.ts';
import { pathOf, rootOf } from '../cluster/client/paths.ts';
import { readServed } from '../cluster/client/versions.ts';
import { liveView } from '../cluster/views/live.ts';
import {
  type Claim,
  identityOf,
  isKind,
  isTerminating,
  KINDS,
  type Kind,
  type KubeObject,
  kindKey,
  labelOfObject,
  nameOf,
  namespacesOf,
  type ObjectOf,
  type OwnerReference,
  ownersOf,
  type Pod,
  type ResourceType,
  type Volume,
} from '../kube/kinds.ts';
import type { WholeObject } from '../kube/schema/whole-object.ts';
import { unique, uniqueBy } from '../util/collections.ts';
import { flatMapAsync } from '../util/concurrent.ts';
import { messageOf, UserError } from '../util/errors.ts';

const AT_ONCE = { concurrency: 16 };

export interface ServedType extends ResourceType {
  /** With the status subresource, a create drops the status. */
  readonly hasStatus: boolean;
}

export interface RestoreSite {
  /** By `typeKey`. */
  readonly types: ReadonlyMap<string, ServedType>;
  /** By identity: the saved objects, their owners and their PVs, where something has that name now. */
  readonly present: ReadonlyMap<string, WholeObject>;
  /** A namespace that the user may not read is left out. The API server still refuses a create there. */
  readonly namespaces: ReadonlyMap<string, 'active' | 'terminating' | 'missing'>;
  /** All PVs, if the backup has one that is missing: another may have its disk. */
  readonly volumes: readonly Volume[];
}

export function typeKey({ apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>): string {
  return `${apiVersion} ${kind}`;
}

interface ResourceList {
  readonly resources?: readonly { readonly name: string; readonly kind: string; readonly namespaced: boolean }[];
}

async function typesServedAt(api: Api, apiVersion: string): Promise<ServedType[]> {
  const list = await api.find<ResourceList>({ path: rootOf(apiVersion) }).catch((error: unknown) => {
    throw new UserError(`cannot read the API ${apiVersion}: ${messageOf(error)}`);
  });
  const resources = list?.resources ?? [];
  const names = new Set(resources.map(({ name }) => name));
  return resources
    .filter(({ name }) => !name.includes('/'))
    .map(({ name, kind, namespaced }) => ({
      apiVersion,
      kind,
      resource: name,
      namespaced,
      hasStatus: names.has(`${name}/status`),
    }));
}

export async function readWholeObject(
  api: Api,
  type: ResourceType,
  named: KubeObject,
): Promise<WholeObject | undefined> {
  try {
    return await readServed<WholeObject>(api, {
      path: pathOf(type, named.metadata.namespace, nameOf(named)),
      exact: true,
    });
  } catch (error) {
    if (statusOf(error) === 404) return undefined;
    throw new UserError(`cannot read ${labelOfObject(named)}: ${messageOf(error)}`);
  }
}

/** An owner is in its dependent's namespace, unless its kind has none. */
export function ownerNamed(dependent: KubeObject, owner: OwnerReference, types: RestoreSite['types']): KubeObject {
  const namespace = (types.get(typeKey(owner))?.namespaced ?? true) ? dependent.metadata.namespace : undefined;
  return { apiVersion: owner.apiVersion, kind: owner.kind, metadata: { namespace, name: owner.name } };
}

export function volumeNamedBy(claim: WholeObject): KubeObject | undefined {
  const name = kindKey(claim) === 'PersistentVolumeClaim' ? claim.spec?.volumeName : undefined;
  return typeof name === 'string' && name
    ? { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name } }
    : undefined;
}

async function readNamespaces(api: Api, saved: readonly KubeObject[]): Promise<RestoreSite['namespaces']> {
  const states = new Map<string, 'active' | 'terminating' | 'missing'>();
  const read = async (name: string): Promise<void> => {
    const lookup = await liveView(api).get('Namespace', name);
    if (lookup.state === 'absent') states.set(name, 'missing');
    else if (lookup.state === 'found') states.set(name, isTerminating(lookup.value) ? 'terminating' : 'active');
    else if (lookup.code !== 'forbidden') throw new UserError(`cannot read namespace/${name}: ${lookup.reason}.`);
  };
  await pMap(namespacesOf(saved), read, AT_ONCE);
  return states;
}

export async function readRestoreSite(api: Api, saved: readonly WholeObject[]): Promise<RestoreSite> {
  const owners = saved.flatMap(ownersOf);
  const versions = unique([...saved, ...owners].flatMap(({ apiVersion }) => apiVersion ?? []));
  const served = await flatMapAsync(versions, (apiVersion) => typesServedAt(api, apiVersion));
  const types = new Map(served.map((type) => [typeKey(type), type]));
  const related = saved.flatMap((object) => [
    ...ownersOf(object).map((owner) => ownerNamed(object, owner, types)),
    ...[volumeNamedBy(object) ?? []].flat(),
  ]);
  const present = new Map<string, WholeObject>();
  const read = async (named: KubeObject): Promise<void> => {
    const type = types.get(typeKey(named));
    const current = type && (await readWholeObject(api, type, named));
    if (current) present.set(identityOf(named), current);
  };
  await pMap(uniqueBy([...saved, ...related], identityOf), read, AT_ONCE);
  const lacksVolume = saved.some((object) => isKind(object, 'PersistentVolume') && !present.has(identityOf(object)));
  const volumes = lacksVolume ? await listAll(api, 'PersistentVolume') : [];
  return { types, present, namespaces: await readNamespaces(api, saved), volumes };
}

export interface ClaimUsers {
  readonly pods: readonly Pod[];
  readonly claims: readonly Claim[];
}

async function listAll<K extends Kind>(api: Api, kind: K, namespace?: string): Promise<readonly ObjectOf<K>[]> {
  const list = await liveView(api).list(kind, { namespace });
  if (list.state === 'found') return list.value;
  throw new UserError(`cannot list ${KINDS[kind].resource}${namespace ? ` in ${namespace}` : ''}: ${list.reason}.`);
}

export async function readClaimUsers(api: Api, workloads: readonly KubeObject[]): Promise<ClaimUsers> {
  const namespaces = namespacesOf(workloads);
  return {
    pods: await flatMapAsync(namespaces, (namespace) => listAll(api, 'Pod', namespace)),
    claims: await flatMapAsync(namespaces, (namespace) => listAll(api, 'PersistentVolumeClaim', namespace)),
  };
}
