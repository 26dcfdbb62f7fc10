import { kubectl } from '../../kube/kubectl.ts';
import { fromNode } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import { step } from '../types.ts';

export const nodeGone: CauseRule = {
  id: 'node-gone',
  explain(situation) {
    const { node, nodeName } = situation;
    if (node?.lookup.state !== 'absent') return undefined;
    const { proven } = node.lookup;
    const confirm = step('inspect', 'Check that the Node is really gone', kubectl(undefined, 'get', 'node', nodeName));
    return {
      summary: `Node ${nodeName} ${proven ? 'no longer exists' : 'seems to be gone'}, so no kubelet will confirm the deletion.`,
      evidence: [
        fromNode(
          situation,
          proven ? `The API server has no Node ${nodeName}.` : `The file has other Nodes, but not ${nodeName}.`,
        ),
      ],
      steps: [
        ...(proven ? [] : [confirm]),
        step('inspect', `Make sure that the machine behind ${nodeName} is off: deleting its Node did not stop it.`),
        step(
          'inspect',
          'PodGC removes such pods within about a minute. If it has not, check the controller manager',
          kubectl('kube-system', 'get', 'lease', 'kube-controller-manager', '-o', 'yaml'),
        ),
      ],
      leaves: 'its containers running, if the machine is still on',
    };
  },
};
