import { once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import type { Command } from 'commander';
import { Api } from '../../cluster/client/api.ts';
import { insidePod, serviceConfig } from '../../cluster/kubeconfig/kubeconfig.ts';
import { createLogger } from '../../daemon/log.ts';
import { createRegistry, startOpsServer } from '../../daemon/ops-server.ts';
import { shrinkHeapOnceStarted } from '../../daemon/settle.ts';
import { HistoryKeeper } from '../../history/keeper.ts';
import { PolicyStore } from '../../policy/store.ts';
import { systemClock } from '../../util/clock.ts';
import { UserError } from '../../util/errors.ts';
import { SECOND } from '../../util/time.ts';
import { WebhookMetrics } from '../../webhook/metrics.ts';
import { createReviewer } from '../../webhook/reviewer.ts';
import { startServer } from '../../webhook/server.ts';
import { duration, examples, portNumber } from '../flags.ts';
import { type CertificateFlags, certificateFrom, withCertificateFlags } from './certificate-flags.ts';
import { hostFrom, shutDown, stopSignal, withDaemonFlags } from './daemon.ts';
import { firstReviewHint } from './first-run.ts';

/** A lookup may continue after its request has ended, because other requests can share it. */
const API_TIMEOUT = 5 * SECOND;
/** With the delay and the drain before it, this fits in a pod's 30 seconds. */
const LAST_WRITE_TIMEOUT = 10 * SECOND;

interface ServeFlags extends CertificateFlags {
  readonly port: number;
  readonly shutdownDelay?: number;
  readonly historyNamespace?: string;
}

async function serve(flags: ServeFlags): Promise<void> {
  // V8 can mistake a request's objects for long-lived ones and allocate them as old. From then on each review outlives
  // its answer, which costs a quarter of the speed and 100 MiB.
  setFlagsFromString('--no-allocation-site-pretenuring');
  const log = createLogger(flags.logLevel);
  const policies = await PolicyStore.open(flags, log);
  const config = serviceConfig(flags);
  if (flags.historyNamespace && !config) throw new UserError('--history-namespace needs a cluster: pass --kubeconfig.');
  const api = config && (await Api.open(config, { timeout: API_TIMEOUT }));
  const certificate = await certificateFrom(flags, api, log);
  const registry = createRegistry(policies);
  const metrics = new WebhookMetrics(registry);
  const { historyNamespace: namespace } = flags;
  const onWrite = (result: string): void => metrics.historyWrites.inc({ result });
  const history = api && namespace ? new HistoryKeeper({ api, namespace, log, onWrite }) : undefined;
  const reviewer = createReviewer(policies, { api, history, metrics, log });

  const stopping = stopSignal(log, 'draining');
  const stopped = once(stopping, 'abort');
  const host = hostFrom(flags);
  const { port, drain } = await startServer({
    reviewer,
    certificate,
    address: { host, port: flags.port },
    metrics,
    log,
  });
  const metricsPort = await startOpsServer({ host, port: flags.metricsPort }, registry, stopping);
  const { caFile } = certificate;
  log.info(
    { host, port, metricsPort, mode: policies.current.base.mode, cluster: api?.server ?? null, caFile },
    'serving',
  );
  if (caFile) console.error(firstReviewHint(host, port, caFile));

  shrinkHeapOnceStarted();
  const drained = new AbortController();
  const keeping = history?.run(drained.signal);
  await stopped;
  await drain(flags.shutdownDelay ?? (insidePod() ? 5 * SECOND : 0));
  drained.abort();
  await Promise.race([keeping, systemClock.sleep(LAST_WRITE_TIMEOUT)]);
  await shutDown(log);
}

export function register(program: Command): void {
  const command = program
    .command('serve')
    .description('run the validating and mutating webhooks')
    .option('--port <port>', 'the HTTPS port for /validate and /mutate', portNumber, 8443)
    .option('--history-namespace <name>', 'keep a history for report --cluster, in a ConfigMap in this namespace')
    .option(
      '--shutdown-delay <duration>',
      'how long to keep serving after SIGTERM (default: 5s in a pod, otherwise 0)',
      duration,
    );
  examples(withDaemonFlags(withCertificateFlags(command), 9090), [
    '$0 serve',
    '$0 serve --policy policy.yaml --kubeconfig ~/.kube/lab --tls-cert tls.crt --tls-key tls.key',
    '$0 serve --tls-secret graceguard-tls --service graceguard/graceguard',
  ]).action(serve);
}
