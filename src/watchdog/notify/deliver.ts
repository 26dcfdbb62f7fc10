// The URL is a secret. Node's own errors quote it or its host, so none of their text leaves this file.
import type http from 'node:http';
import { UserError } from '../../util/errors.ts';
import { maskInJson } from '../../util/mask/mask.ts';
import { agentFor, ProxyRefusal, proxyFor, request } from '../../util/proxy/proxy.ts';
import { SECOND } from '../../util/time.ts';
import { FORMATS } from './formats.ts';
import type { Destination } from './incident-state.ts';
import type { Message } from './message.ts';

const TIMEOUT = 10 * SECOND;

export interface Failure {
  readonly error: string;
  /** Sending it again would get the same answer. */
  readonly final: boolean;
  /** Milliseconds that the receiver asked us to wait. */
  readonly retryAfter?: number;
}

/** One URL or, for a format whose receiver has replicas, any number with spaces or commas between them. */
export function urlsOf({ urlFromEnv, format }: Destination): URL[] | Failure {
  const text = process.env[urlFromEnv]?.trim();
  if (!text) return { error: `the environment variable ${urlFromEnv} is not set`, final: true };
  const parts = FORMATS[format].replicated ? text.split(/[\s,]+(?=https?:\/\/)/i) : [text];
  if (parts.every((part) => /^https?:/i.test(part) && URL.canParse(part))) return parts.map((part) => new URL(part));
  return { error: `the environment variable ${urlFromEnv} is not an http or https URL`, final: true };
}

function failureIn({ statusCode: status = 0, headers }: http.IncomingMessage): Failure | undefined {
  if (status >= 200 && status < 300) return undefined;
  const final = status < 500 && status !== 408 && status !== 429;
  return { error: `the receiver answered ${status}`, final, retryAfter: Number(headers['retry-after']) * SECOND || 0 };
}

/** A redirect is not followed, since it could lead the message anywhere. */
async function post(url: URL, payload: Buffer, signal: AbortSignal): Promise<Failure | undefined> {
  const headers = { 'content-type': 'application/json', 'content-length': payload.length, 'user-agent': 'graceguard' };
  let proxy: URL | undefined;
  try {
    proxy = proxyFor(url);
    const agent = await agentFor(url, proxy, { signal });
    const response = await request(url, { method: 'POST', headers, signal, agent }, payload);
    response.destroy();
    return failureIn(response);
  } catch (error) {
    if (signal.aborted) return { error: 'the receiver did not answer in time', final: false };
    const ours = error instanceof ProxyRefusal || error instanceof UserError;
    const cause = ours ? error.message : ((error as NodeJS.ErrnoException).code ?? 'no answer');
    return { error: `cannot reach the receiver${proxy ? ' through the proxy' : ''}: ${cause}`, final: false };
  }
}

/** One attempt, at every replica. One that takes the message is enough, since any of them can page. */
export async function deliver(
  destination: Destination,
  message: Message,
  now: number,
  timeout = TIMEOUT,
): Promise<Failure | undefined> {
  const urls = urlsOf(destination);
  if (!Array.isArray(urls)) return urls;
  const format = FORMATS[destination.format];
  const masked: Message = JSON.parse(JSON.stringify(message, maskInJson));
  const payload = Buffer.from(JSON.stringify(format.body(masked, now)));
  const failures = await Promise.all(
    urls.map((url) => post(format.address?.(url) ?? url, payload, AbortSignal.timeout(timeout))),
  );
  return failures.includes(undefined) ? undefined : (failures.find((failure) => !failure?.final) ?? failures[0]);
}
