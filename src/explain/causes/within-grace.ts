import { reportedEnd } from '../../diagnosis/pods/containers.ts';
import type { Pod } from '../../kube/kinds.ts';
import { runningContainers } from '../../kube/pods/pod.ts';
import { formatDuration, HOUR } from '../../util/time.ts';
import { deleteStep } from '../delete-steps.ts';
import { step } from '../explanation.ts';
import { timeAgo } from '../phrases.ts';
import type { Explainer } from './index.ts';

function waitsFor(pod: Pod): string {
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

export const withinGrace: Explainer<'within-grace'> = (situation, { deadline, began, overflowed }) => {
  const { pod, stuckAt, now } = situation;
  const left = deadline - now;
  const ends = left > 0 ? `ends in ${formatDuration(left)}` : `ended ${timeAgo(deadline, now)}`;
  const shorten = 'Or, if the pod can never finish, shorten its grace period. Its containers are killed when that ends';
  return {
    summary: `The pod is waiting for ${waitsFor(pod)}.`,
    evidence: [!overflowed && `The grace period ${ends}.`],
    steps: [
      step(
        'wait',
        stuckAt === undefined
          ? 'Wait, or make its containers exit.'
          : `Wait. The pod counts as stuck in ${formatDuration(stuckAt - now)}.`,
      ),
      Math.min(left, now - began) > HOUR ? deleteStep(shorten, [pod], '--grace-period=30') : undefined,
    ],
  };
};
