// Reading a plan's objects again, at a cost that grows with their kinds and namespaces and not with their number.

import { type Api, statusOf } from '../../cluster/client/api.ts';
import { pagesOf } from '../../cluster/client/pages.ts';
import { metadataOnly } from '../../cluster/client/paths.ts';
import { batched } from '../../cluster/views/batched.ts';
import { liveView } from '../../cluster/views/live.ts';
import { knownTypes } from '../../evidence/objects/references.ts';
import { isCustomKind } from '../../impact/search.ts';
import { qualifiedResource } from '../../kube/discovery.ts';
import {
  guessType,
  identityOf,
  type KubeObject,
  kindKey,
  kindOf,
  nameOf,
  type ResourceType,
  readObject,
  typeNameOf,
  uidsOf,
} from '../../kube/kinds.ts';
import { kubectl, typeAndNames } from '../../kube/kubectl.ts';
import type { ClusterView } from '../../kube/view.ts';
import { groupBy } from '../../util/collections.ts';
import { flatMapAsync } from '../../util/concurrent.ts';
import { messageOf, UserError } from '../../util/errors.ts';

/** It reads each thing once. */
export function freshView(api: Api): ClusterView {
  return batched(liveView(api));
}

export type TypeOf = (object: KubeObject) => ResourceType;

export async function typesIn(view: ClusterView): Promise<TypeOf> {
  const types = new Map((await knownTypes(view)).map((type) => [kindKey(type), type]));
  return (object) => types.get(kindKey(object)) ?? guessType(object);
}

function byKindAndNamespace(objects: readonly KubeObject[]): [KubeObject, ...KubeObject[]][] {
  const groups = groupBy(objects, (object) => `${kindKey(object)} ${object.metadata.namespace}`);
  return [...groups.values()] as [KubeObject, ...KubeObject[]][];
}

export function commandsFor(verb: string, objects: readonly KubeObject[], ...flags: string[]): string[] {
  return byKindAndNamespace(objects).map((alike) =>
    kubectl(alike[0].metadata.namespace, verb, ...typeAndNames(typeNameOf(alike[0]), alike.map(nameOf)), ...flags),
  );
}

/** How much of a custom object is read. The impact model needs it whole. */
type Detail = 'metadata' | 'whole';

/** The objects that have these names now, whatever their UIDs. Reads only the metadata of Secrets and ConfigMaps. */
export async function fetchByName(
  api: Api,
  objects: readonly KubeObject[],
  typeOf: TypeOf,
  detail: Detail = 'metadata',
): Promise<KubeObject[]> {
  const read = async ([first, ...rest]: [KubeObject, ...KubeObject[]]): Promise<KubeObject[]> => {
    const type = typeOf(first);
    const fields: Record<string, string> = rest.length > 0 ? {} : { 'metadata.name': nameOf(first) };
    const isWhole = kindOf(first) !== undefined || (detail === 'whole' && isCustomKind(first));
    const headers = isWhole ? {} : metadataOnly('PartialObjectMetadataList');
    const wanted = new Set([first, ...rest].map(identityOf));
    const present: KubeObject[] = [];
    try {
      for await (const { items } of pagesOf(api, type, { namespace: first.metadata.namespace, fields }, { headers }))
        present.push(...items.map((item) => readObject(type, item)).filter((each) => wanted.has(identityOf(each))));
    } catch (error) {
      // A custom kind goes with its CRD.
      if (statusOf(error) !== 404 || !type.apiVersion.includes('.'))
        throw new UserError(`cannot list ${qualifiedResource(type)}: ${messageOf(error)}`);
    }
    return present;
  };
  return flatMapAsync(byKindAndNamespace(objects), read);
}

/** The objects that still exist with the same UID, as they are now. */
export async function fetchByUid(
  api: Api,
  objects: readonly KubeObject[],
  typeOf: TypeOf,
  detail?: Detail,
): Promise<KubeObject[]> {
  const uids = uidsOf(objects);
  return (await fetchByName(api, objects, typeOf, detail)).filter(({ metadata }) => uids.has(metadata.uid));
}
