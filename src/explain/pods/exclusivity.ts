import type { Exclusivity } from '../../evidence/pods/exclusivity.ts';

/** Why two copies of a pod must not run, as a clause. */
export function describeExclusivity({ because }: Exclusivity): string {
  return `the pod ${because}`;
}
