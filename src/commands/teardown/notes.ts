import { objectsFinalizedBy } from '../../evidence/controllers/finalized.ts';
import { lookUpNode } from '../../evidence/nodes/node-facts.ts';
import { describeObjects } from '../../explain/objects.ts';
import { hidingGaps } from '../../impact/consent.ts';
import { isCustomKind } from '../../impact/search.ts';
import {
  describeObject,
  fullName,
  isKind,
  isTerminating,
  type KubeObject,
  kindKey,
  labelOfObject,
  nameOf,
  ofKind,
} from '../../kube/kinds.ts';
import { helm } from '../../kube/kubectl.ts';
import { claimsLostDespiteRetain } from '../../kube/storage/retention.ts';
import { claimNamesOf } from '../../kube/storage/volumes.ts';
import { hasFailed, objectsIn } from '../../kube/view.ts';
import { retainClaimsCommand } from '../../rules/shared/wording.ts';
import { unique, uniqueBy } from '../../util/collections.ts';
import { flatMapAsync } from '../../util/concurrent.ts';
import { listNames } from '../../util/text.ts';
import { CLAIM_OPT_OUTS } from '../../vendors/cleanups.ts';
import { isScaledFirst } from './order.ts';
import type { Scope } from './scope.ts';
import type { Teardown } from './teardown.ts';

function listed(lead: string, names: readonly string[]): string[] {
  return names.length > 0 ? [`${lead}: ${listNames(unique(names))}.`] : [];
}

/** Only a PVC that was read, and that nothing is deleting, is said to stay. */
async function aboutStayingClaims({ scope, view }: Teardown): Promise<string[]> {
  if (hidingGaps(scope.impact).length > 0) return [];
  const used = await flatMapAsync(scope.pods, (pod) =>
    flatMapAsync(claimNamesOf(pod), async (name) =>
      objectsIn(await view.get('PersistentVolumeClaim', name, pod.metadata.namespace)),
    ),
  );
  const staying = used.filter((claim) => !scope.has(claim) && !isTerminating(claim));
  return listed('PVCs that stay, with their data', staying.map(fullName));
}

/** How to keep the PVCs that are deleted without being named. Setting their PVs to Retain keeps only the disks. */
export function aboutKeepingClaims(scope: Scope): string[] {
  const claims = ofKind(scope.objects, 'PersistentVolumeClaim');
  const parents = claims
    .filter((claim) => !scope.goesWithNamespace(claim) && !isTerminating(claim))
    .flatMap((claim) => scope.deletedVia(claim) ?? []);
  return uniqueBy(parents, describeObject).flatMap((parent) => {
    const lead = `To keep the PVCs of ${describeObject(parent)}, first`;
    const optOut = CLAIM_OPT_OUTS.get(kindKey(parent));
    if (!isKind(parent, 'StatefulSet')) return optOut ? `${lead} ${optOut}.` : [];
    if (claimsLostDespiteRetain(parent, scope.pods, claims).some((claim) => !scope.isNamed(claim))) return [];
    const set = { namespace: parent.metadata.namespace, name: nameOf(parent) };
    return `${lead} run: ${retainClaimsCommand(set, { whenScaled: 'Retain', whenDeleted: 'Retain' })}`;
  });
}

function aboutUnscaledSets(scope: Scope): string[] {
  return scope.objects
    .filter((object) => isKind(object, 'StatefulSet') && !isScaledFirst(object) && scope.rootOf(object) === object)
    .map(
      (set) => `${describeObject(set)} is not scaled to 0 first, because whenScaled: Delete would destroy its PVCs.`,
    );
}

/** Objects that stay, while the controller of their finalizer is deleted. */
async function aboutStranded({ scope, view }: Teardown): Promise<string[]> {
  return (await objectsFinalizedBy(scope.workloads, view)).flatMap(({ controller, objects }) => {
    const staying = describeObjects(objects.filter((object) => !scope.has(object)));
    return staying
      ? `${describeObject(controller)} also removes the finalizers of ${staying}. A later delete of those will hang.`
      : [];
  });
}

function aboutManagers({ scope, gitOps }: Teardown): string[] {
  const managers = listNames(unique(scope.objects.flatMap((object) => gitOps.managerOf(object) ?? [])));
  const uninstalls = scope.named.present.flatMap(({ metadata: { annotations = {} } }) => {
    const { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace } = annotations;
    const command = name && !name.startsWith('-') && helm(namespace, 'uninstall', name, '--no-hooks');
    return command ? `Helm keeps its record of ${name}. Once all of the release is torn down, run: ${command}` : [];
  });
  return [
    ...(managers
      ? [`${managers} may create the objects again. First suspend it, or remove the objects from Git.`]
      : []),
    ...unique(uninstalls),
  ];
}

function aboutNames({ scope, served }: Teardown): string[] {
  const { gone, kept } = scope.named;
  const label = (object: KubeObject): string =>
    isCustomKind(object) ? `${object.kind} ${nameOf(object)}` : describeObject(object);
  const staying = kept.filter((object) => !scope.has(object));
  return [
    ...served.map(
      ({ object, via }) =>
        `${labelOfObject(object)} is deleted too, because its Service is in namespace ${via?.metadata.name}.`,
    ),
    ...listed('Kept, as helm.sh/resource-policy asks', staying.map(describeObject)),
    ...listed('Not found, so treated as already deleted', gone.map(label)),
  ];
}

async function aboutUnread({ scope, registrations, gitOps, finalized, view }: Teardown): Promise<string[]> {
  const nodeNames = unique(scope.pods.flatMap(({ spec }) => spec?.nodeName ?? []));
  const unread = [
    ...(await flatMapAsync(nodeNames, async (name) => {
      const { lookup } = await lookUpNode(name, view);
      return lookup.state === 'unknown' && hasFailed(lookup) ? [`nodes (${lookup.reason})`] : [];
    })),
    ...registrations.unread.map(({ resource, reason }) => `${resource} (${reason})`),
    ...(gitOps.unread ? [`applications.argoproj.io (${gitOps.unread})`] : []),
  ];
  const unseen = finalized.filter(({ controller }) => controller.state === 'unknown' && !controller.complete);
  return unique([
    ...(unread.length > 0 ? [`Could not read ${unique(unread).join(', ')}, so something could still hang.`] : []),
    ...unseen.map(({ finalizer, controller }) => `The controller of ${finalizer} is not known: ${controller.clue}.`),
  ]);
}

export async function notesOn(teardown: Teardown, retained: readonly KubeObject[]): Promise<string[]> {
  const { scope } = teardown;
  return [
    ...aboutKeepingClaims(scope),
    ...(await aboutStayingClaims(teardown)),
    ...listed('Retained PVs that stay, with their data', retained.map(nameOf)),
    ...aboutUnscaledSets(scope),
    ...(await aboutStranded(teardown)),
    ...aboutManagers(teardown),
    ...aboutNames(teardown),
    ...(await aboutUnread(teardown)),
  ];
}
