import { leftoverOf } from '../../diagnosis/causes/kubelet-silent.ts';
import { sourcesOf } from '../../evidence/storage/storage.ts';
import { setupFailureIn } from '../../evidence/workloads/setup.ts';
import { statusesOf } from '../../kube/pods/pod.ts';
import { nfsServerOf } from '../../kube/storage/volumes.ts';
import { step } from '../explanation.ts';
import {
  describeVolumes,
  drainAndReboot,
  listMountsCommand,
  onNode,
  readKubeletLog,
  STALE_SUBPATH,
  unmountSubPath,
} from '../pods/phrases.ts';
import type { Explainer } from './index.ts';
import { explainLeftover, reviveNfsStep, unmountByHand } from './leftover.ts';

export const volumeCleanup: Explainer<'volume-cleanup'> = (situation) => {
  const { pod, claims } = situation;
  const leftover = leftoverOf(situation);
  if (leftover.code === 'propagated-subpath') {
    const explanation = explainLeftover(situation, leftover);
    return { ...explanation, summary: `The pod has finished. ${explanation.summary}`, evidence: [] };
  }
  const server = sourcesOf(pod, claims).map(nfsServerOf).find(Boolean);
  const listMounts = listMountsCommand(situation);
  const failed =
    setupFailureIn(situation.events, situation.now)?.stage === 'mount' &&
    statusesOf(pod).every(({ containerID }) => !containerID);
  const staleSubPath = failed ? undefined : unmountSubPath(situation);
  const undo = onNode(
    situation,
    "check that nothing is mounted in the pod's folder. If the kubelet's log says that vol_data.json is missing, " +
      "move that volume's folder away, and restart the kubelet. " +
      'Fix the failed mount or upgrade its driver, or this recurs',
    listMounts,
    'repair',
  );
  return {
    summary: failed
      ? 'A mount failed, so the pod never started. The kubelet is probably failing to clean up what that mount left.'
      : 'The containers have exited. The kubelet is probably failing to unmount a volume.',
    evidence: [
      `The pod's phase is ${pod.status?.phase}, so kubectl may not show it as Terminating. ` +
        (describeVolumes(situation) ?? ''),
      staleSubPath && STALE_SUBPATH,
      'A failed unmount writes no Event. The cause may be a dead storage server, a busy mount or a leftover cgroup.',
    ],
    steps: [
      staleSubPath,
      server ? reviveNfsStep(situation, server) : undefined,
      ...(failed ? [undo, readKubeletLog(situation, 'why the unmount fails')] : unmountByHand(situation)),
      server ? undefined : step('repair', 'Bring the storage server back, or stop the process that uses the mount.'),
      drainAndReboot(situation),
    ],
    leaves: 'the volume mounted on the node, and attached to it',
  };
};
