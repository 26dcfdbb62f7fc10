// What the kubelet cannot clean up after a pod's containers have ended.

import type { Leftover } from '../../diagnosis/causes/kubelet-silent.ts';
import { sandboxOf } from '../../diagnosis/pods/containers.ts';
import type { Situation } from '../../diagnosis/pods/situation.ts';
import { sourcesOf } from '../../evidence/storage/storage.ts';
import { nfsServerOf } from '../../kube/storage/volumes.ts';
import { objectIn } from '../../kube/view.ts';
import { type Step, step } from '../explanation.ts';
import {
  checkSharedStorage,
  drainAndReboot,
  listContainers,
  readKubeletLog,
  restartKubelet,
  restartLogCollector,
  runtimeOf,
  STALE_SUBPATH,
  unmountLeftovers,
  unmountSubPath,
  upgradeKubelet,
} from '../pods/phrases.ts';
import type { CauseExplanation } from './index.ts';

/** Its summary follows a sentence that says that the containers have ended. */
type LeftoverExplanation = Omit<CauseExplanation, 'evidence'>;

/** An unmount of a hard NFS mount waits for the server without a time limit. */
export function reviveNfsStep({ node, nodeName }: Situation, server: string): Step {
  const fate = node?.object?.spec?.unschedulable
    ? `If the drain evicted it, uncordon ${nodeName}.`
    : 'It may have run in this cluster, and been deleted before its clients.';
  return step(
    'repair',
    `Check that NFS server ${server} answers, and bring it back at that address if not. ${fate} ` +
      `If it is gone for good, detach the pod's mounts with "umount -f -l", or drain and reboot ${nodeName}. ` +
      'Unwritten data is lost.',
  );
}

/** `checks` come before the kubelet's log, unless only that log can have the error. */
export function unmountByHand(situation: Situation, checks: readonly (Step | undefined)[] = []): (Step | undefined)[] {
  const sources = sourcesOf(situation.pod, situation.claims);
  const isBlock = situation.claims.some(({ claim }) => objectIn(claim)?.spec?.volumeMode === 'Block');
  const then = isBlock
    ? 'Detach its loop device with "losetup -d". Then upgrade the driver or kubelet'
    : 'If nothing is mounted, restart the kubelet. Then upgrade the driver or kubelet';
  // The kubelet unmounts a built-in NFS volume itself, with no driver.
  if (sources.some(({ nfs }) => nfs) && !sources.some(({ csi }) => csi))
    return [
      readKubeletLog(situation, 'why the unmount fails. If it says "not mounted", upgrade the kubelet'),
      unmountLeftovers(situation, 'If this recurs, upgrade the kubelet'),
      ...checks,
    ];
  return [unmountLeftovers(situation, then), ...checks, readKubeletLog(situation, 'why the unmount fails')];
}

function explainVolume(situation: Situation): LeftoverExplanation {
  const server = sourcesOf(situation.pod, situation.claims).map(nfsServerOf).find(Boolean);
  const staleSubPath = unmountSubPath(situation);
  const usual = server ? `That hangs if NFS server ${server} is down or gone.` : '';
  return {
    summary: `The kubelet is probably waiting to unmount a volume. ${staleSubPath ? STALE_SUBPATH : usual}`.trim(),
    steps: [
      staleSubPath,
      server ? reviveNfsStep(situation, server) : undefined,
      ...unmountByHand(situation, [server ? undefined : checkSharedStorage(situation), listContainers(situation)]),
    ],
    leaves: 'whatever is still mounted on the node',
  };
}

function explainSandbox(situation: Situation): LeftoverExplanation {
  // The kubelet's final delete sets this, and the API server then removes the pod in a second write.
  if (situation.pod.metadata.deletionGracePeriodSeconds === 0)
    return {
      summary: 'Its grace period is 0 and it has no finalizer, so the API server was interrupted in its final delete.',
      steps: [restartKubelet(situation), step('repair', 'If this recurs, check etcd, and upgrade the control plane.')],
      isForceTheFix: true,
    };
  const [runtime, isUp] = [runtimeOf(situation), sandboxOf(situation.pod) === 'up'];
  const branches =
    `what it waits for. If it cannot remove a folder or cgroup, unmount or stop what is in it. If ${runtime} fails to ` +
    'remove a container or sandbox, restart that. Otherwise restart the kubelet. ' +
    'To prevent this, upgrade the one at fault';
  return {
    summary: isUp
      ? 'Its sandbox is still reported as up, so the runtime probably cannot stop that, or the kubelet has lost track of it.'
      : 'The pod has no storage to unmount, so the kubelet has probably lost track of it, ' +
        'or cannot remove its sandbox, cgroup or folder.',
    steps: [
      readKubeletLog(situation, branches),
      restartKubelet(situation),
      listContainers(situation),
      upgradeKubelet(situation, 'If that restart frees the pod, the kubelet has a bug'),
    ],
    leaves: "the pod's folder or cgroup on the node",
  };
}

export function explainLeftover(situation: Situation, leftover: Leftover): LeftoverExplanation {
  const log = readKubeletLog(situation, 'what it cannot remove');
  switch (leftover.code) {
    case 'volume':
      return explainVolume(situation);
    case 'sandbox':
      return explainSandbox(situation);
    case 'lost-source': {
      // Nobody can create a ServiceAccount's old token again.
      const isToken = /secrets? \S{1,260}-token-\w{5}\W{1,3}not found/.test(leftover.event.message);
      const restore = 'Create the Secret or ConfigMap that the Event names again, until the pod is gone.';
      return {
        summary: 'A Secret or ConfigMap that it mounts is gone, and the kubelet is probably stuck on that volume.',
        steps: [isToken ? undefined : step('repair', restore), restartKubelet(situation)],
        leaves: "the pod's folder on the node, until the kubelet cleans it up",
        isForceTheFix: isToken,
      };
    }
    case 'open-file':
      return {
        summary:
          'Windows cannot delete a file that is open, so the runtime probably cannot remove a container. ' +
          "Usually a log collector or a virus scanner holds the container's log file.",
        steps: [restartLogCollector(situation), log, listContainers(situation)],
        leaves: 'the container and its files on the node',
      };
    case 'propagated-subpath':
      return {
        summary:
          `It mounts a subPath of volume ${leftover.volume} with Bidirectional propagation. Mounts made there are ` +
          "copied into the pod's own folder, which the kubelet then probably cannot remove.",
        steps: [
          step(
            'repair',
            'Upgrade the chart or operator that made this pod, or change its template: ' +
              `give that path a volume of its own, in place of the subPath of ${leftover.volume}.`,
          ),
          step(
            'repair',
            `To free this pod, drain and reboot ${situation.nodeName}. An unmount of the copies also unmounts the ` +
              "originals, which other pods may use. Do not delete the pod's folder: that deletes their files.",
          ),
          log,
        ],
        leaves: 'those mounts on the node',
      };
    case 'nested-mount':
      return {
        summary:
          `Its emptyDir ${leftover.volume} has mount propagation. A sidecar or a node agent probably left a mount ` +
          'in it, and the kubelet does not unmount those.',
        steps: [
          unmountLeftovers(situation, 'Then upgrade what made the mount, or have it unmount in a preStop hook'),
          log,
          drainAndReboot(situation),
        ],
        leaves: 'that mount on the node',
      };
  }
}
