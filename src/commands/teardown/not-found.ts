// A name on the command line that does not exist is most likely a typo, and the rest may depend on what was meant.

import pMap from 'p-map';
import { identityOf, isKind, type KubeObject, labelOfObject, nameOf, type TypeRef } from '../../kube/kinds.ts';
import type { Refusal } from '../../kube/refusal.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { nearest } from '../../util/nearest.ts';
import type { TypeOf } from '../operation/current.ts';
import type { Named } from './named.ts';

async function refusalOf(missing: KubeObject, type: TypeRef, view: ClusterView): Promise<Refusal> {
  const { namespace } = missing.metadata;
  const meant = nearest(nameOf(missing), itemsIn(await view.list(type, { namespace })).map(nameOf));
  const text = [
    `${labelOfObject(missing)} was not found${namespace ? ` in namespace ${namespace}` : ''}.`,
    ...(meant ? [`Did you mean ${labelOfObject({ ...missing, metadata: { name: meant } })}?`] : []),
    'If it is already gone, pass --ignore-not-found.',
  ].join(' ');
  return { code: 'not-found', text };
}

/**
 * `namespace` is that of the command. If it is mistyped, every namespaced object of a file is taken as gone, and the
 * file's CRDs and ClusterRoles would be deleted from under the real application.
 */
export async function notFoundRefusals(
  { present, gone, typed }: Named,
  namespace: string,
  view: ClusterView,
  typeOf: TypeOf,
): Promise<Refusal[]> {
  const typedNames = new Set(typed.map(identityOf));
  const missing = gone.filter((object) => typedNames.has(identityOf(object)));
  const namedNamespaces = [...present, ...gone].filter((object) => isKind(object, 'Namespace')).map(nameOf);
  const suspects = [...missing, ...gone.filter(({ metadata }) => metadata.namespace === namespace)];
  const homes = unique(suspects.flatMap(({ metadata }) => metadata.namespace ?? []));
  const isAbsent = async (name: string): Promise<boolean> => (await view.get('Namespace', name)).state === 'absent';
  const candidates = homes.filter((name) => !namedNamespaces.includes(name));
  const absent = (await pMap(candidates, async (name) => ((await isAbsent(name)) ? [name] : []))).flat();
  const unexplained = missing.filter(({ metadata }) => !absent.includes(metadata.namespace ?? ''));
  const namespaces = absent.map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }));
  return pMap([...namespaces, ...unexplained], (object) => refusalOf(object, typeOf(object), view), { concurrency: 8 });
}
