import type { Exclusivity } from '../../evidence/pods/exclusivity.ts';

/** Why two copies of a pod must not run, as a clause. */
export function describeExclusivity({ reason = 'unread', subject, detail }: Exclusivity): string {
  return {
    owner: `the pod belongs to ${subject}${detail ? `, ${detail}` : ''}`,
    'unknown-owner': `the pod belongs to ${subject}, a controller that graceguard does not know`,
    pvc: `the pod uses PVC ${subject} (${detail})`,
    disk: `the pod writes to the ${detail} disk ${subject}`,
    orphan: 'the pod was orphaned from a StatefulSet',
    'flex-volume': `flexVolume ${subject} may be a disk`,
    unread: `${subject} could not be read`,
  }[reason];
}
