import type { KillEvent } from '../../diagnosis/pods/kill-events.ts';
import type { Situation } from '../../diagnosis/pods/situation.ts';
import {
  delegateIn,
  isBusyMount,
  isRuntimeFault,
  type NetworkFault,
  networkFaultIn,
  networkPluginIn,
} from '../../evidence/plugins/faults.ts';
import { step } from '../explanation.ts';
import { drainAndReboot, freeMount, listContainers, listNodePods, onNode, runtimeOf } from '../pods/phrases.ts';
import type { CauseExplanation } from './index.ts';

/** The error comes in the words of a failed teardown, but the network plugin is healthy. */
function explainRuntimeFault(situation: Situation, fault: NetworkFault): Pick<CauseExplanation, 'summary' | 'steps'> {
  const [{ nodeName, kill }, runtime] = [situation, runtimeOf(situation)];
  if (fault === 'no-namespace')
    return {
      summary:
        "The container runtime has lost the pod's network namespace, as it can after a reboot. " +
        'It passes an empty path to the network teardown, which fails on that.',
      steps: [
        step('repair', `Upgrade ${runtime} on ${nodeName} to a release that skips a missing network namespace.`),
        step('repair', 'If the error stays, upgrade the network plugin. A restart of the plugin does not help.'),
      ],
    };
  if (fault === 'checkpoint')
    return {
      summary:
        "cri-dockerd or dockershim cannot find its checkpoint of the pod's sandbox. " +
        'The network plugin is not at fault.',
      steps: [
        step(
          'repair',
          `Upgrade cri-dockerd on ${nodeName}. Early releases fail on a checkpoint that dockershim wrote elsewhere.`,
        ),
        drainAndReboot(situation),
      ],
    };
  return {
    summary: "The container runtime cannot remove the pod's network namespace. The network plugin is not at fault.",
    steps: [
      isBusyMount(kill?.message ?? '') ? freeMount(situation) : undefined,
      step('repair', `If the pod stays, restart ${runtime} on ${nodeName}, and upgrade it.`),
    ],
  };
}

export function networkTeardown(situation: Situation, kill: KillEvent): CauseExplanation {
  const { nodeName, exclusivity, platform } = situation;
  const type = networkPluginIn(kill.message);
  const fault = networkFaultIn(kill.message);
  const leaves = "the pod's network namespace, IP address and folder on the node";
  if (fault && isRuntimeFault(fault)) return { ...explainRuntimeFault(situation, fault), evidence: [kill], leaves };
  const delegate = delegateIn(kill.message);
  const who = delegate
    ? `${/multus|delegate/i.test(kill.message) ? 'Multus' : 'The network plugin'} calls ${delegate}, which`
    : `The network plugin${type ? ` (${type})` : ''}`;
  return {
    summary: `${who} fails to tear down the pod's network, so the kubelet keeps retrying.`,
    evidence: [kill],
    steps: [
      listNodePods(
        situation,
        `Read the log of the network (CNI) pod on ${nodeName}, and fix or restart it. The deletion then finishes. ` +
          'Find that pod with',
      ),
      onNode(
        situation,
        'if you do not want the plugin any more, instead move its leftover config file to another folder. To find the file',
        `ls ${platform.cniFolder}`,
        'repair',
      ),
      exclusivity.answer === 'no' ? undefined : listContainers(situation),
    ],
    leaves,
  };
}
