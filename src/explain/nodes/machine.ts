import type { MachineWait } from '../../diagnosis/nodes/machine.ts';
import { fullName, nameOf } from '../../kube/kinds.ts';
import { patchCommand } from '../../kube/kubectl.ts';
import { listNames } from '../../util/text.ts';
import { formatTime, latest, parseTime } from '../../util/time.ts';
import { deleteStep } from '../delete-steps.ts';
import { type Explanation, step } from '../explanation.ts';

function explainVolumes({ machine, pods }: MachineWait): Explanation {
  const names = listNames(pods.map(fullName));
  const spec = /\/v1(alpha\d|beta1)$/.test(machine.apiVersion ?? '')
    ? { nodeVolumeDetachTimeout: '1m' }
    : { deletion: { nodeVolumeDetachTimeoutSeconds: 60 } };
  const limit =
    `Once ${names} can be stopped, limit the wait. Set it in the Machine's template too. ` +
    'If the field is unknown, upgrade Cluster API';
  return {
    state: 'waits for a detach',
    summary:
      `Machine ${nameOf(machine)} waits until every volume is detached. ` +
      `But the drain skips ${names}, so its volume stays attached.`,
    steps: [
      step('repair', limit, patchCommand(machine, { spec })),
      step(
        'repair',
        `Or take ${names} off the node, with a node affinity in its workload. Its volume is then detached.`,
      ),
      step('do-not', 'Do not delete the VolumeAttachment or the PVC. The pod still writes to the disk.'),
    ],
  };
}

function explainGrace({ machine, pods }: MachineWait): Explanation {
  const end = formatTime(latest(pods.map(({ metadata }) => parseTime(metadata.deletionTimestamp))) ?? 0);
  const together = pods.filter(({ metadata }) => metadata.namespace === pods[0]?.metadata.namespace);
  // The pod outlasts this command, but not its Node. Some operators also force-delete a pod whose grace period is over.
  const shorten =
    `Or power ${pods[0]?.spec?.nodeName} off, and make sure that it is off. Only then shorten the grace period. ` +
    'The Node is deleted next, which would start a second copy of a pod that still runs';
  return {
    state: 'waits for a grace period',
    summary:
      `The node is unreachable, so no kubelet ends ${listNames(pods.map(fullName))}. ` +
      `The drain of Machine ${nameOf(machine)} skips such a pod only when its grace period is over.`,
    steps: [
      step(
        'wait',
        `The drain continues by itself after ${end}. ` +
          "To avoid this wait, upgrade the Machine's controller: a newer one may ignore grace periods on such a node.",
      ),
      deleteStep(shorten, together, '--grace-period=1', '--wait=false'),
    ],
  };
}

export function explainMachineWait(wait: MachineWait): Explanation {
  return wait.on === 'volumes' ? explainVolumes(wait) : explainGrace(wait);
}
