import { listContainers, listNodePods, onNode } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const networkTeardown: Explainer<'network-teardown'> = (situation, kill) => {
  const { nodeName, exclusivity, platform } = situation;
  const type = /plugin type=[\\"]*([\w.-]+)/.exec(kill.message)?.[1];
  const plugin = `network plugin${type ? ` (${type})` : ''}`;
  return {
    summary: `The ${plugin} fails to tear down the pod's network, so the kubelet keeps retrying.`,
    evidence: [kill],
    steps: [
      listNodePods(
        situation,
        `Read the log of the network (CNI) pod on ${nodeName}, and fix or restart it. The deletion then finishes. ` +
          'Find that pod with',
      ),
      onNode(
        situation,
        'if the plugin was uninstalled, move its leftover config file to another folder. To find the file',
        `ls ${platform.cniFolder}`,
        'repair',
      ),
      exclusivity.answer === 'no' ? undefined : listContainers(situation),
    ],
    leaves: "the pod's network namespace, IP address and folder on the node",
  };
};
