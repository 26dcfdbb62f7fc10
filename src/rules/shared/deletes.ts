import type { Request } from '../../kube/admission/request.ts';
import { isTerminating, type Pod, readObject } from '../../kube/kinds.ts';
import { graceOf } from '../../kube/pods/pod.ts';
import { type ClusterView, found, type Lookup } from '../../kube/view.ts';
import type { Trigger } from '../rule.ts';
export function deletesOf(group: string, ...resources: string[]): Trigger {
  return { group, resources, operations: ['DELETE'] };
}

/** A second delete changes nothing. */
export function isFirstDelete({ oldObject }: Request): boolean {
  return oldObject !== undefined && !isTerminating(oldObject);
}

/** No DELETE is seen for an eviction, so both must be watched. */
export const POD_REMOVALS: readonly Trigger[] = [
  {
    group: '',
    resources: ['pods'],
    operations: ['DELETE'],
    when:
      'has(oldObject.spec.nodeName) && ' +
      "!(has(oldObject.status.phase) && oldObject.status.phase in ['Succeeded', 'Failed'])",
  },
  { group: '', resources: ['pods/eviction'], operations: ['CREATE'] },
];

/** An Eviction does not carry its pod. */
export async function podRemovedBy({ oldObject, name, namespace }: Request, view: ClusterView): Promise<Lookup<Pod>> {
  return oldObject ? found(readObject('Pod', oldObject)) : view.get('Pod', name, namespace);
}

/** The API server fills in the grace of a plain delete, but not that of an eviction or a collection delete. */
export function graceGiven({ deleteOptions }: Request, pod: Pod): number {
  return deleteOptions.gracePeriodSeconds ?? pod.metadata.deletionGracePeriodSeconds ?? graceOf(pod.spec);
}
