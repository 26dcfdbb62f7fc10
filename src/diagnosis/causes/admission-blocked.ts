import { kubectl } from '../../kube/kubectl.ts';
import { objectIn } from '../../kube/view.ts';
import { listWebhooksCommand, readKubeletLog } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import { step } from '../types.ts';

export const ADMISSION_REFUSES_FORCE = 'Admission would refuse it too.';

export const admissionBlocked: CauseRule = {
  id: 'admission-blocked',
  useless: ADMISSION_REFUSES_FORCE,
  explain(situation) {
    const refusal = objectIn(situation.refusal);
    if (!refusal) return undefined;
    const write = refusal.step === 'delete' ? 'its final delete' : 'the removal of its finalizers';
    const find =
      refusal.by !== 'policy'
        ? listWebhooksCommand()
        : kubectl(undefined, 'get', 'validatingadmissionpolicy', refusal.name, '-o', 'yaml');
    return {
      summary:
        refusal.by === 'invalid'
          ? `The API server finds ${write} invalid, as when a mutating webhook changes the pod on each update.`
          : `Admission ${refusal.by} ${refusal.name} refuses ${write}.`,
      evidence: [{ source: `Admission/${refusal.name}`, text: `A dry run of ${write} got: ${refusal.message}` }],
      steps: [
        step('repair', `Repair ${refusal.name}, or make it skip objects that are being deleted. Find it with`, find),
        readKubeletLog(
          situation,
          "check that the kubelet is refused too, since the dry run was not made in the kubelet's name",
        ),
      ],
    };
  },
};
