import { serviceNamed } from '../../evidence/admission/registrations.ts';
import type { Controller } from '../../evidence/controllers/controller.ts';
import { isCustomKind } from '../../impact/search.ts';
import {
  type CustomObject,
  groupOf,
  isKind,
  type KubeObject,
  kindKey,
  labelOfObject,
  nameOf,
  uidsOf,
  type Workload,
} from '../../kube/kinds.ts';
import { selects } from '../../kube/selector.ts';
import { NFS_PORT } from '../../kube/storage/volumes.ts';
import { groupBy, unique } from '../../util/collections.ts';
import { foreignFinalizersOf } from '../../vendors/finalizers.ts';
import { isWorkload, type Scope } from './scope.ts';
import type { Teardown } from './teardown.ts';

export const PHASES = {
  'dead-webhooks': 'Delete the webhooks that are down and would block the other deletes',
  finalized: 'Delete the objects that need a controller, while it still runs',
  operated: 'Delete the objects that operators manage, and wait for their pods',
  webhooks: 'Delete the webhooks and APIServices, before their servers stop',
  workloads: 'Delete the workloads, and wait for their pods',
  released: 'Delete the objects with finalizers that those pods used',
  controllers: 'Delete the controllers, DaemonSets and NFS servers, and wait for their pods',
  dependencies: 'Delete what the workloads depended on',
  claims: 'Delete the PVCs and PVs',
  definitions: 'Delete the CRDs',
  namespaces: 'Delete the namespace, with all that is left in it',
} as const;

export type Phase = keyof typeof PHASES;

/** An object that is deleted, and all that is deleted with it. */
export interface Family {
  readonly root: KubeObject;
  readonly members: readonly KubeObject[];
}

export interface Finalized {
  readonly object: KubeObject;
  readonly finalizer: string;
  readonly controller: Controller;
}

export function workloadBehind(
  { name, namespace }: Controller,
  workloads: readonly KubeObject[],
): KubeObject | undefined {
  return workloads.find((each) => each.metadata.namespace === namespace && labelOfObject(each) === name);
}

/** With `whenScaled: Delete` alone, scaling to 0 would destroy the PVCs that a deletion keeps. */
export function isScaledFirst(object: KubeObject): object is Workload {
  if (!isKind(object, 'StatefulSet')) return false;
  const { whenScaled, whenDeleted } = object.spec?.persistentVolumeClaimRetentionPolicy ?? {};
  return whenScaled !== 'Delete' || whenDeleted === 'Delete' || !object.spec?.volumeClaimTemplates?.length;
}

/** Workloads that others need in order to end: controllers, node plugins and NFS servers. */
function neededRoots({ scope, finalized }: Teardown): Set<KubeObject> {
  const { workloads } = scope;
  const controllers = unique(finalized.map(({ controller }) => controller));
  const selectors = scope.objects.flatMap((object) =>
    isKind(object, 'Service') && object.spec?.selector && object.spec.ports?.some(({ port }) => port === NFS_PORT)
      ? [{ matchLabels: object.spec.selector }]
      : [],
  );
  const needed = [
    ...controllers.flatMap((controller) => workloadBehind(controller, workloads) ?? []),
    ...workloads.filter((object) => isKind(object, 'DaemonSet') && scope.rootOf(object) === object),
    ...scope.pods.filter(({ metadata }) => selectors.some((selector) => selects(selector, metadata.labels))),
  ];
  return new Set(needed.map((object) => scope.rootOf(object)));
}

/** Groups whose objects cannot even be read once a server in the scope has stopped. */
function servedGroups(scope: Scope): Set<string> {
  const served = scope.objects.filter((object) => {
    if (isKind(object, 'APIService')) return object.spec?.service;
    const service =
      isKind(object, 'CustomResourceDefinition') && object.spec?.conversion?.webhook?.clientConfig?.service;
    return service && scope.has(serviceNamed(service));
  });
  return new Set(served.map((object) => nameOf(object).replace(/^[^.]*\./, '')));
}

const PHASE_BY_KIND: Readonly<Record<string, Phase>> = {
  Namespace: 'namespaces',
  CustomResourceDefinition: 'definitions',
  MutatingWebhookConfiguration: 'webhooks',
  ValidatingWebhookConfiguration: 'webhooks',
  APIService: 'webhooks',
};

/** Objects with no phase need no write of their own: they go with their namespace, CRD or owner. */
export function orderOf(teardown: Teardown): Map<Phase, Family[]> {
  const { scope, finalized, deadWebhooks } = teardown;
  const [needed, served] = [neededRoots(teardown), servedGroups(scope)];
  const byRoot = groupBy(scope.objects, (object) => scope.rootOf(object).metadata.uid ?? '');
  const families = [...byRoot.values()].map((members) => ({ root: scope.rootOf(members[0] as KubeObject), members }));
  const runsPods = ({ members }: Family): boolean => members.some(isWorkload);
  const operated = families.filter((family) => runsPods(family) && !isWorkload(family.root));
  const usedByOperated = new Set(
    operated.flatMap(({ root }) => (root as CustomObject).references?.map(({ name }) => name) ?? []),
  );
  const unlocated = new Set(finalized.flatMap(({ object, controller }) => (controller.name ? [] : [object])));

  const byFinalizers = ({ root }: Family): Phase => {
    if (isCustomKind(root)) return usedByOperated.has(nameOf(root)) ? 'operated' : 'finalized';
    // A controller that was not found may be any of the workloads. A PVC cannot go before its pods in any case.
    return unlocated.has(root) && !isKind(root, 'PersistentVolumeClaim') ? 'finalized' : 'released';
  };
  const byPods = ({ root }: Family): Phase => {
    if (isWorkload(root)) return needed.has(root) ? 'controllers' : 'workloads';
    return needed.has(root) && foreignFinalizersOf(root).length === 0 ? 'controllers' : 'operated';
  };
  const phaseOf = (family: Family): Phase | '' => {
    const { root, members } = family;
    const fixed = PHASE_BY_KIND[kindKey(root)];
    if (fixed) return fixed;
    if (runsPods(family)) return byPods(family);
    if (isKind(root, 'PersistentVolume')) return 'claims';
    if (members.some((member) => foreignFinalizersOf(member).length > 0)) return byFinalizers(family);
    if (served.has(groupOf(root.apiVersion ?? ''))) return 'finalized';
    if (isKind(root, 'PersistentVolumeClaim')) return 'claims';
    return scope.isNamed(root) ? 'dependencies' : '';
  };
  const dead = uidsOf(deadWebhooks);
  const byPhase = groupBy(families, (family) =>
    dead.has(family.root.metadata.uid) ? 'dead-webhooks' : phaseOf(family),
  );
  return new Map(
    (Object.keys(PHASES) as Phase[]).flatMap((phase) =>
      byPhase.has(phase) ? [[phase, byPhase.get(phase) ?? []]] : [],
    ),
  );
}
