import { controllerOf } from '../../kube/kinds.ts';
import { some } from '../../util/text.ts';
import { ownerOfFinalizer } from '../../vendors/finalizers.ts';
import { removeFinalizer } from '../finalizer-patch.ts';
import { fromPod, listContainers } from '../phrases.ts';
import type { CauseRule } from '../pods/cause.ts';
import { proofOf } from '../pods/proof.ts';
import type { Situation } from '../pods/situation.ts';
import { type Evidence, step } from '../types.ts';

function aboutOwner({ pod, owner }: Situation): Evidence[] {
  const reference = controllerOf(pod);
  if (!reference) return [];
  const state = {
    found: 'still exists',
    absent:
      owner.state === 'absent' && owner.proven ? 'no longer exists' : 'is not in the file, and may no longer exist',
    unknown: 'could not be read',
  }[owner.state];
  return [
    {
      source: `${reference.kind}/${reference.name}`,
      text: `Its owner, ${reference.kind} ${reference.name}, ${state}.`,
    },
  ];
}

export const finalizer: CauseRule = {
  id: 'finalizer',
  useless: 'A force delete does not remove finalizers.',
  explain(situation) {
    const { finalizers = [], deletionGracePeriodSeconds = 0 } = situation.pod.metadata;
    const [first] = finalizers;
    if (first === undefined || deletionGracePeriodSeconds !== 0) return undefined;
    // Anyone's force delete also leaves grace 0, and then the last finalizer is all that keeps the name taken.
    const stopped = proofOf(situation).kind !== undefined;
    const condition = stopped
      ? 'If that controller is gone for good'
      : 'Only if nothing of the pod runs, and that controller is gone for good';
    return {
      summary: `Only its finalizers keep the pod: ${some(finalizers)}.`,
      evidence: [
        ...finalizers.map((name) => fromPod(situation, `Finalizer ${name} waits for ${ownerOfFinalizer(name)}.`)),
        ...aboutOwner(situation),
      ],
      steps: [
        step(
          'inspect',
          `Check that ${ownerOfFinalizer(first)} is running, and read its log: it removes ${first} when its own work is done.`,
        ),
        ...(stopped || !situation.node ? [] : [listContainers(situation)]),
        stopped || situation.exclusivity.answer === 'no'
          ? removeFinalizer(situation.pod, first, `${condition}, remove the finalizer, which skips its clean-up`)
          : step(
              'do-not',
              `Leave the finalizer on until its node has been rebooted or fenced: it is all that keeps a second ${situation.name} from starting.`,
            ),
      ],
    };
  },
};
