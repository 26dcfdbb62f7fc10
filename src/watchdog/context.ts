import type { Api } from '../cluster/client/api.ts';
import type { Term } from '../cluster/client/election.ts';
import type { NodeCounter } from '../gate/node-count.ts';
import type { ClusterView } from '../kube/view.ts';
import type { Policy } from '../policy/policy.ts';
import type { Clock } from '../util/clock.ts';
import type { Logger } from '../util/logger.ts';
import type { WatchdogMetrics } from './metrics.ts';

/** What the steps of one term as leader share. */
export interface Context {
  /** Rate-limited. */
  readonly api: Api;
  /** Not rate-limited, and on connections of its own: for the Lease and the gate. */
  readonly urgentApi: Api;
  /** The API server's. */
  readonly clock: Clock;
  readonly policy: () => Policy;
  readonly term: Term;
  /** Makes a cached view, for one sweep. */
  readonly newView: () => ClusterView;
  readonly nodeCount: NodeCounter;
  /** Milliseconds between two looks at a pod that has not changed. */
  readonly recheck: number;
  readonly metrics: WatchdogMetrics;
  readonly log: Logger;
}
