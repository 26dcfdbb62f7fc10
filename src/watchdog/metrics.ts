import type { Registry } from 'prom-client';
import { Metrics, onScrape } from '../daemon/metrics.ts';
import { REFUSAL_REASONS } from '../gate/decisions/pod.ts';
import { earliest, SECOND } from '../util/time.ts';
import type { Stuck } from './stuck.ts';

interface Status {
  readonly leading: boolean;
  /** Empty on a replica that is not leading, so that a sum over replicas counts nothing twice. */
  readonly stuck: readonly Stuck[];
  readonly kinds: readonly string[];
  readonly ghosts: readonly Stuck[];
  /** Milliseconds. */
  readonly staleness: number;
  readonly now: number;
}

export class WatchdogMetrics extends Metrics {
  readonly removals = this.counter('graceguard_removals_total', 'Pods removed.', 'cause', 'dry_run');
  readonly refusals = this.counter(
    'graceguard_removal_refusals_total',
    'Pods that were due for removal but were refused, once for each reason.',
    'reason',
  );
  readonly notifications = this.counter('graceguard_notifications_total', 'Messages delivered.', 'kind', 'dry_run');
  readonly notificationFailures = this.counter('graceguard_notification_failures_total', 'Deliveries that failed.');

  constructor(registry: Registry, status: () => Status) {
    super(registry);
    // A series that first appears at 1 shows no increase.
    for (const reason of REFUSAL_REASONS) this.refusals.inc({ reason }, 0);
    const stuckOf = (kind: string): Stuck[] => status().stuck.filter(({ tracked }) => tracked.kind === kind);

    onScrape(this.gauge('graceguard_stuck_pods', 'Pods stuck in Terminating.', 'namespace', 'cause'), (metric) => {
      for (const { diagnosis } of stuckOf('Pod')) metric.labels(diagnosis.namespace ?? '', diagnosis.cause).inc();
    });
    onScrape(this.gauge('graceguard_stuck_objects', 'Stuck objects other than pods.', 'kind'), (metric) => {
      for (const kind of status().kinds) if (kind !== 'Pod') metric.set({ kind }, stuckOf(kind).length);
    });
    onScrape(this.gauge('graceguard_ghost_pods', 'Deleted pods that still run.', 'namespace', 'node'), (metric) => {
      for (const { diagnosis } of status().ghosts) metric.labels(diagnosis.namespace ?? '', diagnosis.node ?? '').inc();
    });
    onScrape(this.gauge('graceguard_oldest_stuck_pod_age_seconds', 'Time stuck, for the oldest pod.'), (metric) => {
      const { now } = status();
      metric.set((now - (earliest(stuckOf('Pod').map(({ since }) => since)) ?? now)) / SECOND);
    });
    onScrape(this.gauge('graceguard_watch_staleness_seconds', 'Time since all watches were current.'), (metric) =>
      metric.set(status().staleness / SECOND),
    );
    onScrape(this.gauge('graceguard_watchdog_leader', '1 on the leader.'), (metric) =>
      metric.set(Number(status().leading)),
    );
  }
}
