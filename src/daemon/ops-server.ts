import { fastify } from 'fastify';
import { collectDefaultMetrics, Registry } from 'prom-client';
import type { PolicyStore } from '../policy/store.ts';
import { MODES } from '../rules/finding.ts';
import { systemClock } from '../util/clock.ts';
import { type Address, listen } from './listen.ts';
import { Metrics, onScrape } from './metrics.ts';

/** A registry with the metrics that `serve` and `watchdog` share: the process's own, and the state of the policy. */
export function createRegistry(policies: PolicyStore): Registry {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const metrics = new Metrics(registry);
  onScrape(
    metrics.gauge(
      'graceguard_policy_valid',
      '0 while the policy files are rejected and an earlier policy stays active.',
    ),
    (metric) => metric.set(Number(policies.rejection === undefined)),
  );
  onScrape(
    metrics.gauge('graceguard_policy_mode', '1 for the active mode where no override applies.', 'mode'),
    (metric) => {
      for (const mode of MODES) metric.set({ mode }, Number(mode === policies.current.base.mode));
    },
  );
  onScrape(
    metrics.gauge('graceguard_policy_expired_overrides', 'Overrides in the policy that have expired.'),
    (metric) => metric.set(policies.current.expiredOverrides(systemClock.now()).length),
  );
  onScrape(
    metrics.counter(
      'graceguard_policy_reloads_total',
      'Changes to the policy files, by whether they were accepted.',
      'result',
    ),
    (metric) => {
      for (const [result, total] of Object.entries(policies.reloads)) metric.inc({ result }, total);
    },
  );
  return registry;
}

/** Health, readiness and metrics, over plain HTTP. Returns the port. */
export function startOpsServer(address: Address, registry: Registry, stopping: AbortSignal): Promise<number> {
  const app = fastify();
  app.get('/healthz', async () => 'ok\n');
  app.get('/readyz', async (_, reply) => (stopping.aborted ? reply.code(503).send('shutting down\n') : 'ok\n'));
  app.get('/metrics', async (_, reply) => reply.type(registry.contentType).send(await registry.metrics()));
  return listen(app, address, '--metrics-port');
}
