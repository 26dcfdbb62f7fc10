// Which of a Terminating pod's helpers its cause points at. Any other cause makes no further request.

import { reportedErrorIn } from '../../evidence/objects/reported-errors.ts';
import type { Plugin } from '../../evidence/plugins/node-plugin.ts';
import type { HelperNeeds, Helpers } from '../../evidence/pods/helpers.ts';
import { driversNamedIn } from '../../evidence/storage/storage.ts';
import { isVirtual } from '../../kube/nodes/platform.ts';
import { missingPlugins } from '../causes/plugin-missing.ts';
import { startupStage } from '../causes/startup-blocked.ts';
import { leadingError } from '../errors.ts';
import { isRuntimeFault, networkFaultIn, networkPluginIn } from '../plugins.ts';
import type { PodCause } from '../types.ts';
import type { PodBlocker } from './blocker.ts';
import { reportedEnd } from './containers.ts';
import type { PodDecision } from './diagnose.ts';
import { isSlowShutdown, quorumProblemOf, shutdownOf } from './shutdown.ts';

/** With these causes, a process or an unmount may be waiting for storage that has stopped answering. */
const MAY_WAIT_FOR_STORAGE: readonly PodCause[] = ['kill-failed', 'kubelet-silent', 'volume-cleanup'];
const LEFT_TO_PROVIDER: readonly PodCause[] = [
  'kubelet-silent',
  'not-reaped',
  'startup-blocked',
  'volume-cleanup',
  'node-unreachable',
  'node-not-ready',
];

/** An older kubelet leaves the phase at Running while it unmounts, so such a pod has no better cause than silence. */
export function isUnmounting({ cause, situation }: PodDecision): boolean {
  return cause === 'volume-cleanup' || (cause === 'kubelet-silent' && reportedEnd(situation.pod) !== undefined);
}

function pluginsAtFault(own: PodDecision): Plugin[] {
  const { cause, situation } = own;
  const { pod, claims, kill, missingDrivers } = situation;
  const csi = (message: string): Plugin[] =>
    driversNamedIn(message, pod, claims).map((name) => ({ type: 'CSI', name }));
  if (isUnmounting(own)) return csi('');
  if (cause === 'network-teardown' && kill)
    return isRuntimeFault(networkFaultIn(kill.message)) ? [] : [{ type: 'CNI', name: networkPluginIn(kill.message) }];
  if (cause === 'plugin-missing')
    return (
      missingPlugins(situation)?.names.map((name, at) => ({ type: missingDrivers[at]?.type ?? 'DRA', name })) ?? []
    );
  const start = cause === 'startup-blocked' ? startupStage(situation) : undefined;
  if (start?.stage !== 'failed') return [];
  const { reason, message } = start.failure;
  if (reason === 'FailedCreatePodSandBox') return [{ type: 'CNI', name: networkPluginIn(message) }];
  return /Mount|MapVolume/.test(reason) ? csi(message) : [];
}

export function helpersNeededBy(own: PodDecision): HelperNeeds {
  const { cause, situation } = own;
  const node = situation.node?.object;
  if (cause === 'within-grace' && isSlowShutdown(situation)) {
    const shutdown = shutdownOf(situation.pod);
    if (!('container' in shutdown)) return {};
    return { container: shutdown.container, peers: shutdown.waitsFor === 'hook' && shutdown.needsQuorum };
  }
  if (!situation.stuck || !node) return {};
  if (isVirtual(node)) return { provider: LEFT_TO_PROVIDER.includes(cause) };
  const storagePods = node.spec?.unschedulable && MAY_WAIT_FOR_STORAGE.includes(cause);
  return { plugins: pluginsAtFault(own), storagePods };
}

/** The error that picks the repair, and a wait for a quorum that makes the pod stuck before its deadline. */
export function withHelpers(blocker: PodBlocker, { logged = [], quorum }: Helpers): PodBlocker {
  const { cause, situation } = blocker.own;
  const { kill, now } = situation;
  // The runtime passes on the network plugin's own error, which is surer to be about this pod than a line of its log.
  const error = leadingError(cause === 'network-teardown' && kill ? [reportedErrorIn(kill, now)] : logged);
  const problem = quorum && quorumProblemOf(situation, quorum.workload, quorum.peers);
  const timing = problem?.code === 'impossible' && { stuck: now >= problem.stuckAt, stuckAt: problem.stuckAt };
  return { ...blocker, error: error ?? blocker.error, quorum: problem, pod: { ...blocker.pod, ...timing } };
}
