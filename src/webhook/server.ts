import type { Http2SecureServer, Http2Session } from 'node:http2';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type FastifyError, fastify } from 'fastify';
import { ROUTES } from '../admission/receipt.ts';
import { BadReview, parseReview } from '../admission/review.ts';
import { type Address, listen } from '../daemon/listen.ts';
import { MEBIBYTE } from '../files/text.ts';
import { type CertificateSource, expiryOf, type KeyPair } from '../tls/certificates.ts';
import { systemClock } from '../util/clock.ts';
import { messageOf } from '../util/errors.ts';
import type { Logger } from '../util/logger.ts';
import { MINUTE, SECOND } from '../util/time.ts';
import { limitBodies, MAX_BODY_BYTES } from './body.ts';
import type { WebhookMetrics } from './metrics.ts';
import type { Reviewer } from './reviewer.ts';

const DRAIN_TIMEOUT = 10 * SECOND;
/** The API server drops an idle connection after 90 s. This is longer, so it never reuses one as we close it. */
const IDLE_TIMEOUT = 2 * MINUTE;

/** fastify's own refusals, in words that say what is wanted. */
const REFUSALS: Readonly<Record<string, string>> = {
  FST_ERR_CTP_INVALID_MEDIA_TYPE: 'the content type must be application/json',
  FST_ERR_CTP_BODY_TOO_LARGE: `the body is over the limit of ${MAX_BODY_BYTES / MEBIBYTE} MiB`,
};

interface ServerOptions {
  readonly reviewer: Reviewer;
  readonly certificate: CertificateSource;
  readonly address: Address;
  readonly metrics: WebhookMetrics;
  readonly log: Logger;
}

interface WebhookServer {
  readonly port: number;
  /** Keeps serving for `delay`, while endpoints catch up and callers reconnect. Then finishes the open requests. */
  drain(delay: number): Promise<void>;
}

function stillOpen<T extends NodeJS.EventEmitter>(server: Http2SecureServer, event: string): Set<T> {
  const open = new Set<T>();
  server.on(event, (each: T) => {
    open.add(each);
    each.once('close', () => open.delete(each));
  });
  return open;
}

/** Serves each new certificate to new connections. Gives a function that says when the current one expires. */
function followCertificate(server: Http2SecureServer, { certificate, metrics, log }: ServerOptions): () => number {
  let expiry = 0;
  const use = (keyPair: KeyPair): void => {
    server.setSecureContext({ ...keyPair, minVersion: 'TLSv1.2' });
    expiry = expiryOf(keyPair);
    metrics.certificateExpiry.set(expiry / SECOND);
    metrics.certificateValid.set(1);
  };
  use(certificate.initial);
  certificate.follow({
    onChange(keyPair) {
      use(keyPair);
      log.info({ expires: new Date(expiry).toISOString() }, 'certificate reloaded');
    },
    onError(error) {
      metrics.certificateValid.set(0);
      const failure = certificate.failure ?? 'certificate rejected';
      log.error({ error: messageOf(error) }, `${failure}; the last good one stays in service`);
    },
  });
  return () => expiry;
}

/** HTTP and TLS for the two routes. It knows nothing of rules. */
export async function startServer(options: ServerOptions): Promise<WebhookServer> {
  const { reviewer, address, metrics, log } = options;
  const app = fastify({
    http2: true,
    https: { allowHTTP1: true },
    http2SessionTimeout: IDLE_TIMEOUT,
    return503OnClosing: false,
    forceCloseConnections: true,
  });
  const { server } = app;
  const expiry = followCertificate(server, options);
  let [draining, underWay] = [false, 0];

  limitBodies(app);
  for (const route of ROUTES) {
    app.post(`/${route}`, async (request, reply) => {
      const started = systemClock.monotonic();
      const answer = await reviewer(route, parseReview(request.body), expiry());
      const seconds = (systemClock.monotonic() - started) / SECOND;
      metrics.duration.observe({ route, allowed: String(answer.response.allowed) }, seconds);
      if (draining && request.raw.httpVersionMajor === 1) void reply.header('connection', 'close');
      return answer;
    });
  }
  app.setNotFoundHandler((_, reply) =>
    reply.code(404).send({ code: 404, message: 'POST an AdmissionReview to /validate or /mutate' }),
  );
  app.setErrorHandler((error: FastifyError, request, reply) => {
    const code = error instanceof BadReview ? 400 : (error.statusCode ?? 500);
    const message = REFUSALS[error.code] ?? error.message;
    metrics.refused.inc({ code });
    log[code >= 500 ? 'error' : 'warn']({ code, error: message }, 'review refused');
    // The rest of a refused body is never read, so the connection cannot carry another request.
    if (request.raw.httpVersionMajor === 1) void reply.header('connection', 'close');
    return reply.code(code).send({ code, message });
  });

  // On Node 20, closing the server ends neither HTTP/2 sessions nor idle HTTP/1.1 connections, so `drain` does.
  const sockets = stillOpen<Socket>(server, 'connection');
  const sessions = stillOpen<Http2Session>(server, 'session');
  const finished = (): number => underWay--;
  server.on('request', (_, response) => {
    underWay++;
    response.on('close', finished);
  });

  return {
    port: await listen(app, address, '--port'),
    async drain(delay) {
      draining = true;
      await sleep(delay);
      server.close();
      for (const session of sessions) session.close();
      const deadline = systemClock.monotonic() + DRAIN_TIMEOUT;
      do await sleep(50);
      while (underWay > 0 && systemClock.monotonic() < deadline);
      for (const socket of sockets) socket.destroy();
    },
  };
}
