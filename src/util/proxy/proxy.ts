// Proxies, chosen as Go chooses them, so that an environment that suits kubectl suits us.

import http from 'node:http';
import https from 'node:https';
import { BlockList, isIP } from 'node:net';
import { checkServerIdentity } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import { abortable } from '../abortable.ts';
import { UserError } from '../errors.ts';

/** A proxy would not open a tunnel. Its message holds no address. */
export class ProxyRefusal extends Error {}

/** The host name, with no brackets around an IPv6 address. */
export function hostIn(url: URL): string {
  return urlToHttpOptions(url).hostname ?? '';
}

/** `range` is an address, or a CIDR block. */
function isWithin(address: string, range: string): boolean {
  const [network = '', bits] = range.split('/');
  if (!isIP(address) || isIP(address) !== isIP(network)) return false;
  const [family, width] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (!/^\d+$/.test(bits ?? '0') || Number(bits) > width) return false;
  const block = new BlockList();
  block.addSubnet(network, Number(bits ?? width), family);
  return block.check(address, family);
}

/** `example.com` covers itself and the names below it, and `.example.com` only those below. Either may have a port. */
function covers(entry: string, target: URL): boolean {
  const host = hostIn(target);
  if (entry === '*' || isWithin(host, entry)) return true;
  const [, name, port] = /^\[?(.+?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  if (!name || (port && port !== (target.port || (target.protocol === 'http:' ? '80' : '443')))) return false;
  if (isIP(host)) return isWithin(host, name);
  return host === name || host.endsWith(name.replace(/^(\*?\.)?/, '.'));
}

/** `source` names the setting. Its value may hold a password, so it is not repeated. */
export function proxyUrl(text: string, source: string): URL {
  const whole = text.includes('://') ? text : `http://${text}`;
  if (!/^(https?|socks\w*):/i.test(whole) || !URL.canParse(whole))
    throw new UserError(`${source} is not an http, https or socks5 URL`);
  // Go leaves names for a SOCKS proxy to resolve, which curl and our library spell socks5h.
  return new URL(whole.replace(/^socks5:/i, 'socks5h:'));
}

/** The proxy that HTTPS_PROXY or HTTP_PROXY names, unless the target is on loopback or in NO_PROXY. */
export function proxyFor(target: URL, env = process.env): URL | undefined {
  const read = (name: string): string => (env[name] || env[name.toLowerCase()] || '').trim();
  const name = target.protocol === 'http:' ? 'HTTP_PROXY' : 'HTTPS_PROXY';
  if (!read(name)) return undefined;
  const host = hostIn(target);
  const loopback = host === 'localhost' || host === '::1' || isWithin(host, '127.0.0.0/8');
  const exempt = read('NO_PROXY').toLowerCase().split(',');
  return loopback || exempt.some((entry) => covers(entry.trim(), target)) ? undefined : proxyUrl(read(name), name);
}

type AgentOptions = Pick<http.AgentOptions, 'keepAlive' | 'maxSockets'> & { readonly signal?: AbortSignal };

export async function agentFor(target: URL, proxy: URL | undefined, options: AgentOptions): Promise<http.Agent> {
  if (proxy) return (await import('./proxy-agents.ts')).agentThrough(proxy, target, options);
  return new (target.protocol === 'http:' ? http : https).Agent(options);
}

/** OpenSSL takes an answer in plain HTTP for a broken TLS record, and says only that. */
function withCause(error: NodeJS.ErrnoException): Error {
  if (!/wrong version number|packet length too long/.test(error.message)) return error;
  const message = 'the port does not speak TLS, and may be plain HTTP. Check the port, or use http:// in the address';
  return Object.assign(new Error(message, { cause: error }), { code: error.code });
}

/** Sends one request, with an agent from `agentFor`, and gives the head of its answer. */
export function request(url: URL, options: https.RequestOptions, payload?: Buffer): Promise<http.IncomingMessage> {
  // In a tunnel to an IP address, Node would look for the proxy's name in the certificate.
  const name = options.servername ?? hostIn(url);
  const answer = new Promise<http.IncomingMessage>((resolve, reject) => {
    (url.protocol === 'http:' ? http : https)
      .request(url, { ...options, checkServerIdentity: (_, peer) => checkServerIdentity(name, peer) }, resolve)
      .on('error', (error) => reject(withCause(error)))
      // The agent would pass a refusal off as the server's own answer.
      .on('proxyConnect', ({ statusCode }: { statusCode: number }) => {
        if (statusCode !== 200) reject(new ProxyRefusal(`the proxy answered ${statusCode}`));
      })
      .end(payload);
  });
  // Node does not report an abort while a request is waiting for its tunnel.
  return abortable(answer, options.signal);
}
