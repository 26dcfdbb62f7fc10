import { type Command, InvalidArgumentError, Option } from 'commander';
import { wantsReceipt, withReceipt } from '../admission/receipt.ts';
import { Api } from '../cluster/api.ts';
import { insidePod, serviceConfig } from '../cluster/kubeconfig.ts';
import type { ServiceName } from '../cluster/webhook-configurations.ts';
import { messageOf, UserError } from '../model/errors.ts';
import type { Logger } from '../model/logger.ts';
import { MINUTE, SECOND } from '../model/time.ts';
import { PolicyStore } from '../policy/store.ts';
import { type CertificateSource, certificateFiles, expiryOf, type KeyPair } from '../server/certificates.ts';
import { createLogger } from '../server/log.ts';
import { createRegistry, startOpsServer } from '../server/ops-server.ts';
import { createReviewer } from '../server/reviewer.ts';
import { WebhookMetrics } from '../server/webhook-metrics.ts';
import { type Reviewer, type Route, WebhookServer } from '../server/webhook-server.ts';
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
  readonly tlsSecret?: string;
  readonly tlsOverlap: number;
  readonly service?: ServiceName;
  readonly shutdownDelay?: number;
}

function serviceName(text: string): ServiceName {
  const [, namespace, name] = /^([a-z0-9-]+)\/([a-z0-9-]+)$/.exec(text) ?? [];
  if (!namespace || !name) throw new InvalidArgumentError('Give NAMESPACE/NAME.');
  return { namespace, name };
}

async function selfManaged(flags: ServeFlags, api: Api | undefined, log: Logger): Promise<CertificateSource> {
  const { tlsSecret: secret, service, tlsOverlap: overlap } = flags;
  if (!secret || !service) throw new UserError('--tls-secret and --service go together.');
  if (!api) throw new UserError('--tls-secret needs a cluster: pass --kubeconfig.');
  if (overlap < SECOND) throw new UserError('--tls-overlap must be at least 1s.');
  const { managedCertificate } = await import('../server/managed-certificate.ts');
  return managedCertificate({ api, service, secret, overlap, log });
}

async function certificateFrom(
  flags: ServeFlags,
  api: Api | undefined,
  log: Logger,
): Promise<CertificateSource & { caFile?: string }> {
  if (flags.tlsSecret || flags.service) return selfManaged(flags, api, log);
  if (flags.tlsCert && flags.tlsKey) return certificateFiles(flags.tlsCert, flags.tlsKey);
  if (flags.tlsCert || flags.tlsKey) throw new UserError('--tls-cert and --tls-key go together.');
  if (insidePod())
    throw new UserError(
      'in a pod, serve needs a certificate that the API server trusts: pass --tls-secret and --service, or --tls-cert and --tls-key.',
    );
  return selfSigned(hostFrom(flags));
}

function givingReceipts(reviewer: Reviewer, policies: PolicyStore, keyPair: () => KeyPair): Reviewer {
  const wrap =
    (route: Route): Reviewer[Route] =>
    (request) => {
      const answer = reviewer[route](request);
      if (!wantsReceipt(request)) return answer;
      const { current, rejection } = policies;
      const policy = { mode: current.base.mode, policy: current.digest, policyRejected: rejection !== undefined };
      return Promise.resolve(answer).then((given) =>
        withReceipt(given, { route, ...policy, expires: expiryOf(keyPair()) }),
      );
    };
  return { validate: wrap('validate'), mutate: wrap('mutate') };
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
      log.error(
        { error: messageOf(error) },
        `${source.failure ?? 'certificate rejected'}; the last good one stays in service`,
      );
    },
  });
}

async function serve(flags: ServeFlags): Promise<void> {
  const log = createLogger(flags.logLevel);
  const policies = await PolicyStore.open(flags, log);
  const config = serviceConfig(flags);
  const api = config && (await Api.open(config, { timeout: API_TIMEOUT }));
  const certificate = await certificateFrom(flags, api, log);
  const registry = createRegistry(policies);
  const metrics = new WebhookMetrics(registry);
  const reviewer = givingReceipts(createReviewer({ policies, api, metrics, log }), policies, () => server.keyPair);
  const server: WebhookServer = new WebhookServer({ reviewer, keyPair: certificate.initial, metrics, log });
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
    .addOption(
      new Option(
        '--tls-secret <name>',
        'make and rotate certificates in this Secret, and keep the caBundle current',
      ).conflicts(['tlsCert', 'tlsKey']),
    )
    .option(
      '--service <namespace/name>',
      'with --tls-secret: the Service that is called, beside the Secret',
      serviceName,
    )
    .addOption(
      new Option('--tls-overlap <duration>', 'with --tls-secret: the wait between the steps of a CA rotation')
        .argParser(duration)
        .default(10 * MINUTE, '10m'),
    )
    .option(
      '--shutdown-delay <duration>',
      'how long to serve on after failing readiness (default: 5s in a pod, otherwise 0)',
      duration,
    );
  examples(withDaemonFlags(command, 9090), [
    '$0 serve',
    '$0 serve --policy policy.yaml --kubeconfig ~/.kube/lab --tls-cert tls.crt --tls-key tls.key',
    '$0 serve --tls-secret graceguard-tls --service graceguard/graceguard',
  ]).action(serve);
}
