// Which of a Terminating pod's helpers its cause points at. Any other cause makes no further request.

import { reportedErrorIn } from '../../evidence/objects/reported-errors.ts';
import { isRuntimeFault, networkFaultIn, networkPluginIn } from '../../evidence/plugins/faults.ts';
import { isPluginDown } from '../../evidence/plugins/faulty.ts';
import type { Plugin } from '../../evidence/plugins/node-plugin.ts';
import { isFromFile } from '../../evidence/pods/gather.ts';
import type { HelperNeeds, Helpers } from '../../evidence/pods/helpers.ts';
import { driversNamedIn } from '../../evidence/storage/storage.ts';
import { controllerOf } from '../../kube/kinds.ts';
import { lacksNetwork } from '../../kube/nodes/node.ts';
import { isVirtual } from '../../kube/nodes/platform.ts';
import { runningContainers } from '../../kube/pods/pod.ts';
import { killFailure } from '../causes/kill-failed.ts';
import { missingPlugins } from '../causes/plugin-missing.ts';
import { startupStage } from '../causes/startup-blocked.ts';
import { leadingError } from '../errors.ts';
import type { PodCause } from '../types.ts';
import type { PodBlocker } from './blocker.ts';
import { neverScheduled, reportedEnd } from './containers.ts';
import type { PodDecision } from './diagnose.ts';
import { earlierTeardown, type KillEvent } from './kill-events.ts';
import { isSlowShutdown, quorumProblemOf, shutdownOf, unstartedSidecarOf } from './shutdown.ts';
import type { Situation } from './situation.ts';

/** With these causes, a process or an unmount may be waiting for storage that has stopped answering. */
const MAY_WAIT_FOR_STORAGE: readonly PodCause[] = ['kill-failed', 'kubelet-silent', 'volume-cleanup'];
const GUESSED: readonly PodCause[] = [...MAY_WAIT_FOR_STORAGE, 'not-reaped'];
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
  if (cause === 'node-rebooted') return runningContainers(situation.pod).length === 0;
  return cause === 'volume-cleanup' || (cause === 'kubelet-silent' && reportedEnd(situation.pod) !== undefined);
}

/** The failed teardown of the pod's network that is its cause, or the best lead to it. */
export function teardownOf({ cause, situation }: PodDecision): KillEvent | undefined {
  if (cause === 'kubelet-silent') return earlierTeardown(situation);
  return cause === 'network-teardown' ? situation.kill : undefined;
}

function networkPluginsOf(own: PodDecision): Plugin[] {
  const kill = teardownOf(own);
  return !kill || isRuntimeFault(networkFaultIn(kill.message))
    ? []
    : [{ type: 'CNI', name: networkPluginIn(kill.message) }];
}

function pluginsAtFault(own: PodDecision): Plugin[] {
  const { cause, situation } = own;
  const { pod, claims, missingDrivers } = situation;
  const csi = (message: string): Plugin[] =>
    driversNamedIn(message, pod, claims).map((name) => ({ type: 'CSI', name }));
  if (isUnmounting(own)) return [...networkPluginsOf(own), ...csi('')];
  if (cause === 'node-not-ready' && lacksNetwork(situation.node?.object)) return [{ type: 'CNI', name: undefined }];
  if (teardownOf(own)) return networkPluginsOf(own);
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

function neededBySlowShutdown(situation: Situation): HelperNeeds {
  const shutdown = shutdownOf(situation.pod);
  if (!('container' in shutdown) || unstartedSidecarOf(situation)) return {};
  const hook = shutdown.waitsFor === 'hook' ? shutdown : undefined;
  // The script of a stateful pod usually hands its role or its data to a peer.
  const mayHandOver = hook?.script !== undefined && controllerOf(situation.pod)?.kind === 'StatefulSet';
  return { container: shutdown.container, peers: hook?.needsQuorum || mayHandOver };
}

export function awaitsCollector({ cause, situation }: PodDecision): boolean {
  return cause === 'node-gone' || cause === 'node-fenced' || (cause === 'not-reaped' && neverScheduled(situation.pod));
}

/** Whether nothing that the pod or its plugin reports names the culprit. */
export function isGuess(own: PodDecision, { plugin, logged = [] }: Helpers): boolean {
  if (!GUESSED.includes(own.cause) || logged.length > 0 || (plugin && isPluginDown(plugin)) || teardownOf(own))
    return false;
  const suspect = killFailure(own.situation)?.suspect;
  return own.cause !== 'kill-failed' || suspect === 'blocked-process' || suspect === 'runtime-hangs';
}

export function helpersNeededBy(own: PodDecision): HelperNeeds {
  const { cause, situation } = own;
  const node = situation.node?.object;
  if (cause === 'within-grace' && isSlowShutdown(situation)) return neededBySlowShutdown(situation);
  if (!situation.stuck) return {};
  const isFree = isFromFile(situation);
  if (awaitsCollector(own)) return { collector: isFree };
  if (!node) return {};
  if (isVirtual(node)) return { provider: LEFT_TO_PROVIDER.includes(cause) };
  const storagePods = node.spec?.unschedulable && MAY_WAIT_FOR_STORAGE.includes(cause);
  return {
    plugins: pluginsAtFault(own),
    devices: cause === 'kubelet-silent' || cause === 'not-reaped',
    storagePods,
    isUnmounting: isUnmounting(own),
    neighbours: isFree && (GUESSED.includes(cause) || cause === 'network-teardown'),
  };
}

/** The error that picks the repair, and a wait for a quorum that makes the pod stuck before its deadline. */
export function withHelpers(blocker: PodBlocker, { logged = [], quorum, plugin }: Helpers): PodBlocker {
  const { cause, situation } = blocker.own;
  const { now } = situation;
  const teardown = (plugin?.type ?? 'CNI') === 'CNI' ? teardownOf(blocker.own) : undefined;
  // The runtime passes on the network plugin's own error, which is surer to be about this pod than a line of its log.
  const start = cause === 'startup-blocked' ? startupStage(situation) : undefined;
  const stated = teardown ?? (start?.stage === 'failed' && logged.length === 0 && start.failure);
  const error = leadingError(stated ? [reportedErrorIn(stated, now)] : logged);
  const problem = quorum && quorumProblemOf(situation, quorum.workload, quorum.peers);
  const shutdown = shutdownOf(situation.pod);
  const needsQuorum =
    (shutdown.waitsFor === 'hook' && shutdown.needsQuorum) || /quorum/i.test(logged[0]?.message ?? '');
  if (!needsQuorum) return { ...blocker, error: error ?? blocker.error, peers: problem };
  const timing = problem?.code === 'impossible' && { stuck: now >= problem.stuckAt, stuckAt: problem.stuckAt };
  return { ...blocker, error: error ?? blocker.error, quorum: problem, pod: { ...blocker.pod, ...timing } };
}
