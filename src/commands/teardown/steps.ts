// The steps of a teardown: scaling to 0, and deleting. An object that comes back is reported, and not deleted again.
import { statusOf } from '../../cluster/client/api.ts';
import type { Access } from '../../cluster/client/inspection.ts';
import { liveView } from '../../cluster/views/live.ts';
import { deleteAsPlanned, scaleToZero } from '../../gate/teardown.ts';
import {
  controllerOf,
  describeObject,
  identityOf,
  isKind,
  isTerminating,
  type KubeObject,
  labelOfObject,
  nameOf,
  namespacesOf,
  ofKind,
  type Pod,
  uidsOf,
  type Workload,
} from '../../kube/kinds.ts';
import { stalledScaleDownOf } from '../../kube/pods/ordered-scale-down.ts';
import type { Refusal } from '../../kube/refusal.ts';
import type { Pending } from '../../output/operation.ts';
import { groupBy } from '../../util/collections.ts';
import { flatMapAsync } from '../../util/concurrent.ts';
import { messageOf } from '../../util/errors.ts';
import { listNames } from '../../util/text.ts';
import { foreignFinalizersOf } from '../../vendors/finalizers.ts';
import { commandsFor, fetchByName, fetchByUid } from '../operation/current.ts';
import { certainList, type OperationStep, pending, refuseOn, type WriteResult } from '../operation/plan.ts';
import { rbacFor } from '../operation/rbac.ts';
import { type Family, isScaledFirst, PHASES, type Phase } from './order.ts';
import { isWorkload } from './scope.ts';
import type { Teardown } from './teardown.ts';

/** If one of these comes back, it needs all that the later steps would delete. */
const NEED_THE_REST: readonly Phase[] = ['finalized', 'operated', 'workloads', 'released', 'controllers'];

function whoPutBack(object: KubeObject, { gitOps }: Teardown): string {
  const owner = controllerOf(object);
  return gitOps.managerOf(object) ?? (owner ? `its owner, ${owner.kind} ${owner.name}` : 'something');
}

function cameBack(object: KubeObject, how: string, teardown: Teardown): Refusal {
  const text = `${describeObject(object)} was ${how} by ${whoPutBack(object, teardown)}.`;
  return { code: 'put-back', text: `${text} It was left alone, and no later step ran. Stop what manages it.` };
}

function refusalIfRecreated(
  present: readonly KubeObject[],
  planned: readonly KubeObject[],
  teardown: Teardown,
): Refusal | undefined {
  const uids = uidsOf(planned);
  const recreated = present.find(({ metadata }) => !uids.has(metadata.uid));
  return recreated && cameBack(recreated, 'created again', teardown);
}

function rbacOn(objects: readonly KubeObject[], { typeOf }: Teardown, verb?: string, subresource?: string): Access[] {
  return objects.flatMap((object) => {
    const { namespace, name } = object.metadata;
    // The API server authorizes a write to a Namespace as one inside it, so a RoleBinding there can allow it.
    const home = isKind(object, 'Namespace') ? name : namespace;
    return [
      ...rbacFor(['list'], typeOf(object), { namespace }),
      ...rbacFor(verb ? [verb] : [], typeOf(object), { namespace: home, name, subresource }),
    ];
  });
}

function namespacesWithPods(members: readonly KubeObject[]): (string | undefined)[] {
  return namespacesOf(members.filter(isWorkload));
}

function rbacToWaitForPods(members: readonly KubeObject[]): Access[] {
  return namespacesWithPods(members).flatMap((namespace) => rbacFor(['list'], 'Pod', { namespace }));
}

/** Pods that were made after the plan count too. */
async function podsOf(members: readonly KubeObject[], { api }: Teardown): Promise<Pod[]> {
  const uids = uidsOf(members);
  const pods = await flatMapAsync(namespacesWithPods(members), async (namespace) =>
    certainList(await liveView(api).list('Pod', { namespace }), 'the pods'),
  );
  return pods.filter(
    ({ metadata }) => uids.has(metadata.uid) || metadata.ownerReferences?.some(({ uid }) => uids.has(uid)),
  );
}

/** The highest pod of each OrderedReady set whose controller would wait forever, if these sets were at 0 replicas. */
function stalledPodsOf(sets: readonly Workload[], objects: readonly KubeObject[]): Pod[] {
  const pods = groupBy(ofKind(objects, 'Pod'), (pod) => controllerOf(pod)?.uid ?? '');
  return sets.flatMap((set) => {
    const scaled = { ...set, spec: { ...set.spec, replicas: 0 } };
    return stalledScaleDownOf(scaled, pods.get(set.metadata.uid ?? 'none') ?? [])?.next ?? [];
  });
}

/** A plain delete, with the pod's own grace period. At 0 replicas, nothing replaces it. */
async function deleteStalledPod(pod: Pod, { api }: Teardown): Promise<WriteResult> {
  try {
    await deleteAsPlanned(api, 'Pod', pod, pod);
    return { state: 'written', text: `deleted pod/${nameOf(pod)}, because its StatefulSet waited for it to be Ready.` };
  } catch (error) {
    // RBAC is checked for this beforehand only if the set is stalled when the plan is made.
    if (statusOf(error) !== 403) throw error;
    return { state: 'later', text: `blocks the scale-down, and could not be deleted: ${messageOf(error)}` };
  }
}

