import { kubectl } from '../../kube/kubectl.ts';
import { step } from '../explanation.ts';
import { onNode } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const mirrorPod: Explainer<'mirror-pod'> = (situation) => {
  const { pod, name, node, nodeName, stuck } = situation;
  // This deletes only the API's copy, and stops and starts nothing.
  const clear = step(
    'repair',
    'The kubelet is alive, but has ignored the deletion, so upgrade it. To clear the mark now, remove the mirror. ' +
      'The static pod keeps running, and the kubelet creates a new mirror',
    kubectl(pod.metadata.namespace, 'delete', 'pod', name, '--force', '--grace-period=0'),
  );
  return {
    summary: 'This pod is only the mirror of a static pod. The kubelet runs the static pod from a file on the node.',
    evidence: ['The pod has the annotation kubernetes.io/config.mirror.'],
    steps: [
      stuck && node?.health?.heartbeating
        ? clear
        : step('inspect', `Check that the kubelet on ${nodeName} runs. The kubelet removes a deleted mirror pod.`),
      onNode(
        situation,
        'only if you want to stop the static pod (it may be etcd), move its manifest to another folder. To find the file',
        'ls /etc/kubernetes/manifests',
      ),
    ],
  };
};
