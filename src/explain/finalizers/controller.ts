// The state of a finalizer's controller, and how to get it to finish.

import type { Controller, WorkloadName } from '../../evidence/controllers/controller.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { listNames } from '../../util/text.ts';
import { finalizerRowOf, ownerOfFinalizer, runsInControllerManager } from '../../vendors/finalizers.ts';
import { howToGrant } from '../errors.ts';
import { type Evidence, type Step, step } from '../explanation.ts';
import { POD_REPAIRS } from '../server-fault.ts';

const THEN_FINISHES = 'It then removes the finalizer';
const THEN_DELETES =
  'It then deletes what this object manages, and removes the finalizer. If the deletion was a mistake, save your data first';

const BEFORE_START =
  'Once it runs, the controller deletes what this object manages. If it was stopped on purpose, or the deletion was a mistake, save your data first.';

interface Place {
  readonly isInClosedNamespace?: boolean;
  /** A later step removes the finalizer. */
  readonly mayRemove?: boolean;
}

/** Why the controller went does not matter, but only whether its cleanup is wanted. */
const OR_REMOVE =
  'If nothing of that is left, or you want to keep it, remove the finalizer instead. Kubernetes still deletes what this object owns.';

function listOf(workloads: readonly WorkloadName[]): string {
  return listNames(workloads.map(({ namespace, name }) => `${name} in ${namespace}`));
}

/** One sentence for each clause. A clause that starts with the name of an object keeps its case. */
export function describeClue({ clue }: Controller): string {
  const capitalized = clue.replace(/(?<=; )(could|it|the) /g, (word) => word.charAt(0).toUpperCase() + word.slice(1));
  return `${capitalized.replaceAll('; ', '. ')}.`;
}

export function nameOfController(finalizer: string, { name }: Controller): string {
  return name ?? (runsInControllerManager(finalizer) ? 'kube-controller-manager' : ownerOfFinalizer(finalizer));
}

/** A controller that is a bare pod has no rollout. */
export function restartStep(text: string, { name, namespace }: Controller): Step {
  const isWorkload = name !== undefined && !name.startsWith('pod/');
  return isWorkload ? step('repair', text, kubectl(namespace, 'rollout', 'restart', name)) : step('repair', `${text}.`);
}

export function controllerEvidence(finalizer: string, controller: Controller): Evidence {
  const { state, name, start, candidates = [] } = controller;
  const owner = finalizerRowOf(finalizer)?.owner;
  const others = name && !start && candidates.length > 1 ? ` It could also be ${listOf(candidates.slice(1))}.` : '';
  const subject = owner
    ? `Finalizer ${finalizer} belongs to ${owner}, which`
    : `The controller of finalizer ${finalizer}`;
  const verdict = state === 'unknown' ? 'is in an unknown state' : `is ${state}`;
  return { source: 'controller', text: `${subject} ${verdict}: ${describeClue(controller)}${others}` };
}

export function controllerSteps(finalizer: string, controller: Controller, place: Place = {}): Step[] {
  const { start, missingRule, hosted, trouble, name, namespace } = controller;
  const who = nameOfController(finalizer, controller);
  if (start) return [step('repair', `${BEFORE_START} Then start ${who} again`, start)];
  const doubt = controller.guessed
    ? ' Only a similar name points to it, so check first that it added this finalizer.'
    : '';
  if (missingRule)
    return [
      step(
        'repair',
        `Give ${who} the missing RBAC rule.${doubt} ${howToGrant(place.isInClosedNamespace ?? false)}`,
        missingRule.command,
      ),
    ];
  if (trouble && name) {
    const describe = kubectl(namespace, 'describe', name);
    return [step('repair', `${POD_REPAIRS[trouble]} ${name}. ${THEN_FINISHES}. To see its settings`, describe)];
  }
  if (hosted) return [hostedStep(who, place)];
  return stepsByState(finalizer, controller, who, place);
}

function hostedStep(who: string, { mayRemove }: Place): Step {
  const logs = `Look for errors from ${who} where it runs, such as in your cloud provider's logs`;
  if (!mayRemove) return step('inspect', `${logs}, and fix them.`);
  const text =
    "Look for this object's resources at your cloud provider. If something else uses one, detach that if its owner agrees. " +
    `If none is left, or once you have deleted the unused ones, remove the finalizer. ${logs}: it may need a permission or an upgrade.`;
  return step('inspect', text);
}

function reinstallStep({ leftAccount }: Controller, who: string, mayRemove = false): Step {
  const ranAs = leftAccount ? ` It ran as ServiceAccount ${leftAccount.namespace}/${leftAccount.name}.` : '';
  const install = `To have what this object manages deleted, install ${who} again until the deletion is done.${ranAs}`;
  return step(
    'repair',
    mayRemove ? `${install} Save your data first. ${OR_REMOVE}` : `Install ${who} again.${ranAs} ${THEN_DELETES}.`,
  );
}

function stepsByState(
  finalizer: string,
  controller: Controller,
  who: string,
  { isInClosedNamespace, mayRemove }: Place,
): Step[] {
  const { logs, candidates = [] } = controller;
  const state = controller.likely ?? controller.state;
  if (state === 'failing') return [step('repair', `Fix ${who}. ${THEN_FINISHES}.${logs ? ' Read its log' : ''}`, logs)];
  if (state === 'running')
    return [
      step('inspect', `Read the log of ${who}${logs ? '' : '.'}`, logs),
      restartStep('Fix the error in that log. If there is no error, restart the controller', controller),
    ];
  if (state === 'gone') return [reinstallStep(controller, who, mayRemove)];
  const check = `Check that ${who} is running, and read its log`;
  if (logs) return [step('inspect', check, logs)];
  if (runsInControllerManager(finalizer)) return [step('inspect', `${check}. It runs ${ownerOfFinalizer(finalizer)}.`)];
  if (finalizerRowOf(finalizer)?.runsAs === 'control-plane') return [step('inspect', `Read the log of ${who}.`)];
  const where = candidates.length > 0 ? ` It may be ${listOf(candidates)}.` : '';
  const closed = isInClosedNamespace
    ? ' If it ran in this namespace, it was deleted with it, and cannot come back.'
    : '';
  const install = mayRemove
    ? 'If it was uninstalled and you want what this object manages deleted, save your data, and install it again until the deletion is done. ' +
      'If nothing is left that you want deleted, or an upgrade dropped the finalizer, remove the finalizer'
    : `If it was uninstalled, install it again. ${THEN_DELETES}`;
  return [step('inspect', `Check whether ${who} is running.${where}${closed} ${install}.`)];
}
