import { isFinished } from '../../kube/pods/pod.ts';
import { networkTypeOf, nfsServerOf, usesSubPath, type VolumeSource } from '../../kube/storage/volumes.ts';
import { objectIn } from '../../kube/view.ts';
import { quote, some } from '../../util/text.ts';
import { drainAndReboot, fromPod, onNode, readKubeletLog } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import type { Situation } from '../pods/situation.ts';
import { step } from '../types.ts';

function describe(name: string, source: VolumeSource | undefined): string {
  const detail =
    source &&
    (nfsServerOf(source) ? `NFS server ${nfsServerOf(source)}` : (source.csi?.driver ?? networkTypeOf(source)));
  return detail ? `${name} (${detail})` : name;
}

function suspects({ pod, claims }: Situation): string[] {
  return [
    ...claims.map(({ name, volume }) => describe(`claim ${name}`, objectIn(volume)?.spec)),
    ...(pod.spec?.volumes ?? []).filter(networkTypeOf).map((volume) => describe(`volume ${volume.name}`, volume)),
    ...(usesSubPath(pod.spec) ? ['a subPath mount'] : []),
  ];
}

export const volumeCleanup: CauseRule = {
  id: 'volume-cleanup',
  explain(situation) {
    const { pod } = situation;
    const volumes = suspects(situation);
    if (!isFinished(pod) || volumes.length === 0) return undefined;
    return {
      summary: 'Its containers have ended, and the kubelet is most likely failing to unmount a volume.',
      evidence: [
        fromPod(
          situation,
          `Its phase is ${pod.status?.phase}, so kubectl may not show it as Terminating. It uses ${some(volumes)}.`,
        ),
        fromPod(
          situation,
          'A failed unmount writes no Event, so the API cannot tell a dead server from a busy mount or a cgroup left behind.',
        ),
      ],
      steps: [
        onNode(
          situation,
          'see what is still mounted',
          // The kubelet may hide its mounts from the host. With no kubelet process, this reads /proc/mounts.
          `grep -F ${quote(pod.metadata.uid ?? situation.name)} "/proc/$(pidof -s kubelet)/mounts"`,
        ),
        readKubeletLog(situation, 'read why the unmount fails'),
        step(
          'repair',
          'Bring the storage server back, or end the process that holds the mount. The pod then goes by itself.',
        ),
        drainAndReboot(situation),
      ],
      leaves: 'the mount on the node, and the volume attached to it',
    };
  },
};
