import { Metrics } from '../daemon/metrics.ts';

/** Every label takes a few fixed values: none has a name from a request. */
export class WebhookMetrics extends Metrics {
  readonly duration = this.histogram(
    'graceguard_review_duration_seconds',
    'Time from a parsed review to its answer.',
    [0.0005, 0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5],
    'route',
    'allowed',
  );
  readonly refused = this.counter('graceguard_reviews_refused_total', 'Unusable requests, by HTTP status.', 'code');
  readonly decisions = this.counter(
    'graceguard_decisions_total',
    'Findings, with what enforce would do.',
    'rule',
    'action',
    'enforced',
    'mode',
  );
  readonly breakGlass = this.counter(
    'graceguard_break_glass_total',
    'Requests that got past a rule by break glass.',
    'rule',
  );
  readonly historyWrites = this.counter(
    'graceguard_history_writes_total',
    'Writes of the history, written or failed.',
    'result',
  );
  readonly ruleErrors = this.counter('graceguard_rule_errors_total', 'Rules that threw and were skipped.', 'rule');
  readonly patches = this.counter(
    'graceguard_pod_patches_total',
    'New pods patched. In audit mode, those that would be.',
    'mode',
  );
  readonly events = this.counter('graceguard_finding_events_total', 'Events written, failed or dropped.', 'result');
  readonly certificateExpiry = this.gauge(
    'graceguard_certificate_expiry_timestamp_seconds',
    'When the serving certificate expires.',
  );
  readonly certificateValid = this.gauge(
    'graceguard_certificate_valid',
    '0 while a certificate cannot be loaded, renewed or published, and an earlier one stays in service.',
  );
}
