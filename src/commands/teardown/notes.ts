// What a person should know before agreeing to a teardown, besides its impact.
import pMap from 'p-map';
import type { Registrations } from '../../evidence/admission/registrations.ts';
import { objectsFinalizedBy } from '../../evidence/controllers/finalized.ts';
import { lookUpNode } from '../../evidence/nodes/node-facts.ts';
import { hidingGaps } from '../../impact/consent.ts';
import { isCustomKind } from '../../impact/search.ts';
import { fullName, isKind, isTerminating, type KubeObject, kindKey, labelOfObject, nameOf } from '../../kube/kinds.ts';
import { helm } from '../../kube/kubectl.ts';
import { claimNamesOf, losesDataOnRelease } from '../../kube/storage/volumes.ts';
import { type ClusterView, hasFailed, objectIn } from '../../kube/view.ts';
import { retainClaimsCommand } from '../../rules/shared/wording.ts';
import { unique, uniqueBy } from '../../util/collections.ts';
import { some } from '../../util/text.ts';
import { CLAIM_OPT_OUTS } from '../../vendors/claim-opt-outs.ts';
import type { Served } from './actions.ts';
import type { GitOps } from './gitops.ts';
import { type Finalized, isScaledFirst } from './order.ts';
import { describe, isWorkload, type Scope } from './scope.ts';

export interface Findings {
  readonly scope: Scope;
  readonly registrations: Registrations;
  readonly served: readonly Served[];
  readonly gitOps: GitOps;
  readonly finalized: readonly Finalized[];
  readonly retained: readonly KubeObject[];
}

/** Only a PVC that was read, and that nothing is deleting, is said to stay. */
async function aboutStayingClaims(scope: Scope, view: ClusterView): Promise<string[]> {
  if (hidingGaps(scope.impact).length > 0) return [];
  const used = scope.pods.flatMap((pod) => claimNamesOf(pod).map((name) => ({ pod, name })));
  const lookups = await pMap(used, ({ pod, name }) => view.get('PersistentVolumeClaim', name, pod.metadata.namespace), {
    concurrency: 8,
  });
  const staying = lookups
    .flatMap((lookup) => objectIn(lookup) ?? [])
    .filter((claim) => !scope.has(claim) && !isTerminating(claim));
  return staying.length > 0 ? [`PVCs that stay, with their data: ${some(unique(staying.map(fullName)))}.`] : [];
}

/** The PVs that outlive the PVCs that go. */
export async function retainedVolumesOf(scope: Scope, view: ClusterView): Promise<KubeObject[]> {
  const claims = scope.objects.filter((object) => isKind(object, 'PersistentVolumeClaim'));
  const names = unique(claims.flatMap(({ spec }) => spec?.volumeName || []));
  const lookups = await pMap(names, (name) => view.get('PersistentVolume', name), { concurrency: 8 });
  return lookups
    .flatMap((lookup) => objectIn(lookup) ?? [])
    .filter((volume) => !scope.has(volume) && !isTerminating(volume) && !losesDataOnRelease(volume));
}

/** The StatefulSet controller takes its ownerReference off a PVC only while it has the pod of that PVC. */
function policyKeepsAll(set: KubeObject, scope: Scope): boolean {
  const isOfSet = ({ metadata }: KubeObject): boolean =>
    metadata.ownerReferences?.some(({ uid }) => uid === set.metadata.uid) ?? false;
  const used = new Set(scope.pods.filter((pod) => isOfSet(pod) && !isTerminating(pod)).flatMap(claimNamesOf));
  return scope.objects
    .filter((object) => isKind(object, 'PersistentVolumeClaim') && isOfSet(object))
    .every((claim) => used.has(nameOf(claim)) || scope.isNamed(claim) || isTerminating(claim));
}

/** How to keep the PVCs that go without being named. Setting their PVs to Retain keeps only the disks. */
export function aboutKeepingClaims(scope: Scope): string[] {
  const takers = scope.objects
    .filter((object) => isKind(object, 'PersistentVolumeClaim') && !scope.goesWithNamespace(object))
    .flatMap((claim) => (isTerminating(claim) ? [] : (scope.takerOf(claim) ?? [])));
  return uniqueBy(takers, describe).flatMap((taker) => {
    if (isKind(taker, 'StatefulSet') && !policyKeepsAll(taker, scope)) return [];
    const set = { namespace: taker.metadata.namespace, name: nameOf(taker) };
    const how = isKind(taker, 'StatefulSet')
      ? `run: ${retainClaimsCommand(set, { whenScaled: 'Retain', whenDeleted: 'Retain' })}`
      : CLAIM_OPT_OUTS.get(kindKey(taker))?.concat('.');
    return how ? [`To keep the PVCs of ${describe(taker)}, first ${how}`] : [];
  });
}

