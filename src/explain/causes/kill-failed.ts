import { reportedEnd } from '../../diagnosis/pods/containers.ts';
import { step } from '../explanation.ts';
import {
  checkSharedStorage,
  drainAndReboot,
  findBlockedProcesses,
  freeNamespace,
  listContainers,
  onNode,
  restartRuntime,
} from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

const SUMMARIES = {
  container: 'The container runtime could not stop a container. The container may still be running.',
  status: "The container runtime does not report the pod's state, so the kubelet has not tried to stop the pod.",
  sandbox: "The container runtime could not stop the pod's sandbox. This is not only a network error.",
};

export const killFailed: Explainer<'kill-failed'> = (situation, { kill, blames, suspect }) => {
  const { pod, node } = situation;
  const runtime = node?.object?.status?.nodeInfo?.containerRuntimeVersion?.replace('://', ' ') ?? 'the runtime';
  const shim = `the ${pod.spec?.runtimeClassName ?? 'runtime'} shim`;
  const left = reportedEnd(pod) === undefined ? 'Only the sandbox fails to stop' : 'The containers have exited';
  const followUp = {
    'runtime-down': step(
      'repair',
      `The socket of ${runtime} does not answer. Start it again on ${situation.nodeName}.`,
    ),
    'disk-full': step(
      'repair',
      `Free disk space on ${situation.nodeName}. The runtime must write to stop a container.`,
    ),
    exhausted: step(
      'repair',
      `${situation.nodeName} is out of memory, processes or open files. Stop the pod or process that uses them up, ` +
        `or raise that limit for ${runtime}.`,
    ),
    'lost-handler': step(
      'repair',
      `Put the runtime handler or binary that the error names back in ${runtime} on ${situation.nodeName}, ` +
        'and restart the runtime. A pod needs its handler to stop. An upgrade or an uninstall may have removed it.',
    ),
    paused: step('repair', `Unpause the container on ${situation.nodeName}. A paused container handles no signal.`),
    'missed-exit': step(
      'repair',
      `The container has already stopped, but ${runtime} probably did not notice. ` +
        'It needs a restart now, and an upgrade later.',
    ),
    shim: step(
      'repair',
      `${left}, so ${shim} probably hangs. ` +
        `Upgrade or roll back ${runtime} and the shim. To free this pod, kill its shim on the node.`,
    ),
    'runtime-hangs': step(
      'repair',
      `Other calls to ${runtime} fail too, so the runtime itself probably hangs. ` +
        'It needs a restart now. Then upgrade it, or roll back the node image that brought it.',
    ),
    'leaked-namespace': freeNamespace(situation),
    'denied-signal': onNode(
      situation,
      'let the runtime send signals in the AppArmor or SELinux profile that denies them, ' +
        'or upgrade the runtime. To find that profile',
      'dmesg | grep -i denied | tail',
    ),
    'dead-shim': step(
      'repair',
      `The pod's shim has died or does not answer, so ${runtime} has stale state. ` +
        'It needs a restart now, and an upgrade later.',
    ),
    'leaked-mount': onNode(
      situation,
      "stop the process that still has the container's folder mounted, " +
        "often an agent that mounts the host's root. To list such processes",
      'grep -l PATH_IN_THE_ERROR /proc/[0-9]*/mountinfo',
      'repair',
    ),
    'blocked-process': findBlockedProcesses(situation),
  }[suspect];
  const replace = step(
    'repair',
    `If the checks below find no process that is blocked on storage, the fault is in ${runtime}. ` +
      'Then restart it or reboot the node, and upgrade or roll back that version.',
  );
  const isLeak = suspect === 'leaked-mount' || suspect === 'leaked-namespace';
  return {
    summary: isLeak
      ? 'The container runtime cannot remove a mount of the pod, because another process still holds it.'
      : SUMMARIES[blames],
    evidence: [kill],
    steps: [
      ...(suspect === 'blocked-process'
        ? [checkSharedStorage(situation) ?? replace, listContainers(situation), followUp]
        : [followUp, listContainers(situation)]),
      isLeak ? undefined : restartRuntime(situation, ['missed-exit', 'dead-shim', 'runtime-hangs'].includes(suspect)),
      drainAndReboot(situation),
    ],
    leaves:
      reportedEnd(pod) === undefined ? 'the process running, with its volumes mounted' : 'its sandbox on the node',
  };
};
