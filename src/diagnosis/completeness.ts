// Whether "nothing is stuck" still holds after some reads failed. Every failure counts, except those listed here.

import type { FailedRead } from '../kube/failed-read.ts';
import { isKind, isTerminating, type KubeObject, type Pod } from '../kube/kinds.ts';
import { mustMove } from '../kube/nodes/eviction.ts';
import { deletionOf } from '../kube/pods/pod.ts';

interface Inquiry {
  /** The objects that were explained. Undefined if the whole cluster or namespace was searched. */
  readonly objects: readonly KubeObject[] | undefined;
  /** Every pod that was read, with its `stuckAfter` in milliseconds. */
  readonly pods: readonly { readonly pod: Pod; readonly stuckAfter: number }[];
  readonly now: number;
}

function mayStayOnDeadNode(pod: Pod): boolean {
  const forever = pod.spec?.tolerations?.some(
    ({ effect, tolerationSeconds }) => (!effect || effect === 'NoExecute') && tolerationSeconds === undefined,
  );
  return Boolean(forever) && mustMove(pod);
}

/** The pod itself shows that it is not stuck, whatever state its node and its volumes are in. */
function isClearlyNotStuck(pod: Pod, stuckAfter: number, now: number): boolean {
  const deletion = deletionOf(pod, now);
  if (deletion) return now < deletion.began + stuckAfter;
  return pod.status?.phase !== 'Pending' && !mayStayOnDeadNode(pod);
}

export function failuresThatMatter(failures: readonly FailedRead[], { objects, pods, now }: Inquiry): FailedRead[] {
  const namespaces = new Set(objects?.map(({ metadata }) => metadata.namespace));
  const waitsForFinalizers = !objects || objects.some((object) => isTerminating(object) && !isKind(object, 'Pod'));
  const isOnlyPods = objects?.every((object) => isKind(object, 'Pod'));
  const isClearFromNamespace =
    !waitsForFinalizers &&
    !namespaces.has(undefined) &&
    pods.every(({ pod, stuckAfter }) => isClearlyNotStuck(pod, stuckAfter, now));
  return failures.filter(({ verb, resource, namespace, forbidden }) => {
    // A dry run names the cause of a terminating pod. Time alone decides whether that pod is stuck.
    if (verb === 'dry-run' && resource === 'pods') return false;
    // One dead metrics API, which is common during a drain, must not fail every answer.
    if (verb === 'discover') return waitsForFinalizers;
    // A user with RBAC in one namespace can never read Nodes, Leases or PVs.
    return !(forbidden && isClearFromNamespace && (isOnlyPods || !namespaces.has(namespace)));
  });
}