function aboutUnscaledSets(scope: Scope): string[] {
  return scope.objects
    .filter((object) => isKind(object, 'StatefulSet') && !isScaledFirst(object) && scope.rootOf(object) === object)
    .map((set) => `${describe(set)} is not scaled to 0 first, because whenScaled: Delete would destroy its PVCs.`);
}

/** Objects that stay, and that nothing will be left to finalize. */
async function aboutStranded(scope: Scope, view: ClusterView): Promise<string[]> {
  const workloads = scope.objects.filter((object) => isWorkload(object) && !isKind(object, 'Pod'));
  return (await objectsFinalizedBy(workloads, view)).flatMap(({ controller, objects }) => {
    const staying = some(objects.filter((object) => !scope.has(object)).map(describe));
    return staying ? `${describe(controller)} also finalizes ${staying}, which will hang if deleted after it.` : [];
  });
}

function aboutManagers({ scope, gitOps }: Findings): string[] {
  const managers = some(unique(scope.objects.flatMap((object) => gitOps.managerOf(object) ?? [])));
  const uninstalls = scope.named.present.flatMap(({ metadata: { annotations = {} } }) => {
    const { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace } = annotations;
    const command = name && !name.startsWith('-') && helm(namespace, 'uninstall', name, '--no-hooks');
    return command ? `Helm keeps its record of ${name}. Once all of the release is torn down, run: ${command}` : [];
  });
  return [
    ...(managers ? [`${managers} may put things back. Suspend it, or take them out of git, first.`] : []),
    ...unique(uninstalls),
  ];
}

function aboutNames({ scope, served }: Findings): string[] {
  const { gone, kept } = scope.named;
  const label = (object: KubeObject): string =>
    isCustomKind(object) ? `${object.kind} ${nameOf(object)}` : describe(object);
  const staying = kept.filter((object) => !scope.has(object));
  return [
    ...served.map(
      ({ object, namespace }) => `${labelOfObject(object)} goes too, because it is served from ${nameOf(namespace)}.`,
    ),
    ...(staying.length > 0 ? [`Kept, as helm.sh/resource-policy asks: ${some(staying.map(describe))}.`] : []),
    ...(gone.length > 0 ? [`Not found, so taken as gone: ${some(gone.map(label))}.`] : []),
  ];
}

async function aboutUnread(findings: Findings, view: ClusterView): Promise<string[]> {
  const { scope, registrations, gitOps, finalized } = findings;
  const nodeNames = unique(scope.pods.flatMap(({ spec }) => spec?.nodeName ?? []));
  const nodes = await pMap(nodeNames, (name) => lookUpNode(name, view), { concurrency: 8 });
  const unread = [
    ...nodes.flatMap(({ lookup }) =>
      lookup.state === 'unknown' && hasFailed(lookup) ? `nodes (${lookup.reason})` : [],
    ),
    ...registrations.unread.map(({ resource, reason }) => `${resource} (${reason})`),
    ...(gitOps.unread ? [`applications.argoproj.io (${gitOps.unread})`] : []),
  ];
  const unseen = finalized.filter(({ controller }) => controller.state === 'unknown' && !controller.complete);
  return unique([
    ...(unread.length > 0 ? [`Could not read ${unique(unread).join(', ')}, so the forecast is incomplete.`] : []),
    ...unseen.map(({ finalizer, controller }) => `The controller of ${finalizer} is not known: ${controller.clue}.`),
  ]);
}

export async function notesOn(findings: Findings, view: ClusterView): Promise<string[]> {
  const { scope, retained } = findings;
  return [
    ...aboutKeepingClaims(scope),
    ...(await aboutStayingClaims(scope, view)),
    ...(retained.length > 0 ? [`Retained PVs that stay, with their data: ${some(retained.map(nameOf))}.`] : []),
    ...aboutUnscaledSets(scope),
    ...(await aboutStranded(scope, view)),
    ...aboutManagers(findings),
    ...aboutNames(findings),
    ...(await aboutUnread(findings, view)),
  ];
}
