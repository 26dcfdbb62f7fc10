// The PVCs that a StatefulSet's retention policy deletes. Its controller may not have marked them with an owner yet.

import {
  controllerOf,
  isKind,
  isTerminating,
  type Kind,
  type KubeObject,
  nameOf,
  ownersOf,
  type Workload,
} from '../kube/kinds.ts';
import { isOrdered, ordinalOf } from '../kube/pods/ordered-scale-down.ts';
import { objectIn } from '../kube/view.ts';
import { groupBy } from '../util/collections.ts';
import { hasOtherOwner } from './owners.ts';
import type { Going, Walk } from './walk.ts';

/** The pods or PVCs that are named `STEM-ORDINAL`. Each kind is scanned once, however many sets a namespace has. */
function withStem(kind: Kind, stem: string, { metadata: { namespace } }: Workload, walk: Walk): KubeObject[] {
  const index = (): Map<string, KubeObject[]> =>
    groupBy(
      walk.list(kind, { namespace }, kind === 'Pod' ? 'unless-forbidden' : 'always'),
      (each) => /^(.*)-\d+$/.exec(nameOf(each))?.[1] ?? '',
    );
  return walk.once(`stems ${kind} ${namespace}`, index).get(stem) ?? [];
}

function indexIn({ spec }: Workload, object: KubeObject): number {
  return ordinalOf(object) - (spec?.ordinals?.start ?? 0);
}

/** The PVCs made from the set's templates, whatever their ordinal. */
export function claimsOfSet(set: Workload, walk: Walk): KubeObject[] {
  return (set.spec?.volumeClaimTemplates ?? []).flatMap(({ metadata }) =>
    withStem('PersistentVolumeClaim', `${metadata?.name}-${nameOf(set)}`, set, walk),
  );
}

/** Only those of the pods that the set has now, and would not have with `kept` replicas. */
function takeClaims(set: Workload, kept: number, walk: Walk): void {
  const size = Math.max(set.spec?.replicas ?? 1, set.status?.replicas ?? 0);
  for (const claim of claimsOfSet(set, walk)) {
    // On a scale-down, the controller hands each PVC to its pod.
    const owners = claim.metadata.ownerReferences?.filter(({ kind }) => kind !== 'Pod') ?? [];
    const isKept = hasOtherOwner({ ...claim, metadata: { ...claim.metadata, ownerReferences: owners } }, set, walk);
    if (!isKept && indexIn(set, claim) >= kept && indexIn(set, claim) < size) walk.take(claim, set, 'retention');
  }
}

export function takeRetained({ object, propagation }: Going, walk: Walk): void {
  if (!isKind(object, 'StatefulSet') || propagation === 'orphan') return;
  if (object.spec?.persistentVolumeClaimRetentionPolicy?.whenDeleted === 'Delete') takeClaims(object, 0, walk);
}

/** Only a StatefulSet says which of its pods a scale-down ends. */
export function takeScaledAway(set: Workload, replicas: number, walk: Walk, via: KubeObject = set): void {
  if (!isKind(set, 'StatefulSet')) return;
  for (const pod of withStem('Pod', nameOf(set), set, walk))
    if (indexIn(set, pod) < 0 || indexIn(set, pod) >= replicas) walk.take(pod, via, 'scale');
  if (set.spec?.persistentVolumeClaimRetentionPolicy?.whenScaled === 'Delete') takeClaims(set, replicas, walk);
}

export function goesWithPod(claim: KubeObject | undefined): boolean {
  return Boolean(claim && (isTerminating(claim) || ownersOf(claim).some(({ kind }) => kind === 'Pod')));
}

/** An ordered StatefulSet ends one pod at a time, so a pod that is stuck holds back the rest of a scale-down. */
export function resumeScaleDown({ object: pod, link }: Going, walk: Walk): void {
  const { namespace } = pod.metadata;
  const { kind, name = '' } = controllerOf(pod) ?? {};
  if (link !== 'named' || !isKind(pod, 'Pod') || kind !== 'StatefulSet') return;
  const anyGoes = (): boolean => walk.list('PersistentVolumeClaim', { namespace }, 'always').some(goesWithPod);
  if (!walk.isFirst(`resume ${namespace}/${name}`) || !walk.once(`PVCs go ${namespace}`, anyGoes)) return;
  const set = objectIn(walk.get('StatefulSet', name, namespace, 'unless-forbidden'));
  if (set && isOrdered(set)) takeScaledAway(set, set.spec?.replicas ?? 1, walk, pod);
}
