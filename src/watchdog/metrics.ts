import type { Counter, Registry } from 'prom-client';
import { counter, gauge } from '../daemon/metrics.ts';
import { REFUSAL_REASONS } from '../gate/decisions/pod.ts';
import { earliest, SECOND } from '../util/time.ts';
import type { Stuck } from './stuck.ts';

export const WATCHED_KINDS = ['Pod', 'PersistentVolumeClaim', 'Namespace'] as const;

export interface Status {
  readonly leading: boolean;
  /** Empty on a replica that is not leading, so that a sum over replicas counts nothing twice. */
  readonly stuck: readonly Stuck[];
  /** Those that are watched. */
  readonly kinds: readonly string[];
  readonly ghosts: readonly Stuck[];
  /** Milliseconds. */
  readonly staleness: number;
  readonly now: number;
}

export class WatchdogMetrics {
  readonly removals: Counter<'cause' | 'dry_run'>;
  readonly refusals: Counter<'reason'>;
  readonly notifications: Counter<'kind' | 'dry_run'>;
  readonly notificationFailures: Counter;

  constructor(registry: Registry, status: () => Status) {
    const pods = ({ stuck }: Status): Stuck[] => stuck.filter(({ tracked }) => tracked.kind === 'Pod');

    this.removals = counter(registry, 'graceguard_removals_total', 'Pods removed.', ['cause', 'dry_run']);
    this.refusals = counter(
      registry,
      'graceguard_removal_refusals_total',
      'Pods that were due for removal but were refused, once for each reason.',
      ['reason'],
    );
    this.notifications = counter(registry, 'graceguard_notifications_total', 'Messages delivered.', [
      'kind',
      'dry_run',
    ]);
    this.notificationFailures = counter(registry, 'graceguard_notification_failures_total', 'Deliveries that failed.');
    // A series that first appears at 1 shows no increase.
    for (const reason of REFUSAL_REASONS) this.refusals.inc({ reason }, 0);

    gauge(registry, ['graceguard_stuck_pods', 'namespace', 'cause'], 'Pods stuck in Terminating.', (metric) => {
      for (const { diagnosis } of pods(status()))
        metric.inc({ namespace: diagnosis.namespace ?? '', cause: diagnosis.cause });
    });
    gauge(registry, ['graceguard_stuck_objects', 'kind'], 'Stuck objects other than pods.', (metric) => {
      const { kinds, stuck } = status();
      for (const kind of kinds.filter((name) => name !== 'Pod'))
        metric.set({ kind }, stuck.filter(({ tracked }) => tracked.kind === kind).length);
    });
    gauge(registry, ['graceguard_ghost_pods', 'namespace', 'node'], 'Deleted pods that still run.', (metric) => {
      for (const { diagnosis } of status().ghosts)
        metric.inc({ namespace: diagnosis.namespace ?? '', node: diagnosis.node ?? '' });
    });
    gauge(registry, ['graceguard_oldest_stuck_pod_age_seconds'], 'Time stuck, for the oldest pod.', (metric) => {
      const state = status();
      metric.set((state.now - (earliest(pods(state).map(({ since }) => since)) ?? state.now)) / SECOND);
    });
    gauge(registry, ['graceguard_watch_staleness_seconds'], 'Time since all watches were current.', (metric) =>
      metric.set(status().staleness / SECOND),
    );
    gauge(registry, ['graceguard_watchdog_leader'], '1 on the leader.', (metric) =>
      metric.set(Number(status().leading)),
    );
  }
}
