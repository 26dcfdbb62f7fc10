import type { Agent, OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { type ConnectionOptions, createSecureContext } from 'node:tls';
import { systemClock } from '../../util/clock.ts';
import { agentFor, proxyFor, proxyUrl } from '../../util/proxy/proxy.ts';
import { MINUTE } from '../../util/time.ts';
import { type Credentials, credentialsFor } from './credentials.ts';
import type { ClusterConfig, ConfigLoader } from './kubeconfig.ts';
import type { ClusterEntry } from './kubeconfig-entries.ts';
import { trusting } from './trust.ts';

const MAX_SOCKETS = 32;
const CREDENTIALS_LIFETIME = MINUTE;

type Transport = RequestOptions & Pick<ConnectionOptions, 'secureContext'> & { readonly agent: Agent };

export interface Endpoint {
  readonly server: string;
  /** The host and port of the proxy in use, for errors. */
  readonly proxy: string | undefined;
  readonly options: Transport;
  readonly headers: OutgoingHttpHeaders;
}

function tlsOptions(cluster: ClusterEntry, { ca, cert, key }: Credentials): Omit<Transport, 'agent'> {
  const insecure = cluster['insecure-skip-tls-verify'] === true;
  return {
    secureContext: createSecureContext({ ...trusting(insecure ? [] : ca), cert, key }),
    servername: cluster['tls-server-name'] || undefined,
    rejectUnauthorized: !insecure,
  };
}

/** Keeps credentials current and connections open. @kubernetes/client-node's agents close every connection. */
export class Connection {
  readonly #load: ConfigLoader;
  readonly #closed = new AbortController();
  #loaded: ClusterConfig | undefined;
  #pending: Promise<Endpoint> | undefined;
  #current: Endpoint | undefined;
  #isFresh = (): boolean => false;
  #pool: { readonly identity: string; readonly transport: Transport } | undefined;

  constructor(load: ConfigLoader, loaded: ClusterConfig) {
    this.#load = load;
    this.#loaded = loaded;
  }

  async endpoint(): Promise<Endpoint> {
    this.#closed.signal.throwIfAborted();
    if (!this.#pending || !this.#isFresh()) {
      const expires = systemClock.monotonic() + CREDENTIALS_LIFETIME;
      this.#isFresh = () => systemClock.monotonic() < expires;
      this.#current = undefined;
      this.#pending = this.#authenticate();
      this.#pending.catch(() => {
        this.#pending = undefined;
      });
    }
    return this.#pending;
  }

  /** Makes the next call read its credentials again. Many calls that were refused together cause one login. */
  forget(refused: Endpoint): void {
    if (refused === this.#current) this.#pending = undefined;
  }

  /** Ends a login and the calls under way. Later calls fail. */
  close(): void {
    this.#closed.abort();
    this.#pool?.transport.agent.destroy();
  }

  async #authenticate(): Promise<Endpoint> {
    const config = this.#loaded ?? (await this.#load());
    this.#loaded = undefined;
    const { cluster, impersonation } = config;
    const url = new URL(cluster.server);
    const proxy = cluster['proxy-url'] ? proxyUrl(cluster['proxy-url'], 'proxy-url') : proxyFor(url);
    // As in kubectl, credentials are never sent in the clear.
    const secure = url.protocol === 'https:';
    const credentials: Credentials = secure ? await credentialsFor(config, this.#closed.signal) : { headers: {} };
    const { ca, cert, auth, headers, keepUntil } = credentials;
    if (keepUntil !== undefined) this.#isFresh = () => systemClock.now() < keepUntil;
    const identity = [JSON.stringify(cluster), ca, cert].join();
    if (this.#pool?.identity !== identity) {
      const agent = await agentFor(url, proxy, { keepAlive: true, maxSockets: MAX_SOCKETS });
      this.#pool = { identity, transport: { agent, ...(secure && tlsOptions(cluster, credentials)) } };
    }
    this.#current = {
      server: cluster.server,
      proxy: proxy?.host,
      options: { ...this.#pool.transport, auth },
      headers: { ...headers, ...impersonation },
    };
    return this.#current;
  }
}
