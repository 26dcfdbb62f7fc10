import type { PodSpec } from '../kinds.ts';
import { networkTypeOf, usesSubPath } from '../storage/volumes.ts';
import { containersOf } from './pod.ts';

/** What in a spec can make its termination hang. These words are the values of the risks annotation. */
export function risksOf(spec: PodSpec | undefined): string[] {
  const volumes = spec?.volumes ?? [];
  const containers = containersOf(spec);
  const risks: string[] = [];
  if (volumes.some((volume) => volume.persistentVolumeClaim || volume.ephemeral)) risks.push('claim');
  if (volumes.some((volume) => volume.csi)) risks.push('csi');
  if (volumes.some((volume) => !volume.csi && networkTypeOf(volume))) risks.push('network-volume');
  if (usesSubPath(spec)) risks.push('subpath');
  if (containers.some(({ lifecycle }) => lifecycle?.preStop && !lifecycle.preStop.sleep)) risks.push('prestop');
  if (containers.some(({ lifecycle }) => lifecycle?.postStart && !lifecycle.postStart.sleep)) risks.push('poststart');
  if (spec?.resourceClaims?.length) risks.push('device-claim');
  return risks;
}
