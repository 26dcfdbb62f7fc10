import http from 'node:http';
import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createGunzip } from 'node:zlib';
import { abortable } from '../../util/abortable.ts';
import { messageOf } from '../../util/errors.ts';
import { parseExact, stringifyExact } from '../../util/exact-json.ts';
import { mask } from '../../util/mask/mask.ts';
import { request } from '../../util/proxy/proxy.ts';
import { SECOND } from '../../util/time.ts';
import { Connection, type Endpoint } from '../kubeconfig/connection.ts';
import type { ClusterConfig, ConfigLoader } from '../kubeconfig/kubeconfig.ts';
import { ServerClock } from './server-clock.ts';
import type { Turns } from './turns.ts';

const DEFAULT_TIMEOUT = 30 * SECOND;
const ATTEMPTS = 4;
/** The limit when the server sends Retry-After, as in client-go. */
const RETRY_AFTER_ATTEMPTS = 11;

/** A refusal by the API server or, with status 0, a failure to get an answer from it. */
export class ApiError extends Error {
  readonly status: number;
  /** Milliseconds that the server asked us to wait. */
  readonly retryAfter: number | undefined;
  /** For a list whose continue token expired: a new one, which goes on from the same object. */
  continueToken: string | undefined;

  constructor(status: number, message: string, retryAfter?: number, cause?: unknown) {
    super(mask(message), { cause });
    this.status = status;
    this.retryAfter = retryAfter;
  }
}

export function statusOf(error: unknown): number | undefined {
  return error instanceof ApiError ? error.status : undefined;
}

export interface Call {
  /** No DELETE: that is the gate's. */
  readonly method?: 'GET' | 'POST' | 'PUT' | 'PATCH';
  readonly path: string;
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  /** Sent as JSON. A PATCH is a merge patch unless `headers` says otherwise. */
  readonly body?: unknown;
  /** Keeps 64-bit integers, as bigints, in the body and the answer. It is slower. */
  readonly exact?: boolean;
  readonly headers?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal | undefined;
  /** Also called for a refused request. */
  readonly onWarning?: (text: string) => void;
  /** Gets the length of a successful answer's text. */
  readonly onLength?: (length: number) => void;
}

interface ApiOptions {
  /** Awaited before each request, to limit their rate. */
  readonly throttle?: () => Promise<void>;
  /** For one `send`, retries included. */
  readonly timeout?: number;
  /** Runs each `send`, whose time limit starts with its turn. */
  readonly turns?: Turns;
}

/** Raw JSON calls. The client's typed calls rename and drop fields, so rules would not see what the webhook sees. */
export class Api {
  readonly clock = new ServerClock();
  readonly server: string;
  /** The namespace of the kubeconfig's context, or of the pod. */
  readonly namespace: string | undefined;
  readonly #connection: Connection;
  readonly #options: ApiOptions;

  private constructor(load: ConfigLoader, config: ClusterConfig, options: ApiOptions) {
    this.#connection = new Connection(load, config);
    this.#options = options;
    this.server = config.cluster.server;
    this.namespace = config.namespace;
  }

  /** Reads the configuration. It does not contact the server. */
  static async open(load: ConfigLoader, options: ApiOptions = {}): Promise<Api> {
    return new Api(load, await load(), options);
  }

  /** Gets credentials with no time limit, since a plugin may wait for a person to log in. */
  async logIn(): Promise<void> {
    await this.#connection.endpoint();
  }

  /** As `send`, but undefined if the object, or its API, does not exist. */
  find<T = unknown>(call: Call): Promise<T | undefined> {
    return this.send<T>(call).catch((error: unknown) => (statusOf(error) === 404 ? undefined : Promise.reject(error)));
  }

  /** A delete that has a body takes its options from the body alone: a dryRun in the query would be ignored. */
  dryRunDelete(path: string, options: object): Promise<unknown> {
    // The API server goes by the body. The query is what an audit log shows.
    return this.send({ ...deletion(path, { ...options, dryRun: ['All'] }), query: { dryRun: 'All' } });
  }

  /** Static, so that having a client is not enough to delete. Only gate/write.ts calls it. */
  static delete(api: Api, path: string, options: object): Promise<unknown> {
    return api.send(deletion(path, options));
  }

  /** Only a read is retried, because the evidence for a write may be stale by then. */
  send<T = unknown>(call: Call): Promise<T> {
    return this.#options.turns?.(() => this.#inTime<T>(call)) ?? this.#inTime(call);
  }

  async #inTime<T>(call: Call): Promise<T> {
    const timedOut = (): ApiError => new ApiError(0, `${this.server} did not answer in time`);
    if (call.signal?.aborted) throw timedOut();
    const timeout = this.#options.timeout ?? DEFAULT_TIMEOUT;
    const abort = new AbortController();
    const stop = (): void => abort.abort();
    const timer = setTimeout(stop, timeout);
    call.signal?.addEventListener('abort', stop);
    try {
      return (await this.#retrying({ ...call, signal: abort.signal })) as T;
    } catch (error) {
      if (abort.signal.aborted) throw timedOut();
      throw error instanceof ApiError ? error : this.#unreachable(error);
    } finally {
      clearTimeout(timer);
      call.signal?.removeEventListener('abort', stop);
    }
  }

