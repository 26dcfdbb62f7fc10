import type { Command } from 'commander';
import { Api } from '../cluster/api.ts';
import { insidePod, serviceConfig } from '../cluster/kubeconfig.ts';
import { messageOf, UserError } from '../model/errors.ts';
import type { Logger } from '../model/logger.ts';
import { SECOND } from '../model/time.ts';
import { PolicyStore } from '../policy/store.ts';
import { type CertificateSource, certificateFiles, expiryOf, type KeyPair } from '../server/certificates.ts';
import { createLogger } from '../server/log.ts';
import { createRegistry, startOpsServer } from '../server/ops-server.ts';
import { createReviewer } from '../server/reviewer.ts';
import { WebhookMetrics } from '../server/webhook-metrics.ts';
import { WebhookServer } from '../server/webhook-server.ts';
import { type DaemonFlags, hostFrom, stopSignal, withDaemonFlags } from './daemon.ts';
import { EXIT } from './exit.ts';
import { firstReviewHint, selfSigned } from './first-run.ts';
import { duration, examples, portNumber } from './flags.ts';

/** A lookup outlives the request that began it only for as long as others in its burst may share it. */
const API_TIMEOUT = 5 * SECOND;

interface ServeFlags extends DaemonFlags {
  readonly port: number;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly shutdownDelay?: number;
}

async function certificateFrom(flags: ServeFlags): Promise<CertificateSource & { caFile?: string }> {
  if (flags.tlsCert && flags.tlsKey) return certificateFiles(flags.tlsCert, flags.tlsKey);
  if (flags.tlsCert || flags.tlsKey) throw new UserError('--tls-cert and --tls-key go together.');
  if (insidePod())
    throw new UserError(
      'in a pod, serve needs a certificate that the API server trusts: pass --tls-cert and --tls-key.',
    );
  return selfSigned(hostFrom(flags));
}

function followCertificate(
  source: CertificateSource,
  server: WebhookServer,
  metrics: WebhookMetrics,
  log: Logger,
): () => void {
  const note = (keyPair: KeyPair): void => {
    metrics.certificateExpiry.set(expiryOf(keyPair) / SECOND);
    metrics.certificateValid.set(1);
  };
  note(source.initial);
  return source.follow({
    onChange(keyPair) {
      server.useKeyPair(keyPair);
      note(keyPair);
      log.info({ expires: new Date(expiryOf(keyPair)).toISOString() }, 'certificate reloaded');
    },
    onError(error) {
      metrics.certificateValid.set(0);
      log.error({ error: messageOf(error) }, 'certificate rejected; the last good one stays in service');
    },
  });
}

async function serve(flags: ServeFlags): Promise<void> {
  const log = createLogger(flags.logLevel);
  const policies = await PolicyStore.open(flags, log);
  const config = serviceConfig(flags);
  const api = config && (await Api.open(config, { timeout: API_TIMEOUT }));
  const certificate = await certificateFrom(flags);
  const registry = createRegistry(policies);
  const metrics = new WebhookMetrics(registry);
  const reviewer = createReviewer({ policies, api, metrics, log });
  const server = new WebhookServer({ reviewer, keyPair: certificate.initial, metrics, log });
  const stopFollowing = followCertificate(certificate, server, metrics, log);

  const stopped = stopSignal();
  const host = hostFrom(flags);
  let stopping = false;
  const port = await server.listen({ host, port: flags.port });
  const ops = await startOpsServer({ host, port: flags.metricsPort }, registry, () =>
    stopping ? 'shutting down' : undefined,
  );
  const { caFile } = certificate;
  log.info(
    { host, port, metricsPort: ops.port, mode: policies.current.base.mode, cluster: api?.server ?? null, caFile },
    'serving',
  );
  if (caFile) console.error(firstReviewHint(host, port, caFile));

  const signal = await stopped;
  stopping = true;
  log.info({ signal }, 'draining');
  await server.drain(flags.shutdownDelay ?? (insidePod() ? 5 * SECOND : 0));
  stopFollowing();
  policies.close();
  await ops.close();
  log.info({}, 'stopped');
  process.exit(EXIT.ok);
}

export function register(program: Command): void {
  const command = program
    .command('serve')
    .description('run the validating and mutating webhooks')
    .option('--port <port>', 'for /validate and /mutate, with TLS', portNumber, 8443)
    .option('--tls-cert <file>', 'the certificate, reloaded on change (default: a self-signed one)')
    .option('--tls-key <file>', 'its key')
    .option(
      '--shutdown-delay <duration>',
      'how long to serve on after failing readiness (default: 5s in a pod, otherwise 0)',
      duration,
    );
  examples(withDaemonFlags(command, 9090), [
    '$0 serve',
    '$0 serve --policy policy.yaml --kubeconfig ~/.kube/lab --tls-cert tls.crt --tls-key tls.key',
  ]).action(serve);
}
