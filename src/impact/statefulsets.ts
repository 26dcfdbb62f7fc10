// The PVCs that a StatefulSet's retention policy deletes. Its controller may not have marked them with an owner yet.
import {
  type Claim,
  controllerOf,
  identityOf,
  isKind,
  isTerminating,
  type KubeObject,
  nameOf,
  type Workload,
} from '../kube/kinds.ts';
import { objectIn } from '../kube/view.ts';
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
export function takeScaledAway(set: Workload, replicas: number, walk: Walk, via: KubeObject = set): void {
  if (!isKind(set, 'StatefulSet')) return;
  const { namespace } = set.metadata;
  for (const pod of walk.catalog.list('Pod', { namespace }, 'unless-forbidden')) {
    const { stem, ordinal } = ordinalIn(pod);
    const index = ordinal - (set.spec?.ordinals?.start ?? 0);
    if (stem === nameOf(set) && (index < 0 || index >= replicas)) walk.take(pod, via, 'scale');
  }
  if (set.spec?.persistentVolumeClaimRetentionPolicy?.whenScaled === 'Delete') takeClaims(set, replicas, walk);
}

/** An ordered StatefulSet ends one pod at a time, so a pod that is stuck holds back the rest of a scale-down. */
export function resumeScaleDown({ object: pod, link }: Going, walk: Walk): void {
  const { namespace } = pod.metadata;
  const { kind, name = '' } = controllerOf(pod) ?? {};
  if (link !== 'named' || !isKind(pod, 'Pod') || kind !== 'StatefulSet') return;
  const goesWithPod = (claim: Claim): boolean =>
    isTerminating(claim) || Boolean(claim.metadata.ownerReferences?.some((owner) => owner.kind === 'Pod'));
  if (!walk.isFirst(`resume ${identityOf({ kind, metadata: { namespace, name } })}`)) return;
  if (!walk.catalog.list('PersistentVolumeClaim', { namespace }, 'always').some(goesWithPod)) return;
  const set = objectIn(walk.catalog.get('StatefulSet', name, namespace, 'unless-forbidden'));
  if (set && set.spec?.podManagementPolicy !== 'Parallel') takeScaledAway(set, set.spec?.replicas ?? 1, walk, pod);
}
