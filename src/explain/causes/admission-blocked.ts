import { explainAdmission, FINALIZER_REMOVAL } from '../finalizers/admission.ts';
import { readKubeletLog } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const admissionBlocked: Explainer<'admission-blocked'> = (situation, refusal) => {
  const write = refusal.step === 'delete' ? "the kubelet's final delete of the pod" : FINALIZER_REMOVAL;
  const { summary, evidence = [], steps = [] } = explainAdmission(refusal, write);
  const log = readKubeletLog(situation, "if the kubelet is denied too. The dry run did not use the kubelet's identity");
  return { summary, evidence, steps: [...steps, log] };
};