function scaleStep(families: readonly Family[], teardown: Teardown): OperationStep {
  const { api, typeOf } = teardown;
  const sets = families.map(({ root }) => root as Workload);
  const members = families.flatMap((family) => family.members);
  const planned = new Map(sets.map((set) => [set.metadata.uid, set]));
  const scaled = new Set<string | undefined>();
  let due = new Set<string | undefined>();
  const stalledAtFirst = stalledPodsOf(sets, members);
  const help = stalledAtFirst.length > 0 ? '. If a scale-down stalls, delete the highest pod' : '';
  return {
    code: 'scale',
    description: `Scale the StatefulSets to 0, and wait for their pods${help}`,
    commands: [...commandsFor('scale', sets, '--replicas=0'), ...commandsFor('delete', stalledAtFirst)],
    objects: sets,
    rbac: [
      ...rbacOn(sets, teardown, 'patch', 'scale'),
      ...rbacToWaitForPods(members),
      ...rbacOn(stalledAtFirst, teardown, 'delete'),
    ],
    async remaining() {
      const present: Workload[] = await fetchByName(api, sets, typeOf);
      const unscaled = present.filter((set) => !isTerminating(set) && set.spec?.replicas !== 0);
      const regrown = unscaled.find(({ metadata }) => scaled.has(metadata.uid));
      refuseOn(
        refusalIfRecreated(present, sets, teardown) ?? (regrown && cameBack(regrown, 'scaled up again', teardown)),
      );
      due = uidsOf(unscaled);
      if (unscaled.length > 0) return pending(unscaled, 'is not scaled to 0');
      const pods = await podsOf(members, teardown);
      due = uidsOf(stalledPodsOf(present, pods));
      const counting = present.filter(({ status }) => status?.replicas);
      return pods.length > 0 ? pods.map(pendingOf) : pending(counting, 'still has a pod in its status');
    },
    isDue: ({ metadata }) => due.has(metadata.uid),
    async write(current: Workload) {
      const set = planned.get(current.metadata.uid);
      if (!set) return deleteStalledPod(current as Pod, teardown);
      refuseOn(await scaleToZero(api, set, current));
      scaled.add(current.metadata.uid);
      return { state: 'written', text: `scaled ${labelOfObject(current)} from ${current.spec?.replicas} to 0.` };
    },
  };
}

function awaitPodsStep(pods: readonly Pod[], teardown: Teardown): OperationStep {
  return {
    code: 'await-pods',
    description: 'Wait for the pods that are already being deleted',
    commands: commandsFor('wait', pods, '--for=delete'),
    objects: pods,
    rbac: rbacToWaitForPods(pods),
    remaining: async () => (await podsOf(pods, teardown)).map(pendingOf),
  };
}

function pendingOf(object: KubeObject): Pending {
  const { finalizers = [] } = object.metadata;
  if (!isTerminating(object)) return { object, text: 'is not deleted yet' };
  return { object, text: finalizers.length > 0 ? `waits for ${listNames(finalizers)}` : 'is Terminating' };
}

function deleteStep(phase: Phase, families: readonly Family[], teardown: Teardown): OperationStep {
  const { api, typeOf } = teardown;
  const roots = families.map(({ root }) => root);
  const planned = new Map(roots.map((root) => [identityOf(root), root]));
  const members = families.flatMap((family) => family.members);
  const finalized = members.filter(
    (each) => !planned.has(identityOf(each)) && !isKind(each, 'Pod') && foreignFinalizersOf(each).length > 0,
  );
  const write = async (current: KubeObject): Promise<WriteResult> => {
    const root = planned.get(identityOf(current));
    if (root && root.metadata.uid !== current.metadata.uid)
      return {
        state: 'left-alone',
        reason: { code: 'put-back', text: `It was created again by ${whoPutBack(current, teardown)}.` },
      };
    if (!root || isTerminating(current)) return { state: 'unchanged' };
    if (isScaledFirst(current) && current.spec?.replicas !== 0)
      refuseOn(cameBack(current, 'scaled up again', teardown));
    refuseOn(await deleteAsPlanned(api, typeOf(root), root, current));
    return { state: 'written', text: `deleted ${describeObject(root)}.` };
  };
  return {
    code: phase,
    description: PHASES[phase],
    commands: commandsFor('delete', roots),
    objects: roots,
    rbac: [...rbacOn(roots, teardown, 'delete'), ...rbacOn(finalized, teardown), ...rbacToWaitForPods(members)],
    async remaining() {
      const present = await fetchByName(api, roots, typeOf);
      if (NEED_THE_REST.includes(phase)) refuseOn(refusalIfRecreated(present, roots, teardown));
      if (present.length > 0) return present.map(pendingOf);
      const [survivors, pods] = await Promise.all([fetchByUid(api, finalized, typeOf), podsOf(members, teardown)]);
      return [...survivors, ...pods].map(pendingOf);
    },
    isDue: (object) => planned.has(identityOf(object)),
    write,
  };
}

/** `endingPods` are waited for before anything that they may need is deleted. */
export function stepsOf(order: ReadonlyMap<Phase, readonly Family[]>, teardown: Teardown): OperationStep[] {
  const { api, typeOf, endingPods } = teardown;
  const earlier: KubeObject[] = [];
  return (Object.keys(PHASES) as Phase[]).flatMap((phase) => {
    const families = order.get(phase) ?? [];
    const sets = families.filter(({ root }) => isScaledFirst(root));
    const mustStayGone = [...earlier];
    if (NEED_THE_REST.includes(phase)) earlier.push(...families.map(({ root }) => root));
    const precondition = async (): Promise<Refusal | undefined> =>
      refusalIfRecreated(await fetchByName(api, mustStayGone, typeOf), mustStayGone, teardown);
    const steps = [
      ...(sets.length > 0 ? [scaleStep(sets, teardown)] : []),
      ...(families.length > 0 ? [deleteStep(phase, families, teardown)] : []),
      ...(phase === 'workloads' && endingPods.length > 0 ? [awaitPodsStep(endingPods, teardown)] : []),
    ];
    return steps.map((step) => ({ ...step, precondition }));
  });
}
