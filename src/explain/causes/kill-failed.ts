import type { Detail } from '../../diagnosis/causes/index.ts';
import { reportedEnd } from '../../diagnosis/pods/containers.ts';
import type { Situation } from '../../diagnosis/pods/situation.ts';
import { type Step, step } from '../explanation.ts';
import {
  BLOCKED_PROCESSES,
  checkSharedStorage,
  describeVolumes,
  drainAndReboot,
  fixOnNode,
  freeMount,
  killSandbox,
  listContainers,
  restartLogCollector,
  restartRuntime,
  runtimeAndShimOf,
  runtimeOf,
} from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

const SUMMARIES = {
  container: 'The container runtime could not stop a container. The container may still be running.',
  status: "The container runtime does not report the pod's state, so the kubelet has not tried to stop the pod.",
  sandbox: "The container runtime could not stop the pod's sandbox. This is not only a network error.",
};

type Suspect = Detail<'kill-failed'>['suspect'];

/** The runtime's own state is at fault, so its restart is the fix. */
const NEED_RESTART: readonly Suspect[] = ['missed-exit', 'dead-shim', 'runtime-hangs', 'runtime-error'];

/** A kill that times out looks the same for a blocked process and for a runtime that has missed its exit. */
function findBlocker(situation: Situation): Step {
  const ifNone = `the fault is in ${runtimeOf(situation)}: restart it, and then upgrade it or roll it back`;
  const text =
    "look for a process of the pod in D state. It cannot be killed, so fix the disk, mount or device's driver " +
    `that it waits for, or reboot. If there is none, ${ifNone}`;
  return (
    fixOnNode(situation, text, 'To list them', BLOCKED_PROCESSES) ??
    step('repair', `Unless the pod waits for its storage, ${ifNone}.`)
  );
}

function fixesFor(suspect: Suspect, situation: Situation): string | (Step | undefined)[] {
  const [{ nodeName }, runtime] = [situation, runtimeOf(situation)];
  const replace = `Restart it now. Then upgrade ${runtimeAndShimOf(situation)}, or roll back the node image that brought it.`;
  switch (suspect) {
    case 'runtime-down':
      return `The socket of ${runtime} does not answer. Start it again on ${nodeName}. If it keeps crashing, upgrade it.`;
    case 'disk-full':
      return (
        `Free disk space on ${nodeName}, for example by pruning images and logs. The runtime must write to stop a ` +
        "container. Delete nothing in the kubelet's pods folder: volumes are mounted there."
      );
    case 'broken-disk':
      return (
        `A file system on ${nodeName} has failed or turned read-only. Check the path in the error, and "dmesg". ` +
        'Repair that disk and reboot, or replace the node.'
      );
    case 'exhausted':
      return (
        `${nodeName} is out of memory, processes or open files. Stop the pod or process that uses them up, ` +
        `or raise that limit for ${runtime}.`
      );
    case 'too-many':
      return (
        `The runtime's list of containers no longer fits in one answer. Remove the exited containers and stopped ` +
        `sandboxes on ${nodeName}, and stop what creates so many.`
      );
    case 'lost-handler':
      return (
        `Put the runtime handler or binary that the error names back in ${runtime} on ${nodeName}, ` +
        'and restart the runtime. A pod needs its handler to stop. An upgrade or an uninstall may have removed it.'
      );
    case 'extension':
      return `A plugin or hook of the runtime fails. Restart or upgrade it, or remove it from ${runtime} on ${nodeName}.`;
    case 'open-file':
      return [restartLogCollector(situation)];
    case 'zombie':
      return (
        "The container's first process is a zombie, so one of its threads is probably blocked. Fix the mount or device " +
        'that it waits for, or reboot. For future pods, run an init such as tini, which reaps child processes.'
      );
    case 'paused':
      return `Unpause the container on ${nodeName}. A paused container handles no signal.`;
    case 'missed-exit':
      return `The container has already stopped, but the runtime probably did not notice. ${replace}`;
    case 'dead-shim':
      return `The pod's shim has died or does not answer, so the runtime has stale state. ${replace}`;
    case 'runtime-hangs':
      return `Other calls fail too, so the runtime itself probably hangs. ${replace}`;
    case 'runtime-error':
      return `The runtime fails with an error of its own, so it has a bug or damaged state. ${replace}`;
    case 'shim':
      return [checkSharedStorage(situation), killSandbox(situation)];
    case 'denied-signal': {
      const text =
        'let the runtime send signals in the AppArmor or SELinux profile that denies them, or upgrade the runtime';
      return [fixOnNode(situation, text, 'To find that profile', 'dmesg | grep -i denied | tail')];
    }
    case 'leaked-mount':
      return [freeMount(situation)];
    case 'blocked-process':
      return [checkSharedStorage(situation), findBlocker(situation)];
  }
}

export const killFailed: Explainer<'kill-failed'> = (situation, { kill, blames, suspect }) => {
  const fixes = fixesFor(suspect, situation);
  const isLeak = suspect === 'leaked-mount';
  return {
    summary: isLeak
      ? 'The container runtime cannot remove a mount of the pod, because another process still holds it.'
      : SUMMARIES[blames],
    evidence: [kill, suspect === 'blocked-process' && describeVolumes(situation)],
    steps: [
      ...(typeof fixes === 'string' ? [step('repair', fixes)] : fixes),
      listContainers(situation),
      isLeak ? undefined : restartRuntime(situation, NEED_RESTART.includes(suspect)),
      drainAndReboot(situation),
    ],
    leaves:
      reportedEnd(situation.pod) === undefined
        ? 'the process running, with its volumes mounted'
        : 'its sandbox on the node',
  };
};
