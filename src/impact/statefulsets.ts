// The PVCs that a StatefulSet's retention policy deletes. Its controller may not have marked them with an owner yet.
import { type Claim, isKind, type KubeObject, nameOf, type Workload } from '../kube/kinds.ts';
import { hasOtherOwner } from './owners.ts';
import type { Going, Walk } from './walk.ts';

function ordinalIn(object: KubeObject): { stem: string; ordinal: number } {
  const [, stem = '', ordinal] = /^(.*)-(0|[1-9]\d*)$/.exec(nameOf(object)) ?? [];
  return { stem, ordinal: Number(ordinal) };
}

/** Whether the set has a pod of this ordinal now, and would not with `kept` replicas. */
function isCondemned(ordinal: number, { spec, status }: Workload, kept: number): boolean {
  const index = ordinal - (spec?.ordinals?.start ?? 0);
  return index >= kept && index < Math.max(spec?.replicas ?? 1, status?.replicas ?? 0);
}

/** The PVCs made from the set's templates, whatever their ordinal. */
export function claimsOfSet(set: Workload, walk: Walk): Claim[] {
  const { namespace } = set.metadata;
  const templates = set.spec?.volumeClaimTemplates ?? [];
  if (templates.length > 0 && walk.isFirst(`stems ${namespace}`))
    for (const claim of walk.catalog.list('PersistentVolumeClaim', { namespace }, 'always'))
      walk.index(claim, [`stem ${namespace}/${ordinalIn(claim).stem}`]);
  return templates.flatMap(
    ({ metadata }) => walk.indexed(`stem ${namespace}/${metadata?.name}-${nameOf(set)}`) as Claim[],
  );
}

function takeClaims(set: Workload, kept: number, walk: Walk): void {
  for (const claim of claimsOfSet(set, walk)) {
    // On a scale-down, the controller hands each PVC to its pod.
    const owners = claim.metadata.ownerReferences?.filter(({ kind }) => kind !== 'Pod') ?? [];
    const isKept = hasOtherOwner({ ...claim, metadata: { ...claim.metadata, ownerReferences: owners } }, set, walk);
    if (!isKept && isCondemned(ordinalIn(claim).ordinal, set, kept)) walk.take(claim, set, 'retention');
  }
}

export function takeRetained({ object, propagation }: Going, walk: Walk): void {
  if (!isKind(object, 'StatefulSet') || propagation === 'orphan') return;
  if (object.spec?.persistentVolumeClaimRetentionPolicy?.whenDeleted === 'Delete') takeClaims(object, 0, walk);
}

/** Only a StatefulSet says which of its pods a scale-down ends. */
export function takeScaledAway(set: Workload, replicas: number, walk: Walk): void {
  if (!isKind(set, 'StatefulSet')) return;
  const { namespace } = set.metadata;
  for (const pod of walk.catalog.list('Pod', { namespace }, 'unless-forbidden')) {
    const { stem, ordinal } = ordinalIn(pod);
    if (stem === nameOf(set) && isCondemned(ordinal, set, replicas)) walk.take(pod, set, 'scale');
  }
  if (set.spec?.persistentVolumeClaimRetentionPolicy?.whenScaled === 'Delete') takeClaims(set, replicas, walk);
}
