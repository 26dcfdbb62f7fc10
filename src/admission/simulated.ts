// The requests that the API server would send for a write. `check` and `audit` judge these.

import type { DeleteOptions, Request, User } from '../kube/admission/request.ts';
import { groupOf, type KubeObject, nameOf, type Pod, resourceTypeOf, type TypeRef } from '../kube/kinds.ts';
import { graceOf, isActive } from '../kube/pods/pod.ts';

/** Neither the control plane nor automation, so every rule applies in full. */
export const A_PERSON: User = { username: 'graceguard:person', groups: ['system:authenticated'] };

export function creationOf(type: TypeRef, object: KubeObject, user: User): Request {
  const { apiVersion, kind, resource } = resourceTypeOf(type);
  return {
    uid: '',
    operation: 'CREATE',
    group: groupOf(apiVersion),
    version: (object.apiVersion ?? apiVersion).replace(/^.*\//, ''),
    resource,
    kind,
    namespace: object.metadata.namespace,
    name: nameOf(object),
    user,
    dryRun: false,
    // The items of a list do not say what they are.
    object: object.kind ? object : { apiVersion, kind, ...object },
    oldObject: undefined,
    deleteOptions: {},
    collection: false,
  };
}

/** The API server fills in a pod's grace before admission: 0 for one that has nothing to stop, or else its own. */
function graceFor(pod: Pod): number {
  const grace = isActive(pod) ? graceOf(pod.spec) : 0;
  return grace < 0 ? 1 : grace;
}

/** What `kubectl delete` sends, with or without `--force`. */
export function removalOf(kind: TypeRef, oldObject: KubeObject, user: User, force = false): Request {
  const plain: DeleteOptions = kind === 'Pod' ? { gracePeriodSeconds: graceFor(oldObject as Pod) } : {};
  const creation = creationOf(kind, oldObject, user);
  return {
    ...creation,
    operation: 'DELETE',
    object: undefined,
    oldObject: creation.object,
    deleteOptions: { propagationPolicy: 'Background', ...(force ? { gracePeriodSeconds: 0 } : plain) },
  };
}
