import { kubectl } from '../../kube/kubectl.ts';
import { step } from '../explanation.ts';
import { listWebhooksCommand } from '../phrases.ts';
import { readKubeletLog } from '../pods/phrases.ts';
import type { Explainer } from './index.ts';

export const admissionBlocked: Explainer<'admission-blocked'> = (situation, { by, name, message, step: stage }) => {
  const write = stage === 'delete' ? "the kubelet's final delete of the pod" : "the removal of the pod's finalizers";
  const find =
    by === 'policy'
      ? kubectl(undefined, 'get', 'validatingadmissionpolicy', name, '-o', 'yaml')
      : listWebhooksCommand();
  return {
    summary:
      by === 'invalid'
        ? `The API server rejects ${write} as invalid. A mutating webhook may be changing the pod on each update.`
        : `Admission ${by} ${name} denies ${write}.`,
    evidence: [{ source: `Admission/${name}`, text: `A dry run of that request got: ${message}` }],
    steps: [
      step('repair', `Fix ${name}, or make it skip objects that are being deleted. Find it with`, find),
      readKubeletLog(situation, "if the kubelet is denied too. The dry run did not use the kubelet's identity"),
    ],
  };
};
