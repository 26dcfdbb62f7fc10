import { fastify } from 'fastify';
import { Counter, collectDefaultMetrics, Registry } from 'prom-client';
import type { PolicyStore } from '../policy/store.ts';
import { MODES } from '../rules/finding.ts';
import { systemClock } from '../util/clock.ts';
import { type Address, listen } from './listen.ts';
import { gauge } from './metrics.ts';

/** A registry with the metrics that `serve` and `watchdog` share: the process's own, and the state of the policy. */
export function createRegistry(policies: PolicyStore): Registry {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  gauge(
    registry,
    ['graceguard_policy_valid'],
    '0 while the policy files are rejected and an earlier policy stays active.',
    (metric) => metric.set(Number(policies.rejection === undefined)),
  );
  gauge(registry, ['graceguard_policy_mode', 'mode'], '1 for the active mode where no override applies.', (metric) => {
    for (const mode of MODES) metric.set({ mode }, Number(mode === policies.current.base.mode));
  });
  gauge(registry, ['graceguard_policy_expired_overrides'], 'Overrides in the policy that have expired.', (metric) =>
    metric.set(policies.current.expiredOverrides(systemClock.now()).length),
  );
  new Counter({
    name: 'graceguard_policy_reloads_total',
    help: 'Changes to the policy files, by whether they were accepted.',
    labelNames: ['result'],
    registers: [registry],
    collect() {
      this.reset();
      for (const [result, total] of Object.entries(policies.reloads)) this.inc({ result }, total);
    },
  });
  return registry;
}

/** Health, readiness and metrics, over plain HTTP. */
export async function startOpsServer(
  address: Address,
  registry: Registry,
  isStopping: () => boolean,
): Promise<{ readonly port: number; close(): Promise<unknown> }> {
  const app = fastify({ forceCloseConnections: true });
  app.get('/healthz', async () => 'ok\n');
  app.get('/readyz', async (_, reply) => (isStopping() ? reply.code(503).send('shutting down\n') : 'ok\n'));
  app.get('/metrics', async (_, reply) => reply.type(registry.contentType).send(await registry.metrics()));
  return { port: await listen(app, address, '--metrics-port'), close: () => app.close() };
}
