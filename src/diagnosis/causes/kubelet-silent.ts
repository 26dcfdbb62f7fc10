import { kubectl } from '../../kube/kubectl.ts';
import { graceOf } from '../../kube/pods/pod.ts';
import { ago, findBlockedProcesses, fromEvent, fromPod, listContainers, readKubeletLog } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import type { Situation } from '../pods/situation.ts';
import { type Evidence, step } from '../types.ts';

function lastWord(situation: Situation): Evidence[] {
  const { pod, events, kill, deletion, now, podEvents } = situation;
  if (kill)
    return [
      fromEvent(kill, now),
      fromPod(situation, 'That Event is too old, or not clearly from its kubelet, to rely on.'),
    ];
  // A second delete, with less grace, moves the apparent start of the deletion past the Event.
  const shortened = (pod.metadata.deletionGracePeriodSeconds ?? 0) < graceOf(pod.spec);
  const killing = events.find(
    ({ reason, lastAt, message }) =>
      reason === 'Killing' && (lastAt >= (deletion?.began ?? 0) || (shortened && message.startsWith('Stopping'))),
  );
  if (killing) {
    const text = `The kubelet began to stop it ${ago(killing.firstAt, now)}${killing.count > 1 ? `, and has tried ${killing.count} times` : ''}. A kill that hangs is reported only after about four minutes.`;
    return [{ source: 'Event/Killing', text }];
  }
  return podEvents.state === 'found'
    ? [fromPod(situation, 'No Event shows that the kubelet began to stop it. Events expire after an hour.')]
    : [];
}

export const kubeletSilent: CauseRule = {
  id: 'kubelet-silent',
  explain(situation) {
    const { node, nodeName } = situation;
    const checkNode = step('inspect', `Check that ${nodeName} is up`, kubectl(undefined, 'get', 'node', nodeName));
    const onTheNode = [
      listContainers(situation),
      findBlockedProcesses(situation),
      readKubeletLog(situation, 'read what the kubelet is doing'),
    ];
    return {
      summary:
        'The pod is overdue, and nothing in the API says why. A hung hook, a blocked process and a stalled kubelet look alike from here.',
      evidence: lastWord(situation),
      steps: node ? [...(node.object ? [] : [checkNode]), ...onTheNode] : [],
    };
  },
};
