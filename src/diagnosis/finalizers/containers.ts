// Namespaces and CRDs, which go after their content.

import type { CrdFacts, NamespaceFacts } from '../../evidence/finalizers/containers.ts';
import { isKind, isTerminating, type KubeObject, nameOf, type Pod } from '../../kube/kinds.ts';
import { namespaceConditionMessage, remainingResources } from '../../kube/namespace.ts';
import { claimNamesOf } from '../../kube/storage/volumes.ts';
import { itemsIn } from '../../kube/view.ts';
import { type Blocker, type Edge, edgesTo, holdersVia, type WaitGraph, withoutNested } from '../blocker.ts';
import { type RootError, rootErrorOf } from '../errors.ts';
import { diagnoseAdmission, diagnoseFinalizers, edgesOfFinalizers, type FinalizerBlocker } from './diagnose.ts';

/** One reason why a namespace stays. */
export interface NamespacePart extends FinalizerBlocker {
  readonly reason: 'pods' | 'content' | 'discovery' | 'delete' | 'finalizers' | 'spec-finalizers';
  /** The pods or the content. Empty if only the namespace's conditions show that some remain. */
  readonly objects?: readonly KubeObject[];
}

export interface NamespaceBlocker extends Blocker {
  /** The main reason is first. */
  readonly parts: readonly NamespacePart[];
}

function blockingPods({ namespace, pods }: NamespaceFacts): Pod[] {
  return itemsIn(pods).filter((pod) => isTerminating(namespace) || isTerminating(pod));
}

/** The walk follows these first, so that each pod is shown under the PVCs that it blocks. */
export function edgesToPvcs(facts: NamespaceFacts): Edge[] {
  const used = new Set(blockingPods(facts).filter(isTerminating).flatMap(claimNamesOf));
  const pvcs = itemsIn(facts.pvcs).filter((pvc) => used.has(nameOf(pvc)));
  return edgesTo('volume', pvcs);
}

function blockedPvcs(holders: readonly WaitGraph[]): WaitGraph[] {
  return holdersVia(holders, 'volume').filter(({ heldBy }) => heldBy.length > 0);
}

function otherContent({ content = [] }: NamespaceFacts, holders: readonly WaitGraph[]): KubeObject[] {
  const shown = new Set(blockedPvcs(holders).map(({ diagnosis }) => diagnosis.name));
  return content.filter((each) => !(isKind(each, 'PersistentVolumeClaim') && shown.has(nameOf(each))));
}

/** `pvcs` are the results of `edgesToPvcs`. */
export function edgesOfNamespace(facts: NamespaceFacts, pvcs: readonly WaitGraph[]): Edge[] {
  const shown = new Set(pvcs.flatMap(({ heldBy }) => heldBy.map(({ diagnosis }) => diagnosis.name)));
  const pods = blockingPods(facts).filter((pod) => !shown.has(nameOf(pod)));
  return [
    ...edgesTo('pod', pods),
    ...edgesTo('content', otherContent(facts, pvcs)),
    ...(facts.own ? edgesOfFinalizers(facts.own) : []),
  ];
}

function podsPart(facts: NamespaceFacts, holders: readonly WaitGraph[]): NamespacePart | undefined {
  const objects = blockingPods(facts);
  const part = { reason: 'pods', cause: 'held-by-pod', objects } as const;
  if (objects.length > 0)
    return { ...part, heldBy: [...blockedPvcs(holders), ...holdersVia(holders, 'pod')], onlyWaits: true };
  return facts.pods.state !== 'found' && remainingResources(facts.namespace).includes('pods') ? part : undefined;
}

function contentPart(facts: NamespaceFacts, holders: readonly WaitGraph[]): NamespacePart | undefined {
  const objects = otherContent(facts, holders);
  // The condition also counts the finalizers of pods and their PVCs.
  const isReported =
    blockingPods(facts).length === 0 && namespaceConditionMessage(facts.namespace, 'NamespaceFinalizersRemaining');
  if (objects.length === 0 && !isReported) return undefined;
  return {
    reason: 'content',
    cause: 'content-finalizer',
    objects,
    heldBy: withoutNested(holdersVia(holders, 'content')),
  };
}

function errorIn(namespace: KubeObject, message = ''): RootError {
  return rootErrorOf({ source: `Namespace/${nameOf(namespace)}`, message });
}

function deletePart({ namespace, deleteError, refusedDelete }: NamespaceFacts): NamespacePart | undefined {
  const error = errorIn(namespace, deleteError);
  if (refusedDelete) return { ...diagnoseAdmission(refusedDelete), reason: 'delete', error };
  // While pods remain, the controller reports that as a failure.
  if (!deleteError || deleteError.includes('unexpected items still remain')) return undefined;
  return { reason: 'delete', cause: 'content-finalizer', error };
}

function finalizePart({ logged, refusedFinalize }: NamespaceFacts): NamespacePart {
  const { cause } = refusedFinalize ? diagnoseAdmission(refusedFinalize) : ({ cause: 'content-finalizer' } as const);
  return { reason: 'spec-finalizers', cause, error: logged && rootErrorOf(logged) };
}

function partsOf(facts: NamespaceFacts, holders: readonly WaitGraph[]): NamespacePart[] {
  const { namespace, discoveryError, apiNames, own } = facts;
  const pods = podsPart(facts, holders);
  if (!isTerminating(namespace)) return pods ? [pods] : [];
  const discovery =
    discoveryError || apiNames?.length ? ({ reason: 'discovery', cause: 'api-unavailable' } as const) : undefined;
  const others = [contentPart(facts, holders), discovery];
  const podsWillGo = pods?.heldBy?.every(({ diagnosis }) => !diagnosis.stuck && diagnosis.cause !== 'not-terminating');
  const parts = [deletePart(facts), ...(podsWillGo ? [...others, pods] : [pods, ...others])].filter(
    (part) => part !== undefined,
  );
  if (own && (parts.length === 0 || !namespace.spec?.finalizers?.length)) {
    const blocker = diagnoseFinalizers(own, holdersVia(holders, 'finalizer', 'owner', 'reference', 'name'));
    return [{ ...blocker, reason: 'finalizers' }, ...parts];
  }
  return parts.length > 0 ? parts : [finalizePart(facts)];
}

export function diagnoseNamespace(facts: NamespaceFacts, holders: readonly WaitGraph[]): NamespaceBlocker {
  const parts = partsOf(facts, holders);
  return {
    cause: parts[0]?.cause ?? 'not-terminating',
    controller: parts[0]?.controller,
    error: parts[0]?.error,
    onlyWaits: parts.every(({ onlyWaits }) => onlyWaits),
    heldBy: withoutNested(parts.flatMap(({ heldBy = [] }) => heldBy)),
    parts,
  };
}

export function edgesOfCrd({ instances, refused, own }: CrdFacts): Edge[] {
  return own ? edgesOfFinalizers(own) : edgesTo('content', refused ? [] : instances);
}

export function diagnoseCrd({ refused, own }: CrdFacts, holders: readonly WaitGraph[]): FinalizerBlocker {
  if (refused) return diagnoseAdmission(refused);
  return own ? diagnoseFinalizers(own, holders) : { cause: 'held-by-dependent', heldBy: holders, onlyWaits: true };
}
