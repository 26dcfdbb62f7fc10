// What is said of the controller behind a finalizer, and how to get it to finish.

import type { Controller, WorkloadName } from '../../evidence/controllers/controller.ts';
import { some } from '../../util/text.ts';
import { ownerOfFinalizer } from '../../vendors/finalizers.ts';
import { type Evidence, evidence, type Step, step } from '../types.ts';

/** It must be started or repaired before anything else can help. */
export function isDown({ state, likely, start }: Controller): boolean {
  return state === 'gone' || (likely ?? state) === 'failing' || start !== undefined;
}

/** For one that is down. It follows the finalizer's name. */
export function summaryOf({ state, start }: Controller): string {
  if (state !== 'unknown') return `whose controller is ${state}`;
  return `whose likely controller is ${start ? 'scaled to 0' : 'failing'}`;
}

function listOf(workloads: readonly WorkloadName[]): string {
  return some(workloads.map(({ namespace, name }) => `${name} in ${namespace}`));
}

export function controllerEvidence(finalizer: string, controller: Controller): Evidence {
  const { state, clue, name, start, candidates = [] } = controller;
  const lead = `Finalizer ${finalizer} belongs to ${ownerOfFinalizer(finalizer)}`;
  const others = name && !start && candidates.length > 1 ? ` It could also be ${listOf(candidates.slice(1))}.` : '';
  const verdict = state === 'unknown' ? 'whose state is unknown' : `which is ${state}`;
  return evidence('controller', `${lead}, ${verdict}: ${clue}.${others}`);
}

export function controllerSteps(finalizer: string, controller: Controller): Step[] {
  const { start, logs, name, missingRule, hosted, candidates = [] } = controller;
  const state = controller.likely ?? controller.state;
  const who = name ?? ownerOfFinalizer(finalizer);
  if (start) return [step('repair', `Start ${who} again, and it finishes by itself`, start)];
  if (missingRule) {
    const text = `Give ${who} the missing RBAC rule, and it finishes by itself. Restore its role, or run`;
    return [step('repair', text, missingRule.command)];
  }
  if (hosted) return [step('inspect', `Look for errors from ${who} in your cloud provider's logs, and fix them.`)];
  if (state === 'failing')
    return [step('repair', `Repair ${who}, and it finishes by itself${logs ? '. Read its log' : '.'}`, logs)];
  if (state === 'running')
    return [
      step('inspect', `Ask ${who} why: read its log${logs ? '' : '.'}`, logs),
      step('repair', 'Fix the error that it logs. If it logs nothing, restart it.'),
    ];
  const install = `Install or start ${who} again, if only for a moment, and it finishes by itself.`;
  if (state === 'gone') return [step('repair', install)];
  if (logs) return [step('inspect', `Check that ${who} is running, and read its log`, logs)];
  const where = candidates.length > 0 ? `: it may be ${listOf(candidates)}` : '';
  return [
    step('inspect', `Check that ${who} is running, and read its log${where}. If it was uninstalled, install it again.`),
  ];
}
