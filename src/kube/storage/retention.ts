// What a change of a StatefulSet's persistentVolumeClaimRetentionPolicy can keep.
import { type Claim, isTerminating, type KubeObject, nameOf, ownersOf, type Pod } from '../kinds.ts';
import { claimNamesOf } from './volumes.ts';

/**
 * The PVCs that still go with the set after its policy is changed to Retain. The StatefulSet controller takes its
 * ownerReference off a PVC only while it has the pod of that PVC.
 */
export function claimsLostDespiteRetain(set: KubeObject, pods: readonly Pod[], claims: readonly Claim[]): Claim[] {
  const isLiveInSet = (object: KubeObject): boolean =>
    !isTerminating(object) && ownersOf(object).some(({ uid }) => uid === set.metadata.uid);
  const used = new Set(pods.filter(isLiveInSet).flatMap(claimNamesOf));
  return claims.filter((claim) => isLiveInSet(claim) && !used.has(nameOf(claim)));
}
