import { lossOnRelease, mergeLosses, releaseOf } from '../diagnosis/losses.ts';
import { type Loss, lookUpLosses } from '../evidence/impact/losses.ts';
import type { Answer, Diagnosis } from '../explain/explanation.ts';
import { withLoss } from '../explain/keep-data.ts';
import type { Action, Reach } from '../impact/types.ts';
import { identityOf, type KubeObject } from '../kube/kinds.ts';
import type { ClusterView } from '../kube/view.ts';

interface Plan {
  readonly release: Action | undefined;
  readonly printed: readonly Action[];
  readonly offersFence: boolean;
}

function isClaim({ diagnosis }: Answer): boolean {
  return diagnosis.kind === 'PersistentVolumeClaim';
}

/** Warns in each answer of what its steps, or its object going, would destroy. `objects` is by `identityOf`. */
export async function withDiskWarnings(
  answers: readonly Answer[],
  objects: ReadonlyMap<string, KubeObject>,
  view: ClusterView,
  reach: Reach,
): Promise<Answer[]> {
  const plans = new Map<Answer, Plan>();
  const collect = (answer: Answer): void => {
    const { apiVersion, kind, namespace, name, nextSteps } = answer.diagnosis;
    const object = objects.get(identityOf({ apiVersion, kind, metadata: { namespace, name } }));
    const steps = answer.ownSteps === false ? [] : nextSteps;
    const offersFence = steps.some(({ code }) => code === 'fence');
    const printed = steps.flatMap(({ actions }) => actions ?? []);
    // What waits only for a PVC has that PVC's warning.
    const offersRepair = nextSteps.length > 0 && !answer.heldBy.some(isClaim);
    plans.set(answer, { release: object && releaseOf(object, offersFence, offersRepair), printed, offersFence });
    answer.heldBy.forEach(collect);
  };
  answers.forEach(collect);
  const actions = [...plans.values()].flatMap(({ release, printed }) => (release ? [release, ...printed] : printed));
  const losses = await lookUpLosses(actions, view, reach);
  const lossOf = (action: Action): Loss => losses.get(action) as Loss;
  const warn = (answer: Answer): Answer => {
    const { release, printed, offersFence } = plans.get(answer) as Plan;
    const released = release ? [lossOnRelease(release.object, lossOf(release), offersFence)] : [];
    return withLoss({ ...answer, heldBy: answer.heldBy.map(warn) }, mergeLosses([...released, ...printed.map(lossOf)]));
  };
  return answers.map(warn);
}

/** For a pod that was explained without a walk. */
export async function withPodDiskWarnings<T extends Diagnosis>(
  diagnosis: T,
  pod: KubeObject,
  view: ClusterView,
): Promise<T> {
  const [result] = await withDiskWarnings(
    [{ diagnosis, heldBy: [] }],
    new Map([[identityOf(pod), pod]]),
    view,
    'built-in',
  );
  return { ...diagnosis, ...result?.diagnosis };
}
