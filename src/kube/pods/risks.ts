import type { PodSpec } from '../kinds.ts';
import { networkTypeOf, usesSubPath } from '../storage/volumes.ts';
import { containersOf } from './pod.ts';

/** What in a spec can make its termination hang. These words are the values of the risks annotation. */
export function risksOf(spec: PodSpec | undefined): string[] {
  const volumes = spec?.volumes ?? [];

  const hasHook = (hook: 'preStop' | 'postStart'): boolean =>
    containersOf(spec).some(({ lifecycle }) => lifecycle?.[hook] && !lifecycle[hook].sleep);
  const risks = {
    claim: volumes.some((volume) => volume.persistentVolumeClaim || volume.ephemeral),
    csi: volumes.some((volume) => volume.csi),
    'network-volume': volumes.some((volume) => !volume.csi && networkTypeOf(volume)),
    subpath: usesSubPath(spec),
    prestop: hasHook('preStop'),
    poststart: hasHook('postStart'),
    'device-claim': spec?.resourceClaims?.length,
  };
  return Object.entries(risks).flatMap(([risk, applies]) => (applies ? risk : []));
}
