import type { Pod } from '../../kube/kinds.ts';
import { runningContainers } from '../../kube/pods/pod.ts';
import { formatDuration, HOUR } from '../../util/time.ts';
import { deleteStep } from '../delete-steps.ts';
import { fromPod } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import { reportedEnd } from '../pods/containers.ts';
import type { Situation } from '../pods/situation.ts';
import { type Step, step } from '../types.ts';

function waitsFor({ pod }: Situation): string {
  if (reportedEnd(pod) !== undefined) return 'the kubelet to clean up';
  const running = runningContainers(pod);
  const main = pod.spec?.containers?.filter(({ name = '' }) => running.includes(name)) ?? [];
  const sidecar = pod.spec?.initContainers?.find(
    ({ name = '', restartPolicy }) => restartPolicy === 'Always' && running.includes(name),
  );
  const hooked = (main.length > 0 ? main : [sidecar]).find((container) => container?.lifecycle?.preStop);
  if (hooked) return `the preStop hook of ${hooked.name}, or for that container to exit`;
  if (main[0]) return `container ${main[0].name} to exit${sidecar ? `, and then for sidecar ${sidecar.name}` : ''}`;
  return sidecar ? `sidecar ${sidecar.name}, which is stopped last` : 'the kubelet';
}

function shortenGrace(pod: Pod): Step {
  return deleteStep(
    'Or, if what it waits for can never come, shorten its grace. Its containers are then killed, whatever they are doing',
    [pod],
    '--grace-period=30',
  );
}

export const withinGrace: CauseRule = {
  id: 'within-grace',
  explain(situation) {
    const { stuck, stuckAt, deletion, now } = situation;
    if (stuck || !deletion) return undefined;
    const left = deletion.deadline - now;
    const deadline =
      left > 0 ? `Its deadline is ${formatDuration(left)} away.` : `Its deadline passed ${formatDuration(-left)} ago.`;
    return {
      summary: `It is waiting for ${waitsFor(situation)}.`,
      evidence: deletion.overflowed ? [] : [fromPod(situation, deadline)],
      steps: [
        step(
          'wait',
          stuckAt === undefined
            ? 'Wait, or make its containers exit.'
            : `Wait. It counts as stuck in ${formatDuration(stuckAt - now)}.`,
        ),
        ...(Math.min(left, now - deletion.began) > HOUR ? [shortenGrace(situation.pod)] : []),
      ],
    };
  },
};
