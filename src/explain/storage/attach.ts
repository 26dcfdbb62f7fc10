// A disk that its driver cannot attach, and a driver's controller that does not do its work.

import type { RootError } from '../../diagnosis/errors.ts';
import { isFixable } from '../../diagnosis/plugins.ts';
import type { Controller } from '../../evidence/controllers/controller.ts';
import { attachFaultIn, isTimeout } from '../../evidence/plugins/faults.ts';
import type { PluginFacts } from '../../evidence/plugins/node-plugin.ts';
import { errorSteps } from '../errors.ts';
import { type Evidence, type Step, step } from '../explanation.ts';
import { describeClue } from '../finalizers/controller.ts';
import { explainPluginDown, registerSteps } from '../plugins/plugin.ts';

/** `role` is such as `The attacher of ebs.csi.aws.com`. */
export function sidecarEvidence(role: string, controller: Controller): Evidence {
  const state = controller.state === 'unknown' ? 'may not be running' : `is ${controller.state}`;
  return { source: 'controller', text: `${role} ${state}: ${describeClue(controller)}` };
}

export function isSidecarDown({ state, likely, start, missingRule }: Controller): boolean {
  return state === 'gone' || (likely ?? state) === 'failing' || Boolean(start ?? missingRule);
}

/** For a controller whose log shows no error. */
export function sidecarSteps(driver: string, controller: Controller): Step[] {
  const { state, likely, start, missingRule, logs, name = `the controller of ${driver}` } = controller;
  if (start) return [step('repair', `Start ${name} again`, start)];
  if (missingRule) return [step('repair', `Give ${name} the missing RBAC rule`, missingRule.command)];
  if ((likely ?? state) === 'failing')
    return [step('repair', `Get ${name} running again${logs ? '. Read why it fails' : '.'}`, logs)];
  if (state !== 'running')
    return [step('repair', `Check that ${name} is running. If it was uninstalled, install it again.`)];
  return [
    step(
      'repair',
      `Fix the error in the log of ${name}. If it has none, restart that controller${logs ? '' : '.'}`,
      logs,
    ),
  ];
}

/** For a driver that does not know a node which is up. */
export function nodeUnknownSteps(plugin: PluginFacts): readonly Step[] {
  return explainPluginDown(plugin)?.steps ?? registerSteps(plugin);
}

export function attachSteps(error: RootError, nodeName: string, plugin?: PluginFacts): Step[] {
  const fault = attachFaultIn(error.text);
  const repair = (text: string): Step[] => [step('repair', text)];
  if (fault === 'node-unknown' && plugin) return [...nodeUnknownSteps(plugin)];
  if (fault === 'pv-deleted')
    return repair(
      'The PV is Terminating, so it cannot be attached again. Set its reclaim policy to Retain, and save the PV and ' +
        'its PVC. Then stop the pods, let both go, and create both again for the same disk.',
    );
  if (isFixable(error)) return errorSteps(error, 'the CSI driver');
  if (fault === 'zone') return repair("Run the pod in the disk's zone. Give the PV a nodeAffinity for that zone.");
  if (fault === 'slots')
    return repair(
      `Node ${nodeName} has no free slot for a disk. Move the pod to another node, or detach unused disks.`,
    );
  if (error.text.includes('Multi-Attach'))
    return repair(
      'Find the node that has the PV in status.volumesInUse or volumesAttached, and let it unmount the disk. ' +
        'If no node has it, restart kube-controller-manager, whose record is stale.',
    );
  if (fault === 'elsewhere' || error.class === 'in-use')
    return repair('At your storage provider, find what has the disk attached. Detach it there once nothing uses it.');
  if (error.class === 'already-gone')
    return repair(
      "Check at your provider that the PV's disk exists, in the account and region that the driver uses. " +
        'If it was deleted, restore it from a snapshot, and create a PV for it.',
    );
  return isTimeout(error.text)
    ? repair(
        "The attach does not finish. Check that the driver's controller runs and can reach the provider, " +
          "and look at the disk's state there.",
      )
    : repair('Fix the error above at your storage provider. The driver then retries the attach.');
}
