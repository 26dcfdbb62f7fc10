import { drainAndReboot, findBlockedProcesses, fromEvent, listContainers, onNode, restartRuntime } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import { reportedEnd } from '../pods/containers.ts';
import type { Situation } from '../pods/situation.ts';
import { type Step, step } from '../types.ts';

const SUMMARIES = {
  container: 'The runtime could not stop a container, which may still be running.',
  status: 'The runtime does not say what state the pod is in, so the kubelet has not tried to stop it.',
  sandbox: "The runtime could not stop the pod's sandbox, and not only for a network fault.",
};

/** A fault of the runtime itself, where the Events show one. */
function runtimeFault({ pod, kill, events, node }: Situation): Step | undefined {
  const runtime = node?.object?.status?.nodeInfo?.containerRuntimeVersion?.replace('://', ' ') ?? 'the runtime';
  if (events.some(({ message }) => /cannot exec in a (stopped|deleted)|no running task found/.test(message)))
    return step(
      'repair',
      `A probe found the container already stopped, so ${runtime} has most likely missed its exit. Restart the runtime now, and upgrade it.`,
    );
  if (kill?.blames !== 'sandbox' || reportedEnd(pod) === undefined) return undefined;
  const shim = pod.spec?.runtimeClassName ? `the ${pod.spec.runtimeClassName} shim` : 'its shim';
  return step(
    'repair',
    `Its containers have ended, so ${shim} most likely hangs. Kill that shim on the node and, if other pods do the same, upgrade ${runtime}.`,
  );
}

export const killFailed: CauseRule = {
  id: 'kill-failed',
  explain(situation) {
    const { pod, kill, now } = situation;
    if (!kill || kill.blames === 'network') return undefined;
    const fault = runtimeFault(situation);
    const search = /permission denied/i.test(kill.message)
      ? onNode(situation, 'see whether AppArmor or SELinux refuses the signal', 'dmesg | grep -i denied | tail')
      : findBlockedProcesses(situation);
    return {
      summary: SUMMARIES[kill.blames],
      evidence: [fromEvent(kill, now)],
      steps: [listContainers(situation), fault ?? search, restartRuntime(situation), drainAndReboot(situation)],
      leaves:
        reportedEnd(pod) === undefined ? 'the process running, with its volumes mounted' : 'its sandbox on the node',
    };
  },
};
