import { groupOf, identityOf, type KubeObject, kindOf, type ResourceType, type Workload } from '../../kube/kinds.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { mapAsync } from '../../util/concurrent.ts';
import { foreignFinalizersOf } from '../../vendors/finalizers.ts';
import { onceFor } from '../cache.ts';
import { knownTypes } from '../objects/references.ts';
import { cluesFor } from './clues.ts';
import { candidateFor, looksLikeController, rankCandidates } from './rank.ts';
import { type Rbac, subjectsOf } from './rbac.ts';
import { accountOf, isScaledToZero, type Runner, Runners, userOf } from './runners.ts';
import { readRbac, readWorkloads, targetOf } from './search.ts';

interface FinalizedObjects {
  readonly controller: Workload;
  readonly objects: readonly KubeObject[];
}

/** The objects of the chosen custom kinds that a controller must finalize. Skips a kind that cannot be read. */
export async function finalizedInstances(
  chosen: (type: ResourceType) => boolean,
  view: ClusterView,
): Promise<KubeObject[]> {
  const types = (await knownTypes(view)).filter(
    (type) => !kindOf(type) && type.apiVersion.includes('.') && chosen(type),
  );
  const lists = await mapAsync(types, (type) => view.list(type));
  return lists.flatMap(itemsIn).filter((object) => foreignFinalizersOf(object).length > 0);
}

/** Most workloads are applications. One with a plain name and the default ServiceAccount costs no lookup. */
async function possibleControllers(workloads: readonly Workload[], view: ClusterView): Promise<Workload[]> {
  const withAccount = workloads.filter((each) => accountOf(each).name !== 'default' && !looksLikeController(each));
  if (withAccount.length === 0) return workloads.filter(looksLikeController);
  const lists = await Promise.all([view.list('ClusterRoleBinding'), view.list('RoleBinding')]);
  const bound = new Set([...itemsIn(lists[0]), ...itemsIn(lists[1])].flatMap(subjectsOf));
  return workloads.filter((each) => looksLikeController(each) || bound.has(userOf(each)));
}

function mayFinalize(workloads: readonly Workload[], type: ResourceType, rbac: Rbac | undefined): boolean {
  const target = { group: groupOf(type.apiVersion), resource: type.resource, namespace: '*' };
  const clues = cluesFor({ apiVersion: type.apiVersion, kind: type.kind, metadata: {} }, '');
  const question = { target, kind: type.kind, rbac, clues, leases: [] };
  return workloads.some((each) => candidateFor(accountOf(each), each, question));
}

/** Lists only the kinds that these workloads may finalize. An object counts if no other workload fits as well. */
export async function objectsFinalizedBy(going: readonly Workload[], view: ClusterView): Promise<FinalizedObjects[]> {
  const candidates = await possibleControllers(going, view);
  if (candidates.length === 0) return [];
  const { rbac } = await readRbac(view);
  const objects = await finalizedInstances((type) => mayFinalize(candidates, type, rbac), view);
  if (objects.length === 0) return [];
  const { runners, failed } = await readWorkloads(view);
  if (failed) return [];
  const identities = new Set(going.map(identityOf));
  const staying = runners.all.filter(
    (each) => each.kind !== 'Pod' && !isScaledToZero(each) && !identities.has(identityOf(each)),
  );
  // The first wins a tie, so a remaining copy of an operator takes over its objects.
  const all = new Runners(uniqueBy([...staying, ...candidates], identityOf));
  const controllerOf = async (object: KubeObject, finalizer: string): Promise<Runner | undefined> => {
    const [target, clues] = [await targetOf(object, rbac, view), cluesFor(object, finalizer)];
    const question = { target, kind: object.kind ?? '', rbac, clues, leases: [] };
    const key = JSON.stringify(['finalized by', [...identities], question]);
    return onceFor(view, key, () => rankCandidates(question, all)[0]?.runner);
  };
  const found = await mapAsync(objects, async (object) => {
    const controllers = await Promise.all(foreignFinalizersOf(object).map((each) => controllerOf(object, each)));
    return { object, by: controllers.flatMap((each) => (each ? identityOf(each) : [])) };
  });
  return candidates.flatMap((controller) => {
    const own = found.filter(({ by }) => by.includes(identityOf(controller)));
    return own.length > 0 ? [{ controller, objects: own.map(({ object }) => object) }] : [];
  });
}
