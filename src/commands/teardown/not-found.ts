// A name on the command line that does not exist is most likely a typo, and the rest may depend on what was meant.

import pMap from 'p-map';
import { type KubeObject, labelOfObject, nameOf, ofKind, type TypeRef } from '../../kube/kinds.ts';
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
 * `namespace` is from the command line. If it is mistyped, every namespaced object of a file is taken as gone, and the
 * file's CRDs and ClusterRoles would be deleted from under the real application.
 */
export async function notFoundRefusals(
  { present, gone, isTyped }: Named,
  namespace: string,
  view: ClusterView,
  typeOf: TypeOf,
): Promise<Refusal[]> {
  const missing = gone.filter(isTyped);
  const namedNamespaces = ofKind([...present, ...gone], 'Namespace').map(nameOf);
  const suspects = [...missing, ...gone.filter(({ metadata }) => metadata.namespace === namespace)];
  const homes = unique(suspects.flatMap(({ metadata }) => metadata.namespace ?? []));
  const candidates = homes.filter((name) => !namedNamespaces.includes(name));
  const lookups = await pMap(candidates, (name) => view.get('Namespace', name));
  const absent = candidates.filter((_, index) => lookups[index]?.state === 'absent');
  const unexplained = missing.filter(({ metadata }) => !absent.includes(metadata.namespace ?? ''));
  const namespaces = absent.map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }));
  return pMap([...namespaces, ...unexplained], (object) => refusalOf(object, typeOf(object), view), { concurrency: 8 });
}
