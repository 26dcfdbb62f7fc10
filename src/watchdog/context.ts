import type { Api } from '../cluster/client/api.ts';
import type { Term } from '../cluster/client/election.ts';
import type { NodeCounter } from '../gate/node-count.ts';
import type { ClusterView } from '../kube/view.ts';
import type { Policy } from '../policy/policy.ts';
import type { Clock } from '../util/clock.ts';
import type { Logger } from '../util/logger.ts';
import type { WatchdogMetrics } from './metrics.ts';

/** From the command's flags. Times are in milliseconds. */
export interface Tuning {
  /** Between two looks at a pod that has not changed. */
  readonly recheck: number;
  readonly leaseDuration: number;
  readonly probeAdmission?: boolean;
  /** Each is `resource.group`, or `*.group`. */
  readonly readCustomResources?: readonly string[];
}

export interface WatchdogOptions extends Tuning {
  /** Rate-limited. */
  readonly api: Api;
  /** Not rate-limited, and on connections of its own: for the Lease and the gate. */
  readonly urgentApi: Api;
  readonly policy: () => Policy;
  /** For the Lease. */
  readonly namespace: string;
  readonly log: Logger;
}

/** What the steps of one term as leader share. */
export interface Context extends WatchdogOptions {
  /** The API server's. */
  readonly clock: Clock;
  readonly term: Term;
  /** Makes a cached view, for one sweep. */
  readonly newView: () => ClusterView;
  readonly nodeCount: NodeCounter;
  readonly metrics: WatchdogMetrics;
}

/** Gives a check that we still lead, and under the same policy: a new one may be a dry run. */
export function stillCurrent({ term, policy }: Context): () => boolean {
  const before = policy();
  return () => term.mayAct() && policy() === before;
}
