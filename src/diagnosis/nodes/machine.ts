// What the deletion of a Machine waits for on its node, where an ordinary drain would not.

import type { NodeContents } from '../../evidence/nodes/node.ts';
import { type CustomObject, groupOf, isTerminating, type Pod } from '../../kube/kinds.ts';
import { CLUSTER_API } from '../../kube/nodes/drain.ts';
import { readyCondition } from '../../kube/nodes/node.ts';
import { itemsIn } from '../../kube/view.ts';
import { MINUTE, parseTime } from '../../util/time.ts';
import { drainActionOf } from './drain.ts';

export interface MachineWait {
  /** `volumes`: of pods that the drain skips. `grace`: the end of a grace period that no kubelet will cut short. */
  readonly on: 'volumes' | 'grace';
  readonly machine: CustomObject;
  readonly pods: readonly Pod[];
}

/** The Machines of other API groups have no setting that limits this wait. */
function waitsForVolumes({ apiVersion = '', status }: CustomObject): boolean {
  if (groupOf(apiVersion) !== CLUSTER_API) return false;
  return (status?.conditions ?? []).some(({ reason, message }) => /wait.{0,30}volume/i.test(`${reason} ${message}`));
}

export function machineWaitOf({ node, leaving, drainer, pods, now }: NodeContents): MachineWait | undefined {
  const { machine, volumeUsers = [] } = leaving ?? {};
  if (machine?.kind !== 'Machine' || !isTerminating(machine) || !drainer) return undefined;
  const isSkipped = (pod: Pod): boolean => drainActionOf(pod, drainer, now).does === 'skip';
  // A Machine's controller gives up on a pod of an unreachable node, but only after its deletionTimestamp.
  const isEarly = (pod: Pod): boolean => (parseTime(pod.metadata.deletionTimestamp) ?? 0) > now + MINUTE;
  const early = itemsIn(pods).filter((pod) => isEarly(pod) && !isSkipped(pod));
  if (readyCondition(node)?.status === 'Unknown' && early.length > 0) return { on: 'grace', machine, pods: early };
  const staying = volumeUsers.filter((pod) => isSkipped(pod) && !isTerminating(pod));
  return staying.length > 0 && waitsForVolumes(machine) ? { on: 'volumes', machine, pods: staying } : undefined;
}
