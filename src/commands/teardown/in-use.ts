// What a teardown would delete while a pod that stays still uses it.

import type { Api } from '../../cluster/client/api.ts';
import { isPodDependency, lookUpPodDependencies } from '../../evidence/pods/pod-dependencies.ts';
import {
  controllerOf,
  describeObject,
  fullName,
  identityOf,
  isTerminating,
  type KubeObject,
  nameOf,
  ofKind,
  type Pod,
  uidsOf,
} from '../../kube/kinds.ts';
import type { Refusal } from '../../kube/refusal.ts';
import { itemsIn } from '../../kube/view.ts';
import { groupBy, unique } from '../../util/collections.ts';
import { flatMapAsync } from '../../util/concurrent.ts';
import { listNames } from '../../util/text.ts';
import type { Scope } from './scope.ts';

function describeUser(pod: Pod): string {
  const owner = controllerOf(pod);
  return owner ? `pod ${nameOf(pod)} (of ${owner.kind} ${owner.name})` : `pod ${nameOf(pod)}`;
}

/** A PV stays Terminating for as long as it is bound. */
function byBoundVolumes(scope: Scope, going: readonly KubeObject[]): Refusal[] {
  const claims = new Set(ofKind(going, 'PersistentVolumeClaim').map(fullName));
  return ofKind(scope.objects, 'PersistentVolume').flatMap((volume) => {
    const { namespace, name } = volume.spec?.claimRef ?? {};
    if (volume.status?.phase !== 'Bound' || !name || claims.has(`${namespace}/${name}`)) return [];
    const bound = `PV ${nameOf(volume)} is bound to PVC ${namespace}/${name}, which stays.`;
    return [{ code: 'in-use', text: `${bound} To delete both, add ${namespace}/pvc/${name} to the command.` }];
  });
}

/**
 * `alsoGoing` are objects outside the scope that are known to be deleted, as are the pods that they own. A user that is
 * `terminating` needs its objects only until it is gone.
 */
export async function usersOf(
  scope: Scope,
  alsoGoing: readonly KubeObject[],
  api: Api,
): Promise<{ refusals: Refusal[]; terminating: Pod[] }> {
  const needed = scope.objects.filter((object) => isPodDependency(object) && !scope.goesWithNamespace(object));
  const names = new Set(needed.map(identityOf));
  const going = [...scope.objects, ...alsoGoing];
  const uids = uidsOf(going);
  const goes = (pod: Pod): boolean => uids.has(pod.metadata.uid) || uids.has(controllerOf(pod)?.uid ?? 'none');
  const namespaces = unique(needed.map(({ metadata }) => metadata.namespace ?? ''));
  const unread: Refusal[] = [];
  const pods = await flatMapAsync(namespaces, async (namespace) => {
    const list = await lookUpPodDependencies(api, namespace);
    const risk = 'A pod there may use an object that would be deleted.';
    if (list.state !== 'found')
      unread.push({
        code: 'cannot-see',
        text: `Could not list pods in namespace ${namespace} (${list.reason}). ${risk}`,
      });
    return itemsIn(list).filter(({ pod }) => !goes(pod));
  });
  const uses = pods.flatMap(({ pod, dependencies }) =>
    dependencies.filter((object) => names.has(identityOf(object))).map((object) => ({ pod, object })),
  );
  const lasting = groupBy(
    uses.filter(({ pod }) => !isTerminating(pod)),
    ({ object }) => describeObject(object),
  );
  const inUse = [...lasting].map(([name, alike]): Refusal => {
    const users = listNames(alike.map(({ pod }) => describeUser(pod)));
    return { code: 'in-use', text: `${name} is used by ${users}, which would stay. Add that workload to the command.` };
  });
  return {
    refusals: [...unread, ...inUse, ...byBoundVolumes(scope, going)],
    terminating: unique(uses.map(({ pod }) => pod).filter(isTerminating)),
  };
}
