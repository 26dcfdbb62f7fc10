import { isMirror } from '../../kube/pods/pod.ts';
import { fromPod, onNode } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';

export const mirrorPod: CauseRule = {
  id: 'mirror-pod',
  useless: 'It would not stop the static pod, and the kubelet would make the mirror again.',
  explain(situation) {
    if (!isMirror(situation.pod)) return undefined;
    return {
      summary: 'This is only the mirror of a static pod, which the kubelet runs from a file on the node.',
      evidence: [fromPod(situation, 'It has the annotation kubernetes.io/config.mirror.')],
      steps: [
        onNode(
          situation,
          'only if the static pod itself is meant to stop (it may be etcd), move its manifest out of this folder',
          'ls /etc/kubernetes/manifests',
        ),
        onNode(
          situation,
          'check that the kubelet runs, since it is what removes a deleted mirror',
          'systemctl status kubelet',
        ),
      ],
    };
  },
};
