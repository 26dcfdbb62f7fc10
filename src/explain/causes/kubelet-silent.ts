import { reportedEnd } from '../../diagnosis/pods/containers.ts';
import { earlierTeardown, type KillEvent } from '../../diagnosis/pods/kill-events.ts';
import type { Situation } from '../../diagnosis/pods/situation.ts';
import { graceOf } from '../../kube/pods/pod.ts';
import { timeAgo } from '../phrases.ts';
import {
  checkNode,
  checkSharedStorage,
  findBlockedProcesses,
  listContainers,
  listMountsCommand,
  type Note,
  onNode,
  readKubeletLog,
  STALE_SUBPATH,
  unmountSubPath,
} from '../pods/phrases.ts';
import type { CauseExplanation, Explainer } from './index.ts';
import { networkTeardown } from './network-teardown.ts';

function lastKubeletActivity({ pod, events, kill, deletion, now, podEvents }: Situation): Note[] {
  if (kill) return [kill, 'That Event is too old to rely on, or may not be from the kubelet.'];
  // A second delete, with less grace, moves the apparent start of the deletion past the Event.
  const shortened = (pod.metadata.deletionGracePeriodSeconds ?? 0) < graceOf(pod.spec);
  const killing = events.find(
    ({ reason, lastAt, message }) =>
      reason === 'Killing' && (lastAt >= (deletion?.began ?? 0) || (shortened && message.startsWith('Stopping'))),
  );
  if (killing) {
    const tries = killing.count > 1 ? `, and has tried ${killing.count} times` : '';
    const began = `The kubelet began to stop the pod ${timeAgo(killing.firstAt, now)}${tries}.`;
    return [{ source: 'Event/Killing', text: `${began} A hung kill shows as an Event only after about four minutes.` }];
  }
  return [
    podEvents.state === 'found' &&
      'No Event shows that the kubelet began to stop the pod. Events expire after an hour.',
  ];
}

function explainEarlierTeardown(situation: Situation, kill: KillEvent): CauseExplanation {
  const { summary, steps } = networkTeardown(situation, kill);
  return {
    summary: `The kubelet's last report is probably still true. ${summary}`,
    evidence: [kill, 'That Event is not recent, but the kubelet drops Events that repeat often.'],
    steps: [...steps, readKubeletLog(situation, 'whether the teardown still fails')],
  };
}

export const kubeletSilent: Explainer<'kubelet-silent'> = (situation) => {
  const { pod, node } = situation;
  const kill = earlierTeardown(situation);
  if (kill) return explainEarlierTeardown(situation, kill);
  const hasEnded = reportedEnd(pod) !== undefined;
  const staleSubPath = hasEnded ? unmountSubPath(situation) : undefined;
  const summary = hasEnded
    ? 'Every container is shown as terminated, so the kubelet is probably waiting to unmount a volume. ' +
      (staleSubPath ? STALE_SUBPATH : 'The cause may also be a hung runtime or a stalled kubelet.')
    : 'The kubelet has not finished the deletion, and the API does not show why. ' +
      'The cause may be a hung hook, a blocked process or a stalled kubelet.';
  return {
    summary,
    evidence: lastKubeletActivity(situation),
    steps: node
      ? [
          node.object ? undefined : checkNode(situation, 'up'),
          staleSubPath,
          checkSharedStorage(situation),
          hasEnded ? onNode(situation, 'see what is still mounted', listMountsCommand(situation)) : undefined,
          listContainers(situation),
          findBlockedProcesses(situation),
          readKubeletLog(situation, 'what it is doing. A stalled kubelet needs a restart'),
        ]
      : [],
  };
};
