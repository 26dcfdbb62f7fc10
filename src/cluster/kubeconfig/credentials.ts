// Turns a kubeconfig's cluster and user into what a request needs.
import { readFileSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { newClusters, newUsers } from '@kubernetes/client-node/dist/config_types.js';
import { OpenIDConnectAuth } from '@kubernetes/client-node/dist/oidc_auth.js';
import { kubectl } from '../../kube/kubectl.ts';
import { systemClock } from '../../util/clock.ts';
import { messageOf, UserError, unlessThrown } from '../../util/errors.ts';
import { SECOND } from '../../util/time.ts';
import type { ClusterConfig } from './kubeconfig.ts';
import type { ClusterEntry, UserEntry } from './kubeconfig-entries.ts';

export interface Credentials extends Pick<RequestOptions, 'ca' | 'cert' | 'key' | 'auth'> {
  readonly headers: OutgoingHttpHeaders;
  /** When a plugin's credential expires. It is kept until then, because the plugin may prompt the user. */
  readonly keepUntil?: number;
}

/** A refresh token may work only once, so using it without saving the next would log kubectl out. */
function oidcToken(token = ''): string {
  if (OpenIDConnectAuth.expirationFromToken(token) * SECOND > systemClock.now()) return token;
  const refresh = kubectl(undefined, 'get', '--raw', '/api');
  throw new UserError(`the oidc token in the kubeconfig has expired. To refresh it, run once: ${refresh}`);
}

/** As in kubectl, the file wins, and `token` stands in for a file that is unreadable or empty. */
function tokenOf({ token, tokenFile }: UserEntry): string | undefined {
  if (!tokenFile) return token;
  const read = (): string => readFileSync(tokenFile, 'utf8').trim();
  return token ? unlessThrown(read) || token : read();
}

async function fromClient(cluster: ClusterEntry, user: UserEntry): Promise<Credentials> {
  const { exec: _exec, as: _as, 'auth-provider': provider, tokenFile: _file, ...rest } = user;
  const given = tokenOf(user);
  const oidc = provider?.name === 'oidc';
  const token = given || (oidc ? oidcToken(provider.config?.['id-token']) : undefined);
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: newClusters([{ name: 'it', cluster: { ...cluster, 'proxy-url': undefined } }]),
    users: newUsers([{ name: 'it', user: { ...rest, token, 'auth-provider': oidc ? undefined : provider } }]),
    contexts: [{ name: 'it', cluster: 'it', user: 'it' }],
    currentContext: 'it',
  });
  const options: RequestOptions = { headers: {} };
  await config.applyToHTTPSOptions(options);
  const { ca, cert, key, auth, headers } = options;
  return { ca, cert, key, auth, headers: headers as OutgoingHttpHeaders };
}

/** The cluster, as `provideClusterInfo` describes it to a plugin. */
function describe(cluster: ClusterEntry, { ca }: Credentials): object {
  const { extensions, 'certificate-authority': _file, ...rest } = cluster;
  return {
    ...rest,
    'certificate-authority-data': ca?.toString('base64'),
    config: extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension ?? null,
  };
}

export async function credentialsFor({ cluster, user }: ClusterConfig, signal?: AbortSignal): Promise<Credentials> {
  const fixed = await fromClient(cluster, user).catch((error: unknown) => {
    throw error instanceof UserError ? error : new UserError(`could not get credentials: ${messageOf(error).trim()}`);
  });
  // As in kubectl, any other credential makes the plugin needless.
  if (!user.exec || fixed.headers.Authorization || fixed.auth || fixed.cert) return fixed;
  const { runPlugin } = await import('./exec-plugin.ts');
  const { token, clientCertificateData, clientKeyData, expirationTimestamp } = await runPlugin(
    user.exec,
    describe(cluster, fixed),
    signal,
  );
  return {
    ca: fixed.ca,
    cert: clientCertificateData,
    key: clientKeyData,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    keepUntil: Date.parse(expirationTimestamp ?? '') || Number.POSITIVE_INFINITY,
  };
}
