import type { Metadata } from '../kube/kinds.ts';
import type { Settings } from '../policy/settings.ts';
import { asksToAllow, unmetLimits } from './break-glass.ts';
/** Whether an object has break glass for a rule, in a form that the policy honours. */
export function isExcused(metadata: Metadata, ruleId: string, limits: Settings['breakGlass'], now: number): boolean {
  return limits !== false && asksToAllow(metadata, ruleId, now) && unmetLimits(metadata, limits, now).length === 0;
}
