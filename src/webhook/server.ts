import type { Http2SecureServer, Http2Session } from 'node:http2';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type FastifyError, type FastifyInstance, fastify } from 'fastify';
import type { Answer } from '../admission/response.ts';
import { BadReview, parseReview } from '../admission/review.ts';
import { type Address, listen } from '../daemon/listen.ts';
import { MEBIBYTE } from '../files/text.ts';
import type { Request } from '../kube/admission/request.ts';
import type { KeyPair } from '../tls/certificates.ts';
import { systemClock } from '../util/clock.ts';
import type { Logger } from '../util/logger.ts';
import { MINUTE, SECOND } from '../util/time.ts';
import { limitBodies, MAX_BODY_BYTES } from './body.ts';
import type { WebhookMetrics } from './metrics.ts';

const DRAIN_TIMEOUT = 10 * SECOND;
/** The API server drops an idle connection after 90 s. This is longer, so it never reuses one as we close it. */
const IDLE_TIMEOUT = 2 * MINUTE;

/** fastify's own refusals, in words that say what is wanted. */
const REFUSALS: Readonly<Record<string, string>> = {
  FST_ERR_CTP_INVALID_MEDIA_TYPE: 'the content type must be application/json',
  FST_ERR_CTP_BODY_TOO_LARGE: `the body is over the limit of ${MAX_BODY_BYTES / MEBIBYTE} MiB`,
};

export type Route = 'validate' | 'mutate';
export type Reviewer = Readonly<Record<Route, (request: Request) => Answer | Promise<Answer>>>;

export interface WebhookServerOptions {
  readonly reviewer: Reviewer;
  readonly keyPair: KeyPair;
  readonly metrics: WebhookMetrics;
  readonly log: Logger;
}

function stillOpen<T extends NodeJS.EventEmitter>(server: Http2SecureServer, event: string): Set<T> {
  const open = new Set<T>();
  server.on(event, (each: T) => {
    open.add(each);
    each.once('close', () => open.delete(each));
  });
  return open;
}

/** HTTP and TLS for the two routes. It knows nothing of rules. */
export class WebhookServer {
  readonly app: FastifyInstance<Http2SecureServer>;
  keyPair: KeyPair;
  /** On Node 20, closing the server ends neither HTTP/2 sessions nor idle HTTP/1.1 connections, so `drain` does. */
  readonly #sockets: ReadonlySet<Socket>;
  readonly #sessions: ReadonlySet<Http2Session>;
  #draining = false;
  #underWay = 0;

  constructor({ reviewer, keyPair, metrics, log }: WebhookServerOptions) {
    this.keyPair = keyPair;
    const https = { ...keyPair, allowHTTP1: true, minVersion: 'TLSv1.2' } as const;
    this.app = fastify({
      http2: true,
      https,
      http2SessionTimeout: IDLE_TIMEOUT,
      return503OnClosing: false,
      forceCloseConnections: true,
    });
    limitBodies(this.app);
    for (const route of ['validate', 'mutate'] as const) {
      this.app.post(`/${route}`, async (request, reply) => {
        const started = systemClock.monotonic();
        const answer = await reviewer[route](parseReview(request.body));
        const seconds = (systemClock.monotonic() - started) / SECOND;
        metrics.duration.observe({ route, allowed: String(answer.response.allowed) }, seconds);
        if (this.#draining && request.raw.httpVersionMajor === 1) void reply.header('connection', 'close');
        return answer;
      });
    }

    this.app.setNotFoundHandler((_, reply) =>
      reply.code(404).send({ code: 404, message: 'POST an AdmissionReview to /validate or /mutate' }),
    );
    this.app.setErrorHandler((error: FastifyError, request, reply) => {
      const code = error instanceof BadReview ? 400 : (error.statusCode ?? 500);
      const message = REFUSALS[error.code] ?? error.message;
      metrics.refused.inc({ code });
      log[code >= 500 ? 'error' : 'warn']({ code, error: message }, 'review refused');
      // The rest of a refused body is never read, so the connection cannot carry another request.
      if (request.raw.httpVersionMajor === 1) void reply.header('connection', 'close');
      return reply.code(code).send({ code, message });
    });
    this.#sockets = stillOpen(this.app.server, 'connection');
    this.#sessions = stillOpen(this.app.server, 'session');
    const finished = (): number => this.#underWay--;
    this.app.server.on('request', (_, response) => {
      this.#underWay++;
      response.on('close', finished);
    });
  }

  listen(address: Address): Promise<number> {
    return listen(this.app, address, '--port');
  }

  /** New connections get the new certificate. Open ones keep the old. */
  useKeyPair(keyPair: KeyPair): void {
    this.app.server.setSecureContext({ ...keyPair, minVersion: 'TLSv1.2' });
    this.keyPair = keyPair;
  }

  /** Keeps serving for `delay`, while endpoints catch up and callers reconnect. Then finishes the open requests. */
  async drain(delay: number): Promise<void> {
    this.#draining = true;
    await sleep(delay);
    this.app.server.close();
    for (const session of this.#sessions) session.close();
    const deadline = systemClock.monotonic() + DRAIN_TIMEOUT;
    do await sleep(50);
    while (this.#underWay > 0 && systemClock.monotonic() < deadline);
    for (const socket of this.#sockets) socket.destroy();
  }
}