  /** The body of a successful answer, unread and with no time limit, for a watch. */
  async stream(call: Call): Promise<http.IncomingMessage> {
    await this.#options.throttle?.();
    const endpoint = await this.#endpoint(call.signal);
    let response = await this.#request(endpoint, call);
    if (response.statusCode === 401) {
      // The token may have been rotated. A 401 comes before any effect, so even a write can be sent again.
      response.resume();
      this.#connection.forget(endpoint);
      response = await this.#request(await this.#endpoint(call.signal), call);
    }
    if (call.onWarning)
      for (const header of response.headersDistinct.warning ?? []) call.onWarning(mask(warningIn(header)));
    const status = response.statusCode ?? 0;
    if (status >= 200 && status < 300) return response;
    throw await refusalIn(response);
  }

  close(): void {
    this.#connection.close();
  }

  async #retrying(call: Call): Promise<unknown> {
    for (let attempt = 1; ; attempt++) {
      try {
        const response = await this.stream({ ...call, headers: { 'accept-encoding': 'gzip', ...call.headers } });
        const body = await readBody(response);
        call.onLength?.(body.length);
        return call.exact ? parseExact(body) : JSON.parse(body);
      } catch (error) {
        const wait = (call.method ?? 'GET') === 'GET' ? pauseAfter(error, attempt) : undefined;
        if (wait === undefined) throw error;
        await sleep(wait, undefined, { signal: call.signal });
      }
    }
  }

  #endpoint(signal: AbortSignal | undefined): Promise<Endpoint> {
    return abortable(this.#connection.endpoint(), signal).catch((error: unknown) => {
      throw this.#unreachable(error);
    });
  }

  async #request(
    endpoint: Endpoint,
    { method = 'GET', path, query = {}, body, exact, headers, signal }: Call,
  ): Promise<http.IncomingMessage> {
    try {
      const url = new URL(endpoint.server + path);
      for (const [key, value] of Object.entries(query))
        if (value !== undefined) url.searchParams.set(key, String(value));
      const payload = body === undefined ? undefined : Buffer.from((exact ? stringifyExact : JSON.stringify)(body));
      const contentType = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
      const allHeaders = {
        accept: 'application/json',
        'user-agent': 'graceguard',
        // Node sends no length of its own with a DELETE, and the server would then ignore its options.
        ...(payload && { 'content-type': contentType, 'content-length': payload.length }),
        ...endpoint.headers,
        ...headers,
      };
      const options = { ...endpoint.options, method, headers: allHeaders, signal };
      const sentAt = this.clock.monotonic();
      const response = await request(url, options, payload);
      this.clock.observe(response.headers.date, sentAt);
      return response;
    } catch (error) {
      throw this.#unreachable(error, endpoint.proxy);
    }
  }

  #unreachable(error: unknown, proxy?: string): ApiError {
    const route = proxy ? ` through the proxy ${proxy}` : '';
    return new ApiError(0, `cannot reach ${this.server}${route}: ${messageOf(error)}`, undefined, error);
  }
}

/** The one way past the type of a call. */
const deletion = (path: string, body: object): Call => ({ method: 'DELETE', path, body }) as unknown as Call;

function pauseAfter(error: unknown, attempt: number): number | undefined {
  const { status = 0, retryAfter } = error instanceof ApiError ? error : {};
  if (retryAfter !== undefined && (status === 429 || status >= 500))
    return attempt < RETRY_AFTER_ATTEMPTS ? retryAfter : undefined;
  if (attempt >= ATTEMPTS) return undefined;
  if (status === 429) return SECOND;
  // A kept connection that the server has closed fails once, on its next use.
  const { code } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
  return code === 'ECONNRESET' || code === 'EPIPE' ? 0 : undefined;
}

/** The header is `299 - "text"`. */
function warningIn(header: string): string {
  return header.replace(/^\d+ \S+ "(.*)"$/, '$1').replace(/\\(.)/g, '$1');
}

function readBody(response: http.IncomingMessage): Promise<string> {
  const isZipped = response.headers['content-encoding'] === 'gzip';
  // The stream that is read carries any error.
  return text(isZipped ? pipeline(response, createGunzip(), () => {}) : response);
}

async function refusalIn(response: http.IncomingMessage): Promise<ApiError> {
  const { statusCode: status = 0, headers } = response;
  // A proxy in front of the API server answers in plain text or HTML.
  const { message, metadata } = await readBody(response)
    .then(JSON.parse)
    .then(Object, () => ({}));
  const refusal = new ApiError(
    status,
    typeof message === 'string' && message ? message : `HTTP ${status} ${http.STATUS_CODES[status] ?? ''}`.trim(),
    /^\d+$/.test(headers['retry-after'] ?? '') ? Number(headers['retry-after']) * SECOND : undefined,
  );
  if (status === 410) refusal.continueToken = metadata?.continue;
  return refusal;
}
