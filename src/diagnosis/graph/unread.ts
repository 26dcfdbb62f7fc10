// The answer where a read failed, in place of a conclusion that rests on that read.

import { unique } from '../../util/collections.ts';
import { some } from '../../util/text.ts';
import { step } from '../types.ts';
import type { Hold } from './hold.ts';

/** `resources` are what could not be read, such as `pods`. */
export function cannotTell(resources: readonly string[]): Hold {
  return {
    cause: 'cannot-tell',
    state: 'could not be fully checked',
    summary: `Could not read ${some(unique(resources))}, so something may still block it.`,
    steps: [step('inspect', 'Ask again. If the read was forbidden, ask as a user whose RBAC allows it.')],
  };
}
