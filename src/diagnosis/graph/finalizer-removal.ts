// Temporary adapter.
import type { Controller } from '../../evidence/controllers/controller.ts';
import type { Step } from '../../explain/explanation.ts';
import { removalStep } from '../../explain/finalizers/removal.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import type { Lookup } from '../../kube/view.ts';
import { decideRemoval } from '../finalizers/removal.ts';

export function removalSteps(
  object: KubeObject,
  finalizer: string,
  { controller, refusal }: { controller: Controller; refusal: Lookup<unknown> },
): Step[] {
  return [removalStep(object, finalizer, decideRemoval(finalizer, controller, refusal), controller)];
}
