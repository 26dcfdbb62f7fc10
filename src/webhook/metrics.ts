import { type Counter, type Gauge, Histogram, type Registry } from 'prom-client';
import { counter, gauge } from '../daemon/metrics.ts';

/** Every label takes a few fixed values: none has a name from a request. */
export class WebhookMetrics {
  readonly ruleErrors: Counter<'rule'>;
  readonly patches: Counter<'mode'>;
  readonly events: Counter<'result'>;
  readonly refused: Counter<'code'>;
  readonly decisions: Counter<'rule' | 'action' | 'enforced' | 'mode'>;
  readonly duration: Histogram<'route' | 'allowed'>;
  readonly certificateExpiry: Gauge;
  readonly certificateValid: Gauge;

  constructor(registry: Registry) {
    this.duration = new Histogram({
      name: 'graceguard_review_duration_seconds',
      help: 'Time from a parsed review to its answer.',
      labelNames: ['route', 'allowed'],
      buckets: [0.0005, 0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5],
      registers: [registry],
    });
    const total = <L extends string>(name: string, help: string, ...labels: L[]): Counter<L> =>
      counter(registry, name, help, labels);
    this.refused = total('graceguard_reviews_refused_total', 'Unusable requests, by HTTP status.', 'code');
    const labels = ['rule', 'action', 'enforced', 'mode'] as const;
    this.decisions = total('graceguard_decisions_total', 'Findings, with what enforce would do.', ...labels);
    this.ruleErrors = total('graceguard_rule_errors_total', 'Rules that threw and were skipped.', 'rule');
    this.patches = total(
      'graceguard_pod_patches_total',
      'New pods patched. In audit mode, those that would be.',
      'mode',
    );
    this.events = total('graceguard_finding_events_total', 'Events written, failed or dropped.', 'result');
    this.certificateExpiry = gauge(
      registry,
      ['graceguard_certificate_expiry_timestamp_seconds'],
      'When the serving certificate expires.',
    );
    this.certificateValid = gauge(
      registry,
      ['graceguard_certificate_valid'],
      '0 while a certificate cannot be loaded, renewed or published, and an earlier one stays in service.',
    );
  }
}
