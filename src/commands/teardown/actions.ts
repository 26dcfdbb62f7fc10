// A teardown as actions of the impact model.

import type { Registrations } from '../../evidence/admission/registrations.ts';
import { lookUpImpact } from '../../evidence/impact/impact.ts';
import type { Action, Impact, Taken } from '../../impact/types.ts';
import { isKind, type KubeObject, nameOf, uidsOf } from '../../kube/kinds.ts';
import type { ClusterView } from '../../kube/view.ts';

/** A webhook configuration or an APIService whose Services are all in a namespace that goes. */
export interface Served {
  readonly object: KubeObject;
  readonly namespace: KubeObject;
}

/** Left behind, these would have nothing to answer them. */
export function servedFrom(named: readonly KubeObject[], { all }: Registrations): Served[] {
  const namespaces = new Map(named.filter((each) => isKind(each, 'Namespace')).map((each) => [nameOf(each), each]));
  const uids = uidsOf(named);
  return all.flatMap(({ object, services }) => {
    const homes = services.map(({ metadata }) => namespaces.get(metadata.namespace ?? ''));
    const [namespace] = homes;
    return namespace && homes.every(Boolean) && !uids.has(object.metadata.uid) ? [{ object, namespace }] : [];
  });
}

export function deletesOf(objects: readonly KubeObject[]): Action[] {
  return objects.map((object) => ({ type: 'delete', object, propagation: 'background' }));
}

export async function impactOfTeardown(
  named: readonly KubeObject[],
  served: readonly Served[],
  view: ClusterView,
): Promise<Impact> {
  const impact = await lookUpImpact(deletesOf([...named, ...served.map(({ object }) => object)]), view, 'everything');
  const namespaces = new Map(served.map(({ object, namespace }) => [object.metadata.uid, namespace]));
  const objects = impact.objects.map((taken): Taken => {
    const via = namespaces.get(taken.object.metadata.uid);
    return via ? { object: taken.object, via, link: 'namespace' } : taken;
  });
  return { ...impact, objects };
}
