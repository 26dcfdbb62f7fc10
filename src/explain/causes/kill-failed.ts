import { reportedEnd } from '../../diagnosis/pods/containers.ts';
import { step } from '../explanation.ts';
import {
  checkSharedStorage,
  drainAndReboot,
  findBlockedProcesses,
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
  const followUp = {
    'runtime-down': step(
      'repair',
      `The socket of ${runtime} does not answer. Start it again on ${situation.nodeName}.`,
    ),
    'disk-full': step(
      'repair',
      `Free disk space on ${situation.nodeName}. The runtime must write to stop a container.`,
    ),
    'missed-exit': step(
      'repair',
      `A probe found the container stopped, but ${runtime} probably did not notice. ` +
        'It needs a restart now, and an upgrade later.',
    ),
    shim: step(
      'repair',
      `The containers have exited, so ${shim} probably hangs. Kill that process on the node. ` +
        `If other pods hang too, upgrade ${runtime}.`,
    ),
    'denied-signal': onNode(
      situation,
      'let the runtime send signals in the AppArmor or SELinux profile that denies them, or upgrade the runtime. To find that profile',
      'dmesg | grep -i denied | tail',
    ),
    'dead-shim': step(
      'repair',
      `The pod's shim has died or does not answer, so ${runtime} has stale state. It needs a restart now, and an upgrade later.`,
    ),
    'leaked-mount': onNode(
      situation,
      "stop the process that still has the container's folder mounted, often an agent that mounts the host's root. To list such processes",
      'grep -l PATH_IN_THE_ERROR /proc/[0-9]*/mountinfo',
      'repair',
    ),
    'blocked-process': findBlockedProcesses(situation),
  }[suspect];
  return {
    summary: SUMMARIES[blames],
    evidence: [kill],
    steps: [
      ...(suspect === 'blocked-process'
        ? [checkSharedStorage(situation), listContainers(situation), followUp]
        : [followUp, listContainers(situation)]),
      restartRuntime(situation, suspect === 'missed-exit' || suspect === 'dead-shim'),
      drainAndReboot(situation),
    ],
    leaves:
      reportedEnd(pod) === undefined ? 'the process running, with its volumes mounted' : 'its sandbox on the node',
  };
};
