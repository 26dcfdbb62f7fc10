// A repair lets a driver destroy a disk, and only the list of PVs shows that no other PV has that disk.

import { kubectl } from '../../kube/kubectl.ts';
import { type Explanation, step } from '../explanation.ts';

const HANDLES = 'custom-columns=NAME:.metadata.name,PHASE:.status.phase,HANDLE:.spec.csi.volumeHandle';

/** `handle` is set if the PVs could not be listed. An object that only waits keeps the steps of what it waits for. */
export function withUnlistedVolumes(given: Explanation, handle: string | undefined): Explanation {
  if (!handle || !given.steps?.length) return given;
  const text =
    `The PVs could not be listed. First check that no Bound or Available PV has the volume handle ${handle}. ` +
    'If one has, do none of the next steps, since they may destroy its disk. To list the handles';
  return { ...given, steps: [step('inspect', text, kubectl(undefined, 'get', 'pv', '-o', HANDLES)), ...given.steps] };
}
