import { gracePeriodLimits } from './grace-period-limits.ts';
import { gracePeriodMissing } from './grace-period-missing.ts';
import { noexecuteBeforeReboot } from './noexecute-before-reboot.ts';
import { noexecuteTaint } from './noexecute-taint.ts';
import { prestopOutlastsGrace } from './prestop-outlasts-grace.ts';
import type { Rule } from './rule.ts';
import { statefulsetScaleFirst } from './statefulset-scale-first.ts';

/** The policy schema and the webhook registration follow from this list. */
export const RULES: readonly Rule[] = [
  statefulsetScaleFirst,
  noexecuteBeforeReboot,
  noexecuteTaint,
  gracePeriodLimits,
  gracePeriodMissing,
  prestopOutlastsGrace,
];
