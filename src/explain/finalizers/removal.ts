import type { Removal } from '../../diagnosis/finalizers/removal.ts';
import type { Controller } from '../../evidence/controllers/controller.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import { listNames } from '../../util/text.ts';
import { costOfRemoving, finalizerRowOf } from '../../vendors/finalizers.ts';
import { type Step, step } from '../explanation.ts';
import { runsInControllerManager } from './controller.ts';
import { patched, removeFinalizer, resolveCommand } from './patch.ts';

export function doNotRemoveStep(finalizer: string, when = '', more = ''): Step {
  return step('do-not', `Do not remove ${finalizer} by hand${when}. That ${costOfRemoving(finalizer)}.${more}`);
}

/** The last step for a finalizer: the command that removes it, or the reason not to. */
export function removalStep(object: KubeObject, finalizer: string, removal: Removal, controller: Controller): Step {
  const resolve = resolveCommand(patched(object), finalizer, [controller]);
  const offer = (condition: string): Step => ({
    ...removeFinalizer(object, finalizer, `${condition}, remove the finalizer. That ${costOfRemoving(finalizer)}`),
    operation: resolve,
  });
  switch (removal.reason) {
    case 'no-controller':
      return offer(
        runsInControllerManager(finalizer)
          ? 'Only if kube-controller-manager is healthy and the deletion still hangs'
          : 'Only if that controller is gone and will not come back',
      );
    case 'left-over':
      return offer(`If you do not plan to restore the ${finalizerRowOf(finalizer)?.whileExists?.kind}`);
    case 'needs-lost-object':
      return offer(
        `${listNames(removal.lost)} cannot be created again in a Terminating namespace. ` +
          "Only if the controller's log shows that it needs that object",
      );
    case 'never':
      return doNotRemoveStep(finalizer);
    case 'dry-run-failed':
      return doNotRemoveStep(finalizer, '', ` A dry run of the removal failed for you: ${removal.error}.`);
    case 'controller-can-finish': {
      const when = ' while its controller can still finish';
      if (controller.state !== 'running') return doNotRemoveStep(finalizer, when);
      const lastResort = ' Only if the controller can never finish, save a backup and skip the cleanup';
      return { ...doNotRemoveStep(finalizer, when, lastResort), command: resolve };
    }
  }
}
