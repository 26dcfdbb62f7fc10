import { messageOf } from '../model/errors.ts';
import type { Logger } from '../model/logger.ts';
import { SECOND } from '../model/time.ts';
import { type CertificateSource, expiryOf, type KeyPair } from './certificates.ts';
import type { WebhookMetrics } from './webhook-metrics.ts';
import type { WebhookServer } from './webhook-server.ts';

/** Puts each new certificate into service, until the function that it returns is called. */
export function followCertificate(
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
