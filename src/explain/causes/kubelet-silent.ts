import type { Situation } from '../../diagnosis/pods/situation.ts';
import { graceOf } from '../../kube/pods/pod.ts';
import { timeAgo } from '../phrases.ts';
import {
  checkNode,
  checkSharedStorage,
  findBlockedProcesses,
  listContainers,
  type Note,
  readKubeletLog,
} from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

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

export const kubeletSilent: Explainer<'kubelet-silent'> = (situation) => ({
  summary:
    'The kubelet has not finished the deletion, and the API does not show why. ' +
    'The cause may be a hung hook, a blocked process or a stalled kubelet.',
  evidence: lastKubeletActivity(situation),
  steps: situation.node
    ? [
        situation.node.object ? undefined : checkNode(situation, 'up'),
        checkSharedStorage(situation),
        listContainers(situation),
        findBlockedProcesses(situation),
        readKubeletLog(situation, 'what it is doing. A stalled kubelet needs a restart'),
      ]
    : [],
});
