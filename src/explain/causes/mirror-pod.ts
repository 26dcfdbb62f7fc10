import { onNode } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const mirrorPod: Explainer<'mirror-pod'> = (situation) => ({
  summary: 'This pod is only the mirror of a static pod. The kubelet runs the static pod from a file on the node.',
  evidence: ['The pod has the annotation kubernetes.io/config.mirror.'],
  steps: [
    onNode(
      situation,
      'only if you want to stop the static pod (it may be etcd), move its manifest to another folder. To find the file',
      'ls /etc/kubernetes/manifests',
    ),
    onNode(
      situation,
      'check that the kubelet runs. The kubelet removes a deleted mirror pod',
      'systemctl status kubelet',
    ),
  ],
});
