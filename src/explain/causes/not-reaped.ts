import { leftoverOf, silenceOf } from '../../diagnosis/causes/kubelet-silent.ts';
import { neverScheduled } from '../../diagnosis/pods/containers.ts';
import { checkPodGc } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';
import { explainRelay } from './kubelet-silent.ts';
import { explainLeftover } from './leftover.ts';

export const notReaped: Explainer<'not-reaped'> = (situation) => {
  const { pod } = situation;
  if (neverScheduled(pod))
    return {
      summary: 'The pod was never scheduled, and the pod garbage collector has not removed it.',
      evidence: ['The pod has no nodeName.'],
      steps: [checkPodGc('20 seconds')],
    };
  const silence = silenceOf(situation);
  const explanation =
    silence.code === 'relay'
      ? explainRelay(situation, silence.relay)
      : explainLeftover(situation, leftoverOf(situation));
  return {
    ...explanation,
    summary: `The pod has finished, but is still in the API. ${explanation.summary}`,
    evidence: [`The pod's phase is ${pod.status?.phase}, so kubectl may not show it as Terminating.`],
  };
};
