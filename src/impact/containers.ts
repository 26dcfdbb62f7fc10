// What goes because of where it is: the content of a Namespace, the instances of a CRD, and the pods of a Node.
import { apiResourceIn, typeIn } from '../kube/discovery.ts';
import { isKind, nameOf } from '../kube/kinds.ts';
import { searchNamespace } from './search.ts';
import type { Going, Walk } from './walk.ts';

/** No propagation policy keeps these. */
export function takeContent({ object }: Going, walk: Walk): void {
  const name = nameOf(object);
  if (isKind(object, 'Namespace')) {
    searchNamespace(name, 'always', walk);
    walk.watch(`namespace ${name}`, (inside) => walk.take(inside, object, 'namespace', 'background'));
  } else if (isKind(object, 'CustomResourceDefinition')) {
    const resource = apiResourceIn(object);
    for (const instance of resource ? walk.catalog.list(typeIn(resource), {}, 'always') : [])
      walk.take(instance, object, 'crd');
  } else if (isKind(object, 'Node')) {
    for (const pod of walk.catalog.list('Pod', { fields: { 'spec.nodeName': name } }, 'always'))
      walk.take(pod, object, 'node');
  }
}
