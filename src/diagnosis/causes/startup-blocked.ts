import { csiDriversOf } from '../../evidence/storage/storage.ts';
import type { Occurrence } from '../../kube/event.ts';
import { containersOf, graceOf, runningContainers, statusesOf } from '../../kube/pods/pod.ts';
import { some } from '../../util/text.ts';
import {
  fromEvent,
  fromPod,
  listContainers,
  listNodePods,
  onNode,
  readKubeletLog,
  restartKubelet,
} from '../phrases.ts';
import type { CauseRule, Explanation } from '../pods/cause.ts';
import type { Situation } from '../pods/situation.ts';

const STARTING = /^(ContainerCreating|PodInitializing|ErrImagePull|ImagePullBackOff)$/;

const FAILURES: Readonly<Record<string, string>> = {
  FailedMount: 'mounting a volume',
  FailedMapVolume: 'mapping a block volume',
  FailedAttachVolume: 'waiting for a volume',
  FailedPrepareDynamicResources: 'preparing its devices',
  FailedCreatePodSandBox: 'making its sandbox',
};

/** The kubelet must undo a step that failed, with the same driver that failed it. */
function afterFailure(situation: Situation, stage: string, failure: Occurrence): Explanation {
  const { claims, pod, nodeName, now } = situation;
  const drivers = /Volume|Mount/.test(failure.reason) ? csiDriversOf(pod, claims) : [];
  const driver = drivers.length > 0 ? `the node plugin of ${some(drivers)}` : 'the plugin that the Event names';
  return {
    summary: `It never started: the kubelet failed while ${stage}, and has not been able to undo that since the deletion.`,
    evidence: [fromEvent(failure, now)],
    steps: [
      listNodePods(situation, `Read the log of ${driver} on ${nodeName}, and repair or restart it. Find its pod with`),
      readKubeletLog(situation, 'read why the clean-up fails'),
      restartKubelet(situation),
    ],
    leaves: 'what was half set up for it on the node',
  };
}

/** What the kubelet is in the middle of. It does not begin a termination until that returns. */
function inProgress({
  pod,
  events,
  deletion,
}: Situation): { stage: string; hook?: true; failure?: Occurrence } | undefined {
  const starting = statusesOf(pod).filter(({ state }) => STARTING.test(state?.waiting?.reason ?? ''));
  const stopping = events.some(({ reason, lastAt }) => reason === 'Killing' && lastAt >= (deletion?.began ?? 0));
  if (stopping || (starting.length === 0 && (pod.status?.phase !== 'Pending' || statusesOf(pod).length > 0)))
    return undefined;
  const failure = events.find(
    ({ reason }) => Object.hasOwn(FAILURES, reason) || reason === 'Pulling' || reason === 'Started',
  );
  if (failure && Object.hasOwn(FAILURES, failure.reason)) return { stage: FAILURES[failure.reason] ?? '', failure };
  const lastPull = events.find(({ reason }) => reason === 'Pulling' || reason === 'Pulled');
  if (lastPull?.reason === 'Pulling' || starting.some(({ state }) => state?.waiting?.reason?.includes('Pull')))
    return { stage: 'an image pull' };
  const hooked = containersOf(pod.spec).find(
    ({ name, lifecycle }) => lifecycle?.postStart && starting.some((status) => status.name === name),
  );
  if (hooked) return { stage: `the postStart hook of ${hooked.name}`, hook: true };
  const unexplained = starting.length > 0 && runningContainers(pod).length === 0 && pod.status?.phase === 'Pending';
  return unexplained ? { stage: 'its start-up' } : undefined;
}

export const startupBlocked: CauseRule = {
  id: 'startup-blocked',
  explain(situation) {
    const { stage, hook, failure } = inProgress(situation) ?? {};
    if (!stage) return undefined;
    if (failure) return afterFailure(situation, stage, failure);
    return {
      summary: `The kubelet is still in ${stage}, and does not stop a pod until that returns.`,
      evidence: [
        fromPod(
          situation,
          `It has not finished starting, and no Killing Event has followed the deletion.${hook ? ' A container in its hook runs, though shown as waiting.' : ''}`,
        ),
      ],
      steps: [
        listContainers(situation),
        hook
          ? onNode(
              situation,
              'stop that container, which ends the hook',
              `crictl stop --timeout ${graceOf(situation.pod.spec)} CONTAINER_ID`,
              'repair',
            )
          : readKubeletLog(
              situation,
              'see what it waits for; a pull ends when the registry answers or the runtime restarts',
            ),
      ],
      leaves: 'the kubelet still starting it, so a container may run with no pod to show for it',
    };
  },
};
