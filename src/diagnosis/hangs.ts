import type { HangFacts } from '../evidence/pods/hangs.ts';
import type { MissingDriver } from '../evidence/storage/storage.ts';
import type { Pod } from '../kube/kinds.ts';
import { uniqueBy } from '../util/collections.ts';
import { isFailingTeardown, newestKill } from './pods/kill-events.ts';

/** Why some pods on one node would stay Terminating if they were deleted now. */
export type Hang = Pick<HangFacts, 'pods' | 'node' | 'now'> &
  (
    | { readonly cause: 'node-unreachable' | 'node-not-ready' }
    | { readonly cause: 'plugin-missing'; readonly driver: MissingDriver }
    | { readonly cause: 'network-teardown'; readonly example: Pod }
  );

function hangsOn({ pods, node, state, now, missingDrivers = [], terminating = [] }: HangFacts): Hang[] {
  // A node that is gone or fenced causes no hang: PodGC removes its pods.
  if (state === 'not-ready' || state === 'unreachable') return [{ pods, node, now, cause: `node-${state}` }];
  // A pod that never started has nothing mounted.
  const drivers = missingDrivers.map((driver, at) => (pods[at]?.status?.phase === 'Pending' ? undefined : driver));
  const hangs = uniqueBy(
    drivers.filter((driver) => driver !== undefined),
    ({ name }) => name,
  ).map(
    (driver): Hang => ({
      pods: pods.filter((_, at) => drivers[at]?.name === driver.name),
      node,
      now,
      cause: 'plugin-missing',
      driver,
    }),
  );
  const failing = terminating.find(({ events, began }) => isFailingTeardown(newestKill(events, began), node.name, now));
  if (!failing) return hangs;
  const networked = pods.filter(({ spec }) => !spec?.hostNetwork);
  return [...hangs, { pods: networked, node, now, cause: 'network-teardown', example: failing.pod }];
}

/** A read that failed shows no hang. */
export function findHangs(facts: readonly HangFacts[]): Hang[] {
  return facts.flatMap(hangsOn);
}
