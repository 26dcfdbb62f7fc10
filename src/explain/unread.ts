import { unique } from '../util/collections.ts';
import { listNames } from '../util/text.ts';
import { type Explanation, step } from './explanation.ts';

/** For the cause `cannot-tell`. `resources` are plural names, such as `pods`. */
export function explainUnread(resources: readonly string[]): Explanation {
  return {
    state: 'could not be fully checked',
    summary: `Could not read ${listNames(unique(resources))}, so something may still block it.`,
    steps: [step('inspect', 'Run this command again. If the read was forbidden, use an account whose RBAC allows it.')],
  };
}
