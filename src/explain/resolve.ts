// The words of `resolve --finalizer` about a finalizer's controller.

import { prospectOf } from '../diagnosis/finalizers/prospect.ts';
import { type Controller, needsSkipCleanup } from '../evidence/controllers/controller.ts';
import type { Work } from '../evidence/finalizers/work.ts';
import { type KubeObject, labelOfObject } from '../kube/kinds.ts';
import type { Refusal } from '../kube/refusal.ts';
import { unique } from '../util/collections.ts';
import { mask } from '../util/mask/mask.ts';
import { plural, truncate } from '../util/text.ts';
import { formatDuration } from '../util/time.ts';
import { costOfRemoving } from '../vendors/finalizers.ts';
import { controllerSteps, describeClue } from './finalizers/controller.ts';
import { workEvidence } from './finalizers/work.ts';

const OR_SKIP = 'To remove the finalizer without its cleanup, add --skip-cleanup.';
const MAX_ERRORS = 3;

function stateInWords({ state, start }: Controller): string {
  if (start) return 'is stopped';
  return state === 'unknown' ? 'may still exist' : `is ${state}`;
}

/** Undefined where `--yes` is enough. */
export function controllerRefusal(finalizer: string, controller: Controller): Refusal | undefined {
  if (!needsSkipCleanup(controller)) return undefined;
  const [repair] = controllerSteps(finalizer, controller);
  const state = `The controller of ${finalizer} ${stateInWords(controller)}: ${describeClue(controller)}`;
  return {
    code: `controller-${controller.start ? 'scaled-down' : controller.state}`,
    text: `${state} ${OR_SKIP} ${repair?.text}${repair?.command ? ':' : ''}`,
    command: repair?.command,
  };
}

function lastErrorOf(work: Work): string | undefined {
  const prospect = prospectOf(work);
  return prospect.error ? workEvidence(prospect, work)[0]?.text : work.controller.lastError;
}

/** What is left behind, the state of each controller, and its last error. */
export function controllerNotes(finalizer: string, works: readonly Work[]): string[] {
  const controllers = works.map(({ controller }) => controller);
  const errors = unique(works.flatMap((work) => lastErrorOf(work) ?? []));
  const states = unique(controllers.map((each) => `Its controller ${stateInWords(each)}: ${describeClue(each)}`));
  return [
    `Removing the finalizer ${costOfRemoving(finalizer)}.`,
    ...states.slice(0, MAX_ERRORS),
    ...errors.slice(0, MAX_ERRORS).map((error) => `Last error: ${truncate(mask(error), 500)}`),
    ...unique(controllers.flatMap(({ start }) => (start ? `To let the controller finish instead, run: ${start}` : []))),
  ];
}

/** `wait` is how long until the last of them counts as stuck, where that is known. */
export function notStuckText(objects: readonly KubeObject[], wait: number | undefined): string {
  const [only] = objects;
  const subject =
    only && objects.length === 1 ? `${labelOfObject(only)} does` : `${plural(objects.length, 'object')} do`;
  const when = wait === undefined ? 'later' : `in ${formatDuration(wait)}, or with --timeout 0 to wait until then`;
  return `${subject} not count as stuck yet, so the controller may still finish. Run this again ${when}.`;
}
