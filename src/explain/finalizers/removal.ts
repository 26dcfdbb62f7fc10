import type { Removal } from '../../diagnosis/finalizers/removal.ts';
import type { Controller } from '../../evidence/controllers/controller.ts';
import { type KubeObject, kindOf } from '../../kube/kinds.ts';
import { listNames } from '../../util/text.ts';
import {
  costOfRemoving,
  finalizerRowOf,
  foreignFinalizersOf,
  runsInControllerManager,
} from '../../vendors/finalizers.ts';
import { type Step, step } from '../explanation.ts';
import { patched, removeFinalizer, resolveCommand } from './patch.ts';

export function doNotRemoveStep(finalizer: string, when = '', more = ''): Step {
  return step('do-not', `Do not remove ${finalizer} by hand${when}. That ${costOfRemoving(finalizer)}.${more}`);
}

/** Completes "..., remove the finalizer". */
function conditionOf(removal: Removal & { offered: true }, finalizer: string, { ranIn, moved }: Controller): string {
  const about = listNames(('about' in removal && removal.about) || []);
  switch (removal.reason) {
    case 'no-controller':
      if (moved) return 'Do not start the old controller, which would destroy what the new objects manage. Instead';
      if (ranIn) return 'No controller is left to finish. Next time, delete this object before its namespace. For now';
      return runsInControllerManager(finalizer)
        ? 'Only if kube-controller-manager is healthy and the deletion still hangs'
        : 'Only if that controller is gone for good, or no longer handles this finalizer';
    case 'left-over':
      return `If you do not plan to restore the ${finalizerRowOf(finalizer)?.whileExists?.kind}`;
    case 'needs-lost-object':
      return `Only if the lack of ${about} is what stops the controller`;
    case 'collected':
      return 'Only if you do not need its dependents to go first';
    case 'parent-gone':
      return `Only if ${about} is gone for good, and nothing is left that this object should clean up`;
    case 'checked':
      return 'Only once you have checked that nothing is left that you want cleaned up';
    case 'retained':
      return 'Once you have checked the policy';
    case 'no-load-balancer':
      return 'Once you have checked that it has no load balancer';
    case 'twin':
      return 'Only if the other object manages the same resource';
    case 'marker':
      return `Only if ${about} no longer exists`;
    case 'deselected':
      return 'Once you have checked that nothing of its work is left here';
    case 'duplicate':
      return 'To let the controller finish';
    case 'unused':
      return 'Only if nothing uses this object any more';
    case 'already-gone':
      return 'Once you have checked that the resource is gone';
    case 'permanent':
      return 'Or, once you have checked what would be left behind';
    case 'unreachable':
      return 'Only if that server is gone for good';
    case 'keeps-failing':
      return 'Only if you cannot fix that, and nothing still uses the resource';
    case 'keeps-waiting':
      return 'Only if what it waits for is already over, or can never happen';
    case 'gave-up':
    case 'looping':
    case 'silent':
      return 'Only once you have checked that the cleanup is done, or that there is nothing to clean up';
    case 'not-watched':
      return 'Only if the controller no longer handles this object';
  }
}

function actionOf({ reason }: Removal, object: KubeObject, finalizer: string): string {
  if (reason === 'duplicate') return 'remove one copy of the finalizer';
  const which =
    foreignFinalizersOf(object).length > 1
      ? `${finalizer} and no other finalizer, and then check this object again`
      : 'the finalizer';
  if (reason === 'twin' || reason === 'retained') return `remove ${which}. That keeps the resource`;
  if (reason === 'no-load-balancer') return `remove ${which}`;
  if (reason === 'marker') return `remove ${which}. That finalizer only marks a use, and has no cleanup of its own`;
  if (reason === 'unused') return `remove ${which}. If something does still use it, that ${costOfRemoving(finalizer)}`;
  return `remove ${which}. That ${reason === 'already-gone' ? 'skips any other cleanup' : costOfRemoving(finalizer)}`;
}

/** The last step for a finalizer: the command that removes it, or the reason not to. */
export function removalStep(object: KubeObject, leading: string, removal: Removal, controller: Controller): Step {
  const finalizer = ('finalizer' in removal && removal.finalizer) || leading;
  const resolve = resolveCommand(patched(object), finalizer, [controller]);
  if (removal.offered) {
    const action = actionOf(removal, object, finalizer);
    // What a cluster-wide object owns may be anywhere, so no earlier step has named it.
    const owns =
      object.metadata.namespace || kindOf(object) || object.kind?.startsWith('VolumeSnapshot')
        ? ''
        : '. Kubernetes still deletes all that this object owns';
    const text = `${conditionOf(removal, finalizer, controller)}, ${action}${owns}`;
    return {
      ...removeFinalizer(object, finalizer, text),
      operation: removal.reason === 'duplicate' ? undefined : resolve,
    };
  }
  if (removal.reason === 'never') return doNotRemoveStep(finalizer);
  if (removal.reason === 'rejected')
    return doNotRemoveStep(finalizer, '', " The API server would reject it, as it does the controller's update.");
  if (removal.reason === 'dry-run-failed')
    return doNotRemoveStep(finalizer, '', ` A dry run of the removal failed for you: ${removal.error}.`);
  const when = ' while its controller can still finish';
  if (controller.state !== 'running' || removal.reason === 'still-needed') return doNotRemoveStep(finalizer, when);
  const lastResort = ' Only if the controller can never finish, save a backup and skip the cleanup';
  return { ...doNotRemoveStep(finalizer, when, lastResort), command: resolve };
}
