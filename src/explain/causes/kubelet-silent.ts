import { killingEventOf, type Silence } from '../../diagnosis/causes/kubelet-silent.ts';
import { isSandboxed, reportedEnd } from '../../diagnosis/pods/containers.ts';
import { earlierTeardown, type KillEvent } from '../../diagnosis/pods/kill-events.ts';
import { shutdownOf } from '../../diagnosis/pods/shutdown.ts';
import type { Situation } from '../../diagnosis/pods/situation.ts';
import { isVirtual } from '../../kube/nodes/platform.ts';
import { type Step, step } from '../explanation.ts';
import { timeAgo } from '../phrases.ts';
import {
  checkNode,
  checkProvider,
  checkSharedStorage,
  findBlockedProcesses,
  killSandbox,
  listContainers,
  type Note,
  readKubeletLog,
  restartKubelet,
  restartRuntime,
  runtimeAndShimOf,
  runtimeOf,
  upgradeKubelet,
} from '../pods/phrases.ts';
import type { CauseExplanation, Explainer } from './index.ts';
import { explainLeftover } from './leftover.ts';
import { networkTeardown } from './network-teardown.ts';

function lastKubeletActivity(situation: Situation): Note[] {
  const { kill, now, podEvents } = situation;
  if (kill) return [kill, 'That Event is too old to rely on, or may not be from the kubelet.'];
  const killing = killingEventOf(situation);
  if (killing) {
    const tries = killing.count > 1 ? `, and has tried ${killing.count} times` : '';
    const began = `The kubelet began to stop the pod ${timeAgo(killing.firstAt, now)}${tries}.`;
    const late =
      reportedEnd(situation.pod) === undefined ? ' A hung kill shows as an Event only after about four minutes.' : '';
    return [{ source: 'Event/Killing', text: `${began}${late}` }];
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

/** What runs on the node tells a hung hook, a hung runtime and a stalled kubelet apart. */
function checksOnNode(situation: Situation): (Step | undefined)[] {
  const { pod, nodeName } = situation;
  const hook = shutdownOf(pod).waitsFor === 'hook' ? 'end its preStop hook if that hangs, or else ' : '';
  const check = listContainers(situation);
  const sandbox = isSandboxed(pod) && check ? killSandbox(situation) : undefined;
  const text =
    `On ${nodeName}, check whether the pod's containers still run. If one does, or the check hangs, ${hook}look for ` +
    `a blocked process, and then restart ${runtimeOf(situation)}. If none does, the kubelet is stalled: restart it. ` +
    'If this recurs, upgrade what you restarted';
  return [
    checkSharedStorage(situation),
    sandbox,
    check?.command ? { ...check, text } : check,
    sandbox ? undefined : findBlockedProcesses(situation),
    readKubeletLog(situation, 'what it is doing. A stalled kubelet needs a restart'),
  ];
}

export function explainRelay(
  situation: Situation,
  { name, where }: Extract<Silence, { code: 'relay' }>['relay'],
): Omit<CauseExplanation, 'evidence'> {
  const fix =
    `Look for this pod in the log of ${name}, which runs ${where}. Fix the error there, such as an object ` +
    `that was deleted before the pod. If there is none, or it recurs, restart and upgrade ${name}.`;
  return {
    summary: `Node ${situation.nodeName} gets its pods through ${name}, which has not passed on or confirmed the deletion.`,
    steps: [step('repair', fix), listContainers(situation)],
  };
}

function explainSilence(situation: Situation, silence: Silence): Omit<CauseExplanation, 'evidence'> {
  const node = situation.node?.object;
  if (node && isVirtual(node) && silence.code === 'unknown')
    return {
      summary: `Node ${situation.nodeName} is virtual, and its provider has not finished the deletion.`,
      steps: [checkProvider('its provider'), readKubeletLog(situation, '')],
    };
  switch (silence.code) {
    case 'relay':
      return explainRelay(situation, silence.relay);
    case 'pod-unseen':
    case 'deletion-unseen':
      return {
        summary:
          `The kubelet ${silence.code === 'pod-unseen' ? 'has never reported on this pod' : 'has not reported the deletion'}, ` +
          'although its node is alive. It has probably missed the change, or is stalled.',
        steps: [
          restartKubelet(situation),
          ...checksOnNode(situation),
          upgradeKubelet(situation, 'If this recurs, it is probably a bug'),
        ],
      };
    case 'status-unwritten':
      return {
        summary:
          "The kubelet began to stop the pod and reports no failure, but the pod's status has not changed. " +
          'The kubelet may be stalled or unable to write that status, or a hook or a process may hang.',
        steps: [
          ...checksOnNode(situation),
          step('repair', 'If that log says that a webhook denies the update of the status, make it skip pods/status.'),
        ],
      };
    case 'runtime':
      return {
        summary: `A probe or a hook shows that ${runtimeOf(situation)} hangs, or has missed the exit of a container.`,
        steps: [
          checkSharedStorage(situation),
          restartRuntime(situation, true),
          step('repair', `Then upgrade or roll back ${runtimeAndShimOf(situation)}.`),
        ],
      };
    case 'unknown':
      return {
        summary:
          'The kubelet has not finished the deletion, and the API does not show why. ' +
          'The cause may be a hung hook, a blocked process or a stalled kubelet.',
        steps: checksOnNode(situation),
      };
    default: {
      const leftover = explainLeftover(situation, silence);
      return { ...leftover, summary: `Every container is shown as terminated. ${leftover.summary}` };
    }
  }
}

export const kubeletSilent: Explainer<'kubelet-silent'> = (situation, silence) => {
  const { node } = situation;
  const kill = earlierTeardown(situation);
  if (kill) return explainEarlierTeardown(situation, kill);
  const explanation = explainSilence(situation, silence);
  return {
    ...explanation,
    evidence: silence.code === 'relay' ? [] : lastKubeletActivity(situation),
    steps: node ? [node.object ? undefined : checkNode(situation, 'up'), ...explanation.steps] : [],
  };
};
