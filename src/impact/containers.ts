// What goes because of where it is: the content of a Namespace, the instances of a CRD, and the pods of a Node.

import { apiResourceIn, qualifiedResource, typeIn } from '../kube/discovery.ts';
import { isKind, type KubeObject, kindKey, nameOf, type ResourceType } from '../kube/kinds.ts';
import { searchNamespace } from './search.ts';
import type { Going, Walk } from './walk.ts';

/** Where a kind cannot be listed, as in the webhook, owner references still name the instances that lead to a disk. */
function instancesNamedByDependents(type: ResourceType, walk: Walk): KubeObject[] {
  const ownerKinds = [kindKey(type)];
  return (['PersistentVolumeClaim', 'StatefulSet'] as const)
    .flatMap((kind) => walk.list(kind, { ownerKinds }, 'never'))
    .flatMap(({ metadata: { namespace, ownerReferences = [] } }) =>
      ownerReferences
        .filter((reference) => kindKey(reference) === kindKey(type))
        .map(({ name, uid }) => ({ name, uid, namespace: type.namespaced ? namespace : undefined })),
    )
    .map((metadata) => walk.add({ apiVersion: type.apiVersion, kind: type.kind, metadata }));
}

function instancesOf(type: ResourceType, walk: Walk): readonly KubeObject[] {
  const listed = walk.list(type, {}, 'always');
  const isPartial = walk.gaps.some(({ resource }) => resource === qualifiedResource(type));
  return isPartial ? [...listed, ...instancesNamedByDependents(type, walk)] : listed;
}

/** No propagation policy keeps these. */
export function takeContent({ object }: Going, walk: Walk): void {
  const name = nameOf(object);
  if (isKind(object, 'Namespace')) {
    searchNamespace(name, 'always', walk);
    walk.watch(`namespace ${name}`, (inside) => walk.take(inside, object, 'namespace', 'background'));
  } else if (isKind(object, 'CustomResourceDefinition')) {
    const resource = apiResourceIn(object);
    for (const instance of resource ? instancesOf(typeIn(resource), walk) : []) walk.take(instance, object, 'crd');
  } else if (isKind(object, 'Node')) {
    for (const pod of walk.list('Pod', { fields: { 'spec.nodeName': name } }, 'always')) walk.take(pod, object, 'node');
  }
}
