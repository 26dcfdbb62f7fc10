// In which order a teardown's objects go. It reads nothing.

import { serviceNamed } from '../../evidence/admission/registrations.ts';
import type { Controller } from '../../evidence/controllers/controller.ts';
import { isCustomKind } from '../../impact/search.ts';
import {
  type CustomObject,
  groupOf,
  isKind,
  type KubeObject,
  labelOfObject,
  nameOf,
  type Workload,
} from '../../kube/kinds.ts';
import { selects } from '../../kube/selector.ts';
import { NFS_PORT } from '../../kube/storage/volumes.ts';
import { groupBy } from '../../util/collections.ts';
import { foreignFinalizersOf } from '../../vendors/finalizers.ts';
import { isWorkload, type Scope } from './scope.ts';

/** In order. Each is also the code of its step. */
export const PHASES = {
  'dead-webhooks': 'Delete the webhooks that nothing answers, and that would refuse the rest',
  finalized: 'Delete what needs its controller, while that still runs',
  operated: 'Delete the objects that operators run pods for, and wait for those pods',
  webhooks: 'Delete the webhooks and APIs, before their servers stop',
  workloads: 'Delete the workloads, and wait for their pods',
  released: 'Delete what those pods used and a controller must clean up',
  controllers: 'Delete the controllers and node services, and wait for their pods',
  dependencies: 'Delete what the workloads depended on',
  claims: 'Delete the PVCs and PVs',
  definitions: 'Delete the CRDs',
  namespaces: 'Delete the namespace, with all that is left in it',
} as const;

export type Phase = keyof typeof PHASES;

/** An object that is deleted, and all that its deletion takes along. */
export interface Family {
  readonly root: KubeObject;
  readonly members: readonly KubeObject[];
}

export interface Finalized {
  readonly object: KubeObject;
  readonly finalizer: string;
  readonly controller: Controller;
}

export interface Surroundings {
  readonly scope: Scope;
  readonly finalized: readonly Finalized[];
  /** Webhook configurations that would refuse one of the writes. */
  readonly deadWebhooks: readonly KubeObject[];
}

/** The workload that runs a controller, if it goes too. */
export function workloadBehind(
  { name, namespace }: Controller,
  workloads: readonly KubeObject[],
): KubeObject | undefined {
  return workloads.find((each) => each.metadata.namespace === namespace && labelOfObject(each) === name);
}

/** With `whenScaled: Delete` alone, scaling to 0 would destroy the claims that a deletion keeps. */
export function isScaledFirst(object: KubeObject): object is Workload {
  if (!isKind(object, 'StatefulSet')) return false;
  const { whenScaled, whenDeleted } = object.spec?.persistentVolumeClaimRetentionPolicy ?? {};
  return whenScaled !== 'Delete' || whenDeleted === 'Delete' || !object.spec?.volumeClaimTemplates?.length;
}

/** Workloads that others need in order to end: controllers, node plugins and NFS servers. */
function neededRoots({ scope, finalized }: Surroundings): Set<KubeObject> {
  const workloads = scope.objects.filter((object) => isWorkload(object) && !isKind(object, 'Pod'));
  const controllers = [...new Set(finalized.map(({ controller }) => controller))];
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

/** Groups whose objects cannot even be read once a server that is going has stopped. */
function servedGroups({ scope }: Surroundings): Set<string | undefined> {
  return new Set(
    scope.objects.flatMap((object) => {
      if (isKind(object, 'APIService')) return object.spec?.service ? nameOf(object).replace(/^[^.]*\./, '') : [];
      const service =
        isKind(object, 'CustomResourceDefinition') && object.spec?.conversion?.webhook?.clientConfig?.service;
      return service && scope.has(serviceNamed(service)) ? nameOf(object).replace(/^[^.]*\./, '') : [];
    }),
  );
}

function phaseByKind(root: KubeObject, { deadWebhooks }: Surroundings): Phase | undefined {
  if (isKind(root, 'Namespace')) return 'namespaces';
  if (isKind(root, 'CustomResourceDefinition')) return 'definitions';
  if (deadWebhooks.some(({ metadata }) => metadata.uid === root.metadata.uid)) return 'dead-webhooks';
  const registers = (['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration', 'APIService'] as const).some(
    (kind) => isKind(root, kind),
  );
  return registers ? 'webhooks' : undefined;
}

/** Objects with no phase need no write of their own: they go with their namespace, CRD or owner. */
export function orderOf(surroundings: Surroundings): Map<Phase, Family[]> {
  const { scope, finalized } = surroundings;
  const [needed, served] = [neededRoots(surroundings), servedGroups(surroundings)];
  const families = [...groupBy(scope.objects, (object) => scope.rootOf(object).metadata.uid ?? '').values()].map(
    (members): Family => ({ root: scope.rootOf(members[0] as KubeObject), members }),
  );
  const runsPods = ({ members }: Family): boolean => members.some(isWorkload);
  const operated = families.filter((family) => runsPods(family) && !isWorkload(family.root));
  const usedByOperated = new Set(
    operated.flatMap(({ root }) => (root as CustomObject).references?.map(({ name }) => name) ?? []),
  );
  const unlocated = new Set(finalized.flatMap(({ object, controller }) => (controller.name ? [] : [object])));

  const byFinalizers = ({ root }: Family): Phase => {
    if (isCustomKind(root)) return usedByOperated.has(nameOf(root)) ? 'operated' : 'finalized';
    // A controller that was not found may be any of the workloads. A claim cannot go before its pods in any case.
    return unlocated.has(root) && !isKind(root, 'PersistentVolumeClaim') ? 'finalized' : 'released';
  };
  const byPods = ({ root }: Family): Phase => {
    if (isWorkload(root)) return needed.has(root) ? 'controllers' : 'workloads';
    return needed.has(root) && foreignFinalizersOf(root).length === 0 ? 'controllers' : 'operated';
  };
  const phaseOf = (family: Family): Phase | '' => {
    const { root, members } = family;
    const fixed = phaseByKind(root, surroundings);
    if (fixed) return fixed;
    if (runsPods(family)) return byPods(family);
    if (isKind(root, 'PersistentVolume')) return 'claims';
    if (members.some((member) => foreignFinalizersOf(member).length > 0)) return byFinalizers(family);
    if (served.has(groupOf(root.apiVersion ?? ''))) return 'finalized';
    if (isKind(root, 'PersistentVolumeClaim')) return 'claims';
    return scope.isNamed(root) ? 'dependencies' : '';
  };
  const byPhase = groupBy(families, phaseOf);
  return new Map(
    (Object.keys(PHASES) as Phase[]).flatMap((phase) =>
      byPhase.has(phase) ? [[phase, byPhase.get(phase) ?? []]] : [],
    ),
  );
}
