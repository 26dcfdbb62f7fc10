import { goesWithPod } from '../../impact/statefulsets.ts';
import type { Propagation } from '../../impact/types.ts';
import { orphansDependents, type Request } from '../../kube/admission/request.ts';
import {
  groupOf,
  guessType,
  isKind,
  isTerminating,
  type KubeObject,
  type Pod,
  readObject,
  typeOfRaw,
} from '../../kube/kinds.ts';
import { graceOf } from '../../kube/pods/pod.ts';
import type { WorkloadKind } from '../../kube/pods/workload-table.ts';
import { type ClusterView, found, type Lookup, objectIn } from '../../kube/view.ts';
import { DELETING_KINDS } from '../../vendors/cleanups.ts';
import type { Trigger } from '../rule.ts';
export function deletesOf(group: string, ...resources: string[]): Trigger {
  return { group, resources, operations: ['DELETE'] };
}

export function customDeletesOf(group: string, resource: string): Trigger {
  return { ...deletesOf(group, resource), custom: true };
}

/** The kinds whose deletion is known to take PVCs. */
export const OWNER_DELETES: readonly Trigger[] = [
  deletesOf('', 'namespaces', 'pods', 'replicationcontrollers'),
  deletesOf('apiextensions.k8s.io', 'customresourcedefinitions'),
  deletesOf('apps', 'statefulsets', 'deployments', 'replicasets', 'daemonsets'),
  deletesOf('batch', 'jobs', 'cronjobs'),
  ...DELETING_KINDS.map((kind) =>
    customDeletesOf(groupOf(kind.apiVersion), guessType({ ...kind, metadata: {} }).resource),
  ),
];

export function operatorDeletes({ group, resource, exclusive, listed }: WorkloadKind): Trigger[] {
  return exclusive || listed ? [customDeletesOf(group, resource)] : [];
}

export function oldObjectOf({ kind, oldObject }: Request): KubeObject {
  const raw = { kind, ...oldObject };
  return readObject(typeOfRaw(raw), raw);
}

export function propagationOf(request: Request): Propagation | undefined {
  const { propagationPolicy, orphanDependents } = request.deleteOptions;
  if (orphansDependents(request)) return 'orphan';
  if (propagationPolicy === 'Foreground') return 'foreground';
  return propagationPolicy === 'Background' || orphanDependents === false ? 'background' : undefined;
}

/** A second delete changes nothing, unless it ends a pod at once. */
export async function mayTakeOthers(object: KubeObject, request: Request, view: ClusterView): Promise<boolean> {
  if (!isKind(object, 'Pod')) return !isTerminating(object);
  if (isTerminating(object) && request.deleteOptions.gracePeriodSeconds !== 0) return false;
  // Pods are deleted all the time. The impact lookup lists PVCs, so it runs only if the pod could take one with it.
  const names = (object.spec?.volumes ?? []).flatMap(
    ({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? [],
  );
  const claims = await Promise.all(names.map((name) => view.get('PersistentVolumeClaim', name, request.namespace)));
  return claims.map(objectIn).some(goesWithPod);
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
