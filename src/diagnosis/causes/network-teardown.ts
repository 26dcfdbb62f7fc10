import { fromEvent, listContainers, listNodePods, onNode } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import { isFailingTeardown } from '../pods/kill-events.ts';

export const networkTeardown: CauseRule = {
  id: 'network-teardown',
  kubeletsWord: true,
  explain(situation) {
    const { kill, now, nodeName, exclusivity } = situation;
    if (!isFailingTeardown(kill, nodeName, now)) return undefined;
    const plugin = /plugin type=[\\"]*([\w.-]+)/.exec(kill.message)?.[1];
    const name = plugin ? `the network plugin (${plugin})` : 'the network plugin';
    return {
      summary: `The kubelet keeps retrying because ${name} fails to tear down the pod's network.`,
      evidence: [fromEvent(kill, now)],
      steps: [
        listNodePods(situation, `Repair ${name} on ${nodeName}, and the pod goes within seconds. Find its pod with`),
        onNode(
          situation,
          'if the plugin has been uninstalled, find its leftover file, and move it out of this folder',
          `ls ${situation.platform.cniFolder}`,
          'repair',
        ),
        ...(exclusivity.answer === 'no' ? [] : [listContainers(situation)]),
      ],
      leaves: "the pod's network namespace, IP address and folder on the node",
    };
  },
};
