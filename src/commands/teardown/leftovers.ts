// The pods of a workload that an earlier run deleted. Kubernetes is deleting them, so a teardown only waits for them.

import { lookUpAnyOwner } from '../../evidence/objects/references.ts';
import { isCustomKind } from '../../impact/search.ts';
import {
  controllerOf,
  isTerminating,
  type KubeObject,
  kindKey,
  nameOf,
  namespacesOf,
  type OwnerReference,
  type Pod,
} from '../../kube/kinds.ts';
import type { ClusterView } from '../../kube/view.ts';
import { flatMapAsync } from '../../util/concurrent.ts';
import { certainList } from '../operation/plan.ts';
import { isWorkload } from './scope.ts';

const MAX_OWNERS = 8;

/** The first missing controller above a pod. One that cannot be read counts only if the pod is Terminating. */
async function missingOwnerOf(pod: Pod, view: ClusterView): Promise<OwnerReference | undefined> {
  let dependent: KubeObject = pod;
  for (let depth = 0; depth < MAX_OWNERS; depth++) {
    const owner = controllerOf(dependent);
    const lookup = owner && (await lookUpAnyOwner(dependent, owner, view));
    if (lookup?.state !== 'found') return lookup?.state === 'absent' || isTerminating(pod) ? owner : undefined;
    dependent = lookup.value;
  }
  return undefined;
}

/** Whether a pod's missing owner is this object, or has the name that this object gave to what it made. */
export function wasMadeBy(gone: KubeObject, owner: OwnerReference, pod: Pod): boolean {
  const { name = '' } = owner;
  const prefix = `${nameOf(gone)}-`;
  const suffix = name.startsWith(prefix) ? name.slice(prefix.length) : undefined;
  if (kindKey(gone) === kindKey(owner)) return name === nameOf(gone);
  if (isCustomKind(gone)) return name === nameOf(gone) || suffix !== undefined;
  if (suffix === undefined) return false;
  const link = `${kindKey(gone)} ${kindKey(owner)}`;
  if (link === 'Deployment ReplicaSet') return suffix === pod.metadata.labels?.['pod-template-hash'];
  return link === 'CronJob Job' && /^\d+$/.test(suffix);
}

export async function podsLeftBy(gone: readonly KubeObject[], view: ClusterView): Promise<Pod[]> {
  const owners = gone.filter((object) => isWorkload(object) || isCustomKind(object));
  return flatMapAsync(namespacesOf(owners), async (namespace) => {
    const here = owners.filter(({ metadata }) => metadata.namespace === namespace);
    return flatMapAsync(certainList(await view.list('Pod', { namespace }), `pods in ${namespace}`), async (pod) => {
      const owner = await missingOwnerOf(pod, view);
      return owner && here.some((object) => wasMadeBy(object, owner, pod)) ? [pod] : [];
    });
  });
}
